"""Score every whole season length by how much a fixed pattern of that length explains."""

import math

from steadycast.arrays import Floats, Floats2D, Ints
from steadycast.kernels.compiler import int64, kernel, leaf
from steadycast.kernels.linalg import TINY, dot

WORK_ROWS = 4
_SMOOTH_HARMONICS = 2  # of the smooth pattern that a long season is also tried with
_LONG = 12
# Prices in -2 log L of a pattern's coefficient. A smooth pattern is cheap to find by chance, since
# its period is in effect one more coefficient.
_PRICE, _SMOOTH_PRICE = 2.6, 4.0
_EXACT = 1e-20


@leaf
def _seasonal_means(z: Floats, m: int, out: Floats) -> None:
    for j in range(m):
        total = 0.0
        for t in range(j, len(z), m):
            total += z[t]
        out[j] = total / ((len(z) - j + m - 1) // m)


@leaf
def _deviance(z: Floats, pattern: Floats, m: int, rest: Floats) -> float:
    """Return n log of the innovation variance of an AR(2) fitted to `z` less the pattern."""
    n = len(z)
    for start in range(0, n, m):
        for j in range(min(m, n - start)):
            rest[start + j] = z[start + j] - pattern[j]
    total = dot(rest[:n], rest[:n]) + _EXACT
    first, second = dot(rest[: n - 1], rest[1:n]) / total, dot(rest[: n - 2], rest[2:n]) / total
    partial = (second - first * first) / (1.0 - first * first)
    return n * math.log(total * (1.0 - first * first) * (1.0 - partial * partial))


@kernel
def score_periods(
    y: Floats, starts: Ints, stops: Ints, known: Ints, work: Floats2D, out: Floats2D
) -> None:
    """Write to `out[window, m]` the gain in -2 log L from a season of length m, less its price.

    A pattern of length `known[window]` is taken out first. `y` has no gaps, and `work` has
    `WORK_ROWS` rows as long as the longest window. Lengths with under 2.5 cycles are left alone.
    """
    rest, pattern, smooth = work[1], work[2], work[3]
    for window in range(len(starts)):
        values, level = y[starts[window] : stops[window]], TINY
        n = len(values)
        for t in range(n):
            level = max(level, abs(values[t]))

        # Take out a line, then most of the persistence, so that plain means can find a pattern.
        mean = slope = 0.0
        for t in range(n):
            mean += values[t] / level / n
            slope += values[t] / level * (t - 0.5 * (n - 1)) * 12.0 / (n * (n * n - 1.0))
        for t in range(n):
            rest[t] = values[t] / level - mean - slope * (t - 0.5 * (n - 1))
        rho = max(dot(rest[: n - 1], rest[1:n]) / (dot(rest[:n], rest[:n]) + _EXACT), 0.0)
        n -= 1
        z = work[0, :n]
        for t in range(n):
            z[t] = rest[t + 1] - rho * rest[t]
        _seasonal_means(z, known[window], pattern)
        for t in range(n):
            z[t] -= pattern[t % known[window]]
        pattern[0] = 0.0
        plain = _deviance(z, pattern, int64(1), rest)

        for m in range(2, min(out.shape[1], int((n + 1) / 2.5) + 1)):
            _seasonal_means(z, m, pattern)
            score = plain - _deviance(z, pattern, m, rest) - _PRICE * (m - 1) * n / (n - m)
            for j in range(m):
                smooth[j] = 0.0
            for k in range(1, _SMOOTH_HARMONICS + 1 if m > _LONG else 1):
                turn_cos, turn_sin = math.cos(2 * math.pi * k / m), math.sin(2 * math.pi * k / m)
                a = b = 0.0
                for building in range(2):
                    cos, sin = 1.0, 0.0
                    for j in range(m):
                        if building:
                            smooth[j] += (a * cos + b * sin) * 2.0 / m
                        else:
                            a, b = a + pattern[j] * cos, b + pattern[j] * sin
                        cos, sin = cos * turn_cos - sin * turn_sin, sin * turn_cos + cos * turn_sin
                gain = plain - _deviance(z, smooth, m, rest)
                score = max(score, gain - _SMOOTH_PRICE * (2 * k + 1))
            out[window, m] = score
