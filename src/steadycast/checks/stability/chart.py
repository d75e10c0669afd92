"""The path of a model's fits as data arrive."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from steadycast.charts.figure import Chart, new_chart, shorten
from steadycast.charts.marks import as_array, guide, line
from steadycast.charts.style import COLOURS, DASHES, GREY

_TIME = "<time>"
_MOST_MODELS = 3  # whose coefficients are drawn
_MOST_TERMS = 10
_MOST_SHOCKS = 60
_SELDOM = 0.2  # as often as the commonest term
_SMOOTHING = 8  # errors are averaged over this fraction of the origins
_FEWEST_AVERAGED = 4  # a mean of fewer errors is noise, and gets no panel
# Beyond the usual size of an ARMA or smoothing coefficient: such terms get a panel of their own.
_LARGE = 2.5


def stability_chart(
    label: str, path: pl.DataFrame, origins: pl.DataFrame, shocks: pl.Series, settled: float
) -> Chart:
    """Draw each model's coefficients, then all the distances from the final fit, and the errors.

    The tables hold one series' rows, with their times in the column "<time>".
    """
    by_model = origins.partition_by("model", maintain_order=True)
    paths = path.drop_nulls("term").partition_by("model", maintain_order=True)[:_MOST_MODELS]
    shown = [group for own in paths for group in _groups(own)]
    span = by_model[0].height // _SMOOTHING
    settles = origins["distance"].count() > 0
    with new_chart(len(shown) + 1 + (span >= _FEWEST_AVERAGED), height=1.7) as chart:
        distance, *errors = chart.axes[len(shown) :]
        for axes, (title, own) in zip(chart.axes, shown, strict=False):
            axes.set_title(title)
            _draw_coefficients(axes, own, by_model[0][_TIME])
        what = "distance from the final fit" if settles else "revisions of the next forecast"
        distance.set_title(f"{shorten(label)}: {what}")
        for place, own in enumerate(by_model):
            look = _look(place) | {"label": own["model"][0]}
            line(distance, own[_TIME], own["distance" if settles else "revision"], **look)
            for axes in errors:
                squares = (own["error"] ** 2).rolling_mean(span, min_samples=(span + 1) // 2)
                line(axes, own[_TIME], squares.clip(0).sqrt(), **look)
        if settles:
            distance.set_ylabel("Residual sd")
            guide(distance, y=settled, label="Settled below")
            highest = float(origins["distance"].quantile(0.97) or 0)
            distance.set_ylim(0, max(1.3 * highest, 2 * settled))
        for axes in errors:
            axes.set_title(f"One-step RMSE over the last {span:,} origins")
            axes.set_ylim(bottom=0)
        for axes in chart.axes:
            axes.set_xlim(distance.get_xlim())
        mark_shocks(chart.axes, shocks.filter(shocks >= origins[_TIME][0]))
    return chart


def mark_shocks(panels: Sequence[Axes], times: pl.Series) -> None:
    """Draw a line through every panel at each of the latest shocks."""
    for axes in panels if len(times) else ():
        name, across = "Shock" if axes is panels[0] else "", axes.get_xaxis_transform()
        places = as_array(times.tail(_MOST_SHOCKS))
        axes.vlines(places, 0, 1, GREY, ":", label=name, transform=across, lw=0.8)


def _look(place: int) -> dict[str, str]:
    dashes = DASHES[place // len(COLOURS) % len(DASHES)]
    return {"color": COLOURS[place % len(COLOURS)], "linestyle": dashes}


def _groups(path: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
    """Yield the title and rows of each panel for one model's most often chosen terms."""
    terms = (
        path.group_by("term")
        .agg(pl.len(), large=pl.col("value").abs().median() > _LARGE)
        .sort("len", "term", descending=[True, False])
    )
    if terms.height > 1:  # The series' own level tells nothing, and would flatten the rest.
        terms = terms.filter(~(pl.col("large") & pl.col("term").str.ends_with("intercept")))
        # Nor is a large term that was seldom chosen worth a panel.
        terms = terms.filter(~pl.col("large") | (pl.col("len") >= _SELDOM * pl.col("len").max()))
    groups = terms.sort("large", maintain_order=True).partition_by("large", maintain_order=True)
    for group, kind in zip(groups, ("Coefficients", "Larger coefficients"), strict=False):
        some = f" ({_MOST_TERMS} of {group.height})" if group.height > _MOST_TERMS else ""
        rows = path.join(group.head(_MOST_TERMS), on="term", how="semi")
        yield f"{kind} of {path['model'][0]}{some}", rows


def _draw_coefficients(axes: Axes, path: pl.DataFrame, times: pl.Series) -> None:
    """Draw a line for each term, with a gap wherever it is absent."""
    for place, own in enumerate(path.sort("term").partition_by("term", maintain_order=True)):
        values = np.full(len(times), np.nan)
        values[times.search_sorted(own[_TIME]).to_numpy()] = own["value"].to_numpy()
        line(axes, times, values, label=own["term"][0], linewidth=1.2, markersize=2, **_look(place))
    guide(axes, y=0.0)
