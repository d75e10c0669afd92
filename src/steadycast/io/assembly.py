"""From sorted rows to a panel: find each calendar, and put every value in its place."""

from dataclasses import replace

import numpy as np
import polars as pl

from steadycast.arrays import Bools, Floats, Ints, offsets_of, ranges
from steadycast.core import limits
from steadycast.core.panel import NO_VALUES, Panel, id_array
from steadycast.core.time import units
from steadycast.core.time.calendar import Calendar
from steadycast.core.time.frequency import Frequency
from steadycast.core.time.moments import in_zone, moments_of, stamp_text
from steadycast.core.time.units import DAYS, ELAPSED, MONTHS, NUMBERS, Moments
from steadycast.errors import InputError
from steadycast.io.rows import Rows
from steadycast.io.time.inference import IRREGULAR, NEAR, frequencies_of, infer_grids
from steadycast.io.time.opening import with_opening_hours
from steadycast.io.time.runs import Runs
from steadycast.io.time.strays import LONG_SILENCE, ROWS_TO_SPOT_A_STRAY, at_closed_times

_STEPS_IN_A_YEAR = 3  # or fewer, and any long gap covers the date of a year before


def find_calendar(runs: Runs, given: Frequency | None) -> tuple[Calendar, Ints]:
    """Return the calendar of rows without repeated times, and how each series sits on it."""
    moments = runs.moments
    if given and given.unit == NUMBERS and moments.kind != "number":
        raise InputError(f"freq is {given.step}, but the times are dates; use Y, Q, M, W, D or h.")
    # Whole numbers cannot step by months, but freq="M" still tells their season.
    names_season = given is not None and given.unit != NUMBERS and moments.kind == "number"
    grids, fit = infer_grids(runs, None if names_season else given)
    frequencies, places = frequencies_of(grids)
    seasons = np.array([(given if given and names_season else f).seasons for f in frequencies])
    kind = "datetime" if given and given.unit == ELAPSED and not names_season else moments.kind
    calendar = Calendar(grids=grids, seasons=seasons[places], kind=kind, zone=moments.zone)
    return with_opening_hours(runs, calendar, fit, irregular_too=given is None)


def usual_calendar(runs: Runs, given: Frequency | None) -> tuple[Calendar, Ints, Bools]:
    """Do as `find_calendar`, without the odd rows at closed times. Also mark the rows it keeps."""
    calendar, fit = find_calendar(runs, given)
    if given and given.unit < ELAPSED:
        return calendar, fit, np.ones(runs.offsets[-1], dtype=bool)
    usual = ~at_closed_times(runs, calendar, fit)
    return (
        (calendar, fit, usual) if usual.all() else (*find_calendar(runs.keep(usual), given), usual)
    )


def snap_to_periods(rows: Rows, chosen: Bools, frequency: Frequency) -> Rows:
    """Move the rows of the chosen series to the start (for "ME", the end) of their periods."""
    unit, step, anchor = frequency
    moments, anchors = rows.moments, np.array([anchor])
    indexes = frequency.period_of(moments.wall) * step
    if unit == MONTHS and anchor == units.MONTH_END:
        indexes += step - 1
    wall = units.stamp_of(unit, indexes, anchors)
    if unit in (MONTHS, DAYS):
        instant = in_zone(Moments(wall, wall, moments.kind), moments.zone).instant
    else:
        instant = moments.instant - (moments.wall - wall)
    moved = rows.runs.spread(chosen)
    wall, instant = np.where(moved, wall, moments.wall), np.where(moved, instant, moments.instant)
    return replace(rows, moments=moments._replace(wall=wall, instant=instant))


def period_calendar(rows: Rows, frequency: Frequency) -> Calendar:
    """Return one calendar for all series of rows that are snapped to their periods."""
    distinct = np.unique(rows.moments.instant, return_index=True)[1]
    runs = Runs.single(rows.moments.take(distinct))
    grids = infer_grids(runs, frequency)[0]
    kind = "datetime" if frequency.unit == ELAPSED else rows.moments.kind
    seasons = np.array([frequency.seasons])
    calendar = Calendar(grids=grids, seasons=seasons, kind=kind, zone=rows.moments.zone)
    return calendar.take(np.zeros(rows.n_series, dtype=np.int64))


def assemble(
    rows: Rows, calendar: Calendar, fit: Ints, names: list[str], trim_ends: bool, sparse: bool
) -> Panel:
    """Put each row in its place on its series' calendar.

    `names` are those of the target and the regressors. With `trim_ends`, trailing blanks are
    padding rather than periods without a value. In `sparse` rows, no gap is a surprise.
    """
    runs = rows.runs
    firsts, lasts = runs.starts, rows.offsets[1:] - 1
    blank = np.isnan(rows.columns[0])
    problems = _problems(rows, fit, blank, names)
    if blank.any():
        firsts, known_lasts = rows.known_ends()
        lasts = known_lasts if trim_ends else lasts
    everyone = np.arange(len(firsts))
    calendar = calendar.starting_at(calendar.nearest(everyone, rows.moments.take(firsts)))
    spans = calendar.nearest(everyone, rows.moments.take(lasts)) + 1
    counts = lasts - firsts + 1
    for long in np.flatnonzero(spans > limits.MAX_SPAN).tolist():
        problems.setdefault(long, _too_long(rows, firsts[long], lasts[long], spans[long]))
    holed = np.flatnonzero((counts > ROWS_TO_SPOT_A_STRAY) & (spans > counts) & (not sparse))
    for stray in holed[_ends_astray(rows, calendar, holed, firsts[holed], lasts[holed])].tolist():
        problems.setdefault(stray, _stray(rows, lasts[stray]))
    for hollow in np.flatnonzero(limits.too_sparse(spans, counts)).tolist():
        problems.setdefault(hollow, _hollow(rows, firsts[hollow], lasts[hollow], spans[hollow]))
    spans[list(problems)] = counts[list(problems)] = 0
    limits.check_size(int(spans.sum() - counts.sum()), limits.MAX_GAPS, "absent periods")

    offsets = offsets_of(spans)
    kept = slice(None) if counts.sum() == len(blank) else ranges(firsts, counts)
    places = has_row = None
    if (spans != counts).any() or (fit == NEAR).any():
        series, moments = np.repeat(everyone, counts), rows.moments.take(kept)
        places = calendar.nearest(series, moments)
        near = np.flatnonzero(np.repeat(fit == NEAR, counts))
        stamps = calendar.own_stamps(series[near], moments.take(near))
        calendar = calendar.with_moved(series[near], places[near], stamps)
        places += offsets[series]
        has_row = np.zeros(offsets[-1], dtype=bool)
        has_row[places] = True
    return Panel(
        values=_place(rows.columns[:1], kept, places, offsets[-1]).reshape(-1),
        offsets=offsets,
        regressors=_place(rows.columns[1:], kept, places, offsets[-1]),
        regressor_names=tuple(names[1:]),
        calendar=calendar,
        has_row=has_row,
        problems=dict(sorted(problems.items())),
        ids=tuple(map(id_array, rows.keys)),
        id_names=tuple(key.name for key in rows.keys),
        target_name=names[0],
    )


def _ends_astray(rows: Rows, calendar: Calendar, series: Ints, firsts: Ints, lasts: Ints) -> Bools:
    """Tell which of these series would be forecast from a last row with a mistyped year.

    More periods are absent before it than in all the rest. They outnumber the rest, or are
    many and span months, or the row would fill an absent period if it were a year earlier.
    """
    moments = rows.moments
    end, rest = (calendar.nearest(series, moments.take(row)) for row in (lasts, lasts - 1))
    lone = end - rest > 2 * (rest - (lasts - 1 - firsts) + 1)
    is_long = moments.wall[lasts] - moments.wall[lasts - 1] > LONG_SILENCE
    stray = lone & ((end > 2 * rest + 1) | is_long & (end - rest >= ROWS_TO_SPOT_A_STRAY))
    for n in np.flatnonzero(lone & ~stray & (moments.kind != "number")).tolist():
        own = moments.take(slice(firsts[n], lasts[n] + 1))
        earlier = moments_of(pl.Series(own.wall[-1:]).cast(pl.Datetime).dt.offset_by("-1y"))
        place = calendar.nearest(series[n : n + 1], earlier)[0]
        taken = calendar.nearest(np.full(len(own.wall), series[n]), own)
        stray[n] = 0 < place < end[n] - _STEPS_IN_A_YEAR and place not in taken
    return stray


def _place(columns: list[Floats], kept: Ints | slice, places: Ints | None, size: int) -> Floats:
    matrix = np.full((size, len(columns)), np.nan)
    for index, column in enumerate(columns):
        matrix[slice(None) if places is None else places, index] = column[kept]
    return matrix


def _problems(rows: Rows, fit: Ints, blank: Bools, names: list[str]) -> dict[int, str]:
    runs = rows.runs
    empty = runs.each(np.logical_and, blank)
    problems = dict.fromkeys(np.flatnonzero(empty).tolist(), NO_VALUES)
    for name, column in zip(names, rows.columns, strict=True):
        infinite = np.isinf(column)
        for series in np.flatnonzero(runs.each(np.logical_or, infinite)).tolist():
            own = slice(*rows.offsets[series : series + 2])
            time = stamp_text(rows.moments.wall[own][infinite[own].argmax()], rows.moments.kind)
            problems[series] = f"{name!r} is infinite at {time}; correct it or leave it blank"
    for series in np.flatnonzero((fit == IRREGULAR) & ~empty).tolist():
        problems[series] = _irregular(rows.moments.take(slice(*rows.offsets[series : series + 2])))
    return problems


def _irregular(moments: Moments) -> str:
    stamps, kind = moments.wall, moments.kind
    if len(stamps) == 1:
        return "one row does not show its frequency; give freq= (--freq), such as M or D"
    gaps = np.diff(stamps)
    # The gap least like the usual one is the best pointer to a mistyped date.
    odd = int(np.argmin(gaps)) if gaps.min() < np.median(gaps) * 0.8 else int(np.argmax(gaps))
    shown = ", ".join(stamp_text(stamp, kind) for stamp in stamps[max(odd - 1, 0) : odd + 3])
    if kind == "number":
        return f"its times are uneven ({shown}); correct them, or give the step as freq= (--freq)"
    return (
        f"its dates are irregular ({shown}); correct them, or give freq= and, to group rows "
        "into longer periods, aggregate= (--freq M --aggregate sum)"
    )


def _stray(rows: Rows, last: int) -> str:
    before, end = (stamp_text(t, rows.moments.kind) for t in rows.moments.wall[last - 1 : last + 1])
    return (
        f"its last time, {end}, lies far beyond the others, which end at {before}; correct it or, "
        "if it is right, add a blank row for the period before it"
    )


def _hollow(rows: Rows, first: int, last: int, span: int) -> str:
    wall = rows.moments.wall[first : last + 1]
    gap = int(np.diff(wall).argmax())
    start, end = (stamp_text(stamp, rows.moments.kind) for stamp in wall[gap : gap + 2])
    return (
        f"its {len(wall):,} rows span {span:,} periods, with none between {start} and {end}; "
        "correct those times, start later with since= (--since), or give a longer freq= (--freq)"
    )


def _too_long(rows: Rows, first: int, last: int, span: int) -> str:
    start, end = (stamp_text(rows.moments.wall[row], rows.moments.kind) for row in (first, last))
    return (
        f"from {start} to {end} it spans {span:,} periods, past the limit of "
        f"{limits.MAX_SPAN:,}; check those two times"
    )
