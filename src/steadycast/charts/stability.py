"""The path of a model's fits as data arrive."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from steadycast.charts.figure import Chart, new_chart, shorten
from steadycast.charts.marks import as_array, guide, line
from steadycast.charts.style import COLOURS, DASHES, GREY

_TIME = "<time>"
_MOST_MODELS = 3  # with a panel of coefficients each
_MOST_TERMS = 10
_MOST_SHOCKS = 60
_SMOOTHING = 8  # errors are averaged over this fraction of the origins
_FEWEST_AVERAGED = 4  # a mean of fewer errors is noise, and gets no panel
# A term this many times the size of the median one would flatten the others.
_OUT_OF_SCALE = 20


def stability_chart(
    label: str, path: pl.DataFrame, origins: pl.DataFrame, shocks: pl.Series, settled: float
) -> Chart:
    """Draw each model's coefficients, then all the distances from the final fit, and the errors.

    The tables hold one series' rows, with their times in the column "<time>".
    """
    by_model = origins.partition_by("model", maintain_order=True)
    shown = path.drop_nulls("term").partition_by("model", maintain_order=True)[:_MOST_MODELS]
    span = by_model[0].height // _SMOOTHING
    with new_chart(len(shown) + 1 + (span >= _FEWEST_AVERAGED), height=1.7) as chart:
        distance, *errors = chart.axes[len(shown) :]
        for axes, own in zip(chart.axes, shown, strict=False):
            _draw_coefficients(axes, own, by_model[0][_TIME])
        distance.set_title(f"{shorten(label)}: distance from the final fit")
        distance.set_ylabel("Residual sd")
        for place, own in enumerate(by_model):
            look = _look(place) | {"label": own["model"][0]}
            line(distance, own[_TIME], own["distance"], **look)
            for axes in errors:
                squares = (own["error"] ** 2).rolling_mean(span, min_samples=(span + 1) // 2)
                line(axes, own[_TIME], squares.clip(0).sqrt(), **look)
        guide(distance, y=settled, label="Settled below")
        highest = float(origins["distance"].quantile(0.97) or 0)
        distance.set_ylim(0, max(1.3 * highest, 2 * settled))
        for axes in errors:
            axes.set_title(f"One-step RMSE over the last {span:,} origins")
            axes.set_ylim(bottom=0)
        times = as_array(shocks.filter(shocks >= origins[_TIME][0]).tail(_MOST_SHOCKS))
        for axes in chart.axes:
            axes.set_xlim(distance.get_xlim())
            if len(times):
                name, across = "Shock" * (axes is chart.axes[0]), axes.get_xaxis_transform()
                axes.vlines(times, 0, 1, GREY, ":", label=name, transform=across, lw=0.8)
    return chart


def _look(place: int) -> dict[str, str]:
    dashes = DASHES[place // len(COLOURS) % len(DASHES)]
    return {"color": COLOURS[place % len(COLOURS)], "linestyle": dashes}


def _draw_coefficients(axes: Axes, path: pl.DataFrame, times: pl.Series) -> None:
    """Draw the terms chosen most often. An absent term is a gap in its line."""
    terms = (
        path.group_by("term")
        .agg(pl.len(), size=pl.col("value").abs().median())
        .sort("len", "size", "term", descending=[True, True, False])
    )
    drawn = terms.head(_MOST_TERMS)
    drawn = drawn.filter(pl.col("size") <= _OUT_OF_SCALE * pl.col("size").quantile(0.5, "lower"))
    some = "" if drawn.height == terms.height else f" ({drawn.height} of {terms.height})"
    axes.set_title(f"Coefficients of {path['model'][0]}{some}")
    for place, term in enumerate(sorted(drawn["term"])):
        own = path.filter(pl.col("term") == term)
        values = np.full(len(times), np.nan)
        values[times.search_sorted(own[_TIME]).to_numpy()] = own["value"].to_numpy()
        line(axes, times, values, label=term, linewidth=1.2, markersize=2, **_look(place))
    guide(axes, y=0.0)
