"""Gaussian bumps in time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from steadycast.arrays import Floats
from steadycast.core.batch import Batch
from steadycast.core.limits import MAX_REGRESSORS
from steadycast.models.terms.term import Term
from steadycast.settings import check_count

_MOST_CENTRES = 12  # of an automatic basis


@dataclass(frozen=True)
class RadialBasis(Term):
    """Gaussian bumps in time, which let the level wander. Each is as wide as their spacing.

    Parameters
    ----------
    centres : int or sequence of dates, optional
        How many bumps to spread over the window, or where to put them. By default they sit on
        fixed multiples of a power of two, so that they stay in place as data arrive.
    """

    stored_as: ClassVar = "term.radial-basis"
    spec: ClassVar = "radial-basis[:CENTRES]"
    part: ClassVar = "trend"

    centres: int | Sequence[Any] | None = None

    def __post_init__(self) -> None:
        if isinstance(self.centres, list | tuple | np.ndarray | range):
            object.__setattr__(self, "centres", tuple(self.centres))
            check_count("The number of centres", len(self.centres), 1, MAX_REGRESSORS)
        elif self.centres is not None:
            check_count("centres", self.centres, 1, MAX_REGRESSORS)

    @classmethod
    def from_text(cls, text: str) -> Self:
        return cls(int(text) if text else None)

    @property
    def label(self) -> str:
        return "radial_basis"

    def learn(self, batch: Batch) -> Floats:
        """Return the width, then the centres' positions, with NaN for those a window lacks."""
        starts, lengths = batch.starts[:, None], np.maximum(batch.lengths, 1)[:, None]
        if self.centres is None:
            width = 2 ** np.ceil(np.log2(np.maximum(lengths / (_MOST_CENTRES - 1), 8)))
            centres = (np.ceil(starts / width) + np.arange(_MOST_CENTRES)) * width
            centres[centres >= starts + lengths] = np.nan
        elif isinstance(self.centres, int | np.integer):
            width = lengths / int(self.centres)
            centres = starts + (np.arange(int(self.centres)) + 0.5) * width - 0.5
        else:
            places = [batch.calendar.locate(batch.series, when) for when in self.centres]
            centres = np.sort(np.column_stack(places), axis=1).astype(float)
            gaps = np.diff(centres, axis=1)
            width = np.maximum(gaps.mean(axis=1, keepdims=True), 1) if gaps.size else lengths / 4
            # The far tail of a bump that lies ahead would be fitted with a huge coefficient.
            centres[(centres > starts + lengths + width) | (centres < starts - width)] = np.nan
        return np.column_stack([width, centres])

    def names(self, settings: Floats) -> list[str]:
        return [f"{self.label}_{i}" for i in range(1, settings.shape[1])]

    def build(self, batch: Batch, settings: Floats, width: int) -> Floats:
        spread = batch.spread(settings)
        distance = (batch.positions[:, None] - spread[:, 1:]) / spread[:, :1]
        return np.nan_to_num(np.exp(-(distance**2)))
