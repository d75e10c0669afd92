"""Between days, months and weekdays, all counted since 1970."""

from calendar import THURSDAY  # 1 January 1970 was one.

import numpy as np

from steadycast.arrays import Ints

DAYS_IN_WEEK, MONTHS_IN_QUARTER, MONTHS_IN_YEAR = 7, 3, 12
FORTNIGHT, FOUR_WEEKS = 2 * DAYS_IN_WEEK, 4 * DAYS_IN_WEEK
# By weekday, the days that it takes to leave a weekend: not at all, for Friday, or for Monday.
OFF_WEEKENDS = np.array([[0, 0, 0, 0, 0, 0, 0], [0, 0, 0, 0, 0, -1, -2], [0, 0, 0, 0, 0, 2, 1]])


def _convert(counts: Ints, source: str, target: str) -> Ints:
    """Convert between days and months, through a table when that is shorter than the input."""
    if counts.size > 1000 and (high := counts.max()) - (low := counts.min()) < counts.size // 2:
        table = np.arange(low, high + 1).view(source).astype(target).view(np.int64)
        return table[counts - low]
    return counts.view(source).astype(target).view(np.int64)


def month_of(days: Ints) -> Ints:
    return _convert(days, "M8[D]", "M8[M]")


def first_day_of(months: Ints) -> Ints:
    return _convert(months, "M8[M]", "M8[D]")


def year_of(days: Ints) -> Ints:
    return _convert(days, "M8[D]", "M8[Y]")


def new_year_of(years: Ints) -> Ints:
    return _convert(years, "M8[Y]", "M8[D]")


def weekday_of(days: Ints) -> Ints:
    """Return 0 for Monday to 6 for Sunday."""
    return (days + THURSDAY) % DAYS_IN_WEEK
