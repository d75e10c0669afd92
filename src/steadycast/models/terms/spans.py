"""The days that each row of a batch covers."""

from datetime import MAXYEAR, MINYEAR, date
from typing import NamedTuple

import numpy as np

from steadycast.arrays import Floats, Ints, ranges
from steadycast.core.batch import Batch
from steadycast.core.time.calendar import STEP, UNIT
from steadycast.core.time.days import MONTHS_IN_YEAR, first_day_of, month_of
from steadycast.core.time.units import DAY, MONTHS, WEEK, Moments

EPOCH = date(1970, 1, 1)
# How long a window's rows are. Months stand for quarters and financial periods too.
UNDATED, HOURLY, DAILY, WEEKLY, MONTHLY, YEARLY = range(6)
_LONGEST = (0.0, 0.99, 3.6, 20.0, 100.0)  # in days, on average, of each but the last


class Spans(NamedTuple):
    """Days count from 1970. A row of a day or less covers the day that it falls on."""

    first: Ints
    after: Ints
    stamps: Ints  # on the wall clock


def row_days(batch: Batch) -> Floats:
    """Return the usual time from one row to the next, in days, or 0 without dates."""
    return batch.calendar.row_days[batch.series]


def grains_of(batch: Batch) -> Ints:
    """Return each window's grain, from `UNDATED` to `YEARLY`."""
    return grains_at(row_days(batch))


def grains_at(lengths: Floats) -> Ints:
    """Return the grain of rows that are so many days apart."""
    return np.searchsorted(_LONGEST, lengths)


def rows_per_week(batch: Batch) -> Ints:
    """Return how many rows each window has in a week, and at least one."""
    calendar, origin = batch.calendar, np.zeros_like(batch.series)
    start = calendar.stamps(batch.series, origin) + WEEK
    return np.maximum(calendar.nearest(batch.series, Moments(start, start, calendar.kind)), 1)


def spans_of(batch: Batch) -> Spans:
    """Return the days that each row covers. A week runs from its stamp to the next."""
    calendar, series, positions = batch.calendar, batch.spread(batch.series), batch.positions
    stamps = calendar.wall(series, positions)
    first = stamps // DAY
    after = first + 1
    in_months = calendar.grids[batch.series, UNIT] == MONTHS
    if (rows := batch.spread((grains_of(batch) >= WEEKLY) & ~in_months)).any():
        after[rows] = calendar.wall(series[rows], positions[rows] + 1) // DAY
    if (rows := batch.spread(in_months)).any():
        # Any day of a month or a quarter stands for all of it.
        months, step = month_of(first[rows]), calendar.grids[:, STEP][series[rows]]
        months -= np.where(MONTHS_IN_YEAR % step == 0, months % step, 0)
        first[rows], after[rows] = first_day_of(months), first_day_of(months + step)
    return Spans(first, after, stamps)


def falling_in(first: Ints, after: Ints, days: Ints) -> tuple[Ints, Ints]:
    """Pair spans with the sorted days that they cover: return the index of each in every pair."""
    low = np.searchsorted(days, first)
    counts = np.searchsorted(days, after) - low
    return np.repeat(np.arange(len(first)), counts), ranges(low, counts)


def count_days(first: Ints, after: Ints, days: Ints, weights: Floats) -> Floats:
    """Return the total weight of the sorted days that each span covers."""
    totals = np.append(0.0, np.cumsum(weights))
    return totals[np.searchsorted(days, after)] - totals[np.searchsorted(days, first)]


def years_of(spans: Spans) -> tuple[int, int]:
    """Return the first and the last year that any row touches."""
    years = year_of(np.array([spans.first.min(), spans.after.max()]))
    first, last = years.clip(MINYEAR, MAXYEAR).tolist()
    return first, last


def year_of(days: Ints) -> Ints:
    return EPOCH.year + month_of(days) // MONTHS_IN_YEAR
