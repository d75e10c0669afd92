"""The chart of one series' forecast."""

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from steadycast.charts.forecast import forecast_chart
from steadycast.core.panel import TIME, Panel
from steadycast.result import rows_of


def plot_forecast(panel: Panel, forecasts: pl.DataFrame, series: int) -> Figure:
    """Draw the series at this index of the panel, and its rows of the forecast table."""
    values = panel.values[panel.offsets[series] : panel.offsets[series + 1]]
    columns = {TIME: np.arange(len(values)), "actual": values}
    history = panel.table(np.full(len(values), series), columns)
    rows = rows_of(panel, forecasts, series)
    return forecast_chart(history[panel.time_name], history["actual"], rows, panel.label(series))
