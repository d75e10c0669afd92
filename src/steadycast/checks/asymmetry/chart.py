"""How a series answers the rises and the falls of its driver."""

from collections.abc import Callable

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from steadycast.charts.figure import Chart, new_chart, shorten
from steadycast.charts.marks import actuals, band, dots, guide, line, look_of
from steadycast.charts.style import BLUE, GREY, INK, RED


def asymmetry_chart(
    times: pl.Series,
    points: pl.DataFrame,
    rows: Callable[[str], pl.DataFrame],
    label: str,
    target: str,
    driver: str,
) -> Chart:
    """Draw the series, the naive view of its changes, the hinge fit and the responses.

    `points` holds `y`, its `baseline`, `dy`, `dx` and the partial `effect` at each of the `times`;
    `rows` returns the series' rows of a table of the result.
    """
    prefix = "" if label == target else f"{shorten(label)}: "
    target, driver = shorten(target), shorten(driver)
    with new_chart(0) as chart:
        returns = points["baseline"].is_finite().any()
        axes = chart.panel(
            f"{prefix}{target}{' and its' if returns else ', which returns to no'} baseline"
        )
        actuals(axes, times, points["y"], "")
        if returns:
            line(axes, times, points["baseline"], label="Baseline", **look_of(1))
        naive = chart.panel(f"Raw changes in {target}")
        fit = chart.panel(f"Immediate effect on {target}, all else held equal")
        for axes, column in ((naive, "dy"), (fit, "effect")):
            dots(axes, points["dx"], points[column], color=GREY, alpha=0.4)
            axes.set_xlabel(f"Change in {driver}")
        x = np.array([points["dx"].min(), 0, points["dx"].max()])
        fall, rise = rows("summary")["mean_after_fall", "mean_after_rise"].row(0)
        label = "Mean after falls and after rises"
        naive.plot([x[0], 0, 0, 0, x[2]], [fall, fall, np.nan, rise, rise], color=INK, label=label)
        slopes = dict(rows("effects")["term", "estimate"].rows())
        fit.plot(x, x * [slopes["down"], 0, slopes["up"]], label="Separate slopes")
        # The symmetric fit has its own constant, which makes it pass through the points' mean.
        dx, effect = points["dx", "effect"].drop_nans().mean().row(0)
        fit.plot(x, effect + slopes["symmetric"] * (x - dx), label="Symmetric fit", **look_of(1))
        for axes in (naive, fit):
            guide(axes, x=0.0, y=0.0)
        _draw_response(
            chart.panel(f"Response to a lasting unit move in {driver}"), rows("response")
        )
    return chart


def _draw_response(axes: Axes, response: pl.DataFrame) -> None:
    lag = response["lag"]
    line(axes, lag, response["up"], color=BLUE, marker="^", label="Rise")
    line(axes, lag, -response["down"], color=RED, marker="v", label="Fall")
    line(axes, lag, response["difference"], color=INK, linestyle="--", label="Sum (0 if symmetric)")
    band(axes, lag, response["lo"], response["hi"], color=GREY, label="95% interval")
    guide(axes, y=0.0)
    axes.set_xlabel("Periods after the move")
