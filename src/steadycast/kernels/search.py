"""Fit candidate ARIMA orders to each window of a batch and keep the best.

A fixed order, a full grid and the stepwise walk of Hyndman and Khandakar (2008) are one loop: fit
the seeds, then, if there are moves, try the best model's neighbours until none improves on it.
"""

import math
from typing import NamedTuple

import numpy as np

from steadycast.arrays import Bools, Floats, Floats2D, Ints, Ints2D
from steadycast.kernels.arma import (
    AR,
    CONSTANT,
    MA,
    ORDER_SIZE,
    SAR,
    SMA,
    Arma,
)
from steadycast.kernels.compiler import kernel, leaf
from steadycast.kernels.kalman import Kalman
from steadycast.kernels.likelihood import (
    EXACT,
    FIRST,
    FREE,
    SQUARES,
    USED,
    Problem,
    evaluate,
)
from steadycast.kernels.linalg import solve
from steadycast.kernels.optimiser import Solver, minimise
from steadycast.kernels.roots import make_invertible, roots_beyond
from steadycast.kernels.task import (
    LOGLIK,
    MIXED,
    N_PARAMS,
    N_USED,
    SCORE,
    SUM_OF_SQUARES,
    Task,
    load_window,
)

_RANKING = 1e-3  # the tolerance that is enough to rank a candidate
_MOST_PASSES = 200
_SAFE_ROOT = 1.2  # no change of method brings a root this far out back to the unit circle
_CONTENDER = 8.0  # a candidate this close to the best is worth a second start


class Record(NamedTuple):
    """The candidates tried for one window."""

    orders: Ints2D
    values: Floats  # from `evaluate`
    coef: Floats2D
    units: Floats  # the size of each scaled coefficient in the data's units
    scratch: Floats2D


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


@leaf
def _explodes(
    problem: Problem, arma: Arma, kalman: Kalman, solver: Solver, coef: Floats, work: Floats
) -> bool:
    """Tell whether only the first rows keep the AR part stationary.

    One Gauss-Newton step without them stands in for the conditional least squares estimate.
    """
    p, step, first = problem.order[AR], solver.vectors[0], problem.sizes[FIRST]
    if roots_beyond(coef[:p], -1.0, _SAFE_ROOT, work[0]):
        return False
    problem.sizes[FIRST] = first + p
    value = evaluate(problem, arma, kalman, coef)
    problem.sizes[FIRST] = first
    for i in range(problem.sizes[FREE]):
        step[i] = problem.gradient[i]
    solve(problem.curvature, step, problem.sizes[FREE])
    for i in range(p):
        step[i] = coef[i] - step[i]
    return value < np.inf and not roots_beyond(step[:p], -1.0, 1.0, work[0])


@kernel
def search(
    task: Task, problem: Problem, arma: Arma, kalman: Kalman, solver: Solver, record: Record
) -> None:
    """Fit every window of `task`. A window with no usable candidate gets an infinite score."""
    units, width = record.units, len(record.units)
    climb, ranking = task.tolerance < np.inf, max(task.tolerance, _RANKING)
    passes = _MOST_PASSES if climb else 1
    for window in range(len(task.forms)):
        if task.offsets[window + 1] == task.offsets[window]:
            task.totals[window, SCORE] = np.inf
            continue
        scale = load_window(problem, arma, task, window, units)
        start, free, totals = task.coef[window], task.free[window], task.totals[window]
        lowest, highest = task.bounds[window, 0], task.bounds[window, 1]
        haste = task.haste[window]
        for i in range(width):
            start[i] /= units[i]

        # Least squares, as the model without ARMA terms, starts the regression and finds aliases.
        order, coef, step = record.orders[0], record.coef[0], solver.vectors[0]
        for i in range(ORDER_SIZE):
            order[i] = highest[i] if i == CONSTANT else 0
        for i in range(width):
            coef[i] = start[i]
        _select(problem, order, free, coef)
        count = problem.sizes[FREE]
        if count and climb and evaluate(problem, arma, kalman, coef) < np.inf:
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
                for i in range(ORDER_SIZE):
                    order[i] = min(max(task.seeds[seed, i], lowest[i]), highest[i])
                seed += 1
            elif best >= 0 and move < len(task.moves):
                for i in range(ORDER_SIZE):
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
                for i in range(ORDER_SIZE):
                    nested &= record.orders[other, i] <= order[i]
                    same &= record.orders[other, i] == order[i]
                new &= not same
                if nested and record.values[other] < origin_value:
                    origin, origin_value = record.coef[other], record.values[other]
            if not new:
                continue
            # But without its mean, a model hugs a unit root, where the mean no longer shows.
            gains_mean = order[CONSTANT] and not origin[problem.blocks[CONSTANT]]
            for i in range(width):
                coef[i] = start[i] if gains_mean and i >= problem.blocks[CONSTANT] else origin[i]
            _select(problem, order, free, coef)
            k = problem.sizes[FREE] + 1
            penalty = task.penalties[window, MIXED] * order[AR] * order[MA]
            for i in range(ORDER_SIZE):
                penalty += task.penalties[window, i] * order[i]
            cutoff = best_score - penalty
            value = minimise(problem, arma, kalman, solver, coef, ranking, cutoff, haste, passes)
            n = problem.sizes[USED]
            if task.small_sample and n > 3:
                # With too few rows the correction is undefined: such a model is the last resort.
                penalty += 2 * k * (k + 1) / (n - k - 1) if n > k + 1 else 1e9 * k
            if task.like_r and order[AR] * order[MA] and value + penalty < best_score + _CONTENDER:
                again = record.coef[tried + 1]
                for i in range(width):
                    again[i] = start[i] if i < problem.blocks[SAR] else coef[i]
                second = minimise(
                    problem, arma, kalman, solver, again, ranking, cutoff, haste, passes
                )
                if second < value - _RANKING:
                    value = second
                    for i in range(width):
                        coef[i] = again[i]
            record.values[tried], score = value, value + penalty
            tried += 1
            if value < np.inf and n >= k:
                radii = task.radii[window]
                clear = not climb or _tidy_roots(problem, coef, free, radii, record.scratch)
                if clear and score < best_score and task.like_r and order[AR]:
                    clear = not _explodes(problem, arma, kalman, solver, coef, record.scratch)
                if clear and score < best_score:
                    best, best_score, move = tried - 1, score, 0

        totals[SCORE] = np.inf
        if best < 0:
            continue
        coef = record.coef[best]
        _select(problem, record.orders[best], free, coef)
        if task.tolerance < ranking:
            minimise(problem, arma, kalman, solver, coef, task.tolerance, np.inf, haste, passes)
            _tidy_roots(problem, coef, free, task.radii[window], record.scratch)
        value = record.values[best]
        if climb or best < tried - 1:
            value = evaluate(problem, arma, kalman, coef)
        n, squares = problem.sizes[USED], problem.sums[SQUARES]
        in_units = 2.0 * n * math.log(scale)
        totals[SCORE] = best_score + value - record.values[best] + in_units
        totals[LOGLIK] = -0.5 * (value + in_units + n * (1.0 + math.log(2.0 * math.pi)))
        totals[SUM_OF_SQUARES] = squares * scale * scale if squares > n * EXACT else 0.0
        totals[N_USED], totals[N_PARAMS] = n, problem.sizes[FREE]
        for i in range(ORDER_SIZE):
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
