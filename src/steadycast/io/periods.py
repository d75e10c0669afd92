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
from steadycast.core.time.units import NUMBERS
from steadycast.errors import InputError, NoSeriesLeft
from steadycast.io.assembly import (
    assemble,
    find_calendar,
    period_calendar,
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
from steadycast.io.rows import Rows, settle_repeats
from steadycast.io.survey import shared_calendar, survey_rows, without_strays
from steadycast.io.table import option, quoted_list
from steadycast.io.time.inference import EXACT, IRREGULAR
from steadycast.wording import count


class _Periods(NamedTuple):
    """Rows that are one to a period."""

    rows: Rows
    calendar: Calendar
    fit: Ints
    stops: Ints | None = None  # of grouped rows: where each series' present begins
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
    """Put rows on their calendars. With `padded`, trailing blanks are no periods."""
    bounds = bounds or bounds_of(options, rows.moments)
    rows = as_given = _some(within(rows, bounds, notes.all), "No row lies between since and as_of.")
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
    if (trimmed := _trimmed(panel, periods.rows)) and not padded:
        notes.tell(f"Skipped {count(trimmed, 'blank row')} at the ends of series.")
    held = (
        np.ones(as_given.n_series, dtype=bool) if survey else periods.altered | (panel.lengths == 0)
    )
    panel = replace(
        panel,
        transactions=transactions,
        takes_new=sparse,
        survey=survey,
        held=hold(as_given, held),
        bounds=(bounds.start, bounds.stop),
        long_years=as_given.long_years,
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
    calendar, fit, all_usual = shared_calendar(survey, given)
    if given and aggregate and not (fit == EXACT and all_usual) and _can_group(rows, given):
        grouping = Grouping.of_export(rows, given, bounds, survey)
        if aggregate == "sum" and options.get("missing") != "gap":
            grouping = _starting_together(grouping)
        rows = _whole(grouping, np.ones(rows.n_series, dtype=bool), aggregate, notes)
        stops = given.start_of(grouping.last[:1] + 1).repeat(rows.n_series)
        calendar = period_calendar(rows, given)
        return _Periods(rows, calendar, np.full(rows.n_series, EXACT), stops)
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
    if not all_usual:
        rows = _at_open_times(rows, on_grid, notes)
        on_grid = on_grid[on_grid]
    fits = np.where(rows.runs.each(np.logical_and, on_grid) | (fit != EXACT), fit, IRREGULAR)
    return _Periods(rows, calendar.take(np.zeros(rows.n_series, dtype=np.int64)), fits)


def _at_open_times(rows: Rows, usual: Bools, notes: Notes) -> Rows:
    if not usual.all():
        notes.warn(
            f"Left out {count(int((~usual).sum()), 'row')} on a weekday or at an hour that seldom "
            f"has one, such as that of {rows.label(int(usual.argmin()))}; to count such rows with "
            f"the period before, give {option('freq')} and {option('aggregate')}."
        )
    return _some(rows.keep(usual), "Every row is at a time that the export seldom has.")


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
    calendar, fit, usual = usual_calendar(times, given)
    altered = times.count(usual) < times.lengths
    off_grid = (fit == IRREGULAR) | (altered & bool(given and aggregate))
    if not (given and off_grid.any() and _can_group(rows, given)):
        rows = _at_open_times(settle_repeats(rows, aggregate, notes.all), usual, notes)
        return _Periods(rows, calendar, fit, altered=altered)
    if aggregate is None:
        notes.tell(
            f"Moved the times of {off_grid.sum():,} series onto their periods ({given.name})."
        )
        rows = settle_repeats(snap_to_periods(rows, off_grid, given), None, notes.all, given)
        return _Periods(rows, *find_calendar(rows.runs, given), altered=off_grid)
    grouping = Grouping.of_each(rows, given, bounds, aggregate)
    rows = _whole(grouping, off_grid | (times.lengths == 1), aggregate, notes)
    stops = None
    if grouping.present is not None:
        stops = given.start_of(grouping.present.max(keepdims=True) + 1).repeat(rows.n_series)
    return _Periods(rows, *find_calendar(rows.runs, given), stops)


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
