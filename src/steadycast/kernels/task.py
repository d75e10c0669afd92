"""What the order search is asked to do, and how one window of it is set up for scoring."""

from typing import NamedTuple

import numpy as np

from steadycast.arrays import Bools2D, Floats, Floats2D, Floats3D, Ints, Ints2D, Ints3D
from steadycast.kernels.arma import (
    CONSTANT,
    DIFFERENCE_LAGS,
    Arma,
    set_differences,
)
from steadycast.kernels.compiler import leaf
from steadycast.kernels.likelihood import (
    CARRY,
    EXACT_ROWS,
    FIRST,
    GAPS,
    ROWS,
    SEASON,
    Problem,
)

# Columns of `Task.forms`
D, SEASONAL_D, PERIOD, SKIP, SETTLE = range(5)
MIXED = CONSTANT + 1  # the last column of `Task.penalties`
# Columns of `Task.totals`
SCORE, LOGLIK, SUM_OF_SQUARES, N_USED, N_PARAMS = range(5)


# Scaled data are rounded to this grid, so that a change of units leaves the search bit for bit.
_GRID = 2.0**36


class Task(NamedTuple):
    """What to fit to each window, and where the answers go."""

    y: Floats
    x: Floats2D
    offsets: Ints
    # d, D, the season, how many first rows the likelihood only conditions on, and after how many
    # the filter is taken to have settled: 0 for an exact likelihood
    forms: Ints2D
    bounds: Ints3D  # (windows, 2, 5): the lowest and the highest order
    seeds: Ints2D  # (candidates, 5), each clipped to the bounds
    moves: Ints2D  # (moves, 5)
    penalties: Floats2D  # (windows, 6): the price of a coefficient of each kind, and of p times q
    radii: Floats2D  # (windows, 4): a candidate is dropped unless its roots lie beyond these
    small_sample: bool  # add the correction that turns AIC into AICc
    # As R does: also start a mixed model from zero, where it may climb another peak; drop one whose
    # conditional estimate explodes; and keep the constant next to the first seed, the empty model.
    like_r: bool
    tolerance: float  # the gain in -2 log L at which to stop; infinity only scores the start
    haste: Floats  # see `optimiser.minimise`
    # Read and written: a free coefficient's value is only a start. Those left out lose their flag.
    coef: Floats2D
    free: Bools2D
    # Written
    orders: Ints2D
    totals: Floats2D
    gradient: Floats2D
    curvature: Floats3D


@leaf
def load_window(problem: Problem, arma: Arma, task: Task, window: int, units: Floats) -> float:
    """Copy a window into `problem`, set `units`, and return the scale taken out of the series."""
    data, sizes, constant = problem.data, problem.sizes, problem.blocks[CONSTANT]
    start, stop, form = task.offsets[window], task.offsets[window + 1], task.forms[window]
    # Blanks at either end say nothing, and would only bring in the slower filter.
    while stop > start + 1 and task.y[stop - 1] != task.y[stop - 1]:
        stop -= 1
    while stop > start + 1 and task.y[start] != task.y[start] and not sizes[CARRY]:
        start += 1
    n = stop - start
    set_differences(arma, form[D], form[SEASONAL_D], form[PERIOD])
    lost, lags = arma.degrees[DIFFERENCE_LAGS], arma.lags[DIFFERENCE_LAGS]
    sizes[ROWS], sizes[SEASON], sizes[GAPS] = n, form[PERIOD], 0
    sizes[FIRST], sizes[EXACT_ROWS] = max(lost, form[SKIP]), form[SETTLE] if form[SETTLE] else n
    for t in range(n):
        data[0, t], data[1, t] = task.y[start + t], t if lost else 1
        for j in range(task.x.shape[1]):
            data[2 + j, t] = task.x[start + t, j]
        if data[0, t] != data[0, t]:
            sizes[GAPS] = 1

    series_scale = 1.0
    for j in range(len(data)):
        column, level, anchor = data[j], 0.0, 0.0
        for t in range(n - 1, -1, -1):
            if column[t] == column[t]:
                level, anchor = max(level, abs(column[t])), column[t]
        if lost:
            for t in range(n):
                column[t] -= anchor
            anchor = 0.0
        if not sizes[GAPS]:
            for t in range(n - 1, 0, -1):
                for k in range(arma.terms[DIFFERENCE_LAGS]):
                    if lags[k] <= t:
                        column[t] -= arma.difference[k] * column[t - lags[k]]
        # The floor keeps a column small when all that is left of it is rounding noise.
        scale = 1e-4 * level if level else 1.0
        for t in range(n):
            if abs(column[t] - anchor) > scale:
                scale = abs(column[t] - anchor)
        for t in range(n):
            column[t] = np.rint(column[t] / scale * _GRID) / _GRID
        if j:
            units[constant + j - 1] = series_scale / scale
        else:
            series_scale = scale
    return series_scale
