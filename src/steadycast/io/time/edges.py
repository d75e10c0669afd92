"""When a series' rows are due, which tells whether its first and last periods are whole."""

from dataclasses import dataclass, replace

import numpy as np

from steadycast.arrays import Bools, Ints
from steadycast.core.time import units
from steadycast.core.time.calendar import ORIGIN, STEP, UNIT, Calendar
from steadycast.core.time.days import DAYS_IN_WEEK, MONTHS_IN_YEAR
from steadycast.core.time.frequency import Frequency
from steadycast.core.time.units import (
    DAY,
    DAYS,
    ELAPSED,
    EVERY_DAY,
    MINUTE,
    MONTHS,
    NUMBERS,
    Moments,
)
from steadycast.io.assembly import usual_calendar
from steadycast.io.bounds import first_from
from steadycast.io.time.inference import IRREGULAR, MIN_OPEN_SHARE, MIN_ROWS_NEAR
from steadycast.io.time.runs import Runs

_FINEST_TILL_STEP = 5 * MINUTE  # Sales at closer times only look regular.
_LATE_START = 0.02  # the share of a first period that may pass before its first row: New Year's Day


def is_even(runs: Runs, calendar: Calendar, fit: Ints) -> Bools:
    """Tell which series have a calendar, and rows that seldom skip a period of it."""
    adjacent = runs.count(runs.gaps(calendar.nearest(runs.series, runs.moments)) == 1)
    return (fit != IRREGULAR) & (adjacent >= MIN_OPEN_SHARE * (runs.lengths - 1))


@dataclass(frozen=True)
class Rhythm:
    """The calendar of each series' rows, or of the days that they fall on."""

    calendar: Calendar
    by_day: Bools
    regular: Bools  # a row is seldom absent when one is due

    @classmethod
    def of(cls, times: Runs, days: Runs, period: Frequency, transactions: bool) -> "Rhythm":
        """Learn from each series' distinct times and days, to group them into these periods."""
        own, fit, usual = usual_calendar(times, None)
        times = times.keep(usual)
        regular = is_even(times, own, fit) & (times.lengths > 2)
        if period.unit == NUMBERS or period.unit >= ELAPSED:
            grids = np.zeros_like(own.grids)
            grids[:, UNIT] = min(period.unit, ELAPSED)
            grids[:, STEP] = np.maximum(times.median(times.gaps(times.instant)), 1)
            grids[:, ORIGIN] = times.instant[times.lasts]
            grids[regular] = own.grids[regular]
            return cls(replace(own, grids=grids), np.zeros_like(regular), regular)
        finest = _FINEST_TILL_STEP if transactions else 0
        within_days = regular & (own.grids[:, UNIT] >= ELAPSED) & (own.grids[:, STEP] >= finest)
        daily, fit, usual = usual_calendar(days, None)
        days = days.keep(usual)
        unit, step = daily.grids[:, UNIT], daily.grids[:, STEP]
        # Any two days are some number of days apart.
        credible = (step == 1) | (unit == MONTHS) | (days.lengths >= MIN_ROWS_NEAR)
        credible |= (step % DAYS_IN_WEEK == 0) & (days.lengths > 2)
        credible &= fit != IRREGULAR
        regular = credible & is_even(days, daily, fit) & (days.lengths > 2)
        grids = np.where(credible[:, None], daily.grids, [DAYS, 1, EVERY_DAY, 0, 0])
        grids[within_days] = own.grids[within_days]
        return cls(replace(own, grids=grids), ~within_days, regular | within_days)

    def whole(
        self, period: Frequency, firsts: Moments, lasts: Moments, start: int | None
    ) -> tuple[Ints, Ints]:
        """Return the first and last periods in which no row was due beyond each series' own.

        With `start`, the rows are known to be complete from that stamp on.
        """
        series = np.arange(len(self.calendar))
        first = (
            self._position(firsts) if start is None else first_from(self.calendar, series, start)
        )
        before = self.calendar.wall(series, first - 1)
        after = self.calendar.wall(series, self._position(lasts) + 1)
        if period.unit == MONTHS:
            grace = int(_LATE_START * period.step * units.DAYS_IN_YEAR / MONTHS_IN_YEAR)
            before = np.minimum(before, firsts.wall - grace * DAY) if grace else before
        return period.period_of(before) + 1, period.period_of(after) - 1

    def whole_by(self, period: Frequency, stop: int) -> Ints:
        """Return the last period in which no row is due from this stamp on."""
        series = np.arange(len(self.calendar))
        after = self.calendar.wall(series, first_from(self.calendar, series, stop))
        return period.period_of(np.where(self.regular | self.by_day, after, stop)) - 1

    def _position(self, moments: Moments) -> Ints:
        wall = np.where(self.by_day, moments.wall // DAY * DAY, moments.wall)
        return self.calendar.nearest(np.arange(len(wall)), moments._replace(wall=wall))
