"""From parsed rows to a panel of whole periods."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from steadycast.arrays import Bools, Ints
from steadycast.core.panel import Panel
from steadycast.core.time.calendar import Calendar
from steadycast.core.time.frequency import Frequency
from steadycast.core.time.intake import Survey
from steadycast.errors import InputError, NoSeriesLeft
from steadycast.io.assembly import (
    assemble,
    find_calendar,
    snap_to_periods,
    usual_calendar,
)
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
from steadycast.io.rows import Rows, merge_rows, settle_repeats
from steadycast.io.survey import shared_calendar, survey_rows, without_strays
from steadycast.io.table import option, quoted_list
from steadycast.io.time.inference import EXACT, IRREGULAR, even_calendar, is_step
from steadycast.io.time.runs import Runs
from steadycast.wording import count


class _Periods(NamedTuple):
    """Rows that are one to a period."""

    rows: Rows
    calendar: Calendar
    fit: Ints
    stop: Ints | None = None  # of grouped rows: the stamp at which the present begins
    altered: Bools | bool = False  # the series of which a row was moved or left out


def to_panel(
    rows: Rows,
    names: list[str],
    given: Frequency | None,
    options: DataOptions,
    padded: bool,
    notes: Notes,
    bounds: Bounds | None = None,
) -> Panel:
    """Put rows on their calendars. With `padded`, trailing blanks and blank series are padding."""
    bounds = bounds or bounds_of(options, rows.moments)
    rows = _some(within(rows, bounds, notes.all), "No row lies between since and as_of.")
    rows = as_given = rows.without_empty(notes.all) if padded else rows
    aggregate, missing = options.get("aggregate"), options.get("missing")
    if aggregate is None:
        settle_repeats(rows, None, notes.all)
    survey = (options.get("survey") or survey_rows(rows)) if needs_survey(options) else None
    transactions = aggregate == "sum" and survey is not None and survey.shows_transactions
    sparse = transactions or missing == "zero"
    if survey:
        rows, survey = without_strays(rows, survey, bounds, notes)
        _some(rows, "Every row lies far before the rest of the export.")
    periods = _as_one(rows, given, survey, bounds, options, notes) if survey and sparse else None
    periods = periods or _each_alone(rows, given, bounds, aggregate, notes)
    panel = assemble(periods.rows, periods.calendar, periods.fit, names, padded, sparse)
    trimmed = periods.rows.lengths[panel.lengths > 0].sum() - np.count_nonzero(panel.rows_given)
    if trimmed and not padded:
        notes.tell(f"Skipped {count(trimmed, 'blank row')} at the ends of series.")
    held = np.full(as_given.n_series, True) if survey else periods.altered | (panel.lengths == 0)
    panel = replace(
        panel,
        transactions=transactions,
        takes_new=sparse,
        survey=survey,
        held=hold(as_given, held),
        bounds=(bounds.start, bounds.stop),
        long_years=as_given.long_years,
    )
    if periods.stop is not None and (transactions or bounds.stop is not None):
        panel = resized(panel, lengths_before(panel, periods.stop))
    elif bounds.stop is not None:
        panel = _as_of(panel, bounds.stop, notes)
    elif survey and transactions:
        present = lengths_before(panel, int(survey.wall[-1]) + 1)
        panel = resized(panel, np.maximum(present, panel.lengths))
    panel.require_survivor(panel.problems)
    panel = settle_absences(panel, missing, aggregate == "sum", notes)
    note_present(panel, notes)
    return panel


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
    calendar, fit, all_usual = shared_calendar(survey, given)
    if (
        given
        and aggregate
        and not (fit == EXACT and all_usual)
        and is_step(given, rows.moments.kind)
    ):
        grouping = Grouping.of_export(rows, given, bounds, survey)
        if aggregate == "sum" and options.get("missing") != "gap":
            grouping = _starting_together(grouping)
        rows = _whole(grouping, np.ones(rows.n_series, dtype=bool), aggregate, notes)
        stop = given.start_of(grouping.last[:1] + 1)
        calendar = even_calendar(Runs.of_times(rows.moments), given)[0]
        fits = np.full(rows.n_series, EXACT)
        return _Periods(rows, calendar.take(np.zeros_like(fits)), fits, stop)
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
    on_grid = calendar.match(np.zeros_like(rows.wall), rows.moments)[1]
    if not all_usual:
        rows = _at_open_times(rows, on_grid, notes)
        on_grid = on_grid[on_grid]
    fits = np.where(rows.all(on_grid) | (fit != EXACT), fit, IRREGULAR)
    return _Periods(rows, calendar.take(np.zeros_like(fits)), fits)


def _at_open_times(rows: Rows, usual: Bools, notes: Notes) -> Rows:
    if usual.all():
        return rows
    notes.warn(
        f"Left out {count((~usual).sum(), 'row')} on a weekday or at an hour that seldom "
        f"has one, such as that of {rows.label(int(usual.argmin()))}; to count such rows with "
        f"the period before, give {option('freq')} and {option('aggregate')}."
    )
    return _some(rows.keep(usual), "Every row is at a time that the export seldom has.")


def _starting_together(grouping: Grouping) -> Grouping:
    """A product that sold in an unfinished first period was on sale in the first whole one."""
    rows, period, (early, _) = grouping.rows, grouping.period, grouping.beyond()
    is_first = period.period_of(rows.wall) == grouping.first[0]
    # A sale of nothing changes no sum. It shows the regressors only where no other row does.
    unsold = early[rows.starts] & rows.all(~is_first)
    if not unsold.any():
        return grouping
    last_early = np.zeros_like(early)
    last_early[(rows.starts + rows.count(early) - 1)[unsold]] = True
    added = rows.keep(last_early)
    start = on_wall(period.start_of(grouping.first[unsold]), rows.moments.kind, rows.moments.zone)
    added = replace(added, moments=start, columns=[np.zeros(len(added)), *added.columns[1:]])
    return replace(grouping, rows=merge_rows(rows, added)[0])


def _each_alone(
    rows: Rows, given: Frequency | None, bounds: Bounds, aggregate: str | None, notes: Notes
) -> _Periods:
    times = rows.distinct() if aggregate else rows
    calendar, fit, usual = usual_calendar(times, given)
    altered = ~times.all(usual)
    off_grid = (fit == IRREGULAR) | (altered & bool(given and aggregate))
    if not (given and off_grid.any() and is_step(given, rows.moments.kind)):
        rows = settle_repeats(rows, aggregate, notes.all) if aggregate else rows
        return _Periods(_at_open_times(rows, usual, notes), calendar, fit, altered=altered)
    if aggregate is None:
        notes.tell(
            f"Moved the times of {off_grid.sum():,} series onto their periods ({given.name})."
        )
        rows = settle_repeats(snap_to_periods(rows, off_grid, given), None, notes.all, given)
        return _Periods(rows, *find_calendar(rows, given), altered=off_grid)
    grouping = Grouping.of_each(rows, given, bounds, aggregate)
    rows = _whole(grouping, off_grid | (times.lengths == 1), aggregate, notes)
    present = grouping.present
    stop = None if present is None else given.start_of(present.max(keepdims=True) + 1)
    return _Periods(rows, *find_calendar(rows, given), stop)


def _whole(grouping: Grouping, chosen: Bools, aggregate: str, notes: Notes) -> Rows:
    """Combine the chosen series' rows into whole periods, and warn of the unfinished ones."""
    rows = grouping.rows
    early, late = (cut & rows.spread(chosen) for cut in grouping.beyond())
    kept = ~(early | late)
    _some(
        rows.keep(kept),
        f"No period ({grouping.period.name}) is whole; give a shorter {option('freq')}, or the "
        f"days that the data covers as {option('since')} and {option('as_of')}.",
    )
    combined = grouping.combined(kept, chosen, aggregate, notes)
    if (early := early & ~rows.blank).any():
        notes.warn(f"Left out the unfinished first period {grouping.name(early)}.")
    if (late := late & ~rows.blank).any():
        note = f"Left out the unfinished last period {grouping.name(late)}; it is forecast instead."
        if grouping.present is None:
            note += f" If it is complete, give its last day as {option('as_of')}."
        notes.warn(note)
    if len(lost := np.flatnonzero(rows.count(kept) == 0)):
        notes.warn(
            f"No whole period yet, and so no forecast, for {count(len(lost), 'series')}: "
            f"{quoted_list(rows.names(lost))}."
        )
    return combined
