"""Estimate the components of series from their canonical models.

These are the exact finite-sample estimates of McElroy (2008). Every matrix is banded, or is
applied as a recursive filter, so time and memory are linear in the length.

Arrays have a row for each series. One that is shorter than the longest ends in `blanks` zeros.
"""

import numpy as np

from steadycast.arrays import Bools, Floats, Ints
from steadycast.explanation.canonical import Canonical, Component, autocovariances
from steadycast.kernels.banded import factor_bands, solve_bands
from steadycast.models.arima.polynomials import expand, multiply, widened

# The variance, in innovations, of a first guess at a gap. Each round corrects the guess by nearly
# all of its error; a larger variance would cost the factorisation more than half its digits.
_GUESS_VARIANCE = 1e7
_MOST_ROUNDS = 200
_SETTLED = 1e-10  # a correction's size, as a share of the largest value


def extract(y: Floats, gaps: Bools, blanks: Ints, model: Canonical) -> Floats:
    """Return the (3, series, rows) trend, season and transitory component, without the mean.

    `y` holds a first guess at each of the `gaps`. A series that rounding defeats gets NaN.
    """
    trend, seasonal, transitory = model.components
    differences = multiply(trend.differences, seasonal.differences)
    y, weights = _whiten(y, gaps, blanks, differences, model)

    def estimate(component: Component, others: Floats) -> Floats:
        """Return the expectation of a component after its own differences."""
        return _cut(_times_covariance(component, _transposed(others, weights)), blanks)

    passing = estimate(transitory, differences)
    signal = y - passing - model.irregular[:, None] * _transposed(differences, weights)
    season = estimate(seasonal, trend.differences)
    if seasonal.differences.shape[1] > 1:
        # The trend is what the season leaves, so its differences say more about the season.
        implied = _filtered(trend.differences, signal, blanks)
        implied -= estimate(trend, seasonal.differences)
        season = _integrate(seasonal.differences[0], season, trend.differences[0], implied)
    return np.array([signal - season, season, passing])


def _cut(x: Floats, blanks: Ints) -> Floats:
    """Zero what a filter has spread beyond each series' end."""
    return np.where(np.arange(x.shape[1]) < x.shape[1] - blanks[:, None], x, 0.0)


def _filtered(polynomial: Floats, x: Floats, blanks: Ints) -> Floats:
    """Apply a polynomial in B wherever `x` holds all of its lags."""
    return _cut(multiply(x, polynomial)[:, polynomial.shape[1] - 1 : x.shape[1]], blanks)


def _transposed(polynomial: Floats, x: Floats) -> Floats:
    """Apply the transpose of `_filtered`."""
    return multiply(x, polynomial[:, ::-1])


def _one_sided(covariances: Floats, ar: Floats) -> Floats:
    """Return the C with N / |ar|^2 = C(B) / ar(B) + C(1/B) / ar(1/B)."""
    target = widened(covariances, ar.shape[1])
    padded, power = widened(ar, 3 * target.shape[1]), np.arange(target.shape[1])
    matrices = padded[:, power - power[:, None]] + padded[:, power + power[:, None]]
    return np.linalg.solve(matrices, target[:, :, None])[:, :, 0].astype(float)


def _times_covariance(component: Component, x: Floats) -> Floats:
    """Multiply by the covariance matrix of a differenced component: one filter each way."""
    half, ar = _one_sided(component.covariances, component.ar), component.ar
    forward, backward = (expand(multiply(z, half), ar, x.shape[1]) for z in (x, x[:, ::-1]))
    return forward + backward[:, ::-1]


def _whiten(
    y: Floats, gaps: Bools, blanks: Ints, differences: Floats, model: Canonical
) -> tuple[Floats, Floats]:
    """Return `y` with its gaps at their expectation, and inv(cov(w)) w for its differences w.

    Filtering all but the first p of w by the AR polynomial makes their covariance banded
    (Ansley 1979).
    """
    ar, p, lost = model.ar, model.ar.shape[1] - 1, differences.shape[1] - 1
    rows = y.shape[1] - lost
    noisy = gaps.any() or model.added.any()
    reach = max(p - 1, model.ma.shape[1] - 1, lost + p if noisy else 0)
    bands = _banded_covariance(ar, model.ma, rows, reach)
    if model.added.any():
        noise = _banded_covariance(ar, multiply(differences, ar), rows, reach)
        bands += model.added[:, None, None] * noise
    if gaps.any():
        _add_guesses(bands, gaps, blanks, differences, ar)
    sizes, definite = rows - blanks, np.ones(len(y), dtype=bool)
    factor_bands(bands, sizes, definite)
    weights, moving = np.zeros((len(y), rows)), np.ones((len(y), 1), dtype=bool)
    for _ in range(_MOST_ROUNDS):
        w = _filtered(differences, y, blanks)
        w[:, p:] = _filtered(ar, w, blanks)
        solve_bands(bands, sizes, w)
        w[~definite] = np.nan
        filtered = np.where(np.arange(rows) >= p, w, 0.0)
        weights = np.where(moving, w - filtered + _transposed(ar, filtered)[:, p:], weights)
        corrections = _GUESS_VARIANCE * _transposed(differences, weights) * (gaps & moving)
        y = y - corrections
        moving[:, 0] &= np.abs(corrections).max(axis=1) > _SETTLED * np.abs(y).max(axis=1)
        if not moving.any():
            break
    return y, weights


def _banded_covariance(ar: Floats, ma: Floats, rows: int, reach: int) -> Floats:
    """Return the covariance of the filtered differences."""
    p, q, moving = ar.shape[1] - 1, ma.shape[1] - 1, autocovariances(ma)
    bands = np.repeat(widened(moving, reach + 1)[:, None], rows, axis=1)
    if p:
        unfiltered = expand(_one_sided(moving, ar), ar, reach + 1)
        unfiltered[:, 0] *= 2
        mixed = widened(multiply(ma, expand(ma, ar, q + 1)[:, ::-1])[:, q:], reach + 1)
        both_early = np.arange(min(p, rows))[:, None] + np.arange(reach + 1) < p
        bands[:, :p] = np.where(both_early, unfiltered[:, None], mixed[:, None])
    return bands


def _add_guesses(bands: Floats, gaps: Bools, blanks: Ints, differences: Floats, ar: Floats) -> None:
    """Add what the doubt about each gap contributes to the covariance."""
    p, whole = ar.shape[1] - 1, multiply(differences, ar)
    early = widened(differences, whole.shape[1])
    lags = np.flatnonzero(((whole != 0) | (early != 0)).any(axis=0))
    series, times = np.argwhere(gaps).T[:, :, None]
    rows = times + lags - (differences.shape[1] - 1)
    inside = (rows >= 0) & (rows < bands.shape[1] - blanks[series])
    loads = np.where(rows < p, early[series, lags], whole[series, lags]) * inside
    for i, lag in enumerate(lags):
        own = inside[:, i]
        products = loads[own, i, None] * loads[own, i:]
        bands[series[own], rows[own, i, None], lags[i:] - lag] += _GUESS_VARIANCE * products


def _integrate(summing: Floats, sums: Floats, differencing: Floats, changes: Floats) -> Floats:
    """Return the series that two polynomials, the same for all, turn into these sums and changes.

    They share no root, so in a stretch as long as their degrees together, the sums and changes fix
    every value: their Sylvester matrix has an inverse.
    """
    n_sums, n_changes = len(differencing) - 1, len(summing) - 1
    units = np.eye(n_sums + n_changes)
    inverse = np.linalg.inv(np.hstack([_along(summing, units), _along(differencing, units)]))
    first = np.hstack([sums[:, :n_sums], changes[:, :n_changes]])
    # Each later value is the last of its own stretch.
    of_changes, of_sums = np.split(inverse[::-1, -1], [n_changes])
    later = _along(of_sums, sums) + _along(of_changes, changes)
    return np.hstack([np.einsum("sk,kt->st", first, inverse[:, :-1]), later])


def _along(polynomial: Floats, x: Floats) -> Floats:
    """Apply one polynomial to every row."""
    return _filtered(np.tile(polynomial, (len(x), 1)), x, np.zeros(len(x), dtype=np.int64))
