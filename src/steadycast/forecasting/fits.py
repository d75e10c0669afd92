"""The fitted models of a panel."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import polars as pl

from steadycast.arrays import Ints
from steadycast.data.limits import check_horizon
from steadycast.data.panel import Panel
from steadycast.errors import InputError
from steadycast.forecasting import tables
from steadycast.models.batch import Batch
from steadycast.models.fit import Fit
from steadycast.models.fitted import Fitted
from steadycast.models.inputs import future_for
from steadycast.models.model import Model
from steadycast.models.replay import Windows
from steadycast.parallel import run_pieces
from steadycast.settings import check_levels
from steadycast.wording import count

Outcome = TypeVar("Outcome")

_TABLES = {
    "summary": tables.summary_rows,
    "coefficients": tables.coefficient_rows,
    "residuals": tables.residual_rows,
    "shocks": tables.shock_rows,
}


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Fits:
    """One fit for each series, as `steadycast.fit` returns them. `fits[id]` gives one `Fit`.

    Tables come in the caller's frame type, and are made when they are first asked for.
    """

    model: Model
    panel: Panel
    pieces: tuple[tuple[Ints, Fitted], ...]  # series of the panel in rising order, and their fits
    failed: pl.DataFrame
    threads: int | None = None

    def map(self, work: Callable[[Fitted, Batch], Outcome]) -> list[Outcome]:
        """Return `work(fitted, batch)` for each piece, using all threads."""
        return run_pieces(lambda p: work(p[1], self._batch(p[0])), self.pieces, self.threads)

    def _batch(self, series: Ints) -> Batch:
        stops = self.panel.lengths[series]
        return Windows(self.panel, series, np.zeros_like(series), stops).batch()

    def table(self, name: str) -> pl.DataFrame:
        """Return "summary", "coefficients", "residuals" or "shocks" as a Polars table."""
        table = tables.join_rows(self.panel, self.map(_TABLES[name]))
        return table.cast(dict.fromkeys("pdqPDQ", pl.Int64)) if name == "summary" else table

    @cached_property
    def summary(self) -> Any:
        """A row for each series: its model's form, its criteria, and any regressors `dropped`."""
        return self.panel.export(self.table("summary"))

    @cached_property
    def coefficients(self) -> Any:
        """A row for each coefficient: `term`, `estimate` and `se`."""
        return self.panel.export(self.table("coefficients"))

    @cached_property
    def residuals(self) -> Any:
        """A row for each period: `actual`, `fitted`, and the `residual` on the fitted scale."""
        return self.panel.export(self.table("residuals"))

    @cached_property
    def shocks(self) -> Any:
        """A row for each shock that a robust model fitted around: its time, `kind` and `size`."""
        return self.panel.export(self.table("shocks"))

    @property
    def failures(self) -> Any:
        """The series that could not be fitted, each with its `error`."""
        return self.panel.export(self.failed)

    def forecast(self, horizon: int, level: Any = (80, 95), future: Any = None) -> Any:
        """Forecast every fitted series; `steadycast.forecast` describes the arguments."""
        forecasts = self.forecasts(horizon, level, future)
        if len(forecasts.failures) + len(self.panel.problems) > self.failed.height:
            self.panel.report_failures(forecasts.failures)
        return self.panel.export(forecasts.table())

    def forecasts(self, horizon: int, level: Any, future: Any) -> tables.ForecastTable:
        """Return the forecasts before they become a frame, with the series that failed."""
        forecasts = empty_forecasts(self.model, self.panel, horizon, level, future)
        self.map(forecasts.add)
        return forecasts

    def __len__(self) -> int:
        return len(self.panel) - self.failed.height

    def __iter__(self) -> Iterator[Any]:
        """Yield the id of each fitted series."""
        series = np.concatenate([series[fitted.ok] for series, fitted in self.pieces])
        keys = [ids[series].tolist() for ids in self.panel.ids] or [[self.panel.target_name]]
        return iter(keys[0] if len(keys) == 1 else zip(*keys, strict=True))

    def __getitem__(self, key: Any) -> Fit:
        """Return the fit of the series with this id. Without ids, any key will do."""
        return self.at(self.panel.index(key) if self.panel.ids else 0)

    def at(self, index: int) -> Fit:
        """Return the fit of the series at this index of the panel."""
        reason = self.panel.problems.get(index)
        for series, fitted in self.pieces:
            if len(series) and series[0] <= index <= series[-1] and reason is None:
                one = np.searchsorted(series, [index])
                if not (reason := fitted.failure[one[0]]):
                    return Fit(fitted.take(one), self._batch(series[one]))
        raise InputError(f"Series {self.panel.label(index)!r} has no fit: {reason}.")

    def __repr__(self) -> str:
        failed = f", {self.failed.height:,} failed" if self.failed.height else ""
        return f"<Fits of {self.model!r} to {count(len(self), 'series')}{failed}>"


def empty_forecasts(
    model: Model, panel: Panel, horizon: int, level: Any, future: Any
) -> tables.ForecastTable:
    """Check what a forecast was asked for, before any work is done, and make room for it."""
    horizon, levels = check_horizon(horizon), check_levels(level)
    tables.check_forecast_size(panel, horizon)
    return tables.ForecastTable(panel, horizon, levels, future_for(model, panel, future, horizon))
