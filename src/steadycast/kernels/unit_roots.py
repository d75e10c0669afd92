"""The KPSS statistic of Kwiatkowski, Phillips, Schmidt and Shin (1992), after each difference."""

import math

from steadycast.arrays import Floats, Floats2D, Ints
from steadycast.kernels.compiler import kernel

# A series whose spread is below this share of its level is constant up to rounding.
_CONSTANT = 1e-13


@kernel
def kpss(y: Floats, offsets: Ints, lags: Ints, work: Floats, out: Floats2D) -> None:
    """Write to `out[window, d]` the statistic for level stationarity after d differences.

    A window with `lags[window] > 0` is first differenced at that lag. `y` has no gaps, and `work`
    is as long as the longest window. A constant or tiny series leaves `out` as it is.
    """
    for window in range(len(out)):
        start, lag, level = offsets[window], lags[window], 0.0
        n = offsets[window + 1] - start
        for t in range(n):
            level = max(level, abs(y[start + t]))
        for t in range(n):
            work[t] = y[start + t] / level
        for d in range(out.shape[1]):
            n -= lag
            mean = 0.0
            for t in range(n):
                work[t] = work[t + lag] - work[t] if lag else work[t]
                mean += work[t] / n
            lag = 1
            partial = partial_squares = variance = 0.0
            for t in range(n):
                work[t] -= mean
                partial += work[t]
                partial_squares += partial * partial
                variance += work[t] * work[t]
            if n < 3 or not variance > n * _CONSTANT * _CONSTANT:
                break
            window_lags = int(3.0 * math.sqrt(n) / 13.0)
            for k in range(1, window_lags + 1):
                product = 0.0
                for t in range(n - k):
                    product += work[t] * work[t + k]
                variance += 2.0 * (1.0 - k / (window_lags + 1.0)) * product
            out[window, d] = partial_squares / (n * variance)
