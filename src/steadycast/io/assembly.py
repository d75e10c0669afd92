"""From sorted rows to a panel: find each calendar, and put every value in its place."""

import numpy as np
import polars as pl

from steadycast.arrays import Bools, Ints, offsets_of, ranges
from steadycast.core import limits
from steadycast.core.panel import NO_VALUES, Panel, id_array
from steadycast.core.time import units
from steadycast.core.time.calendar import Calendar
from steadycast.core.time.frequency import Frequency
from steadycast.core.time.moments import moments_of, stamp_text
from steadycast.core.time.units import DAYS, ELAPSED, MONTHS, Moments
from steadycast.io.bounds import on_wall
from steadycast.io.rows import Rows
from steadycast.io.time.inference import IRREGULAR, NEAR, even_calendar
from steadycast.io.time.opening import with_opening_hours
from steadycast.io.time.runs import Runs
from steadycast.io.time.strays import LONG_SILENCE, ROWS_TO_SPOT_A_STRAY, at_closed_times

_STEPS_IN_A_YEAR = 3  # or fewer, and any long gap covers the date of a year before


def find_calendar(runs: Runs, given: Frequency | None) -> tuple[Calendar, Ints]:
    """Do as `even_calendar`, with opening hours for the series that keep any."""
    return with_opening_hours(runs, *even_calendar(runs, given), irregular_too=given is None)


def usual_calendar(runs: Runs, given: Frequency | None) -> tuple[Calendar, Ints, Bools]:
    """Do as `find_calendar`, without the odd rows at closed times. Also mark the rows it keeps."""
    calendar, fit = find_calendar(runs, given)
    usual = ~at_closed_times(runs, calendar) | bool(given and given.unit < ELAPSED)
    if not usual.all():
        calendar, fit = find_calendar(runs.keep(usual), given)
    return calendar, fit, usual


def snap_to_periods(rows: Rows, chosen: Bools, frequency: Frequency) -> Rows:
    """Move the rows of the chosen series to the start (for "ME", the end) of their periods."""
    unit, step, anchor = frequency
    moments = rows.moments
    indexes = frequency.period_of(moments.wall) * step
    if unit == MONTHS and anchor == units.MONTH_END:
        indexes += step - 1
    wall = units.stamp_of(unit, indexes, np.array([anchor]))
    if unit in (MONTHS, DAYS):
        snapped = on_wall(wall, moments.kind, moments.zone)
    else:
        snapped = moments._replace(wall=wall, instant=moments.instant - (moments.wall - wall))
    return rows.moved(rows.spread(chosen), snapped)


def assemble(
    rows: Rows, calendar: Calendar, fit: Ints, names: list[str], trim_ends: bool, sparse: bool
) -> Panel:
    """Put each row in its place on its series' calendar.

    `names` are those of the target and the regressors. With `trim_ends`, trailing blanks are
    padding rather than periods without a value. In `sparse` rows, no gap is a surprise.
    """
    firsts, lasts = rows.known_ends()
    lasts = lasts if trim_ends else rows.lasts
    everyone, counts = np.arange(rows.n_series), lasts - firsts + 1
    ends = rows.moments.take(np.concatenate([firsts, np.maximum(lasts - 1, firsts), lasts]))
    start, before, end = calendar.nearest(np.tile(everyone, 3), ends).reshape(-1, rows.n_series)
    calendar, spans = calendar.starting_at(start), end - start + 1
    # More periods are absent before the last row than in all the rest.
    lone = (end - before > 2 * (before - start - counts + 3)) & (counts > ROWS_TO_SPOT_A_STRAY)
    too_long = (spans > limits.MAX_SPAN) | limits.too_sparse(spans, counts)
    faulty = (fit == IRREGULAR) | too_long | ~np.isfinite(rows.columns[0][firsts])
    for column in rows.columns:
        faulty |= ~rows.all(~np.isinf(column))
    problems = {}
    for series in np.flatnonzero(faulty | (lone & (not sparse))).tolist():
        own = np.arange(firsts[series], lasts[series] + 1)
        moments = rows.moments.take(own)
        if problem := _bad_values(rows, series, names):
            problems[series] = problem
        elif fit[series] == IRREGULAR:
            problems[series] = _irregular(rows.moments.take(slice(*rows.offsets[series:][:2])))
        elif too_long[series]:
            problems[series] = _too_long(moments, spans[series])
        elif _ends_astray(moments, calendar.take(np.array([series]))):
            problems[series] = (
                f"its last time, {rows.time(own[-1])}, lies far beyond the others, which end at "
                f"{rows.time(own[-2])}; correct it or, if it is right, add a blank row for the "
                "period before it"
            )
    spans[list(problems)] = counts[list(problems)] = 0
    limits.check_size(spans.sum() - counts.sum(), limits.MAX_GAPS, "absent periods")

    offsets = offsets_of(spans)
    kept = slice(None) if counts.sum() == len(rows) else ranges(firsts, counts)
    places: Ints | slice = slice(None)
    has_row = None
    if ((spans != counts) | (fit == NEAR)).any():
        owners, moments = everyone.repeat(counts), rows.moments.take(kept)
        positions, near = calendar.nearest(owners, moments), fit[owners] == NEAR
        stamps = calendar.own_stamps(owners, moments)
        calendar = calendar.with_moved(owners[near], positions[near], stamps[near])
        places, has_row = positions + offsets[owners], np.zeros(offsets[-1], dtype=bool)
        has_row[places] = True
    values = np.full(offsets[-1], np.nan)
    regressors = np.full((offsets[-1], len(names) - 1), np.nan)
    for target, column in zip([values, *regressors.T], rows.columns, strict=True):
        target[places] = column[kept]
    return Panel(
        values=values,
        offsets=offsets,
        regressors=regressors,
        regressor_names=tuple(names[1:]),
        calendar=calendar,
        has_row=has_row,
        problems=problems,
        ids=tuple(map(id_array, rows.keys)),
        id_names=tuple(key.name for key in rows.keys),
        target_name=names[0],
    )


def _bad_values(rows: Rows, series: int, names: list[str]) -> str | None:
    own = np.arange(*rows.offsets[series:][:2])
    for name, column in zip(names, rows.columns, strict=True):
        if len(infinite := own[np.isinf(column[own])]):
            return f"{name!r} is infinite at {rows.time(infinite[0])}; correct it or leave it blank"
    return NO_VALUES if np.isnan(rows.columns[0][own]).all() else None


def _ends_astray(moments: Moments, calendar: Calendar) -> bool:
    """Tell whether a series' last row, after a long silence, has a mistyped year.

    The absent periods outnumber the rest, or are many and span months, or the row would fill an
    absent period if it were a year earlier.
    """
    taken = calendar.nearest(np.zeros_like(moments.wall), moments)
    rest, end = taken[-2:]
    is_long = moments.wall[-1] - moments.wall[-2] > LONG_SILENCE
    if end > 2 * rest + 1 or (is_long and end - rest >= ROWS_TO_SPOT_A_STRAY):
        return True
    if moments.kind == "number":
        return False
    earlier = moments_of(pl.Series(moments.wall[-1:]).cast(pl.Datetime).dt.offset_by("-1y"))
    place = calendar.nearest(np.array([0]), earlier)[0]
    return 0 < place < end - _STEPS_IN_A_YEAR and place not in taken


def _irregular(moments: Moments) -> str:
    if len(moments.wall) == 1:
        return "one row does not show its frequency; give freq= (--freq), such as M or D"
    gaps = np.diff(moments.wall)
    # The gap least like the usual one is the best pointer to a mistyped date.
    odd = abs(np.log1p(abs(gaps)) - np.log1p(np.median(gaps))).argmax()
    shown = ", ".join(stamp_text(t, moments.kind) for t in moments.wall[max(odd - 1, 0) : odd + 3])
    if moments.kind == "number":
        return f"its times are uneven ({shown}); correct them, or give the step as freq= (--freq)"
    return (
        f"its dates are irregular ({shown}); correct them, or give freq= and, to group rows "
        "into longer periods, aggregate= (--freq M --aggregate sum)"
    )


def _too_long(moments: Moments, span: int) -> str:
    gap = np.diff(moments.wall).argmax()
    start, end = (stamp_text(stamp, moments.kind) for stamp in moments.wall[gap : gap + 2])
    return (
        f"its {len(moments.wall):,} rows span {span:,} periods, with none between {start} and "
        f"{end}, which is past the limit; correct those times, start later with since= (--since), "
        "or give a longer freq= (--freq)"
    )
