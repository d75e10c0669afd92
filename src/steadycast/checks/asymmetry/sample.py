"""The variables of the asymmetry regressions, for a batch of series stored end to end."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from steadycast.arrays import Floats, Ints, offsets_of, places, ranges
from steadycast.kernels.hinges import split_moves

if TYPE_CHECKING:
    from steadycast.core.panel import Panel

Lagged = tuple[np.ndarray, int]  # a variable, and how many periods back it is read


@dataclass(frozen=True, kw_only=True)
class Sample:
    """Arrays with one entry for each observation, NaN where unknown.

    Attributes
    ----------
    moves
        Two rows: max(dx, 0) and min(dx, 0).
    totals
        Their running totals.
    season_length
        Each period of this season gets its own mean; 1 for no season.
    """

    offsets: Ints
    positions: Ints
    y: Floats
    moves: Floats
    totals: Floats
    controls: list[Floats]
    season_length: int

    @classmethod
    def of(
        cls, panel: Panel, series: Ints, names: Sequence[str], is_level: bool, season: int
    ) -> Sample:
        """Gather these series. `names` are the driver's, then those of the controls."""
        lengths = panel.lengths[series]
        rows, offsets = ranges(panel.offsets[series], lengths), offsets_of(lengths)
        driver, *controls = (panel.regressors[rows, panel.regressor_names.index(n)] for n in names)
        hinges = np.full((4, len(rows)), np.nan)
        split_moves(driver, offsets, is_level, hinges)
        return cls(
            offsets=offsets,
            positions=places(lengths),
            y=panel.values[rows],
            moves=hinges[:2],
            totals=hinges[2:],
            controls=controls,
            season_length=season,
        )

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def dy(self) -> Floats:
        """The change in y."""
        now, before = self.stack([(self.y, 0), (self.y, 1)])
        return now - before

    @cached_property
    def seasonal(self) -> list[Lagged]:
        """Contrasts that sum to zero over a season, so that the constant stays the mean."""
        phase = self.positions % self.season_length
        first = (phase == 0).astype(np.int8)
        return [((phase == j) - first, 0) for j in range(1, self.season_length)]

    @cached_property
    def fixed(self) -> list[Lagged]:
        """The constant, the seasonal contrasts and, last, the trend."""
        return [(np.ones(len(self.y)), 0), *self.seasonal, (self.positions.astype(float), 0)]

    def stack(self, variables: Sequence[Lagged]) -> Floats:
        """Return the variables as the rows of a new array; NaN before each series' start."""
        stacked = np.empty((len(variables), len(self.y)))
        for row, (values, lag) in zip(stacked, variables, strict=True):
            row[lag:] = values[: max(len(values) - lag, 0)]
        for lag in {lag for _, lag in variables} - {0}:
            rows = np.flatnonzero([other == lag for _, other in variables])
            stacked[np.ix_(rows, np.flatnonzero(self.positions < lag))] = np.nan
        return stacked

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Repeat each series' value, along the last axis, for all of its observations."""
        return np.repeat(values, np.diff(self.offsets), axis=-1)
