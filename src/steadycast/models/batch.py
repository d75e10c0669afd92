"""A batch of windows: the only input that a model is ever fitted to."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from steadycast.arrays import Floats, Ints, offsets_of, ranges, run_sums

if TYPE_CHECKING:
    from steadycast.data.calendar import Calendar


@dataclass(frozen=True, kw_only=True)
class Batch:
    """Stretches of series, copied end to end so that each can be transformed on its own.

    Window `i` is `y[offsets[i]:offsets[i + 1]]`, with NaN at gaps. It holds the rows of series
    `series[i]` from position `starts[i]` on. All arrays are writable and C-contiguous.
    """

    y: Floats
    offsets: Ints
    x: Floats  # (rows, columns): the regressors, and further down the pipeline the terms too
    names: tuple[str, ...]  # of the columns of x
    seasons: Floats  # (windows, cycles): season lengths, shortest first, 0 where there is none
    series: Ints
    starts: Ints
    calendar: Calendar

    def __len__(self) -> int:
        return len(self.series)

    @cached_property
    def lengths(self) -> Ints:
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def stops(self) -> Ints:
        return self.starts + self.lengths

    @cached_property
    def season(self) -> Ints:
        """Each window's shortest season as a whole number, or 1."""
        return np.maximum(np.rint(self.seasons[:, 0]), 1).astype(np.int64)

    @cached_property
    def observed(self) -> Ints:
        """The number of values in each window."""
        return run_sums(~np.isnan(self.y), self.offsets).astype(np.int64)

    @property
    def positions(self) -> Ints:
        """Each row's position in its series."""
        return ranges(self.starts, self.lengths)

    def spread(self, per_window: np.ndarray) -> np.ndarray:
        """Repeat each window's entry over its rows."""
        return np.repeat(per_window, self.lengths, axis=0)

    def rows(self, windows: Ints) -> Ints:
        """Return the rows that these windows occupy."""
        return ranges(self.offsets[windows], self.lengths[windows])

    def take(self, windows: Ints) -> Batch:
        rows = self.rows(windows)
        return replace(
            self,
            y=self.y[rows],
            offsets=offsets_of(self.lengths[windows]),
            x=self.x[rows],
            seasons=self.seasons[windows],
            series=self.series[windows],
            starts=self.starts[windows],
        )
