"""The regression stage, for families that do not estimate one, and for first estimates."""

import numpy as np

from steadycast.arrays import Floats, Ints
from steadycast.core.batch import Batch
from steadycast.kernels.arma import REGRESSORS
from steadycast.models.arima.screening import MANY_REGRESSORS
from steadycast.models.arima.search import FINAL, ROUGH, Found, make_plan, run_search

_MEAN_ONLY = np.array([0, 0, 0, 0, 1])
# Rows to spare, beyond the regressors, before the errors are given any dynamics.
_ROWS_FOR_DYNAMICS = 12


def least_squares(batch: Batch) -> Floats:
    """Return (windows, columns) ordinary least squares slopes, with an intercept."""
    plan = make_plan(batch, np.array([0, 0, 1]), _MEAN_ONLY, _MEAN_ONLY, (0, 0, 0, 0))
    return run_search(batch, plan).dynamics.slopes()


def pilot_regression(batch: Batch, drift: bool = True, tolerance: float = FINAL) -> Found:
    """Regress with ARIMA(1,1,1)(1,0,1) errors and drift, which suit most series well enough.

    Their MA roots can cancel the difference, so stationary errors lose little.
    """
    columns = batch.used_columns.sum(axis=1)
    spare = batch.observed - columns
    dynamic = spare >= _ROWS_FOR_DYNAMICS
    seasonal = dynamic & (batch.season > 1) & (spare >= 3 * batch.season)
    orders = np.column_stack([dynamic, dynamic, seasonal, seasonal, drift | ~dynamic]).astype(int)
    forms = np.column_stack([dynamic, np.zeros_like(spare), batch.season])
    plan = make_plan(batch, forms, orders, orders, (1, 1, 1, 1))
    if len(many := np.flatnonzero(seasonal & (columns > MANY_REGRESSORS))):
        # The seasonal terms creep towards a unit root, so most of the way is made cheaply.
        part, own = batch.take(many), plan.take(many)
        plain = run_search(part, own.only(orders[many] * _MEAN_ONLY), tolerance=ROUGH).dynamics
        held = own.holding(plain.block(REGRESSORS))
        plan.coef[many] = run_search(part, held, tolerance=ROUGH).dynamics.coef
    return run_search(batch, plan, tolerance=tolerance)


def effect(x: Floats, slopes: Floats, lengths: Ints | int) -> Floats:
    """Return each row's `x @ slopes`, leaving out the columns whose slope is NaN.

    Each window has `lengths` rows. Summing column by column gives it the same bits in any batch.
    """
    total = np.zeros(len(x))
    for column in np.flatnonzero(~np.isnan(slopes).all(axis=0)):
        slope = slopes[:, column].repeat(lengths)
        total += np.where(np.isnan(slope), 0.0, x[:, column] * slope)
    return total
