"""The path of a model's fits as data arrive."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from steadycast.charts.figure import Chart, new_chart, shorten
from steadycast.charts.marks import as_array, guide, line
from steadycast.charts.style import COLOURS, DASHES, GREY
from steadycast.checks.stability.measures import SETTLED

_TIME = "<time>"
_MOST_MODELS = 3  # whose coefficients are drawn
_MOST_TERMS = 10
_MOST_SHOCKS = 60
SMOOTHING = 8  # errors are averaged over this fraction of the origins
_FEWEST_AVERAGED = 4  # a mean of fewer errors is noise, and gets no panel
# Beyond the usual size of an ARMA or smoothing coefficient: such terms get a panel of their own.
_LARGE = 2.5


def stability_chart(
    label: str,
    rows: Callable[[str], pl.DataFrame],
    members: Mapping[str, str],
    shocks: pl.Series,
    truth: Mapping[str, float],
) -> Chart:
    """Draw each model's weights and coefficients, all distances from the final fit, and the errors.

    `rows` returns one series' rows of a table, with their times in the column "<time>". `members`
    names, for each blend, the member whose coefficients are shown.
    """
    origins, blends = rows("origins"), [*members][:_MOST_MODELS]
    by_model = origins.partition_by("model", maintain_order=True)
    paths = rows("path").drop_nulls("term").partition_by("model", maintain_order=True)
    shown = [group for own in paths[:_MOST_MODELS] for group in _groups(own, members, truth)]
    span = by_model[0].height // SMOOTHING
    settles = origins["distance"].count() > 0
    with new_chart(len(blends) + len(shown) + 1 + (span >= _FEWEST_AVERAGED), height=1.7) as chart:
        distance, *errors = chart.axes[len(blends) + len(shown) :]
        for axes, name in zip(chart.axes, blends, strict=False):
            axes.set_title(f"Weights of {name}'s members")
            _draw_weights(axes, rows("weights").filter(model=name))
        for axes, (title, own, names) in zip(chart.axes[len(blends) :], shown, strict=False):
            axes.set_title(title)
            _draw_coefficients(axes, own, names, by_model[0][_TIME], truth)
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
            guide(distance, y=SETTLED, label="Settled below")
            highest = float(origins["distance"].quantile(0.97) or 0)
            distance.set_ylim(0, max(1.3 * highest, 2 * SETTLED))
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


def mark_truth(axes: Axes, truth: Mapping[str, float], name: str, colour: str) -> None:
    """Draw a level line at a coefficient's true value, if that is known."""
    if name in truth:
        label = "" if "True value" in axes.get_legend_handles_labels()[1] else "True value"
        axes.axhline(truth[name], color=colour, linewidth=4, alpha=0.25, label=label)


def _look(place: int) -> dict[str, str]:
    dashes = DASHES[place // len(COLOURS) % len(DASHES)]
    return {"color": COLOURS[place % len(COLOURS)], "linestyle": dashes}


def _groups(
    path: pl.DataFrame, members: Mapping[str, str], truth: Mapping[str, float]
) -> Iterator[tuple[str, pl.DataFrame, list[str]]]:
    """Yield the title, rows and terms of each panel: true terms, then the most often chosen."""
    true = pl.DataFrame([*truth.items()], {"term": pl.String, "value": pl.Float64}, orient="row")
    known = pl.col("term").is_in([*truth])
    terms = (
        pl.concat([path.select("term", "value"), true])
        .group_by("term")
        .agg(pl.len(), large=pl.col("value").abs().median() > _LARGE)
        .sort(known, "len", "term", descending=[True, True, False])
    )
    if terms.height > 1:  # The series' own level tells nothing, and would flatten the rest.
        terms = terms.filter(known | ~pl.col("large") | (pl.col("term") != "intercept"))
    model = path["model"][0]
    owner = f"{model}'s {members[model]} member" if model in members else model
    groups = terms.sort("large", maintain_order=True).partition_by("large", maintain_order=True)
    for group, kind in zip(groups, ("Coefficients", "Larger coefficients"), strict=False):
        names = sorted(group["term"][: max(_MOST_TERMS, len(truth))])
        some = f" ({len(names)} of {group.height})" if group.height > len(names) else ""
        yield f"{kind} of {owner}{some}", path, names


def _draw_weights(axes: Axes, weights: pl.DataFrame) -> None:
    for place, own in enumerate(weights.partition_by("member", maintain_order=True)):
        line(axes, own[_TIME], own["weight"], label=own["member"][0], **_look(place))
    axes.set_ylim(bottom=0)


def _draw_coefficients(
    axes: Axes, path: pl.DataFrame, names: list[str], times: pl.Series, truth: Mapping[str, float]
) -> None:
    """Draw a line for each term, with a gap wherever it is absent."""
    for place, name in enumerate(names):
        own, values = path.filter(term=name), np.full(len(times), np.nan)
        values[times.search_sorted(own[_TIME]).to_numpy()] = own["value"].to_numpy()
        line(axes, times, values, label=name, linewidth=1.2, markersize=2, **_look(place))
        mark_truth(axes, truth, name, _look(place)["color"])
    guide(axes, y=0.0)
