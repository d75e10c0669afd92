"""Each series' calendar: which time every position stands for, past and future."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from steadycast.arrays import Bools, Floats, Ints, ranges
from steadycast.core.stored import Stored
from steadycast.core.time.days import month_of
from steadycast.core.time.frequency import Frequency
from steadycast.core.time.timetable import slot_of, stamp_of_slot
from steadycast.core.time.units import (
    DAY,
    DAYS,
    ELAPSED,
    HALVES,
    HOLIDAY_MOVE,
    MAX_DRIFT,
    MONTHS,
    NUMBERS,
    OPEN,
    Moments,
    index_of,
    stamp_of,
)
from steadycast.errors import InputError
from steadycast.wording import moment

if TYPE_CHECKING:
    import polars as pl

# The columns of `Calendar.grids`.
UNIT, STEP, ANCHOR, ORIGIN, TIME_OF_DAY = range(5)
_LAST_STAMP = int(np.datetime64("9999-12-31", "us").astype(np.int64))
_POSITION_BITS = 32
_SAMPLE = 420  # rows, which are whole weeks of any set of open days


@dataclass(frozen=True, kw_only=True)
class Calendar(Stored):
    """One regular grid of times per series.

    Position 0 is a series' first row, and positions may pass its end. Every field is an array or
    plain text.
    """

    stored_as: ClassVar = "calendar"

    grids: Ints  # (series, 5): unit, step, anchor, index of position 0, time of day
    seasons: Floats  # (series, cycles): season lengths, shortest first, 0 for none
    kind: str = "number"  # or "date", "datetime"
    zone: str | None = None
    # Rows stamped near their place, such as a Friday close moved by a holiday: (rows, 2), the
    # sorted keys from `_keys` beside the stamps that those rows came with.
    moved: Ints | None = None
    # Opening hours, as `timetable` describes them. The anchor of OPEN is a timetable's number, its
    # origin is a slot, and its step is only the usual time between slots.
    timetables: Ints | None = None

    @classmethod
    def counting(cls, n_series: int = 1) -> Calendar:
        """Return calendars whose times are their positions."""
        grids = np.array([[NUMBERS, 1, 0, 0, 0]]).repeat(n_series, axis=0)
        return cls(grids=grids, seasons=np.zeros((n_series, 2)))

    def __len__(self) -> int:
        return len(self.grids)

    def take(self, series: Ints) -> Calendar:
        moved = self.moved
        if moved is not None:
            series = np.asarray(series, dtype=np.int64)
            starts = np.searchsorted(moved[:, 0], _keys(series, 0))
            counts = np.searchsorted(moved[:, 0], _keys(series + 1, 0)) - starts
            moved = moved[ranges(starts, counts)]
            moved[:, 0] += np.repeat(_keys(np.arange(len(series)) - series, 0), counts)
        return replace(self, grids=self.grids[series], seasons=self.seasons[series], moved=moved)

    def starting_at(self, positions: Ints) -> Calendar:
        """Make these positions, one per series, the first."""
        grids = self.grids.copy()
        grids[:, ORIGIN] += positions * np.where(grids[:, UNIT] == OPEN, 1, grids[:, STEP])
        moved = self.moved
        if moved is not None:
            series, places = np.divmod(moved[:, 0], 1 << _POSITION_BITS)
            moved = np.column_stack([moved[:, 0] - positions[series], moved[:, 1]])
            moved = moved[places >= positions[series]]
        return replace(self, grids=grids, moved=moved if moved is None or len(moved) else None)

    def frequency(self, series: int) -> Frequency:
        return Frequency(*self.grids[series, :ORIGIN].tolist())

    @cached_property
    def row_days(self) -> Floats:
        """Each series' usual time from one row to the next, in days, or 0 without dates."""
        series, first = np.arange(len(self)), np.zeros(len(self), dtype=np.int64)
        if self.kind == "number":
            return np.zeros(len(self))
        return (self.stamps(series, first + _SAMPLE) - self.stamps(series, first)) / (_SAMPLE * DAY)

    def times(self, series: Ints, positions: Ints) -> pl.Series:
        """Return the time of each position, as dates, date-times or whole numbers."""
        from steadycast.core.time.moments import time_column

        stamps = self.stamps(np.asarray(series, np.int64), np.asarray(positions, np.int64))
        if self.kind != "number" and stamps.max(initial=0) > _LAST_STAMP:
            raise InputError("The dates would pass the year 9999; use a shorter horizon.")
        on_wall = self.grids[series, UNIT] != ELAPSED if self.zone else None
        return time_column(stamps, self.kind, self.zone, on_wall)

    def wall(self, series: Ints, positions: Ints) -> Ints:
        """Return each position's stamp on the wall clock."""
        stamps = self.stamps(series, positions)
        if self.zone is None:
            return stamps
        from steadycast.core.time.moments import moments_of, time_column

        seen = moments_of(time_column(stamps, self.kind, self.zone, None)).wall
        return np.where(self.grids[series, UNIT] == ELAPSED, seen, stamps)

    def on_clock(self, series: Ints, positions: Ints) -> Floats:
        """Return positions as the local clock counts them, which is what a season follows.

        They differ from `positions` by the clock changes since position 0.
        """
        now, first = (
            self.wall(series, at) - self.stamps(series, at)
            for at in (positions, np.zeros_like(positions))
        )
        return positions + (now - first) / self.grids[series, STEP]

    def text(self, series: int, position: int) -> str:
        """Return one time as it is shown in messages."""
        return moment(self.times(np.array([series]), np.array([position]))[0])

    def locate(self, series: Ints, when: Any, side: str = "left") -> Ints:
        """Return each series' first position at or after `when`.

        `when` is a date, a date-time, a number, or text such as "2020-03". With `side="right"`,
        return the first position after the whole period that it names.
        """
        from steadycast.core.time.periods import period_bounds

        series = np.asarray(series, dtype=np.int64)
        bound = period_bounds(when, self.kind, self.zone)[side == "right"]
        return np.maximum(self.first_from(series, bound.take(np.zeros_like(series))), 0)

    def first_from(self, series: Ints, moments: Moments) -> Ints:
        """Return the first position at or after each moment. It may be negative."""
        wanted = self.own_stamps(series, moments)
        positions = self.nearest(series, moments)
        positions += self.stamps(series, positions) < wanted
        positions -= self.stamps(series, positions - 1) >= wanted
        return positions

    def stamps(self, series: Ints, positions: Ints) -> Ints:
        """Return each position's stamp: the instant for elapsed time, else the wall clock."""
        stamps = np.empty(len(series), dtype=np.int64)
        for unit, rows, grid in self._by_unit(series):
            if unit == OPEN and self.timetables is not None:
                slots = grid[ORIGIN] + positions[rows]
                stamps[rows] = stamp_of_slot(self.timetables, grid[ANCHOR], slots)
                continue
            indexes = grid[ORIGIN] + grid[STEP] * positions[rows]
            stamps[rows] = stamp_of(unit, indexes, grid[ANCHOR]) + grid[TIME_OF_DAY]
        if self.moved is not None and len(self.moved):
            keys = _keys(series, positions)
            found = np.minimum(np.searchsorted(self.moved[:, 0], keys), len(self.moved) - 1)
            stamps = np.where(self.moved[found, 0] == keys, self.moved[found, 1], stamps)
        return stamps

    def own_stamps(self, series: Ints, moments: Moments) -> Ints:
        """Return the stamps that `stamps` is comparable with."""
        if moments.wall is moments.instant:
            return moments.wall
        return np.where(self.grids[series, UNIT] == ELAPSED, moments.instant, moments.wall)

    def nearest(self, series: Ints, moments: Moments) -> Ints:
        """Return the position that each moment belongs to, or is closest to."""
        stamps = self.own_stamps(series, moments)
        positions = np.empty(len(series), dtype=np.int64)
        for unit, rows, grid in self._by_unit(series):
            own = stamps[rows]
            if unit == OPEN and self.timetables is not None:
                positions[rows] = slot_of(self.timetables, grid[ANCHOR], own) - grid[ORIGIN]
                continue
            if unit == DAYS and self.kind == "datetime":
                own = own - grid[TIME_OF_DAY] + DAY // 2
            distances = index_of(unit, own, grid[ANCHOR]) - grid[ORIGIN]
            halves = 0 if unit == MONTHS else grid[STEP] // 2
            positions[rows] = (distances + halves) // grid[STEP]
        return positions

    def match(self, series: Ints, moments: Moments) -> tuple[Ints, Bools]:
        """Return each moment's nearest position, and whether it can stand for it.

        Any day of a month stands for that month, and any time of a day for that day.
        """
        positions = self.nearest(series, moments)
        given, due = self.own_stamps(series, moments), self.stamps(series, positions)
        unit, step = self.grids[series, UNIT], self.grids[series, STEP]
        same = np.where(unit == DAYS, given // DAY == due // DAY, given == due)
        same |= (unit == HALVES) & (np.abs(given - due) <= HOLIDAY_MOVE * DAY)
        if (monthly := unit == MONTHS).any():
            same[monthly] = month_of(given[monthly] // DAY) == month_of(due[monthly] // DAY)
        if self.moved is not None:
            drifts = np.isin(series, self.moved[:, 0] >> _POSITION_BITS) & ~monthly
            same |= drifts & (
                np.abs(given - due) <= MAX_DRIFT * step * np.where(unit == DAYS, DAY, 1)
            )
        return positions, same

    def with_moved(self, series: Ints, positions: Ints, stamps: Ints) -> Calendar:
        """Remember the stamps of those rows, in order, that are not exactly on their grid."""
        moved = np.column_stack([_keys(series, positions), stamps])
        moved = moved[self.stamps(series, positions) != stamps]
        return replace(self, moved=moved if len(moved) else None)

    def _by_unit(self, series: Ints) -> Iterator[tuple[int, Any, list[Ints]]]:
        """Yield each unit, the rows that count in it, and their grids as columns."""
        units = self._columns[UNIT]
        for unit in units.tolist() if len(units) == 1 else np.unique(units[series]):
            rows = slice(None) if len(units) == 1 else units[series] == unit
            yield unit, rows, [c if len(c) == 1 else c[series[rows]] for c in self._columns]

    @cached_property
    def _columns(self) -> list[Ints]:
        """The columns of `grids`. One on which all agree is a single entry, to save time."""
        shared = (self.grids == self.grids[:1]).all(axis=0)
        return [c[:1] if same else c for c, same in zip(self.grids.T, shared, strict=True)]


def _keys(series: Ints, positions: Ints | int) -> Ints:
    return (series << _POSITION_BITS) + positions
