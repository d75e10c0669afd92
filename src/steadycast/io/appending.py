"""New observations for a panel that is already read."""

from dataclasses import replace
from typing import Any, NamedTuple, Unpack, cast

import numpy as np
import polars as pl

from steadycast.arrays import Bools, Ints
from steadycast.core import limits
from steadycast.core.panel import Panel, as_floats
from steadycast.core.time.intake import Survey
from steadycast.errors import InputError
from steadycast.io.bounds import bounds_of, within
from steadycast.io.columns.roles import assign_roles
from steadycast.io.labels import indicator_names, source_names, with_indicators
from steadycast.io.matching import (
    Placed,
    grouping_of,
    off_calendar,
    owners_of,
    parse_rows,
    place_rows,
    refuse_shared_periods,
)
from steadycast.io.merging import in_order_of_ids, merged, with_newcomers
from steadycast.io.notes import Notes
from steadycast.io.options import DataOptions, needs_survey
from steadycast.io.parsing.cells import DATE, cell_kind
from steadycast.io.present import (
    lengths_as_of,
    lengths_before,
    note_present,
    resized,
    settle_absences,
)
from steadycast.io.regrouping import regroup
from steadycast.io.rows import Rows, settle_repeats, sort_rows
from steadycast.io.source import check_options, is_array, naming, open_table
from steadycast.io.survey import note_hole, refuse_stray_end, survey_rows
from steadycast.io.table import Table, quoted, quoted_list
from steadycast.parallel import refuse_after_fork
from steadycast.wording import count


class Appended(NamedTuple):
    panel: Panel
    places: Ints  # the index that each old series has now
    cautions: list[str]  # those of the panel's notes that Python should warn of


def append_rows(
    panel: Panel, new_rows: Any, revise: bool = False, **options: Unpack[DataOptions]
) -> Appended:
    """Place new rows, by id and time, on the panel's calendars, and add any new series.

    A row may fill a gap or repeat a known value; only with `revise` may it contradict one. Series
    keep their position 0. An array continues a lone series.
    """
    refuse_after_fork()
    check_options(options)
    notes, old = Notes(), replace(panel, has_row=None)
    given = {key: value for key, value in options.items() if value is not None}
    with naming(new_rows):
        if is_array(new_rows):
            grown = merged(old, _continuing(old, new_rows), revise, notes)
        else:
            rows, settings = _parse(old, new_rows, given, notes)
            grown = _grown(old, rows, settings, revise, notes)
    added = np.count_nonzero(~np.isnan(grown.values)) - np.count_nonzero(~np.isnan(old.values))
    places = np.arange(len(old))
    if newcomers := [grown.label(series) for series in range(len(old), len(grown))]:
        notes.warn(f"Added {count(len(newcomers), 'new series')}: {quoted_list(newcomers)}.")
        grown, places = in_order_of_ids(grown)
    note_present(grown, notes)
    description = f"Added {count(int(added), 'value')}."
    grown = replace(grown, has_row=None, description=description, notes=tuple(notes.all))
    return Appended(grown, places[: len(old)], notes.cautions)


def _continuing(panel: Panel, array: Any) -> Placed:
    if len(panel) > 1 or panel.regressor_names:
        raise InputError("An array can only continue one series without regressors; give a table.")
    values = as_floats(array, "new_rows").reshape(-1, 1)
    steps = np.arange(len(values))
    return Placed(np.zeros_like(steps), panel.lengths[0] + steps, values)


def _parse(
    panel: Panel, data: Any, given: dict[str, Any], notes: Notes
) -> tuple[Rows, DataOptions]:
    """Return the new rows, with ids of the panel's types, and the options that apply to them."""
    options = cast(DataOptions, panel.options | given)
    table = _with_period_as_time(panel, open_table(data, options))
    known_ids = [name for name in panel.id_names if table.find(name)]
    sources = source_names(panel.regressor_names, panel.labels)
    defaults = {
        "time": table.find(panel.time_name),
        "target": table.find(panel.target_name)
        or ("*" if len(panel) > 1 and not known_ids else None),
        "id": known_ids,
        "regressors": sources,
    }
    table, roles = assign_roles(table, cast(DataOptions, defaults | options))
    ids = roles.ids if panel.ids else []
    if len(ids) != len(panel.ids) and (ids or len(panel) > 1):
        raise InputError(f"The new rows need the id columns {quoted_list(panel.id_names)}.")
    if len(roles.regressors) != len(sources):
        raise InputError(f"The new rows need the regressors {quoted_list(sources)}.")
    if roles.time is None:
        raise InputError(f"New rows are matched by time; add the column {quoted(panel.time_name)}.")
    notes.tell(*table.notes)
    pairs = zip(roles.regressors, sources, strict=True)
    labels = {name: panel.labels[source] for name, source in pairs if source in panel.labels}
    names = [roles.target, *indicator_names(roles.regressors, labels)]
    table = with_indicators(table, labels)
    rows, _ = parse_rows(panel, table, roles.time, ids, names, options, notes.all)
    if not ids:
        return replace(rows, keys=list(panel.id_columns)), options
    if any(key.dtype != own.dtype for key, own in zip(rows.keys, panel.id_columns, strict=True)):
        keys = list(map(_as_type_of, rows.row_keys(), panel.id_columns))
        return sort_rows(keys, rows.moments, rows.columns), options
    return replace(rows, keys=list(map(pl.Series.alias, rows.keys, panel.id_names))), options


def _with_period_as_time(panel: Panel, table: Table) -> Table:
    """Read the next column of a wide sheet, which is too little to show that layout by itself."""
    periods = [name for name in table.frame.columns if cell_kind(name) == DATE]
    if len(periods) != 1 or table.find(panel.time_name) or table.find(panel.target_name):
        return table
    frame = table.frame.rename({periods[0]: panel.target_name})
    return replace(table, frame=frame.with_columns(pl.lit(periods[0]).alias(panel.time_name)))


def _as_type_of(ids: pl.Series, own: pl.Series) -> pl.Series:
    """Return ids in the type of the fitted ones, such as a file's "7" as a frame's 7."""
    if ids.dtype.is_float() and not own.dtype.is_float() and (ids % 1 == 0).all():
        ids = ids.cast(pl.Int64, strict=False)
    via_text = ids if own.dtype.is_float() else ids.cast(pl.String)
    if own.dtype == pl.Boolean:
        via_text = via_text.str.to_lowercase().replace_strict({"true": 1, "false": 0}, default=None)
    typed = via_text.cast(own.dtype, strict=False)
    if typed.null_count():
        raise InputError(
            f"The id {quoted(ids.filter(typed.is_null())[0])} is not of the fitted ids' type, "
            f"{own.dtype}; correct it, or fit again with ids of text."
        )
    return typed.alias(own.name)


def _grown(panel: Panel, rows: Rows, options: DataOptions, revise: bool, notes: Notes) -> Panel:
    bounds = bounds_of(options, rows.moments)
    rows = within(rows, bounds, notes.all)
    if not len(rows):
        raise InputError("No row lies between since and as_of.")
    aggregate, missing = options.get("aggregate"), options.get("missing")
    sparse = panel.transactions or missing == "zero"
    part = survey_rows(rows) if needs_survey(options) else None
    survey = Survey.merged([panel.survey, part])
    if survey and panel.transactions and bounds.stop is None:
        refuse_stray_end(survey)
    if panel.transactions and panel.survey and part:
        note_hole(panel.survey, part, notes)
    updated = owners_of(panel, rows)
    period, stop = grouping_of(panel, options), None
    if period and aggregate and _were_grouped(panel, rows, updated):
        panel, rows, stop = regroup(
            panel, rows, survey, period, bounds, aggregate, sparse, revise, notes
        )
    else:
        rows = settle_repeats(rows, aggregate, notes.all)

    owners = owners_of(panel, rows)
    grown = merged(panel, _placed(panel, rows, owners, notes), revise, notes)
    if (owners < 0).any():
        grown = with_newcomers(grown, rows.keep(rows.runs.spread(owners < 0)), sparse)

    moving: Bools = np.full(len(grown), bounds.stop is not None)
    if panel.transactions:
        moving[updated[updated >= 0]] = moving[len(panel) :] = True
    if stop is not None:
        present = lengths_before(grown, stop)
    elif bounds.stop is not None:
        present = lengths_as_of(grown, bounds.stop)
    else:
        present = lengths_before(grown, int(part.wall[-1]) + 1) if part else grown.lengths
    # An update never takes back a period that was known, nor the only one of a new series.
    least = np.append(panel.lengths, np.ones(len(grown) - len(panel), dtype=np.int64))
    least = grown.lengths if bounds.stop is None else least
    grown = resized(grown, np.where(moving, np.maximum(present, least), grown.lengths))
    return settle_absences(replace(grown, survey=survey), missing, aggregate == "sum", notes)


def _were_grouped(panel: Panel, rows: Rows, owners: Ints) -> bool:
    """Files of format 1 do not say. There, a lone time may be the start of a period's rows."""
    is_lone = panel.survey is None and np.ptp(rows.moments.instant) == 0
    return panel.held is not None or is_lone or bool(off_calendar(panel, rows, owners).any())


def _placed(panel: Panel, rows: Rows, owners: Ints, notes: Notes) -> Placed:
    """Place the rows of the panel's own series, or refuse those that have no place."""
    series = rows.runs.spread(owners)
    failed = (series >= 0) & (panel.lengths[series] == 0)
    if failed.any():
        notes.warn(f"Skipped {count(int(failed.sum()), 'row')} of failed series; fit those again.")
    picked = np.flatnonzero((series >= 0) & ~failed)
    new, on_grid = place_rows(panel, rows, series[picked], picked)
    for wrong, reason in (
        (
            ~on_grid,
            "is not on the series' calendar; correct the time or, after a 53rd week or a change "
            "of opening hours, fit again with all rows",
        ),
        (new.positions < 0, "is before the series' start; fit again with all rows"),
        (
            new.positions >= limits.MAX_SPAN,
            f"is past the limit of {limits.MAX_SPAN:,} periods; check the time",
        ),
        (np.isinf(new.values).any(axis=1), "has an infinite value; correct it or leave it blank"),
    ):
        if wrong.any():
            raise InputError(f"The row for {rows.label(picked[wrong.argmax()])} {reason}.")
    refuse_shared_periods(panel, new)
    return new
