"""The likelihood of an exponential smoothing model as a sum of squares, with exact derivatives.

Each error is divided by d: the prediction when errors are relative, times sqrt(1 + g * alpha^2)
after a gap of g rows, over which the level has wandered unseen. With the variance concentrated
out, -2 log L = n log(sum of squares / n) + 2 sum(log d), up to a constant.

The search moves a *point*: a row of coefficients in which beta is a share of alpha and gamma a
share of 1 - alpha, so that the usual region is a box.
"""

from math import inf, isnan, log, sqrt
from typing import NamedTuple

import numpy as np

from steadycast.arrays import Floats, Floats2D, Ints
from steadycast.kernels.compiler import leaf
from steadycast.kernels.ets_filter import (
    ALPHA,
    BASE,
    BETA,
    GAMMA,
    LEVEL,
    LEVEL_ERROR,
    OLD_SEASON,
    OLD_SLOPE,
    PHI,
    PREDICTION,
    SEASON_ERROR,
    SEASONS,
    SLOPE,
    TAPE_WIDTH,
    run_filter,
)
from steadycast.kernels.lanes import LANES, as_lanes, lane, lane_array, splat
from steadycast.kernels.linalg import VAST

# Errors this small in data of size 1 are rounding: all exact fits tie, and the simplest wins.
EXACT = 1e-26


class Form(NamedTuple):
    """What the recursion needs to know of a model."""

    relative: bool  # multiplicative errors
    ratios: bool  # a multiplicative season
    period: int  # 1 without a season
    size: int  # the number of free coefficients
    bounded: int  # how many of them, at the front, are smoothing coefficients


class Work(NamedTuple):
    """Buffers for one thread, sized for the longest window and the widest form."""

    free: Ints  # the place in a point of each free coefficient
    state: Floats  # a row of coefficients
    tape: Floats2D  # (rows, TAPE_WIDTH)
    errors: Floats2D  # (rows, 3): scaled error, 1 / d, and the derivative of log d in alpha
    tangents: Floats2D  # (coefficients, LANES)
    jacobian: Floats2D  # (blocks of LANES free coefficients * rows, LANES)
    curvature: Floats2D  # (free coefficients, free coefficients), padded to whole blocks
    gradient: Floats
    system: Floats2D  # the damped copy of `curvature`, which solving destroys
    step: Floats
    trial: Floats  # the point after the step


def workspace(rows: int, period: int) -> Work:
    """Allocate buffers for stretches and seasons up to these lengths."""
    blocks = -(-(SEASONS + period) // LANES)
    width = blocks * LANES
    return Work(
        free=np.empty(width, dtype=np.int64),
        state=np.empty(width),
        tape=np.empty((rows, TAPE_WIDTH)),
        errors=np.empty((rows, 3)),
        tangents=lane_array(width),
        jacobian=lane_array(blocks * rows),
        curvature=np.empty((width, width)),
        gradient=np.empty(width),
        system=np.empty((width, width)),
        step=np.empty(width),
        trial=np.empty(width),
    )


@leaf
def deviance(y: Floats, point: Floats, form: Form, work: Work) -> tuple[float, float]:
    """Return -2 log L without its constant, and the mean squared error; infinity if invalid."""
    tape, errors, alpha = work.tape, work.errors, point[ALPHA]
    for i in range(SEASONS + form.period):
        work.state[i] = point[i]
    work.state[BETA] *= alpha
    work.state[GAMMA] *= 1.0 - alpha
    run_filter(y, work.state, form.period, form.ratios, inf, tape)
    count = squares = logs = gap = 0.0
    product = 1.0
    for t in range(len(y)):
        if isnan(y[t]):
            errors[t, 0] = errors[t, 1] = errors[t, 2] = 0.0
            gap += 1.0
            continue
        divisor = tape[t, PREDICTION] if form.relative else 1.0
        if not divisor * VAST > 1.0 or (form.ratios and tape[t, OLD_SEASON] <= 0.0):
            return inf, inf
        errors[t, 2] = 0.0
        if gap > 0.0:
            widening = 1.0 + gap * alpha * alpha
            divisor *= sqrt(widening)
            errors[t, 2] = gap * alpha / widening
            gap = 0.0
        errors[t, 1] = weight = 1.0 / divisor
        errors[t, 0] = error = (y[t] - tape[t, PREDICTION]) * weight
        squares += error * error
        count += 1.0
        product *= divisor
        if not 1.0 / VAST < product < VAST:
            logs += log(product)
            product = 1.0
    mse = squares / count + EXACT
    return count * log(mse) + 2.0 * (logs + log(product)), mse


@leaf
def linearise(y: Floats, point: Floats, form: Form, count: int, work: Work) -> None:
    """Fill in J'J and J'r at the point that `deviance` saw last, for `count` values in `y`.

    The derivatives of the states follow a linear recursion, with one coefficient in each lane.
    """
    n, period = len(y), form.period
    tape, errors = work.tape, work.errors
    tangents, jacobian = as_lanes(work.tangents), as_lanes(work.jacobian)
    alpha, phi = point[ALPHA], point[PHI]
    beta, gamma = point[BETA] * alpha, point[GAMMA] * (1.0 - alpha)
    for block in range((form.size + LANES - 1) // LANES):
        first, top = block * LANES, block * n
        for i in range(SEASONS + period):
            tangents[i] = splat(0.0)
        for j in range(first, form.size):
            if j < first + LANES:
                tangents[work.free[j], j - first] = 1.0
                if work.free[j] >= SEASONS:  # The last seasonal state keeps their sum fixed.
                    tangents[SEASONS + period - 1, j - first] = -1.0
        d_alpha, d_phi = tangents[ALPHA], tangents[PHI]
        d_beta = tangents[BETA] * alpha + d_alpha * point[BETA]
        d_gamma = tangents[GAMMA] * (1.0 - alpha) - d_alpha * point[GAMMA]
        d_level, d_slope, d_logs = tangents[LEVEL], tangents[SLOPE], splat(0.0)
        phase = 0
        for t in range(n):
            d_slope = d_slope * phi + d_phi * tape[t, OLD_SLOPE]
            d_level = d_level + d_slope
            if isnan(y[t]):
                jacobian[top + t] = splat(0.0)
            else:
                d_season = tangents[SEASONS + phase]
                u, v = tape[t, LEVEL_ERROR], tape[t, SEASON_ERROR]
                if form.ratios:
                    base, season = tape[t, BASE], tape[t, OLD_SEASON]
                    d_prediction = d_level * season + d_season * base
                    d_u = d_season * (-y[t] / (season * season)) - d_level
                    d_v = d_level * (-y[t] / (base * base)) - d_season
                else:
                    d_prediction = d_level + d_season
                    d_u = d_v = 0.0 - d_prediction
                d_error = d_prediction * -errors[t, 1]
                d_log = d_alpha * errors[t, 2]
                if form.relative:
                    d_log = d_log + d_prediction * (1.0 / tape[t, PREDICTION])
                d_logs = d_logs + d_log
                jacobian[top + t] = d_error - d_log * errors[t, 0]
                d_level = d_level + d_alpha * u + d_u * alpha
                d_slope = d_slope + d_beta * u + d_u * beta
                if period > 1 and v != 0.0:
                    tangents[SEASONS + phase] = d_season + d_gamma * v + d_v * gamma
            phase = phase + 1 if phase + 1 < period else 0

        # The residuals carry the geometric mean of d, which makes the likelihood their squares.
        d_mean, gradient = d_logs * (1.0 / count), splat(0.0)
        for t in range(n):
            jacobian[top + t] = row = jacobian[top + t] + d_mean * errors[t, 0]
            gradient = gradient + row * errors[t, 0]
        for j in range(LANES):
            work.gradient[first + j] = lane(gradient, j)
        # Four sums at a time, so that none waits for the addition before it.
        for i in range(0, LANES, 4):
            for other in range(block + 1 if first + i < form.size else 0):
                a = b = c = d = splat(0.0)
                for t in range(n):
                    row = jacobian[other * n + t]
                    a = a + row * jacobian[top + t, i]
                    b = b + row * jacobian[top + t, i + 1]
                    c = c + row * jacobian[top + t, i + 2]
                    d = d + row * jacobian[top + t, i + 3]
                for j in range(LANES):
                    work.curvature[first + i, other * LANES + j] = lane(a, j)
                    work.curvature[first + i + 1, other * LANES + j] = lane(b, j)
                    work.curvature[first + i + 2, other * LANES + j] = lane(c, j)
                    work.curvature[first + i + 3, other * LANES + j] = lane(d, j)
