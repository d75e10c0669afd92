"""A model's fit with and without added shocks."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from steadycast.arrays import Floats
from steadycast.charts.figure import Chart, new_chart, shorten
from steadycast.charts.marks import dots, guide, line
from steadycast.charts.style import BLUE, INK, RED

_WAYS = ((False, "Plain", RED, "s"), (True, "Robust", BLUE, "o"))
_MOST_TERMS = 8


def stress_chart(
    label: str,
    times: pl.Series,
    clean: Floats,
    shocked: Floats,
    terms: pl.DataFrame,
    repeats: pl.DataFrame,
) -> Chart:
    """Draw one shocked copy, the coefficients of each way of fitting, and each repeat's damage."""
    # A constant is in the data's units, and would flatten the other coefficients.
    others = terms.filter(~pl.col("term").str.contains(r"(^|[\W_])intercept$"))
    terms = terms if others.is_empty() else others
    with new_chart(2 if terms.is_empty() else 4, height=1.6) as chart:
        series, *panels, damage = chart.axes
        series.set_title(f"{shorten(label)} and the shocks of one repeat")
        line(series, times, clean, color=INK, linewidth=0.9)
        dots(series, times, np.where(shocked != clean, shocked, np.nan), color=RED, label="Shock")
        names = terms.sort("share_chosen", descending=True, maintain_order=True)["term"]
        shown = sorted(names.unique(maintain_order=True)[:_MOST_TERMS])
        for axes, (robust, name, colour, marker) in zip(panels, _WAYS, strict=False):
            axes.set_title(f"{name} fit: coefficients")
            _draw_terms(axes, terms.filter(pl.col("robust") == robust), shown, colour, marker)
        if panels:
            ends = [end for axes in panels for end in axes.get_xlim()]
            for axes in panels:
                axes.set_xlim(min(ends), max(ends))
        damage.set_title("Damage in each repeat")
        for robust, name, colour, marker in _WAYS:
            own = repeats.filter(pl.col("robust") == robust)
            look = {"color": colour, "marker": marker, "alpha": 0.7, "label": name}
            dots(damage, own["coef_shift"], own["error_ratio"], **look)
        guide(damage, x=0.0, y=1.0)
        damage.set_xlabel("Coefficient shift")
        damage.set_ylabel("Error ratio")
    return chart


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
