"""The parts of a series and of its forecasts."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from steadycast.arrays import ROUNDING, Floats
from steadycast.charts.figure import Chart, new_chart, shorten
from steadycast.charts.marks import band, guide, line
from steadycast.charts.style import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, RED, SKY
from steadycast.explanation.verdict import DIGITS, signed
from steadycast.wording import number

# A date's name, its row of the components, and its contributions by regressor.
OneDate = tuple[str, Mapping[str, Any], Mapping[str, float]]

_COLOURS = {
    "seasonal": GREEN,
    "transitory": PURPLE,
    "shocks": RED,
    "irregular": GREY,
    "other": GREY,
}
_REGRESSOR_COLOURS = (ORANGE, SKY, RED, BLUE)
_REST = "#B9BFC7"
# The regressors that a waterfall has room for, in a panel and in a chart of its own.
_PANEL_BARS, _MOST_BARS = 6, 16
_LABEL = 18  # characters
_LEVEL = pl.col("trend").fill_null(0.0) + pl.col("base").fill_null(0.0)


def explanation_chart(
    label: str,
    times: pl.Series,
    actual: pl.Series,
    history: pl.DataFrame,
    components: pl.DataFrame,
    contributions: pl.DataFrame,
    date: OneDate,
) -> Chart:
    """Draw one series with its trend, each other part, the forecast's stack and a waterfall.

    The tables' time column has the name of `times`. `history` may have no rows; beside its own
    columns it has `shifts`, the level shifts among the shocks.
    """
    time = times.name
    rounding = ROUNDING * np.nanmax(actual.abs().to_numpy())
    names = ("seasonal", "regressors", "transitory", "shocks", "irregular")
    shown = [name for name in names if (history[name].abs() > rounding).any()]
    ahead = _layers(components, contributions, time) if components.height > 1 else {}
    with new_chart(2 + len(shown) + bool(ahead), height=1.6) as chart:
        overview, *panels, last = chart.axes
        overview.set_title(label)
        line(overview, times, actual, color=INK, linewidth=1, label="Actual")
        line(overview, components[time], components["forecast"], color=BLUE, label="Forecast")
        # Without its shifts, the trend would float beside the data.
        past = history.select(time, level=_LEVEL + pl.col("shifts").fill_null(0.0))
        both = pl.concat([past, components.select(time, level=_LEVEL)])
        level = _level_name(date[1])
        shifted = f"{level} + level shifts" if history["shifts"].abs().sum() else level
        line(overview, both[time], both["level"], color=RED, label=shifted)
        for axes, name in zip(panels, shown, strict=False):
            axes.set_title(name.capitalize())
            axes.set_xlim(overview.get_xlim())
            line(axes, history[time], history[name], color=_COLOURS.get(name, ORANGE), linewidth=1)
            if name not in ("shocks", "irregular"):
                line(axes, components[time], components[name], color=BLUE, linewidth=1)
            guide(axes, y=0.0)
        if ahead:
            panels[-1].set_title(f"What the forecast adds to {level.lower()}")
            _draw_stack(panels[-1], components[time], ahead)
        _draw_waterfall(last, date, _PANEL_BARS)
    return chart


def waterfall_chart(date: OneDate) -> Chart:
    """Draw the steps from the trend to one forecast."""
    with new_chart(height=1.4 + 0.2 * min(len(date[2]), _MOST_BARS)) as chart:
        _draw_waterfall(chart.axes[0], date, _MOST_BARS)
    return chart


def _level_name(components: Mapping[str, Any]) -> str:
    return "Trend + base" if components["base"] else "Trend"


def _layers(
    components: pl.DataFrame, contributions: pl.DataFrame, time: str
) -> dict[str, tuple[str, Floats]]:
    """Return the colour and values of each layer: the components, then the main regressors."""
    layers = {
        name.capitalize(): (_COLOURS[name], components[name].to_numpy())
        for name in ("seasonal", "transitory", "other")
        if components[name].abs().sum()
    }
    sizes = contributions.group_by("regressor").agg(pl.col("value").abs().sum())
    ranked = sizes.sort("value", "regressor", descending=True)["regressor"]
    rest = components["regressors"].fill_null(0.0).to_numpy()
    for name, colour in zip(ranked, _REGRESSOR_COLOURS, strict=False):
        own = contributions.filter(regressor=name)
        values = components[time].replace_strict(own[time], own["value"], default=0.0).to_numpy()
        layers[f"{name} (regressor)" if name in layers else name] = colour, values
        rest = rest - values
    if len(ranked) > len(_REGRESSOR_COLOURS):
        layers["Other regressors"] = _REST, rest
    return layers


def _draw_stack(axes: Axes, times: pl.Series, layers: dict[str, tuple[str, Floats]]) -> None:
    """Stack what adds to the forecast above zero, and what takes from it below."""
    above = below = np.zeros(len(times))
    for name, (colour, values) in layers.items():
        up, down = values.clip(min=0), values.clip(max=0)
        look = {"color": colour, "alpha": 0.85, "step": "mid"}
        band(axes, times, above, above + up, label=shorten(name, _LABEL), **look)
        band(axes, times, below + down, below, **look)
        above, below = above + up, below + down
    if len(layers) > 1:
        line(axes, times, above + below, color=INK, linewidth=1, label="Sum")
    guide(axes, y=0.0)


def _draw_waterfall(axes: Axes, date: OneDate, most: int) -> None:
    when, components, contributions = date
    credited = list(contributions.items())
    if len(credited) > most:
        credited[most - 1 :] = [("other regressors", sum(v for _, v in credited[most - 1 :]))]
    parts = [(name.capitalize(), components[name]) for name in ("seasonal", "transitory", "other")]
    least = ROUNDING * abs(components["forecast"])
    steps = [(shorten(name, _LABEL), v) for name, v in parts + credited if v and abs(v) > least]
    level = (components["trend"] or 0.0) + (components["base"] or 0.0)
    moves = np.array([value for _, value in steps])
    ends, rows = level + np.append(0.0, moves.cumsum()), np.arange(len(steps) + 2)

    axes.set_title(f"The forecast for {when}")
    colours = [BLUE if move > 0 else RED for move in moves]
    axes.barh(rows[1:-1], moves, left=ends[:-1], color=colours)
    axes.vlines(ends, rows[:-1], rows[1:], color=GREY, linewidth=1, zorder=0)
    # The two totals are points: bars from zero would leave the steps too small to see.
    axes.plot(ends[[0, -1]], rows[[0, -1]], "D", color=INK)
    texts = [number(level, DIGITS), *map(signed, moves), number(ends[-1], DIGITS)]
    rights = [level, *np.maximum(ends[:-1], ends[1:]), ends[-1]]
    for row, (text, right) in enumerate(zip(texts, rights, strict=True)):
        axes.text(right, row, f"   {text}", va="center", size="small")
    axes.use_sticky_edges = False
    axes.margins(x=0.15, y=1 / len(rows))
    axes.invert_yaxis()
    axes.set_yticks(rows, [_level_name(components), *(name for name, _ in steps), "Forecast"])
    axes.grid(False)
