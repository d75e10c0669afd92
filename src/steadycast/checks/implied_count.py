"""How many parameters the growth of errors out of sample implies, for many fits at once.

For least squares with k parameters on n points, the ratio r of the out-of-sample mean squared
error to the in-sample one is about (n + k) / (n - k), which gives k = n (r - 1) / (r + 1).

The test and the interval allow for regressors that are themselves random. With m new errors,

    r / r0(k) ~ F(v, (n - k) / c),   r0(k) = n (n - 1) / ((n - k) (n - k - 1)),
    1 / v = c / m + k / (n (n - k)),

approximately, where c is 1 for Gaussian errors and grows with heavier tails.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import fdtrc

from steadycast.arrays import Floats, Ints, run_means, run_sums
from steadycast.evaluation.significance import SIGNIFICANCE
from steadycast.probability import normal_quantile

FEWEST_POINTS = 3
_TAIL = SIGNIFICANCE / 2
# Stands in for infinitely many degrees of freedom, which the F distribution's routine refuses.
_MOST_FREEDOM = 1e8
_RAREST = 1e-15  # where a probability near 1 runs out of digits
_CLOSE = 1e-8  # standard deviations from a bound
_MOST_STEPS = 100  # about 6 are usual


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

    def crossing(level: float) -> Floats:
        def excess(k: Floats, fits: Ints) -> Floats:
            # On the normal scale the tail is nearly straight in k, so secants close in fast.
            tail = _upper_tail(size[fits], r[fits], m[fits], k, c[fits])
            return normal_quantile(tail.clip(_RAREST, 1 - _RAREST)) - normal_quantile(level)

        return _root(excess, size - 2)

    k = np.maximum(size * (1 - 2 / (np.abs(r) + 1)), 0.0)
    lo, hi = np.minimum(k, crossing(_TAIL)), np.maximum(k, crossing(1 - _TAIL))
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


def _root(excess: Callable[[Floats, Ints], Floats], most: Floats) -> Floats:
    """Find where each fit's `excess`, which rises with k, reaches zero between 0 and `most`.

    This is false position in its Illinois form.
    """
    fits = np.arange(len(most))
    at_zero, at_most = excess(0 * most, fits), excess(most, fits)
    roots = np.where(at_zero >= 0, 0.0, most)
    fits = np.flatnonzero((at_zero < 0) & (at_most > 0))
    old, new, at_old, at_new = np.zeros(len(fits)), most[fits], at_zero[fits], at_most[fits]
    for _ in range(_MOST_STEPS):
        if not len(fits):
            break
        roots[fits] = k = new - at_new * (new - old) / (at_new - at_old)
        at_k = excess(k, fits)
        crossed = at_k * at_new < 0
        old, at_old = np.where(crossed, new, old), np.where(crossed, at_new, at_old / 2)
        open_ = np.abs(at_k) > _CLOSE
        fits = fits[open_]
        old, new, at_old, at_new = (each[open_] for each in (old, k, at_old, at_k))
    return roots
