"""Find each series' regular grid of times from its own stamps, for many series at once."""

from calendar import THURSDAY
from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np

from steadycast.arrays import Bools, Ints
from steadycast.core.time import units
from steadycast.core.time.calendar import ANCHOR, ORIGIN, STEP, UNIT, Calendar
from steadycast.core.time.days import DAYS_IN_WEEK, FOUR_WEEKS, MONTHS_IN_YEAR, weekday_of
from steadycast.core.time.fiscal import PERIODS, Rule
from steadycast.core.time.frequency import Frequency
from steadycast.core.time.parts import (
    PARTS_IN_A_YEAR,
    day_of_half,
    day_of_part,
    days_in,
    half_of,
    part_of,
)
from steadycast.core.time.units import (
    CLOCK,
    DAY,
    DAYS,
    ELAPSED,
    EVERY_DAY,
    FISCAL,
    HALVES,
    HOUR,
    MAX_DRIFT,
    MINUTE,
    MONDAY_TO_FRIDAY,
    MONTHS,
    NUMBERS,
    OPEN,
    PARTS,
    SECOND,
    WEEK,
    naive,
)
from steadycast.errors import InputError
from steadycast.io.time import fiscal, halves
from steadycast.io.time.runs import ROWS_TO_SHOW_A_STEP, Runs

# How a series' stamps sit on its grid.
IRREGULAR, EXACT, NEAR = range(3)

MIN_WEEKS = 3  # of rows, to show a week other than Monday to Friday
MIN_OPEN_SHARE = 0.8  # of the rows that are due, for a series to count as regular
# Fewer rows than this come near some grid by chance.
MIN_ROWS_NEAR = 6
_EVEN_PARTS = [  # of a minute, an hour, a day and a week
    step
    for unit, whole in pairwise([SECOND, MINUTE, HOUR, DAY, WEEK])
    for step in range(unit, whole, unit)
    if whole % step == 0
]
_ROUND_STEPS = np.array([*_EVEN_PARTS, WEEK, 2 * WEEK])

Guess = tuple[Bools, tuple[Ints | int, ...]]  # which series fit, and the five columns of grids


def _evenly(unit: int, runs: Runs, given: Frequency | None) -> Guess:
    stamps = runs.wall if unit == CLOCK else runs.instant
    steps, _, fits = runs.steps(stamps, given)
    return fits, (unit, steps, 0, stamps[runs.starts], 0)


def _split_days(runs: Runs) -> tuple[Ints, Ints, Bools]:
    """Return each row's day, each series' last time of day, and whether that never changes."""
    days = runs.wall // DAY
    clock = runs.wall - days * DAY
    return days, clock[runs.lasts], runs.range(clock) == 0


def _months(runs: Runs, given: Frequency | None) -> Guess:
    days, clock, fits = _split_days(runs)
    months = units.month_of(days)
    steps, whole, _ = runs.steps(months, given)
    day = days - units.first_day_of(months) + 1
    at_end = days + 1 == units.first_day_of(months + 1)
    anchors = runs.max(day)
    fits &= whole & runs.all(at_end | (day == runs.spread(anchors)))
    anchors[runs.all(at_end)] = units.MONTH_END
    return fits, (MONTHS, steps, anchors, months[runs.starts], clock)


def _days(runs: Runs, given: Frequency | None) -> Guess:
    days, clock, fits = _split_days(runs)
    seen = np.bitwise_or.reduceat(1 << weekday_of(days), runs.starts)
    weeks = np.full_like(seen, given.anchor) if given else _open_days(runs, days, seen)
    indexes = units.index_of(DAYS, runs.wall, runs.spread(weeks))
    steps, _, even = runs.steps(indexes, given)
    fits &= even & (seen & ~weeks == 0)
    return fits, (DAYS, steps, weeks, indexes[runs.starts], clock)


def _open_days(runs: Runs, days: Ints, seen: Ints) -> Ints:
    """Return the days of the week that each series counts."""
    weeks = np.full_like(seen, EVERY_DAY)
    if (seen == EVERY_DAY).all():
        return weeks
    span, daily = runs.range(days) + 1, runs.common_step(runs.gaps(days)) == 1
    passes_weekend = weekday_of(days[runs.starts]) + span > DAYS_IN_WEEK
    weeks[daily & passes_weekend & (seen & ~MONDAY_TO_FRIDAY == 0)] = MONDAY_TO_FRIDAY
    well_filled = runs.lengths >= MIN_OPEN_SHARE * units.DAYS_OPEN[seen] * span / DAYS_IN_WEEK
    return np.where(daily & well_filled & (span >= DAYS_IN_WEEK * MIN_WEEKS), seen, weeks)


def _fiscal(runs: Runs, given: Frequency | None) -> Guess:
    days, clock, fits = _split_days(runs)
    if given and given.unit == FISCAL:
        rules = np.where(fiscal.follow(runs, days, given.anchor), given.anchor, -1)
    else:
        rules = fiscal.find_rules(runs, days)
    fits &= rules >= 0
    rules = np.maximum(rules, 0)
    if given and given.unit == MONTHS:  # Twelve periods a year are the business's months.
        fits &= (given.step == 1) & (PERIODS[Rule.of(rules).layout] == MONTHS_IN_YEAR)
    return fits, (FISCAL, 1, rules, Rule.of(rules).period_of(days[runs.starts]), clock)


def _parts(count: int, runs: Runs, given: Frequency | None) -> Guess:
    """Weeks, or periods of four, that start again on each 1 January."""
    days, clock, fits = _split_days(runs)
    anchor = np.array([count])
    parts = part_of(days, anchor)
    fits &= runs.all(day_of_part(parts, anchor) == days)
    if given != (PARTS, 1, count):
        steps, _, even = runs.steps(parts, None)
        fits &= even & (steps == 1) & (runs.lengths > 2)
        fits &= given is None or given.step == days_in(anchor)
    return fits, (PARTS, 1, count, parts[runs.starts], clock)


def _halves(exact: bool, runs: Runs, given: Frequency | None) -> Guess:
    days, clock, fits = _split_days(runs)
    if given:
        anchors = np.where(halves.follow(runs, days, given.anchor), given.anchor, -1)
    else:
        anchors = halves.find_halves(runs, days)
    if not (fits := fits & (anchors >= 0)).any():
        return fits, ()
    own = runs.spread(anchors.clip(min=0))
    indexes = half_of(days, own)
    fits &= runs.all(day_of_half(indexes, own) == days) if exact else runs.lengths >= MIN_ROWS_NEAR
    return fits, (HALVES, 1, anchors, indexes[runs.starts], clock)


def _near_months(runs: Runs, given: Frequency | None) -> Guess:
    """One row a month within the same week of it, such as its last trading day."""
    days, clock, _ = _split_days(runs)
    months = units.month_of(days)
    steps, _, fits = runs.steps(months, given)
    day = days - units.first_day_of(months) + 1
    late = runs.max(units.first_day_of(months + 1) - days) <= DAYS_IN_WEEK
    fits &= (late | (runs.range(day) < DAYS_IN_WEEK)) & (runs.lengths > 2)
    anchors = np.where(late, units.MONTH_END, runs.median(day))
    most = runs.count(day == runs.spread(anchors))
    for anchor in (units.MONTH_END, units.FIRST_WEEKDAY, units.LAST_WEEKDAY):
        hits = runs.count(units.stamp_of(MONTHS, months, np.array([anchor])) == days * DAY)
        anchors[hits > most] = anchor
        most = np.maximum(most, hits)
    return fits, (MONTHS, steps, anchors, months[runs.starts], clock)


def _near_days(runs: Runs, given: Frequency | None) -> Guess:
    """One row a day at about the same time, such as local midnights written in UTC."""
    wall = runs.wall
    clock = runs.spread(_split_days(runs)[1])
    rounded = (wall - clock + DAY // 2) // DAY * DAY + clock
    fits, columns = _days(Runs(naive(rounded), runs.offsets), given)
    close = runs.max(np.abs(wall - rounded)) <= MAX_DRIFT * DAY
    return fits & close & (runs.lengths >= MIN_ROWS_NEAR), columns


def _near_steps(runs: Runs, given: Frequency | None) -> Guess:
    """Rows close to a round step: weeks moved by holidays, or a logger's jitter."""
    stamps = runs.instant
    typical = np.maximum(runs.median(runs.gaps(stamps)), 1)
    steps = _ROUND_STEPS[np.abs(np.log(typical[:, None] / _ROUND_STEPS)).argmin(axis=1)]
    fits = (runs.lengths >= MIN_ROWS_NEAR) & (np.abs(typical / steps - 1) < MAX_DRIFT / 5)
    if given:
        fits &= steps == given.step * (DAY if given.unit == DAYS else 1)
    in_days = steps >= DAY
    stamps = np.where(runs.spread(in_days), runs.wall, stamps)
    step, since = runs.spread(steps), stamps - runs.spread(stamps[runs.starts])
    positions = (since + step // 2) // step
    misses = since - positions * step
    usual = runs.median(misses)
    fits &= runs.all(
        (abs(misses - runs.spread(usual)) <= MAX_DRIFT * step) & runs.changes(positions)
    )
    origins = stamps[runs.starts] + usual
    return fits, (
        np.where(in_days, DAYS, ELAPSED),
        np.where(in_days, steps // DAY, steps),
        np.where(in_days, EVERY_DAY, 0),
        np.where(in_days, origins // DAY + THURSDAY, origins),
        np.where(in_days, origins % DAY, 0),
    )


# In order of preference: the guess, the units of `freq=` that it serves, how well it fits, and the
# fewest days between two rows that it allows.
_DATE_GUESSES: list[tuple[Callable[..., Guess], tuple[int, ...], int, int]] = [
    (_months, (MONTHS,), EXACT, FOUR_WEEKS),
    (_fiscal, (FISCAL, MONTHS), EXACT, FOUR_WEEKS),
    (_days, (DAYS,), EXACT, 1),
    *((partial(_parts, count), (PARTS, DAYS), EXACT, 1) for count in PARTS_IN_A_YEAR),
    (partial(_halves, True), (HALVES,), EXACT, 1),
    (partial(_evenly, ELAPSED), (ELAPSED, CLOCK), EXACT, 0),
    (partial(_evenly, CLOCK), (ELAPSED, CLOCK), EXACT, 0),
    (_near_months, (MONTHS,), NEAR, 0),
    (_near_days, (DAYS,), NEAR, 0),
    (_near_steps, (DAYS, ELAPSED, CLOCK), NEAR, 0),
    (partial(_halves, False), (HALVES,), NEAR, 1),
]
_NUMBER_GUESSES = [(partial(_evenly, NUMBERS), (NUMBERS,), EXACT, 0)]


def _own_grids(runs: Runs, given: Frequency | None) -> tuple[Ints, Ints]:
    grids, fit = Calendar.counting(runs.n_series).grids, np.full(runs.n_series, IRREGULAR)
    guesses = _NUMBER_GUESSES if runs.moments.kind == "number" else _DATE_GUESSES
    for series, block in runs.blocks():
        gaps = abs(block.gaps(block.wall))
        gaps[block.starts] = FOUR_WEEKS * DAY
        closest = np.minimum.reduceat(gaps, block.starts) // DAY  # or -1, once a series has a grid
        for guess, serves, quality, fewest in guesses:
            tried = (closest >= fewest).nonzero()[0]
            if len(tried) and (given is None or given.unit in serves):
                fits, columns = guess(block.take(tried), given)
                found = series[tried[fits]]
                for column, values in enumerate(columns):
                    grids[found, column] = values if isinstance(values, int) else values[fits]
                fit[found], closest[tried[fits]] = quality, -1
                if closest.max() < 0:
                    break
    return grids, fit


def _grids(runs: Runs, given: Frequency | None) -> tuple[Ints, Ints]:
    """Return each series' row of `Calendar.grids`, and how its stamps sit on it.

    A series whose own rows do not settle its frequency takes the commonest one among the others,
    if it fits: one with under three rows, with a few days inside one week, or with sparse dates.
    """
    grids, fit = _own_grids(runs, given)
    if given:
        return grids, fit
    if runs.moments.kind != "number":
        fit[runs.lengths == 1] = IRREGULAR
    if runs.n_series == 1:
        return grids, fit
    within_week = (grids[:, UNIT] == DAYS) & (grids[:, STEP] == 1) & (runs.lengths <= 5)
    unsure = (fit == IRREGULAR) | (runs.lengths < ROWS_TO_SHOW_A_STEP) | within_week
    if (grids[:, UNIT] < NUMBERS).any():  # A stretch of such periods can look like even steps.
        unsure |= (runs.lengths < fiscal.MIN_ROWS) | (grids[:, UNIT] == DAYS) & (grids[:, STEP] > 1)
    witnesses = ~unsure if not unsure.all() else fit != IRREGULAR
    if unsure.any() and witnesses.any():
        borrowers = np.flatnonzero(unsure)
        frequencies, places = frequencies_of(grids[witnesses])
        common = frequencies[np.bincount(places).argmax()]
        borrowed, borrowed_fit = _own_grids(runs.take(borrowers), common)
        fits = borrowed_fit != IRREGULAR
        grids[borrowers[fits]], fit[borrowers[fits]] = borrowed[fits], borrowed_fit[fits]
    return grids, fit


def even_calendar(runs: Runs, given: Frequency | None) -> tuple[Calendar, Ints]:
    """Return the calendar of rows without repeated times, and how each series sits on it."""
    # Whole numbers cannot step by months, but freq="M" still tells their season.
    step = given if given and is_step(given, runs.moments.kind) else None
    if given and not step and runs.moments.kind != "number":
        raise InputError(f"freq is {given.step}, but the times are dates; use Y, Q, M, W, D or h.")
    grids, fit = _grids(runs, step)
    frequencies, places = frequencies_of(grids)
    seasons = np.array([(given if given and not step else f).seasons for f in frequencies])
    kind = "datetime" if step and step.unit == ELAPSED else runs.moments.kind
    return Calendar(grids=grids, seasons=seasons[places], kind=kind, zone=runs.moments.zone), fit


def is_step(frequency: Frequency, kind: str) -> bool:
    """Tell whether times of this kind can step by a frequency."""
    return (frequency.unit == NUMBERS) == (kind == "number")


def frequencies_of(grids: Ints) -> tuple[list[Frequency], Ints]:
    """Return the distinct frequencies, and each series' place among them."""
    kinds = grids[:, :ORIGIN].copy()
    distinct, places = kinds[:1], np.zeros(len(grids), dtype=np.int64)
    if (kinds != distinct).any():
        kinds[np.isin(kinds[:, UNIT], (MONTHS, OPEN)), ANCHOR] = 1
        distinct, places = np.unique(kinds, axis=0, return_inverse=True)
    return [Frequency(*kind) for kind in distinct.tolist()], places
