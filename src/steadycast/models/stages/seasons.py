"""The seasons stage: which cycles each window has, and which the dynamics model themselves."""

import numpy as np

from steadycast.arrays import Floats
from steadycast.core.batch import Batch
from steadycast.models.recipe import Recipe
from steadycast.models.terms.cycle import Cycle

__all__ = ["Cycle", "divide_seasons", "learn_seasons"]


def learn_seasons(model: Recipe, batch: Batch) -> Floats:
    """Return (windows, cycles) season lengths, shortest first, with 0 for none."""
    if model.season_length is None:
        return batch.seasons if model.every_cycle else batch.seasons[:, :1]
    if model.season_length == "auto":
        from steadycast.models.stages.season_search import find_seasons

        found = find_seasons(batch)
        return found if model.every_cycle else found[:, :1]
    lengths = [length for length in np.atleast_1d(model.season_length) if length >= 2] or [0]
    return np.tile(np.array(lengths, dtype=float), (len(batch), 1))


def divide_seasons(model: Recipe, seasons: Floats) -> tuple[Floats, Floats]:
    """Return the one season that the family models, and the others with 0 in its place."""
    if model.nests_cycles:
        return seasons, np.zeros_like(seasons)
    first = seasons[:, :1]
    own = first <= model.longest_season
    if model.every_cycle:  # Rounded, a fractional season would slip against the data.
        own &= first % 1 == 0
    others = seasons.copy()
    others[:, :1] *= ~own
    return first * own, others
