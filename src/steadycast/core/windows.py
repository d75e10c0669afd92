"""Windows over a panel, and the one loop that fits a model to all of them.

A panel, a rolling replay of one series and a set of simulated copies are all just windows.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from steadycast.arrays import Floats, Ints, offsets_of, ranges
from steadycast.core.batch import Batch
from steadycast.core.forecaster import Can, Forecaster, Learned
from steadycast.core.panel import Panel
from steadycast.parallel import FEWEST_ROWS, run_pieces, split, thread_count

Outcome = TypeVar("Outcome")

# A window's fixed cost, and that of a regressor's row, in rows of a plain series.
_WINDOW_COST = 8
_REGRESSOR_COST = 0.25


@dataclass(frozen=True)
class Windows:
    """Window `i` is the rows `starts[i]` up to, but without, `stops[i]` of series `series[i]`."""

    panel: Panel
    series: Ints
    starts: Ints
    stops: Ints

    @classmethod
    def whole(cls, panel: Panel) -> Windows:
        """Make one window of each series that could be read."""
        series = np.flatnonzero(panel.lengths)
        return cls.from_start(panel, series, panel.lengths[series])

    @classmethod
    def from_start(cls, panel: Panel, series: Ints, stops: Ints) -> Windows:
        """Make windows of the first rows of these series."""
        return cls(panel, series, np.zeros_like(series), stops)

    def __len__(self) -> int:
        return len(self.series)

    def __getitem__(self, which: slice | np.ndarray) -> Windows:
        return Windows(self.panel, self.series[which], self.starts[which], self.stops[which])

    def batch(self) -> Batch:
        """Copy the windows out of the panel. Nothing after a window's end goes with it."""
        panel, lengths = self.panel, self.stops - self.starts
        rows = ranges(panel.offsets[self.series] + self.starts, lengths)
        return Batch(
            y=panel.values[rows],
            offsets=offsets_of(lengths),
            x=np.ascontiguousarray(panel.regressors[rows]),
            names=panel.regressor_names,
            auxiliary=panel.auxiliary,
            seasons=panel.calendar.seasons[self.series],
            series=self.series,
            starts=self.starts,
            calendar=panel.calendar,
            transactions=panel.transactions,
            takes_new=panel.takes_new,
            pool=panel.pool,
            percent=panel.percent,
        )

    def after(self, horizon: int) -> tuple[Floats, Floats]:
        """Return what followed each window: (windows, horizon) values, and their regressors.

        Both are NaN past the end of the series.
        """
        panel, positions = self.panel, self.stops[:, None] + np.arange(horizon)
        inside = positions < panel.lengths[self.series, None]
        rows = np.where(inside, panel.offsets[self.series, None] + positions, 0)
        regressors = np.where(inside[:, :, None], panel.regressors[rows], np.nan)
        return np.where(inside, panel.values[rows], np.nan), regressors

    def map(
        self,
        work: Callable[[Batch, slice], Outcome],
        threads: int | None,
        horizon: int = 0,
        effort: Floats | float = 1.0,
    ) -> list[Outcome]:
        """Return `work(batch, piece)` for consecutive pieces of the windows, using all threads.

        `effort` is the cost of each window's rows, relative to those of a plain series.
        """
        rows = self.stops - self.starts + horizon + _WINDOW_COST
        costs = effort * rows * (1 + _REGRESSOR_COST * len(self.panel.regressor_names))
        return run_pieces(
            lambda piece: work(self[piece].batch(), piece), split(costs, threads), threads
        )


@dataclass(frozen=True)
class Expecting:
    """A model that is told which forecast will follow each fit, and may make it as it learns."""

    model: Any
    future: Callable[[Batch], Floats]  # (windows, horizon, regressors)

    @property
    def can(self) -> Can:
        return self.model.can

    def learn(self, batch: Batch) -> Any:
        return self.model.learn_for(batch, self.future(batch))

    def effort(self, seasons: Floats) -> Floats | float:
        return self.model.effort(seasons)


def replay(
    model: Forecaster | Expecting,
    windows: Windows,
    use: Callable[[Any, Batch, slice], Outcome],
    threads: int | None,
    horizon: int = 0,
) -> list[Outcome]:
    """Fit the model to every window afresh, and return `use(fitted, batch, piece)` for each piece.

    Only what `use` returns is kept, so memory does not grow with the windows' total length.
    `horizon` is how far `use` will forecast, which counts towards the size of a piece.
    """
    effort = model.effort(windows.panel.calendar.seasons.max(axis=1)[windows.series])
    rows = effort * (windows.stops - windows.starts + horizon)
    if len(windows) == 1 and Can.SPEED in model.can and rows < FEWEST_ROWS:
        thread_count(threads)  # A thread would cost more than it gains, but a wrong count is wrong.
        return [use(model.learn(batch := windows.batch()), batch, slice(0, 1))]
    return windows.map(
        lambda batch, piece: use(model.learn(batch), batch, piece), threads, horizon, effort
    )


def failures_of(fitted: Learned, batch: Batch) -> dict[int, str]:
    """Return the reason for each series that has a window without a fit."""
    failed = ~fitted.ok
    return dict(zip(batch.series[failed].tolist(), fitted.failure[failed].tolist(), strict=True))
