"""Fit candidate ARIMA orders to each window of a batch and keep the best.

A fixed order, a full grid and the stepwise walk of Hyndman and Khandakar (2008) are one loop: fit
the seeds, then, if there are moves, try the best model's neighbours until none improves on it.
"""

import math
from typing import NamedTuple

import numpy as np

from steadycast.arrays import Bools, Floats, Ints
from steadycast.kernels.arma import (
    AR,
    CONSTANT,
    DIFFERENCE_LAGS,
    MA,
    SAR,
    SMA,
    Arma,
    set_differences,
)
from steadycast.kernels.compiler import kernel, leaf
from steadycast.kernels.kalman import Kalman
from steadycast.kernels.likelihood import (
    CARRY,
    EXACT,
    FIRST,
    FREE,
    GAPS,
    ROWS,
    SEASON,
    SQUARES,
    USED,
    Problem,
    evaluate,
)
from steadycast.kernels.linalg import solve
from steadycast.kernels.optimiser import Solver, minimise
from steadycast.kernels.roots import make_invertible, roots_beyond

# Columns of `Task.forms`
D, SEASONAL_D, PERIOD, SKIP = range(4)
MIXED = CONSTANT + 1  # the last column of `Task.penalties`
# Columns of `Task.totals`
SCORE, LOGLIK, SUM_OF_SQUARES, N_USED, N_PARAMS = range(5)

# Gains in -2 log L: where to stop ranking a candidate, and where to stop polishing the winner.
_RANKING = 1e-3
_POLISHING = 1e-7
_MOST_PASSES = 200
_CONTENDER = 8.0  # a candidate this close to the best is worth a second start
# Scaled data are rounded to this grid, so that a change of units leaves the search bit for bit.
_GRID = 2.0**36


class Task(NamedTuple):
    """What to fit to each window, and where the answers go."""

    y: Floats
    x: Floats
    offsets: Ints
    forms: Ints  # d, D, the season, and how many first rows the likelihood only conditions on
    bounds: Ints  # (windows, 2, 5): the lowest and the highest order
    seeds: Ints  # (candidates, 5), each clipped to the bounds
    moves: Ints  # (moves, 5)
    penalties: Floats  # (windows, 6): the price of a coefficient of each kind, and of p times q
    radii: Floats  # (windows, 4): a candidate is dropped unless its roots lie beyond these
    small_sample: bool  # add the correction that turns AIC into AICc
    # As R does: also start a mixed model from zero, where it may climb another peak, and keep the
    # constant in the neighbours of the first seed, the empty model.
    like_r: bool
    climb: bool  # False only scores the starting values
    # Read and written: a free coefficient's value is only a start. Those left out lose their flag.
    coef: Floats
    free: Bools
    # Written
    orders: Ints
    totals: Floats
    gradient: Floats
    curvature: Floats


class Record(NamedTuple):
    """The candidates tried for one window."""

    orders: Ints
    values: Floats  # from `evaluate`
    coef: Floats
    units: Floats  # the size of each scaled coefficient in the data's units
    scratch: Floats


@leaf
def _load(problem: Problem, arma: Arma, task: Task, window: int, units: Floats) -> float:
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
    sizes[FIRST] = max(lost, form[SKIP])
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


@leaf
def _select(problem: Problem, order: Ints, free: Bools, coef: Floats) -> None:
    """Make `order` the model of `problem`, and zero the entries of `coef` that it lacks."""
    blocks, count = problem.blocks, 0
    for block in range(len(blocks) - 1):
        length = blocks[block + 1] - blocks[block]
        if block <= CONSTANT:
            length = problem.order[block] = order[block]
        for i in range(blocks[block], blocks[block + 1]):
            if i >= blocks[block] + length:
                coef[i] = 0.0
            elif free[i]:
                problem.free[count] = i
                count += 1
    problem.sizes[FREE] = count


@leaf
def _tidy_roots(problem: Problem, coef: Floats, free: Bools, radii: Floats, work: Floats) -> bool:
    """Make the MA parts invertible unless fixed, and tell whether all roots lie beyond `radii`."""
    clear = True
    for block in range(SMA + 1):
        start = problem.blocks[block]
        part, moving = coef[start : start + problem.order[block]], block % SAR == MA
        invert = moving and not roots_beyond(part, 1.0, 1.0, work[0])
        for i in range(len(part)):
            invert &= free[start + i]
        if invert:
            make_invertible(part, work)
        clear &= roots_beyond(part, 1.0 if moving else -1.0, radii[block], work[0])
    return clear


@kernel
def search(
    task: Task, problem: Problem, arma: Arma, kalman: Kalman, solver: Solver, record: Record
) -> None:
    """Fit every window of `task`. A window with no usable candidate gets an infinite score."""
    units, width = record.units, len(record.units)
    passes = _MOST_PASSES if task.climb else 1
    for window in range(len(task.forms)):
        if task.offsets[window + 1] == task.offsets[window]:
            task.totals[window, SCORE] = np.inf
            continue
        scale = _load(problem, arma, task, window, units)
        start, free, totals = task.coef[window], task.free[window], task.totals[window]
        lowest, highest = task.bounds[window, 0], task.bounds[window, 1]
        for i in range(width):
            start[i] /= units[i]

        # Least squares, as the model without ARMA terms, starts the regression and finds aliases.
        order, coef, step = record.orders[0], record.coef[0], solver.vectors[0]
        for i in range(CONSTANT + 1):
            order[i] = highest[i] if i == CONSTANT else 0
        for i in range(width):
            coef[i] = start[i]
        _select(problem, order, free, coef)
        count = problem.sizes[FREE]
        if count and task.climb and evaluate(problem, arma, kalman, coef) < np.inf:
            n = problem.sizes[USED]
            noise = EXACT * n
            for i in range(count):
                step[i] = -problem.gradient[i]
                if problem.curvature[i, i] * max(problem.sums[SQUARES], noise) < noise * n:
                    problem.curvature[i, i] = 0.0
            solve(problem.curvature, step, count)
            for i in range(count):
                start[problem.free[i]] += step[i]
                free[problem.free[i]] = problem.curvature[i, i] > 0.0

        tried, best, best_score, seed, move = 0, -1, np.inf, 0, 0
        while tried < len(record.values) - 1:
            order, coef = record.orders[tried], record.coef[tried]
            new = True
            if seed < len(task.seeds):
                for i in range(CONSTANT + 1):
                    order[i] = min(max(task.seeds[seed, i], lowest[i]), highest[i])
                seed += 1
            elif best >= 0 and move < len(task.moves):
                for i in range(CONSTANT + 1):
                    order[i] = record.orders[best, i] + task.moves[move, i]
                    if i == CONSTANT and best == 0 and task.like_r:
                        order[i] = highest[i]
                    new &= lowest[i] <= order[i] <= highest[i]
                move += 1
            else:
                break

            # Starting from the best nested model, a larger one can never score a lower likelihood.
            origin, origin_value = start, np.inf
            for other in range(tried if new else 0):
                nested = same = True
                for i in range(CONSTANT + 1):
                    nested &= record.orders[other, i] <= order[i]
                    same &= record.orders[other, i] == order[i]
                new &= not same
                if nested and record.values[other] < origin_value:
                    origin, origin_value = record.coef[other], record.values[other]
            if not new:
                continue
            for i in range(width):
                coef[i] = origin[i]
            _select(problem, order, free, coef)
            value = minimise(problem, arma, kalman, solver, coef, _RANKING, passes)
            k, n = problem.sizes[FREE] + 1, problem.sizes[USED]
            penalty = task.penalties[window, MIXED] * order[AR] * order[MA]
            for i in range(CONSTANT + 1):
                penalty += task.penalties[window, i] * order[i]
            if task.small_sample and n > 3:
                # With too few rows the correction is undefined: such a model is the last resort.
                penalty += 2 * k * (k + 1) / (n - k - 1) if n > k + 1 else 1e9 * k
            if task.like_r and order[AR] * order[MA] and value + penalty < best_score + _CONTENDER:
                again = record.coef[tried + 1]
                for i in range(width):
                    again[i] = start[i] if i < problem.blocks[SAR] else coef[i]
                second = minimise(problem, arma, kalman, solver, again, _RANKING, passes)
                if second < value - _RANKING:
                    value = second
                    for i in range(width):
                        coef[i] = again[i]
            record.values[tried], score = value, value + penalty
            tried += 1
            if value < np.inf and n >= k:
                clear = _tidy_roots(problem, coef, free, task.radii[window], record.scratch)
                if clear and score < best_score:
                    best, best_score, move = tried - 1, score, 0

        totals[SCORE] = np.inf
        if best < 0:
            continue
        coef = record.coef[best]
        _select(problem, record.orders[best], free, coef)
        if task.climb:
            minimise(problem, arma, kalman, solver, coef, _POLISHING, passes)
            _tidy_roots(problem, coef, free, task.radii[window], record.scratch)
        value = evaluate(problem, arma, kalman, coef)
        n, squares = problem.sizes[USED], problem.sums[SQUARES]
        in_units = 2.0 * n * math.log(scale)
        totals[SCORE] = best_score + value - record.values[best] + in_units
        totals[LOGLIK] = -0.5 * (value + in_units + n * (1.0 + math.log(2.0 * math.pi)))
        totals[SUM_OF_SQUARES] = squares * scale * scale if squares > n * EXACT else 0.0
        totals[N_USED], totals[N_PARAMS] = n, problem.sizes[FREE]
        for i in range(CONSTANT + 1):
            task.orders[window, i] = problem.order[i]
        for i in range(width):
            start[i], free[i] = coef[i] * units[i], False
        for i in range(problem.sizes[FREE]):
            a = problem.free[i]
            free[a], task.gradient[window, a] = True, problem.gradient[i] / units[a]
            for j in range(i + 1):
                b = problem.free[j]
                curvature = problem.curvature[i, j] / units[a] / units[b]
                task.curvature[window, a, b] = task.curvature[window, b, a] = curvature
