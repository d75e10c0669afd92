"""The normal and Student's t distributions, on arrays.

SciPy is slow to import, and a forecast needs only the normal, which the standard library has.
"""

import math
from functools import cache
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from steadycast.arrays import Floats

_NORMAL = NormalDist()


def normal_cdf(scores: ArrayLike) -> Floats:
    """Return the chance that a standard normal value is below each score."""
    scores = np.asarray(scores, dtype=float)
    tails = [math.erfc(z) for z in (-scores / math.sqrt(2)).ravel().tolist()]
    return np.reshape(tails, scores.shape) / 2


def normal_quantile(probabilities: ArrayLike) -> Floats:
    """Return the standard normal score of each probability, which is above 0 and below 1."""
    shares = np.asarray(probabilities, dtype=float)
    return np.array([_NORMAL.inv_cdf(p) for p in shares.ravel().tolist()]).reshape(shares.shape)


@cache
def normal_table() -> tuple[Floats, Floats]:
    """Return scores and their `normal_cdf`, for `np.interp` to read large arrays either way."""
    scores = np.linspace(-6, 6, 2401)  # Read between these, a probability is good to 1e-6.
    return scores, normal_cdf(scores)


def t_cdf(t: ArrayLike, freedom: ArrayLike) -> Floats:
    """Return the chance that Student's t is below each value: a one-sided p-value."""
    from scipy.special import stdtr

    return stdtr(freedom, t)


def t_p_value(t: ArrayLike, freedom: ArrayLike) -> Floats:
    """Return the two-sided p-value of each t statistic."""
    return 2 * t_cdf(-np.abs(t), freedom)


def t_critical(level: float, freedom: ArrayLike) -> Floats:
    """Return the half-width, in standard errors, of an interval that holds `level` percent."""
    from scipy.special import stdtrit

    distinct, places = np.unique(freedom, return_inverse=True)  # The quantile is slow to find.
    return stdtrit(distinct, (100 + level) / 200)[places].reshape(np.shape(freedom))


def student_quantile(tail: Floats, freedom: Floats) -> Floats:
    """Return a far upper quantile of Student's t to 0.1%, without waiting to import SciPy.

    Far out, tail = density(t) * (freedom + t^2) / (freedom * t), but for a small correction. That
    is solved for t by iteration, which needs at least 3 degrees of freedom.
    """
    peak = np.exp(-1 / (4 * freedom)) / np.sqrt(2 * np.pi)  # the density at 0
    t = np.sqrt(-2 * np.log(tail))
    for _ in range(4):
        correction = 1 + freedom / ((freedom + 2) * (t**2 + 2))
        solved = freedom * np.expm1(2 * np.log(peak / (tail * t * correction)) / (freedom - 1))
        slope = (freedom + solved) / (solved * (freedom - 1))  # of the overshoot, in logs
        t *= (np.sqrt(solved) / t) ** (1 / (1 + slope))
    return t
