"""What a blend reads from each window's seasons: its kind, its cycles and its usual horizon."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from steadycast.arrays import Floats, Ints, among
from steadycast.core.limits import MAX_SEASON_LENGTH
from steadycast.core.rows import Rows
from steadycast.core.soundness import check_array

PLAIN, SEASONAL, WEEKLY, DAILY, HOURLY = range(5)
# By kind: the steps that people usually ask for, and the rows that make "a while".
HORIZONS = np.array([6, 12, 13, 21, 48])
_SPANS = np.array([4, 6, 4, 7, 24])
_DAYS_IN_WEEK = (5, 6, 7)
_FEWEST_WEEKS = 3  # before a week's profile takes the place of a day's


@dataclass(frozen=True, kw_only=True)
class Rhythm(Rows):
    """Lengths in rows. A cycle that is absent is 1, and a year that is absent is 0."""

    stored_as: ClassVar = "blend.rhythm"

    kind: Ints
    cycle: Ints  # the longest that repeats exactly, such as the week
    inner: Ints  # a shorter one inside it, such as the day
    year: Ints  # a longer one in whole cycles, such as 364 days

    @classmethod
    def of(cls, seasons: Floats, lengths: Ints) -> "Rhythm":
        first, last = seasons[:, 0], seasons.max(axis=1)
        short = np.where(first % 1 == 0, np.maximum(first, 1), 1).astype(np.int64)
        nested = (last > first) & (last % short == 0)
        weeks = nested & (lengths >= _FEWEST_WEEKS * last)
        yearly = (last > short) & ~nested
        kind = np.where(nested | (short > 13), HOURLY, SEASONAL)
        kind[among(short, _DAYS_IN_WEEK) & ~nested] = DAILY
        kind[short == 1], kind[last == 0] = WEEKLY, PLAIN
        return cls(
            kind=kind,
            cycle=np.where(weeks, last, short).astype(np.int64),
            inner=np.where(weeks, short, 1),
            year=np.where(yearly, np.rint(last / short) * short, 0).astype(np.int64),
        )

    def check(self) -> None:
        shape = self.kind.shape
        check_array("kind", self.kind, shape, PLAIN, HOURLY)
        check_array("cycle", self.cycle, shape, 1, MAX_SEASON_LENGTH)
        check_array("inner", self.inner, shape, 1, MAX_SEASON_LENGTH)
        check_array("year", self.year, shape, 0, 2 * MAX_SEASON_LENGTH)

    @property
    def short_cycle(self) -> Ints:
        return np.where(self.inner > 1, self.inner, self.cycle)

    @property
    def horizon(self) -> Ints:
        return HORIZONS[self.kind]

    @property
    def span(self) -> Ints:
        return _SPANS[self.kind]
