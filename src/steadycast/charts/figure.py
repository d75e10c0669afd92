"""Make a chart, lay it out and render it.

Margins come from a table of character widths. Matplotlib's layout engines render every label to
measure it, which takes longer than drawing the chart.
"""

import io
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from math import ceil
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.text import Text
from matplotlib.textpath import text_to_path

from steadycast.charts import style
from steadycast.charts.fonts import families_for
from steadycast.charts.ticks import has_date_note, tidy_ticks

# Lengths are in inches. The narrow width keeps text legible when a phone scales the chart down.
_WIDTH = 6.6
_EDGE = 0.14
_BOLD = 1.22  # how much wider a title is than the same text as a label
_LINE = 0.22
_LEGEND_KEY = 0.45
_UNLABELLED = re.compile(r"_(child\d+|container\d+|nolegend_)|")
_NO_METADATA: dict[str, dict[str, Any]] = {
    "svg": dict.fromkeys(["Creator", "Date", "Format", "Type"]),
    "pdf": {"CreationDate": None},
    "png": {},
}

# Matplotlib's settings belong to the whole process, so only one thread may borrow them at a time.
_borrowing = threading.RLock()


@contextmanager
def _styled() -> Iterator[None]:
    with _borrowing, matplotlib.rc_context(style.settings()), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        yield


class Chart(Figure):
    """A figure that keeps its style whenever it is rendered, and shows itself in notebooks."""

    def draw(self, renderer: RendererBase) -> None:
        with _styled():
            super().draw(renderer)

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        with _styled():
            super().savefig(*args, **kwargs)

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        return render(self, "png"), {"width": round(100 * self.get_figwidth())}


@contextmanager
def new_chart(panels: int = 1, *, columns: int = 1, height: float = 2.2) -> Iterator[Chart]:
    """Give a chart to draw on; leaving the block adds legends, tidies ticks and lays it out.

    Draw on `chart.axes` inside the block, and name each panel with `set_title`. Whatever has a
    `label` enters the legend above its panel.

    Parameters
    ----------
    panels, columns
        The number of panels, and how many stand side by side. One column reads best on a phone.
    height
        The height of each panel's plotting area, in inches.
    """
    with _styled():
        chart = Chart(figsize=(_WIDTH, height))
        for _ in range(panels):
            chart.add_axes((0, 0, 1, 1))
        yield chart
        _lay_out(chart, columns, height)
        for text in chart.findobj(Text):
            if not text.get_text().isascii():
                text.set_fontfamily(families_for(text.get_text()))


def render(figure: Figure, kind: str) -> bytes:
    """Return the figure as a `png`, `svg` or `pdf` file."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind, metadata=_NO_METADATA[kind])
    return buffer.getvalue()


def shorten(text: object, most: int = 24) -> str:
    """Fit a user's text on one line of at most `most` characters, without control codes."""
    line = "".join(c if c.isprintable() else " " for c in str(text))
    return line if len(line) <= most else line[: most - 1] + "…"


@cache
def _advance(character: str) -> float:
    """Return the width of one character of a label, in inches."""
    font = FontProperties(family=families_for(character), size=style.FONT_POINTS - 0.5)
    # Between two bars, so that a space and a character's own margins count too.
    framed, bars = (
        text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]
        for text in (f"|{character if character.isprintable() else ' '}|", "||")
    )
    return (framed - bars) / 72


def _width(text: str) -> float:
    return sum(map(_advance, text))


def _lay_out(chart: Chart, columns: int, height: float) -> None:
    panels = chart.axes
    cell = _WIDTH / columns
    margins = [
        max(map(_width, tidy_ticks(axes, columns)), default=0) + _LINE * bool(axes.get_ylabel())
        for axes in panels
    ]
    left = 2 * _EDGE + max(margins)
    width = cell - left - 2 * _EDGE
    bottoms, depth = [], 0.0
    for first in range(0, len(panels), columns):
        row = panels[first : first + columns]
        depth += _EDGE + max(_add_heading(axes, left - _EDGE, width, height) for axes in row)
        depth += height
        bottoms += [depth] * len(row)
        depth += _EDGE + _LINE * (1 + any(axes.get_xlabel() or has_date_note(axes) for axes in row))
    chart.set_size_inches(_WIDTH, depth)
    for i, (axes, bottom) in enumerate(zip(panels, bottoms, strict=True)):
        x = i % columns * cell + left
        axes.set_position((x / _WIDTH, 1 - bottom / depth, width / _WIDTH, height / depth))
        axes.xaxis.set_label_coords(0.5, -1.3 * _LINE / height)
        axes.yaxis.set_label_coords((_EDGE + 0.7 * _LINE - left) / width, 0.5)


def _add_heading(axes: Axes, outdent: float, width: float, height: float) -> float:
    """Put the legend above a panel and the title above that; return the height they take."""
    room, x = outdent + width, -outdent / width
    drawn: list[Any] = [*axes.lines, *axes.collections, *axes.patches, *axes.containers]
    # Matplotlib's own search would skip a user's name that begins with an underscore.
    entries = {
        shorten(label, 40): artist
        for artist in drawn
        if not _UNLABELLED.fullmatch(label := str(artist.get_label() or ""))
    }
    used = 0.08
    if entries:
        widths = [_LEGEND_KEY + _width(label) for label in entries]
        across = len(widths) if sum(widths) <= room else max(1, int(room / max(widths)))
        anchor = (x, 1 + used / height)
        axes.legend(
            entries.values(), entries, loc="lower left", bbox_to_anchor=anchor, ncols=across
        )
        used += _LINE * ceil(len(entries) / across)
    if _width(title := axes.get_title("left")):
        most = min(len(title), int(len(title) * room / (_BOLD * _width(title))))
        axes.set_title(shorten(title, most), x=x, y=1 + used / height, pad=3)
        used += _LINE
    return used
