"""The table of a forecast, made piece by piece."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl

from steadycast.arrays import ranges
from steadycast.core.batch import Batch
from steadycast.core.panel import TIME, Panel
from steadycast.core.readout import Readout
from steadycast.forecasting.predictor import check_forecast_size, forecast_failures
from steadycast.models.fitted import Fitted

__all__ = ["ForecastTable", "check_forecast_size", "forecast_failures"]


class ForecastTable:
    """The forecasts of a panel. Pieces write their series into it from any thread."""

    def __init__(self, panel: Panel, horizon: int, levels: tuple[float, ...], future: Any) -> None:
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
