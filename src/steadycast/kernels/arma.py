"""The lag polynomials of a seasonal ARMA process and its autocovariances, in lanes.

A model's coefficients are one vector, `[ar | ma | sar | sma | constant | regressors]`, in which
block `i` starts at `blocks[i]`. An order is `(p, q, P, Q, constant)`. Signs follow R.
"""

from itertools import accumulate
from typing import NamedTuple

import numpy as np

from steadycast.arrays import Floats, Floats2D, Ints, Ints2D
from steadycast.kernels.compiler import leaf
from steadycast.kernels.lanes import as_lanes, lane_array, lowest, splat

AR, MA, SAR, SMA, CONSTANT, REGRESSORS = range(6)
ORDER_SIZE = CONSTANT + 1

# Rows of `Arma.lags`
AR_LAGS, MA_LAGS, DIFFERENCE_LAGS = range(3)

# 1 - (partial autocorrelation)^2 below this leaves the autocovariances no correct digits.
_NEAR_UNIT_ROOT = 1e-9


class Arma(NamedTuple):
    """Working space for one process in each lane. Polynomials keep only their nonzero lags."""

    coef: Floats2D  # lanes: the coefficient vector
    lags: Ints2D  # (3, terms)
    terms: Ints  # (3,): how many lags each polynomial has
    degrees: Ints  # (3,)
    ar: Floats2D  # lanes: y[t] = sum(ar[j] * y[t - lag[j]]) + ...
    ma: Floats2D  # lanes
    difference: Floats  # like `ar`, for (1 - B)^d (1 - B^m)^D; one float a term
    gamma: Floats2D  # lanes: autocovariances, for unit innovation variance
    first: Floats2D  # lanes: scratch
    second: Floats2D  # lanes: scratch
    stop: Ints  # (1,): another thread sets it when the result is no longer wanted


def arma_space(width: int, terms: int, size: int, stop: Ints) -> Arma:
    """Allocate for `width` coefficients, and polynomials of `terms` lags and degree < `size`."""
    lanes = lane_array(width + 2 * terms + 5 * size)
    cuts = [*accumulate([0, width, terms, terms, size, 2 * size, 2 * size])]
    coef, ar, ma, gamma, first, second = (lanes[cuts[i] : cuts[i + 1]] for i in range(6))
    counts = np.zeros((2, 3), dtype=np.int64)
    lags = np.empty((3, terms), dtype=np.int64)
    difference = np.empty(terms)
    return Arma(coef, lags, counts[0], counts[1], ar, ma, difference, gamma, first, second, stop)


@leaf
def set_differences(arma: Arma, d: int, seasonal_d: int, season: int) -> None:
    """Expand (1 - B)^d (1 - B^m)^D."""
    count = 0
    outer = -1.0
    for j in range(seasonal_d + 1):
        inner = outer
        for i in range(d + 1):
            if i + j > 0:
                arma.lags[DIFFERENCE_LAGS, count] = i + j * season
                arma.difference[count] = inner
                count += 1
            inner *= (i - d) / (i + 1)
        outer *= (j - seasonal_d) / (j + 1)
    arma.terms[DIFFERENCE_LAGS] = count
    arma.degrees[DIFFERENCE_LAGS] = d + seasonal_d * season


@leaf
def prepare(arma: Arma, blocks: Ints, order: Ints, season: int, last_lag: int) -> bool:
    """Expand `arma.coef` into polynomials and find the autocovariances up to `last_lag`.

    Return False if any lane is not stationary, or if the work is to stop.
    """
    if arma.stop[0]:
        return False
    coef, lags = as_lanes(arma.coef), arma.lags
    ar, ma = as_lanes(arma.ar), as_lanes(arma.ma)
    for side in range(2):
        out = ma if side == MA else ar
        count = 0
        for j in range(order[side + 2] + 1):
            for i in range(order[side] + 1):
                if i + j > 0:
                    value = coef[blocks[side] + i - 1] if i else splat(1.0)
                    if j:
                        value *= coef[blocks[side + 2] + j - 1]
                    out[count] = value * -1.0 if i and j and side == AR else value
                    lags[side, count] = i + j * season
                    count += 1
        arma.terms[side] = count
        arma.degrees[side] = order[side] + order[side + 2] * season

    # Levinson's recursion run backwards leaves the partial autocorrelations in a[1..p].
    p, q = arma.degrees[AR_LAGS], arma.degrees[MA_LAGS]
    a, pure, gamma = as_lanes(arma.first), as_lanes(arma.second), as_lanes(arma.gamma)
    for i in range(p + 1):
        a[i] = splat(0.0)
    for j in range(arma.terms[AR_LAGS]):
        a[lags[AR_LAGS, j]] += ar[j]
    variance = splat(1.0)
    for k in range(p, 0, -1):
        partial = a[k]
        room = 1.0 - partial * partial
        if not lowest(room) > _NEAR_UNIT_ROOT:
            return False
        inverse = 1.0 / room
        variance *= inverse
        for i in range(1, k // 2 + 1):
            low, high = a[i], a[k - i]
            a[i] = (low + partial * high) * inverse
            a[k - i] = (high + partial * low) * inverse

    # Run forwards, it gives the autocovariances of the AR part alone.
    pure[0] = variance
    for k in range(1, p + 1):
        partial = a[k]
        total = partial * variance
        for i in range(1, k):
            total += a[i] * pure[k - i]
        pure[k] = total
        variance *= 1.0 - partial * partial
        for i in range(1, k // 2 + 1):
            low, high = a[i], a[k - i]
            a[i] = low - partial * high
            a[k - i] = high - partial * low
    for k in range(p + 1, last_lag + q + 1):
        total = splat(0.0)
        for j in range(arma.terms[AR_LAGS]):
            total += ar[j] * pure[k - lags[AR_LAGS, j]]
        pure[k] = total

    # The MA filter, once in each direction.
    for k in range(last_lag + q + 1):
        total = pure[k]
        for j in range(arma.terms[MA_LAGS]):
            total += ma[j] * pure[abs(k - lags[MA_LAGS, j])]
        a[k] = total
    for k in range(last_lag + 1):
        total = a[k]
        for j in range(arma.terms[MA_LAGS]):
            total += ma[j] * a[k + lags[MA_LAGS, j]]
        gamma[k] = total
    return True


@leaf
def carry_over(arma: Arma, effect: Floats, n: int) -> None:
    """Filter lanes in place by 1 / AR(B), as if their first value had always held."""
    ar, z = as_lanes(arma.ar), as_lanes(effect)
    gain = splat(1.0)
    for j in range(arma.terms[AR_LAGS]):
        gain -= ar[j]
    z[0] /= gain
    for t in range(1, n):
        total = z[t]
        for j in range(arma.terms[AR_LAGS]):
            total += ar[j] * z[max(t - arma.lags[AR_LAGS, j], 0)]
        z[t] = total
