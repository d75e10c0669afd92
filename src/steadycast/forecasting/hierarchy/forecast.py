"""From the forecasts of the bottom series to those of every node."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from numbers import Real

import numpy as np

from steadycast.core.panel import Panel
from steadycast.core.windows import Windows
from steadycast.forecasting.forecasts import Forecasts
from steadycast.forecasting.hierarchy.members import silences
from steadycast.forecasting.hierarchy.nodes import future_of_nodes, slopes_of, with_sums
from steadycast.forecasting.hierarchy.reconcile import Limits, follow, reconcile
from steadycast.forecasting.hierarchy.tree import Tree
from steadycast.forecasting.predictor import WEIGHING_LEVEL, Part, Predictor
from steadycast.forecasting.spans import spans_of
from steadycast.io.table import quoted_list
from steadycast.models.model import Model
from steadycast.wording import count


def model_for_sums(model: Model) -> Model:
    """Return the model without the bounds that were meant for a single series."""
    if isinstance(model.lower, Real):
        model = replace(model, lower=0.0 if float(model.lower) >= 0 else None)
    return model if model.upper is None else replace(model, upper=None)


def forecast_nodes(
    model: Model,
    bottom: Forecasts,
    predictor: Predictor,
    parts: Sequence[Part],
    threads: int | None,
    fit_all: Callable[..., list[Part]],
) -> Forecasts:
    """Forecast the sums of the series that did not fail, and reconcile them all."""
    panel, request = bottom.panel, predictor.request
    panel.require_survivor(bottom.failures | panel.problems)
    tree = Tree.of(panel, request.hierarchy or (), without=bottom.failures)
    weights = slopes_of(panel)
    nodes, sums = with_sums(panel, tree, weights), np.arange(len(panel), len(panel) + tree.n_sums)
    futures = {
        name: future if future is None else future_of_nodes(tree, future, weights)
        for name, future in predictor.futures.items()
    }
    windows = Windows.from_start(nodes, sums, nodes.lengths[sums])
    of_sums = replace(predictor, futures=futures)
    parts = [*parts, *fit_all(model_for_sums(model), windows, of_sums, threads, request.horizon)]
    base = Forecasts.of(nodes, predictor, parts)

    # All nodes end together, so their rows have the same spans.
    first = tree.members[:1]
    spans = spans_of(panel.calendar, first, panel.lengths[first], request.horizon, request.total_by)
    spans = spans.take(np.zeros(len(panel), dtype=np.int64))
    width = spans.stops.shape[1]
    values = np.full((*base.values.shape[:2], len(nodes), width), np.nan)
    values[:, :, base.series[::width]] = base.values.reshape(*values.shape[:2], -1, width)
    steps = np.full((len(futures), 2, len(nodes), request.horizon), np.nan)
    for part in parts:
        steps[:, :, part.windows] = part.steps
    steps[:, :, list(base.failures)] = np.nan

    limits, names = Limits.of(model, panel), predictor.readout.names
    # A series that has ended has nothing more to come.
    limits.lower[tree.ended] = limits.upper[tree.ended] = steps[:, :, tree.ended] = 0
    values[:, :, tree.ended] = 0
    for series in tree.ended if request.total_by else ():
        own = nodes.values[nodes.offsets[series] : nodes.offsets[series + 1]]
        values[:, :, series, 0] = np.nansum(own[::-1][: -spans.starts[series, 0]])
    for columns, (mean, widths) in zip(values, steps, strict=True):
        own, bounds = reconcile(tree, mean, widths, limits, threads)[: len(panel)], limits
        if request.total_by:
            actual = columns[0, : len(panel)] - spans.add_up(mean[: len(panel)])
            own, ahead = actual + spans.add_up(own), spans.stops - spans.starts.clip(min=0)
            bounds = Limits(*(actual + ahead * bound[:, None] for bound in limits))
        point = tree.add_up(own)
        low, high = (columns[names.index(f"{end}_{WEIGHING_LEVEL}")] for end in ("lo", "hi"))
        quantiles = np.moveaxis(columns[1:], 0, 2)
        quantiles = follow(tree, quantiles, columns[0], point, bounds, high - low)
        columns[0], columns[1:] = point, np.moveaxis(quantiles, 2, 0)

    kept = np.concatenate([tree.members, sums])
    values = values[:, [names.index(name) for name in request.readout.names]]
    stamps = bottom.positions[:width] - panel.lengths[first]
    return replace(
        base,
        series=kept.repeat(width),
        positions=(nodes.lengths[kept, None] + stamps).ravel(),
        values=values[:, :, kept].reshape(*values.shape[:2], -1),
        failures={s: bottom.failures[s] for s in bottom.failures.keys() - set(tree.ended)},
        notes=bottom.notes + _notes(panel, tree, len(base.failures) - len(bottom.failures)),
    )


def _notes(panel: Panel, tree: Tree, unfitted_sums: int) -> list[str]:
    notes = []
    if len(tree.totals):
        notes.append(
            f"Left out {quoted_list(map(panel.label, tree.totals))}, as totals of other series."
        )
    if len(tree.ended):
        notes.append(
            f"Took {quoted_list(map(panel.label, tree.ended))} to have ended or moved, and so to "
            "be 0 from then on."
        )
    silent = silences(panel)[np.setdiff1d(tree.members, tree.ended)]
    if late := int(np.count_nonzero(silent > silent.min(initial=len(panel.values)))):
        notes.append(
            f"To add up, {count(late, 'series')} ending early went on through a gap to the others' "
            "end. If nothing was sold there, give missing='zero' (--missing zero) and as_of= "
            "(--as-of)."
        )
    if left_out := tree.n_bottom - len(tree.members) - len(tree.totals):
        notes.append(f"The sums leave out the {count(left_out, 'series')} that failed.")
    if unfitted_sums:
        notes.append(
            f"For {count(unfitted_sums, 'sum')} with no fit, the intervals take the series to "
            "move as one."
        )
    return notes
