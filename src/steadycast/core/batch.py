"""A batch of windows: the only input that a model is ever fitted to."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from steadycast.arrays import Bools, Floats, Ints, is_every, offsets_of, ranges, run_sums, scramble
from steadycast.errors import InputError

if TYPE_CHECKING:
    from steadycast.core.pool import Pool
    from steadycast.core.time.calendar import Calendar

# The cached properties that rest on each field
_DERIVED = {
    "y": ("observed",),
    "offsets": ("lengths", "places", "ages"),
    "seasons": ("season",),
}


@dataclass(frozen=True, kw_only=True)
class Batch:
    """Stretches of series, copied end to end so that each can be transformed on its own.

    Window `i` is `y[offsets[i]:offsets[i + 1]]`, with NaN at gaps. It holds the rows of series
    `series[i]` from position `starts[i]` on. All arrays are writable and C-contiguous.
    """

    y: Floats
    offsets: Ints
    x: Floats  # (rows, columns): the regressors, and further down the pipeline the terms too
    names: tuple[str, ...]  # of the columns of x
    auxiliary: tuple[str, ...] = ()  # the columns that are there for a term or a signal
    seasons: Floats  # (windows, cycles): season lengths, shortest first, 0 where there is none
    series: Ints
    starts: Ints
    calendar: Calendar
    transactions: bool = False  # the values are summed sales, so a negative one is only a return
    takes_new: bool = False  # a window with one value is a new product, and gets a forecast
    percent: bool = False  # the values were written with %
    pool: Pool | None = None  # what the panel's series share

    def __len__(self) -> int:
        return len(self.series)

    @cached_property
    def lengths(self) -> Ints:
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def regressors(self) -> tuple[str, ...]:
        """The columns that the user named as regressors."""
        return tuple(name for name in self.names if name not in self.auxiliary)

    @property
    def stops(self) -> Ints:
        return self.starts + self.lengths

    @cached_property
    def season(self) -> Ints:
        """Each window's shortest season as a whole number, or 1."""
        return np.maximum(np.rint(self.seasons[:, 0]), 1).astype(np.int64)

    @cached_property
    def observed(self) -> Ints:
        """The number of values in each window."""
        return run_sums(~np.isnan(self.y), self.offsets).astype(np.int64)

    @property
    def used_columns(self) -> Bools:
        """(windows, columns): whether a column is ever other than zero."""
        return run_sums(self.x != 0, self.offsets) > 0

    @cached_property
    def places(self) -> Ints:
        """How many rows of its window precede each row."""
        return np.arange(self.offsets[-1]) - self.spread(self.offsets[:-1])

    @cached_property
    def ages(self) -> Ints:
        """How many rows of its window follow each row."""
        return self.spread(self.lengths - 1) - self.places

    @property
    def positions(self) -> Ints:
        """Each row's position in its series."""
        return self.places + self.spread(self.starts)

    def but(self, **changes: Any) -> Self:
        """Do as `dataclasses.replace` does, which a fit would call too often for its cost."""
        changed = object.__new__(type(self))
        own = vars(changed)
        own.update(vars(self), **changes)
        for source in changes:
            for derived in _DERIVED.get(source, ()):
                own.pop(derived, None)
        return changed

    def keys(self) -> np.ndarray:
        """Return a hash of each window's values, to seed random numbers that no other shares."""
        places = scramble(self.places.astype(np.uint64))
        marks = scramble(np.nan_to_num(self.y + 0.0).view(np.uint64) ^ places)
        return np.add.reduceat(marks, self.offsets[:-1])

    def column(self, name: str) -> Floats:
        """Return one column of `x`, in whatever letter case it is named."""
        matches = [known for known in self.names if known.casefold() == name.casefold()]
        if not matches:
            known = ", ".join(self.names) or "none"
            raise InputError(f"The model reads the column {name!r}; the regressors are: {known}.")
        return self.x[:, self.names.index(name if name in matches else matches[0])]

    def spread(self, per_window: np.ndarray) -> np.ndarray:
        """Repeat each window's entry over its rows."""
        return per_window.repeat(self.lengths, axis=0)

    def earlier(self, values: Floats, lags: Ints | int) -> Floats:
        """Return, for each row, the value `lags` rows before it in the same window, or NaN."""
        found = values.take(np.arange(len(values)) - lags, mode="clip")
        return np.where(self.places >= lags, found, np.nan)

    def at(self, rows: Ints, values: Floats) -> Floats:
        """Return the entries of `values` at (windows, ...) rows of each window; NaN outside it."""
        shape = (-1,) + (1,) * (rows.ndim - 1)
        inside = (rows >= 0) & (rows < self.lengths.reshape(shape))
        found = values.take(rows + self.offsets[:-1].reshape(shape), axis=0, mode="clip")
        found[~inside] = np.nan
        return found

    def rows(self, windows: Ints) -> Ints:
        """Return the rows that these windows occupy."""
        return ranges(self.offsets[windows], self.lengths[windows])

    def take(self, windows: Ints) -> Batch:
        """Return these windows. If they are all of them in order, no array is copied."""
        if is_every(windows, len(self)):
            return self
        rows = self.rows(windows)
        return self.but(
            y=self.y[rows],
            offsets=offsets_of(self.lengths[windows]),
            x=self.x.take(rows, axis=0),
            seasons=self.seasons[windows],
            series=self.series[windows],
            starts=self.starts[windows],
        )

    def head(self, lengths: Ints) -> Batch:
        """Return the first rows of each window."""
        rows = ranges(self.offsets[:-1], lengths)
        return self.but(y=self.y[rows], offsets=offsets_of(lengths), x=self.x[rows])

    def latest(self, observed: Ints | int) -> Batch:
        """Return the last rows of each window that hold this many values."""
        if not (self.observed > observed).any():
            return self
        known = np.flatnonzero(~np.isnan(self.y))
        firsts = known.take(known.searchsorted(self.offsets[1:]) - observed, mode="clip")
        lengths = np.where(self.observed > observed, self.offsets[1:] - firsts, self.lengths)
        rows = ranges(self.offsets[1:] - lengths, lengths)
        y, x = self.y[rows], self.x.take(rows, axis=0)
        return self.but(y=y, offsets=offsets_of(lengths), x=x, starts=self.stops - lengths)

    def with_columns(self, x: Floats, names: tuple[str, ...]) -> Batch:
        return self.but(x=x, names=names, auxiliary=())

    def with_values(self, y: Floats) -> Batch:
        """Return the same windows holding other values, with no columns, peers or unit."""
        none = np.empty((len(y), 0))
        return self.but(y=y, x=none, names=(), auxiliary=(), percent=False, pool=None)

    def following(self, future: Floats) -> Batch:
        """Return the blank rows after each window, with (windows, horizon, columns) regressors."""
        offsets = future.shape[1] * np.arange(len(self) + 1)
        x = future.reshape(offsets[-1], future.shape[2])
        return self.but(y=np.full(len(x), np.nan), offsets=offsets, x=x, starts=self.stops)

    def extended(self, future: Floats) -> tuple[Batch, Bools]:
        """Add blank rows with these (windows, horizon, columns) regressors; mark the old rows."""
        offsets = self.offsets + future.shape[1] * np.arange(len(self) + 1)
        past = np.zeros(offsets[-1], dtype=bool)
        past[ranges(offsets[:-1], self.lengths)] = True
        y, x = np.full(len(past), np.nan), np.empty((len(past), self.x.shape[1]))
        y[past], x[past] = self.y, self.x
        x[~past] = future.reshape(len(past) - len(self.y), self.x.shape[1])
        return self.but(y=y, offsets=offsets, x=x), past
