"""Minimum-trace reconciliation with a diagonal covariance (Wickramasuriya et al. 2019).

The bottom series move least, in units of variance, to agree with the forecasts of their sums.
Within bounds the result is the constrained optimum (Wickramasuriya et al. 2020).
"""

from __future__ import annotations

from numbers import Real
from typing import NamedTuple

import numpy as np

from steadycast.arrays import PRECISION, Floats, run_sums
from steadycast.core.distribution import ends_of_interval
from steadycast.core.panel import Panel
from steadycast.forecasting.hierarchy.tree import Tree
from steadycast.forecasting.predictor import WEIGHING_LEVEL
from steadycast.kernels.reconciliation import ROWS_OF_WORK, reconcile_steps
from steadycast.models.recipe import Recipe
from steadycast.parallel import run_pieces, split
from steadycast.probability import normal_quantile

_WIDTH = float(np.ptp(normal_quantile(ends_of_interval(WEIGHING_LEVEL))))  # in standard deviations


class Limits(NamedTuple):
    """The least and the greatest value of each bottom series."""

    lower: Floats
    upper: Floats

    @classmethod
    def of(cls, model: Recipe, panel: Panel) -> Limits:
        """Take the model's bounds, or else a floor of 0 where the data has one."""
        upper = np.full(len(panel), model.upper if isinstance(model.upper, Real) else np.inf, float)
        if isinstance(model.lower, Real):
            return cls(np.full(len(panel), float(model.lower)), upper)
        floored = (run_sums(panel.values < 0, panel.offsets) == 0) | panel.transactions
        return cls(np.where(floored & (upper > 0), 0.0, -np.inf), upper)


def reconcile(
    tree: Tree, mean: Floats, width: Floats, limits: Limits, threads: int | None = None
) -> Floats:
    """Return (nodes, steps) means that add up, from base means and the widths of their intervals.

    Each step is reconciled by itself. A bottom series without a forecast counts as nothing, and
    stays NaN; a sum without one has no say. Without intervals, a node's variance is taken to be its
    number of series.
    """
    n, members = len(tree.members), tree.members
    nodes = np.concatenate([members, np.arange(tree.n_bottom, len(mean))])
    parents = np.ascontiguousarray(tree.parents.T, dtype=np.uint32)
    lower, upper = limits.lower[members], limits.upper[members]
    means, widths = (np.ascontiguousarray(each.T).take(nodes, axis=1) for each in (mean, width))
    absent = ~np.isfinite(means)
    widths[~(np.isfinite(widths) | absent).all(axis=1)] = np.sqrt(tree.sizes[nodes])
    means[absent] = widths[absent] = 0.0
    variances = np.square(widths, out=widths)
    variances[:, n:][absent[:, n:] | tree.driven] = np.inf
    found = np.empty((len(means), n))

    def solve(steps: slice) -> None:
        work = np.zeros((ROWS_OF_WORK, len(nodes)))
        reconcile_steps(parents, means[steps], variances[steps], lower, upper, work, found[steps])

    run_pieces(solve, split(np.full(len(means), len(nodes)), threads), threads)
    found[absent[:, :n]] = np.nan
    bottom = np.full((tree.n_bottom, len(means)), np.nan)
    bottom[members] = found.T
    return tree.add_up(bottom)


def follow(
    tree: Tree, quantiles: Floats, base: Floats, mean: Floats, limits: Limits, width: Floats
) -> Floats:
    """Move (nodes, steps, k) quantiles with their means, from `base` to `mean`.

    A sum's own forecast already allows for its series moving together. Their moving as one is the
    widest that it can be, and stands in if it has no forecast. Two forecasts that disagree are
    both in doubt, so on the side that the mean leaves, quantiles beyond about a standard deviation
    stay behind. So does one that was on its floor. Whole numbers stay whole.
    """
    n, widest = tree.n_bottom, tree.add_up(width[: tree.n_bottom])
    capped = np.where(widest > 0, np.minimum(width, widest), width)
    lesser, greater = np.minimum(base, mean), np.maximum(base, mean)
    if tree.driven:  # All of it moves, and it keeps half the width that independent series give.
        capped = np.fmax(capped, np.sqrt(tree.add_up(width[:n] ** 2)) / 2)
        lesser = greater = mean
    narrowing, stretch = (
        np.divide(wanted, width, np.ones_like(width), where=width > 0)
        for wanted in (capped, capped + _WIDTH * np.abs(mean - base))
    )
    silent = np.isnan(base) & ~np.isnan(mean)
    lower, upper = (tree.add_up(bound.reshape(n, -1)) for bound in limits)
    near = PRECISION * np.abs(np.nan_to_num(lower))
    whole = np.ones(len(base), dtype=bool)
    found = np.empty_like(quantiles)
    for own, moved in zip(np.moveaxis(quantiles, 2, 0), np.moveaxis(found, 2, 0), strict=True):
        offsets = own - base
        narrowed = offsets * narrowing
        np.clip(mean + offsets * stretch, lesser + narrowed, greater + narrowed, out=moved)
        if silent.any():
            moved[silent] = (mean + tree.add_up(offsets[:n]))[silent]
        moved.clip(lower, upper, out=moved)
        np.copyto(moved, lower, where=(np.abs(own - lower) <= near) & (offsets < 0))
        whole &= (own == np.rint(own)).all(axis=1)
    return np.rint(found, out=found, where=whole[:, None, None])
