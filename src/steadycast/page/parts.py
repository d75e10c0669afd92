"""What a page is made of: paragraphs, charts and tables."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from steadycast.page.plot import Plot
from steadycast.wording import column_cells, count, moment

_MOST_ROWS = 30
_SHORT = 20  # characters, up to which a cell is a figure rather than prose


class Grid(NamedTuple):
    """A table as text."""

    caption: str
    head: list[str]
    rows: list[tuple[str, ...]]
    figures: list[bool]  # by column: whether it is set to the right
    remark: str


class Evidence(NamedTuple):
    """What one section shows."""

    paragraphs: Sequence[str] = ()
    plots: Sequence[Plot] = ()
    grids: Sequence[Grid] = ()


def grid(caption: str, table: pl.DataFrame, most: int = _MOST_ROWS) -> Grid:
    """Write a table's first rows. Columns without any value are left out."""
    shown = [column for column in table.head(most) if column.count()]
    cells = [
        list(map(moment, column))
        if column.dtype.is_temporal()
        else column_cells(column.to_list(), "–")
        for column in shown
    ]
    remark = f"The first {most:,} of {count(table.height, 'row')}." if table.height > most else ""
    figures = [place > 0 and max(map(len, texts)) <= _SHORT for place, texts in enumerate(cells)]
    return Grid(caption, [c.name for c in shown], list(zip(*cells, strict=True)), figures, remark)
