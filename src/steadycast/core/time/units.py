"""The units that calendars count in, and the arithmetic between stamps and those counts.

A stamp is a whole number, or microseconds since 1970. An index counts units since 1970.
"""

from calendar import THURSDAY
from typing import NamedTuple

import numpy as np

from steadycast.arrays import Ints
from steadycast.core.time.days import DAYS_IN_WEEK, OFF_WEEKENDS, first_day_of, month_of, weekday_of
from steadycast.core.time.fiscal import Rule
from steadycast.core.time.parts import day_of_half, day_of_part, half_of, part_of

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = DAYS_IN_WEEK * DAY
DAYS_IN_YEAR = 365.25
PLAIN_YEAR = int(DAYS_IN_YEAR)  # in days, without a leap day
# A stamp may miss its place by two days in a week, which covers long holiday weekends.
MAX_DRIFT = 0.3
HOLIDAY_MOVE = 4  # days, by which Easter can move a pay day

# ELAPSED counts microseconds that pass. CLOCK counts them on the wall, across clock changes.
# OPEN counts the slots of a timetable, and FISCAL the periods of a year of whole weeks.
# HALVES counts half-months, and PARTS the weeks or four-week periods from each 1 January.
PARTS, HALVES, FISCAL, NUMBERS, MONTHS, DAYS, ELAPSED, CLOCK, OPEN = range(-3, 6)

# The anchor of MONTHS is a day of the month, or one of these.
MONTH_END, FIRST_WEEKDAY, LAST_WEEKDAY = 31, 32, 33
# The anchor of DAYS is the days of the week that count, with Monday as the lowest bit.
EVERY_DAY, MONDAY_TO_FRIDAY = 0b1111111, 0b0011111

_OPEN = np.unpackbits(np.arange(EVERY_DAY + 1, dtype=np.uint8)[:, None], axis=1, bitorder="little")
DAYS_OPEN = _OPEN.sum(axis=1, dtype=np.int64)
_RANK_OF_WEEKDAY = _OPEN.cumsum(axis=1, dtype=np.int64) - 1
_WEEKDAY_OF_RANK = np.argsort(_OPEN == 0, axis=1, kind="stable")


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


def naive(stamps: Ints) -> Moments:
    """Return the moments of stamps without a zone: dates, if all are at midnight."""
    return Moments(stamps, stamps, "datetime" if (stamps % DAY).any() else "date")


def index_of(unit: int, stamps: Ints, anchors: Ints) -> Ints:
    """Return the unit that each stamp falls in. A closed day falls in the open day before it."""
    if unit == MONTHS:
        return month_of(stamps // DAY)
    if unit == FISCAL:
        return Rule.of(anchors).period_of(stamps // DAY)
    if unit in (PARTS, HALVES):
        return (part_of if unit == PARTS else half_of)(stamps // DAY, anchors)
    if unit != DAYS:
        return stamps
    days = stamps // DAY + THURSDAY
    if (anchors == EVERY_DAY).all():
        return days
    weeks, weekdays = np.divmod(days, DAYS_IN_WEEK)
    return weeks * DAYS_OPEN[anchors] + _RANK_OF_WEEKDAY[anchors, weekdays]


def stamp_of(unit: int, indexes: Ints, anchors: Ints) -> Ints:
    """Return the stamp of each index: for months and days, the anchored day's midnight."""
    if unit == MONTHS:
        return _anchored_day(indexes, anchors) * DAY
    if unit == FISCAL:
        return Rule.of(anchors).day_of(indexes) * DAY
    if unit in (PARTS, HALVES):
        return (day_of_part if unit == PARTS else day_of_half)(indexes, anchors) * DAY
    if unit != DAYS:
        return indexes
    if (anchors == EVERY_DAY).all():
        return (indexes - THURSDAY) * DAY
    weeks, ranks = np.divmod(indexes, DAYS_OPEN[anchors])
    return (weeks * DAYS_IN_WEEK + _WEEKDAY_OF_RANK[anchors, ranks] - THURSDAY) * DAY


def _anchored_day(months: Ints, anchors: Ints) -> Ints:
    first, last = first_day_of(months), first_day_of(months + 1) - 1
    days = np.minimum(first + anchors - 1, last)
    if (anchors > MONTH_END).any():
        _, to_friday, to_monday = OFF_WEEKENDS
        days = np.where(anchors == FIRST_WEEKDAY, first + to_monday[weekday_of(first)], days)
        days = np.where(anchors == LAST_WEEKDAY, last + to_friday[weekday_of(last)], days)
    return days
