"""Apply ARIMA models with known coefficients to a batch of windows."""

import math

import numpy as np

from steadycast.arrays import Floats, Floats2D, Floats3D, Ints, Ints2D
from steadycast.kernels.arma import CONSTANT, DIFFERENCE_LAGS, Arma, prepare, set_differences
from steadycast.kernels.compiler import kernel, leaf
from steadycast.kernels.kalman import Kalman, run_kalman, state_size
from steadycast.kernels.lanes import as_lanes, splat


@leaf
def set_model(arma: Arma, form: Ints, order: Ints, blocks: Ints) -> int:
    """Make the model in `arma.coef` ready to filter. Return its state's size, or 0 for no model."""
    season = form[2]
    if season == 0:
        return 0
    set_differences(arma, form[0], form[1], season)
    size = state_size(order, season, arma.degrees[DIFFERENCE_LAGS])
    return size if prepare(arma, blocks, order, season, size) else 0


@kernel
def project(
    y: Floats,
    offsets: Ints,
    forms: Ints2D,
    orders: Ints2D,
    blocks: Ints,
    coef: Floats2D,
    arma: Arma,
    kalman: Kalman,
    series: Floats2D,
    predicted: Floats,
    future: Floats3D,
) -> None:
    """Write each row's one-step prediction, and the forecasts to `future[:, window]`.

    `future[0]` is the mean and `future[1]` the standard deviation for unit innovation variance.
    `forms` holds d, D and the season; a window whose season is 0 is left alone. `series` is
    working space in lanes.
    """
    horizon, points = future.shape[2], as_lanes(arma.coef)
    for window in range(len(forms)):
        start, n = offsets[window], offsets[window + 1] - offsets[window]
        for i in range(blocks[CONSTANT]):
            points[i] = splat(coef[window, i])
        size = set_model(arma, forms[window], orders[window], blocks)
        if size == 0:
            continue
        level, slope = coef[window, blocks[CONSTANT]], 0.0
        if arma.degrees[DIFFERENCE_LAGS]:
            level, slope = 0.0, level
        for t in range(n + horizon):
            as_lanes(series)[t] = splat(y[start + t] - level - slope * t if t < n else np.nan)
        run_kalman(kalman, arma, series, series, size, n, n + horizon, n + horizon)
        for t in range(n):
            predicted[start + t] = kalman.predicted[t] + level + slope * t
        for t in range(n, n + horizon):
            future[0, window, t - n] = kalman.predicted[t] + level + slope * t
            future[1, window, t - n] = math.sqrt(kalman.variance[t])
