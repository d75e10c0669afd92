"""The regression stage, for families that do not estimate one, and for first estimates."""

import numpy as np

from steadycast.arrays import Floats, zeroed
from steadycast.core.batch import Batch
from steadycast.kernels.arma import REGRESSORS, SAR
from steadycast.models.arima.dynamics import ArimaDynamics
from steadycast.models.arima.held import around_held, effect, pilot_plan
from steadycast.models.arima.screening import MANY_REGRESSORS
from steadycast.models.arima.search import ROUGH, make_plan, run_search

__all__ = ["effect", "least_squares", "pilot_regression"]

_MEAN_ONLY = np.array([0, 0, 0, 0, 1])


def least_squares(batch: Batch) -> Floats:
    """Return (windows, columns) ordinary least squares slopes, with an intercept."""
    plan = make_plan(batch, np.array([0, 0, 1]), _MEAN_ONLY, _MEAN_ONLY, (0, 0, 0, 0))
    return run_search(batch, plan).dynamics.slopes()


def pilot_regression(batch: Batch, drift: bool = True) -> ArimaDynamics:
    """Regress with the errors of `pilot_plan`."""
    return around_held(batch, lambda rest, _: _pilot(rest, drift))


def _pilot(batch: Batch, drift: bool) -> ArimaDynamics:
    columns = batch.used_columns.sum(axis=1)
    plan = pilot_plan(batch, columns, drift)
    orders = plan.bounds[:, 1]
    if len(many := np.flatnonzero((orders[:, SAR] > 0) & (columns > MANY_REGRESSORS))):
        # The seasonal terms creep towards a unit root, so most of the way is made cheaply.
        part, own = batch.take(many), plan.take(many)
        plain = run_search(part, own.only(orders[many] * _MEAN_ONLY), tolerance=ROUGH).dynamics
        held = own.holding(plain.block(REGRESSORS))
        plan.coef[many] = run_search(part, held, tolerance=ROUGH).dynamics.coef
    return run_search(batch, plan).dynamics


def within_reach(batch: Batch, future: Floats) -> Floats:
    """Hold each future regressor as near to its past range as that range gives grounds for.

    A slope learned from a price of 9.99 or 10.00 says nothing about a price of 8.
    """
    x, starts = np.where(np.isnan(batch.y)[:, None], np.nan, batch.x), batch.offsets[:-1]
    low, high = np.fmin.reduceat(x, starts), np.fmax.reduceat(x, starts)
    span = np.where((high > low) & np.isin(batch.names, batch.regressors), high - low, np.nan)
    percent = 100 * span / np.maximum(np.abs(low), np.abs(high))
    # One that has trended may go on at its pace.
    pace = np.arange(1, future.shape[1] + 1)[:, None] / batch.lengths[:, None, None]
    reach = span[:, None] * (percent[:, None] + 2 * pace)
    reach = np.where(np.isnan(reach), np.inf, reach)
    return future.clip(zeroed(low)[:, None] - reach, zeroed(high)[:, None] + reach)
