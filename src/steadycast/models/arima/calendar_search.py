"""Find the calendar effects that the data supports, without being asked."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from steadycast.arrays import Bools, Floats, Ints, among, ranges, run_sums
from steadycast.core.batch import Batch
from steadycast.core.time.days import DAYS_IN_WEEK, weekday_of
from steadycast.core.time.units import DAYS_IN_YEAR, PLAIN_YEAR
from steadycast.kernels.evidence import ANCHOR, FIRST, FORM, LAST, WAVES, WIDEST, Anchors, Window
from steadycast.kernels.pursuit import SLOPE, SPREAD, WORTH, Screen, Search, pursue
from steadycast.models.terms import usual
from steadycast.models.terms.almanac import HOLIDAY, KINDS, LONGEST_CYCLE
from steadycast.models.terms.candidates import candidates
from steadycast.models.terms.holiday_dates import Festival, festivals_of
from steadycast.models.terms.holiday_effects import REACH
from steadycast.models.terms.holidays import Holidays
from steadycast.models.terms.patterns import (
    SHAPE,
    Pattern,
    Patterns,
    anchor_days,
    kind_of,
    name_of,
    stretch,
)
from steadycast.models.terms.spans import (
    DAILY,
    MONTHLY,
    WEEKLY,
    Spans,
    grains_at,
    row_days,
    spans_of,
    years_of,
)

_SHORTEST, _SHORTEST_IN_MONTHS = 110, 3 * PLAIN_YEAR  # days of data
# The latest days of a longer window are enough.
_LONGEST, _LONGEST_IN_MONTHS = 12 * PLAIN_YEAR, 25 * PLAIN_YEAR
_MOST_ZEROS = 0.2
_MOST_EFFECTS = 32
_SLIP = 6.0  # times any other value


class Effects(NamedTuple):
    """An entry for each effect of each window."""

    windows: Ints
    patterns: Ints  # (effects, 4)
    forms: Ints
    sizes: Floats
    shapes: Floats


def _searchable(batch: Batch, lengths: Floats) -> Bools:
    """Tell which windows have dates, a grain and a length that could show an effect."""
    grains, days = grains_at(lengths), lengths * batch.observed
    fine = among(grains, (DAILY, WEEKLY))
    # Months are too few to show how heavy the tails of rare sales are.
    steady = run_sums(batch.y == 0, batch.offsets) <= _MOST_ZEROS * batch.observed
    months = (grains == MONTHLY) & (days >= _SHORTEST_IN_MONTHS) & steady
    return (fine & (days >= _SHORTEST)) | months


def find_calendar(
    batch: Batch,
    unexplained: Callable[[], Floats],
    countries: Sequence[Holidays],
    powers: Floats | float,
    taken: tuple[str, ...],
) -> list[tuple[Patterns, Floats]]:
    """Return a term and its settings, if what is `unexplained` of any window has an effect.

    Days that the holidays of the `countries` cover are left to them, as are names that are taken.
    `powers` are those of the windows' Box-Cox transforms, or NaN.
    """
    lengths = row_days(batch)
    if not len(wanted := np.flatnonzero(_searchable(batch, lengths))):
        return []
    grains, lengths = grains_at(lengths[wanted]), lengths[wanted]
    longest = np.where(grains == MONTHLY, _LONGEST_IN_MONTHS, _LONGEST) // lengths
    part = batch.with_values(batch.y).take(wanted).latest(longest.astype(np.int64))
    rest = unexplained()[ranges(batch.offsets[wanted + 1] - part.lengths, part.lengths)]
    spans = spans_of(part)
    years = years_of(spans)
    festivals = sum((festivals_of(c.country, c.subdivision, *years) for c in countries), ())

    # A daily series' holidays have their own columns, and would hide other days. Those that follow
    # the moon stay, to tell where a festival ends.
    if holidays := [day for each in festivals if each.swing <= DAYS_IN_WEEK for day in each.dates]:
        rest[part.spread(grains == DAILY) & np.isin(spans.first, holidays)] = np.nan

    # In logs every effect scales already. Otherwise it may, if the values are amounts.
    powers = np.broadcast_to(powers, len(batch))[wanted]
    amounts = part.with_values(part.y + part.spread(1 / np.where(powers > 0, powers, np.inf)))
    scaling = (powers != 0) & (run_sums(amounts.y < 0, part.offsets) == 0)
    # A keying error would pass for its date's effect, or bend its season until others did.
    size, firsts = np.abs(amounts.y), part.offsets[:-1]
    others = np.where(size < part.spread(np.fmax.reduceat(size, firsts)), size, np.nan)
    slips = size > part.spread(_SLIP * np.fmax.reduceat(others, firsts))
    rest[slips] = amounts.y[slips] = np.nan
    usuals = usual.learn_usual(amounts, spans.first, grains, scaling)
    found = []
    for grain in np.unique(grains).tolist():
        own = np.flatnonzero(grains == grain)
        task = _task(part.with_values(rest), own, spans, usuals, scaling, lengths)
        effects = _search(task, *candidates(grain, festivals, *years))
        found.append(effects._replace(windows=wanted[own][effects.windows]))
    effects = Effects(*map(np.concatenate, zip(*found, strict=True)))
    if not len(effects.windows):
        return []

    # Two patterns of one name hold the same days.
    listed: list[Pattern] = list(map(tuple, effects.patterns.tolist()))
    names = {each: name_of(each, festivals) for each in sorted(set(listed))}
    named = {
        name: each
        for each, name in names.items()
        if name not in taken and not _covered(each, festivals, years)
    }
    if not named:
        return []
    order = {name: column for column, name in enumerate(sorted(named))}
    patterns = tuple(named[name] for name in order)
    columns = np.array([order.get(names[each], -1) for each in listed])
    settings = _settings(len(batch), patterns, effects, columns)
    settings[wanted, -usual.WIDTH :] = usuals
    needed = any(code >= KINDS * HOLIDAY for code, *_ in patterns)
    term = Patterns(column_names=tuple(order), patterns=patterns, festivals=festivals * needed)
    return [(term, settings)]


def _task(
    batch: Batch, windows: Ints, spans: Spans, usuals: Floats, scaling: Bools, lengths: Floats
) -> Search:
    """Set up the search of these windows, which share a grain."""
    rows, part = batch.rows(windows), batch.take(windows)
    first, owners, grain = spans.first[rows], part.spread(windows), grains_at(lengths[windows])[0]
    year = (
        np.rint(DAYS_IN_YEAR / lengths).astype(np.int64)
        if grain == MONTHLY
        else np.ones_like(scaling)
    )
    room = len(windows), _MOST_EFFECTS
    return Search(
        y=part.y,
        offsets=part.offsets,
        first=first,
        after=spans.after[rows],
        slots=weekday_of(first) if grain == DAILY else part.places % year[owners],
        scales=usual.scales_of(usuals, owners, first),
        forms=1 + scaling[windows],
        counts=np.zeros(len(windows), dtype=np.int64),
        effects=np.zeros((*room, WAVES + 1), dtype=np.int64),
        sizes=np.zeros((*room, WORTH + 1)),
        shapes=np.zeros((*room, LONGEST_CYCLE)),
    )


def _search(task: Search, codes: Ints, anchors: Anchors) -> Effects:
    rows = int(np.diff(task.offsets).max()) + 1
    days = int((task.after[task.offsets[1:] - 1] - task.first[task.offsets[:-1]]).max()) + 1
    rest, errors, weights, gains, column, filtered = np.empty((6, rows))
    space = Window(
        start=0,
        row_length=0.0,
        forms=0,
        rest=rest,
        slots=task.slots,
        scales=task.scales,
        row_of=np.empty(days, dtype=np.int64),
        seen=np.empty((len(codes), 2), dtype=np.int64),
        errors=errors,
        weights=weights,
        gains=gains,
        column=column,
        filtered=filtered,
        cuts=np.empty(rows, dtype=np.int64),
        sums=np.empty((2, rows)),
        by_slot=np.empty((3, LONGEST_CYCLE)),
        shape=np.zeros(LONGEST_CYCLE),
    )
    screen = Screen(
        running=np.empty(days),
        by_day=np.empty(days),
        variances=np.empty(anchors.limits[:, WIDEST].max() + 1),
        scores=np.empty(2 * len(codes)),
        hopeful=np.empty(len(codes), dtype=bool),
        worths=np.empty(len(codes)),
        discount=np.empty(1),
        windows=np.zeros((len(codes), 2), dtype=np.int64),
        trial=np.empty(WAVES + 1, dtype=np.int64),
        raw=np.empty(LONGEST_CYCLE),
    )
    pursue(task, anchors, space, screen)
    kept = np.nonzero(task.sizes[:, :, WORTH] > 0)
    found = task.effects[kept].T
    kinds = kind_of(found[FORM], found[WAVES])
    patterns = np.column_stack([codes[found[ANCHOR]], found[FIRST], found[LAST], kinds])
    return Effects(kept[0], patterns, found[FORM], task.sizes[kept], task.shapes[kept])


def _covered(pattern: Pattern, festivals: tuple[Festival, ...], years: tuple[int, int]) -> bool:
    """Tell whether all of a pattern's days lie on or about holidays."""
    code, first, last, kind = pattern
    if not festivals or kind == SHAPE:
        return False
    holidays = np.concatenate([festival.dates for festival in festivals])
    days = stretch(anchor_days(code, festivals, *years), first, last).days
    inside = (days >= holidays.min()) & (days <= holidays.max())
    return bool(np.isin(days[inside], holidays[:, None] + np.arange(-REACH, REACH + 1)).all())


def _settings(size: int, patterns: tuple[Pattern, ...], effects: Effects, columns: Ints) -> Floats:
    """Lay the effects out as `Patterns` reads them. Those of column -1 are left out."""
    shaped = np.array([kind == SHAPE for *_, kind in patterns])
    windows, _, forms, sizes, shapes = Effects._make(each[columns >= 0] for each in effects)
    cells = windows, columns[columns >= 0]
    means, spreads, own_forms = np.zeros((3, size, len(patterns)))
    np.add.at(means, cells, sizes[:, SLOPE])
    spreads[:] = np.inf
    spreads[cells], own_forms[cells] = sizes[:, SPREAD], forms
    # A shape that was found twice is the sum of the two.
    own_shapes, has = np.zeros((size, shaped.sum(), LONGEST_CYCLE)), shaped[cells[1]]
    parts = shapes[has] * (sizes[:, SLOPE] / means[cells])[has, None]
    np.add.at(own_shapes, (windows[has], np.cumsum(shaped)[cells[1][has]] - 1), parts)
    blocks = means, spreads, own_forms, own_shapes.reshape(size, -1), np.ones((size, usual.WIDTH))
    return np.hstack(blocks)
