"""Find the opening hours of series that have rows at the same times of each day or week."""

from dataclasses import replace

import numpy as np

from steadycast.arrays import Bools, Ints
from steadycast.core.time.calendar import ANCHOR, ORIGIN, STEP, UNIT, Calendar
from steadycast.core.time.days import DAYS_IN_WEEK
from steadycast.core.time.timetable import slot_of, split_weeks
from steadycast.core.time.units import DAY, ELAPSED, OPEN, WEEK
from steadycast.io.time.inference import EXACT, IRREGULAR, MIN_OPEN_SHARE
from steadycast.io.time.runs import Runs

_MIN_DAYS = 3  # with rows, to tell closed hours from an outage
_MOST_OPEN = 0.9  # of an even calendar's periods
_OWN_HOURS_FROM = 2 * WEEK  # a shorter series is taken to keep the same hours on every open day


def with_opening_hours(
    runs: Runs, calendar: Calendar, fit: Ints, irregular_too: bool
) -> tuple[Calendar, Ints]:
    """Give a timetable to each series whose absent rows are the same every week."""
    grids, spans = calendar.grids, runs.spans
    even = (grids[:, UNIT] >= ELAPSED) & (fit == EXACT)
    tried = even | (fit == IRREGULAR) & irregular_too
    if runs.moments.kind != "datetime" or not tried.any():
        return calendar, fit
    most_open = np.where(even, _MOST_OPEN * (spans // grids[:, STEP] + 1), np.inf)
    series = np.flatnonzero(tried & (runs.lengths < most_open) & (runs.lengths >= 2 * _MIN_DAYS))
    if not len(series):
        return calendar, fit
    own = runs.take(series)
    timetables = _timetables(own, spans[series])
    slots = slot_of(timetables, own.series, own.wall)
    open_periods = own.range(slots) + 1
    days = own.days().lengths
    found = (
        (days >= _MIN_DAYS)
        & (own.lengths >= 1.5 * days)
        & (own.lengths >= MIN_OPEN_SHARE * open_periods)
        & (open_periods < most_open[series])
        & own.all(own.changes(slots))
    )
    if not found.any():
        return calendar, fit
    steps = own.common_step(own.gaps(own.wall))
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
    times = split_weeks(runs.wall)[1]
    seen = np.unique(runs.series * WEEK + times)
    is_short = (spans < _OWN_HOURS_FROM)[seen // WEEK]
    short = seen[is_short]
    # A day is closed only if the series passed over it.
    midnights = np.arange(0, WEEK, DAY)
    closed = (midnights - times[runs.starts, None] // DAY * DAY) % WEEK <= spans[:, None]
    closed.flat[short // DAY] = False
    on_mondays = np.unique(short // WEEK * WEEK + short % DAY)
    every_day = on_mondays[:, None] + midnights
    return np.union1d(seen[~is_short], every_day[~closed[on_mondays // WEEK]])


def _seasons(timetables: Ints, count: int) -> np.ndarray:
    """Return the lengths of a day and a week, or of the week alone if its days differ."""
    per_day = np.bincount(timetables // DAY, minlength=DAYS_IN_WEEK * count).reshape(count, -1)
    day, week = per_day.max(axis=1), per_day.sum(axis=1)
    alike = (week == day * np.count_nonzero(per_day, axis=1)) & (week > day)
    return np.column_stack([np.where(alike, day, week), np.where(alike, week, 0)])


def _lent(
    runs: Runs, calendar: Calendar, fit: Ints, lender: int, short: Bools
) -> tuple[Calendar, Ints]:
    """Let the series that are too short to show their hours keep the lender's, if they fit."""
    on_grid = calendar.match(np.full(len(runs), lender), runs.moments)[1]
    sources = np.where(short & runs.all(on_grid), lender, np.arange(len(fit)))
    return calendar.take(sources), fit[sources]
