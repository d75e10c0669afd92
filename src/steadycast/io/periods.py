"""From parsed rows to a panel of whole periods."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from steadycast.arrays import Bools, Ints
from steadycast.core.panel import Panel
from steadycast.core.time.calendar import Calendar
from steadycast.core.time.frequency import Frequency
from steadycast.core.time.intake import Held, Survey
from steadycast.core.time.units import NUMBERS
from steadycast.errors import InputError, NoSeriesLeft
from steadycast.io.assembly import assemble, find_calendar, period_calendar, snap_to_periods
from steadycast.io.bounds import Bounds, bounds_of, on_wall, within
from steadycast.io.grouping import Grouping
from steadycast.io.held import hold
from steadycast.io.notes import Notes
from steadycast.io.options import DataOptions, needs_survey
from steadycast.io.present import (
    lengths_as_of,
    lengths_before,
    note_present,
    resized,
    settle_absences,
)
from steadycast.io.rows import Rows, settle_repeats
from steadycast.io.survey import refuse_stray_end, shared_calendar, survey_rows
from steadycast.io.table import option, quoted_list
from steadycast.io.time.inference import EXACT, IRREGULAR
from steadycast.wording import count


class _Periods(NamedTuple):
    """Rows that are one to a period."""

    rows: Rows
    calendar: Calendar
    fit: Ints
    stops: Ints | None = None  # of grouped rows: where each series' present begins
    held: Held | None = None


def to_panel(
    rows: Rows,
    names: list[str],
    given: Frequency | None,
    options: DataOptions,
    padded: bool,
    notes: Notes,
) -> Panel:
    """Put rows on their calendars. With `padded`, trailing blanks are no periods."""
    bounds = bounds_of(options, rows.moments)
    rows = _some(within(rows, bounds, notes.all), "No row lies between since and as_of.")
    aggregate, missing = options.get("aggregate"), options.get("missing")
    if aggregate is None:
        settle_repeats(rows, None, notes.all)
    survey = (options.get("survey") or survey_rows(rows)) if needs_survey(options) else None
    transactions = aggregate == "sum" and survey is not None and survey.shows_transactions
    sparse = transactions or missing == "zero"
    if survey and transactions and bounds.stop is None:
        refuse_stray_end(survey)
    periods = _as_one(rows, given, survey, bounds, options, notes) if survey and sparse else None
    periods = periods or _each_alone(rows, given, bounds, aggregate, notes)
    panel = assemble(periods.rows, periods.calendar, periods.fit, names, padded, sparse)
    if (trimmed := _trimmed(panel, periods.rows)) and not padded:
        notes.tell(f"Skipped {count(trimmed, 'blank row')} at the ends of series.")
    panel = replace(
        panel, transactions=transactions, takes_new=sparse, survey=survey, held=periods.held
    )
    if periods.stops is not None and (transactions or bounds.stop is not None):
        panel = resized(panel, lengths_before(panel, periods.stops))
    elif bounds.stop is not None:
        panel = _as_of(panel, bounds.stop, notes)
    elif survey and transactions:
        present = lengths_before(panel, int(survey.wall[-1]) + 1)
        panel = resized(panel, np.maximum(present, panel.lengths))
    panel.require_survivor(panel.problems)
    panel = settle_absences(panel, missing, aggregate == "sum", notes)
    note_present(panel, notes)
    return panel


def _trimmed(panel: Panel, rows: Rows) -> int:
    return int(rows.runs.lengths[panel.lengths > 0].sum() - panel.rows_given.sum())


def _as_of(panel: Panel, stop: int, notes: Notes) -> Panel:
    lengths = lengths_as_of(panel, stop)
    if cut := np.count_nonzero((lengths < panel.lengths) & (panel.lengths > 0)):
        notes.warn(
            f"Left out the last period of {count(int(cut), 'series')}, which is unfinished on the "
            "day of as_of; it is forecast instead."
        )
    return resized(panel, lengths)


def _some(rows: Rows, otherwise: str) -> Rows:
    """Raise an error that a cluster takes for an empty partition, if there are no rows."""
    if len(rows):
        return rows
    error = NoSeriesLeft(otherwise)
    error.reasons, error.failed = {}, pl.DataFrame([*rows.keys, pl.Series("error", [], pl.String)])
    raise error


def _can_group(rows: Rows, given: Frequency) -> bool:
    return (given.unit == NUMBERS) == (rows.moments.kind == "number")


def _as_one(
    rows: Rows,
    given: Frequency | None,
    survey: Survey,
    bounds: Bounds,
    options: DataOptions,
    notes: Notes,
) -> _Periods | None:
    """Put all series on the export's calendar, if it has one: a slow mover's rows show none."""
    aggregate = options.get("aggregate")
    calendar, fit = shared_calendar(survey, given)
    if given and aggregate and fit != EXACT and _can_group(rows, given):
        grouping = Grouping.of_export(rows, given, bounds, survey)
        held = hold(rows)
        if aggregate == "sum" and options.get("missing") != "gap":
            grouping = _starting_together(grouping)
        rows = _whole(grouping, np.ones(rows.n_series, dtype=bool), aggregate, notes)
        stops = given.start_of(grouping.last[:1] + 1).repeat(rows.n_series)
        calendar = period_calendar(rows, given)
        return _Periods(rows, calendar, np.full(rows.n_series, EXACT), stops, held)
    if fit == IRREGULAR:
        if (
            given is None
            and aggregate
            and (find_calendar(rows.distinct(), None)[1] == IRREGULAR).any()
        ):
            raise InputError(
                f"The rows come at irregular times; say which periods to combine them into with "
                f"{option('freq')}, such as D, W or M."
            )
        return None
    rows = settle_repeats(rows, aggregate, notes.all)
    on_grid = calendar.match(np.zeros(len(rows), dtype=np.int64), rows.moments)[1]
    fits = np.where(rows.runs.each(np.logical_and, on_grid) | (fit != EXACT), fit, IRREGULAR)
    return _Periods(rows, calendar.take(np.zeros(rows.n_series, dtype=np.int64)), fits)


def _starting_together(grouping: Grouping) -> Grouping:
    """A product that sold in an unfinished first period was on sale in the first whole one."""
    rows, (early, _) = grouping.rows, grouping.beyond()
    series = np.flatnonzero(early[rows.runs.starts] & (grouping.first <= grouping.last))
    if not len(series):
        return grouping
    start = grouping.period.start_of(grouping.first[series])
    last_early = rows.runs.starts[series] + rows.runs.count(early)[series] - 1
    # A sale of nothing changes no sum. It shows the regressors only where no other row does.
    following = np.minimum(last_early + 1, rows.offsets[series + 1] - 1)
    unsold = grouping.period.period_of(rows.moments.wall[following]) != grouping.first[series]
    columns = [np.zeros(len(series)), *(column[last_early] for column in rows.columns[1:])]
    moments = on_wall(start, rows.moments.kind, rows.moments.zone).take(unsold)
    rows = rows.inserting(last_early[unsold] + 1, moments, [column[unsold] for column in columns])
    return replace(grouping, rows=rows)


def _each_alone(
    rows: Rows, given: Frequency | None, bounds: Bounds, aggregate: str | None, notes: Notes
) -> _Periods:
    times = rows.distinct() if aggregate else rows.runs
    calendar, fit = find_calendar(times, given)
    off_grid = fit == IRREGULAR
    if not (given and off_grid.any() and _can_group(rows, given)):
        return _Periods(settle_repeats(rows, aggregate, notes.all), calendar, fit)
    if aggregate is None:
        notes.tell(
            f"Moved the times of {off_grid.sum():,} series onto their periods ({given.name})."
        )
        rows = settle_repeats(snap_to_periods(rows, off_grid, given), None, notes.all, given)
        return _Periods(rows, *find_calendar(rows.runs, given))
    grouping = Grouping.of_each(rows, given, bounds, aggregate, None)
    rows = _whole(grouping, off_grid | (times.lengths == 1), aggregate, notes)
    stops = None
    if grouping.present is not None:
        stops = given.start_of(grouping.present.max(keepdims=True) + 1).repeat(rows.n_series)
    return _Periods(rows, *find_calendar(rows.runs, given), stops, hold(grouping.rows))


def _whole(grouping: Grouping, chosen: Bools, aggregate: str, notes: Notes) -> Rows:
    """Combine the chosen series' rows into whole periods, and warn of the unfinished ones."""
    rows = grouping.rows
    early, late = (cut & rows.runs.spread(chosen) for cut in grouping.beyond())
    kept = ~(early | late)
    _some(
        rows.keep(kept),
        f"No period ({grouping.period.name}) is whole; give a shorter {option('freq')}, or the "
        f"days that the data covers as {option('since')} and {option('as_of')}.",
    )
    combined = grouping.combined(kept, chosen, aggregate, notes)
    if (early := early & ~np.isnan(rows.columns[0])).any():
        notes.warn(f"Left out the unfinished first period {grouping.name(early)}.")
    grouping.warn_of_last(late, notes)
    if len(lost := np.flatnonzero(rows.runs.count(kept) == 0)):
        notes.warn(
            f"No whole period yet, and so no forecast, for {count(len(lost), 'series')}: "
            f"{quoted_list(rows.names(lost))}."
        )
    return combined
