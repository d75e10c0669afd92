"""Seasons of any length, as sines and cosines."""

from dataclasses import dataclass
from numbers import Real
from typing import ClassVar, Self

import numpy as np

from steadycast.arrays import Floats, Ints, equal_runs
from steadycast.core.batch import Batch
from steadycast.core.limits import MAX_REGRESSORS, MAX_SEASON_LENGTH
from steadycast.errors import InputError
from steadycast.kernels.regression import write_waves
from steadycast.models.terms.term import Term
from steadycast.settings import check_count

_MOST_HARMONICS = 26
_ROWS_PER_HARMONIC = 5
# Harmonics are chosen on the latest values: this many, or this many cycles if that is more.
_ENOUGH_VALUES, _ENOUGH_CYCLES = 4_000, 12
# A wave is pinned down if no part of the cycle without a value is over half its length (Gröchenig
# 1993). Beyond a whole length, the fit there may be anything, so even a given count is cut.
_WIDEST_HOLE, _WIDEST_HOLE_IF_GIVEN = 0.5, 1.0


@dataclass(frozen=True)
class Fourier(Term):
    """A season of any length, as sines and cosines.

    Waves that would fit inside a part of the cycle that was never observed are left out.

    Parameters
    ----------
    period : float
        The season's length in periods, such as 365.25 for the year in daily data.
    harmonics : int, optional
        The number of sine and cosine pairs. By default each window keeps those that earn a place.
    """

    stored_as: ClassVar = "term.fourier"
    spec: ClassVar = "fourier:PERIOD[:HARMONICS]"
    part: ClassVar = "seasonal"

    period: float
    harmonics: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.period, Real) or not 2 <= self.period <= 100 * MAX_SEASON_LENGTH:
            raise InputError(f"period is {self.period!r}; it must be a number, 2 or more.")
        if self.harmonics is not None:
            check_count("harmonics", self.harmonics, 1, min(self.period // 2, MAX_REGRESSORS // 2))

    @classmethod
    def from_text(cls, text: str) -> Self:
        period, colon, harmonics = text.partition(":")
        return cls(float(period), int(harmonics) if colon else None)

    @property
    def label(self) -> str:
        return f"fourier_{self.period:g}"

    def periods(self, batch: Batch) -> Floats:
        """Return each window's period, or 0 where the term does not apply."""
        return np.full(len(batch), float(self.period))

    def positions(self, batch: Batch, periods: Floats) -> Floats:
        """Return each row's place in time, as the waves count it."""
        return batch.positions.astype(float)

    def learn(self, batch: Batch) -> Floats:
        """Return the period, then a 1 for each harmonic that is a candidate."""
        periods = self.periods(batch)
        most = self.harmonics or np.clip(batch.observed // _ROWS_PER_HARMONIC, 1, _MOST_HARMONICS)
        widest = _WIDEST_HOLE_IF_GIVEN if self.harmonics else _WIDEST_HOLE
        pinned = (widest * periods) // _widest_hole(batch, periods)
        counts = np.minimum(np.minimum(periods // 2, most), pinned)
        return np.column_stack([periods, np.arange(counts.max()) < counts[:, None]])

    def names(self, settings: Floats) -> list[str]:
        count = np.flatnonzero(settings[:, 1:].any(axis=0)).max(initial=-1) + 1
        return [f"{self.label}_{wave}{k + 1}" for k in range(count) for wave in ("sin", "cos")]

    def build(self, batch: Batch, settings: Floats, width: int) -> Floats:
        waves = np.zeros((len(batch.y), width))
        if width:
            # Indexing refuses the settings of a damaged file, which the kernel would overrun.
            wanted = settings[np.arange(len(batch))].take(np.arange(1 + width // 2), axis=1)
            write_waves(self.positions(batch, wanted[:, 0]), batch.offsets, wanted, waves)
        return waves


def enough_values(periods: Floats) -> Ints:
    """Return how many of its latest values show a window's cycle well enough."""
    return np.maximum(_ENOUGH_VALUES, np.ceil(_ENOUGH_CYCLES * periods)).astype(np.int64)


def _widest_hole(batch: Batch, periods: Floats) -> Floats:
    """Return the longest step round each window's cycle from one observed phase to the next."""
    holes = np.maximum(periods - batch.lengths + 1, 1)
    gappy = np.flatnonzero((batch.observed < batch.lengths) & (batch.observed > 0) & (periods > 0))
    if not len(gappy):
        return holes
    part = batch.with_values(batch.y).take(gappy).latest(enough_values(periods[gappy]))
    known, room = ~np.isnan(part.y), np.ceil(periods[gappy]).astype(np.int64)
    phases = (part.positions % part.spread(periods[gappy])).astype(np.int64)
    seen = np.unique((part.spread(np.arange(len(part))) * room.max() + phases)[known])
    windows, phases = np.divmod(seen, room.max())
    edges = equal_runs(windows)
    steps = np.diff(phases, append=0)
    steps[edges[1:] - 1] = phases[edges[:-1]] + periods[gappy].astype(int) - phases[edges[1:] - 1]
    holes[gappy] = np.maximum(np.maximum.reduceat(steps, edges[:-1]), 1)
    return holes
