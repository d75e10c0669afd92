"""Find the table in a grid of cells: the header below any titles, and the rows below it."""

import re
import unicodedata
from collections import Counter

import numpy as np
import polars as pl

from steadycast.arrays import Ints
from steadycast.errors import InputError
from steadycast.io.columns.levels import Level, stack_levels
from steadycast.io.columns.outline import GROUP, MOST_LEVELS, level_of
from steadycast.io.columns.time_finder import TIME_NAMES, is_time_name
from steadycast.io.columns.wide import period_columns
from steadycast.io.options import DataOptions, wanted_keys
from steadycast.io.parsing.cells import DATE, NUMBER, TEXT, TIME_OF_DAY, cell_kind, column_kind
from steadycast.io.parsing.spellings import part_name
from steadycast.io.table import (
    LEFT_COLUMNS,
    Table,
    free_name,
    literal_name,
    matches,
    name_key,
    numbered,
    quoted,
    texts,
    unnamed,
)

REACH = 200  # rows in which a header is looked for
Row = tuple[str | None, ...]


def filled_rows(grid: pl.DataFrame) -> tuple[pl.DataFrame, Ints]:
    """Drop empty rows and columns, and return the rest with each row's line number."""
    grid = pl.DataFrame(
        [_blank_to_null(cells) for cells in grid if cells.null_count() < len(cells)]
    )
    filled = np.zeros(grid.height, dtype=bool)
    for cells in grid:
        if not filled.all():
            filled |= cells.is_not_null().to_numpy()
    if not filled.any():
        raise InputError("It is empty.")
    if grid.width == 1:  # with no times beside it, an empty line holds a gap's place
        first, last = np.flatnonzero(filled)[[0, -1]]
        filled[first:last] = True
    return grid if filled.all() else grid.filter(filled), np.flatnonzero(filled) + 1


def find_table(grid: pl.DataFrame, lines: Ints, options: DataOptions) -> Table:
    """Name the columns and drop what is above the header. Footers go when times are read."""
    header, start = _find_header(grid, lines, options)
    if start >= grid.height:
        raise InputError("It has no rows of data below its header.")
    written = [None] * grid.width if header is None else list(grid.row(header))
    body = grid[start:]
    if header is not None:
        _check_overflow(body, written, lines[start:])
    body.columns = _names(written)
    above = lines[: start if header is None else header]
    notes = (f"Skipped {numbered('line', above)}, above the table.",) if len(above) else ()
    return Table(frame=body, lines=lines[start:], from_text=True, notes=notes)


def find_levels(grid: pl.DataFrame, lines: Ints, options: DataOptions) -> Table | None:
    """Return the table in long form, if it takes several rows to say what its columns hold."""
    start = _first_values(grid[:REACH, :LEFT_COLUMNS].rows())
    if start < 2:
        return None
    above, body = grid[:start].rows(), grid[start:]
    heads = [[cell for cell in column if cell] for column in zip(*above, strict=True)]
    places = range(1, min(grid.width, LEFT_COLUMNS))
    first = next((p for p in places if len(heads[p]) > 1 and column_kind(body[:, p]) != TEXT), 0)
    rows = [row for row in above if row[first]][-MOST_LEVELS:]
    if not first or any(part_name(cell) for head in heads[1:first] for cell in head[-1:]):
        return None
    valued = [place for place in range(first, grid.width) if rows[-1][place]]
    written = [head[-1] if head else None for head in heads]
    is_dated = column_kind(body[:, 0]) == DATE
    corners = {row[0] for row in rows if is_dated and not is_time_name(row[0] or "")}
    if written[0] in corners or (is_time_name(written[0] or "") and level_of(body[0, 0]) == GROUP):
        written[0] = None  # It names its row of the header, not the column below.
    body.columns = names = _names(written)
    sums = [
        names[p]
        for p in range(first, grid.width)
        if not rows[-1][p] and level_of(written[p]) != GROUP
    ]
    levels = []
    for row in rows:
        cells = texts(row).forward_fill().gather(valued).str.strip_chars()  # as if merged
        levels.append(Level(row[0] if row[0] in corners else None, cells.to_list()))
    note = f"Read {numbered('line', lines[:start])} as a header of several rows."
    table = Table(frame=body.drop(sums), lines=lines[start:], from_text=True, notes=(note,))
    return stack_levels(table, [names[place] for place in valued], levels, options)


def _first_values(top: list[Row]) -> int:
    """Return the first row with values. Years, and the numbers of their parts, are not such."""
    years = 0
    for number, row in enumerate(top):
        found = [cell for cell in row[1:] if cell and cell_kind(cell) == NUMBER and level_of(cell)]
        kinds = set(map(level_of, found))
        counts = (
            kinds == {"period"}
            and np.mean(np.diff([*map(int, map(str.strip, found)), 0]) == 1) > 0.5
        )
        if cell_kind(row[0]) == DATE or (
            found and kinds != {"year"} and not (counts and 0 < 2 * years <= len(found))
        ):
            return number
        years = years or len(set(found))
    return 0


def _blank_to_null(cells: pl.Series) -> pl.Series:
    if str(cells.min())[:1].strip():  # blank cells would sort first
        return cells
    return cells.set((cells.str.strip_chars() == "").fill_null(False), None)


def _find_header(grid: pl.DataFrame, lines: Ints, options: DataOptions) -> tuple[int | None, int]:
    """Return the header's row, if there is one, and the row that the body starts on."""
    left = grid[:, :LEFT_COLUMNS]
    top: list[Row] = left.head(REACH).rows()
    if {"ds", "y"} <= set(top[0]):
        return 0, 1
    kinds = [column_kind(cells) for cells in (left[1:] if left.height > 1 else left)]
    dated = [place for place, kind in enumerate(kinds) if kind == DATE]
    value = NUMBER if NUMBER in kinds else TIME_OF_DAY  # or a duration
    numeric = [place for place, kind in enumerate(kinds) if kind == value]

    def has_date(row: Row) -> bool:
        return any(cell_kind(row[place]) == DATE for place in dated)

    for first, row in enumerate(top):
        found = [cell_kind(row[place]) for place in numeric]
        if not dated and _names_periods(row, top[:first]):
            return first, first + 1
        if value in found and (has_date(row) if dated else TEXT not in found):
            break
    else:  # nothing like data; the columns' names make the best message
        return 0, 1

    wanted = wanted_keys(options)

    def merit(number: int) -> tuple[int, ...]:
        row = top[number]
        keys = {name_key(cell) for cell in row if cell}
        named = {row[place] for place in numeric if row[place]}
        return (
            len(keys & wanted),
            len(named) if any(cell_kind(cell) == TEXT for cell in row) or dated else 0,
            not (row[0] or "").startswith("#"),
            bool(keys & {*TIME_NAMES, "y", "uniqueid"}),
            lines[first] - lines[number] == first - number,  # no empty line in between
        )

    merits = {number: merit(number) for number in range(first) if not has_date(top[number])}
    header = max(merits, key=merits.__getitem__, default=None)
    if header is None or not any(merits[header][:2]):
        return None, next(n for n, row in enumerate(top) if n == first or has_date(row))
    # Group names sit above the column names, and leave more cells empty.
    blanks = [row.count(None) for row in top]
    while merits.get(header + 1) == merits[header] and blanks[header + 1] < blanks[header]:
        header += 1
    return header, header + 1


def _names_periods(row: Row, above: list[Row]) -> bool:
    """Tell a header of periods from a row of data that happens to look like years."""
    periods = period_columns([cell or "" for cell in row])
    if not periods:
        return False
    has_header = any(all(cell_kind(other[place]) == TEXT for place in periods) for other in above)
    return not has_header or cell_kind(row[periods[0]]) == DATE


def _check_overflow(body: pl.DataFrame, header: list[str | None], lines: Ints) -> None:
    """Refuse numbers beyond the header: an unquoted 1,234 would otherwise be read as 1."""
    width = max(place for place, name in enumerate(header) if name) + 1
    for cells in body.get_columns()[width:]:
        if (spilt := matches(cells, r"^\s*[+-]?[\d.]*\d\s*$")).any():
            row = int(spilt.argmax())
            raise InputError(
                f"Line {lines[row]} has more fields than the header ({quoted(cells[row])} has no "
                "column); name the column, or put numbers that hold the separator in quotes."
            )


def _names(written: list[str | None]) -> list[str]:
    names = [
        re.sub(r"\s*\n\s*", " ", unicodedata.normalize("NFC", name)).strip() if name else ""
        for name in written
    ]
    counts = Counter(names)
    unique: dict[str, None] = {}
    for place, name in enumerate(names, start=1):
        name = unnamed(place) if not name else name if counts[name] == 1 else f"{name} ({place})"
        unique[free_name(literal_name(name), unique)] = None
    return list(unique)
