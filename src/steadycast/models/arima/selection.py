"""Which regressors earn their place. The indicators of one text column stand or fall together."""

from itertools import groupby

import numpy as np

from steadycast.arrays import Bools, Floats, zeroed
from steadycast.models.arima.search import Found


def regressor_places(names: tuple[str, ...]) -> list[tuple[str, slice]]:
    """Return each regressor's name and columns: `weather=rain` and `weather=sun` are `weather`."""
    places, start = [], 0
    for label, columns in groupby(name.partition("=")[0] or name for name in names):
        stop = start + len(list(columns))
        places.append((label, slice(start, stop)))
        start = stop
    return places


def idle_regressors(found: Found, names: tuple[str, ...]) -> Bools:
    """Mark the columns that backward elimination by BIC drops, among the first, so named."""
    dynamics, cov = found.dynamics, np.nan_to_num(found.slope_covariance())
    slopes, places = zeroed(dynamics.slopes()), [at for _, at in regressor_places(names)]
    idle = np.zeros(slopes.shape, dtype=bool)
    price, windows = np.log(np.maximum(dynamics.n_used, 2)), np.arange(len(slopes))
    while len(windows):
        open_ = (cov[windows].diagonal(0, 1, 2) > 0) & ~idle[windows]
        worth = np.column_stack(
            [_gain(slopes[windows, at], cov[windows, at, at], open_[:, at]) for at in places]
        )
        weak = worth.min(axis=1) < price[windows]
        windows, weakest, open_ = windows[weak], worth[weak].argmin(axis=1), open_[weak]
        for i, at in enumerate(places):
            for column in range(at.start, at.stop):
                these = windows[(weakest == i) & open_[:, column]]
                slopes[these], cov[these] = _without(slopes[these], cov[these], column)
            idle[windows[weakest == i], at] = True
    return idle


def _gain(slopes: Floats, cov: Floats, open_: Bools) -> Floats:
    """Return the Wald statistic of the open columns, over their number; infinite with none."""
    total = np.zeros(len(slopes))
    for column in range(slopes.shape[1]):
        these = np.flatnonzero(open_[:, column])
        total[these] += slopes[these, column] ** 2 / cov[these, column, column]
        slopes[these], cov[these] = _without(slopes[these], cov[these], column)
    count = open_.sum(axis=1)
    return np.where(count > 0, total / np.maximum(count, 1), np.inf)


def _without(slopes: Floats, cov: Floats, column: int) -> tuple[Floats, Floats]:
    """Return what the slopes and their covariance become once one of them is held at zero."""
    share = cov[:, column] / cov[:, column, column, None]
    return slopes - share * slopes[:, column, None], cov - share[:, :, None] * cov[:, None, column]
