"""Worlds with a known asymmetry, and the check written out for one series with statsmodels.

The tests and the benchmarks share them.
"""

import numpy as np
import polars as pl
import statsmodels.api as sm
from scipy.signal import lfilter

NOISES = ("white", "ar", "walk", "heteroskedastic")


def world(seed, *, n=300, draws=1, up=10, down=10, noise="white", momentum=0.0, permanent=False):
    """Simulate y = 100 + 0.2 t + effect + noise, as a panel with the driver's level in `x`.

    `up` and `down` are each one effect, or the effects at lags 0, 1, ... `momentum` is the
    autocorrelation of the driver's moves.
    """
    rng = np.random.default_rng(seed)
    steps, shocks = rng.normal(size=(2, draws, n))
    dx = 0.12 + 1.18 * np.sqrt(1 - momentum**2) * lfilter([1], [1, -momentum], steps)
    effect = lfilter(np.atleast_1d(up), [1], np.maximum(dx, 0))
    effect += lfilter(np.atleast_1d(down), [1], np.minimum(dx, 0))
    u = {
        "white": shocks,
        "ar": lfilter([1], [1, -0.9], shocks),
        "walk": shocks.cumsum(axis=1),
        "heteroskedastic": shocks * (0.3 + np.abs(dx)),
    }[noise]
    y = 100 + 0.2 * np.arange(n) + (effect.cumsum(axis=1) if permanent else effect) + 10 * u
    return pl.DataFrame(
        {
            "unique_id": np.repeat(np.arange(draws), n),
            "ds": np.tile(np.arange(n), draws),
            "y": y.ravel(),
            "x": dx.cumsum(axis=1).ravel(),
        }
    )


def lag(values, steps):
    return np.r_[np.full(steps, np.nan), values[: len(values) - steps]]


def ols(y, columns, **options):
    return sm.OLS(y, np.column_stack(columns), missing="drop").fit(**options)


def hc3(y, columns):
    return ols(y, columns, cov_type="HC3", use_t=True)


def hinges(x):
    """Return (up, down) and their running totals."""
    dx = x - lag(x, 1)
    moves = [np.maximum(dx, 0), np.minimum(dx, 0)]
    return moves, [np.nancumsum(move) for move in moves]


def lagged_model(y, totals, lags=3, controls=(), fixed=()):
    """Regress y in levels on each total's lags (first), two own lags, the constant and trend."""
    columns = [lag(total, j) for total in totals for j in range(lags + 1)]
    columns += [lag(y, 1), lag(y, 2), np.ones(len(y)), np.arange(len(y)), *fixed]
    return hc3(y, columns + [lag(control, j) for control in controls for j in range(3)])


def responses(params, lags, last):
    """Return the responses to a lasting rise and fall, from `lagged_model`'s coefficients."""
    own = params[2 * lags + 2 : 2 * lags + 4]
    weights = np.zeros((2, last + 1))
    weights[:, : lags + 1] = params[: 2 * lags + 2].reshape(2, -1)
    return lfilter([1], [1, *-own], weights.cumsum(axis=1))


def filtered(values, ar, taps):
    """Apply 1 - a_1 B - ..., losing the same first rows as a filter with this many taps."""
    weights = np.r_[1, -np.array(ar), np.zeros(taps - 1 - len(ar))]
    return sum(weight * lag(values, j) for j, weight in enumerate(weights))


def cochrane_orcutt(y, regressors, order, taps):
    """Return the AR coefficients of the errors after four rounds."""
    fixed, ar = [np.ones(len(y)), np.arange(len(y))], []
    for _ in range(4 if order else 0):
        response, *columns = (filtered(v, ar, taps) for v in [y, *regressors])
        u = y - np.dot(ols(response, columns + fixed).params[:-2], regressors)
        same_rows = u + 0 * (response + sum(columns))
        ar = ols(same_rows, [lag(u, j + 1) for j in range(order)] + fixed).params[:order]
    return ar


def is_permanent(y, x, controls=()):
    """Choose by BIC between up to four periods of the hinges and five of their totals."""
    forms = [
        [lag(v, j) for j in range(4 + extra) for v in pair] for extra, pair in enumerate(hinges(x))
    ]
    forms[1] = [v + 0 * lag(x, j // 2) for j, v in enumerate(forms[1])]
    ar = cochrane_orcutt(y, [*forms[1], *controls], 2, 3)
    base = [np.ones(len(y)), np.arange(len(y)), *(filtered(v, ar, 3) for v in controls)]
    response = filtered(y + 0 * sum(forms[1]), ar, 3)
    best = []
    for form, surcharge in zip(forms, [0, 12], strict=True):
        columns = [filtered(v, ar, 3) for v in form]
        sizes = range(2, len(form) + 1, 2)
        best.append(min(ols(response, base + columns[:k]).bic + surcharge * (k > 2) for k in sizes))
    return best[1] < best[0]


def static_model(y, x, permanent, controls=()):
    """Choose the errors by BIC; return their AR coefficients and the HC3 fit.

    The fit's coefficients are the hinges, the controls, the constant and any trend.
    """
    moves, totals = hinges(x)
    regressors = [*([total + 0 * moves[0] for total in totals] if permanent else moves), *controls]
    fixed = [np.ones(len(y)), np.arange(len(y))]
    options = [(cochrane_orcutt(y, regressors, order, 5), fixed, order) for order in range(5)]
    candidates = []
    for ar, terms, estimated in [*options, ([1.0], fixed[:1], 0)]:
        response, *columns = (filtered(v, ar, 5) for v in [y, *regressors])
        fit = ols(response, columns + terms)
        candidates.append((fit.bic + estimated * np.log(fit.nobs), ar, response, columns + terms))
    _, ar, response, columns = min(candidates, key=lambda candidate: candidate[0])
    return np.array(ar), hc3(response, columns)
