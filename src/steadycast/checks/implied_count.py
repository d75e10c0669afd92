"""How many parameters the growth of errors out of sample implies, for many fits at once.

For least squares with k parameters on n points, the ratio r of the out-of-sample mean squared
error to the in-sample one is about (n + k) / (n - k), which gives k = n (r - 1) / (r + 1).

The test and the interval allow for regressors that are themselves random. With m new errors,

    r / r0(k) ~ F(v, (n - k) / c),   r0(k) = n (n - 1) / ((n - k) (n - k - 1)),
    1 / v = c / m + k / (n (n - k)),

approximately, where c is 1 for Gaussian errors and grows with heavier tails.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import fdtrc

from steadycast.arrays import Floats, Ints, run_means, run_sums
from steadycast.evaluation.thresholds import SIGNIFICANCE

FEWEST_POINTS = 3
# Stands in for infinitely many degrees of freedom, which the F distribution's routine refuses.
_MOST_FREEDOM = 1e8
_HALVINGS = 20  # of the range in which an end of the interval is sought


@dataclass(frozen=True)
class ImpliedCount:
    """One entry for each fit; NaN, or None, where the figures allow no answer.

    Attributes
    ----------
    k, lo, hi
        The implied number of parameters and its 95% interval.
    p
        The chance of errors growing this much had only the reported parameters been estimated.
    dredged
        "yes" if `p` is below 5%; else "inconclusive" if the interval reaches n / 2; else "no".
    """

    k: Floats
    lo: Floats
    hi: Floats
    p: Floats
    dredged: list[str | None]


def implied_count(
    n: ArrayLike, ratio: ArrayLike, n_out: ArrayLike, k_reported: ArrayLike, tails: ArrayLike = 1.0
) -> ImpliedCount:
    """Count the parameters that each ratio of mean squared errors implies.

    Parameters
    ----------
    n
        Points in the sample.
    ratio
        The out-of-sample mean squared error over the in-sample one, which is SSE / n.
    n_out
        Errors behind the out-of-sample figure; infinite to treat it as exact.
    k_reported
        Parameters that the fit admits to, the variance not among them; NaN if unknown.
    tails
        The factor c, from `tail_factor`.
    """
    size, r, m, _, c = figures = _figures(n, ratio, n_out, k_reported, tails)

    # The upper tail rises with k, so bisection finds where it leaves and reaches each 2.5%.
    levels = np.array([[SIGNIFICANCE / 2], [1 - SIGNIFICANCE / 2]])
    ends, step = np.zeros((2, len(size))), size - 2
    for _ in range(_HALVINGS):
        ends = ends + step * (_upper_tail(size, r, m, ends + step, c) < levels)
        step = step / 2
    k = np.maximum(size * (1 - 2 / (np.abs(r) + 1)), 0.0)
    lo, hi = np.minimum(ends, size - 2)
    lo, hi = np.minimum(k, lo), np.maximum(k, hi)
    p = _upper_tail(*figures)
    calls = np.select([p < SIGNIFICANCE, hi >= size / 2], ["yes", "inconclusive"], "no")
    return ImpliedCount(k, lo, hi, p, np.where(np.isnan(p), np.array(None), calls).tolist())


def growth_p(
    n: ArrayLike, ratio: ArrayLike, n_out: ArrayLike, k_reported: ArrayLike, tails: ArrayLike = 1.0
) -> Floats:
    """Return the `p` of `implied_count` without the work of its interval."""
    return _upper_tail(*_figures(n, ratio, n_out, k_reported, tails))


def _figures(*given: ArrayLike) -> Floats:
    """Stack the arguments of `implied_count`, with NaN for n where they allow no answer."""
    figures = np.array(np.broadcast_arrays(*map(np.atleast_1d, given)), dtype=float)
    size, r, m, _, c = figures
    size[~((size >= FEWEST_POINTS) & (m >= 1) & (r >= 0) & (c >= 1))] = np.nan
    return figures


def _upper_tail(size: Floats, r: Floats, m: Floats, k: Floats, c: Floats) -> Floats:
    k = np.minimum(k, size - 2)
    left = size - k
    freedom = 1 / np.maximum(c / np.maximum(m, 1) + k / (size * left), 1 / _MOST_FREEDOM)
    return fdtrc(freedom, left / np.maximum(c, 1), r * left * (left - 1) / (size * (size - 1)))


def tail_factor(residuals: Floats, in_offsets: Ints, errors: Floats, out_offsets: Ints) -> Floats:
    """Return c = max(1, (kurtosis - 1) / 2) for each fit, from both of its sets of errors.

    The sets are runs stored end to end, in which NaN is skipped. Each is scaled by its own root
    mean square first, so that the growth under test does not pass for a heavy tail.
    """
    fourth_powers, counts = np.zeros((2, len(in_offsets) - 1))
    with np.errstate(invalid="ignore", divide="ignore"):
        for values, offsets in ((residuals, in_offsets), (errors, out_offsets)):
            squares = values**2 / np.repeat(run_means(values**2, offsets), np.diff(offsets))
            fourth_powers += run_sums(np.nan_to_num(squares**2), offsets)
            counts += run_sums(~np.isnan(squares), offsets)
        return np.fmax(1.0, (fourth_powers / counts - 1) / 2)
