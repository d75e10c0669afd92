"""The units that calendars count in, and the arithmetic between stamps and those counts.

A stamp is a whole number, or microseconds since 1970. An index counts units since 1970.
"""

from typing import NamedTuple

import numpy as np

from steadycast.arrays import Ints

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY
DAYS_IN_YEAR = 365.25
# A stamp may miss its place by two days in a week, which covers long holiday weekends.
MAX_DRIFT = 0.3

# ELAPSED counts microseconds that pass. CLOCK counts them on the wall, across clock changes.
NUMBERS, MONTHS, DAYS, ELAPSED, CLOCK = range(5)

# The anchor of MONTHS is a day of the month, or one of these.
MONTH_END, FIRST_WEEKDAY, LAST_WEEKDAY = 31, 32, 33
# The anchor of DAYS is the days of the week that count, with Monday as the lowest bit.
EVERY_DAY, MONDAY_TO_FRIDAY = 0b1111111, 0b0011111

_OPEN = (np.arange(128)[:, None] >> np.arange(7)) & 1
DAYS_OPEN = _OPEN.sum(axis=1)
_RANK_OF_WEEKDAY = _OPEN.cumsum(axis=1) - 1
_WEEKDAY_OF_RANK = np.argsort(-_OPEN, axis=1, kind="stable")
_THURSDAY = 3  # 1 January 1970


class Moments(NamedTuple):
    """A time column as stamps. `wall` is `instant` itself unless there is a time zone."""

    wall: Ints
    instant: Ints
    kind: str  # "number", "date" or "datetime"
    zone: str | None = None

    def take(self, rows: np.ndarray | slice) -> "Moments":
        instant = self.instant[rows]
        wall = instant if self.wall is self.instant else self.wall[rows]
        return Moments(wall, instant, self.kind, self.zone)


def _convert(counts: Ints, source: str, target: str) -> Ints:
    """Convert between days and months, through a table when that is shorter than the input."""
    if len(counts) > 1000 and (high := counts.max()) - (low := counts.min()) < len(counts) // 2:
        table = np.arange(low, high + 1).view(source).astype(target).view(np.int64)
        return table[counts - low]
    return counts.view(source).astype(target).view(np.int64)


def month_of(days: Ints) -> Ints:
    return _convert(days, "M8[D]", "M8[M]")


def first_day_of(months: Ints) -> Ints:
    return _convert(months, "M8[M]", "M8[D]")


def weekday_of(days: Ints) -> Ints:
    """Return 0 for Monday to 6 for Sunday."""
    return (days + _THURSDAY) % 7


def index_of(unit: int, stamps: Ints, anchors: Ints) -> Ints:
    """Return the unit that each stamp falls in. A closed day falls in the open day before it."""
    if unit == MONTHS:
        return month_of(stamps // DAY)
    if unit != DAYS:
        return stamps
    if (anchors == EVERY_DAY).all():
        return stamps // DAY + _THURSDAY
    weeks, weekdays = np.divmod(stamps // DAY + _THURSDAY, 7)
    return weeks * DAYS_OPEN[anchors] + _RANK_OF_WEEKDAY[anchors, weekdays]


def stamp_of(unit: int, indexes: Ints, anchors: Ints) -> Ints:
    """Return the stamp of each index: for months and days, the anchored day's midnight."""
    if unit == MONTHS:
        return _anchored_day(indexes, anchors) * DAY
    if unit != DAYS:
        return indexes
    if (anchors == EVERY_DAY).all():
        return (indexes - _THURSDAY) * DAY
    weeks, ranks = np.divmod(indexes, DAYS_OPEN[anchors])
    return (weeks * 7 + _WEEKDAY_OF_RANK[anchors, ranks] - _THURSDAY) * DAY


def _anchored_day(months: Ints, anchors: Ints) -> Ints:
    first = first_day_of(months)
    if (anchors <= 28).all():
        return first + anchors - 1
    last = first_day_of(months + 1) - 1
    days = np.minimum(first + anchors - 1, last)
    if (anchors > MONTH_END).any():
        to_monday = np.array([0, 0, 0, 0, 0, 2, 1])[weekday_of(first)]
        to_friday = np.array([0, 0, 0, 0, 0, 1, 2])[weekday_of(last)]
        days = np.where(anchors == FIRST_WEEKDAY, first + to_monday, days)
        days = np.where(anchors == LAST_WEEKDAY, last - to_friday, days)
    return days
