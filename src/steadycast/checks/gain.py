"""Whether one set of past forecasts beat another by more than chance, with few origins."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from steadycast.arrays import Floats, Ints, places, run_means, run_rms, run_sums
from steadycast.evaluation.record import Record

# The cosines that measure the variance: one for each stretch of origins that do not overlap.
_FEWEST_COSINES, _ORIGINS_PER_COSINE = 3, 3
_ROUNDING = 1e-12  # of the values' size: errors and differences below it count as none
_TRIVIAL = 1e-3  # of the series' usual change: so do these, as after a series has stopped


class Gain(NamedTuple):
    """One entry for each series."""

    ratio: Floats  # of the RMSE to the rival's; 1 if neither erred
    p: Floats  # that the squared errors are smaller; one minus it, that they are larger


def gain_over(record: Record, ours: Floats, theirs: Floats, overlap: Ints) -> Gain:
    """Compare forecasts of the record's first steps, where both have an actual value.

    The ratio and the test weigh the same squared errors in the same way.
    """
    actual, offsets = record.actual[:, : ours.shape[1]], record.offsets
    both = np.isfinite(actual + ours + theirs)
    cells = offsets * actual.shape[1]
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        own, other = (np.where(both, actual - point, np.nan) for point in (ours, theirs))
        least = np.fmax(_ROUNDING * run_rms(actual.ravel(), cells), 1e-150)
        least = np.fmax(least, _TRIVIAL * run_means(record.scale, offsets))
        rmse, rival = run_rms(own.ravel(), cells), run_rms(other.ravel(), cells)
        ratio = np.maximum(rmse, least) / np.maximum(rival, least)
        scale = np.repeat(np.maximum(rival, least), np.diff(offsets))[:, None]
        extra = np.where(both, (own / scale) ** 2 - (other / scale) ** 2, 0.0)
        # Step by step, so that the longer horizons of other series cannot change the rounding.
        p = cosine_test(extra.cumsum(axis=1)[:, -1], offsets, overlap)
    return Gain(ratio, np.where(np.abs(ratio - 1) < 1e-9, 0.5, p))


def cosine_test(differences: Floats, offsets: Ints, overlap: Ints) -> Floats:
    """Return the p-value against "the mean of each run is below zero".

    It is the Diebold-Mariano statistic, with the long-run variance taken from the slowest cosines
    of the run, which makes it Student's t with as many degrees of freedom. Unlike a sum of
    autocovariances, that still works when the origins span only a few horizons.
    """
    counts = np.diff(offsets)
    most = np.maximum(counts // _ORIGINS_PER_COSINE, _FEWEST_COSINES)
    cosines = np.clip(counts // overlap, _FEWEST_COSINES, most)
    angles = np.pi * (places(counts) + 0.5) / np.repeat(counts, counts)
    power = np.zeros(len(counts))
    for k in range(1, cosines.max() + 1):
        power += np.where(k <= cosines, run_sums(differences * np.cos(k * angles), offsets) ** 2, 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        return stdtr(cosines, run_sums(differences, offsets) / np.sqrt(2 * power / cosines))
