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
_LEGEND_KEY = 0.53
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

    def panel(self, title: str) -> Axes:
        """Add a panel below the others."""
        axes = self.add_axes((0, 0, 1, 1))
        axes.set_title(title)
        return axes


@contextmanager
def new_chart(panels: int = 1, *, height: float = 1.7) -> Iterator[Chart]:
    """Give a chart to draw on; leaving the block adds legends, tidies ticks and lays it out.

    It starts with so many panels, and `chart.panel(title)` adds more. Each has a plotting area of
    this height, in inches. Whatever has a `label` enters the legend above its panel.
    """
    with _styled():
        chart = Chart(figsize=(_WIDTH, height))
        for _ in range(panels):
            chart.panel("")
        yield chart
        _lay_out(chart, height)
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
    font = FontProperties(family=families_for(character), size=style.FONT_POINTS)
    # Between two bars, so that a space and a character's own margins count too.
    framed, bars = (
        text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]
        for text in (f"|{character if character.isprintable() else ' '}|", "||")
    )
    return (framed - bars) / 72


def _width(text: str) -> float:
    return sum(map(_advance, text))


def _lay_out(chart: Chart, height: float) -> None:
    """Stack the panels in one column, which reads best on a phone."""
    left = 2 * _EDGE + max(
        max(map(_width, tidy_ticks(axes)), default=0) + _LINE * bool(axes.get_ylabel())
        for axes in chart.axes
    )
    width, bottoms, depth = _WIDTH - left - 2 * _EDGE, {}, 0.0
    for axes in chart.axes:
        bottoms[axes] = depth + _EDGE + _add_heading(axes, left - _EDGE, width, height) + height
        depth = bottoms[axes] + _EDGE + _LINE * (1 + bool(axes.get_xlabel() or has_date_note(axes)))
    chart.set_size_inches(_WIDTH, depth)
    for axes, bottom in bottoms.items():
        axes.set_position((left / _WIDTH, 1 - bottom / depth, width / _WIDTH, height / depth))
        axes.xaxis.set_label_coords(0.5, -(_EDGE + _LINE) / height)
        axes.yaxis.set_label_coords((2 * _EDGE - left) / width, 0.5)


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
        axes.set_title(shorten(title, most), x=x, y=1 + used / height, pad=2)
        used += _LINE
    return used
