"""An update's table, read with the columns and id types of the panel that it continues."""

from dataclasses import replace
from typing import Any, cast

import polars as pl

from steadycast.core.panel import Panel
from steadycast.errors import InputError
from steadycast.io.columns.roles import assign_roles
from steadycast.io.labels import indicator_names, source_names, with_indicators
from steadycast.io.matching import parse_rows
from steadycast.io.notes import Notes
from steadycast.io.options import DataOptions
from steadycast.io.parsing.cells import DATE, cell_kind
from steadycast.io.rows import Rows, sort_rows
from steadycast.io.source import open_table
from steadycast.io.table import Table, quoted, quoted_list


def parse_new(
    panel: Panel, data: Any, given: dict[str, Any], notes: Notes
) -> tuple[Rows, DataOptions, bool]:
    """Return the new rows, with ids of the panel's types, their options, and if they were wide."""
    options = cast(DataOptions, panel.options | given)
    sources = source_names(panel.regressor_names, panel.labels)
    columns = {"target": panel.target_name, "regressors": sources}
    table = _with_period_as_time(panel, open_table(data, cast(DataOptions, columns | options)))
    known_ids = [name for name in panel.id_names if table.find(name)]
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
    rows = parse_rows(panel, table, roles.time, ids, names, options, notes.all)
    if table.was_wide:
        rows = rows.without_empty([])
    if not ids:
        rows = replace(rows, keys=list(panel.id_columns))
    elif any(key.dtype != own.dtype for key, own in zip(rows.keys, panel.id_columns, strict=True)):
        keys = list(map(_as_type_of, (key[rows.series] for key in rows.keys), panel.id_columns))
        rows = sort_rows(keys, rows)
    keys = list(map(pl.Series.alias, rows.keys, panel.id_names))
    return replace(rows, keys=keys), options, table.was_wide


def _with_period_as_time(panel: Panel, table: Table) -> Table:
    """Read the next column of a wide sheet, which is too little to show that layout by itself."""
    periods = [name for name in table.frame.columns if cell_kind(name) == DATE]
    if len(periods) != 1 or table.find(panel.time_name) or table.find(panel.target_name):
        return table
    frame = table.frame.rename({periods[0]: panel.target_name})
    frame = frame.with_columns(pl.lit(periods[0]).alias(panel.time_name))
    return replace(table, frame=frame, was_wide=True)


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
