"""Means in which the past fades."""

import numpy as np

from steadycast.arrays import Floats, Ints
from steadycast.kernels.compiler import kernel


@kernel
def fading_means(y: Floats, offsets: Ints, decays: Floats, out: Floats) -> None:
    """Write, for each row, the weighted mean of the window's earlier values, or NaN."""
    for window in range(len(decays)):
        total = weight = 0.0
        for t in range(offsets[window], offsets[window + 1]):
            out[t] = total / weight if weight else np.nan
            if y[t] == y[t]:
                total, weight = decays[window] * total + y[t], decays[window] * weight + 1.0
