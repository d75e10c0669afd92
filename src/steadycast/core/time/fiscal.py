"""Financial years of whole weeks: 4-4-5, 4-5-4, 5-4-4 or 13 periods of 4.

A rule is one whole number, so that it can be a calendar's anchor. A year starts on a fixed weekday.
Either it always has 52 weeks, or that weekday falls in a fixed window of seven dates, and every
five or six years the last period takes a 53rd week.
"""

from typing import NamedTuple

import numpy as np

from steadycast.arrays import Ints
from steadycast.core.time.days import DAYS_IN_WEEK, MONTHS_IN_YEAR, first_day_of, month_of

LAYOUTS = ("4-4-5", "4-5-4", "5-4-4", "13-period")
MOST_PERIODS, MOST_WEEKS = 13, 53  # in a year
PERIODS = np.array([MONTHS_IN_YEAR, MONTHS_IN_YEAR, MONTHS_IN_YEAR, MOST_PERIODS])
_QUARTERS = [[4, 4, 5], [4, 5, 4], [5, 4, 4], [4, 4, 4]]
_WEEKS = np.array([np.resize(weeks, MOST_PERIODS) for weeks in _QUARTERS])
# (layouts, 13): the day of the year that each period starts on
STARTS = DAYS_IN_WEEK * (np.cumsum(_WEEKS, axis=1) - _WEEKS)
YEAR = 364
NO_WINDOW = MONTHS_IN_YEAR  # in place of a month: no year has a 53rd week
REACH = 15  # a window opens at most this many days from the first of its month
_SHAPE = (len(LAYOUTS), 2, YEAR, NO_WINDOW + 1, 2 * REACH + 1)


class Rule(NamedTuple):
    """The parts of some rules."""

    layout: Ints
    at_end: Ints  # 1 if a period is stamped with its last day
    day: Ints  # that some year starts on, since 1970 and modulo `YEAR`
    month: Ints  # of the window, from 0
    shift: Ints  # from the first of that month to the window's first day

    @classmethod
    def of(cls, anchors: Ints) -> "Rule":
        layout, at_end, day, month, shift = np.unravel_index(anchors, _SHAPE)
        return cls(layout, at_end, day, month, shift - REACH)

    @property
    def anchors(self) -> Ints:
        return np.asarray(np.ravel_multi_index(self._replace(shift=self.shift + REACH), _SHAPE))

    def period_of(self, days: Ints) -> Ints:
        """Return the number of the period that each day falls in."""
        by_window = (month_of(days + REACH) - self.month) // MONTHS_IN_YEAR
        years = np.where(self.month == NO_WINDOW, (days - self.day) // YEAR, by_window)
        years -= days < self._year_start(years)
        begun = STARTS[self.layout] <= (days - self._year_start(years))[..., None]
        periods = PERIODS[self.layout]
        return years * periods + np.minimum(begun.sum(axis=-1), periods) - 1

    def day_of(self, periods: Ints) -> Ints:
        """Return the day that each period is stamped with."""
        years, places = np.divmod(periods + self.at_end, PERIODS[self.layout])
        return self._year_start(years) + STARTS[self.layout, places] - self.at_end

    def _year_start(self, years: Ints) -> Ints:
        window = first_day_of(MONTHS_IN_YEAR * years + self.month) + self.shift
        in_window = window + (self.day - window) % DAYS_IN_WEEK
        return np.where(self.month == NO_WINDOW, self.day + YEAR * years, in_window)
