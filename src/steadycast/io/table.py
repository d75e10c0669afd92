"""A table as it arrived, with what is needed to point at a row or a column in a message."""

import re
import unicodedata
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import polars as pl

from steadycast.arrays import Bools, Ints
from steadycast.errors import InputError
from steadycast.wording import listing

TEXT_TYPES = (pl.String, pl.Categorical, pl.Enum)
_LISTED, _QUOTED = 12, 60  # names in a message, and characters of each
# Choices go by part of a table: a sample that Python looks at cell by cell, a glance at the first
# rows for Polars, and the columns on the left.
SAMPLE, GLANCE, LEFT_COLUMNS = 60, 2_000, 40


@dataclass(frozen=True, kw_only=True)
class Table:
    frame: pl.DataFrame
    lines: Ints | None = None  # each row's number in the source, if that is not its position
    from_text: bool = False  # every cell is text, as in CSV and Excel
    noun: str | None = None  # for a row, if it is neither a file's line nor a frame's row
    separator: str | None = None
    types: dict[str, Any] = field(default_factory=dict)  # the caller's own column types
    was_wide: bool = False
    notes: tuple[str, ...] = ()

    def __getitem__(self, name: str) -> pl.Series:
        return self.frame.get_column(name)

    def numbers(self, rows: Ints) -> Ints:
        return rows if self.lines is None else self.lines[rows]

    def where(self, rows: Ints | int) -> str:
        """Name rows as the user counts them: a file's lines from 1, a frame's rows from 0."""
        noun = self.noun or ("line" if self.from_text else "row")
        return numbered(noun, self.numbers(np.atleast_1d(rows)))

    def fault(self, column: str, row: int, reason: str) -> InputError:
        return InputError(f"Column {quoted(column)}, {self.where(row)}: {reason}.")

    def skipping(self, rows: Bools, reason: str) -> "Table":
        """Leave out the marked rows, with a note that names them."""
        if not rows.any():
            return self
        return self.noting(f"Skipped {self.where(np.flatnonzero(rows))}, {reason}.").keep(~rows)

    def keep(self, rows: Bools) -> "Table":
        return replace(
            self, frame=self.frame.filter(rows), lines=self.numbers(np.flatnonzero(rows))
        )

    def noting(self, note: str) -> "Table":
        return replace(self, notes=(*self.notes, note))

    def others(self, names: Iterable[str | None]) -> list[str]:
        """Return the columns that are not among these."""
        taken = set(names)
        return [name for name in self.frame.columns if name not in taken]

    def noting_unused(self, used: Iterable[str | None]) -> "Table":
        unused = [n for n in self.others(used) if self.frame[n].null_count() < self.frame.height]
        return self.noting(f"Did not use {quoted_list(unused)}.") if unused else self

    def find(self, name: str) -> str | None:
        """Return the column with this name, in any letter case or spacing."""
        found = self._by_key.get(name_key(name), [])
        if name in found:
            return name
        if len(found) > 1:
            raise InputError(
                f"{name!r} could be any of {quoted_list(found, 'or')}; give the exact name."
            )
        return found[0] if found else None

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        columns: dict[str, list[str]] = {}
        for column in self.frame.columns:
            columns.setdefault(name_key(column), []).append(column)
        return columns

    def require(self, name: str, role: str) -> str:
        if (found := self.find(name)) is None:
            raise InputError(
                f"There is no {role} column {quoted(name)}; the columns are "
                f"{quoted_list(self.frame.columns)}."
            )
        return found


@lru_cache
def name_key(name: str) -> str:
    """Reduce a column name to what survives retyping."""
    return re.sub(r"[\s_\-]+", "", unicodedata.normalize("NFKC", name).casefold())


def unnamed(place: int) -> str:
    """Name a column that has no name."""
    return f"column {place}"


def literal_name(name: str) -> str:
    """Pad a name that Polars would take for a pattern."""
    return name + " " if name == "*" or (name.startswith("^") and name.endswith("$")) else name


def free_name(name: str, taken: Container[str]) -> str:
    return free_name(name + "_", taken) if name in taken else name


def is_unnamed(name: str) -> bool:
    return bool(re.fullmatch(r"column \d+|Unnamed: \d+|__index_level_\d+__|", name))


def option(name: str) -> str:
    """Name an option for both the library and the command line."""
    return f"{name}= (--{name.replace('_', '-')})"


def quoted(text: object) -> str:
    shown = str(text)
    return repr(shown if len(shown) <= _QUOTED else shown[:_QUOTED] + "...")


def cause(error: BaseException) -> str:
    """Return the first line of a library's message."""
    return str(error).strip().partition("\n")[0][: 3 * _QUOTED]


def quoted_list(names: Iterable[object], last: str = "and") -> str:
    return listing([*map(quoted, names)], _LISTED, last)


def matches(cells: pl.Series, pattern: str) -> Bools:
    """Tell which cells hold a pattern. A null holds none."""
    return cells.cast(pl.String).str.contains(pattern).fill_null(False).to_numpy()


def texts(values: Sequence[str | None] | np.ndarray) -> pl.Series:
    """Return a column of text, even if it has no rows or only nulls."""
    return pl.Series(np.asarray(values, dtype=object).tolist(), dtype=pl.String)


def numbered(noun: str, numbers: Ints) -> str:
    """Return text such as "lines 1-4, 9"."""
    numbers = np.unique(numbers)
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1)[:_LISTED] + 1)
    spans = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs[:_LISTED]]
    more = f", ... ({len(numbers):,} in all)" if len(runs) > _LISTED else ""
    return f"{noun}{'s' * (len(numbers) > 1)} {', '.join(spans)}{more}"
