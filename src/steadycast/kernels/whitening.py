"""The standardised innovations of several variants of each window at once."""

import math

from steadycast.arrays import Bools, Floats2D, Ints, Ints2D
from steadycast.kernels.arma import CONSTANT, Arma
from steadycast.kernels.compiler import kernel
from steadycast.kernels.kalman import Kalman, run_kalman
from steadycast.kernels.lanes import as_lanes
from steadycast.kernels.projection import set_model


@kernel
def whiten(
    values: Floats2D,
    offsets: Ints,
    forms: Ints2D,
    orders: Ints2D,
    blocks: Ints,
    coef: Floats2D,
    arma: Arma,
    kalman: Kalman,
    used: Bools,
) -> None:
    """Replace `values` by their innovations, and mark in `used` the rows that have one.

    `values` and `coef` are in lanes; `coef` holds each window's ARMA coefficients, end to end.
    Lane 0 decides which rows are gaps. A window whose season is 0 is left alone.
    """
    points, width = as_lanes(arma.coef), blocks[CONSTANT]
    for window in range(len(forms)):
        start, n = offsets[window], offsets[window + 1] - offsets[window]
        for i in range(width):
            points[i] = as_lanes(coef)[window * width + i]
        size = set_model(arma, forms[window], orders[window], blocks)
        if size == 0:
            continue
        for t in range(n):
            used[start + t] = not math.isnan(values[start + t, 0])
        run_kalman(kalman, arma, values[start:], values[start:], size, n, n, n)
        for t in range(n):
            used[start + t] &= not math.isnan(kalman.predicted[t])
