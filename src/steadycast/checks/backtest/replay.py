"""Replay models over the same origins, and keep their forecasts beside what followed."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from steadycast.arrays import Bools, Floats, Ints, equal_runs, run_means, run_sums
from steadycast.checks.backtest.plan import NAIVE
from steadycast.core.batch import Batch
from steadycast.core.limits import MAX_ROWS, check_size
from steadycast.core.panel import Panel
from steadycast.core.rows import Rows
from steadycast.core.windows import Windows, replay
from steadycast.evaluation.stacking import join_records
from steadycast.models.fitted import Fitted
from steadycast.models.inputs import realised_columns, seasons_of
from steadycast.models.model import Model
from steadycast.models.opaque import Calls


@dataclass(frozen=True, kw_only=True)
class Forecasts(Rows):
    """What one model said at each origin."""

    # (origins, horizon), NaN where it said nothing. With `direction_only`, 1, -1 or 0 for no call.
    point: Floats
    bounds: Floats  # (origins, levels, 2, horizon): the lower and upper ends, or NaN
    failure: np.ndarray  # of str objects: why an origin has no fit, or ""
    direction_only: bool


@dataclass(frozen=True, kw_only=True, eq=False)
class Trial:
    """Several models' forecasts from the same origins, series by series and oldest first."""

    models: Mapping[str, Model]
    windows: Windows
    levels: tuple[float, ...]
    refit: bool
    forecasts: Mapping[str, Forecasts]
    actual: Floats  # (origins, horizon)
    scale: Floats  # (origins,): the window's mean absolute change over a season

    @property
    def panel(self) -> Panel:
        return self.windows.panel

    @property
    def horizon(self) -> int:
        return self.actual.shape[1]

    @property
    def last(self) -> Floats:
        """(origins, 1): the last value of each window."""
        return self.forecasts[NAIVE].point[:, :1]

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
        """(origins, horizon): where every model has a forecast."""
        return np.logical_and.reduce([np.isfinite(f.point) for f in self.forecasts.values()])

    @cached_property
    def scored(self) -> Bools:
        """(origins, horizon): where they can also be compared with an actual value."""
        return self.made & ~np.isnan(self.actual)

    def overlap(self, ahead: int) -> Ints:
        """Return, for each series, how many origins fall within so many steps of one another."""
        first, stops = self.offsets[:-1], self.windows.stops
        step = stops[np.minimum(first + 1, self.offsets[1:] - 1)] - stops[first]
        return -(-ahead // np.maximum(step, 1))

    def take(self, origins: Ints) -> Trial:
        return replace(
            self,
            windows=self.windows[origins],
            forecasts={name: each.take(origins) for name, each in self.forecasts.items()},
            actual=self.actual[origins],
            scale=self.scale[origins],
        )

    def failures(self) -> dict[int, str]:
        """Return the reason for each series in which nothing could be scored."""
        reasons, counts = {}, run_sums(self.scored, self.offsets).sum(axis=1)
        for place in np.flatnonzero(counts == 0).tolist():
            origins = slice(*self.offsets[place : place + 2])
            reason = "no forecast has both its actual value and its regressors; fill the gaps"
            for name, each in reversed(list(self.forecasts.items())):
                if (each.failure[origins] != "").all():
                    reason = f"{name} could not be fitted: {each.failure[origins][-1]}"
            reasons[int(self.windows.series[origins.start])] = reason
        return reasons


def run_trial(
    models: Mapping[str, Model],
    windows: Windows,
    horizon: int,
    levels: tuple[float, ...],
    refit: bool = True,
    threads: int | None = None,
) -> Trial:
    """Forecast with each model from every window.

    `models` comes from `line_up`. There must be a window, and each series' windows must be evenly
    spaced. Without `refit`, a series keeps the fit of its first window.
    """
    check_size(len(windows) * horizon * len(models), MAX_ROWS, "forecasts (origins times horizon)")
    seasons = seasons_of(list(models.values()), windows.panel)

    def facts(batch: Batch, piece: slice) -> tuple[Floats, Floats]:
        return windows[piece].after(horizon)[0], _mean_change(batch, seasons[batch.series])

    actual, scale = map(np.concatenate, zip(*windows.map(facts, threads, horizon), strict=True))
    return Trial(
        models=models,
        windows=windows,
        levels=levels,
        refit=refit,
        forecasts={
            name: play(model, windows, horizon, levels, refit, threads)
            for name, model in models.items()
        },
        actual=actual,
        scale=scale,
    )


def play(
    model: Model,
    windows: Windows,
    horizon: int,
    levels: tuple[float, ...],
    refit: bool,
    threads: int | None,
) -> Forecasts:
    """Forecast with one model from every window."""
    conditional = bool(realised_columns(model, windows.panel, horizon))

    def forecast(fitted: Fitted, batch: Batch, _: slice) -> Forecasts:
        bounds = np.full((len(batch), len(levels), 2, horizon), np.nan)
        if isinstance(fitted.dynamics, Calls):
            point = np.where(fitted.ok[:, None], fitted.dynamics.calls(batch, horizon), np.nan)
        else:
            own = Windows(windows.panel, batch.series, batch.starts, batch.stops)
            run = fitted.run(batch, horizon, own.after(horizon)[1] if conditional else None)
            point = run.point
            for place, level in enumerate(levels):
                bounds[:, place, 0], bounds[:, place, 1] = run.distribution.interval(level)
        only = isinstance(fitted.dynamics, Calls)
        return Forecasts(point=point, bounds=bounds, failure=fitted.failure, direction_only=only)

    if refit:
        return join_records(replay(model, windows, forecast, threads, horizon))

    def frozen(fitted: Fitted, series: Ints) -> list[Forecasts]:
        def reuse(batch: Batch, piece: slice) -> Forecasts:
            return forecast(fitted.take(np.searchsorted(series, batch.series)), batch, piece)

        origins = slice(*np.searchsorted(windows.series, [series[0], series[-1] + 1]))
        return windows[origins].map(reuse, threads, horizon)

    firsts = windows[equal_runs(windows.series)[:-1]]
    fits = replay(model, firsts, lambda fitted, batch, _: (fitted, batch.series), threads)
    return join_records([piece for fit in fits for piece in frozen(*fit)])


def _mean_change(batch: Batch, seasons: Ints) -> Floats:
    """Return each window's mean absolute change over a season, or one row if it spans none."""

    def over(lags: Ints | int) -> Floats:
        return run_means(np.abs(batch.y - batch.earlier(batch.y, lags)), batch.offsets)

    seasonal = over(batch.spread(seasons))
    return np.where(np.isnan(seasonal), over(1), seasonal) if np.isnan(seasonal).any() else seasonal
