"""One present for all series, and zeros for the periods without a sale."""

from dataclasses import replace

import numpy as np

from steadycast.arrays import Floats, Ints, offsets_of, ranges
from steadycast.core import limits
from steadycast.core.panel import Panel
from steadycast.core.time.calendar import ORIGIN
from steadycast.core.time.days import DAYS_IN_WEEK, weekday_of
from steadycast.core.time.units import DAY, DAYS, EVERY_DAY, FIRST_WEEKDAY, MONTHS
from steadycast.errors import InputError
from steadycast.io.bounds import first_from
from steadycast.io.notes import Notes
from steadycast.io.table import option, quoted
from steadycast.wording import count

NOTHING_BY_AS_OF = "it has no whole period by as_of"


def lengths_before(panel: Panel, stops: Ints | int) -> Ints:
    """Count each series' periods that are stamped before its stop."""
    return first_from(panel.calendar, np.arange(len(panel)), stops)


def lengths_as_of(panel: Panel, stop: int) -> Ints:
    """Count each series' periods that are over by `stop`, where each row is a period.

    Months stamped with their first day, and weeks with their Monday, last until the next stamp.
    A day that is a period's own stamp stands for the whole of it.
    """
    calendar, series = panel.calendar, np.arange(len(panel))
    lengths = lengths_before(panel, stop)
    last, following = calendar.wall(series, lengths - 1), calendar.wall(series, lengths)
    unit, step, anchor = calendar.grids.T[:ORIGIN]
    months = (unit == MONTHS) & np.isin(anchor, (1, FIRST_WEEKDAY))
    weeks = (
        (unit == DAYS)
        & (anchor == EVERY_DAY)
        & (step % DAYS_IN_WEEK == 0)
        & (weekday_of(last // DAY) == 0)
    )
    inside = (last // DAY < (stop - 1) // DAY) & (following // DAY * DAY > stop)
    return lengths - ((months | weeks) & inside)


def resized(panel: Panel, lengths: Ints) -> Panel:
    """Cut each series to its length, or add periods without a row. A failed one stays empty."""
    lengths = np.where(panel.lengths > 0, np.maximum(lengths, 0), 0)
    if np.array_equal(lengths, panel.lengths):
        return panel
    if (far := limits.too_sparse(lengths, panel.lengths)).any():
        series = int(far.argmax())
        raise InputError(
            f"Series {quoted(panel.label(series))} would have {count(lengths[series], 'period')}, "
            f"nearly all without a row; check the last time and {option('as_of')}."
        )
    offsets, shared = offsets_of(lengths), np.minimum(lengths, panel.lengths)
    limits.check_size(offsets[-1] - int(shared.sum()), limits.MAX_GAPS, "absent periods")
    old, new = ranges(panel.offsets[:-1], shared), ranges(offsets[:-1], shared)
    values, has_row = np.full(offsets[-1], np.nan), np.zeros(offsets[-1], dtype=bool)
    regressors = np.full((offsets[-1], len(panel.regressor_names)), np.nan)
    values[new], regressors[new] = panel.values[old], panel.regressors[old]
    has_row[new] = panel.rows_given[old]
    emptied = np.flatnonzero((lengths == 0) & (panel.lengths > 0)).tolist()
    problems = panel.problems | dict.fromkeys(emptied, NOTHING_BY_AS_OF)
    return replace(
        panel,
        values=values,
        offsets=offsets,
        regressors=regressors,
        has_row=has_row,
        problems=dict(sorted(problems.items())),
    )


def settle_absences(panel: Panel, missing: str | None, summed: bool, notes: Notes) -> Panel:
    """Make zeros of the periods without a row if that is what they mean, and say which it is."""
    if missing == "gap" or not (absent := ~panel.rows_given).any():
        return panel
    periods = f"{count(absent.sum(), 'period')} without a row"
    if missing is None and not panel.transactions:
        say = notes.warn if summed else notes.tell
        say(f"Left {periods} as gaps; if that means zero, give missing='zero' (--missing zero).")
        return panel
    note = f"Counted {periods} as zero"
    if panel.regressor_names:
        note += ", with the regressors as they last were"
    notes.tell(f"{note}; missing='gap' (--missing gap) leaves them unknown.")
    values = np.where(absent, 0.0, panel.values)
    regressors = np.where(absent[:, None], _carried(panel), panel.regressors)
    return replace(panel, values=values, regressors=regressors, has_row=None)


def _carried(panel: Panel) -> Floats:
    """Return the regressors with each blank taken from the last known value of its series."""
    rows = np.where(np.isnan(panel.regressors), 0, np.arange(len(panel.values))[:, None])
    firsts = np.repeat(panel.offsets[:-1], panel.lengths)[:, None]
    sources = np.maximum.accumulate(np.maximum(rows, firsts), axis=0)
    return np.take_along_axis(panel.regressors, sources, axis=0)


def note_present(panel: Panel, notes: Notes) -> None:
    """Count the new series, and those whose forecast would start in the others' past."""
    if new := panel.new.sum():
        notes.tell(f"New, with one period to go by: {count(new, 'series')}.")
    series, calendar = np.flatnonzero(panel.lengths), panel.calendar
    if len(series) < 2:
        return
    lasts = calendar.wall(series, panel.lengths[series] - 1)
    if early := np.count_nonzero(calendar.wall(series, panel.lengths[series]) <= lasts.max()):
        latest = series[lasts.argmax()]
        # Series that are only numbered need not share a clock.
        say = notes.tell if calendar.kind == "number" else notes.warn
        say(
            f"{early:,} of {len(series):,} series end early, before "
            f"{calendar.text(latest, panel.lengths[latest] - 1)}, and are forecast from their own "
            f"ends; {option('as_of')} brings all to one date."
        )
