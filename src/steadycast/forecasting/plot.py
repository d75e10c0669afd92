"""The chart of one series' forecast."""

from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from steadycast.charts.forecast import forecast_chart
from steadycast.core.panel import Panel
from steadycast.forecasting.forecasts import Forecasts
from steadycast.forecasting.request import Request
from steadycast.forecasting.spans import PERIODS, periods_of
from steadycast.io.future import SCENARIO
from steadycast.result import rows_of, series_to_draw, times_of

_TITLES = {"horizon": "total over the horizon", "cumulative": "running total"} | {
    key: f"total by {period.noun}" for key, period in PERIODS.items()
}


def plot_forecast(panel: Panel, forecasts: pl.DataFrame, series: int) -> Figure:
    """Draw the series at this index of the panel, and its rows of the forecast table."""
    rows = rows_of(panel, forecasts, series)
    return forecast_chart(*history_of(panel, series), rows, panel.label(series))


def plot_forecasts(forecasts: Forecasts, table: pl.DataFrame, key: Any = None) -> Figure:
    """Draw the series with this id: by default a hierarchy's total, or else the first."""
    panel, request = forecasts.panel, forecasts.request
    series = len(panel) - 1
    if key is not None or request.hierarchy is None:
        series = series_to_draw(panel, forecasts.failed, key)
    history, title = history_of(panel, series), panel.label(series)
    if request.total_by:
        history = _past_totals(panel, series, request, *history)
        title += f": {_TITLES[request.total_by]}"
    rows = rows_of(panel, table, series)
    return forecast_chart(*history, rows, title, SCENARIO if forecasts.named else None)


def history_of(panel: Panel, series: int) -> tuple[pl.Series, pl.Series]:
    """Return one series' times and values."""
    values = panel.values[panel.offsets[series] : panel.offsets[series + 1]]
    times = times_of(panel, series, np.arange(len(values)))
    return times.alias(panel.time_name), pl.Series(values, nan_to_null=True)


def _past_totals(
    panel: Panel, series: int, request: Request, times: pl.Series, values: pl.Series
) -> tuple[pl.Series, pl.Series]:
    """Sum the history as the forecast is summed. A total with a gap is a gap."""
    if request.total_by == "cumulative":
        return times.clear(), values.clear()
    positions = np.arange(-1, len(times) + 1)
    spans = (positions - len(times)) // request.horizon
    if period := PERIODS.get(request.total_by):
        spans = periods_of(panel.calendar, np.full_like(positions, series), positions, period)
    edges = np.flatnonzero(np.diff(spans))  # of the spans that the history holds whole
    sums = [values.to_numpy()[first:stop].sum() for first, stop in pairwise(edges)]
    return times[edges[:-1]], pl.Series(np.array(sums), nan_to_null=True)
