"""The quantiles of a sample of errors, at the few levels that a sample can show."""

import numpy as np

from steadycast.arrays import Floats, Ints, picked
from steadycast.probability import normal_cdf

SCORES = np.union1d(np.arange(-2.25, 2.5, 0.5), 0)
_SHARES = normal_cdf(SCORES)


def sample_quantiles(samples: Floats) -> tuple[Floats, Ints]:
    """Return the quantiles at `SCORES` along the last axis, skipping NaN; and the counts.

    A new value falls below the i-th of n with chance i / (n + 1). Where a sample is too small to
    reach a level, its end is stretched as a Gaussian tail would be.
    """
    ordered, counts = np.sort(samples, axis=-1), (~np.isnan(samples)).sum(axis=-1)
    last = np.maximum(counts - 1, 0)[..., None]
    places = (_SHARES * (last + 2) - 1).clip(0, last)
    left = places.astype(np.int64)
    low, high = picked(ordered, left), picked(ordered, np.minimum(left + 1, last))
    quantiles = low + (places - left) * (high - low)
    median = quantiles[..., len(SCORES) // 2, None]
    reached = np.maximum(-np.interp(1 / (last + 2), _SHARES, SCORES), SCORES[-4])
    return median + (quantiles - median) * np.maximum(np.abs(SCORES) / reached, 1), counts
