"""The forecast with its intervals, after the history that led to it."""

import polars as pl
from matplotlib.axes import Axes

from steadycast.charts.figure import Chart, new_chart
from steadycast.charts.marks import band, line
from steadycast.charts.style import BLUE, INK

# The history shown is cut to this many horizons, so that the forecast stays wide enough to read.
_HORIZONS_SHOWN = 5
_FEWEST_SHOWN = 60


def forecast_chart(
    times: pl.Series, values: pl.Series, forecast: pl.DataFrame, title: str
) -> Chart:
    """Draw one series' recent history, then its rows of the forecast table.

    The table's time column is the one with the same name as `times`.
    """
    shown = max(_FEWEST_SHOWN, _HORIZONS_SHOWN * forecast.height)
    with new_chart(height=2.8) as chart:
        (axes,) = chart.axes
        axes.set_title(title)
        line(axes, times.tail(shown), values.tail(shown), color=INK, linewidth=1.1, label="Actual")
        line(axes, forecast[times.name], forecast["forecast"], color=BLUE, label="Forecast")
        draw_intervals(axes, forecast[times.name], forecast)
    return chart


def draw_intervals(axes: Axes, times: pl.Series, table: pl.DataFrame) -> None:
    """Shade each pair of `lo_` and `hi_` columns, the narrower intervals darker."""
    levels = [name[3:] for name in table.select(pl.col(r"^lo_[\d.]+$")).columns]
    for rank, level in enumerate(sorted(levels, key=float, reverse=True)):
        lo, hi = table[f"lo_{level}"], table[f"hi_{level}"]
        band(axes, times, lo, hi, alpha=min(0.14 + 0.1 * rank, 0.5), label=f"{level}% interval")
