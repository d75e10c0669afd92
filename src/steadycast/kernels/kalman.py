"""The Kalman filter of an ARIMA process in levels, in lanes: exact with gaps, and for forecasts.

The state is in Harvey's form, whose first element is the next value. With P its covariance, F that
value's variance and theta the MA polynomial, every time step is

    P[i, j] = P[i + 1, j + 1] + u[i] c[j] + c[i] u[j] + theta[i] theta[j]
    c = P[0, 1:] + u F / 2

where u is the AR polynomial at a gap, and minus the gain otherwise. Between gaps P shrinks to the
size of the MA part. The starting values of a differenced process are diffuse, and handled exactly.
"""

import math
from typing import NamedTuple

import numpy as np

from steadycast.arrays import Floats, Floats2D, Ints
from steadycast.kernels.arma import AR_LAGS, DIFFERENCE_LAGS, MA_LAGS, Arma
from steadycast.kernels.compiler import int64, leaf
from steadycast.kernels.lanes import as_lanes, lane, lane_array, splat, sqrt
from steadycast.kernels.linalg import VAST

# The covariance has settled once the excess of its trace is down to rounding.
_SETTLED = 1e-12
# Diffuse directions hold small whole numbers, or rounding noise where they have cancelled.
_CANCELLED = 1e-8


class Kalman(NamedTuple):
    """Working space. The filter fills `predicted` and `variance` for lane 0."""

    predicted: Floats  # NaN where the past says nothing about the value
    variance: Floats
    diffuse: Floats2D  # a row for each direction that is still unknown
    covariance: Floats2D  # lanes: the upper triangle of P, in rows of `size` + 1
    state: Floats2D  # lanes
    phi: Floats2D  # lanes: the AR coefficients with the differences, from lag 1 on
    u: Floats2D  # lanes
    c: Floats2D  # lanes


def kalman_space(rows: int, size: int) -> Kalman:
    """Allocate for series of `rows` values, and polynomials of degree below `size`."""
    series, lanes = np.empty((2, rows)), lane_array((size + 4) * size)
    state, phi, u, c = lanes[: 4 * size].reshape(4, size, -1)
    return Kalman(series[0], series[1], np.empty((size, size)), lanes[4 * size :], state, phi, u, c)


@leaf
def state_size(order: Ints, season: int, lost: int) -> int:
    """Return the state's length, where differencing has degree `lost`."""
    return max(order[0] + order[2] * season + lost, order[1] + order[3] * season + 1)


@leaf
def _add_innovation(work: Kalman, arma: Arma, stride: int) -> float:
    """Add theta theta' to the covariance, and return its trace in lane 0."""
    cov, ma, lags = as_lanes(work.covariance), as_lanes(arma.ma), arma.lags
    cov[0] += 1.0
    trace = 1.0
    for i in range(arma.terms[MA_LAGS]):
        cov[lags[MA_LAGS, i]] += ma[i]
        for j in range(arma.terms[MA_LAGS]):
            if lags[MA_LAGS, i] <= lags[MA_LAGS, j]:
                cov[lags[MA_LAGS, i] * stride + lags[MA_LAGS, j]] += ma[i] * ma[j]
            if lags[MA_LAGS, i] == lags[MA_LAGS, j]:
                trace += ma[i, 0] * ma[j, 0]
    return trace


@leaf
def _start(work: Kalman, arma: Arma, size: int, extent: int) -> None:
    """Set the state before any value: the stationary one of this `extent`, and a diffuse rest."""
    cov, state, phi = as_lanes(work.covariance), as_lanes(work.state), as_lanes(work.phi)
    first, c = as_lanes(work.u), as_lanes(work.c)
    ar, gamma, lags, stride = as_lanes(arma.ar), as_lanes(arma.gamma), arma.lags, size + 1
    for i in range(stride):
        state[i] = phi[i] = first[i] = splat(0.0)
        for j in range(i, stride):
            cov[i * stride + j] = splat(0.0)
    for k in range(arma.terms[AR_LAGS]):
        phi[lags[AR_LAGS, k] - 1] += ar[k]

    # The first row follows from the autocovariances. A gap leaves P as it is, which gives the rest.
    for j in range(extent):
        first[j] = gamma[j]
        for k in range(arma.terms[AR_LAGS]):
            if lags[AR_LAGS, k] <= j:
                first[j] -= ar[k] * gamma[j - lags[AR_LAGS, k]]
    for j in range(extent):
        c[j] = first[j + 1] + phi[j] * first[0] * 0.5
    _add_innovation(work, arma, stride)
    for i in range(extent - 1, 0, -1):
        for j in range(i, extent):
            cov[i * stride + j] += cov[(i + 1) * stride + j + 1] + phi[i] * c[j] + c[i] * phi[j]
    for j in range(extent):
        cov[j] = first[j]

    for i in range(size - 1, -1, -1):
        for k in range(arma.terms[DIFFERENCE_LAGS]):
            back = i - lags[DIFFERENCE_LAGS, k]
            if back >= -1:
                phi[i] -= arma.difference[k] * (phi[back] if back >= 0 else splat(-1.0))
    for i in range(arma.degrees[DIFFERENCE_LAGS]):
        for j in range(stride):
            work.diffuse[i, j] = 1.0 if i == j else 0.0


@leaf
def _pin_down(work: Kalman, arma: Arma, pivot: int, unknown: int) -> int:
    """Spend a value on one diffuse direction: set u, drop that direction, and return u's length."""
    u, ar, diffuse = as_lanes(work.u), as_lanes(arma.ar), work.diffuse
    lead, length = diffuse[pivot, 0], 0
    for j in range(arma.degrees[DIFFERENCE_LAGS]):
        gain, diffuse[pivot, j] = diffuse[pivot, j] / lead, diffuse[unknown - 1, j]
        if gain != 0.0:
            length = j + arma.degrees[AR_LAGS]
            for k in range(arma.terms[AR_LAGS]):
                u[j + arma.lags[AR_LAGS, k] - 1] += ar[k] * gain
            if j:
                u[j - 1] -= gain
                for i in range(unknown - 1):
                    diffuse[i, j] -= diffuse[i, 0] * gain
    for i in range(unknown - 1):
        diffuse[i, 0] = 0.0
    return length


@leaf
def run_kalman(
    work: Kalman, arma: Arma, series: Floats, out: Floats, size: int, first: int, exact: int, n: int
) -> float:
    """Write the standardised innovations of `series` to `out`, with zero where there is none.

    Return lane 0's log determinant from row `first` on. `work.c[0]` is left holding each lane's
    determinant, in units of some common factor. From row `exact` on, the gains are those that the
    filter would settle at, whatever the gaps.
    """
    y, e, cov = as_lanes(series), as_lanes(out), as_lanes(work.covariance)
    state, phi, u, c = as_lanes(work.state), as_lanes(work.phi), as_lanes(work.u), as_lanes(work.c)
    stride, smallest, diffuse = size + 1, arma.degrees[MA_LAGS] + 1, work.diffuse
    extent = max(arma.degrees[AR_LAGS], smallest)  # P is zero from this column on.
    _start(work, arma, size, extent)

    unknown, settled, frozen = arma.degrees[DIFFERENCE_LAGS], False, False
    determinant, log_determinant, inverse, root = splat(1.0), 0.0, splat(1.0), splat(1.0)
    for t in range(n):
        value, variance, missing = y[t], cov[0], y[t, 0] != y[t, 0]
        pivot, largest = int64(-1), _CANCELLED
        for i in range(unknown):
            if abs(diffuse[i, 0]) > largest:
                pivot, largest = i, abs(diffuse[i, 0])
        work.predicted[t], work.variance[t] = state[0, 0] if pivot < 0 else np.nan, cov[0, 0]
        ordinary = pivot < 0 and not missing
        if t >= exact and not unknown and not frozen:
            frozen, root = True, splat(1.0)
            for i in range(size):
                u[i] = splat(0.0)
            for k in range(arma.terms[MA_LAGS]):
                u[arma.lags[MA_LAGS, k] - 1] -= as_lanes(arma.ma)[k]
        settled = frozen or (settled and ordinary)

        if missing and frozen:
            value = state[0]
        elif missing:
            value, extent = state[0], size
            for i in range(size):
                u[i] = phi[i]
        elif pivot >= 0:
            for i in range(size):
                u[i] = splat(0.0)
            extent = max(extent, _pin_down(work, arma, pivot, unknown))
            unknown -= 1
        elif not settled:
            inverse = -1.0 / variance
            root = sqrt(0.0 - inverse)
            for i in range(size):
                u[i] = cov[i + 1] * inverse
        error = value - state[0]
        e[t] = error * root if ordinary else splat(0.0)
        if ordinary and t >= first and not settled:
            determinant *= variance
            if lane(determinant, 0) > VAST:
                determinant /= VAST
                log_determinant += math.log(VAST)
        for i in range(size):
            state[i] = state[i + 1] + phi[i] * value - u[i] * error
        if settled:
            continue
        if arma.stop[0]:
            break

        for j in range(extent):
            c[j] = cov[j + 1] if ordinary else cov[j + 1] + u[j] * variance * 0.5
        trace = 0.0
        for i in range(extent):
            row, below, u_i, c_i = i * stride, (i + 1) * stride + 1, u[i], c[i]
            if ordinary:  # Then the two products are equal, and c holds their sum's factor.
                for j in range(i, extent):
                    cov[row + j] = cov[below + j] + u_i * c[j]
            else:
                for j in range(i, extent):
                    cov[row + j] = cov[below + j] + u_i * c[j] + c_i * u[j]
            trace += cov[row + i, 0]
        least = _add_innovation(work, arma, stride)
        extent = max(extent - ordinary, smallest)
        settled = ordinary and not unknown and max(trace, lane(variance, 0) - 1) < _SETTLED * least

        for i in range(unknown):
            lead = diffuse[i, 0]
            for j in range(arma.degrees[DIFFERENCE_LAGS]):
                diffuse[i, j] = diffuse[i, j + 1]
            for k in range(arma.terms[DIFFERENCE_LAGS] if lead else 0):
                diffuse[i, arma.lags[DIFFERENCE_LAGS, k] - 1] += arma.difference[k] * lead
    c[0] = determinant
    return log_determinant + math.log(lane(determinant, 0))
