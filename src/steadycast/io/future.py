"""The future values of a panel's regressors."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, cast

import numpy as np
import polars as pl

from steadycast.arrays import Bools, Floats, Ints
from steadycast.core import limits
from steadycast.core.panel import Panel, as_floats
from steadycast.errors import InputError
from steadycast.io.assembly import snap_to_periods
from steadycast.io.columns.time_finder import find_time
from steadycast.io.labels import source_names, with_indicators
from steadycast.io.matching import grouping_of, in_series, owners_of, parse_rows, series_of
from steadycast.io.options import DataOptions
from steadycast.io.rows import Rows, settle_repeats
from steadycast.io.source import BLANK_ID, is_array, is_path, naming, open_table, read_ids
from steadycast.io.table import Table, name_key, option, quoted, quoted_list

SCENARIO = "scenario"
_MOST_SCENARIOS = 1_000


def is_unknown(future: Any) -> bool:
    """Tell whether `future=` asks for the regressors to be forecast."""
    return isinstance(future, str) and future == "forecast"


def split_scenarios(
    future: Any, own_columns: Collection[str], options: DataOptions
) -> dict[str | None, Any]:
    """Return each scenario's future by its name, or else the only one under None.

    `own_columns` are the data's. They tell a dict of columns from one of scenarios, and an id or
    a regressor that is called `scenario` from a scenario.
    """
    with naming(future, "future"):
        return _scenarios(future, own_columns, options)


def _scenarios(
    future: Any, own_columns: Collection[str], options: DataOptions
) -> dict[str | None, Any]:
    if _holds_scenarios(future, own_columns):
        scenarios: dict[str | None, Any] = {str(name): each for name, each in future.items()}
        if not future or len(scenarios) < len(future):
            raise InputError("It must hold one scenario or more, each with a name of its own.")
        return scenarios
    if future is None or is_unknown(future) or is_array(future):
        return {None: future}
    table = open_table(future, options)
    if (column := table.find(SCENARIO)) is None or SCENARIO in map(name_key, own_columns):
        return {None: table}
    labels = read_ids(table, [column])[0].cast(pl.String)
    if (blank := labels.index_of(BLANK_ID)) is not None:
        raise table.fault(column, blank, "name the scenario")
    names = labels.unique(maintain_order=True)
    limits.check_size(len(names), _MOST_SCENARIOS, "scenarios")
    return {name: table.keep((labels == name).to_numpy()) for name in names}


def _holds_scenarios(future: Any, own_columns: Collection[str]) -> bool:
    if not isinstance(future, Mapping):
        return False
    own = set(map(name_key, own_columns))
    columns = (
        name_key(str(key)) in own and not (is_path(value) or hasattr(value, "columns"))
        for key, value in future.items()
    )
    return not any(columns)


def columns_of(panel: Panel) -> list[str]:
    """Name the columns of the data that a table of future values may repeat."""
    return [*panel.id_names, panel.time_name, *source_names(panel.regressor_names, panel.labels)]


def load_future(
    panel: Panel,
    future: Any,
    horizon: int,
    columns: Sequence[str] | None = None,
    failures: dict[int, str] | None = None,
) -> Floats:
    """Return the regressors' future values as (series, horizon, regressors).

    Rows are matched by id and time, and columns by name; others are ignored. A table without
    the id columns serves every series. Only `columns` (by default all) are read; the rest are NaN.
    A series that lacks a value is an error, or else is added to `failures` if another is left.
    """
    names = panel.regressor_names
    needed = list(names if columns is None else columns)
    limits.check_size(len(panel) * horizon * len(names), limits.MAX_CELLS, "future values")
    values = np.full((len(panel), horizon, len(names)), np.nan)
    if not needed:
        return values
    if future is None:
        wanted = quoted_list(source_names(needed, panel.labels))
        raise InputError(
            f"The forecast needs the future values of {wanted}; give a table of them "
            f"for the next {horizon} periods as {option('future')}, or have them forecast too "
            'with future="forecast" (--future forecast).'
        )
    places = [names.index(name) for name in needed]
    with naming(future, "" if isinstance(future, Table) else "future"):
        if is_array(future):
            values[:, :, places] = _from_array(future, (len(panel), horizon, len(needed)))
        else:
            series, steps, given = _placed(panel, _future_rows(panel, future, needed))
            inside = (steps >= 0) & (steps < horizon)
            values[series[inside, None], steps[inside, None], places] = given[inside]
        unknown = ~np.isfinite(values[:, :, places]) & (panel.lengths > 0)[:, None, None]
        lacking = np.flatnonzero(unknown.any(axis=(1, 2))).tolist()
        if lacking:
            if failures is None or not panel.ids:
                where = in_series(panel, lacking[0])
                raise InputError(
                    "There is " + _shortfall(panel, lacking[0], unknown, needed, where)
                )
            failures |= {s: "it has " + _shortfall(panel, s, unknown, needed) for s in lacking}
            panel.require_survivor(failures | panel.problems)
            values[lacking] = np.nan
    return values


def _from_array(future: Any, shape: tuple[int, int, int]) -> Floats:
    matrix = as_floats(future, "future")
    matrix = matrix[:, None] if matrix.ndim == 1 else matrix
    if (1, *matrix.shape) != shape:
        raise InputError(
            f"An array must be {shape[1]} rows by {shape[2]} regressors, for one series; "
            "otherwise give a table with times."
        )
    return matrix


def _future_rows(panel: Panel, future: Any, needed: list[str]) -> Rows:
    options = cast(DataOptions, {**panel.options, "regressors": source_names(needed, panel.labels)})
    table, others = future, []
    if not isinstance(future, Table):
        table, *others = _scenarios(future, columns_of(panel), options).values()
    if others or not isinstance(table, Table):
        raise InputError(
            "It holds several scenarios, which only `forecast` takes; give one of them."
        )
    table = with_indicators(table, panel.labels)
    names = [table.require(name, "regressor") for name in needed]
    has_ids = any(map(table.find, panel.id_names))
    ids = [table.require(name, "id") for name in panel.id_names if has_ids]
    if len(panel.id_names) == 1 and not ids and (renamed := table.find("unique_id")):
        ids = [renamed]
    table, time = find_time(table, table.find(panel.time_name), names + ids)
    if time is None:
        raise InputError(
            f"Future values are matched by time; add the column {quoted(panel.time_name)}."
        )
    if len(panel) > 1 and len(panel.ids) == 1 and not ids:
        _refuse_renamed_id(panel, table, time)
    rows = parse_rows(panel, table, time, ids, names, options, [])
    if period := grouping_of(panel, options):  # Rows that are one to a period stay as they are.
        times, owners = rows.distinct(), owners_of(panel, rows)
        series = times.spread(np.where(owners < 0, panel.lengths.argmax(), owners))
        positions, on_grid = panel.calendar.match(series, times.moments)
        rows = snap_to_periods(rows, ~times.all(on_grid & times.changes(positions)), period)
    aggregate = options.get("aggregate")
    return settle_repeats(rows, "mean" if aggregate == "sum" else aggregate, [])


def _placed(panel: Panel, rows: Rows) -> tuple[Ints, Ints, Floats]:
    """Return the series, steps past its end and values of the rows that are on its calendar."""
    if rows.keys:
        series = rows.spread(series_of(panel, rows.keys))
        series, picked = series[series >= 0], np.flatnonzero(series >= 0)
    else:
        series, picked = np.outer(panel.lengths > 0, np.full(len(rows), True)).nonzero()
    positions, on_grid = panel.calendar.match(series, rows.moments.take(picked))
    series, positions, picked = series[on_grid], positions[on_grid], picked[on_grid]
    if len(
        twice := np.flatnonzero((positions[1:] == positions[:-1]) & (series[1:] == series[:-1]))
    ):
        owner, position = series[twice[0]], positions[twice[0]]
        raise InputError(
            f"The period of {panel.calendar.text(owner, position)}{in_series(panel, owner)} "
            "appears more than once; give one row per period."
        )
    return series, positions - panel.lengths[series], np.transpose(rows.columns)[picked]


def _refuse_renamed_id(panel: Panel, table: Table, time: str) -> None:
    """Keep one series' plan from serving them all because its id column has another name."""
    used = [time, table.find(SCENARIO), *map(table.find, panel.regressor_names)]
    repeats = table[time].is_duplicated().any()
    for column in table.frame.select(pl.selectors.string() | pl.selectors.integer()):
        if column.name in used or not (repeats or column.n_unique() == 1):
            continue
        if (series_of(panel, [column.unique()]) >= 0).all():
            raise InputError(
                f"Column {quoted(column.name)} seems to hold the series' ids; rename it "
                f"{quoted(panel.id_names[0])}, or delete it if the rows serve every series."
            )


def _shortfall(
    panel: Panel, series: int, unknown: Bools, needed: list[str], where: str = ""
) -> str:
    step, column = divmod(int(unknown[series].argmax()), len(needed))
    horizon, end = unknown.shape[1], int(panel.lengths[series])
    time, first, last = (panel.calendar.text(series, end + n) for n in (step, 0, horizon - 1))
    message = (
        f"no finite future value of {quoted(needed[column])} for {time}{where}; "
        f"a horizon of {horizon} needs rows from {first} to {last}."
    )
    if np.isnan(panel.values[panel.offsets[series + 1] - 1]):
        message += (
            " The forecast starts after the data's last blank rows; delete those to start sooner."
        )
    return message
