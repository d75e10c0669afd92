"""The table of a forecast, made piece by piece."""

from __future__ import annotations

import numpy as np
import polars as pl

from steadycast.arrays import Floats, ranges
from steadycast.core.batch import Batch
from steadycast.core.limits import MAX_ROWS, check_size
from steadycast.core.panel import TIME, Panel
from steadycast.core.readout import Readout
from steadycast.core.windows import failures_of
from steadycast.models.fitted import Fitted, Run

_NO_FORECAST = "its forecast is not a finite number; check its last rows and its future regressors"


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
