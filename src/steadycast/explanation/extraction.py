"""Estimate the components of one series from their canonical models.

These are the exact finite-sample estimates of McElroy (2008). Every matrix is banded, or is
applied as a recursive filter, so time and memory are linear in the length.
"""

import numpy as np
from scipy.linalg import cho_solve_banded, cholesky_banded

from steadycast.arrays import Floats, Ints
from steadycast.explanation.arima_forecast import expand
from steadycast.explanation.canonical import Canonical, Component, autocovariances, product

# The variance, in innovations, of a first guess at a gap. Each round corrects the guess by nearly
# all of its error; a larger variance would cost the factorisation more than half its digits.
_GUESS_VARIANCE = 1e7
_MOST_ROUNDS = 200
_SETTLED = 1e-10  # a correction's size, as a share of the largest value


def extract(y: Floats, gaps: Ints, ar: Floats, ma: Floats, model: Canonical) -> Floats:
    """Return the (3, rows) trend, season and transitory component of a series without its mean.

    `y` holds a first guess at each of the `gaps`. `ar` is the stationary AR polynomial.
    """
    trend, seasonal, transitory = model.components
    differences = np.convolve(trend.differences, seasonal.differences)
    y, weights = _whiten(y, gaps, differences, ar, ma)

    def estimate(component: Component, others: Floats) -> Floats:
        """Return the expectation of a component after its own differences."""
        return _times_covariance(component, _transposed(others, weights))

    passing = estimate(transitory, differences)
    signal = y - passing - model.irregular * _transposed(differences, weights)
    season = estimate(seasonal, trend.differences)
    if len(seasonal.differences) > 1:
        # The trend is what the season leaves, so its differences say more about the season.
        implied = _filtered(trend.differences, signal) - estimate(trend, seasonal.differences)
        gain = seasonal.differences.sum()  # Averages, not sums, keep the two in balance.
        knowns = [(seasonal.differences / gain, season / gain), (trend.differences, implied)]
        season = _integrate(knowns, len(y))
    return np.array([signal - season, season, passing])


def _filtered(polynomial: Floats, x: Floats) -> Floats:
    """Apply a polynomial in B wherever `x` holds all of its lags."""
    return np.convolve(x, polynomial, "valid")


def _transposed(polynomial: Floats, x: Floats) -> Floats:
    """Apply the transpose of `_filtered`."""
    return np.convolve(x, polynomial[::-1])


def _one_sided(covariances: Floats, ar: Floats) -> Floats:
    """Return the C with N / |ar|^2 = C(B) / ar(B) + C(1/B) / ar(1/B)."""
    size = max(len(covariances), len(ar))
    padded, target = np.zeros(3 * size), np.zeros(size)
    padded[: len(ar)], target[: len(covariances)] = ar, covariances
    power, lag = np.arange(size), np.arange(size)[:, None]
    return np.linalg.solve(padded[power - lag] + padded[power + lag], target)


def _times_covariance(component: Component, x: Floats) -> Floats:
    """Multiply by the covariance matrix of a differenced component: one filter each way."""
    half = _one_sided(component.covariances, component.ar)
    forward, backward = (expand(np.convolve(z, half), component.ar, len(x)) for z in (x, x[::-1]))
    return forward + backward[::-1]


def _whiten(
    y: Floats, gaps: Ints, differences: Floats, ar: Floats, ma: Floats
) -> tuple[Floats, Floats]:
    """Return `y` with its gaps at their expectation, and inv(cov(w)) w for its differences w.

    Filtering all but the first p of w by the AR polynomial makes their covariance banded
    (Ansley 1979).
    """
    p, rows = len(ar) - 1, len(y) - len(differences) + 1
    reach = max(p - 1, len(ma) - 1, len(y) - rows + p if len(gaps) else 0)
    band = _banded_covariance(ar, ma, rows, reach)
    if len(gaps):
        _add_guesses(band, gaps, differences, ar)
    factor = cholesky_banded(band, overwrite_ab=True, lower=True, check_finite=False), True
    y = y.copy()
    for _ in range(_MOST_ROUNDS):
        w = _filtered(differences, y)
        w[p:] = np.convolve(w, ar)[p:rows]
        solved = cho_solve_banded(factor, w, check_finite=False)
        filtered = np.where(np.arange(rows) >= p, solved, 0.0)
        weights = solved - filtered + _transposed(ar, filtered)[p:]
        corrections = _GUESS_VARIANCE * _transposed(differences, weights)[gaps]
        y[gaps] -= corrections
        if np.abs(corrections).max(initial=0.0) <= _SETTLED * np.abs(y).max():
            break
    return y, weights


def _banded_covariance(ar: Floats, ma: Floats, rows: int, reach: int) -> Floats:
    """Return the covariance of the filtered differences: `band[lag, i]` pairs i with i + lag."""
    p, q, moving = len(ar) - 1, len(ma) - 1, autocovariances(ma)
    band = np.zeros((reach + 1, rows), order="F")
    band[: q + 1] = moving[:, None]
    if p:
        unfiltered = expand(_one_sided(moving, ar), ar, reach + 1)
        unfiltered[0] *= 2
        mixed = np.zeros(reach + 1)
        mixed[: q + 1] = np.convolve(ma, expand(ma, ar, q + 1)[::-1])[q:]
        both_early = np.arange(reach + 1)[:, None] + np.arange(min(p, rows)) < p
        band[:, :p] = np.where(both_early, unfiltered[:, None], mixed[:, None])
    return band


def _add_guesses(band: Floats, gaps: Ints, differences: Floats, ar: Floats) -> None:
    """Add what the doubt about each gap contributes to the covariance."""
    p, whole = len(ar) - 1, product([differences, ar])
    early = np.pad(differences, (0, p))
    lags = np.flatnonzero((whole != 0) | (early != 0))
    rows = gaps[:, None] + lags - (len(differences) - 1)
    inside = (rows >= 0) & (rows < band.shape[1])
    loads = np.where(rows < p, early[lags], whole[lags]) * inside
    for i, lag in enumerate(lags):
        own = inside[:, i]
        products = loads[own, i, None] * loads[own, i:]
        band[lags[i:] - lag, rows[own, i, None]] += _GUESS_VARIANCE * products


def _integrate(knowns: list[tuple[Floats, Floats]], rows: int) -> Floats:
    """Return the series that each polynomial turns into its known values, by least squares."""
    band = np.zeros((max(len(polynomial) for polynomial, _ in knowns), rows), order="F")
    for polynomial, known in knowns:
        flipped, row = polynomial[::-1], np.arange(rows)
        for lag in range(len(polynomial)):
            sums = np.append(0.0, np.cumsum(flipped[: len(flipped) - lag] * flipped[lag:]))
            last = len(sums) - 1
            band[lag] += (
                sums[np.minimum(row + 1, last)] - sums[(row + 1 - len(known)).clip(0, last)]
            )
    factor = cholesky_banded(band, overwrite_ab=True, lower=True, check_finite=False), True
    series = np.zeros(rows)
    for _ in range(2):  # The second round wins back the digits that normal equations lose.
        left = sum(_transposed(each, known - _filtered(each, series)) for each, known in knowns)
        series += cho_solve_banded(factor, left, check_finite=False)
    return series
