"""The seasons stage: which cycles each window has, and which the dynamics model themselves."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from steadycast.arrays import Floats
from steadycast.core.batch import Batch
from steadycast.models.recipe import Recipe
from steadycast.models.terms import Fourier

# With fewer cycles than this, a long season cannot be told from a trend.
_FEWEST_CYCLES = 1.9


@dataclass(frozen=True)
class Cycle(Fourier):
    """The Fourier term for a season that the dynamics leave, whose period differs by window."""

    stored_as: ClassVar = "term.cycle"

    period: float = 2
    rank: int = 0  # the column of `Batch.seasons`

    @property
    def label(self) -> str:
        return f"season{self.rank + 1}"

    def periods(self, batch: Batch) -> Floats:
        periods = batch.seasons[:, self.rank]
        return np.where(batch.lengths >= _FEWEST_CYCLES * periods, periods, 0.0)

    def priors(self, settings: Floats) -> tuple[float, float]:
        return 0.0, np.inf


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
    first = seasons[:, :1]
    own = first <= model.longest_season
    if model.every_cycle:  # Rounded, a fractional season would slip against the data.
        own &= first % 1 == 0
    return np.where(own, first, 0.0), np.column_stack([np.where(own, 0.0, first), seasons[:, 1:]])
