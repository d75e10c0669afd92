"""The forecast with its intervals, after the history that led to it."""

import polars as pl

from steadycast.charts.figure import Chart, new_chart
from steadycast.charts.marks import actuals, band, line, look_of
from steadycast.charts.style import TALL
from steadycast.charts.thinning import rows_shown

_MOST_SCENARIOS, _MOST_SHADED = 12, 3  # more lines, or bands, than this cannot be told apart


def forecast_chart(
    times: pl.Series, values: pl.Series, forecast: pl.DataFrame, title: str, by: str | None = None
) -> Chart:
    """Draw one series' recent history, then its rows of the forecast table.

    The table's time column is the one with the same name as `times`. `by` is its column of
    scenarios, if it has one: each gets a line, and if they are few, the narrowest interval too.
    """
    lows = forecast.select(pl.col(r"^lo_[\d.]+$")).columns
    levels = sorted((name.removeprefix("lo_") for name in lows), key=float)
    shown, plans = rows_shown(forecast[times.name].n_unique()), [forecast]
    if by is not None:
        plans, shown = forecast.partition_by(by), shown // 2  # Several lines need more room.
        levels = levels[:1] if len(plans) <= _MOST_SHADED else []
        if len(plans) > _MOST_SCENARIOS:
            title += f", the first {_MOST_SCENARIOS} of {len(plans)} scenarios"
        if levels:
            title += f", with {levels[0]}% intervals"
    with new_chart(0, height=TALL) as chart:
        axes = chart.panel(title)
        if len(times):
            actuals(axes, times.tail(shown), values.tail(shown))
        for place, rows in enumerate(plans[:_MOST_SCENARIOS]):
            look, ahead = look_of(place), rows[times.name]
            line(axes, ahead, rows["forecast"], label=rows[by][0] if by else "Forecast", **look)
            for rank, level in enumerate(reversed(levels), 1):
                band(
                    axes,
                    ahead,
                    rows[f"lo_{level}"],
                    rows[f"hi_{level}"],
                    color=look["color"],
                    alpha=_DARKEST * rank / (len(levels) + 1),
                    label="" if by else f"{level}% interval",
                )
    return chart


_DARKEST = 0.36  # The narrower intervals are shaded darker, up to nearly this.
