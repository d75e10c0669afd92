"""How a series answers the rises and the falls of its driver."""

from collections.abc import Callable

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from steadycast.charts.figure import Chart, new_chart, shorten
from steadycast.charts.marks import band, dots, guide, line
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
    target, driver = (shorten(name, 18) for name in (target, driver))
    with new_chart(4, height=1.7) as chart:
        history, naive, fit, response = chart.axes
        history.set_title(f"{prefix}{target}, which returns to no baseline")
        line(history, times, points["y"], color=INK, linewidth=0.9)
        if points["baseline"].is_finite().any():
            history.set_title(f"{prefix}{target} and its baseline")
            line(history, times, points["baseline"], color=RED, linestyle="--", label="Baseline")
        naive.set_title(f"Raw changes in {target}")
        _draw_changes(naive, points, rows("summary").row(0, named=True))
        fit.set_title(f"Immediate effect on {target}, all else held equal")
        _draw_fit(fit, points, dict(rows("effects").select("term", "estimate").rows()))
        for axes in (naive, fit):
            axes.set_xlabel(f"Change in {driver}")
            guide(axes, x=0.0, y=0.0)
        response.set_title(f"Response to a lasting unit move in {driver}")
        _draw_response(response, rows("response"))
    return chart


def _draw_changes(axes: Axes, points: pl.DataFrame, summary: dict[str, float]) -> None:
    dots(axes, points["dx"], points["dy"], color=GREY, alpha=0.4)
    lowest, highest = np.nanmin(points["dx"].to_numpy()), np.nanmax(points["dx"].to_numpy())
    means = [summary["mean_after_fall"]] * 2 + [np.nan] + [summary["mean_after_rise"]] * 2
    label = "Mean after falls and after rises"
    axes.plot([lowest, 0, 0, 0, highest], means, color=INK, linewidth=2, label=label)


def _draw_fit(axes: Axes, points: pl.DataFrame, slopes: dict[str, float]) -> None:
    dots(axes, points["dx"], points["effect"], color=GREY, alpha=0.4)
    x = np.array([np.nanmin(points["dx"].to_numpy()), 0, np.nanmax(points["dx"].to_numpy())])
    hinge = x * [slopes["down"], 0, slopes["up"]]
    axes.plot(x, hinge, color=BLUE, linewidth=2, label="Separate slopes")
    # The symmetric fit has its own constant, which makes it pass through the mean of the points.
    centre = points.select("dx", "effect").drop_nans().mean().row(0)
    straight = centre[1] + slopes["symmetric"] * (x - centre[0])
    axes.plot(x, straight, color=RED, linestyle="--", linewidth=2, label="Symmetric fit")


def _draw_response(axes: Axes, response: pl.DataFrame) -> None:
    lag = response["lag"]
    line(axes, lag, response["up"], color=BLUE, marker="^", label="Rise")
    line(axes, lag, -response["down"], color=RED, marker="v", label="Fall")
    line(axes, lag, response["difference"], color=INK, linestyle="--", label="Sum (0 if symmetric)")
    band(axes, lag, response["lo"], response["hi"], color=GREY, label="95% interval")
    guide(axes, y=0.0)
    axes.set_xlabel("Periods after the move")
