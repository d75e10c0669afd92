"""Fill gaps, for the tests and first guesses that cannot skip them."""

from steadycast.arrays import Floats, Floats2D, Ints
from steadycast.kernels.compiler import kernel, leaf

_ROUNDS = 4


@leaf
def _join(y: Floats, pattern: Floats, season: int, out: Floats) -> None:
    """Bridge each gap with a straight line plus the seasonal pattern; hold the ends level."""
    last, last_value = -1, 0.0
    for t in range(len(y)):
        if y[t] == y[t]:
            value = y[t] - pattern[t % season]
            for i in range(last + 1, t):
                share = (i - last) / (t - last) if last >= 0 else 1.0
                out[i] = last_value + share * (value - last_value) + pattern[i % season]
            out[t], last, last_value = y[t], t, value
    for t in range(last + 1, len(y)):
        out[t] = last_value + pattern[t % season]


@kernel
def fill_gaps(y: Floats, offsets: Ints, seasons: Ints, work: Floats2D, out: Floats) -> None:
    """Copy `y` to `out` with its gaps filled. `work` is (3, longest season)."""
    pattern, totals, counts = work[0], work[1], work[2]
    for window in range(len(seasons)):
        values = y[offsets[window] : offsets[window + 1]]
        filled = out[offsets[window] : offsets[window + 1]]
        n, m = len(values), seasons[window]
        if n <= 2 * m:
            m = 1
        for j in range(m):
            pattern[j] = 0.0
        _join(values, pattern, m, filled)
        for _ in range(_ROUNDS if m > 1 else 0):
            # The pattern is the mean distance of the known values from a one-season average.
            for j in range(m):
                totals[j] = counts[j] = 0.0
            running = 0.0
            for t in range(n):
                running += filled[t] - (filled[t - m] if t >= m else 0.0)
                centre = t - m // 2
                if t >= m - 1 and values[centre] == values[centre]:
                    totals[centre % m] += values[centre] - running / m
                    counts[centre % m] += 1.0
            for j in range(m):
                pattern[j] = totals[j] / max(counts[j], 1.0)
            _join(values, pattern, m, filled)
