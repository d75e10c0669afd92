"""Find the opening hours of series that have rows at the same times of each day or week."""

from dataclasses import replace

import numpy as np

from steadycast.arrays import Bools, Ints, offsets_of, ranges
from steadycast.core.time.calendar import ANCHOR, ORIGIN, STEP, UNIT, Calendar
from steadycast.core.time.timetable import slot_of, split_weeks
from steadycast.core.time.units import CLOCK, DAY, ELAPSED, OPEN, WEEK
from steadycast.io.time.inference import EXACT, IRREGULAR, MIN_OPEN_SHARE
from steadycast.io.time.runs import Runs

_MIN_DAYS = 3  # with rows, to tell closed hours from an outage
_MIN_CLOSED_SHARE = 0.1  # of an even calendar's periods
_OWN_HOURS_FROM = 2 * WEEK  # a shorter series is taken to keep the same hours on every open day


def with_opening_hours(
    runs: Runs, calendar: Calendar, fit: Ints, irregular_too: bool
) -> tuple[Calendar, Ints]:
    """Give a timetable to each series whose absent rows are the same every week."""
    if runs.moments.kind != "datetime":
        return calendar, fit
    wall, grids = runs.moments.wall, calendar.grids
    spans = wall[runs.offsets[1:] - 1] - wall[runs.starts]
    even = np.isin(grids[:, UNIT], (ELAPSED, CLOCK)) & (fit == EXACT)
    periods = np.where(even, spans // grids[:, STEP] + 1, np.inf)
    closes = runs.lengths < (1 - _MIN_CLOSED_SHARE) * periods
    tried = closes & (even | ((fit == IRREGULAR) & irregular_too)) & (runs.lengths >= 2 * _MIN_DAYS)
    if not tried.any():
        return calendar, fit
    series = np.flatnonzero(tried)
    own = runs.take(series)
    timetables = _timetables(own, spans[series])
    slots = slot_of(timetables, own.spread(np.arange(len(series))), own.moments.wall)
    open_periods = slots[own.offsets[1:] - 1] - slots[own.starts] + 1
    days = own.count(own.gaps(own.moments.wall // DAY) > 0) + 1
    found = (
        (days >= _MIN_DAYS)
        & (own.lengths >= 1.5 * days)
        & (own.lengths >= MIN_OPEN_SHARE * open_periods)
        & (open_periods < (1 - _MIN_CLOSED_SHARE) * periods[series])
        & own.steps(slots, None)[1]
    )
    if not found.any():
        return calendar, fit
    steps = own.each(np.gcd, own.gaps(own.moments.wall))
    grids, seasons, fit = grids.copy(), calendar.seasons.copy(), fit.copy()
    chosen = series[found]
    grids[chosen] = 0
    grids[chosen, UNIT], grids[chosen, STEP] = OPEN, steps[found]
    grids[chosen, ANCHOR] = np.flatnonzero(found)
    grids[chosen, ORIGIN] = slots[own.starts][found]
    seasons[chosen], fit[chosen] = _seasons(timetables, len(series))[found], EXACT
    timetables = timetables[found[timetables // WEEK]]
    calendar = replace(calendar, grids=grids, seasons=seasons, timetables=timetables)
    return _lent(runs, calendar, fit, chosen[runs.lengths[chosen].argmax()], spans < WEEK)


def _timetables(runs: Runs, spans: Ints) -> Ints:
    """Return each series' open times of the week, numbered by its place among `runs`."""
    numbers = runs.spread(np.arange(len(spans)))
    seen = np.unique(numbers * WEEK + split_weeks(runs.moments.wall)[1])
    is_short = (spans < _OWN_HOURS_FROM)[seen // WEEK]
    short = seen[is_short]
    # A day is closed only if the series passed over it.
    closed = np.zeros((len(spans), 7), dtype=bool)
    lengths = np.minimum(spans // DAY + 1, 7)
    first_days = split_weeks(runs.moments.wall[runs.starts])[1] // DAY
    closed[np.repeat(np.arange(len(spans)), lengths), ranges(first_days, lengths) % 7] = True
    closed[short // WEEK, short % WEEK // DAY] = False
    on_mondays = np.unique(short // WEEK * WEEK + short % DAY)
    every_day = on_mondays[:, None] + DAY * np.arange(7)
    return np.union1d(seen[~is_short], every_day[~closed[on_mondays // WEEK]])


def _seasons(timetables: Ints, count: int) -> np.ndarray:
    """Return the lengths of a day and a week, or of the week alone if its days differ."""
    per_day = np.bincount(timetables // DAY, minlength=7 * count).reshape(count, 7)
    day, week = per_day.max(axis=1), per_day.sum(axis=1)
    alike = (week == day * np.count_nonzero(per_day, axis=1)) & (week > day)
    return np.column_stack([np.where(alike, day, week), np.where(alike, week, 0)])


def _lent(
    runs: Runs, calendar: Calendar, fit: Ints, lender: int, short: Bools
) -> tuple[Calendar, Ints]:
    """Let the series that are too short to show their hours keep the lender's, if they fit."""
    series = np.flatnonzero(short)
    lengths = runs.lengths[series]
    moments = runs.moments.take(ranges(runs.starts[series], lengths))
    on_grid = calendar.match(np.full(lengths.sum(), lender), moments)[1]
    fitting = series[Runs(moments, offsets_of(lengths)).each(np.logical_and, on_grid)]
    sources = np.arange(len(calendar))
    sources[fitting] = lender
    return calendar.take(sources), fit[sources]
