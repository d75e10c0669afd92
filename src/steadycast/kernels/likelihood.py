"""The exact likelihood of a regression with ARIMA errors, and its derivatives, in one pass.

With the variance concentrated out, -2 log L is n log of a sum of squares: the standardised
innovations, each scaled by the 2n-th root of the determinant. Lanes 1 to 7 give that sum's Jacobian
by forward differences. Without gaps the innovations come from the Chandrasekhar recursions (Mélard
1984), which cost O(r) a step; with gaps, from the Kalman filter. From row `EXACT_ROWS` on, either
is taken to have settled, which makes the rest of the likelihood conditional and far cheaper.
"""

import math
from typing import NamedTuple

import numpy as np

from steadycast.arrays import Floats, Floats2D, Ints
from steadycast.kernels.arma import (
    AR_LAGS,
    CONSTANT,
    DIFFERENCE_LAGS,
    MA_LAGS,
    REGRESSORS,
    Arma,
    carry_over,
    prepare,
)
from steadycast.kernels.compiler import leaf
from steadycast.kernels.kalman import Kalman, run_kalman, state_size
from steadycast.kernels.lanes import LANES, as_lanes, lane, splat, sqrt
from steadycast.kernels.linalg import VAST

# Entries of `Problem.sizes`
ROWS, FIRST, SEASON, GAPS, CARRY, FREE, EXACT_ROWS, SETTLED, USED = range(9)
# Entries of `Problem.sums`
SQUARES = 0

PER_PASS = LANES - 1
MOST_GAINS = 1 << 22  # Any more would be read from memory no faster than they are computed.
_STEP = 1e-7
# An innovation variance this close to 1 means that the gains have stopped changing.
_CONVERGED = 1e-10
# A mean square below this, on data scaled to about 1, is an exact fit up to rounding.
EXACT = 1e-18


class Problem(NamedTuple):
    """One window, scaled, and differenced unless it has gaps; and the working space to score it."""

    data: Floats2D  # (2 + regressors, rows): the series, the constant's column, the regressors
    sizes: Ints
    blocks: Ints
    order: Ints
    free: Ints  # where in the coefficient vector each estimated coefficient is
    sums: Floats
    gradient: Floats  # of -log L
    curvature: Floats2D  # its Gauss-Newton Hessian
    gains: Floats  # for each row: the gain, then the inverse of the variance
    effect: Floats  # of the regressors
    series: Floats2D  # lanes: the series less the regression
    residuals: Floats2D  # lanes: one run of rows for each pass
    state: Floats2D  # lanes


@leaf
def _chandrasekhar(problem: Problem, arma: Arma, out: Floats, record: bool) -> float:
    """Write the standardised innovations to `out`, and return lane 0's log determinant.

    `state[0]` is left holding each lane's determinant, in units of some common factor. With
    `record`, lane 0's gains are kept for `_with_recorded_gains`.
    """
    u, e = as_lanes(problem.series), as_lanes(out)
    ar, gamma, sizes = as_lanes(arma.ar), as_lanes(arma.gamma), problem.sizes
    lags, ar_terms = arma.lags, arma.terms[AR_LAGS]
    p, q, t = arma.degrees[AR_LAGS], arma.degrees[MA_LAGS], arma.degrees[DIFFERENCE_LAGS]
    n, first, r = sizes[ROWS], sizes[FIRST], max(p, q, 1)

    state, gain = as_lanes(problem.state), as_lanes(problem.state[r + 1 :])
    increment = as_lanes(problem.state[2 * (r + 1) :])  # of the gain
    for i in range(r):
        state[i] = splat(0.0)
        gain[i] = increment[i] = gamma[i + 1]
    variance, determinant, log_determinant = gamma[0], splat(1.0), 0.0
    stop, earliest = n, t + p
    while t < stop and not arma.stop[0]:
        inverse = 1.0 / variance
        error = u[t] - state[0]
        e[t] = error * sqrt(inverse)
        if record:
            problem.gains[t * (r + 1) + r] = lane(inverse, 0)
            for i in range(r):
                problem.gains[t * (r + 1) + i] = gain[i, 0]
        if t >= first:
            determinant *= variance
        if lane(determinant, 0) > VAST:
            determinant /= VAST
            log_determinant += math.log(VAST)
        if stop == n and (lane(variance, 0) - 1.0 < _CONVERGED or t >= sizes[EXACT_ROWS]):
            stop = min(n, max(earliest, t + q) + 1)
        error *= inverse
        c = increment[0] * inverse
        variance -= c * increment[0]
        last_state = last_increment = splat(0.0)
        for j in range(ar_terms):
            last_state += ar[j] * state[r - lags[AR_LAGS, j]]
            last_increment += ar[j] * increment[r - lags[AR_LAGS, j]]
        state[r], increment[r] = last_state, last_increment
        for i in range(r):
            old, shifted = gain[i], increment[i + 1]
            state[i] = state[i + 1] + old * error
            gain[i], increment[i] = old - c * shifted, shifted - c * old
        t += 1

    state[0], sizes[SETTLED] = determinant, stop
    return log_determinant + math.log(lane(determinant, 0))


@leaf
def _with_recorded_gains(problem: Problem, arma: Arma, out: Floats) -> None:
    """Do as `_chandrasekhar` does, at a third of the cost, for lanes that share lane 0's gains."""
    u, e, a = as_lanes(problem.series), as_lanes(out), as_lanes(problem.state)
    ar, r = as_lanes(arma.ar), max(arma.degrees[AR_LAGS], arma.degrees[MA_LAGS], 1)
    for i in range(r):
        a[i] = splat(0.0)
    for t in range(arma.degrees[DIFFERENCE_LAGS], problem.sizes[SETTLED]):
        gains, error, last = problem.gains[t * (r + 1) :], u[t] - a[0], splat(0.0)
        e[t] = error * math.sqrt(gains[r])
        error *= gains[r]
        for j in range(arma.terms[AR_LAGS]):
            last += ar[j] * a[r - arma.lags[AR_LAGS, j]]
        a[r] = last
        for i in range(r):
            a[i] = a[i + 1] + gains[i] * error
    a[0] = splat(1.0)


@leaf
def _once_settled(problem: Problem, arma: Arma, out: Floats) -> None:
    """Write the later innovations, which follow from the model's own equation."""
    u, e, ar, ma = as_lanes(problem.series), as_lanes(out), as_lanes(arma.ar), as_lanes(arma.ma)
    lags, ar_terms, ma_terms = arma.lags, arma.terms[AR_LAGS], arma.terms[MA_LAGS]
    for t in range(problem.sizes[SETTLED], problem.sizes[ROWS]):
        error = u[t]
        for j in range(ar_terms):
            error -= ar[j] * u[t - lags[AR_LAGS, j]]
        for j in range(ma_terms - 1, -1, -1):
            error -= ma[j] * e[t - lags[MA_LAGS, j]]
        e[t] = error


@leaf
def evaluate(problem: Problem, arma: Arma, kalman: Kalman, coef: Floats) -> float:
    """Return -2 log L up to a constant, or infinity, and set the gradient and the curvature."""
    data, sizes, blocks, free = problem.data, problem.sizes, problem.blocks, problem.free
    n, first, count = sizes[ROWS], sizes[FIRST], sizes[FREE]
    points, u = as_lanes(arma.coef), as_lanes(problem.series)
    state, e = as_lanes(problem.state), as_lanes(problem.residuals)
    size = state_size(problem.order, sizes[SEASON], arma.degrees[DIFFERENCE_LAGS] * sizes[GAPS])
    passes = max(1, (count + PER_PASS - 1) // PER_PASS)
    log_determinant, used = 0.0, n - first
    if used < 1:
        return np.inf

    recorded = passes > 1 and free[count - 1] >= blocks[REGRESSORS] and n * (size + 1) <= MOST_GAINS
    effect = problem.effect
    for t in range(n):
        effect[t] = 0.0
    for j in range(len(data) - 2):
        slope, column = coef[blocks[REGRESSORS] + j], data[2 + j]
        for t in range(n if slope else 0):
            effect[t] += slope * column[t]

    for sweep in range(passes):
        base, lanes = sweep * n, min(LANES, 1 + count - sweep * PER_PASS)
        for i in range(len(coef)):
            points[i] = splat(coef[i])
        state[0] = splat(1.0)
        for k in range(1, lanes):
            i = free[sweep * PER_PASS + k - 1]
            # The series is linear in the regression, so a whole step there is exact.
            state[0, k] = _STEP if i < blocks[CONSTANT] else 1.0
            points[i, k] += state[0, k]
        per_step = 1.0 / state[0]
        if not prepare(arma, blocks, problem.order, sizes[SEASON], size):
            return np.inf

        for t in range(n):
            u[t] = splat(effect[t])
        for k in range(1, lanes):
            place = free[sweep * PER_PASS + k - 1]
            if place >= blocks[REGRESSORS]:
                column = data[2 + place - blocks[REGRESSORS]]
                for t in range(n):
                    u[t, k] = effect[t] + column[t]
        if sizes[CARRY]:
            carry_over(arma, problem.series, n)
        weight = points[blocks[CONSTANT]]
        for t in range(n):
            u[t] = data[0, t] - weight * data[1, t] - u[t]

        out = problem.residuals[base:]
        if sizes[GAPS]:
            log_determinant = run_kalman(
                kalman, arma, problem.series, out, size, first, sizes[EXACT_ROWS], n
            )
            state[0], used = as_lanes(kalman.c)[0], 0
            for t in range(first, n):
                used += not math.isnan(data[0, t] - kalman.predicted[t])
        else:
            if recorded and sweep and free[sweep * PER_PASS] >= blocks[CONSTANT]:
                _with_recorded_gains(problem, arma, out)
            else:
                log_determinant = _chandrasekhar(problem, arma, out, recorded and not sweep)
            _once_settled(problem, arma, out)

        # Turn lanes 1 to 7 into derivatives. The 2n-th root is linearised about lane 0.
        root = 1.0 + (state[0] / state[0, 0] - 1.0) * (0.5 / used)
        state[0] = splat(1.0)
        state[0, 0] = 0.0
        others = state[0]
        for t in range(base + first, base + n):
            e[t] = (e[t] * root - others * e[t, 0]) * per_step

        # Products with this pass and the earlier ones, four lanes at a time.
        for earlier in range(sweep + 1):
            for k in range(0, lanes, 4):
                s0 = s1 = s2 = s3 = splat(0.0)
                for t in range(first, n):
                    row = e[earlier * n + t]
                    s0 += row * e[base + t, k]
                    s1 += row * e[base + t, k + 1]
                    s2 += row * e[base + t, k + 2]
                    s3 += row * e[base + t, k + 3]
                state[k], state[k + 1], state[k + 2], state[k + 3] = s0, s1, s2, s3
            problem.sums[SQUARES] = state[0, 0]
            precision = used / max(state[0, 0], used * EXACT)
            for k in range(1, lanes):
                i = sweep * PER_PASS + k - 1
                problem.gradient[i] = precision * state[k, 0]
                for j in range(earlier * PER_PASS, min(i + 1, (earlier + 1) * PER_PASS)):
                    problem.curvature[i, j] = precision * state[k, 1 + j - earlier * PER_PASS]

    sizes[USED] = used
    value = used * math.log(max(problem.sums[SQUARES], used * EXACT) / used) + log_determinant
    return value if abs(value + problem.sums[SQUARES]) < np.inf else np.inf
