"""Choose among tables that stand one below the other, each under a header of its own."""

import re
from functools import cache, cached_property
from itertools import pairwise

import numpy as np
import polars as pl

from steadycast.arrays import Ints
from steadycast.errors import InputError
from steadycast.io.columns.outline import is_dated
from steadycast.io.columns.time_finder import TIME_NAMES, YEAR_NAMES
from steadycast.io.columns.wide import period_columns
from steadycast.io.formats.layout import REACH, filled_rows, find_levels, find_table
from steadycast.io.options import DataOptions, wanted_keys
from steadycast.io.parsing.cells import BLANK, DATE, NUMBER, TEXT, TOTAL, cell_kind
from steadycast.io.table import (
    GLANCE,
    LEFT_COLUMNS,
    Table,
    matches,
    name_key,
    numbered,
    option,
    quoted_list,
)

_FEWEST_ROWS = 3  # of a table that has another below it; fewer are titles


def choose_table(grid: pl.DataFrame, options: DataOptions) -> Table:
    """Return the only table of values over time, or else the one that has the columns named."""
    grid, lines = filled_rows(grid)
    if table := find_levels(grid, lines, options):
        return table
    if not (cuts := _Sheet(grid[:, :LEFT_COLUMNS], lines).cuts()):
        return find_table(grid, lines, options)
    by_header: dict[tuple[str, ...], list[Table]] = {}
    for start, stop in pairwise([0, *cuts, grid.height]):
        part = pl.DataFrame(
            [cells for cells in grid[start:stop] if cells.null_count() < len(cells)]
        )
        table = find_table(part, lines[start:stop], options)
        by_header.setdefault(tuple(map(name_key, table.frame.columns)), []).append(table)

    def merit(keys: tuple[str, ...]) -> tuple[int, bool]:
        frame = by_header[keys][0].frame
        is_timed = TIME_NAMES.intersection(keys) or period_columns(frame.columns) or is_dated(frame)
        return len(wanted_keys(options).intersection(keys)), bool(is_timed)

    best = max(map(merit, by_header))
    fitting = [by_header[keys] for keys in by_header if merit(keys) == best]
    largest = max(fitting, key=_size)
    fitting = [pages for pages in fitting if not _sums_up(pages, largest)]
    if len(fitting) > 1:
        shown = "; ".join(
            f"{quoted_list(first.frame.columns)} from {first.where(0)}" for first, *_ in fitting[:4]
        )
        raise InputError(
            f"It holds {len(fitting)} tables under different headers ({shown}); choose one by "
            f"naming a column that only it has with {option('target')}, {option('time')} or "
            f"{option('id')}, or save it by itself."
        )
    return _joined(fitting[0], lines)


def _size(pages: list[Table]) -> int:
    return sum(page.frame.height * (page.frame.width - 1) for page in pages)


def _sums_up(pages: list[Table], data: list[Table]) -> bool:
    """Tell a small summary from more of the data. One sign alone may be a renamed column."""
    label, *values = pages[0].frame.columns
    by_year, by_other = name_key(label) in YEAR_NAMES, not data[0].find(label)
    of_totals = all(re.search(TOTAL, name) for name in values)
    return 2 * _size(pages) < _size(data) and by_year + by_other + of_totals > 1


def _joined(tables: list[Table], lines: Ints) -> Table:
    """Put the pages of one table together."""
    names = tables[0].frame.columns
    for table in tables:
        table.frame.columns = names
    frame = pl.concat(table.frame for table in tables)
    kept = np.concatenate([table.numbers(np.arange(table.frame.height)) for table in tables])
    skipped = numbered("line", np.setdiff1d(lines, kept, assume_unique=True))
    note = f"Read the table of {quoted_list(names)}; skipped {skipped}, as headers or other tables."
    return Table(frame=frame, lines=kept, from_text=True, notes=(note,))


class _Sheet:
    """Looks at single rows of a grid, as few as it can."""

    def __init__(self, grid: pl.DataFrame, lines: Ints) -> None:
        self.grid, self.lines = grid, lines
        self.kinds = cache(lambda row: [cell_kind(cell) for cell in grid.row(row)])

    def cuts(self) -> list[int]:
        """Return where each later table starts, with its titles."""
        cuts, previous = [0], self._keys(0)
        for header in self._suspects():
            start = header
            while start > max(cuts[-1], header - REACH) and not self._has_values(start - 1):
                start -= 1
            if not self._is_header(header, start, previous):
                continue
            is_repeat, previous = self._keys(header) == previous, self._keys(header)
            if is_repeat and start == header and not self._has_values(header):
                continue  # Files that were pasted together: the row goes when times are read.
            if start > cuts[-1] and (cuts[-1] or self._has_run(max(0, start - REACH), start)):
                cuts.append(start)
        return cuts[1:]

    def _keys(self, row: int) -> list[str]:
        return [name_key(cell or "") for cell in self.grid.row(row)]

    def _suspects(self) -> list[int]:
        """Return the rows that could be headers: all of words, or else of periods."""
        rows = np.arange(self.grid.height)
        for cells in self.grid.get_columns()[::-1]:
            pattern = r"^\W*\d" if len(rows) > GLANCE else r"^[\W\d]*\d[\W\d]*$"
            rows = rows[~matches(cells if len(rows) == len(cells) else cells[rows], pattern)]
        suspects = set(rows.tolist())
        after_breaks = np.flatnonzero(np.diff(self.lines) > 1)[:GLANCE] + 1
        if self.grid.width > 2 and (first := self.first_periods) is not None:
            place = self._periods(first)[0]
            column = self.grid[:, place]
            suspects |= {*(column == column[first]).arg_true().head(GLANCE)}
            suspects |= {*after_breaks.tolist(), *(rows + 1).tolist()}
        return sorted(row for row in suspects if 0 < row < self.grid.height - 1)

    @cached_property
    def first_periods(self) -> int | None:
        """Return the header of a table with a column per period, if the grid starts with one."""
        for row in range(min(REACH, self.grid.height)):
            if places := self._periods(row):
                is_named = row and all(self.kinds(row - 1)[place] == TEXT for place in places)
                return None if is_named else row  # Under names, 2001, 2003, 2004 are values.
            if self._is_data(row):
                break
        return None

    def _periods(self, row: int) -> list[int]:
        """Return the places of a row's periods, if they head columns of numbers."""
        places = period_columns([cell or "" for cell in self.grid.row(row)])
        if not places or row + 1 == self.grid.height:
            return []
        beside = [kind for place, kind in enumerate(self.kinds(row)) if place not in places]
        below = [self.kinds(row + 1)[place] for place in places]
        return places if NUMBER in below and DATE not in below and NUMBER not in beside else []

    def _has_values(self, row: int) -> bool:
        return NUMBER in self.kinds(row) or DATE in self.kinds(row)

    def _is_data(self, row: int) -> bool:
        kinds = self.kinds(row)
        return NUMBER in kinds and kinds.count(NUMBER) + kinds.count(DATE) > 1

    def _has_run(self, start: int, stop: int) -> bool:
        run = 0
        for row in range(start, stop):
            run = run + 1 if self._is_data(row) else 0
            if run == _FEWEST_ROWS or (run and start < row and self._periods(row - 1)):
                return True
        return False

    def _is_header(self, row: int, start: int, previous: list[str]) -> bool:
        """Tell a header, with titles from `start`, from a remark among the rows."""
        kinds, below = self.kinds(row), self.kinds(row + 1)
        if self._has_values(row):
            return self.first_periods is not None and bool(self._periods(row))
        pairs = list(zip(kinds, below, strict=True))
        if (TEXT, NUMBER) not in pairs[1:] or (BLANK, NUMBER) in pairs[1:]:
            return False
        if kinds.count(TEXT) == 1:  # A lone word heads a table only if time starts again.
            return self.grid[row + 1, 0] in self.grid[:row, 0]
        is_apart = row > start or self.lines[row] - self.lines[row - 1] > 1
        known = TIME_NAMES.union(filter(None, previous))
        return is_apart or not known.isdisjoint(self._keys(row))
