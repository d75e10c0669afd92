"""The tables of a fit and of a forecast, made piece by piece."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from steadycast.arrays import Floats, Ints, ranges
from steadycast.core.batch import Batch
from steadycast.core.limits import MAX_ROWS, check_size
from steadycast.core.panel import TIME, Panel
from steadycast.core.readout import Readout
from steadycast.core.windows import failures_of
from steadycast.io.table import texts
from steadycast.models.arima.dynamics import ArimaDynamics
from steadycast.models.fitted import Fitted, Run
from steadycast.models.stages.shocks import KIND_NAMES

_NO_FORECAST = "its forecast is not a finite number; check its last rows and its future regressors"


class TableRows(NamedTuple):
    """Some rows of a table: the series of each, and the other columns."""

    series: Ints
    columns: Mapping[str, Any]


def join_rows(panel: Panel, pieces: Iterable[TableRows]) -> pl.DataFrame:
    """Make one table of the rows of several pieces."""
    series, columns = zip(*pieces, strict=True)
    joined = {name: np.concatenate([piece[name] for piece in columns]) for name in columns[0]}
    words = {name: texts(v).replace("", None) for name, v in joined.items() if v.dtype.kind in "OU"}
    return panel.table(np.concatenate(series), joined | words)


class ForecastTable:
    """The forecasts of a panel. Pieces write their series into it from any thread."""

    def __init__(
        self, panel: Panel, horizon: int, levels: tuple[float, ...], future: Floats
    ) -> None:
        self.panel, self.horizon, self.levels, self.future = panel, horizon, levels, future
        self.columns = np.empty((1 + 2 * len(levels), len(panel), horizon))
        self.names: list[str] = []
        self.failures: dict[int, str] = {}

    def add(self, fitted: Fitted, batch: Batch) -> None:
        run = fitted.run(batch, self.horizon, self.future[batch.series])
        columns = Readout(self.levels).columns(run.distribution)
        self.names = list(columns)
        for column, values in zip(self.columns, columns.values(), strict=True):
            column[batch.series] = values
        self.failures.update(forecast_failures(run))

    def table(self) -> pl.DataFrame:
        """Return the forecasts of the series that did not fail."""
        panel, columns = self.panel, self.columns
        series = np.delete(np.arange(len(panel)), [*self.failures, *panel.problems])
        if len(series) < len(panel):
            columns = columns[:, series]
        positions = ranges(panel.lengths[series], np.full(len(series), self.horizon))
        named = {name: column.ravel() for name, column in zip(self.names, columns, strict=True)}
        return panel.table(np.repeat(series, self.horizon), {TIME: positions, **named})


def forecast_failures(run: Run) -> dict[int, str]:
    """Return the reason for each series that has no fit, or no finite forecast."""
    broken = run.batch.series[~np.isfinite(run.point).all(axis=1)].tolist()
    return dict.fromkeys(broken, _NO_FORECAST) | failures_of(run.fitted, run.batch)


def check_forecast_size(panel: Panel, horizon: int) -> None:
    """Refuse a table of forecasts that would be too large."""
    check_size(len(panel) * horizon, MAX_ROWS, "forecasts (series times horizon)")


def summary_rows(fitted: Fitted, batch: Batch) -> TableRows:
    """One row for each fitted series."""
    orders = np.full((6, len(batch)), np.nan)
    if isinstance(dynamics := fitted.dynamics, ArimaDynamics):
        orders = np.column_stack([dynamics.orders, dynamics.forms])[:, [0, 5, 1, 2, 6, 3]].T
    dropped = np.full(len(batch), "", dtype=object)
    for name, where in fitted.dropped().items():
        dropped[where] += np.where(dropped[where] == "", name, f", {name}").astype(object)
    columns = {
        "model": np.full(len(batch), fitted.forecaster.name),
        "structure": np.array(fitted.structure(), dtype=object),
        "transform": np.array(fitted.transform.labels(), dtype=object),
        **dict(zip("pdqPDQ", orders, strict=True)),
        "season_length": np.maximum(fitted.cycles[:, 0], 1),
        "n": batch.observed,
        **fitted.criteria(),
        "n_shocks": np.count_nonzero(fitted.shocks.kinds, axis=1),
        "dropped": dropped,
    }
    return TableRows(batch.series[fitted.ok], {k: v[fitted.ok] for k, v in columns.items()})


def coefficient_rows(fitted: Fitted, batch: Batch) -> TableRows:
    """One row for each coefficient of each series."""
    values, errors = fitted.coefficients(), fitted.standard_errors(batch)
    shape, missing = (len(values), len(batch)), np.full(len(batch), np.nan)
    estimates = np.reshape(list(values.values()), shape).T
    spread = np.reshape([errors.get(name, missing) for name in values], shape).T
    windows, terms = present = np.nonzero(~np.isnan(estimates))
    names = np.array(list(values), dtype=object)[terms]
    columns = {"term": names, "estimate": estimates[present], "se": spread[present]}
    return TableRows(batch.series[windows], columns)


def residual_rows(fitted: Fitted, batch: Batch) -> TableRows:
    """One row for each period of each series."""
    run, ok = fitted.run(batch), batch.spread(fitted.ok)
    columns = {
        TIME: batch.positions,
        "actual": batch.y,
        "fitted": run.predicted,
        "residual": run.residuals,
    }
    return TableRows(batch.spread(batch.series)[ok], {k: v[ok] for k, v in columns.items()})


def shock_rows(fitted: Fitted, batch: Batch) -> TableRows:
    """One row for each shock, with its size in the data's units at its own date."""
    shocks = fitted.shocks
    windows, _ = events = np.nonzero(shocks.kinds * fitted.ok[:, None])
    rows = batch.offsets[windows] + shocks.positions[events] - batch.starts[windows]
    transformed = fitted.transform.forward(batch)[rows]
    without = fitted.transform.take(windows).inverse(transformed - shocks.sizes[events])
    columns = {
        TIME: shocks.positions[events],
        "kind": KIND_NAMES[shocks.kinds[events]],
        "size": batch.y[rows] - without,
    }
    return TableRows(batch.series[windows], columns)
