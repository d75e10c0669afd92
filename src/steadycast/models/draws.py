"""Fixed normal draws that are more even than random ones, for forecasts that no seed decides."""

from functools import lru_cache

import numpy as np

from steadycast.arrays import Floats
from steadycast.probability import normal_quantile

_ROUNDS = 3  # of making the columns normal and uncorrelated by turns


@lru_cache(maxsize=4)
def even_normals(pairs: int, columns: int) -> Floats:
    """Return (pairs, columns) draws, each of which is to be used with both signs.

    Every column then has the normal's own quantiles, near enough, and a variance of exactly 1.
    Columns are exactly uncorrelated within blocks of half as many as there are pairs (after Iman
    and Conover 1982).
    """
    width = min(columns, pairs // 2)
    sizes = normal_quantile((0.5 + (np.arange(pairs) + 0.5) / (2 * pairs)).tolist())
    draws = np.random.default_rng(0).standard_normal((-(-columns // width), pairs, width))
    for _ in range(_ROUNDS):
        ranks = np.abs(draws).argsort(axis=1).argsort(axis=1)
        left, _, right = np.linalg.svd(np.copysign(sizes[ranks], draws), full_matrices=False)
        draws = left @ right * np.sqrt(pairs)
    return np.concatenate(draws, axis=1)[:, :columns]
