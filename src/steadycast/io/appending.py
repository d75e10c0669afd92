"""New observations for a panel that is already read."""

from dataclasses import replace
from typing import Any, Unpack, cast

import numpy as np

from steadycast.arrays import offsets_of, ranges
from steadycast.core import limits
from steadycast.core.panel import Panel, as_floats
from steadycast.core.time import units
from steadycast.core.time.frequency import Frequency
from steadycast.core.time.moments import stamp_text
from steadycast.core.time.units import DAY, DAYS, EVERY_DAY, MONDAY_TO_FRIDAY, MONTHS
from steadycast.errors import InputError
from steadycast.io.columns.roles import assign_roles
from steadycast.io.matching import (
    Placed,
    group_rows,
    grouping_of,
    in_series,
    parse_rows,
    place_rows,
    refuse_shared_periods,
)
from steadycast.io.options import DataOptions
from steadycast.io.rows import Rows
from steadycast.io.source import check_options, is_array, naming, open_table
from steadycast.io.table import option, quoted, quoted_list

_UNEVEN_STEPS = 31 / 28  # The longest month may follow the shortest.


def append_rows(
    panel: Panel, new_rows: Any, revise: bool = False, **options: Unpack[DataOptions]
) -> Panel:
    """Return the panel with new rows placed, by id and time, on its series' own calendars.

    A row may fill a gap or repeat a known value, but not contradict one. Series keep their index
    and their position 0. An array continues a lone series.
    """
    check_options(options)
    notes: list[str] = []
    with naming(new_rows):
        if is_array(new_rows):
            if len(panel) > 1 or panel.regressor_names:
                raise InputError(
                    "An array can only continue one series without regressors; give a table."
                )
            values = as_floats(new_rows, "new_rows").reshape(-1, 1)
            steps = np.arange(len(values))
            new = Placed(np.zeros_like(steps), panel.lengths[0] + steps, values)
        else:
            given = {key: value for key, value in options.items() if value is not None}
            new = _new_rows(panel, new_rows, given, notes)
        grown = _merge(panel, new, revise)
    added = np.count_nonzero(~np.isnan(grown.values)) - np.count_nonzero(~np.isnan(panel.values))
    description = f"Added {added:,} values to {len(np.unique(new.series)):,} series."
    return replace(grown, description=description, notes=tuple(notes))


def _new_rows(panel: Panel, data: Any, given: dict[str, Any], notes: list[str]) -> Placed:
    options = cast(DataOptions, panel.options | given)
    table = open_table(data, options)
    known_ids = [name for name in panel.id_names if table.find(name)]
    defaults = {
        "time": table.find(panel.time_name),
        "target": table.find(panel.target_name)
        or ("*" if len(panel) > 1 and not known_ids else None),
        "id": known_ids,
        "regressors": list(panel.regressor_names),
    }
    table, roles = assign_roles(table, cast(DataOptions, defaults | options))
    ids = roles.ids if panel.ids else []
    if len(ids) != len(panel.ids) and (ids or len(panel) > 1):
        raise InputError(f"The new rows need the id columns {quoted_list(panel.id_names)}.")
    if len(roles.regressors) != len(panel.regressor_names):
        raise InputError(f"The new rows need the regressors {quoted_list(panel.regressor_names)}.")
    if roles.time is None:
        raise InputError(f"New rows are matched by time; add the column {quoted(panel.time_name)}.")
    notes += table.notes
    names = [roles.target, *roles.regressors]
    rows, owners = parse_rows(panel, table, roles.time, ids, names, options, notes)
    if (owners < 0).any():
        strangers = [
            "/".join(str(key[n]) for key in rows.keys) for n in np.flatnonzero(owners < 0).tolist()
        ]
        raise InputError(
            f"These series were not fitted: {quoted_list(strangers)}; fit them separately."
        )
    if "aggregate" not in given and (period := grouping_of(panel, options)):
        _refuse_unfinished_period(rows, period)
    rows = group_rows(panel, rows, owners, options, notes, has_target=True)
    series = rows.runs.spread(owners)
    picked = np.flatnonzero(panel.lengths[series] > 0)
    if len(picked) < len(series):
        notes.append(
            f"Skipped {len(series) - len(picked):,} rows of failed series; fit those again."
        )
    new, on_grid = place_rows(panel, rows, series[picked], picked)
    for wrong, reason in (
        (~on_grid, "is not on the series' calendar; correct the time"),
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


def _refuse_unfinished_period(rows: Rows, period: Frequency) -> None:
    """Refuse rows whose next one, at their usual step, would fall in the same period as their last.

    Half a month would be stored as the month's figure, and no later update could correct it.
    """
    stamps = np.unique(rows.moments.wall[~np.isnan(rows.columns[0])])
    spans_days = period.unit == MONTHS or (period.unit == DAYS and period.step > 1)
    if len(stamps) < (1 if spans_days else 2):
        return
    step = round(np.median(np.diff(stamps)) * _UNEVEN_STEPS) if len(stamps) > 1 else 0
    ends = stamps[-1] + np.array([0, step])
    if spans_days:  # The next row comes on a later day that is open.
        seen = np.bitwise_or.reduce(1 << units.weekday_of(stamps // DAY))
        week = np.array([seen | MONDAY_TO_FRIDAY])
        eve = np.maximum(ends[:1], ends[1:] - DAY)
        ends[1:] = units.stamp_of(DAYS, units.index_of(DAYS, eve, week) + 1, week)
    # Under business days a Saturday counts with its Friday, which is over all the same.
    last, following = period._replace(anchor=EVERY_DAY).period_of(ends)
    if last == following:
        raise InputError(
            f"The rows stop at {stamp_text(stamps[-1], rows.moments.kind)}, before the end of "
            f"their period ({period.name}); leave that period out until it is complete, or give "
            f"{option('aggregate')} again to add it as it is."
        )


def _merge(panel: Panel, new: Placed, revise: bool) -> Panel:
    lengths = panel.lengths.copy()
    np.maximum.at(lengths, new.series, new.positions + 1)
    offsets = offsets_of(lengths)
    limits.check_size(
        offsets[-1] - len(panel.values) - len(new.series), limits.MAX_GAPS, "absent periods"
    )
    old = ranges(offsets[:-1], panel.lengths)
    values = np.full(offsets[-1], np.nan)
    regressors = np.full((offsets[-1], len(panel.regressor_names)), np.nan)
    values[old], regressors[old] = panel.values, panel.regressors
    places = offsets[new.series] + new.positions
    before = np.column_stack([values[places], regressors[places]])
    # Text and single precision round a value differently, without changing it.
    clash = (
        ~np.isclose(before, new.values, rtol=1e-7, atol=0)
        & ~np.isnan(before)
        & ~np.isnan(new.values)
    )
    if clash.any() and not revise:
        row, column = np.argwhere(clash)[0]
        series, name = new.series[row], (panel.target_name, *panel.regressor_names)[column]
        raise InputError(
            f"{quoted(name)} at {panel.calendar.text(series, new.positions[row])}"
            f"{in_series(panel, series)} was {before[row, column]:.10g}, and is now "
            f"{new.values[row, column]:.10g}; to correct the past, give revise=True (--revise)."
        )
    merged = np.where(np.isnan(before) | clash, new.values, before)
    values[places], regressors[places] = merged[:, 0], merged[:, 1:]
    calendar = panel.calendar
    if calendar.moved is not None and new.moments is not None:
        calendar = calendar.with_moved(
            new.series, new.positions, calendar.own_stamps(new.series, new.moments)
        )
    return replace(
        panel,
        values=values,
        offsets=offsets,
        regressors=regressors,
        calendar=calendar,
        has_row=None,
    )
