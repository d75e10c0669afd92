"""Standard errors of ARIMA coefficients that hold under heavy tails and changing variance.

To first order an estimate errs by a weighted sum of the innovations. Its variance is then the sum
of each squared weight times that innovation's own square (White 1980), and its degrees of freedom
count how many innovations carry the weight (Satterthwaite 1946; Bell and McCaffrey 2002).
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from steadycast.arrays import Bools, Floats, Ints, places, run_sums
from steadycast.core.batch import Batch
from steadycast.kernels.arma import CONSTANT, REGRESSORS
from steadycast.kernels.lanes import LANES, lane_array
from steadycast.kernels.orthogonal import back_substitute, orthogonalise
from steadycast.kernels.whitening import whiten
from steadycast.models.arima.dynamics import ArimaDynamics, filter_space
from steadycast.models.stages.regression import effect

_STEP = 1e-7  # of an ARMA coefficient, for the innovations' derivative

# Values for the rows of a batch, and the (windows, width) coefficients to whiten them with.
Variant = tuple[Floats, Floats]


def sandwich(
    dynamics: ArimaDynamics, batch: Batch, shocks: Floats, steps: list[Floats]
) -> tuple[Floats, Floats]:
    """Return standard errors and their degrees of freedom, like a `timed` model's `coef`.

    `shocks` holds the size of each shock that was taken out before the fit, at its row. Each of
    `steps` is the column of a level shift whose size was estimated then.
    """
    dynamics, batch = dynamics.timed(batch)
    wanted = np.flatnonzero(dynamics.estimated.any(axis=0))
    q, errors, used = _jacobian(dynamics, batch, wanted, steps)
    triangles = np.zeros((len(batch), len(q), len(q)))
    orthogonalise(q, batch.offsets, used, triangles)
    inverse = np.tile(np.eye(len(q)), (len(batch), 1, 1))
    back_substitute(triangles, inverse)

    leverage = sum((column**2 for column in q), np.zeros(len(used)))
    spare = run_sums(used, batch.offsets) - (triangles.diagonal(0, 1, 2) > 0).sum(axis=1)
    spare = np.where(spare > 0, spare, np.nan)
    squares = errors**2
    # A cleaned row looks calm. It counts as its shock, cut down to the largest error that was kept.
    largest = batch.spread(np.maximum.reduceat(squares, batch.offsets[:-1]))
    squares = np.maximum(squares, np.minimum(shocks**2, largest))
    # This is HC3 to first order, but holds for a row that is fitted exactly too: the average square
    # stands in for the share of an innovation that the fit has hidden.
    hidden = 1 - (1 - leverage) ** 2
    squares += hidden * batch.spread(run_sums(squares * used, batch.offsets) / spare)

    se, freedom = np.full((2, *dynamics.coef.shape), np.nan)
    rows = np.ascontiguousarray(q.T)
    for j, place in enumerate(wanted, start=len(steps)):
        weights = effect(rows, inverse[:, j], batch.lengths) ** 2
        total = run_sums(weights, batch.offsets)
        with np.errstate(divide="ignore", invalid="ignore"):
            shares = weights / batch.spread(total)
            se[:, place] = np.sqrt(total) * np.sqrt(run_sums(shares * squares, batch.offsets))
            carriers = 1 / run_sums((shares * (1 - leverage)) ** 2, batch.offsets)
        freedom[:, place] = np.minimum(carriers, spare)
    return se, freedom


def _jacobian(
    dynamics: ArimaDynamics, batch: Batch, wanted: Ints, steps: list[Floats]
) -> tuple[Floats, Floats, Bools]:
    """Return the innovations' derivatives by each step and wanted coefficient, a row for each.

    Then the innovations, and which rows have one.
    """
    rest, columns = _rest(dynamics, batch), dynamics.carry(batch)
    arma = wanted[wanted < dynamics.blocks[CONSTANT]]

    def variants() -> Iterator[Variant]:
        yield from ((step, dynamics.coef) for step in steps)
        for place in arma:
            moved = replace(dynamics, coef=dynamics.coef.copy())
            moved.coef[:, place] -= np.where(dynamics.estimated[:, place], _STEP, 0.0)
            yield _rest(moved, batch) if dynamics.equation else rest, moved.coef
        if dynamics.blocks[CONSTANT] in wanted:
            yield _constant_column(dynamics, batch), dynamics.coef
        for place in wanted[wanted >= dynamics.blocks[REGRESSORS]]:
            yield columns[:, place - dynamics.blocks[REGRESSORS]], dynamics.coef

    q, queue = np.zeros((len(steps) + len(wanted), len(rest))), variants()
    for first in range(0, max(len(q), 1), LANES - 1):
        lanes = [(rest, dynamics.coef), *islice(queue, LANES - 1)]
        whitened, used = _innovations(dynamics, batch, lanes)
        errors, q[first : first + LANES - 1] = whitened[0], whitened[1 : len(lanes)]
    moves = slice(len(steps), len(steps) + len(arma))
    q[moves] = (q[moves] - errors) / _STEP
    q[len(steps) :] = np.where(batch.spread(dynamics.estimated[:, wanted]).T, q[len(steps) :], 0.0)
    return q, errors, used


def _constant_column(dynamics: ArimaDynamics, batch: Batch) -> Floats:
    differenced = batch.spread(dynamics.forms[:, :2].sum(axis=1) > 0)
    return np.where(differenced, places(batch.lengths), 1.0)


def _rest(dynamics: ArimaDynamics, batch: Batch) -> Floats:
    """Return the series less its mean or drift and its regression."""
    explained = effect(dynamics.carry(batch), dynamics.slopes(), batch.lengths)
    return batch.y - dynamics.line_of(batch) - explained


def _innovations(
    dynamics: ArimaDynamics, batch: Batch, variants: list[Variant]
) -> tuple[Floats, Bools]:
    """Return the (lanes, rows) innovations, 0 where there is none, and the rows that have one."""
    width, forms = dynamics.blocks[CONSTANT], dynamics.forms * (dynamics.failure == "")[:, None]
    values, coef = lane_array(len(batch.y)), lane_array(len(batch) * width)
    for lane in range(LANES):
        series, points = variants[lane if lane < len(variants) else 0]
        values[:, lane], coef[:, lane] = series, points[:, :width].ravel()
    space = filter_space(forms, dynamics.orders, dynamics.blocks[-1], int(batch.lengths.max()))
    used, blocks = np.zeros(len(batch.y), dtype=bool), np.array(dynamics.blocks)
    whiten(values, batch.offsets, forms, dynamics.orders, blocks, coef, *space, used)
    return np.where(used, values.T, 0.0), used
