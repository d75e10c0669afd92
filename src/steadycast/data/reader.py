"""The one reader behind every job."""

import os
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import polars as pl

from steadycast.arrays import Floats, ranges
from steadycast.data.assembly import assemble, find_calendar
from steadycast.data.frames import describe_type, import_frame, library_of
from steadycast.data.frequency import parse_frequency
from steadycast.data.moments import in_zone, moments_of
from steadycast.data.options import DataOptions, as_names
from steadycast.data.panel import TIME, Panel
from steadycast.data.rows import sort_rows
from steadycast.errors import InputError


def _table(data: Any) -> tuple[pl.DataFrame, dict[str, Any]]:
    if not isinstance(data, str | os.PathLike):
        return import_frame(data)
    if str(data).endswith(".parquet"):
        return pl.read_parquet(os.fspath(data)), {}
    return pl.read_csv(os.fspath(data), try_parse_dates=True, infer_schema_length=None), {}


def load_panel(data: Any, **options: Unpack[DataOptions]) -> Panel:
    """Read a path, a frame, a pandas Series or a 1-D array. A panel passes through."""
    if isinstance(data, Panel):
        return data
    if isinstance(data, np.ndarray | list | tuple | pl.Series):
        return Panel.from_arrays(data)
    frame, types = _table(data)
    ids = as_names(options.get("id")) or [name for name in ["unique_id"] if name in frame]
    time = options.get("time") or ("ds" if "ds" in frame else frame.columns[0])
    regressors = as_names(options.get("regressors"))
    others = [name for name in frame.columns if name not in [*ids, time, *regressors]]
    names = [options.get("target") or ("y" if "y" in frame else others[0]), *regressors]
    columns = [frame[name].cast(pl.Float64).to_numpy() for name in names]
    rows = sort_rows([frame[name] for name in ids], moments_of(frame[time]), columns)
    if len(repeats := rows.repeats()):
        raise InputError(f"{rows.label(repeats[0])} appears more than once.")
    freq = options.get("freq")
    calendar, fit = find_calendar(rows, parse_frequency(freq) if freq else None)
    panel, _ = assemble(rows, calendar, fit, names, trim_ends=False)
    panel.require_survivor(panel.problems)
    library = library_of(data)
    return replace(
        panel,
        time_name=time,
        library=library,
        column_types={n: describe_type(types[n], library) for n in [*ids, time] if n in types},
        description=f"Read {len(panel):,} series from {frame.height:,} rows.",
    )


def read(path: Any, **options: Unpack[DataOptions]) -> pl.DataFrame:
    """Return the table that every job sees."""
    panel = replace(load_panel(path, **options), time_name="ds")
    series = np.repeat(np.arange(len(panel)), panel.lengths)
    positions = ranges(np.zeros_like(panel.lengths), panel.lengths)
    regressors = dict(zip(panel.regressor_names, panel.regressors.T, strict=True))
    return panel.table(series, {TIME: positions, "y": panel.values, **regressors})


def load_future(panel: Panel, future: Any, horizon: int, columns: Any = None) -> Floats:
    """Return the regressors' future values: (series, horizon, regressors)."""
    names = panel.regressor_names
    values = np.full((len(panel), horizon, len(names)), np.nan)
    needed = list(names if columns is None else columns)
    if not needed:
        return values
    if future is None:
        raise InputError(f"The future values of {needed} are needed; give future= (--future).")
    frame, _ = _table(future)
    keys = frame.select(panel.id_names).rows() if panel.ids else []
    series = np.array([panel.index(key) for key in keys] or [0] * frame.height)
    moments = in_zone(moments_of(frame[panel.time_name]), panel.calendar.zone)
    steps = panel.calendar.nearest(series, moments) - panel.lengths[series]
    inside = (steps >= 0) & (steps < horizon)
    for name in needed:
        column = frame[name].cast(pl.Float64).to_numpy()
        values[series[inside], steps[inside], names.index(name)] = column[inside]
        if np.isnan(values[panel.lengths > 0, :, names.index(name)]).any():
            raise InputError(f"The future values of {name!r} do not cover the horizon.")
    return values
