"""Allow for spurious regression: two series that wander look related, in levels, by chance.

Where the search went without a difference or a drift, and may have been wrong to, the regression
is fitted with both too. A wandering regressor's interval is then widened to hold that fit's.
"""

from dataclasses import replace

import numpy as np

from steadycast.arrays import Bools, Floats
from steadycast.core.batch import Batch
from steadycast.kernels.arma import AR, CONSTANT, MA, REGRESSORS, SAR
from steadycast.models.arima.differencing import (
    CLEAR_RETURN,
    DICKEY_FULLER_1_PERCENT,
    dickey_fuller,
)
from steadycast.models.arima.dynamics import ArimaDynamics
from steadycast.models.arima.grounds import is_chosen
from steadycast.models.arima.held import effect
from steadycast.models.arima.screening import refit_thriftily
from steadycast.models.sandwich import sandwich
from steadycast.probability import t_critical

_WANDERING = -2.0  # a Dickey-Fuller t that few stationary regressors pass, even at 30 rows
_SMALL_SAMPLE = 3  # a critical value grows by about this over the rows


def least_errors(dynamics: ArimaDynamics, batch: Batch, regressors: int, level: int) -> Floats:
    """Return (windows, regressors) standard errors that allow for the doubt; NaN without any."""
    least = np.full((len(batch), regressors), np.nan)
    if not regressors or dynamics.equation:
        return least
    d, seasonal_d, _ = dynamics.forms.T
    wanders = np.column_stack(
        [dickey_fuller(batch, x) > _WANDERING for x in batch.x.T[:regressors]]
    )
    errors = batch.y - effect(batch.x, dynamics.slopes(), batch.lengths) - dynamics.line_of(batch)
    lags = batch.spread(seasonal_d * batch.season)
    errors = np.where(lags, errors - batch.earlier(errors, lags), errors)
    # Engle and Granger's 1% point for one regressor is all but that for a trend.
    critical = DICKEY_FULLER_1_PERCENT * (1 + _SMALL_SAMPLE / np.maximum(dynamics.n_used, 1))
    cointegrated = dickey_fuller(batch, errors) < critical
    driftless = (d + seasonal_d == 1) & (dynamics.orders[:, CONSTANT] == 0)
    # An MA term that chance could have given undoes much of a difference.
    ma = dynamics.block(MA).sum(axis=1) * np.sqrt(dynamics.n_used)
    in_levels = (d == 0) | ((d + seasonal_d == 1) & (ma < 0) & (ma > CLEAR_RETURN))
    doubted = (driftless | (in_levels & ~cointegrated)) & is_chosen(dynamics)
    if len(windows := np.flatnonzero(doubted & wanders.any(axis=1) & (dynamics.failure == ""))):
        part, own = batch.take(windows), dynamics.take(windows)
        other = refit_thriftily(part, _differenced(own, in_levels[windows])).dynamics
        found = np.array(sandwich(other, part, np.zeros(len(part.y)), []))
        se, freedom = found[:, :, other.blocks[REGRESSORS] : -1]
        gap = np.abs(other.slopes() - own.slopes()) / t_critical(level, freedom)
        least[windows] = (se + gap)[:, :regressors]
    return np.where(wanders, least, np.nan)


def _differenced(dynamics: ArimaDynamics, new: Bools) -> ArimaDynamics:
    """Return the models with a difference and a drift. A `new` one replaces the ARMA terms."""
    forms, orders = dynamics.forms.copy(), dynamics.orders.copy()
    coef, estimated, blocks = dynamics.coef.copy(), dynamics.estimated.copy(), dynamics.blocks
    forms[:, 0], orders[:, CONSTANT] = 1, forms[:, 1] == 0
    orders[new, AR] = orders[new, MA] = coef[new, : blocks[SAR]] = coef[:, blocks[CONSTANT]] = 0
    estimated[:, blocks[CONSTANT]] = True
    none = np.full(len(forms), np.nan)
    return replace(dynamics, forms=forms, orders=orders, coef=coef, estimated=estimated, trend=none)
