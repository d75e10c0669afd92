"""Running summaries of a series' level and seasonal profile, and a median regression on them.

Row t of a summary depends on no later row, so one pass serves every origin of a window.
"""

import numpy as np

from steadycast.arrays import Floats, Floats2D, Floats3D, Floats4D, Ints, Ints2D
from steadycast.kernels.compiler import int64, kernel, leaf
from steadycast.kernels.lanes import lane
from steadycast.kernels.linalg import dot, solve
from steadycast.kernels.selection import in_order

# Columns of `cycles`: the cycle of the profile, one inside it, the year, the rows of a "while",
# and the days from a 1 March after a leap day to the first row.
CYCLE, INNER, YEAR, SPAN, SINCE_LEAP = range(5)
# The summaries. SHAPE is a value less the mean of its cycle, ADJUSTED a value less its profile.
(
    FILLED, SHAPE, SHAPE_3, PROFILE, LONG_PROFILE, INNER_PROFILE, ADJUSTED, FAST, LEVEL, SLOW,
    SLOWEST, INNER_SURPRISE, RECENT_NOISE, NOISE, PHASE_NOISE, SMOOTH, SUMMARIES,
) = range(17)  # fmt: skip
# The features, most as differences from the base, which is the profile plus the level.
(
    LAST_SHAPE, LATE_SHAPE, LONG_SHAPE, SEASON, INNER_SHAPE, LAST_INNER_SHAPE, INNER_MISS,
    LAST_VALUE, FAST_LEVEL, SLOW_LEVEL, SLOWEST_LEVEL, SWING, YEAR_CHANGE, LARGE_YEAR_CHANGE,
    YEAR_PEAK, LARGE_DATED_PEAK, YEAR_FAST_LEVEL, YEAR_SLOW_LEVEL, SKEW, SEASON_NOW, NEIGHBOURS,
    CYCLE_MEAN, DRIFT, FEATURES,
) = range(24)  # fmt: skip
BASE, SCALE = FEATURES, FEATURES + 1  # these follow the features
_YEARS, _WEEK, _FOUR_YEARS = 3, 7, 1461
_LONG_RUN = 14  # spans
_ROUNDS = 2  # of reweighting
_RIDGE = 5.0  # the rows that the prior slopes are worth
_MEMORY = 100.0  # in spans
_QUIET_START = 3.0  # rows
_QUIETEST = 0.02  # the least noise, on values in units of their mean absolute change


@leaf
def _middle(values: Floats, row: int, lag: int, most: int) -> float:
    """Return the mean of the middle half of a row and those that are whole lags before it."""
    count = most if row >= most * lag else row // lag + 1
    ordered, cut, total = in_order(values, row, lag, count), (count + 1) // 4, 0.0
    for i in range(cut, count - cut):
        total += lane(ordered, i)
    return total / (count - 2 * cut)


@leaf
def _smoothed(values: Floats, row: int, lag: int, value: float, memory: float) -> float:
    """Move the entry one lag back towards a value. Early rows get the plain mean."""
    if row < lag:
        return value
    gain = 1 / (memory if row >= memory * lag else min(memory, row // lag + 1.0))
    return values[row - lag] + gain * (value - values[row - lag])


@leaf
def _beyond(value: float, bar: float) -> float:
    """Return the part of a value that lies further from zero than the bar."""
    return value - min(max(value, -bar), bar)


@leaf
def _summarise(y: Floats, cycles: Ints, s: Floats) -> None:
    cycle, inner, span, n = cycles[CYCLE], cycles[INNER], cycles[SPAN], len(y)
    one, total, phase = int64(1), 0.0, inner if inner > 1 else cycle
    for t in range(n):
        profile = s[PROFILE, t - cycle] if t >= cycle else 0.0
        expected = profile + s[LEVEL, t - 1] if t else 0.0
        s[FILLED, t] = y[t] if y[t] == y[t] else profile + s[FAST, t - 1] if t else 0.0
        total += s[FILLED, t] - (s[FILLED, t - cycle] if t >= cycle else 0.0)
        s[SHAPE, t] = s[FILLED, t] - total / min(t + 1, cycle)
        s[SHAPE_3, t] = _middle(s[SHAPE], t, cycle, int64(3))
        s[PROFILE, t] = _middle(s[SHAPE], t, cycle, int64(8))
        s[LONG_PROFILE, t] = _smoothed(s[LONG_PROFILE], t, cycle, s[SHAPE_3, t], 20.0)
        s[INNER_PROFILE, t] = _middle(s[SHAPE], t, inner, int64(7)) if inner > 1 else 0.0
        adjusted = s[ADJUSTED, t] = s[FILLED, t] - (profile if t >= cycle else s[SHAPE, t])
        s[FAST, t] = _smoothed(s[FAST], t, one, adjusted, 2.5)
        s[SMOOTH, t] = _middle(s[ADJUSTED], t, one, int64(7))
        s[LEVEL, t] = _smoothed(s[LEVEL], t, one, s[SMOOTH, t], span / 4)
        s[SLOW, t] = _smoothed(s[SLOW], t, one, s[SMOOTH, t], 3.0 * span)
        s[SLOWEST, t] = _smoothed(s[SLOWEST], t, one, s[SMOOTH, t], float(_LONG_RUN * span))
        s[INNER_SURPRISE, t] = _smoothed(s[INNER_SURPRISE], t, inner, adjusted - s[SLOW, t], 3.0)
        miss = abs(s[FILLED, t] - expected) if t else 0.0
        if y[t] != y[t] and t:
            miss = s[PHASE_NOISE, t - phase] if t >= phase else s[NOISE, t - 1]
        s[RECENT_NOISE, t] = _smoothed(s[RECENT_NOISE], t, one, miss, 2.0 * span)
        s[NOISE, t] = _smoothed(s[NOISE], t, one, miss, 20.0 * span)
        s[PHASE_NOISE, t] = _smoothed(s[PHASE_NOISE], t, phase, miss, 20.0 * span / phase)


@leaf
def _describe(s: Floats, cycles: Ints, t: int, step: int, out: Floats, column: int) -> None:
    """Write what row `t` knows of the row `step` later: the features, a base and a scale."""
    cycle, inner, year = cycles[CYCLE], cycles[INNER], cycles[YEAR]
    same, near = max(t - (-step) % cycle, 0), max(t - (-step) % inner, 0)
    profile, level = s[PROFILE, same], s[LEVEL, t]
    # The first rows say little about the noise, so it starts from that of the whole window.
    noise = s[NOISE, t] + _QUIETEST + _QUIET_START / (t + _QUIET_START)
    for feature in range(FEATURES):
        out[feature, column] = 0.0
    out[LAST_SHAPE, column] = s[SHAPE, same] - profile
    out[LATE_SHAPE, column] = s[SHAPE_3, same] - profile
    out[LONG_SHAPE, column] = s[LONG_PROFILE, same] - profile
    out[SEASON, column] = profile
    if inner > 1:
        out[INNER_SHAPE, column] = s[INNER_PROFILE, near] - profile
        out[LAST_INNER_SHAPE, column] = s[SHAPE, near] - profile
        out[INNER_MISS, column] = s[INNER_SURPRISE, near]
    out[LAST_VALUE, column] = s[ADJUSTED, t] - level
    out[FAST_LEVEL, column] = s[FAST, t] - level
    out[SLOW_LEVEL, column] = s[SLOW, t] - level
    out[SLOWEST_LEVEL, column] = s[SLOWEST, t] - level
    out[SWING, column] = _beyond(s[FAST, t] - s[SLOW, t], 2 * noise)
    if cycle > 1:
        before, after = max(same - 1, 0), same + 1 if same < t else max(same + 1 - cycle, 0)
        out[NEIGHBOURS, column] = (s[PROFILE, before] + s[PROFILE, after]) / 2 - profile
        out[SEASON_NOW, column] = s[FILLED, t] - s[ADJUSTED, t] - profile
        out[CYCLE_MEAN, column] = s[FILLED, t] - s[SHAPE, t] - level
    since = max(t - _LONG_RUN * cycles[SPAN], min(cycle, t // 2))
    out[DRIFT, column] = (s[SMOOTH, t] - s[SMOOTH, since]) * step / max(t - since, 1)

    years = min((t + step - 2) // year, _YEARS) if year > step + 3 else 0
    least, most = np.inf, -np.inf
    for back in range(1, years + 1):
        then, share = max(t - back * year, 3), 1 / (years + 0.5)
        target = t + step - back * year
        around = s[SMOOTH, target + 3]  # centred on the target
        change = around - s[LEVEL, then]
        out[YEAR_CHANGE, column] += share * change
        least, most = min(least, change), max(most, change)
        out[YEAR_FAST_LEVEL, column] += share * (s[FAST, then] - s[LEVEL, then])
        out[YEAR_SLOW_LEVEL, column] += share * (s[SLOW, then] - s[LEVEL, then])
        out[YEAR_PEAK, column] += share * (s[ADJUSTED, target] - around)
        if cycle > 1:  # A year of whole weeks falls a day short of the date, or two.
            since_leap = (cycles[SINCE_LEAP] + t + step) % _FOUR_YEARS
            leapt = cycle == _WEEK and since_leap < 365 * back
            dated = s[ADJUSTED, max(target - back - leapt, 0)] - around
            out[LARGE_DATED_PEAK, column] += share * _beyond(dated, 2 * noise)
    if years > 1:  # A move far beyond that of the other years was a shock, and will not recur.
        bar = 2.0 * max(least, -most, 0.0) + 2.0 * noise
        out[YEAR_CHANGE, column] = min(max(out[YEAR_CHANGE, column], -bar), bar)
    out[LARGE_YEAR_CHANGE, column] = _beyond(out[YEAR_CHANGE, column], noise)

    busy = s[PHASE_NOISE, near if inner > 1 else same] / noise
    scale = (0.7 * noise + 0.3 * s[RECENT_NOISE, t]) * (0.4 + 0.6 * busy)
    out[SKEW, column], out[BASE, column], out[SCALE, column] = scale, profile + level, scale


@kernel
def predict(
    y: Floats, offsets: Ints, cycles: Ints2D, origins: Ints2D, slopes: Floats3D, s: Floats2D,
    x: Floats2D, out: Floats4D,
) -> None:  # fmt: skip
    """Write the centre and the scale of each step from each origin, which counts rows behind it.

    `slopes` is (windows, steps, FEATURES), and `out` is (2, windows, origins, steps).
    """
    for window in range(len(cycles)):
        _summarise(y[offsets[window] : offsets[window + 1]], cycles[window], s)
        for i in range(origins.shape[1]):
            for step in range(slopes.shape[1]):
                _describe(s, cycles[window], origins[window, i] - 1, step + 1, x, int64(0))
                centre = x[BASE, 0]
                for feature in range(FEATURES):
                    centre += slopes[window, step, feature] * x[feature, 0]
                out[0, window, i, step], out[1, window, i, step] = centre, x[SCALE, 0]


@kernel
def regress(
    y: Floats, offsets: Ints, cycles: Ints2D, steps: Ints2D, s: Floats2D,
    x: Floats2D, work: Floats2D, gram: Floats2D, slopes: Floats3D, errors: Floats3D,
) -> None:  # fmt: skip
    """Fit each window's values on the features of `steps` rows before, by least absolute errors.

    `slopes` is (windows, steps, FEATURES), and comes in with the values to shrink towards.
    `errors` is (windows, steps, rows), and gets the latest errors in units of their scales.
    """
    target, age, weight, weighted, solution = work[0], work[1], work[2], work[3], work[4]
    for window in range(len(cycles)):
        values, own = y[offsets[window] : offsets[window + 1]], cycles[window]
        _summarise(values, own, s)
        for k in range(steps.shape[1]):
            step, n, fading = steps[window, k], int64(0), 1.0
            for t in range(len(values) - 1 - step, max(2 * own[CYCLE], 4) - 2, -1):
                if values[t + step] == values[t + step] and n < errors.shape[2]:
                    _describe(s, own, t, step, x, n)
                    weight[n] = 1 / x[SCALE, n]
                    target[n] = (values[t + step] - x[BASE, n]) * weight[n]
                    age[n] = fading = fading * (1 - 1 / (_MEMORY * own[SPAN]))
                    n += 1
            prior, left = slopes[window, k], errors[window, k]
            for i in range(FEATURES):
                solution[i] = prior[i]
                for t in range(n):
                    x[i, t] *= weight[t]
            for rounds in range(_ROUNDS + 1):
                for t in range(n):
                    left[t] = target[t]
                for i in range(FEATURES):
                    for t in range(n):
                        left[t] -= solution[i] * x[i, t]
                if rounds == _ROUNDS:
                    break
                for t in range(n):
                    weight[t] = age[t] / max(abs(left[t]), 0.3)
                # Errors that overlap say less than their number suggests.
                price = _RIDGE * np.sqrt(step)
                for i in range(FEATURES):
                    for t in range(n):
                        weighted[t] = weight[t] * x[i, t]
                    gram[i, i] = dot(weighted[:n], x[i, :n]) + price
                    for j in range(i):  # Many features are zero for want of a cycle or a year.
                        both = min(gram[i, i], gram[j, j]) > price
                        gram[i, j] = dot(weighted[:n], x[j, :n]) if both else 0.0
                    solution[i] = dot(weighted[:n], target[:n]) + price * prior[i]
                solve(gram, solution, int64(FEATURES))
            for i in range(FEATURES):
                prior[i] = solution[i]
