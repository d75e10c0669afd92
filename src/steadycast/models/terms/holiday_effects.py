"""What to expect of each holiday, by pooling them: empirical Bayes on the deviations."""

import math
from calendar import SUNDAY, WEDNESDAY
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from steadycast.arrays import Bools, Floats, Ints, run_rms
from steadycast.core.batch import Batch
from steadycast.core.time.days import DAYS_IN_WEEK, weekday_of
from steadycast.core.time.units import DAY, DAYS_IN_YEAR, HOUR, PLAIN_YEAR
from steadycast.kernels.selection import MEAN_TO_SD
from steadycast.models.terms.dated import means_by, sums_by
from steadycast.models.terms.deviations import deviations, usual_size
from steadycast.models.terms.holiday_dates import YEARS_AHEAD
from steadycast.models.terms.spans import (
    DAILY,
    MONTHLY,
    WEEKLY,
    Spans,
    grains_of,
    row_days,
    rows_per_week,
)

# Each holiday may have a column for each of these. Saved models count on their order.
OFFSETS = ((0, "day"), (-2, "day"), (-1, "day"), (1, "day"), (2, "day"), (-1, "week"), (1, "week"))
REACH = max(distance for distance, unit in OFFSETS if unit == "day")
_HOURS = DAY // HOUR
HOURS_IN_WEEK = DAYS_IN_WEEK * _HOURS

_FEWEST_VALUES = 20
_VALUES_A_DAY = 3  # The hours of one day go together, and count as this many independent values.
_FLAT = 0.25  # a pattern under this many standard deviations says little about the shape
_MOST_SHARE = 4.0
_LEAST_SPREAD = 0.25  # between holidays, as a share of their mean and of the noise
_CLEAR, _CLEAR_AROUND = 1.0, 2.0  # the t statistic that keeps a holiday, and a day around it


class Marks(NamedTuple):
    """The rows on and around holidays."""

    rows: Ints
    columns: Ints  # the holiday times len(OFFSETS), plus the offset
    working: Bools  # on a weekend that is worked


def hour_of_week(stamps: Ints) -> Ints:
    return _HOURS * weekday_of(stamps // DAY) + stamps % DAY // HOUR


def shares_at(shares: Floats, slots: Ints, working: Bools) -> Floats:
    """Return the share of an effect at hours of the windows' weeks.

    A weekend that is worked undoes what a holiday does to a day in midweek.
    """
    midweek = slots - slots % HOURS_IN_WEEK + _HOURS * WEDNESDAY + slots % _HOURS
    return shares.ravel()[slots] - working * shares.ravel()[midweek]


def learn(
    batch: Batch, spans: Spans, marks: Marks, dates: Sequence[Sequence[int]], weekend: list[int]
) -> tuple[Floats, Floats, Floats]:
    """Return each column's mean and spread, and the share of an effect at each hour of the week.

    The spread is infinite where a column is not worth having.
    """
    grains, shape = grains_of(batch), (len(batch), len(dates), len(OFFSETS))
    window_of = batch.spread(np.arange(len(batch)))
    on_holiday = np.zeros(len(batch.y), dtype=bool)
    on_holiday[marks.rows[marks.columns % len(OFFSETS) == 0]] = True
    ordinary = np.where(on_holiday & batch.spread(grains <= DAILY), np.nan, batch.y)
    found = deviations(batch, ordinary, rows_per_week(batch))
    noise = MEAN_TO_SD * usual_size(batch, np.where(np.isnan(ordinary), np.nan, found))
    # Where ordinary days repeat exactly, any unit that is small beside the effects will do.
    noise = np.fmax(noise, 1e-6 * run_rms(found, batch.offsets))
    z = found / batch.spread(np.where(noise > 0, noise, np.nan))
    weight = np.minimum(_VALUES_A_DAY * row_days(batch), 1)

    slots = window_of * HOURS_IN_WEEK + hour_of_week(spans.stamps)
    usual = (batch.y - found) / batch.spread(np.where(noise > 0, noise, 1))
    usual = means_by(slots, usual, len(batch) * HOURS_IN_WEEK).reshape(-1, DAYS_IN_WEEK, _HOURS)
    gaps = _gaps_to_rest(usual, weekend)
    seen = on_holiday & ~np.isnan(z)
    seen[marks.rows[marks.working]] = False
    shares = _shares(z[seen], slots[seen], gaps, weight, weekend)
    shares[grains > DAILY] = 1.0

    known = ~np.isnan(z[marks.rows])
    rows, x = marks.rows[known], shares_at(shares, slots[marks.rows], marks.working)[known]
    cells = window_of[rows] * shape[1] * shape[2] + marks.columns[known]
    information, sums = (
        sums_by(cells, x * each, math.prod(shape)).reshape(shape) * weight[:, None, None]
        for each in (x, z[rows])
    )
    means, spreads, clear = _pool(information, sums)
    clear &= applies(grains)[:, None] & _current(batch, spans, dates)[:, :, None]

    # A month's neighbours say little, and a holiday that keeps its month is part of the season.
    monthly = grains == MONTHLY
    means[monthly], spreads[monthly] = 0.0, 1.0
    moving = _changes_period(batch, marks, window_of[marks.rows], len(dates))
    clear[monthly, :, 0] = (moving & (noise > 0)[:, None])[monthly]
    clear[batch.observed < _FEWEST_VALUES] = False
    means = np.where(clear, means * noise[:, None, None], 0.0)
    spreads = np.where(clear, spreads * noise[:, None, None], np.inf)
    return means.reshape(len(batch), -1), spreads.reshape(len(batch), -1), shares


def _gaps_to_rest(usual: Floats, weekend: list[int]) -> Floats:
    """Return how far the day of rest lies from each hour of the week; NaN where there are no rows.

    That is Sunday or, in a weekend without one, its quieter day. Where it has no rows itself, the
    quietest hour stands for it.
    """
    days = usual[:, [SUNDAY] if SUNDAY in weekend else weekend]
    rest = days[np.arange(len(days)), np.nansum(days, axis=2).argmin(axis=1)]
    quietest = np.fmin.reduce(usual, axis=(1, 2))[:, None]
    return (np.where(np.isnan(rest), quietest, rest)[:, None] - usual).reshape(-1, HOURS_IN_WEEK)


def _shares(z: Floats, slots: Ints, gaps: Floats, weight: Floats, weekend: list[int]) -> Floats:
    """Fit the holidays' deviations as a constant plus a part of the gap to the day of rest.

    Return that pattern with a usual size of 1 on working days.
    """
    open_, gaps = ~np.isnan(gaps), np.nan_to_num(gaps)
    open_[:, np.isin(np.arange(HOURS_IN_WEEK) // _HOURS, weekend)] = False

    def typical(values: Floats) -> Floats:
        return (values * open_).sum(axis=1) / np.maximum(open_.sum(axis=1), 1)

    gap, windows = gaps.ravel()[slots], slots // HOURS_IN_WEEK
    n, sum_g, sum_gg, sum_z, sum_gz, sum_zz = (
        weight * sums_by(windows, each, len(gaps))
        for each in (np.ones_like(z), gap, gap**2, z, gap * z, z**2)
    )
    # Ridge penalties, since holidays on working days alone cannot tell the two apart.
    scatter = np.maximum((sum_zz - sum_z**2 / np.maximum(n, 1)) / np.maximum(n, 1), 1)
    n, sum_gg = n + scatter / (scatter + typical(gaps**2) / 4), sum_gg + scatter
    part = (n * sum_gz - sum_g * sum_z) / (n * sum_gg - sum_g**2)
    pattern = ((sum_z - part * sum_g) / n)[:, None] + part[:, None] * gaps
    sign, size = np.where(typical(pattern) < 0, -1, 1), np.sqrt(typical(pattern**2))
    shares = (sign[:, None] * pattern + _FLAT) / (size[:, None] + _FLAT)
    return shares.clip(-_MOST_SHARE, _MOST_SHARE)


def _pool(information: Floats, sums: Floats) -> tuple[Floats, Floats, Bools]:
    """Return the mean and the spread of the holidays at each offset, and which effects are clear.

    The arguments are (windows, holidays, offsets), in units of the noise.
    """

    def total(values: Floats) -> Floats:
        # In order, so that holidays which a window never saw leave its bits alone.
        return values.cumsum(axis=1)[:, -1:]

    own = sums / np.where(information > 0, information, 1)
    weights = information / (1 + information)
    count = total(weights)
    mean = total(weights * own) / (count + 0.25)
    excess = total(weights * (own - mean) ** 2 - (information > 0) / (1 + information))
    variance = np.maximum(excess / np.maximum(count, 1), _LEAST_SPREAD**2 * (1 + mean**2))
    precision = information + 1 / variance
    t = np.abs(sums + mean / variance) / np.sqrt(precision)
    clear = t > np.where(np.arange(len(OFFSETS)) == 0, _CLEAR, _CLEAR_AROUND)
    clear[:, :, 0] |= mean[:, :, 0] ** 2 * count[:, :, 0] > _CLEAR_AROUND**2
    return mean, np.sqrt(variance), clear


def applies(grains: Ints) -> Bools:
    """Return (..., offsets): which offsets rows of each grain have."""
    by_unit = {"day": grains <= DAILY, "week": grains == WEEKLY}
    return np.column_stack([grains <= MONTHLY, *(by_unit[unit] for _, unit in OFFSETS[1:])])


def _current(batch: Batch, spans: Spans, dates: Sequence[Sequence[int]]) -> Bools:
    """Return (windows, holidays): which fall in a window or in the years just after it."""
    first, last = (
        spans.first[batch.offsets[:-1]],
        spans.after[batch.offsets[1:] - 1] + (YEARS_AHEAD - 1) * PLAIN_YEAR,
    )
    inside = [np.searchsorted(days, last) > np.searchsorted(days, first) for days in dates]
    return np.array(inside, dtype=bool).reshape(len(dates), len(batch)).T


def _changes_period(batch: Batch, marks: Marks, windows: Ints, holidays: int) -> Bools:
    """Return (windows, holidays): which have fallen in different periods of the year."""
    year = np.maximum(np.rint(DAYS_IN_YEAR / row_days(batch)), 1).astype(np.int64)
    periods, cells = marks.rows % year[windows], (windows, marks.columns // len(OFFSETS))
    one, other = np.zeros((2, len(batch), holidays), dtype=np.int64)
    one[cells] = periods
    np.add.at(other, cells, periods != one[cells])
    return other > 0
