"""Tables and verdicts as a person reads them in a terminal."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.cells import cell_len
from rich.console import Console, JustifyMethod
from rich.table import Table
from rich.text import Text

from steadycast.data.formats.output import safe_text
from steadycast.wording import column_cells, count

if TYPE_CHECKING:
    import polars as pl

# A longer table shows its two ends.
_MOST_ROWS = 60
_GAP = 2
_FILE_WIDTH = 160
# Text wider than this wraps within its column.
_WIDEST_TEXT = 56


def render(table: pl.DataFrame, verdict: str, null: str, *, on_terminal: bool, whole: bool) -> str:
    """Lay out a table and a verdict as plain text. Users' text is never read as markup."""
    console = Console(width=None if on_terminal else _FILE_WIDTH, color_system=None)
    long = table.height > _MOST_ROWS and not whole
    half = _MOST_ROWS // 2
    shown = table.head(half).vstack(table.tail(half)) if long else table
    cells = {
        column.name: [safe_text(cell) for cell in column_cells(column.to_list(), null)]
        for column in shown
    }
    if long:
        for column_text in cells.values():
            column_text.insert(half, "...")
    with console.capture() as captured:
        for names in _blocks(table, cells, console.width):
            grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
            for name in names:
                side: JustifyMethod = "right" if table.schema[name].is_numeric() else "left"
                grid.add_column(Text(safe_text(name)), justify=side, overflow="fold")
            for row in zip(*(cells[name] for name in names), strict=True):
                grid.add_row(*map(Text, row))
            console.print(grid)
            console.print()
        if long:
            console.print(Text(f"{count(table.height, 'row')}; --format table shows them all."))
        for paragraph in verdict.splitlines():
            console.print(Text(safe_text(paragraph)))
    return captured.get()


def _blocks(table: pl.DataFrame, cells: dict[str, list[str]], width: int) -> list[Sequence[str]]:
    """Split columns into groups that fit the width, each led by the columns that name the rows.

    Squeezing a wide table instead would cut digits off its numbers.
    """
    widths = {
        name: _GAP + min(_WIDEST_TEXT, max(map(cell_len, [name, *texts])))
        for name, texts in cells.items()
    }
    keys: list[str] = []
    for name, dtype in table.schema.items():
        if dtype.is_float() or sum(widths[key] for key in [*keys, name]) > width // 2:
            break
        keys.append(name)
    blocks = [list(keys)]
    for name in table.columns[len(keys) :]:
        full = sum(widths[other] for other in [*blocks[-1], name]) > width + _GAP
        if full and len(blocks[-1]) > len(keys):
            blocks.append(list(keys))
        blocks[-1].append(name)
    return list(blocks)
