"""Find each series' regular grid of times from its own stamps, for many series at once."""

from collections.abc import Callable

import numpy as np

from steadycast.arrays import Bools, Ints
from steadycast.core.time import units
from steadycast.core.time.calendar import ANCHOR, ORIGIN, STEP, UNIT
from steadycast.core.time.fiscal import N_RULES, PERIODS, Rule
from steadycast.core.time.frequency import Frequency
from steadycast.core.time.parts import PARTS_IN_A_YEAR, day_of_half, day_of_part, half_of, part_of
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
    Moments,
)
from steadycast.io.time import fiscal, halves
from steadycast.io.time.runs import Runs

# How a series' stamps sit on its grid.
IRREGULAR, EXACT, NEAR = range(3)

# A week other than Monday to Friday needs three weeks of rows, with most open days present.
MIN_WEEKS, MIN_OPEN_SHARE = 3, 0.8
# Fewer rows than this come near some grid by chance.
MIN_ROWS_NEAR = 6
_ROUND_STEPS = np.array(
    [n * unit for unit in (SECOND, MINUTE) for n in (1, 2, 5, 10, 15, 20, 30)]
    + [n * HOUR for n in (1, 2, 3, 4, 6, 8, 12)]
    + [DAY, WEEK, 2 * WEEK]
)

Guess = tuple[Bools, tuple[Ints | int, ...]]  # which series fit, and the five columns of grids


def _evenly(unit: int) -> Callable[[Runs, Frequency | None], Guess]:
    def guess(runs: Runs, given: Frequency | None) -> Guess:
        stamps = runs.moments.wall if unit == CLOCK else runs.moments.instant
        steps, _, fits = runs.steps(stamps, given)
        return fits, (unit, steps, 0, stamps[runs.starts], 0)

    return guess


def _split_days(runs: Runs) -> tuple[Ints, Ints, Bools]:
    """Return each row's day, each series' last time of day, and whether that never changes."""
    days = runs.moments.wall // DAY
    clock = runs.moments.wall - days * DAY
    steady = runs.each(np.minimum, clock) == runs.each(np.maximum, clock)
    return days, clock[runs.offsets[1:] - 1], steady


def _months(runs: Runs, given: Frequency | None) -> Guess:
    days, clock, fits = _split_days(runs)
    months = units.month_of(days)
    steps, whole, _ = runs.steps(months, given)
    fits &= whole
    if not fits.any():
        return fits, ()
    day = days - units.first_day_of(months) + 1
    at_end = days + 1 == units.first_day_of(months + 1)
    anchors = runs.each(np.maximum, day)
    fits &= runs.each(np.logical_and, at_end | (day == runs.spread(anchors)))
    anchors[runs.each(np.logical_and, at_end)] = units.MONTH_END
    return fits, (MONTHS, steps, anchors, months[runs.starts], clock)


def _days(runs: Runs, given: Frequency | None) -> Guess:
    days, clock, fits = _split_days(runs)
    if not fits.any():
        return fits, ()
    seen = runs.each(np.bitwise_or, 1 << units.weekday_of(days))
    weeks = np.full_like(seen, given.anchor) if given else _open_days(runs, days, seen)
    indexes = units.index_of(DAYS, runs.moments.wall, runs.spread(weeks))
    steps, _, even = runs.steps(indexes, given)
    fits &= even & (seen & ~weeks == 0)
    return fits, (DAYS, steps, weeks, indexes[runs.starts], clock)


def _open_days(runs: Runs, days: Ints, seen: Ints) -> Ints:
    """Return the days of the week that each series counts."""
    weeks = np.full_like(seen, EVERY_DAY)
    if (seen == EVERY_DAY).all():
        return weeks
    first = days[runs.starts]
    span = days[runs.offsets[1:] - 1] - first + 1
    daily = runs.each(np.gcd, runs.gaps(days)) == 1
    passes_weekend = units.weekday_of(first) + span > 7
    weeks[daily & passes_weekend & (seen & ~MONDAY_TO_FRIDAY == 0)] = MONDAY_TO_FRIDAY
    well_filled = runs.lengths >= MIN_OPEN_SHARE * units.DAYS_OPEN[seen] * span / 7
    return np.where(daily & well_filled & (span >= 7 * MIN_WEEKS), seen, weeks)


def _fiscal(runs: Runs, given: Frequency | None) -> Guess:
    days, clock, fits = _split_days(runs)
    if given and given.unit == FISCAL:
        rules = np.where(fiscal.follow(runs, days, given.anchor), given.anchor, -1)
    else:
        rules = fiscal.find_rules(runs, days)
    fits &= rules >= 0
    rules = np.maximum(rules, 0)
    if given and given.unit == MONTHS:  # Twelve periods a year are the business's months.
        fits &= (given.step == 1) & (PERIODS[Rule.of(rules).layout] == 12)
    if not fits.any():
        return fits, ()
    return fits, (FISCAL, 1, rules, Rule.of(rules).period_of(days[runs.starts]), clock)


def _parts(runs: Runs, given: Frequency | None) -> Guess:
    """Weeks, or periods of four, that start again on each 1 January."""
    days, clock, steady = _split_days(runs)
    anchors, origins = np.zeros((2, len(steady)), dtype=np.int64)
    for count in (given.anchor,) if given and given.unit == PARTS else PARTS_IN_A_YEAR:
        parts = part_of(days, np.array([count]))
        steps, _, even = runs.steps(parts, None)
        exact = runs.each(np.logical_and, day_of_part(parts, np.array([count])) == days)
        found = steady & exact & (anchors == 0)
        if not (given and given.unit == PARTS):
            found &= even & (steps == 1) & (runs.lengths > 2)
        if given and given.unit == DAYS:
            found &= given.step == np.diff(day_of_part(np.arange(2), np.array([count])))
        anchors[found], origins[found] = count, parts[runs.starts][found]
    return anchors > 0, (PARTS, 1, anchors, origins, clock)


def _halves(exact: bool) -> Callable[[Runs, Frequency | None], Guess]:
    def guess(runs: Runs, given: Frequency | None) -> Guess:
        days, clock, fits = _split_days(runs)
        if given:
            anchors = np.where(halves.follow(runs, days, given.anchor), given.anchor, -1)
        else:
            anchors = halves.find_halves(runs, days)
        if not (fits := fits & (anchors >= 0)).any():
            return fits, ()
        own = runs.spread(anchors.clip(min=0))
        indexes = half_of(days, own)
        on_time = runs.each(np.logical_and, day_of_half(indexes, own) == days)
        fits &= on_time if exact else runs.lengths >= MIN_ROWS_NEAR
        return fits, (HALVES, 1, anchors, indexes[runs.starts], clock)

    return guess


def _near_months(runs: Runs, given: Frequency | None) -> Guess:
    """One row a month within the same week of it, such as its last trading day."""
    days, clock, _ = _split_days(runs)
    months = units.month_of(days)
    steps, _, fits = runs.steps(months, given)
    day = days - units.first_day_of(months) + 1
    late = runs.each(np.maximum, units.first_day_of(months + 1) - days) <= 7
    fits &= late | (runs.each(np.maximum, day) - runs.each(np.minimum, day) < 7)
    fits &= runs.lengths > 2
    anchors = np.where(late, units.MONTH_END, runs.median(day))
    most = runs.count(day == runs.spread(anchors))
    for anchor in (units.MONTH_END, units.FIRST_WEEKDAY, units.LAST_WEEKDAY):
        hits = runs.count(units.stamp_of(MONTHS, months, np.array([anchor])) == days * DAY)
        anchors[hits > most] = anchor
        most = np.maximum(most, hits)
    return fits, (MONTHS, steps, anchors, months[runs.starts], clock)


def _near_days(runs: Runs, given: Frequency | None) -> Guess:
    """One row a day at about the same time, such as local midnights written in UTC."""
    wall = runs.moments.wall
    clock = runs.spread(_split_days(runs)[1])
    rounded = (wall - clock + DAY // 2) // DAY * DAY + clock
    fits, columns = _days(Runs(Moments(rounded, rounded, "datetime"), runs.offsets), given)
    close = runs.each(np.maximum, np.abs(wall - rounded)) <= MAX_DRIFT * DAY
    return fits & close & (runs.lengths >= MIN_ROWS_NEAR), columns


def _near_steps(runs: Runs, given: Frequency | None) -> Guess:
    """Rows close to a round step: weeks moved by holidays, or a logger's jitter."""
    stamps = runs.moments.instant
    typical = np.maximum(runs.median(runs.gaps(stamps)), 1)
    steps = _ROUND_STEPS[np.abs(np.log(typical[:, None] / _ROUND_STEPS)).argmin(axis=1)]
    fits = (runs.lengths >= MIN_ROWS_NEAR) & (np.abs(typical / steps - 1) < MAX_DRIFT / 5)
    if given:
        fits &= steps == given.step * (DAY if given.unit == DAYS else 1)
    in_days = steps >= DAY
    stamps = np.where(runs.spread(in_days), runs.moments.wall, stamps)
    step, since = runs.spread(steps), stamps - runs.spread(stamps[runs.starts])
    positions = (since + step // 2) // step
    misses = since - positions * step
    usual = runs.median(misses)
    fits &= runs.each(np.maximum, np.abs(misses - runs.spread(usual))) <= MAX_DRIFT * steps
    fits &= runs.steps(positions, None)[1]
    origins = stamps[runs.starts] + usual
    return fits, (
        np.where(in_days, DAYS, ELAPSED),
        np.where(in_days, steps // DAY, steps),
        np.where(in_days, EVERY_DAY, 0),
        np.where(in_days, units.index_of(DAYS, origins, np.array([EVERY_DAY])), origins),
        np.where(in_days, origins % DAY, 0),
    )


# In order of preference: the guess, the units of `freq=` that it serves, and how well it fits.
_DATE_GUESSES = (
    (_months, (MONTHS,), EXACT),
    (_fiscal, (FISCAL, MONTHS), EXACT),
    (_days, (DAYS,), EXACT),
    (_parts, (PARTS, DAYS), EXACT),
    (_halves(exact=True), (HALVES,), EXACT),
    (_evenly(ELAPSED), (ELAPSED, CLOCK), EXACT),
    (_evenly(CLOCK), (ELAPSED, CLOCK), EXACT),
    (_near_months, (MONTHS,), NEAR),
    (_near_days, (DAYS,), NEAR),
    (_near_steps, (DAYS, ELAPSED, CLOCK), NEAR),
    (_halves(exact=False), (HALVES,), NEAR),
)
_NUMBER_GUESSES = ((_evenly(NUMBERS), (NUMBERS,), EXACT),)


def _own_grids(runs: Runs, given: Frequency | None) -> tuple[Ints, Ints]:
    grids = np.zeros((len(runs.starts), 5), dtype=np.int64)
    grids[:, STEP] = 1
    fit = np.full(len(grids), IRREGULAR)
    guesses = _NUMBER_GUESSES if runs.moments.kind == "number" else _DATE_GUESSES
    for block, part in runs.blocks():
        pending = np.arange(block.stop - block.start)
        for guess, serves, quality in guesses:
            if len(pending) and (given is None or given.unit in serves):
                fits, columns = guess(part.take(pending), given)
                found = block.start + pending[fits]
                for column, values in enumerate(columns):
                    grids[found, column] = values if isinstance(values, int) else values[fits]
                fit[found] = quality
                pending = pending[~fits]
    return grids, fit


def infer_grids(runs: Runs, given: Frequency | None = None) -> tuple[Ints, Ints]:
    """Return each series' row of `Calendar.grids`, and how its stamps sit on it.

    A series whose own rows do not settle its frequency takes the commonest one among the others,
    if it fits: one with under three rows, with a few days inside one week, or with sparse dates.
    """
    grids, fit = _own_grids(runs, given)
    if given:
        return grids, fit
    if runs.moments.kind != "number":
        fit[runs.lengths == 1] = IRREGULAR
    within_week = (grids[:, UNIT] == DAYS) & (grids[:, STEP] == 1) & (runs.lengths <= 5)
    unsure = (fit == IRREGULAR) | (runs.lengths < 3) | within_week
    if (grids[:, UNIT] < NUMBERS).any():  # A stretch of such periods can look like even steps.
        unsure |= (runs.lengths < fiscal.MIN_ROWS) | (grids[:, UNIT] == DAYS) & (grids[:, STEP] > 1)
    witnesses = ~unsure if not unsure.all() else fit != IRREGULAR
    if unsure.any() and witnesses.any():
        borrowers = np.flatnonzero(unsure)
        commonest = frequencies_of(grids[witnesses])
        common = commonest[0][np.bincount(commonest[1]).argmax()]
        borrowed, borrowed_fit = _own_grids(runs.take(borrowers), common)
        fits = borrowed_fit != IRREGULAR
        grids[borrowers[fits]], fit[borrowers[fits]] = borrowed[fits], borrowed_fit[fits]
    return grids, fit


def frequencies_of(grids: Ints) -> tuple[list[Frequency], Ints]:
    """Return the distinct frequencies, and each series' place among them."""
    kinds = grids[:, :ORIGIN].copy()
    kinds[kinds[:, UNIT] == MONTHS, ANCHOR] = 1
    kinds[kinds[:, UNIT] == OPEN, ANCHOR] = 0
    if (kinds == kinds[0]).all():
        return [Frequency(*kinds[0].tolist())], np.zeros(len(grids), dtype=np.int64)
    _, step_codes = np.unique(kinds[:, STEP], return_inverse=True)
    codes = (step_codes * N_RULES + kinds[:, ANCHOR]) * (OPEN - PARTS + 1) + kinds[:, UNIT]
    _, firsts, places = np.unique(codes, return_index=True, return_inverse=True)
    return [Frequency(*kind) for kind in kinds[firsts].tolist()], places
