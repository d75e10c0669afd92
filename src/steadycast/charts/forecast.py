"""The forecast with its intervals, after the history that led to it."""

import polars as pl
from matplotlib.axes import Axes

from steadycast.charts.figure import Chart, new_chart
from steadycast.charts.marks import band, line
from steadycast.charts.style import BLUE, COLOURS, DASHES, INK

# The history shown is cut to this many horizons, so that the forecast stays wide enough to read.
_HORIZONS_SHOWN = 5
_FEWEST_SHOWN = 60
_MOST_SCENARIOS, _MOST_SHADED = 12, 3  # more lines, or bands, than this cannot be told apart


def forecast_chart(
    times: pl.Series, values: pl.Series, forecast: pl.DataFrame, title: str, by: str | None = None
) -> Chart:
    """Draw one series' recent history, then its rows of the forecast table.

    The table's time column is the one with the same name as `times`. `by` is its column of
    scenarios, if it has one.
    """
    shown = max(_FEWEST_SHOWN, _HORIZONS_SHOWN * forecast[times.name].n_unique())
    if by is not None:
        shown //= 2  # Several lines need more room.
    with new_chart(height=2.8) as chart:
        (axes,) = chart.axes
        axes.set_title(title)
        if len(times):
            look = {"color": INK, "linewidth": 1.1, "label": "Actual"}
            line(axes, times.tail(shown), values.tail(shown), **look)
        if by is None:
            line(axes, forecast[times.name], forecast["forecast"], color=BLUE, label="Forecast")
            draw_intervals(axes, forecast[times.name], forecast)
        else:
            _draw_scenarios(axes, forecast.partition_by(by), times.name, by)
    return chart


def _draw_scenarios(axes: Axes, scenarios: list[pl.DataFrame], time: str, by: str) -> None:
    """Draw a line for each scenario, and of a few, the narrowest interval too."""
    level = min(_levels(scenarios[0]), key=float, default=None)
    remarks = [axes.get_title("left")]
    if len(scenarios) > _MOST_SCENARIOS:
        remarks.append(f"the first {_MOST_SCENARIOS} of {len(scenarios)} scenarios")
    if shaded := level is not None and len(scenarios) <= _MOST_SHADED:
        remarks.append(f"with {level}% intervals")
    axes.set_title(", ".join(remarks))
    for i, rows in enumerate(scenarios[:_MOST_SCENARIOS]):
        colour, dashes = COLOURS[i % len(COLOURS)], DASHES[i % len(DASHES)]
        line(axes, rows[time], rows["forecast"], color=colour, linestyle=dashes, label=rows[by][0])
        if shaded:
            band(axes, rows[time], rows[f"lo_{level}"], rows[f"hi_{level}"], color=colour)


def _levels(table: pl.DataFrame) -> list[str]:
    return [name.removeprefix("lo_") for name in table.select(pl.col(r"^lo_[\d.]+$")).columns]


def draw_intervals(axes: Axes, times: pl.Series, table: pl.DataFrame) -> None:
    """Shade each pair of `lo_` and `hi_` columns, the narrower intervals darker."""
    for rank, level in enumerate(sorted(_levels(table), key=float, reverse=True)):
        lo, hi = table[f"lo_{level}"], table[f"hi_{level}"]
        band(axes, times, lo, hi, alpha=min(0.14 + 0.1 * rank, 0.5), label=f"{level}% interval")
