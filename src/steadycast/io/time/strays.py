"""Rows that must not decide a calendar: one on a closed day, or one with a mistyped year."""

import numpy as np

from steadycast.arrays import Bools, Ints, ranges
from steadycast.core.time.calendar import STEP, UNIT, Calendar
from steadycast.core.time.units import DAY, DAYS, ELAPSED, WEEK
from steadycast.io.time.inference import IRREGULAR, MIN_OPEN_SHARE
from steadycast.io.time.runs import Runs

# With fewer times than this, one long gap is no surprise.
ROWS_TO_SPOT_A_STRAY = 12
_CHANCE = 1e-4  # a bound on the binomial probability of so few rows at a time that is open
# Of the rows that a silence would hold at the usual rate; and one as long as a mistyped year makes.
_FEW, _FEW_AFTER_LONG = 0.05, 0.2
LONG_SILENCE = 13 * WEEK


def at_closed_times(runs: Runs, calendar: Calendar, fit: Ints) -> Bools:
    """Mark the rows on a weekday, or at an hour of it, that their series otherwise skips.

    A time that came up in each of the last two weeks is open now.
    """
    stray = np.zeros(runs.offsets[-1], dtype=bool)
    unit, step = calendar.grids[:, UNIT], calendar.grids[:, STEP]
    by_day = (unit == DAYS) & (step == 1)
    series = np.flatnonzero((fit != IRREGULAR) & (by_day | (unit >= ELAPSED)))
    firsts, lasts = (runs.moments.take(row[series]) for row in (runs.starts, runs.offsets[1:] - 1))
    absent = calendar.nearest(series, lasts) - calendar.nearest(series, firsts) + 1
    absent -= runs.lengths[series]
    weeks = (lasts.wall - firsts.wall) // WEEK
    # A closed time that is taken for open leaves a gap in most weeks.
    series = series[(absent > weeks / 2) & (weeks > 0)]
    if by_day[series].any():  # Most series with gaps are seen at once to have no rare weekday.
        days = runs.spread(7 * np.arange(len(fit))) + runs.moments.wall // DAY % 7
        seen = np.bincount(days, minlength=7 * len(fit)).reshape(-1, 7)[series]
        fewest = np.where(seen > 0, seen, np.inf).min(axis=1)
        series = series[~by_day[series] | (fewest <= (1 - MIN_OPEN_SHARE) * seen.max(axis=1) + 1)]
    if not len(series):
        return stray
    own, rows = runs.take(series), ranges(runs.starts[series], runs.lengths[series])
    wall = own.moments.wall
    stray[rows] = _rare(own, np.where(own.spread(by_day[series]), wall // DAY * DAY, wall))
    return stray


def _rare(runs: Runs, wall: Ints) -> Bools:
    """Mark the times of the week that are absent more often than chance can explain."""
    numbers = runs.spread(np.arange(len(runs.starts)))
    slots, hours = (
        np.unique(numbers * cycle + wall % cycle, return_inverse=True)[1] for cycle in (WEEK, DAY)
    )
    seen, daily = np.bincount(slots)[slots], np.bincount(hours)[hours]
    weeks_ago = (runs.spread(wall[runs.offsets[1:] - 1]) - wall) // WEEK
    weeks = weeks_ago + (wall - runs.spread(wall[runs.starts])) // WEEK + 1
    rare = weeks - seen >= np.minimum(MIN_OPEN_SHARE * weeks, np.maximum(weeks - 1, 1))
    rare &= np.bincount(slots, weeks_ago < 2)[slots] < 2
    usual, due = runs.count(~rare), runs.each(np.add, ~rare * weeks / seen)
    is_timetable = usual >= MIN_OPEN_SHARE * np.maximum(due, runs.lengths)
    # An hour that is on no other day has had a chance on each day.
    chances = np.where(daily == 1, runs.spread(runs.each(np.maximum, daily)), weeks)
    missed = runs.spread((due - usual + 1) / (due + 2))
    log_chance = seen * (1 + np.log(chances / seen)) + (chances - seen) * np.log(missed)
    return rare & runs.spread(is_timetable) & (log_chance < np.log(_CHANCE))


def far_at_end(times: Ints, rows: Ints) -> int:
    """Count an export's last few times, if a silence like no other cuts them off from the rest.

    `rows` counts the rows at each of the rising `times`. A shop that opens again has many.
    """
    gaps = np.diff(times)
    for first in range(max(len(times) - ROWS_TO_SPOT_A_STRAY, ROWS_TO_SPOT_A_STRAY), len(times)):
        # The longest earlier silence may be another slip, or a closure.
        unheard_of = gaps[first - 1] > 2 * np.sort(gaps[: first - 1])[-2]
        rate = rows[:first].sum() / (times[first - 1] - times[0] - gaps[: first - 1].max())
        few = _FEW_AFTER_LONG if gaps[first - 1] > LONG_SILENCE else _FEW
        is_few = rows[first:].sum() < few * rate * (times[-1] - times[first - 1])
        if unheard_of and (is_few or gaps[first - 1] > times[first - 1] - times[0]):
            return len(times) - first
    return 0
