"""Minimum-trace reconciliation with a diagonal covariance (Wickramasuriya et al. 2019).

The bottom series move least, in units of variance, to agree with the forecasts of their sums. With
A the summing matrix, only a sparse system as large as the number of sums is solved:

    (W_sums + A W_bottom A') u = sums - A bottom,    reconciled = bottom + W_bottom A' u

A series that would pass a bound is held there and the rest are solved again, which gives the
constrained optimum (Wickramasuriya et al. 2020).
"""

from __future__ import annotations

from numbers import Real
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from steadycast.arrays import Floats, run_sums
from steadycast.core.distribution import ends_of_interval
from steadycast.core.marginals import scores_of
from steadycast.core.panel import Panel
from steadycast.forecasting.hierarchy.tree import Tree
from steadycast.forecasting.predictor import WEIGHING_LEVEL
from steadycast.models.recipe import Recipe
from steadycast.parallel import run_pieces, split

# A sum is never taken as surer than this share of its members' variance, so the system has rank.
_LEAST_VARIANCE = 1e-10
_WIDTH = float(np.ptp(scores_of(ends_of_interval(WEIGHING_LEVEL))))  # in standard deviations
_MOST_ROUNDS = 50  # of holding series at their bounds; a handful is usual


class Limits(NamedTuple):
    """The least and the greatest value of each bottom series."""

    lower: Floats
    upper: Floats

    @classmethod
    def of(cls, model: Recipe, panel: Panel) -> Limits:
        """Take the model's bounds, or else a floor of 0 where the data has one."""
        upper = np.full(len(panel), np.inf if model.upper is None else model.upper, dtype=float)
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
    known = np.isfinite(mean)
    has_width = (np.isfinite(width) | ~known).all(axis=0)
    width = np.where(known, np.where(has_width, width, np.sqrt(tree.sizes)[:, None]), 0.0)
    variance = (width / np.maximum(width.max(axis=0), np.finfo(float).tiny)) ** 2
    # Eliminating the small sums first keeps the factors sparse; in a nested hierarchy, wholly so.
    order = np.argsort(tree.sizes[tree.n_bottom :], kind="stable")
    nodes = np.concatenate([np.arange(tree.n_bottom), tree.n_bottom + order])
    summing = tree.summing[order]

    def solve(steps: slice) -> Floats:
        return _solve(summing, mean[nodes, steps].T, variance[nodes, steps].T, limits).T

    pieces = split(np.full(mean.shape[1], len(mean)), 1)
    return tree.add_up(np.hstack(run_pieces(solve, pieces, threads)))


def _solve(summing: sparse.csr_array, mean: Floats, variance: Floats, limits: Limits) -> Floats:
    """Return the (steps, bottom series) optimum, given (steps, nodes) forecasts."""
    steps, n = len(mean), summing.shape[1]
    absent, silent = np.isnan(mean[:, :n]).ravel(), ~np.isfinite(mean[:, n:]).ravel()
    bottom, sums = np.nan_to_num(mean[:, :n]).ravel(), np.where(silent, 0, mean[:, n:].ravel())
    lower, upper = (np.where(absent, 0, np.tile(bound, steps)) for bound in limits)
    a = sparse.diags_array(1.0 - silent) @ sparse.kron(sparse.eye_array(steps), summing, "csr")
    own, transposed = variance[:, :n].ravel(), a.T.tocsr()
    of_sums = np.maximum(variance[:, n:].ravel(), _LEAST_VARIANCE * (a @ own))
    diagonal = sparse.diags_array(np.where(of_sums > 0, of_sums, 1.0))

    moved, held = bottom, None
    for _ in range(_MOST_ROUNDS):
        now = np.where(moved < lower, lower, np.where(moved > upper, upper, np.nan))
        if held is not None and np.array_equal(now, held, equal_nan=True):
            break
        held, free = now, np.isnan(now)
        system = diagonal + a @ sparse.diags_array(own * free) @ transposed
        factors = splu(system.tocsc(), permc_spec="NATURAL", diag_pivot_thresh=0)
        moved = bottom + own * (transposed @ factors.solve(sums - a @ np.where(free, bottom, held)))
    return np.where(absent, np.nan, moved.clip(lower, upper)).reshape(steps, n)


def follow(
    tree: Tree,
    quantiles: Floats,
    base: Floats,
    mean: Floats,
    limits: Limits,
    width: Floats | None = None,
) -> Floats:
    """Move (nodes, steps, k) quantiles with their means, from `base` to `mean`.

    A sum's own forecast already allows for its series moving together. Their moving as one is the
    widest that it can be, and stands in if it has no forecast. The move itself counts as one more
    error. Whole numbers stay whole, and a quantile that was on its floor stays there.
    """
    n, offsets = tree.n_bottom, quantiles - base[:, :, None]
    if width is None:
        width = np.zeros_like(mean)
    widest = tree.add_up(width[:n])
    wanted = np.hypot(
        np.where(widest > 0, np.minimum(width, widest), width), _WIDTH * (mean - base)
    )
    offsets *= np.divide(wanted, width, out=np.ones_like(width), where=width > 0)[:, :, None]
    if (silent := np.isnan(base) & ~np.isnan(mean)).any():
        offsets[silent] = tree.add_up(offsets[:n])[silent]
    lower, upper = (tree.add_up(bound.reshape(n, -1, 1)) for bound in limits)
    floored = np.isclose(quantiles, lower, rtol=1e-12, atol=0) & (offsets < 0)
    moved = np.where(floored, lower, (offsets + mean[:, :, None]).clip(lower, upper))
    whole = (quantiles == np.rint(quantiles)).all(axis=(1, 2), keepdims=True)
    return np.where(whole, np.rint(moved), moved)
