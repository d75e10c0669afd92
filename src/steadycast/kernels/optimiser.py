"""Maximise the likelihood: Levenberg-Marquardt steps at first, damped BFGS steps near the top."""

from typing import NamedTuple

import numpy as np

from steadycast.arrays import Floats, Floats2D
from steadycast.kernels.arma import CONSTANT, Arma
from steadycast.kernels.compiler import leaf
from steadycast.kernels.kalman import Kalman
from steadycast.kernels.likelihood import FREE, USED, Problem, evaluate
from steadycast.kernels.linalg import solve

# Below this gain in -2 log L, Gauss-Newton steps crawl and BFGS updates take over.
_SLOW = 0.3
# Damping is in units of one observation's information about an ARMA coefficient.
_FIRST_DAMPING = 0.01
_HOPELESS_DAMPING = 1e5


class Solver(NamedTuple):
    """Working space."""

    hessian: Floats2D
    factors: Floats2D
    vectors: Floats2D


def solver_space(width: int) -> Solver:
    """Allocate for `width` coefficients."""
    return Solver(np.empty((width, width)), np.empty((width, width)), np.empty((4, width)))


@leaf
def minimise(
    problem: Problem,
    arma: Arma,
    kalman: Kalman,
    solver: Solver,
    coef: Floats,
    tolerance: float,
    cutoff: float,
    haste: float,
    passes: int,
) -> float:
    """Move the free entries of `coef` until the next step promises less than `tolerance`.

    Above `cutoff` a fit is of no use to the caller, and a step must promise the share `haste` of
    the way there.
    Return the value of `evaluate` there. Steps out of the stationary region are refused.
    """
    count, free, hessian = problem.sizes[FREE], problem.free, solver.hessian
    trial, step = solver.vectors[0], solver.vectors[1]
    gradient, bent = solver.vectors[2], solver.vectors[3]
    for i in range(len(coef)):
        trial[i] = coef[i]
    best, damping = np.inf, _FIRST_DAMPING
    for _ in range(passes):
        value = evaluate(problem, arma, kalman, trial)
        gain = best - value
        if gain > _SLOW:
            for i in range(count):
                for j in range(i + 1):
                    hessian[i, j] = problem.curvature[i, j]
        elif gain > -_SLOW:
            expected = found = 0.0
            for i in range(count):
                bent[i] = 0.0
                for j in range(count):
                    bent[i] += hessian[max(i, j), min(i, j)] * step[j]
                expected += bent[i] * step[i]
                found += (problem.gradient[i] - gradient[i]) * step[i]
            # Powell's blend keeps the update positive definite.
            share = 1.0 if found > 0.2 * expected else 0.8 * expected / (expected - found)
            found = share * found + (1.0 - share) * expected
            for i in range(count):
                step[i] = share * (problem.gradient[i] - gradient[i]) + (1.0 - share) * bent[i]
                for j in range(i + 1):
                    hessian[i, j] += step[i] * step[j] / found - bent[i] * bent[j] / expected

        if gain > 0.0:
            damping *= 0.25 if best < np.inf else 1.0
            best = value
            for i in range(count):
                coef[free[i]], gradient[i] = trial[free[i]], problem.gradient[i]
        elif best == np.inf or damping > _HOPELESS_DAMPING:
            break
        else:
            damping = max(5.0 * damping, 2.0 * _FIRST_DAMPING)

        for i in range(count):
            step[i] = -gradient[i]
            for j in range(i + 1):
                solver.factors[i, j] = hessian[i, j]
            if free[i] < problem.blocks[CONSTANT]:
                solver.factors[i, i] += damping * problem.sizes[USED]
            else:  # Linear terms are strongly collinear, and need damping only as a last resort.
                solver.factors[i, i] *= 1.0 + max(0.0, damping - 1.0)
        solve(solver.factors, step, count)
        promised = 0.0
        for i in range(count):
            promised -= gradient[i] * step[i]
            trial[free[i]] = coef[free[i]] + step[i]
        if not promised > max(tolerance, haste * (best - cutoff)):
            break
    return best
