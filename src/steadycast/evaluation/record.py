"""The record of past forecasts: what was said at each cutoff, and what followed.

It holds data only, so a replay of any forecaster and a user's own table fill it alike.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self, TypeVar, cast

import numpy as np

from steadycast.arrays import Bools, Floats, Ints, equal_runs, places, run_means, run_sums
from steadycast.core.panel import Panel
from steadycast.core.readout import Readout
from steadycast.core.rows import Rows
from steadycast.core.windows import Windows
from steadycast.parallel import run_pieces, split
from steadycast.wording import Reason

Outcome = TypeVar("Outcome")
_CELL_COST = 0.25  # of scoring a forecast, in the rows by which work is cut into pieces


@dataclass(frozen=True, kw_only=True)
class Forecasts(Rows):
    """What one forecaster said at each origin; NaN where it said nothing."""

    point: Floats  # (origins, horizon). With `direction_only`: 1, -1, or 0 for no call.
    quantiles: Floats  # (origins, horizon, the probabilities of the record's readout)
    failure: np.ndarray  # of str objects: why an origin has no fit, or ""
    direction_only: bool = False

    @classmethod
    def of_points(cls, point: Floats, readout: Readout) -> Forecasts:
        """Record forecasts that have no spread."""
        return cls(
            point=point,
            quantiles=np.broadcast_to(np.nan, (*point.shape, len(readout.probabilities))),
            failure=np.full(len(point), "", dtype=object),
        )

    @property
    def values(self) -> Floats:
        """The point forecasts, or NaN in place of calls."""
        return self.point * np.nan if self.direction_only else self.point


@dataclass(frozen=True, kw_only=True, eq=False)
class Record:
    """Several forecasters' forecasts from the same origins, series by series and oldest first.

    An origin is a window, whose last row is the cutoff. Origins need not be evenly spaced.
    """

    windows: Windows
    readout: Readout
    actual: Floats  # (origins, horizon)
    last: Floats  # (origins, 1): the last value known
    scale: Floats  # (origins,): the window's mean absolute change over a season
    forecasts: Mapping[str, Forecasts]
    # Simple rules kept only to compare with: one without a forecast spoils no origin.
    reserves: Mapping[str, Forecasts] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Forecasts:
        return self.forecasts[name] if name in self.forecasts else self.reserves[name]

    @property
    def panel(self) -> Panel:
        return self.windows.panel

    @property
    def horizon(self) -> int:
        return self.actual.shape[1]

    @property
    def levels(self) -> tuple[float, ...]:
        return self.readout.levels

    @cached_property
    def offsets(self) -> Ints:
        """Where each series' origins start, and where the last ones end."""
        return equal_runs(self.windows.series)

    @property
    def series(self) -> Ints:
        """The panel's index of each series that has origins."""
        return self.windows.series[self.offsets[:-1]]

    @cached_property
    def made(self) -> Bools:
        """(origins, horizon): where every forecaster has a forecast."""
        return np.logical_and.reduce([np.isfinite(f.point) for f in self.forecasts.values()])

    @cached_property
    def scored(self) -> Bools:
        """(origins, horizon): where they can also be compared with an actual value."""
        return self.made & ~np.isnan(self.actual)

    @cached_property
    def comparable(self) -> Bools:
        """(origins, horizon): where a simple rule has a forecast too, as some value was known."""
        return self.scored & ~np.isnan(self.last)

    def spread(self, per_series: np.ndarray) -> np.ndarray:
        """Repeat each series' entry over its origins."""
        return np.repeat(per_series, np.diff(self.offsets), axis=0)

    def means(self, cells: Floats) -> Floats:
        """Average (origins, steps) values within each series, skipping NaN."""
        return run_means(cells.ravel(), self.offsets * cells.shape[1])

    @cached_property
    def positions(self) -> Ints:
        """(origins, horizon): the position in its series of each value that is forecast."""
        return self.windows.stops[:, None] + np.arange(self.horizon)

    @cached_property
    def targets(self) -> Ints:
        """(origins, horizon): a number that the forecasts of one series and time share."""
        return self.windows.series[:, None] * (self.positions.max() + 1) + self.positions

    def end_to_end(self) -> tuple[Ints, Ints]:
        """Return the origin and step of one forecast of each time: whole horizons, end to end."""
        origins, ahead = np.nonzero(self.made)
        between = places(np.diff(self.offsets)) % self.spread(self.overlap()) > 0
        order = np.argsort(between[origins], kind="stable")
        firsts = order[np.unique(self.targets[self.made][order], return_index=True)[1]]
        return origins[firsts], ahead[firsts]

    def of_series(self, series: Ints | int) -> Self:
        """Return the record of only these series of the panel."""
        return self.take(np.flatnonzero(np.isin(self.windows.series, series)))

    def column(self, name: str, column: str) -> Floats:
        """Return (origins, horizon) quantiles of a forecaster by their name, such as "lo_80"."""
        return self[name].quantiles[:, :, list(self.readout.probabilities).index(column)]

    def overlap(self, ahead: int | None = None) -> Ints:
        """Return, for each series, how many origins fall within so many steps, or a horizon."""
        ahead = ahead or self.horizon
        firsts, stops = self.offsets[:-1], self.windows.stops
        gaps, span = np.diff(self.offsets) - 1, stops[self.offsets[1:] - 1] - stops[firsts]
        usual = -(-ahead * np.maximum(gaps, 1) // np.maximum(span, gaps).clip(1))
        keys = self.windows.series * (stops.max() + ahead) + stops
        crowded = np.searchsorted(keys, keys + ahead) - np.arange(len(keys))
        return np.maximum(usual, np.maximum.reduceat(crowded, firsts))

    def take(self, origins: Ints | slice) -> Self:
        rows = cast(Ints, origins)  # A slice indexes alike, without a copy.
        return replace(
            self,
            windows=self.windows[origins],
            actual=self.actual[origins],
            last=self.last[origins],
            scale=self.scale[origins],
            forecasts={name: each.take(rows) for name, each in self.forecasts.items()},
            reserves={name: each.take(rows) for name, each in self.reserves.items()},
        )

    def map(self, work: Callable[[Self], Outcome], threads: int | None) -> list[Outcome]:
        """Return `work` of consecutive pieces that hold whole series, and fit a core's cache."""
        pieces = split(_CELL_COST * self.horizon * np.diff(self.offsets), 1)
        if len(pieces) == 1:
            return [work(self)]
        spans = [slice(self.offsets[piece.start], self.offsets[piece.stop]) for piece in pieces]
        return run_pieces(lambda span: work(self.take(span)), spans, threads)

    def without(self, series: Mapping[int, str]) -> Self:
        """Return the record less these series of the panel."""
        if not series:
            return self
        return self.take(np.flatnonzero(~np.isin(self.windows.series, list(series))))

    def failures(self) -> dict[int, str]:
        """Return the reason for each series in which nothing could be scored."""
        reasons: dict[int, str] = {}
        counts = run_sums(self.scored, self.offsets).sum(axis=1)
        for place in np.flatnonzero(counts == 0).tolist():
            origins = slice(*self.offsets[place : place + 2])
            reason = Reason("no forecast has both its actual value and its inputs", "fill the gaps")
            for name, each in reversed(list(self.forecasts.items())):
                if (each.failure[origins] != "").all():
                    reason = Reason(f"{name} could not be fitted: {each.failure[origins][-1]}")
            reasons[int(self.windows.series[origins.start])] = reason
        return reasons
