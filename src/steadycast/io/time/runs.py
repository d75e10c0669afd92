"""The times of many series end to end, with one-call reductions over each series."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from steadycast.arrays import Bools, Ints, offsets_of, ranges
from steadycast.core.time.frequency import Frequency
from steadycast.core.time.units import DAY, Moments, naive

ROWS_TO_SHOW_A_STEP = 3  # Any two are some step apart.
# Any dates lie on a daily grid. It is believed only if this share of neighbours is one step apart.
MIN_ADJACENT_SHARE = 0.2
# Work goes in blocks of about this many rows, so that temporaries stay in the processor's cache.
BLOCK_ROWS = 1 << 16
_MOST_RULES = 4  # that are tried on one block


@dataclass(frozen=True)
class Runs:
    """The rising moments of some series, end to end. None is empty."""

    moments: Moments
    offsets: Ints

    @classmethod
    def single(cls, moments: Moments) -> Self:
        return cls(moments, np.array([0, len(moments.wall)]))

    @classmethod
    def of_times(cls, moments: Moments) -> Self:
        """Return the distinct times, in order, as one series."""
        return cls.single(moments.take(np.unique(moments.instant, return_index=True)[1]))

    def __len__(self) -> int:
        return len(self.moments.wall)

    @property
    def n_series(self) -> int:
        return len(self.starts)

    @property
    def wall(self) -> Ints:
        return self.moments.wall

    @property
    def instant(self) -> Ints:
        return self.moments.instant

    @cached_property
    def starts(self) -> Ints:
        return self.offsets[:-1]

    @cached_property
    def lasts(self) -> Ints:
        return self.offsets[1:] - 1

    @property
    def series(self) -> Ints:
        """Each row's series."""
        return self.spread(np.arange(self.n_series))

    @property
    def spans(self) -> Ints:
        """The time on the wall from each series' first row to its last."""
        return self.wall[self.lasts] - self.wall[self.starts]

    @cached_property
    def lengths(self) -> Ints:
        return self.offsets[1:] - self.starts

    def take(self, series: Ints) -> "Runs":
        if len(series) == self.n_series:
            return self
        lengths = self.lengths[series]
        return Runs(self.moments.take(ranges(self.starts[series], lengths)), offsets_of(lengths))

    def keep(self, rows: Bools) -> "Runs":
        """Return the marked rows, of which each series must have one."""
        return self if rows.all() else Runs(self.moments.take(rows), offsets_of(self.count(rows)))

    def changes(self, values: Ints) -> Bools:
        """Mark each series' first row, and the rows that differ from the one before."""
        changes = self.gaps(values) != 0
        changes[self.starts] = True
        return changes

    def distinct(self) -> "Runs":
        """Return each series' times, each once."""
        return Runs(self.moments, self.offsets).keep(self.changes(self.moments.instant))

    def days(self) -> "Runs":
        """Return the distinct days that each series has a row on."""
        return Runs(naive(self.moments.wall // DAY * DAY), self.offsets).distinct()

    def blocks(self) -> Iterator[tuple[Ints, "Runs"]]:
        """Yield consecutive groups of whole series."""
        first = 0
        while first < self.n_series:
            stop = self.starts.searchsorted(self.starts[first] + BLOCK_ROWS)
            offsets = self.offsets[first : stop + 1]
            moments = self.moments.take(slice(offsets[0], offsets[-1]))
            yield np.arange(first, stop), Runs(moments, offsets - offsets[0])
            first = stop

    def all(self, flags: Bools) -> Bools:
        return np.logical_and.reduceat(flags, self.starts)

    def max(self, values: Ints) -> Ints:
        return np.maximum.reduceat(values, self.starts)

    def range(self, values: Ints) -> Ints:
        return self.max(values) - np.minimum.reduceat(values, self.starts)

    def common_step(self, gaps: Ints) -> Ints:
        turns = self.changes(gaps).nonzero()[0]  # Dividing is slow, and most gaps repeat the last.
        return np.gcd.reduceat(gaps[turns], turns.searchsorted(self.starts))

    def count(self, flags: Bools) -> Ints:
        return np.add.reduceat(flags, self.starts, dtype=np.int64)

    def spread(self, per_series: np.ndarray) -> np.ndarray:
        return per_series.repeat(self.lengths)

    def gaps(self, values: Ints) -> Ints:
        """Return each row's distance from the row before, and 0 for first rows."""
        gaps = np.empty_like(values)
        np.subtract(values[1:], values[:-1], out=gaps[1:])
        gaps[self.starts] = 0
        return gaps

    def median(self, values: Ints) -> Ints:
        order = np.lexsort((values, self.spread(self.starts)))
        return values[order[self.starts + self.lengths // 2]]

    def rules(
        self,
        days: Ints,
        pending: Bools,
        rule_of: Callable[[Ints], int | None],
        follow: Callable[["Runs", Ints, int], Bools],
    ) -> Ints:
        """Return each pending series' rule, or -1, trying on all those that the longest show."""
        rules = np.full(len(pending), -1)
        for _ in range(_MOST_RULES):
            if not pending.any():
                break
            longest = (pending * self.lengths).argmax()
            if (rule := rule_of(days[self.series == longest])) is not None:
                rules[pending & follow(self, days, rule)] = rule
            pending &= rules < 0
            pending[longest] = False
        return rules

    def steps(self, indexes: Ints, given: Frequency | None) -> tuple[Ints, Bools, Bools]:
        """Return each series' step, whether its rows are whole steps apart, and often one."""
        gaps = self.gaps(indexes)
        steps = self.common_step(gaps)
        whole = self.count(gaps > 0) == self.lengths - 1
        if given:
            whole &= steps % given.step == 0
            return np.full_like(steps, given.step), whole, whole
        steps = np.maximum(steps, 1)
        adjacent = self.count(gaps == self.spread(steps))
        return steps, whole, whole & (adjacent >= MIN_ADJACENT_SHARE * (self.lengths - 1))
