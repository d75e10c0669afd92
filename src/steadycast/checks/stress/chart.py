"""A model's fit with and without added shocks."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from steadycast.charts.figure import Chart, new_chart, shorten
from steadycast.charts.marks import actuals, dots, guide
from steadycast.charts.style import BLUE, COLOURS, INK, RED
from steadycast.checks.members import member_of
from steadycast.checks.stability.chart import draw_errors, draw_terms, mark_shocks
from steadycast.checks.stress.check import Stress
from steadycast.checks.stress.cleaning import ways_of
from steadycast.checks.stress.paths import paths_of, shocked_panel
from steadycast.checks.terms import alike_terms
from steadycast.core.windows import Windows
from steadycast.evaluation.origins import ends_of
from steadycast.result import times_of

_WAYS = {False: ("Plain", RED, "s"), True: ("Robust", BLUE, "o")}


def stress_chart(result: Stress, series: int) -> Chart:
    """Draw a series with the shocks of one repeat, and its fits as the rows arrive.

    Below them are the final coefficients and the damage, over all repeats.
    """
    model, panel = result.model, result.panel.take(np.array([series]))
    whole = Windows.from_start(panel, np.zeros(1, dtype=np.int64), ends_of(panel))
    shocked = shocked_panel(model, whole, result.shocking).values
    paths = paths_of(model, whole, result.shocking, result.threads)
    ways, hit = ways_of(model), np.abs(shocked - panel.values) > 0
    times = times_of(panel, 0, np.arange(len(shocked)))
    origins = times[next(iter(paths.values())).stops - 1]
    groups = alike_terms([path.coefficients for path in paths.values()], result.truth)
    followed = next(iter(groups.values()), [])[: max(len(COLOURS), len(result.truth))]
    fit = f"{member} member" if (member := member_of(model)) else "fit"
    with new_chart(0) as chart:
        axes = chart.panel(f"{shorten(panel.label(0))} and the shocks of one repeat")
        actuals(axes, times, panel.values, "")
        dots(axes, times, np.where(hit, shocked, np.nan), color=RED, label="Shocked value")
        for robust in ways if followed else ():
            axes = chart.panel(
                f"{_WAYS[robust][0]} {fit} as rows arrive: clean, and shocked (dashed)"
            )
            both = [paths[robust, "clean"], paths[robust, "shocked"]]
            draw_terms(axes, origins, both, followed, result.truth)
        draw_errors(
            chart,
            origins,
            {f"{_WAYS[robust][0]}, {data}": path for (robust, data), path in paths.items()},
        )
        mark_shocks(chart.axes, times.filter(hit))
        if followed:
            _draw_finals(
                chart.panel("Final coefficients"),
                result.rows("terms", series),
                followed,
            )
        axes = chart.panel("Damage in each repeat")
        for robust in ways:
            own, (name, colour, marker) = (
                result.rows("repeats", series).filter(robust=robust),
                _WAYS[robust],
            )
            dots(
                axes, own["coef_shift"], own["error_ratio"], color=colour, marker=marker, label=name
            )
        guide(axes, x=0.0, y=1.0)
        axes.set(xlabel="Shift of the fit", ylabel="Error ratio")
    return chart


def _draw_finals(axes: Axes, terms: pl.DataFrame, shown: list[str]) -> None:
    """Draw each way's coefficients without the shocks, and their mean and range with them."""
    terms = terms.filter(pl.col("term").is_in(shown))
    for (robust,), own in terms.group_by("robust", maintain_order=True):
        name, colour, marker = _WAYS[robust]
        places = np.array([shown.index(term) for term in own["term"]]) + 0.2 * (1 if robust else -1)
        dots(axes, own["unshocked"], places, color=INK, marker="D", label="Unshocked")
        dots(axes, own["shocked"], places, color=colour, marker=marker, label=f"{name}, shocked")
        axes.hlines(places, own["lowest"].to_numpy(), own["highest"].to_numpy(), colour)
    axes.set_yticks(range(len(shown)), list(map(shorten, shown)))
    axes.set_ylim(len(shown), -1)
    guide(axes, x=0.0)
