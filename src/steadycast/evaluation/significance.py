"""The level at which every check tests, and two tests of forecasts for many series at once.

Each series' origins are a run of rows, oldest first: `offsets[i]:offsets[i + 1]`. `overlap` holds
each series' ceil(horizon / step): the errors of origins closer than that share innovations.
"""

import numpy as np
from scipy.special import ndtr, stdtr

from steadycast.arrays import Floats, Ints, places, run_means, run_sums

SIGNIFICANCE = 0.05
# With fewer origins than this for each overlap, Diebold-Mariano rejects far too often.
FEWEST_ORIGINS = 8
# A variance below this, of differences whose mean size is 1, is rounding error.
_NO_VARIANCE = 1e-20


def diebold_mariano(differences: Floats, offsets: Ints, overlap: Ints) -> Floats:
    """Return the p-value against "the mean difference in loss is below zero"; NaN if untestable.

    `differences` has one entry for each origin, NaN where it was not scored. One minus the result
    tests for a mean above zero.

    Diebold and Mariano (1995), with the correction of Harvey, Leybourne and Newbold (1997).
    """
    counts = np.diff(offsets)
    n = run_sums(~np.isnan(differences), offsets)
    testable = n >= FEWEST_ORIGINS * overlap
    with np.errstate(divide="ignore", invalid="ignore"):
        scaled = differences / np.repeat(run_means(np.abs(differences), offsets), counts)
        mean = run_means(scaled, offsets)
        centred = np.nan_to_num(scaled - np.repeat(mean, counts))
        age = places(counts)
        flat = run_sums(centred**2, offsets)
        tapered = flat.copy()
        for lag in range(1, overlap[testable].max(initial=1)):
            products = centred * np.roll(centred, lag) * (age >= lag)
            twice = 2 * run_sums(products, offsets) * (lag < overlap)
            flat += twice
            tapered += twice * (1 - lag / overlap)
        variance = np.where(flat > 0, flat, tapered) / n**2
        correction = (n + 1 - 2 * overlap + overlap * (overlap - 1) / n) / n
        statistic = mean * np.sqrt(correction / variance)
    return stdtr(n - 1, np.where(testable & (variance > _NO_VARIANCE), statistic, np.nan))


def pesaran_timmermann(
    calls: Floats, moves: Floats, offsets: Ints, overlap: Ints
) -> tuple[Floats, Floats]:
    """Return the p-value against "calls and moves agree beyond chance", and the calls tested.

    Both hold a sign for each origin, and 0 keeps an origin out. Only origins that do not overlap
    are used. The p-value is NaN if the calls, or the moves, all go one way.

    Pesaran and Timmermann (1992), in its large-sample form.
    """
    counts = np.diff(offsets)
    apart = places(counts) % np.repeat(overlap, counts) == 0
    used = apart & (calls != 0) & (moves != 0)
    n = run_sums(used, offsets)
    with np.errstate(divide="ignore", invalid="ignore"):
        hits, f, a = (
            run_sums(used & case, offsets) / n for case in (calls == moves, calls > 0, moves > 0)
        )
        variance = 4 * a * f * (1 - a) * (1 - f) / n
        z = (hits - a * f - (1 - a) * (1 - f)) / np.sqrt(variance)
    return ndtr(np.where(variance > 0, -z, np.nan)), n
