"""The points of a season, and the days, at which a series has never sold."""

import numpy as np

from steadycast.arrays import Bools, Floats, Ints
from steadycast.core.batch import Batch

_CLOSED = 0.01  # the odds that a holiday or a point of the season is closed, before it is seen
_NEGLIGIBLE = 0.05  # a smaller chance of that, or of the opposite, is none


def sales_by_point(batch: Batch, cycle: Floats | Ints, rows: Bools) -> tuple[Floats, Floats, Ints]:
    """Count the (windows, points of the cycle) sales and values among these rows.

    Also return each row's place in those arrays, when they are flat.
    """
    width = int(np.ceil(cycle.max()))
    places = batch.spread(width * np.arange(len(batch))) + batch.positions % batch.spread(cycle)
    places, counted = places.astype(np.int64), (rows & (batch.y != 0), rows)
    sales, seen = (np.bincount(places, each, width * len(batch)) for each in counted)
    return sales.reshape(-1, width), seen.reshape(-1, width), places


def open_by_point(sales: Floats, seen: Floats) -> Floats:
    """Return the chance that each point is open. The first sale at a point says only that it is."""
    again, tries = (((each - 1) * (sales > 0)).sum(axis=1, keepdims=True) for each in (sales, seen))
    return chance_of_opening(again / (tries + 1), seen * (sales == 0))


def chance_of_opening(rate: Floats, zeros: Floats) -> Floats:
    """Weigh a closure against so many zeros by chance, at this rate of sales."""
    by_chance = (1 - rate) ** zeros
    return ((by_chance / (by_chance + _CLOSED) - _NEGLIGIBLE) / (1 - 2 * _NEGLIGIBLE)).clip(0, 1)
