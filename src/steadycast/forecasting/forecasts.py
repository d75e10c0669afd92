"""The forecasts of a panel, made piece by piece."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl

from steadycast.arrays import ranges
from steadycast.core.batch import Batch
from steadycast.core.panel import TIME, Panel
from steadycast.forecasting.forecast_table import check_forecast_size, forecast_failures
from steadycast.forecasting.notes import Remarks
from steadycast.forecasting.request import Request
from steadycast.models.fitted import Fitted
from steadycast.models.inputs import future_for
from steadycast.models.model import Model


class Forecasts:
    """Room for the forecasts of a panel. Pieces write their series into it from any thread."""

    def __init__(self, model: Model, panel: Panel, request: Request) -> None:
        check_forecast_size(panel, request.horizon)
        self.panel, self.request = panel, request
        self.future = future_for(model, panel, request.future, request.horizon)
        self.columns = np.empty((len(request.readout.names), len(panel), request.horizon))
        self.failures: dict[int, str] = {}
        self.remarks: list[Remarks] = []
        self.notes: list[str] = []

    def add(self, fitted: Fitted, batch: Batch) -> None:
        """Forecast the series of one piece."""
        run = fitted.run(batch, self.request.horizon, self.future[batch.series])
        columns = self.request.readout.columns(run.distribution)
        for column, values in zip(self.columns, columns.values(), strict=True):
            column[batch.series] = values
        self.failures.update(forecast_failures(run))
        self.remarks.append(Remarks.of(fitted, batch))

    def table(self) -> pl.DataFrame:
        """Return the forecasts of the series that did not fail."""
        panel, columns, horizon = self.panel, self.columns, self.request.horizon
        series = np.delete(np.arange(len(panel)), [*self.failures, *panel.problems])
        if len(series) < len(panel):
            columns = columns[:, series]
        positions = ranges(panel.lengths[series], np.full(len(series), horizon))
        named = dict(zip(self.request.readout.names, map(np.ravel, columns), strict=True))
        return panel.table(np.repeat(series, horizon), {TIME: positions, **named})

    def frame(self, known_failures: int = 0) -> Any:
        """Return the table in the caller's frame type, and warn of any failures beyond those."""
        if len(self.failures.keys() | self.panel.problems.keys()) > known_failures:
            self.panel.report_failures(self.failures)
        return self.panel.export(self.table())
