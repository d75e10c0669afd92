"""Tables and charts in the form that the page takes them."""

import re
from html import escape
from typing import NamedTuple

import polars as pl
from markupsafe import Markup
from matplotlib.figure import Figure

from steadycast.charts.figure import render
from steadycast.wording import column_cells, count, moment

_MOST_ROWS = 30
_SHORT = 20  # characters, up to which a cell is a figure rather than prose
_TAG = re.compile(r"<[^>]*>")  # In Matplotlib's output, users' text has its "<" escaped.
_REFERENCE = re.compile(r'( id="|href="#|url\(#)')
_UNREFERENCED = re.compile(r' id="[\w.]+_\d+"')
_LONG_DECIMALS = re.compile(r"(\.\d\d)\d+")


class Grid(NamedTuple):
    """A table as text."""

    caption: str
    head: list[str]
    rows: list[tuple[str, ...]]
    figures: list[bool]  # by column: whether it is set to the right
    remark: str


def grid(caption: str, table: pl.DataFrame, most: int = _MOST_ROWS) -> Grid:
    """Write a table's first rows. Columns without any value are left out."""
    shown = [column for column in table.head(most) if column.count()]
    cells = [
        list(map(moment, column))
        if column.dtype.is_temporal()
        else column_cells(column.to_list(), "–")
        for column in shown
    ]
    remark = f"The first {most} of {count(table.height, 'row')}." * (table.height > most)
    figures = [place > 0 and max(map(len, texts)) <= _SHORT for place, texts in enumerate(cells)]
    return Grid(caption, [c.name for c in shown], list(zip(*cells, strict=True)), figures, remark)


def inline_svg(figure: Figure, key: str, alternative: str) -> Markup:
    """Return a chart as an element with a text alternative, its ids under a `key` of its own."""
    text = render(figure, "svg").decode()
    view = re.findall(r'viewBox="[^"]*"', text)[0]
    body = text[text.index("</defs>") + len("</defs>") :]  # The page has the one style it holds.

    def tidy(found: re.Match[str]) -> str:
        tag = _REFERENCE.sub(rf"\g<1>{key}-", _UNREFERENCED.sub("", found[0]))
        return _LONG_DECIMALS.sub(r"\1", " ".join(tag.split()))

    body = re.sub(r">\n\s*<", "><", _TAG.sub(tidy, body))
    return Markup(f'<svg {view} role="img" aria-label="{escape(alternative)}">{body}')
