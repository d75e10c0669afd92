"""The chart of one series' forecast."""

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
from steadycast.result import rows_of, series_to_draw

_TITLES = {"horizon": "total over the horizon", "cumulative": "running total"} | {
    key: f"total by {period.noun}" for key, period in PERIODS.items()
}


def plot_forecast(panel: Panel, forecasts: pl.DataFrame, series: int) -> Figure:
    """Draw the series at this index of the panel, and its rows of the forecast table."""
    times, values = _history(panel, series)
    return forecast_chart(times, values, rows_of(panel, forecasts, series), panel.label(series))


def plot_forecasts(forecasts: Forecasts, table: pl.DataFrame, key: Any = None) -> Figure:
    """Draw the series with this id: by default a hierarchy's total, or else the first."""
    panel, request = forecasts.panel, forecasts.request
    series = len(panel) - 1
    if key is not None or request.hierarchy is None:
        series = series_to_draw(panel, forecasts.failed, key)
    (times, values), title = _history(panel, series), panel.label(series)
    rows = rows_of(panel, table, series)
    if request.total_by:
        times, values = _past_totals(panel, series, request)
        title += f": {_TITLES[request.total_by]}"
    return forecast_chart(times, values, rows, title, SCENARIO if forecasts.named else None)


def _history(panel: Panel, series: int) -> tuple[pl.Series, pl.Series]:
    values = panel.values[panel.offsets[series] : panel.offsets[series + 1]]
    times = panel.calendar.times(np.full(len(values), series), np.arange(len(values)))
    return times.alias(panel.time_name), pl.Series(values, nan_to_null=True)


def _past_totals(panel: Panel, series: int, request: Request) -> tuple[pl.Series, pl.Series]:
    """Sum the history as the forecast is summed. A total with a gap is a gap."""
    times, values = _history(panel, series)
    if request.total_by == "cumulative":
        return times.clear(), values.clear()
    positions = np.arange(-1, len(times) + 1)
    if request.total_by in PERIODS:
        owners = np.full(len(positions), series)
        around = periods_of(panel.calendar, owners, positions, PERIODS[request.total_by])
    else:
        around = (positions - len(times)) // request.horizon
    before, spans, after = around[0], around[1:-1], around[-1]
    whole = (spans != before) & (spans != after)
    rows = pl.DataFrame({"span": spans, "time": times, "value": values.fill_null(np.nan)})
    totals = rows.filter(whole).group_by("span", maintain_order=True)
    sums = totals.agg(pl.col("time").first(), pl.col("value").sum().fill_nan(None))
    return sums["time"].alias(times.name), sums["value"]
