"""Least squares with HC3 standard errors, for many series stored end to end.

Every function takes its variables as the rows of one array, the response last, and overwrites
that array. An observation with NaN in any variable is left out.
"""

from dataclasses import dataclass

import numpy as np

from steadycast.arrays import ROUNDING, Bools, Floats, Ints, run_sums
from steadycast.evaluation.thresholds import SIGNIFICANCE
from steadycast.kernels.orthogonal import back_substitute, hc3_middle, orthogonalise
from steadycast.probability import t_critical, t_p_value

# With fewer degrees of freedom than this, a regression gives NaN.
FEWEST_FREEDOM = 5


@dataclass(frozen=True)
class Regression:
    """One fit for each series.

    Attributes
    ----------
    coef, covariance
        Zero for a regressor that is not `kept`.
    kept
        False for a regressor that repeats earlier ones.
    residuals
        One for each observation; NaN where it was left out.
    """

    coef: Floats
    covariance: Floats
    kept: Bools
    freedom: Floats
    residuals: Floats

    def combine(self, weights: Floats) -> Floats:
        """Return (estimate, se, degrees of freedom) of a weighted sum of the coefficients."""
        weights = np.ascontiguousarray(np.broadcast_to(weights, self.coef.shape))
        variance = (weights[:, None] @ self.covariance @ weights[:, :, None])[:, 0, 0]
        estimate = (weights * self.coef).sum(axis=1)
        return np.stack([estimate, np.sqrt(np.maximum(variance, 0.0)), self.freedom], axis=1)

    def term(self, j: int) -> Floats:
        """Return the same for one coefficient; NaN where its regressor is not kept."""
        se = np.sqrt(np.maximum(self.covariance[:, j, j], 0.0))
        found = np.column_stack([self.coef[:, j], se, self.freedom])
        return np.where(self.kept[:, j, None], found, np.nan)

    def gap(self, i: int, j: int) -> Floats:
        """Return the same for one coefficient minus another."""
        unit = np.eye(self.coef.shape[1])
        both = self.kept[:, i] & self.kept[:, j]
        return np.where(both[:, None], self.combine(unit[i] - unit[j]), np.nan)


def factorise(variables: Floats, offsets: Ints) -> tuple[Floats, Bools]:
    """Return each series' R from the QR factors of its variables, and the observations used."""
    used = ~np.isnan(variables.sum(axis=0))
    triangles = np.zeros((len(offsets) - 1, len(variables), len(variables)))
    orthogonalise(variables, offsets, used, triangles)
    return triangles, used


def coefficients(triangles: Floats) -> Floats:
    """Return the coefficients of the last variable on the others, from `factorise`."""
    solution = triangles[:, :-1, -1:].copy()
    back_substitute(triangles, solution)
    return solution[:, :, 0]


def regress(variables: Floats, offsets: Ints) -> Regression:
    """Fit each series, with the HC3 covariance of MacKinnon and White (1985)."""
    triangles, used = factorise(variables, offsets)
    k = len(variables) - 1
    kept = triangles.diagonal(axis1=1, axis2=2)[:, :k] > 0
    freedom = run_sums(used, offsets) - kept.sum(axis=1)
    freedom[freedom < FEWEST_FREEDOM] = np.nan
    spread = triangles[:, k, k]
    residuals = np.where(used, variables[k] * np.repeat(spread, np.diff(offsets)), np.nan)

    middles = np.zeros((len(triangles), k, k))
    hc3_middle(variables, offsets, np.zeros(variables.shape[1]), middles)
    middles *= spread[:, None, None] ** 2
    exact = spread == 0
    # An exact fit is given some noise, so that rounding is no finding.
    noise = ROUNDING**2 * (triangles[exact, :, k] ** 2).sum(axis=1)
    middles[exact] = noise[:, None, None] * np.eye(k) * kept[exact, :, None]

    inverse = np.tile(np.eye(k), (len(triangles), 1, 1))
    back_substitute(triangles, inverse)
    inverse[np.isnan(freedom)] = np.nan
    coef = (inverse * triangles[:, None, :k, k]).sum(axis=2)
    return Regression(coef, inverse @ middles @ inverse.mT, kept, freedom, residuals)


def p_values(estimates: Floats) -> Floats:
    """Return the two-sided p-value of each (estimate, se, degrees of freedom), by Student's t."""
    estimate, se, freedom = np.moveaxis(estimates, -1, 0)
    with np.errstate(invalid="ignore", divide="ignore"):
        return t_p_value(estimate / se, freedom)


def inference(estimates: Floats) -> dict[str, Floats]:
    """Return flat columns with the 95% interval and the p-value of each such triple."""
    estimate, se, freedom = map(np.ravel, np.moveaxis(estimates, -1, 0))
    margin = t_critical(100 * (1 - SIGNIFICANCE), freedom) * se
    bounds = {"lo": estimate - margin, "hi": estimate + margin}
    return {"estimate": estimate, "se": se, **bounds, "p": p_values(estimates).ravel()}
