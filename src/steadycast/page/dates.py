"""Times and stretches of time, as people say them."""

from collections.abc import Sequence
from datetime import date, datetime
from functools import cache

import numpy as np

from steadycast.arrays import Ints
from steadycast.core.time.calendar import Calendar
from steadycast.core.time.days import DAYS_IN_WEEK, MONTHS_IN_QUARTER, MONTHS_IN_YEAR
from steadycast.core.time.frequency import Frequency
from steadycast.core.time.units import (
    DAYS,
    DAYS_OPEN,
    ELAPSED,
    EVERY_DAY,
    HOUR,
    MINUTE,
    MONTHS,
    SECOND,
    WEEK,
)
from steadycast.wording import count, moment

_NOUNS = {
    (MONTHS, MONTHS_IN_YEAR): "year",
    (MONTHS, MONTHS_IN_QUARTER): "quarter",
    (MONTHS, 1): "month",
    (DAYS, DAYS_IN_WEEK): "week",
    (DAYS, 1): "day",
    (ELAPSED, HOUR): "hour",
    (ELAPSED, HOUR // 2): "half-hour",
    (ELAPSED, HOUR // 4): "quarter-hour",
    (ELAPSED, MINUTE): "minute",
    (ELAPSED, SECOND): "second",
}
WEEKS_IN_YEAR = 52  # whole weeks, so that a year earlier is the same weekday


@cache
def noun(frequency: Frequency) -> str:
    """Name one period: "month", "working day", or else "period"."""
    if frequency.unit == DAYS and frequency.anchor != EVERY_DAY:
        return "working day"
    return _NOUNS.get((min(frequency.unit, ELAPSED), frequency.step), "period")


def periods(frequency: Frequency, n: int) -> str:
    """Write "12 months"."""
    return count(n, noun(frequency))


def axis_name(frequency: Frequency, way: str) -> str:
    """Write "Months ahead"."""
    return f"{noun(frequency).capitalize()}s {way}"


def periods_in_year(frequency: Frequency) -> int:
    """Return how many periods earlier the same time of last year lies, or 0 if none does."""
    if frequency.unit == MONTHS:
        year = MONTHS_IN_YEAR
    elif frequency.unit == DAYS:
        year = WEEKS_IN_YEAR * int(DAYS_OPEN[frequency.anchor])
    elif frequency.unit >= ELAPSED:
        year = WEEKS_IN_YEAR * WEEK
    else:
        return 0
    return 0 if year % frequency.step else year // frequency.step


def spoken(
    calendar: Calendar,
    series: Ints | Sequence[int],
    positions: Ints | Sequence[int],
    short: bool = False,
) -> list[str]:
    """Write the time of each position: "March 2020", "Q1 2020", "16 March 2020"."""
    indexes = np.asarray(series, dtype=np.int64)
    if not len(indexes):
        return []
    times = calendar.times(indexes, np.asarray(positions, dtype=np.int64))
    pairs = zip(times.to_list(), indexes.tolist(), strict=True)
    return [_spoken(time, calendar.frequency(index), short) for time, index in pairs]


def _spoken(time: object, frequency: Frequency, short: bool) -> str:
    if not isinstance(time, date):
        return moment(time)
    if noun(frequency) == "year":
        return str(time.year)
    if noun(frequency) == "quarter":
        return f"Q{(time.month + 2) // MONTHS_IN_QUARTER} {time.year}"
    month = f"{time:%b} {time.year}" if short else f"{time:%B} {time.year}"
    if frequency.unit == MONTHS:
        return month
    if frequency.unit == DAYS or not isinstance(time, datetime):
        return f"{time.day} {month}"
    clock = time.time().isoformat("auto" if frequency.step < MINUTE else "minutes")
    return f"{time.day} {month}, {clock}"


def typed(calendar: Calendar, series: int, position: int) -> str:
    """Write one time as an option takes it, without a space: "2020-03-16T09:00:00"."""
    return calendar.text(series, position).replace(" ", "T")
