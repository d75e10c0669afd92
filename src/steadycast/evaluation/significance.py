"""Two tests of forecasts for many series at once.

Each series' origins are a run of rows, oldest first: `offsets[i]:offsets[i + 1]`. `overlap` holds
each series' ceil(horizon / step): the errors of origins closer than that share innovations.
"""

from typing import NamedTuple

import numpy as np
from scipy.fft import dct

from steadycast.arrays import ROUNDING, Floats, Ints, groups_of, offsets_of, places, run_sums
from steadycast.evaluation.thresholds import SIGNIFICANCE
from steadycast.probability import normal_cdf, t_cdf, t_critical

FEWEST_ORIGINS = 8
_FEWEST_COSINES = 3


class Mean(NamedTuple):
    """The mean of each run, whose ratio to its standard error is Student's t."""

    value: Floats
    error: Floats  # NaN if the run is too short, or never varies
    freedom: Floats

    @property
    def p(self) -> Floats:
        """The p-value against "it is below zero". One minus it tests for a mean above zero."""
        return t_cdf(self.value / self.error, self.freedom)

    @property
    def margin(self) -> Floats:
        """How far from zero it must be to pass either of those tests."""
        return t_critical(100 * (1 - 2 * SIGNIFICANCE), self.freedom) * self.error


def mean_of(values: Floats, offsets: Ints, overlap: Ints) -> Mean:
    """Average a value for each origin, skipping NaN, with a standard error that allows for overlap.

    The variance is the power of the slowest cosines, one for each stretch of origins that do not
    overlap. Unlike a sum of autocovariances, that works when they span only a few horizons. It is
    scaled up for the power that a moving sum loses at those frequencies. Without overlap, this is
    the usual standard error of a mean.
    """
    known = ~np.isnan(values)
    counts = run_sums(known, offsets).astype(np.int64)
    values, starts = values[known], offsets_of(counts)[:-1]
    mean, error, freedom = np.full((3, len(counts)), np.nan)
    for (n, lags), runs in groups_of(np.column_stack([counts, overlap]), counts >= FEWEST_ORIGINS):
        own = values[starts[runs, None] + np.arange(n)]
        cosines = np.arange(1, np.clip(n // lags, _FEWEST_COSINES, n - 1) + 1)
        kept = (np.sinc(cosines * (lags - 1) / (2 * n)) ** 2).sum()
        with np.errstate(invalid="ignore"):
            size = np.abs(own).mean(axis=1)
            power = (dct(own / size[:, None], norm="ortho")[:, 1 : len(cosines) + 1] ** 2).sum(1)
            scaled = np.sqrt(power / (kept * n))
            mean[runs], freedom[runs] = own.mean(axis=1), len(cosines)
        error[runs] = np.where(scaled > ROUNDING, scaled * size, np.nan)
    return Mean(mean, error, freedom)


def diebold_mariano(differences: Floats, offsets: Ints, overlap: Ints) -> Floats:
    """Return the p-value against "the mean difference in loss is below zero"; NaN if untestable.

    Diebold and Mariano (1995), with the standard error of `mean_of`.
    """
    return mean_of(differences, offsets, overlap).p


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
    return normal_cdf(np.where(variance > 0, -z, np.nan)), n
