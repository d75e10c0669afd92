"""Rows that must not decide a calendar: one on a closed day, or one with a mistyped year."""

import numpy as np

from steadycast.arrays import Bools, Ints
from steadycast.core.time.calendar import STEP, UNIT, Calendar
from steadycast.core.time.days import DAYS_IN_WEEK, weekday_of
from steadycast.core.time.units import DAY, DAYS, ELAPSED, WEEK
from steadycast.io.time.inference import MIN_OPEN_SHARE
from steadycast.io.time.runs import Runs

# With fewer times than this, one long gap is no surprise.
ROWS_TO_SPOT_A_STRAY = 12
_CHANCE = 1e-4  # a bound on the binomial probability of so few rows at a time that is open
# Of the rows that a silence would hold at the usual rate; and one as long as a mistyped year makes.
_FEW, _FEW_AFTER_LONG = 0.05, 0.2
LONG_SILENCE = 13 * WEEK


def at_closed_times(runs: Runs, calendar: Calendar) -> Bools:
    """Mark the rows on a weekday, or at an hour of it, that their series otherwise skips.

    A time that came up in each of the last two weeks is open now.
    """
    stray, wall = np.zeros(len(runs), dtype=bool), runs.wall
    unit, step = calendar.grids[:, UNIT], calendar.grids[:, STEP]
    by_day = (unit == DAYS) & (step == 1)
    if not (tried := by_day | (unit >= ELAPSED)).any():
        return stray
    spans = calendar.nearest(np.arange(runs.n_series), runs.moments.take(runs.lasts)) + 1
    weeks = runs.spans // WEEK
    # A closed time that is taken for open leaves a gap in most weeks.
    tried &= (spans - runs.lengths > weeks / 2) & (weeks > 0)
    if (by_day & tried).any():  # Most series with gaps are seen at once to have no rare weekday.
        seen = np.zeros((runs.n_series, DAYS_IN_WEEK), dtype=np.int64)
        np.add.at(seen, (runs.series, weekday_of(wall // DAY)), 1)
        few = (seen > 0) & (seen <= (1 - MIN_OPEN_SHARE) * seen.max(axis=1, keepdims=True) + 1)
        tried &= ~by_day | few.any(axis=1)
    if tried.any():
        rows, times = runs.spread(tried), np.where(runs.spread(by_day), wall // DAY * DAY, wall)
        stray[rows] = _rare(runs.take(np.flatnonzero(tried)), times[rows])
    return stray


def _rare(runs: Runs, wall: Ints) -> Bools:
    """Mark the times of the week that are absent more often than chance can explain."""
    slots, hours = (
        np.unique(runs.series * cycle + wall % cycle, return_inverse=True)[1]
        for cycle in (WEEK, DAY)
    )
    seen, daily = np.bincount(slots)[slots], np.bincount(hours)[hours]
    weeks_ago = (runs.spread(wall[runs.lasts]) - wall) // WEEK
    weeks = weeks_ago + (wall - runs.spread(wall[runs.starts])) // WEEK + 1
    rare = weeks - seen >= np.minimum(MIN_OPEN_SHARE * weeks, np.maximum(weeks - 1, 1))
    rare &= np.bincount(slots, weeks_ago < 2)[slots] < 2
    usual, due = runs.count(~rare), np.add.reduceat(~rare * weeks / seen, runs.starts)
    is_timetable = usual >= MIN_OPEN_SHARE * np.maximum(due, runs.lengths)
    # An hour that is on no other day has had a chance on each day.
    chances = np.where(daily == 1, runs.spread(runs.max(daily)), weeks)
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
