"""The exponential smoothing recursion, and the forecasts and variances that follow from it.

With base q = level + phi * slope, seasonal state s and error e = y - prediction:

    additive season:        prediction = q + s    u = e        v = e
    multiplicative season:  prediction = q * s    u = e / s    v = e / q
    level = q + alpha * u;  slope = phi * slope + beta * u;  s = s + gamma * v

The type of the error changes the likelihood and the variances, never the states. A form without
a trend has slope = beta = 0, and one without a season has a period of 1 and s = gamma = 0.
"""

from math import isnan, nan, sqrt

from steadycast.arrays import Bools, Floats, Floats2D, Floats3D, Ints
from steadycast.kernels.compiler import kernel, leaf

# A row of coefficients. The seasonal states follow the order of the first rows that they apply to.
ALPHA, BETA, GAMMA, PHI, LEVEL, SLOPE, SEASONS = range(7)
# A row of the tape: the prediction and the states that it was made from, then u and v.
PREDICTION, BASE, OLD_SLOPE, OLD_SEASON, LEVEL_ERROR, SEASON_ERROR = range(6)
TAPE_WIDTH = 6

# A multiplicative season near zero can make the variance overflow.
_LARGEST_VARIANCE = 1e100


@leaf
def run_filter(
    y: Floats, state: Floats, period: int, ratios: bool, seen: float, tape: Floats
) -> None:
    """Move the coefficients `state` from before `y` to after it, recording each step on `tape`.

    `ratios` makes the season multiplicative. The level rests on `seen` values, infinitely many if
    it was estimated, and follows the running mean until that moves less than alpha would.
    """
    alpha, beta, gamma, phi = state[ALPHA], state[BETA], state[GAMMA], state[PHI]
    level, slope = state[LEVEL], state[SLOPE]
    phase = 0
    for t in range(len(y)):
        base, season = level + phi * slope, state[SEASONS + phase]
        if isnan(y[t]):
            u = v = 0.0
        elif ratios:
            u = y[t] / season - base
            # The ratio to a level that has collapsed says nothing about the season.
            v = y[t] / base - season if 0.0 < y[t] < 2.0 * period * base else 0.0
        else:
            u = v = y[t] - season - base
        tape[t, PREDICTION] = base * season if ratios else base + season
        tape[t, BASE], tape[t, OLD_SLOPE], tape[t, OLD_SEASON] = base, slope, season
        tape[t, LEVEL_ERROR], tape[t, SEASON_ERROR] = u, v
        level = base + alpha * u
        slope = phi * slope + beta * u
        if alpha * (seen + 1.0) < 1.0 and not isnan(y[t]):
            seen += 1.0
            level = base + u / seen
        if period > 1:
            state[SEASONS + phase] = season + gamma * v
            phase = phase + 1 if phase + 1 < period else 0
    state[LEVEL], state[SLOPE] = level, slope


@leaf
def _forecast_variances(
    tape: Floats,
    coefficients: Floats,
    period: int,
    ratios: bool,
    relative: bool,
    sigma2: float,
    slope: float,
    moments: Floats,
    out: Floats,
) -> None:
    """Carry the covariances of the states along `tape`, which starts after the last value.

    `slope` is the variance that the slope starts with. The result is exact, except that a
    multiplicative season is linearised beyond one period, where its own states are uncertain.
    And multiplicative errors stop compounding once the spread is as large as the mean: from there
    the variance would grow exponentially through rare vast values, and describe no interval.
    """
    alpha, beta = coefficients[ALPHA], coefficients[BETA]
    gamma, phi = coefficients[GAMMA], coefficients[PHI]
    own, with_level, with_slope = moments[0], moments[1], moments[2]  # of each seasonal state
    for i in range(period):
        own[i] = with_level[i] = with_slope[i] = 0.0
    level = cross = 0.0
    for t in range(len(tape)):
        level += phi * (2.0 * cross + phi * slope)
        cross = phi * (cross + phi * slope)
        slope *= phi * phi
        for i in range(period):
            with_slope[i] *= phi
            with_level[i] += with_slope[i]
        i, mean = t % period, tape[t, PREDICTION]
        s, q = (tape[t, OLD_SEASON], tape[t, BASE]) if ratios else (1.0, 1.0)
        spread = s * s * level + 2.0 * s * q * with_level[i] + q * q * own[i]
        if ratios:
            spread += level * own[i]
        noise = sigma2 * (mean * mean + min(spread, mean * mean)) if relative else sigma2
        if not noise < _LARGEST_VARIANCE:
            noise = spread = _LARGEST_VARIANCE
        out[t] = spread + noise
        a, b, g = alpha / s, beta / s, gamma / q if q > 0.0 else 0.0
        level += a * a * noise
        cross += a * b * noise
        slope += b * b * noise
        own[i] += g * g * noise
        with_level[i] += a * g * noise
        with_slope[i] += b * g * noise


@kernel
def project_windows(
    y: Floats,
    begins: Ints,
    ends: Ints,
    states: Floats2D,
    periods: Ints,
    ratios: Bools,
    relative: Bools,
    seen: Floats,
    sigma2: Floats,
    slope_variances: Floats,
    tape: Floats2D,
    moments: Floats2D,
    scratch: Floats,
    history: Floats2D,
    future: Floats3D,
) -> None:
    """Filter each stretch `y[begin:end]` and forecast from its end.

    `history` (3, rows) receives predictions, levels and seasonal states, and `future`
    (3, windows, horizon) receives means, bases and standard deviations.
    """
    horizon = future.shape[2]
    for w in range(len(begins)):
        begin, n, state = begins[w], ends[w] - begins[w], states[w]
        if n <= 0:
            continue
        last, steps = 0, n + horizon + 1  # The last level is read from the step after it.
        for t in range(steps):
            scratch[t] = y[begin + t] if t < n else nan
            if not isnan(scratch[t]):
                last = t
        run_filter(scratch[:steps], state, periods[w], ratios[w], seen[w], tape)
        unknown = tape[last + 1 : steps]
        _forecast_variances(
            unknown,
            state,
            periods[w],
            ratios[w],
            relative[w],
            sigma2[w],
            slope_variances[w],
            moments,
            scratch,
        )
        for t in range(n):
            history[0, begin + t] = tape[t, PREDICTION]
            history[1, begin + t] = tape[t + 1, BASE] - state[PHI] * tape[t + 1, OLD_SLOPE]
            history[2, begin + t] = tape[t, OLD_SEASON] + state[GAMMA] * tape[t, SEASON_ERROR]
        for h in range(horizon):
            future[0, w, h] = tape[n + h, PREDICTION]
            future[1, w, h] = tape[n + h, BASE]
            future[2, w, h] = sqrt(scratch[n + h - last - 1])
