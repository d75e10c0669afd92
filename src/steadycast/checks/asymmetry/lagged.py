"""The hinge regression with lags: the NARDL model of Shin, Yu and Greenwood-Nimmo (2014).

y is regressed on two of its own lags and on lags 0 to L of the running totals P and Q of the
driver's rises and falls. It is fitted in the equivalent error-correction form, in which each
quantity of interest is one coefficient:

    Δy_t = c + b t + ρ y_(t-1) + γ Δy_(t-1) + θ₊ P_(t-1) + θ₋ Q_(t-1)
           + Σ_(j<L) (π₊_j up_(t-j) + π₋_j down_(t-j)) + controls at lags 0 to 2 + e_t
"""

import numpy as np
from scipy.special import fdtrc

from steadycast.arrays import Bools, Floats, run_sums
from steadycast.checks.asymmetry.sample import Lagged, Sample
from steadycast.checks.regression import Regression, factorise, p_values, regress

_OWN_LAGS = 2
# Places of the coefficients, from the end. The impact terms are last so that they are the ones
# dropped, and the series refused, when they repeat the others.
*_THETA, _RHO, _GAMMA, UP, DOWN = range(-6, 0)
LONG_RUN = ("long_run_up", "long_run_down", "long_run_p")
# The 5% bound for the t statistic of ρ when the regressors have unit roots, with a trend and two
# regressors (Pesaran, Shin and Smith, 2001), and about how much it moves for each further one.
_REVERSION_BOUND = -3.95
_BOUND_PER_CONTROL = -0.18
# Seasonal means are added on firm evidence only, and where two seasons' worth of freedom is left.
_SEASON_SIGNIFICANCE = 0.01


def fit_lagged(sample: Sample, lags: int, *, symmetric: bool = False) -> Regression:
    """Fit the model with one lag or more, on both hinges or else on their sum."""
    variables = [*sample.fixed, *_regressors(sample, lags, symmetric), (sample.dy, 0)]
    return regress(sample.stack(variables), sample.offsets)


def has_season(sample: Sample, lags: int) -> Bools:
    """Tell by an F test whether the seasonal means add to the model."""
    others = [sample.fixed[0], sample.fixed[-1], *_regressors(sample, lags, False)]
    variables = sample.stack([*others, *sample.seasonal, (sample.dy, 0)])
    triangles, used = factorise(variables, sample.offsets)
    freedom = run_sums(used, sample.offsets) - (len(variables) - 1)
    explained = (triangles[:, len(others) : -1, -1] ** 2).mean(axis=1)
    statistic = explained / (triangles[:, -1, -1] ** 2 / freedom)
    p = fdtrc(len(sample.seasonal), np.maximum(freedom, 1), np.abs(statistic))
    return (freedom >= 2 * sample.season_length) & (p < _SEASON_SIGNIFICANCE)


def responses(fit: Regression, lags: int, last: int) -> Floats:
    """Return the effect on y of a lasting unit move, 0 to `last` periods later.

    The result is (series, period, 5): up, down, then their difference with its standard error, by
    the delta method, and degrees of freedom.
    """
    series, k = fit.coef.shape
    unit = np.eye(k)
    rho, gamma = fit.coef[:, _RHO, None], fit.coef[:, _GAMMA, None]
    # Each holds up and down: the responses at the last two periods, and their gradients.
    now, before = np.zeros((2, 2, series, 1))
    slope, slope_before = np.zeros((2, 2, series, k))
    found = []
    for h in range(last + 1):
        # The values of the regressors in period h, for a rise and for a fall.
        x = unit[_RHO] * now + unit[_GAMMA] * (now - before)
        if h > 0:
            x += unit[_THETA, None]
        if h < lags:
            x += unit[[UP, DOWN] if h == 0 else [place - 2 * h for place in _THETA], None]
        now, before = now + (x * fit.coef).sum(axis=2, keepdims=True), now
        slope, slope_before = (1 + rho + gamma) * slope - gamma * slope_before + x, slope
        spread = fit.combine(slope[0] - slope[1])[:, 1:]
        found.append(np.hstack([*now, now[0] - now[1], spread]))
    return np.stack(found, axis=1)


def long_run(fit: Regression, controls: int) -> dict[str, Floats]:
    """Return the final effects up and down, and the p-value of their being equal.

    They are NaN unless y reverts to a level, without which they have no meaning.
    """
    rho, se, _ = fit.term(_RHO).T
    reverts = rho / se < _REVERSION_BOUND + _BOUND_PER_CONTROL * controls
    up, down = (-fit.term(place)[:, 0] / rho for place in _THETA)
    figures = np.where(reverts, [up, down, p_values(fit.gap(*_THETA))], np.nan)
    return dict(zip(LONG_RUN, figures, strict=True))


def _regressors(sample: Sample, lags: int, symmetric: bool) -> list[Lagged]:
    moves, totals = sample.moves, sample.totals
    if symmetric:
        moves, totals = moves[:1] + moves[1:], totals[:1] + totals[1:]
    return [
        *((control, lag) for control in sample.controls for lag in range(_OWN_LAGS + 1)),
        *((move, lag) for lag in range(lags - 1, 0, -1) for move in moves),
        *((total, 1) for total in totals),
        (sample.y, 1),
        (sample.dy, 1),
        *((move, 0) for move in moves),
    ]
