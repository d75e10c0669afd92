"""The strength of a season, from the STL decomposition of Cleveland and others (1990)."""

import math

from steadycast.arrays import Floats, Floats2D, Ints
from steadycast.kernels.compiler import int64, kernel, leaf

# Cycles spanned by the seasonal smoother, as in the test that R's auto.arima applies.
_SEASONAL_SPAN = 11
_ROUNDS = 2
WORK_ROWS = 7


@leaf
def _loess(y: Floats, n: int, span: int, linear: bool, beyond: int, out: Floats) -> None:
    """Smooth `y[:n]` at positions `-beyond` to `n + beyond - 1`, into `out` from 0.

    The fit is made at every tenth of the span and joined by straight lines.
    """
    jump, used = min((span + 9) // 10, n - 1), min(span, n)
    at = before = -beyond
    while True:
        left = min(max(at - span // 2, 0), n - used)
        reach = max(at - left, left + used - 1 - at) + (span - used) // 2
        total = moment = square = level = product = 0.0
        for t in range(left, left + used):
            distance = abs(t - at) / reach
            weight = 1.0 - distance * distance * distance
            weight *= weight * weight
            total += weight
            moment += weight * (t - at)
            square += weight * (t - at) * (t - at)
            level += weight * y[t]
            product += weight * (t - at) * y[t]
        centre, level = moment / total, level / total
        spread = square / total - centre * centre
        if linear and spread > 0.0 and math.sqrt(spread) > 0.001 * (n - 1):
            level -= centre * (product / total - centre * level) / spread
        for t in range(before + 1, at):
            share = (t - before) / (at - before)
            out[t + beyond] = out[before + beyond] * (1.0 - share) + level * share
        out[at + beyond] = level
        if at == n + beyond - 1:
            return
        before, at = at, at + 1 if at < 0 or at >= n - 1 else min(at + jump, n - 1)


@kernel
def seasonal_strength(y: Floats, offsets: Ints, seasons: Ints, work: Floats2D, out: Floats) -> None:
    """Write 1 - var(remainder) / var(remainder + season) for each window with over two cycles.

    `y` has no gaps. `work` has `WORK_ROWS` rows, two seasons longer than the longest window.
    """
    trend, seasonal, cycle, low = work[0], work[1], work[2], work[3]
    rest, part, smooth = work[4], work[5], work[6]
    for window in range(len(out)):
        values, m = y[offsets[window] : offsets[window + 1]], seasons[window]
        n = len(values)
        if m < 2 or n <= 2 * m:
            continue
        for t in range(n):
            trend[t] = 0.0
        for _ in range(_ROUNDS):
            for j in range(m):
                cycles = (n - j + m - 1) // m
                for i in range(cycles):
                    part[i] = values[j + i * m] - values[0] - trend[j + i * m]
                _loess(part, cycles, int64(_SEASONAL_SPAN), m < 0, int64(1), smooth)
                for i in range(cycles + 2):
                    cycle[j + i * m] = rest[j + i * m] = smooth[i]
            length = n + 2 * m
            for stage in range(3):
                width, total = m if stage < 2 else 3, 0.0
                for t in range(length):
                    total += rest[t]
                    if t >= width - 1:
                        first = rest[t - width + 1]
                        rest[t - width + 1] = total / width
                        total -= first
                length -= width - 1
            _loess(rest, n, m | 1, m > 0, int64(0), low)
            for t in range(n):
                seasonal[t] = cycle[m + t] - low[t]
                rest[t] = values[t] - values[0] - seasonal[t]
            span = math.ceil(1.5 * m / (1.0 - 1.5 / _SEASONAL_SPAN)) | 1
            _loess(rest, n, span, m > 0, int64(0), trend)

        noise = noise_squares = both = both_squares = level = 0.0
        for t in range(n):
            level = max(level, abs(values[t]))
        for t in range(n):
            remainder = (rest[t] - trend[t]) / level
            detrended = remainder + seasonal[t] / level
            noise += remainder
            noise_squares += remainder * remainder
            both += detrended
            both_squares += detrended * detrended
        both_squares -= both * both / n
        if both_squares > 1e-24 * n:  # Otherwise the trend is exact, and the rest is rounding.
            out[window] = 1.0 - (noise_squares - noise * noise / n) / both_squares
