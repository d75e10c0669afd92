"""Levenberg-Marquardt within bounds, over smoothing coefficients and initial states together."""

from math import atan, inf, pi, sin, tan

from steadycast.arrays import Bools, Bools2D, Floats, Floats2D, Ints
from steadycast.kernels.compiler import kernel, leaf
from steadycast.kernels.ets_filter import ALPHA, BETA, GAMMA, PHI, SEASONS
from steadycast.kernels.ets_likelihood import Form, Work, deviance, linearise
from steadycast.kernels.linalg import solve

# The usual bounds on alpha, the shares of beta and gamma, and phi.
_EDGE = 1e-4
_LOWEST = (_EDGE, _EDGE, _EDGE, 0.8)
_HIGHEST = (1 - _EDGE, 1.0, 1.0, 0.98)
# Added to -2 log L per unit of beta / alpha: an exponential prior with a mean of 0.1. Without it,
# a few turns in a short series pass for a slope that changes at every step.
SLOPE_PENALTY = 20.0
# A predicted gain in -2 log L this small moves no estimate by a tenth of its standard error.
_CONVERGED = 0.01
_MOST_STEPS = 60
_FIRST_DAMPING = 0.01


@leaf
def highest_beta(point: Floats, period: int) -> float:
    """Return a share of alpha up to which the filter is sure to forget its start.

    A root reaches the unit circle only at the angle w where beta = (4 - 2 alpha - 2 gamma)
    sin^2(w / 2), and only if alpha cot(w / 2) + gamma cot(period w / 2) = 0 there. `angle` is a
    close lower bound on the first w / 2 that solves the second equation.
    """
    alpha = point[ALPHA]
    gamma = point[GAMMA] * (1.0 - alpha)
    if period < 3:
        return 1.0
    angle = (pi - atan(gamma / alpha * tan(pi / period))) / period
    share = (4.0 - 2.0 * (alpha + gamma)) * sin(angle) * sin(angle) / alpha
    return share if share < 1.0 else 1.0


@leaf
def _propose(point: Floats, form: Form, damping: float, work: Work) -> float:
    """Put a damped Gauss-Newton step in `work.trial`; return the fall in squares that it predicts.

    A coefficient that would cross a bound is held there, and the others are solved for again.
    """
    size, free, trial = form.size, work.free, work.trial
    curvature, gradient, system, step = work.curvature, work.gradient, work.system, work.step
    for i in range(SEASONS + form.period):
        trial[i] = point[i]
    beta_bound = highest_beta(point, form.period)
    held, crossing, edge = 0, 0, 0.0  # `held` has one bit for each free coefficient
    while crossing >= 0:
        for i in range(size):
            for j in range(i):
                system[i, j] = curvature[i, j]
            system[i, i] = curvature[i, i] * (1.0 + damping)
            step[i] = -gradient[i]
        for i in range(form.bounded):
            c = free[i]
            high = beta_bound if c == BETA else _HIGHEST[c]
            if point[c] <= _LOWEST[c] if gradient[i] > 0.0 else point[c] >= high:
                held |= 1 << i
            if held >> i & 1:
                for j in range(size):
                    row, column = (i, j) if j < i else (j, i)
                    step[j] -= system[row, column] * (trial[c] - point[c])
                    system[row, column] = 0.0
                system[i, i], step[i] = 1.0, trial[c] - point[c]
        solve(system, step, size)
        crossing, soonest = -1, 1.0
        for i in range(form.bounded):
            c = free[i]
            bound = _LOWEST[c] if step[i] < 0.0 else beta_bound if c == BETA else _HIGHEST[c]
            reach = (bound - point[c]) / step[i]
            if not held >> i & 1 and step[i] != 0.0 and reach < soonest:
                crossing, soonest, edge = i, reach, bound
        if crossing >= 0:
            held |= 1 << crossing
            trial[free[crossing]] = edge

    fall = 0.0
    for i in range(size):
        if i >= form.bounded or not held >> i & 1:
            trial[free[i]] += step[i]
        if free[i] >= SEASONS:
            trial[SEASONS + form.period - 1] -= step[i]
        rise = 2.0 * gradient[i] + curvature[i, i] * step[i]
        for j in range(i):
            rise += 2.0 * curvature[i, j] * step[j]
        fall -= rise * step[i]
    beta_bound = highest_beta(trial, form.period)
    if trial[BETA] > beta_bound:
        trial[BETA] = beta_bound
    return fall


@kernel
def minimise(
    y: Floats,
    begins: Ints,
    ends: Ints,
    counts: Ints,
    periods: Ints,
    relative: Bools,
    ratios: Bools,
    is_free: Bools2D,
    work: Work,
    points: Floats2D,
    scores: Floats2D,
) -> None:
    """Move each row of `points` to the best fit of `y[begin:end]`, which holds `count` values.

    `is_free` has a column for each coefficient, and a last one for all seasonal states. A row of
    `scores` receives the deviance, without the penalty, and the mean squared error. Both are
    infinite where the starting point was invalid.
    """
    for job in range(len(points)):
        values, point, period = y[begins[job] : ends[job]], points[job], periods[job]
        size = bounded = 0
        for c in range(SEASONS + period - 1):
            if is_free[job, c if c < SEASONS else SEASONS]:
                work.free[size] = c
                size += 1
                bounded += c <= PHI
        form = Form(relative[job], ratios[job], period, size, bounded)
        for c in range(SEASONS + period):
            work.trial[c] = point[c]
        best = mse = expected = scores[job, 0] = scores[job, 1] = inf
        damping = _FIRST_DAMPING
        for step in range(_MOST_STEPS):
            value, trial_mse = deviance(values, work.trial, form, work)
            penalised = value + SLOPE_PENALTY * work.trial[BETA]
            if penalised < best:
                if step > 0:
                    achieved = (best - penalised) / expected
                    damping *= 0.2 if achieved > 0.75 else 1.0 if achieved > 0.25 else 3.0
                best, mse = penalised, trial_mse
                scores[job, 0], scores[job, 1] = value, mse
                for c in range(SEASONS + period):
                    point[c] = work.trial[c]
                linearise(values, point, form, counts[job], work)
                if is_free[job, BETA]:  # Then so is alpha, which puts beta in its own place.
                    work.gradient[BETA] += 0.5 * SLOPE_PENALTY * mse
            elif step == 0:
                break
            else:
                damping = 6.0 * damping + _FIRST_DAMPING
            expected = _propose(point, form, damping, work) / mse
            if not expected > _CONVERGED:
                break
