"""The look-back behind the naive forecasts."""

import numpy as np

from steadycast.arrays import Floats, Floats2D, Floats3D, Ints
from steadycast.kernels.compiler import kernel


@kernel
def last_known(
    y: Floats, offsets: Ints, lags: Ints, work: Ints, past: Floats2D, future: Floats3D
) -> None:
    """For each row and step ahead, find the latest earlier value a whole number of lags back.

    Write it to `past[0]` or `future[0, window]`, and that number to `past[1]` or `future[1]`.
    A row with no such value gets NaN; a step ahead gets the window's last value.
    """
    for window in range(len(lags)):
        start, stop, lag, latest = offsets[window], offsets[window + 1], lags[window], -1
        for slot in range(lag):
            work[slot] = -1
        slot = 0
        for t in range(start, stop + future.shape[2]):
            source = work[slot] if work[slot] >= 0 or t < stop else latest
            value = y[source] if source >= 0 else np.nan
            age = np.ceil((t - source) / lag) if source >= 0 else np.nan
            if t >= stop:
                future[0, window, t - stop], future[1, window, t - stop] = value, age
            else:
                past[0, t], past[1, t] = value, age
                if y[t] == y[t]:
                    work[slot] = latest = t
            slot = slot + 1 if slot + 1 < lag else 0
