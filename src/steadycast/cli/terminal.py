"""Tables and verdicts as a person reads them in a terminal."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain, zip_longest
from typing import TYPE_CHECKING

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from steadycast.io.formats.output import safe_text
from steadycast.wording import column_cells, count

if TYPE_CHECKING:
    import polars as pl

# A longer table shows its two ends.
_MOST_ROWS = 60
_GAP = 2
_FILE_WIDTH = 160
# Text wider than this wraps within its column.
_WIDEST_TEXT, _NARROWEST_TEXT = 56, 12


def render(table: pl.DataFrame, verdict: str, null: str, *, on_terminal: bool, whole: bool) -> str:
    """Lay out a table and a verdict as plain text. Users' text is never read as markup."""
    console = Console(width=None if on_terminal else _FILE_WIDTH, color_system=None)
    encoding = console.encoding if on_terminal else "utf-8"

    def fit(text: str) -> str:
        return safe_text(text).encode(encoding, "backslashreplace").decode(encoding)

    rule = "─" if fit("─") == "─" else "-"
    long = table.height > _MOST_ROWS and not whole
    half = _MOST_ROWS // 2
    shown = table.head(half).vstack(table.tail(half)) if long else table
    cells = {}
    for column in shown:
        texts = column_cells(column.to_list(), null)
        if long:
            texts.insert(half, "...")
        cells[column.name] = list(map(fit, [column.name, *texts]))
    lines = []
    for names in _blocks(table, cells, console.width):
        numeric = [table.schema[name].is_numeric() for name in names]
        lines += [*_grid([cells[name] for name in names], numeric, rule, console), ""]
    remarks = [f"{count(table.height, 'row')}; --format table shows them all."] if long else []
    for paragraph in [*remarks, *verdict.splitlines()]:
        lines += _wrapped(fit(paragraph), console.width, console)
    return "".join(f"{line.rstrip()}\n" for line in lines)


def _grid(columns: list[list[str]], numeric: list[bool], rule: str, console: Console) -> list[str]:
    """Lay out columns under their first cells. Rich's own tables take a millisecond a row."""
    widths = [max(map(cell_len, column)) for column in columns]
    for _ in range(sum(widths) + _GAP * (len(widths) - 1) - console.width):
        roomy = [i for i, width in enumerate(widths) if not numeric[i] and width > _NARROWEST_TEXT]
        if roomy:
            widths[max(roomy, key=lambda i: widths[i])] -= 1

    def pad(cell: str, width: int, right: bool) -> str:
        blanks = " " * (width - cell_len(cell))
        return blanks + cell if right else cell + blanks

    def lines_of(row: Sequence[str]) -> list[str]:
        parts = (_wrapped(cell, width, console) for cell, width in zip(row, widths, strict=True))
        layers = zip_longest(*parts, fillvalue="")
        return [(" " * _GAP).join(map(pad, layer, widths, numeric)) for layer in layers]

    head, *body = map(lines_of, zip(*columns, strict=True))
    return [*head, rule * cell_len(head[0]), *chain.from_iterable(body)]


def _wrapped(text: str, width: int, console: Console) -> list[str]:
    if cell_len(text) <= width:
        return [text]
    return [line.plain.rstrip() for line in Text(text).wrap(console, width, overflow="fold")]


def _blocks(table: pl.DataFrame, cells: dict[str, list[str]], width: int) -> list[list[str]]:
    """Split columns into groups that fit the width, each led by the columns that name the rows.

    Squeezing a wide table instead would cut digits off its numbers.
    """
    widths = {
        name: _GAP + min(_WIDEST_TEXT, max(map(cell_len, texts))) for name, texts in cells.items()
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
    return blocks
