"""Weighted least squares between a hierarchy's series and their sums.

With A the summing matrix, and W and V the variances of the series and of the sums, the optimum is

    x = clip(bottom + W A' u),    where    V u + A x = sums.

Newton's method finds u, one entry for each sum, with the series at a bound held there. Its linear
systems are solved by conjugate gradients, which need no factors: those fill up when many products
are crossed with many customers. A is never formed: `parents[i]` lists the sums that hold series i.
"""

import math
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from steadycast.arrays import Floats, Floats2D
from steadycast.kernels.compiler import kernel, leaf

Indexes = NDArray[np.uint32]  # unsigned, which spares the check for a negative index

# Residuals are measured in standard deviations, and these are shares of their first squared length.
_SOLVED, _NEWTON_STEP = 1e-24, 1e-8
_ROUNDING = 1e-30  # of the squared length of the sums themselves
_MOST_ROUNDS, _MOST_STEPS = 50, 1000
# A sum is never taken as surer than this share of its series' variance, so the system has rank.
_LEAST_VARIANCE = 1e-8
ROWS_OF_WORK = 5


@kernel
def reconcile_steps(
    parents: Annotated[Indexes, 2],
    mean: Floats2D,
    variance: Floats2D,
    lower: Floats,
    upper: Floats,
    work: Floats2D,
    out: Floats2D,
) -> None:
    """Fill the (steps, series) optimum from (steps, series then sums) means and variances.

    A sum of infinite variance has no say. `work` is (ROWS_OF_WORK, series + sums) zeros, and
    `variance` is overwritten.
    """
    n = len(parents)
    free, u, scale, residual = work[0, :n], work[0, n:], work[1, n:], work[2, n:]
    for step in range(len(mean)):
        bottom, sums, w, v = mean[step, :n], mean[step, n:], variance[step, :n], variance[step, n:]
        for j in range(len(u)):
            u[j] = scale[j] = 0.0
        for i in range(n):
            for g in range(parents.shape[1]):
                scale[parents[i, g]] += w[i]
        for j in range(len(u)):
            v[j] = max(v[j], _LEAST_VARIANCE * scale[j])
            if scale[j] > 0.0 and v[j] < math.inf:
                scale[j] = 1.0 / (scale[j] + v[j])
            else:
                scale[j] = v[j] = 0.0

        enough = _ROUNDING * _squared_length(sums, scale)
        for _ in range(_MOST_ROUNDS):
            for j in range(len(u)):
                residual[j] = sums[j] - v[j] * u[j]
            for i in range(n):
                moved = bottom[i] + w[i] * _sum_of_parents(parents, i, u)
                out[step, i] = x = min(max(moved, lower[i]), upper[i])
                free[i] = w[i] if x == moved else 0.0
                for g in range(parents.shape[1]):
                    residual[parents[i, g]] -= x
            size = _squared_length(residual, scale)
            enough = max(enough, _SOLVED * size)
            if size <= enough:
                break
            goal = max(_NEWTON_STEP * size, enough / 2)
            _add_solution(parents, free, v, scale, residual, goal, work[3, n:], work[4, n:], u)


@leaf
def _add_solution(
    parents: Indexes,
    w: Floats,
    v: Floats,
    scale: Floats,
    residual: Floats,
    goal: float,
    direction: Floats,
    image: Floats,
    u: Floats,
) -> None:
    """Add to u the d for which (V + A W A') d = residual, preconditioned by `scale`."""
    size, turn = _squared_length(residual, scale), 0.0
    for _ in range(_MOST_STEPS):
        for j in range(len(u)):
            direction[j] = scale[j] * residual[j] + turn * direction[j]
            image[j] = v[j] * direction[j]
        for i in range(len(parents)):
            pull = w[i] * _sum_of_parents(parents, i, direction)
            for g in range(parents.shape[1]):
                image[parents[i, g]] += pull
        curvature = 0.0
        for j in range(len(u)):
            curvature += direction[j] * image[j]
        if not curvature > 0.0:
            return
        stride = size / curvature
        for j in range(len(u)):
            u[j] += stride * direction[j]
            residual[j] -= stride * image[j]
        before, size = size, _squared_length(residual, scale)
        if size <= goal:
            return
        turn = size / before


@leaf
def _sum_of_parents(parents: Indexes, series: int, values: Floats) -> float:
    total = 0.0
    for g in range(parents.shape[1]):
        total += values[parents[series, g]]
    return total


@leaf
def _squared_length(values: Floats, scale: Floats) -> float:
    total = 0.0
    for j in range(len(values)):
        total += values[j] * values[j] * scale[j]
    return total
