"""The path of a model's fits as data arrive."""

from collections.abc import Mapping, Sequence
from itertools import cycle

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from steadycast.arrays import Ints
from steadycast.charts.figure import Chart, new_chart, shorten
from steadycast.charts.marks import guide, line, look_of
from steadycast.charts.style import COLOURS, DASHES, GREY
from steadycast.charts.thinning import as_array
from steadycast.checks.stability.check import Stability
from steadycast.checks.stability.measures import SETTLED
from steadycast.checks.stability.path import Path
from steadycast.checks.terms import alike_terms
from steadycast.core.forecaster import Can
from steadycast.core.windows import Windows
from steadycast.result import times_of
from steadycast.wording import count

_MOST_MODELS = 3  # whose weights and coefficients are drawn
_MOST_TERMS, _MOST_SHOCKS = 10, 60
_SMOOTHING = 8  # errors are averaged over this fraction of the origins


def stability_chart(result: Stability, series: int) -> Chart:
    """Draw each model's weights and coefficients, its distance from the final fit and its error."""
    paths = {
        name: path.take(np.flatnonzero(path.series == series))
        for name, path in result.paths.items()
    }
    stops = next(iter(paths.values())).stops
    times = times_of(result.panel, series, stops - 1)
    settles = any(np.isfinite(path.distance).any() for path in paths.values())
    with new_chart(0) as chart:
        for name, path in list(paths.items())[:_MOST_MODELS]:
            owner = name
            if member := result.members.get(name):
                owner, axes = (
                    f"{name}'s {member} member",
                    chart.panel(f"Weights of {name}'s members"),
                )
                held = [each for each in path.weights.names if (path.weights[each] > 0).any()]
                for place, each in enumerate(held):
                    line(
                        axes, times, np.nan_to_num(path.weights[each]), label=each, **look_of(place)
                    )
            for kind, terms in alike_terms([path.coefficients], result.truth).items():
                draw_terms(chart.panel(f"{kind} of {owner}"), times, [path], terms, result.truth)
        what = "distance from the final fit" if settles else "revisions of the next forecast"
        axes = chart.panel(f"{shorten(result.panel.label(series))}: {what}")
        for place, (name, path) in enumerate(paths.items()):
            line(
                axes,
                times,
                path.distance if settles else path.revision,
                label=name,
                **look_of(place),
            )
        if settles:
            axes.set_ylabel("Residual sd")
            guide(axes, y=SETTLED, label="Settled below")
            axes.set_ylim(0, np.clip(axes.get_ylim()[1], 2 * SETTLED, 2))  # Early fits can be wild.
        draw_errors(chart, times, paths)
        shocks = _shocks(result, series)
        mark_shocks(chart.axes, times_of(result.panel, series, shocks[shocks >= stops[0] - 1]))
    return chart


def _shocks(result: Stability, series: int) -> Ints:
    """Find the shocks that a robust fit would. They explain the path of a plain one."""
    finder = next(iter(result.models.values())).parametric
    if Can.VARIANTS not in finder.can:
        return np.zeros(0, dtype=np.int64)
    whole = Windows.whole(result.panel)
    shocks = finder.around_shocks().learn(whole[whole.series == series].batch()).shocks
    return shocks.positions[shocks.kinds != 0]


def draw_terms(
    axes: Axes, times: pl.Series, paths: list[Path], terms: list[str], truth: Mapping[str, float]
) -> None:
    """Draw each term along each path, with a gap where it is absent, and any true value."""
    for name, colour in zip(terms[: max(_MOST_TERMS, len(truth))], cycle(COLOURS)):
        for path, dashes in zip(paths, DASHES, strict=False):
            look = {"color": colour, "linestyle": dashes, "linewidth": 1, "markersize": 2}
            line(
                axes, times, path.coefficients[name], label=name if path is paths[0] else "", **look
            )
        if name in truth:
            axes.axhline(truth[name], color=colour, linewidth=4, alpha=0.25, label="True value")
    guide(axes, y=0.0)


def draw_errors(chart: Chart, times: pl.Series, paths: Mapping[str, Path]) -> None:
    """Add a panel with the running mean size of each path's errors."""
    span = max(len(times) // _SMOOTHING, 1)
    axes = chart.panel(f"One-step mean absolute error over the last {count(span, 'origin')}")
    for place, (name, path) in enumerate(paths.items()):
        errors = pl.Series(np.abs(path.actual - path.forecast), nan_to_null=True)
        means = errors.rolling_mean(span, min_samples=(span + 1) // 2)
        line(axes, times, means, label=name, **look_of(place))
    axes.set_ylim(bottom=0)


def mark_shocks(panels: Sequence[Axes], times: pl.Series) -> None:
    """Give panels one stretch of time, with a line through them at each of the latest shocks."""
    places = as_array(times.tail(_MOST_SHOCKS))
    for axes in panels:
        axes.sharex(panels[0])
        if len(places):
            name, across = "Shock" if axes is panels[0] else "", axes.get_xaxis_transform()
            axes.vlines(places, 0, 1, GREY, ":", label=name, transform=across, linewidth=1)
