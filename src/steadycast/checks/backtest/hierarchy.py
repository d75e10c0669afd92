"""A backtest of forecasts that add up: every node from the same dates, reconciled at each."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from steadycast.checks.backtest.plan import Plan, lay_out
from steadycast.checks.backtest.trial import Trial
from steadycast.core.forecaster import Can
from steadycast.core.panel import Panel
from steadycast.core.readout import Readout
from steadycast.core.windows import Windows
from steadycast.evaluation.origins import at_most
from steadycast.evaluation.record import Forecasts
from steadycast.evaluation.stacking import join_records
from steadycast.forecasting.hierarchy.forecast import model_for_sums
from steadycast.forecasting.hierarchy.members import totals_in
from steadycast.forecasting.hierarchy.nodes import to_one_end, with_sums
from steadycast.forecasting.hierarchy.reconcile import Limits, follow, reconcile
from steadycast.forecasting.hierarchy.tree import Tree
from steadycast.forecasting.predictor import WEIGHING_LEVEL
from steadycast.forecasting.request import check_groupings
from steadycast.io.table import texts
from steadycast.models.model import Model
from steadycast.wording import Reason


@dataclass(frozen=True, kw_only=True, eq=False)
class Reconciled(Trial):
    """A trial on the nodes of a hierarchy. Simple rules and calls are left as they are."""

    tree: Tree

    @property
    def groups(self) -> pl.Series:
        names = ["/".join(ids) or "total" for ids in (self.panel.id_names, *self.tree.groupings)]
        return texts(names).gather(self.tree.levels[self.series])

    def play(self, model: Model, windows: Windows | None = None) -> Forecasts:
        windows, tree = windows or self.windows, self.tree
        if Can.BASELINE in model.can or Can.VALUES not in model.can:
            return super().play(model, windows)
        readout = Readout.of([*self.levels, WEIGHING_LEVEL], self.readout.quantiles, "mean")
        is_sum = windows.series >= tree.n_bottom
        plain = replace(self, readout=readout)
        parts = (model, windows[~is_sum]), (model_for_sums(model), windows[is_sum])
        base = join_records([Trial.play(plain, each, own) for each, own in parts if len(own)])
        # Nodes end together, so the rows after an origin tell its date.
        after = windows.panel.lengths[windows.series] - windows.stops
        cells = (
            windows.series[:, None],
            np.unique(after, return_inverse=True)[1][:, None] * self.horizon
            + np.arange(self.horizon),
        )
        shape, names = (len(windows.panel), cells[1].max() + 1), [*readout.probabilities]
        mean, quantiles = np.full(shape, np.nan), np.full((*shape, len(names)), np.nan)
        mean[cells], quantiles[cells] = base.point, base.quantiles
        low, high = (
            quantiles[:, :, names.index(f"{end}_{WEIGHING_LEVEL}")] for end in ("lo", "hi")
        )
        limits = Limits.of(model, windows.panel.take(np.arange(tree.n_bottom)))
        point = reconcile(tree, mean, high - low, limits, self.threads)
        wanted = quantiles[:, :, [names.index(name) for name in self.readout.probabilities]]
        moved = follow(tree, wanted, mean, point, limits, high - low)
        return replace(base, point=point[cells], quantiles=moved[cells])


def nodes_of(panel: Panel, hierarchy: Any) -> tuple[Panel, Tree]:
    """Return the series and their sums, all ending together, and how they add up."""
    panel = to_one_end(panel)
    if len(totals := totals_in(panel)):
        panel = panel.take(np.delete(np.arange(len(panel)), totals))
    tree = Tree.of(panel, check_groupings(hierarchy) or ())
    return with_sums(panel, tree), tree


def lay_out_together(
    panel: Panel,
    models: Sequence[Model],
    horizon: int,
    window: int | None,
    start: Any,
    step: int | None,
) -> Plan:
    """Give every node the origins of the grand total, from its second value on."""
    total = lay_out(panel.take(np.array([len(panel) - 1])), models, horizon, window, start, step)
    stops = panel.lengths[:, None] - (panel.lengths[-1] - total.windows.stops)
    series, dates = np.nonzero(stops >= 2)
    windows = at_most(Windows.from_start(panel, series, stops[series, dates]), window)
    reason = total.too_short.get(0) or Reason("it starts after the last origin")
    too_short = dict.fromkeys(np.setdiff1d(np.arange(len(panel)), series).tolist(), reason)
    return Plan(windows, too_short, total.shortened * len(panel))
