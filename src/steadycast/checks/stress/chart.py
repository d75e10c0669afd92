"""A model's fit with and without added shocks."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from steadycast.arrays import Floats
from steadycast.charts.figure import Chart, new_chart, shorten
from steadycast.charts.marks import dots, guide, line
from steadycast.charts.style import BLUE, COLOURS, INK, RED
from steadycast.checks.stability.chart import SMOOTHING, mark_shocks, mark_truth
from steadycast.checks.stress.paths import Paths
from steadycast.checks.terms import is_constant
from steadycast.core.panel import Panel

_WAYS = {False: ("Plain", RED, "s"), True: ("Robust", BLUE, "o")}
_DASHES = {"clean": "-", "shocked": "--"}
_MOST_TERMS = 8


def stress_chart(
    panel: Panel,
    shocked: Floats,
    paths: Paths,
    truth: Mapping[str, float],
    terms: pl.DataFrame,
    repeats: pl.DataFrame,
    member: str | None,
) -> Chart:
    """Draw a panel of one series with the shocks of one repeat, and its fits as the rows arrive.

    Below them are the final coefficients and the damage, over all repeats. In a blend, the
    coefficients are those of `member`.
    """
    # A constant is in the data's units, and would flatten the other coefficients.
    others = terms.filter(pl.col("term") != "intercept")
    terms = terms if others.is_empty() else others
    ways, followed = list(dict.fromkeys(robust for robust, _ in paths)), _followed(paths, truth)
    n_paths, n_terms = len(ways) if followed else 0, len(ways) if terms.height else 0
    times = panel.calendar.times(np.zeros(len(shocked), dtype=np.int64), np.arange(len(shocked)))
    fit = f"{member} member" if member else "fit"
    hit = np.abs(shocked - panel.values) > 0
    with new_chart(3 + n_paths + n_terms, height=1.6) as chart:
        series, *rolling, errors = over_time = chart.axes[: 2 + n_paths]
        series.set_title(f"{shorten(panel.label(0))} and the shocks of one repeat")
        line(series, times, panel.values, color=INK, linewidth=0.9)
        dots(series, times, np.where(hit, shocked, np.nan), color=RED, label="Shock")
        for axes, robust in zip(rolling, ways, strict=False):
            axes.set_title(f"{_WAYS[robust][0]} {fit} as rows arrive: clean, and shocked (dashed)")
            _draw_paths(axes, times, paths, robust, followed, truth)
        _draw_errors(errors, times, paths)
        mark_shocks(over_time[1:], times.filter(hit))
        for axes in over_time:
            axes.set_xlim(series.get_xlim())
        _draw_finals(chart.axes[len(over_time) : -1], ways, terms, fit)
        _draw_damage(chart.axes[-1], ways, repeats)
    return chart


def _followed(paths: Paths, truth: Mapping[str, float]) -> list[str]:
    """Choose the terms to draw: those with a true value, then the most often chosen."""
    chosen: Counter[str] = Counter()
    for path in paths.values():
        times = (~np.isnan(path.coefficients.values)).sum(axis=0).tolist()
        chosen.update(dict(zip(path.coefficients.names, times, strict=True)))
    common = [name for name, _ in chosen.most_common()]
    names = [*truth, *(name for name in common if not is_constant(name))] or common
    return list(dict.fromkeys(names))[: max(len(COLOURS), len(truth))]


def _draw_paths(
    axes: Axes,
    times: pl.Series,
    paths: Paths,
    robust: bool,
    names: list[str],
    truth: Mapping[str, float],
) -> None:
    for place, name in enumerate(names):
        colour = COLOURS[place % len(COLOURS)]
        for data, dashes in _DASHES.items():
            path = paths[robust, data]
            columns = dict(zip(path.coefficients.names, path.coefficients.values.T, strict=True))
            values = columns.get(name, np.full(len(path.stops), np.nan))
            look = {"color": colour, "linestyle": dashes, "linewidth": 1.1, "markersize": 2}
            line(axes, times[path.stops - 1], values, label=name if data == "clean" else "", **look)
        mark_truth(axes, truth, name, colour)
    guide(axes, y=0.0)


def _draw_errors(axes: Axes, times: pl.Series, paths: Paths) -> None:
    for (robust, data), path in paths.items():
        span = max(len(path.stops) // SMOOTHING, 1)
        errors = pl.Series(np.abs(path.actual - path.forecast), nan_to_null=True)
        name, colour, _ = _WAYS[robust]
        look = {"color": colour, "linestyle": _DASHES[data], "label": f"{name}, {data}"}
        means = errors.rolling_mean(span, min_samples=(span + 1) // 2)
        line(axes, times[path.stops - 1], means, **look)
        axes.set_title(f"One-step mean absolute error over the last {span:,} origins")
    axes.set_ylim(bottom=0)


def _draw_finals(panels: list[Axes], ways: list[bool], terms: pl.DataFrame, fit: str) -> None:
    names = terms.sort("share_chosen", descending=True, maintain_order=True)["term"]
    shown = sorted(names.unique(maintain_order=True)[:_MOST_TERMS])
    for axes, robust in zip(panels, ways, strict=False):
        name, colour, marker = _WAYS[robust]
        axes.set_title(f"{name} {fit}: final coefficients")
        _draw_terms(axes, terms.filter(pl.col("robust") == robust), shown, colour, marker)
    ends = [end for axes in panels for end in axes.get_xlim()]
    for axes in panels:
        axes.set_xlim(min(ends), max(ends))


def _draw_damage(axes: Axes, ways: list[bool], repeats: pl.DataFrame) -> None:
    axes.set_title("Damage in each repeat")
    for robust in ways:
        own, (name, colour, marker) = repeats.filter(pl.col("robust") == robust), _WAYS[robust]
        look = {"color": colour, "marker": marker, "alpha": 0.7, "label": name}
        dots(axes, own["coef_shift"], own["error_ratio"], **look)
    guide(axes, x=0.0, y=1.0)
    axes.set_xlabel("Shift of the fit")
    axes.set_ylabel("Error ratio")


def _draw_terms(
    axes: Axes, terms: pl.DataFrame, shown: list[str], colour: str, marker: str
) -> None:
    terms = terms.filter(pl.col("term").is_in(shown))
    places = np.array([shown.index(term) for term in terms["term"]], dtype=float)
    dots(axes, terms["unshocked"], places - 0.15, color=INK, marker="D", label="Unshocked")
    label = "Shocked: mean and range"
    dots(axes, terms["shocked"], places + 0.15, color=colour, marker=marker, label=label)
    axes.hlines(places + 0.15, terms["lowest"].to_numpy(), terms["highest"].to_numpy(), colour)
    axes.set_yticks(range(len(shown)), [shorten(name, 20) for name in shown])
    axes.set_ylim(len(shown) - 0.5, -0.5)
    guide(axes, x=0.0)
