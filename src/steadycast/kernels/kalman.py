"""The Kalman filter of an ARIMA process in levels: exact with gaps, and for forecasts.

The state holds the predictions of the next `size` values (Akaike's form), so a time step is a
shift. The starting values of a differenced process are diffuse, and are handled exactly.
"""

import math
from typing import NamedTuple

import numpy as np

from steadycast.arrays import Floats, Ints
from steadycast.kernels.arma import AR_LAGS, DIFFERENCE_LAGS, MA_LAGS, Arma
from steadycast.kernels.compiler import leaf

# The covariance has settled once the excess of its trace is down to rounding.
_SETTLED = 1e-12
# Diffuse directions hold small whole numbers, or rounding noise where they have cancelled.
_CANCELLED = 1e-8


class Kalman(NamedTuple):
    """Working space. The caller fills `values`; the filter fills `predicted` and `variance`."""

    values: Floats
    predicted: Floats  # NaN where the past says nothing about the value
    variance: Floats
    covariance: Floats
    diffuse: Floats
    vectors: Floats


def kalman_space(rows: int, size: int) -> Kalman:
    """Allocate for series of `rows` values, and polynomials of degree below `size`."""
    series, square = np.empty((3, rows)), np.empty((2, size + 1, size + 1))
    return Kalman(series[0], series[1], series[2], square[0], square[1], np.empty((6, size + 1)))


@leaf
def state_size(order: Ints, season: int, lost: int) -> int:
    """Return the state's length, where differencing has degree `lost`."""
    return max(order[0] + order[2] * season + lost, order[1] + order[3] * season + 1)


@leaf
def run_kalman(work: Kalman, arma: Arma, lane: int, size: int, n: int) -> None:
    """Predict `work.values[:n]` one step ahead under the process in one lane of `arma`."""
    cov, diffuse = work.covariance, work.diffuse
    phi, psi, state = work.vectors[0], work.vectors[1], work.vectors[2]
    gain, other, column = work.vectors[3], work.vectors[4], work.vectors[5]
    delta, delta_lags = arma.difference, arma.lags[DIFFERENCE_LAGS]
    delta_terms, lost = arma.terms[DIFFERENCE_LAGS], arma.degrees[DIFFERENCE_LAGS]

    for i in range(size + 1):
        phi[i] = psi[i] = state[i] = 0.0
    psi[0] = 1.0
    for j in range(arma.terms[AR_LAGS]):
        phi[arma.lags[AR_LAGS, j]] += arma.ar[j, lane]
    for j in range(arma.terms[MA_LAGS]):
        psi[arma.lags[MA_LAGS, j]] += arma.ma[j, lane]

    # The stationary process first: its psi weights and the covariance of its state.
    for i in range(size):
        for j in range(arma.terms[AR_LAGS]):
            if arma.lags[AR_LAGS, j] <= i:
                psi[i] += arma.ar[j, lane] * psi[i - arma.lags[AR_LAGS, j]]
        cov[0, i] = cov[i, 0] = arma.gamma[i, lane]
    for i in range(size - 1):
        for j in range(size - 1):
            cov[i + 1, j + 1] = cov[i, j] - psi[i] * psi[j]

    # Then undo the differences: in the AR polynomial, in psi, and on both sides of the covariance.
    phi[0] = -1.0
    for i in range(size, 0, -1):
        for k in range(delta_terms):
            if delta_lags[k] <= i:
                phi[i] -= delta[k] * phi[i - delta_lags[k]]
    for i in range(size):
        for k in range(delta_terms):
            if delta_lags[k] <= i:
                psi[i] += delta[k] * psi[i - delta_lags[k]]
                for j in range(size):
                    cov[i, j] += delta[k] * cov[i - delta_lags[k], j]
    for i in range(size):
        for k in range(delta_terms):
            if delta_lags[k] <= i:
                for j in range(size):
                    cov[j, i] += delta[k] * cov[j, i - delta_lags[k]]
    for i in range(size):
        for j in range(i):
            cov[i, j] = cov[j, i]
    # Each diffuse direction is a sequence that differencing removes, held by its next values.
    for i in range(lost):
        for j in range(lost):
            diffuse[i, j] = 1.0 if i == j else 0.0

    unknown, settled = lost, False
    for t in range(n):
        error, variance = work.values[t] - state[0], cov[0, 0]
        missing = error != error
        pivot, largest = -1, _CANCELLED
        for i in range(unknown):
            if abs(diffuse[i, 0]) > largest:
                pivot, largest = i, abs(diffuse[i, 0])
        work.predicted[t] = state[0] if pivot < 0 else np.nan
        work.variance[t] = variance

        ahead = 0.0
        for k in range(1, size + 1):
            ahead += phi[k] * state[size - k]
        state[size] = ahead
        if settled and not missing:
            for i in range(size):
                state[i] = state[i + 1] + gain[i + 1] * error
            continue

        # Extend the covariance by one more step ahead, so that the time step is a pure shift.
        for j in range(size + 1):
            column[j] = 0.0
        for k in range(1, size + 1):
            if phi[k] != 0.0:
                weight, row = phi[k], cov[size - k]
                for j in range(size):
                    column[j] += weight * row[j]
        for k in range(1, size + 1):
            column[size] += phi[k] * column[size - k]
        for j in range(size + 1):
            cov[size, j] = cov[j, size] = column[j]

        if missing:
            error = 0.0
            for i in range(size + 1):
                gain[i] = other[i] = 0.0
        elif pivot < 0:
            for i in range(size + 1):
                gain[i] = cov[0, i] / variance
                other[i] = cov[0, i] / math.sqrt(variance)
        else:
            # This value is spent on pinning down one diffuse direction.
            unknown -= 1
            for i in range(size + 1):
                gain[i] = other[i] = 0.0
                if i < lost:
                    gain[i] = diffuse[pivot, i] / diffuse[pivot, 0]
                else:
                    for k in range(delta_terms):
                        gain[i] += delta[k] * gain[i - delta_lags[k]]
                column[i] = cov[0, i] - 0.5 * variance * gain[i]
            for j in range(lost):
                diffuse[pivot, j] = diffuse[unknown, j]
            for i in range(unknown):
                weight = diffuse[i, 0]
                for j in range(lost):
                    diffuse[i, j] -= weight * gain[j]
            for i in range(size + 1):
                for j in range(size + 1):
                    cov[i, j] -= gain[i] * column[j] + column[i] * gain[j]

        excess = floor = 0.0
        for i in range(size):
            state[i] = state[i + 1] + gain[i + 1] * error
            row, below, shock, seen = cov[i], cov[i + 1], psi[i], other[i + 1]
            for j in range(size):
                row[j] = below[j + 1] - seen * other[j + 1] + shock * psi[j]
            floor += shock * shock
            excess += row[i] - shock * shock + abs(gain[i] - shock)
        settled = unknown == 0 and pivot < 0 and not missing and excess < _SETTLED * floor
        for i in range(unknown):
            ahead = 0.0
            for k in range(delta_terms):
                ahead += delta[k] * diffuse[i, lost - delta_lags[k]]
            diffuse[i, lost] = ahead
            for j in range(lost):
                diffuse[i, j] = diffuse[i, j + 1]
