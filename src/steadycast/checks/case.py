"""What an audit gives its checks: some series, their fits, and one shared backtest."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import polars as pl

from steadycast.arrays import Floats, Ints, next_known, offsets_of, ranges, run_means, run_sums
from steadycast.checks.backtest.trial import Trial, run_trial, with_forecast_regressors
from steadycast.core.batch import Batch
from steadycast.core.forecaster import Can
from steadycast.core.panel import Panel
from steadycast.core.readout import Readout
from steadycast.errors import NoSeriesLeft, SeriesWarning
from steadycast.evaluation.origins import FEWEST_ROWS, ends_of, halfway, spread
from steadycast.evaluation.recording import Predict, with_realised
from steadycast.evaluation.significance import FEWEST_ORIGINS
from steadycast.forecasting.fits import Fits
from steadycast.models.fitted import Fitted
from steadycast.models.inputs import seasons_of
from steadycast.models.model import Model
from steadycast.models.outlook import Outlook, outlook
from steadycast.page.dates import periods, spoken
from steadycast.result import Result
from steadycast.wording import count

Outcome = TypeVar("Outcome")

LEVELS = (80, 95)
# Refits see only this many of a series' latest rows, which bounds their time.
MOST_ROWS = 3_000
MOST_ORIGINS, _SLOW_ORIGINS = 32, 24
_ORIGINS = 12, MOST_ORIGINS
MOST_FITS = 4  # in a backtest. In between, the latest fit runs on.
_PER_HORIZON = 3  # origins. Closer ones would only repeat each other's errors.


@dataclass(frozen=True, kw_only=True, eq=False)
class Case:
    """Series that were forecast. Whatever is measured on them is measured once, on first use."""

    fits: Fits  # its panel has only the columns that the model reads
    source: Panel  # the same series, with the driver among the regressors
    horizon: int
    point: Floats  # (series, horizon): the forecast that is being judged
    doubt: Floats  # (series, horizon): the absolute error that the model expects of it
    driver: str | None
    future: Floats | None  # (series, horizon, regressors), unless they are forecast
    overdue: Ints  # the periods by which each series' values stop short of the data's end
    measured: dict[Any, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.panel)

    @property
    def model(self) -> Model:
        return self.fits.model

    @property
    def panel(self) -> Panel:
        return self.fits.panel

    @property
    def threads(self) -> int | None:
        return self.fits.threads

    @property
    def predict(self) -> Predict:
        """How past forecasts come by their regressors."""
        return with_forecast_regressors if self.future is None else with_realised

    def forecast(self, fitted: Fitted, batch: Batch) -> Outlook:
        """Forecast some of the series over the horizon."""
        future = None if self.future is None else self.future[batch.series]
        return outlook(fitted, batch, self.horizon, future)

    def once(self, measure: Callable[[Case], Outcome]) -> Outcome:
        """Return `measure(self)`, which is kept for whoever asks next."""
        if measure not in self.measured:
            self.measured[measure] = measure(self)
        return self.measured[measure]

    def take(self, series: Ints) -> Case:
        """Return the case of these series, which are in rising order."""
        if len(series) == len(self):
            return self
        pieces = [
            (np.searchsorted(series, held[kept]), fitted.take(kept))
            for held, fitted in self.fits.pieces
            if held[0] <= series[-1] and series[0] <= held[-1]
            if len(kept := np.flatnonzero(np.isin(held, series)))
        ]
        panel, learned_from = self.panel.take(series), self.fits.learned_from[series]
        fits = replace(self.fits, panel=panel, pieces=tuple(pieces), learned_from=learned_from)
        return replace(
            self,
            fits=fits,
            source=self.source.take(series),
            point=self.point[series],
            doubt=self.doubt[series],
            future=None if self.future is None else self.future[series],
            overdue=self.overdue[series],
            measured={},
        )

    def periods(self, series: int, n: int) -> str:
        """Write "12 months"."""
        return periods(self.panel.calendar.frequency(series), n)

    def dates(self, series: Ints | Sequence[int], positions: Ints | Sequence[int]) -> list[str]:
        """Write the time of each position of `panel`."""
        return spoken(self.panel.calendar, series, positions)

    def times(self, positions: Ints) -> pl.Series:
        """Return the times of these positions in the first series, for a chart."""
        return self.panel.calendar.times(np.zeros_like(positions), positions)

    @cached_property
    def seasons(self) -> Ints:
        return seasons_of([self.model], self.panel)

    @cached_property
    def ends(self) -> Ints:
        """Each series' length without its trailing blanks."""
        return ends_of(self.panel)

    @cached_property
    def observed(self) -> Ints:
        return run_sums(~np.isnan(self.panel.values), self.panel.offsets).astype(np.int64)

    @cached_property
    def last_values(self) -> Floats:
        return self.panel.values[self.panel.offsets[:-1] + self.ends - 1]

    @cached_property
    def unseen(self) -> Ints:
        """The early rows of each series that refits do not see."""
        firsts = self.panel.offsets[:-1]
        rows = np.maximum(self.ends - max(MOST_ROWS, 4 * self.horizon), 0)
        return np.where(rows > 0, next_known(self.panel.values, firsts + rows) - firsts, 0)

    @cached_property
    def recent(self) -> Panel:
        """The rows that refits see."""
        return without_first(self.panel, self.unseen)

    @cached_property
    def trial(self) -> Trial | None:
        """The model's forecasts from origins in each series' second half, up to its last value."""
        ends = self.ends - self.unseen
        first = halfway(ends, ends - FEWEST_ORIGINS, self.seasons)
        last = np.where(ends - first >= FEWEST_ORIGINS, ends - 1, -1)
        most = np.clip(_PER_HORIZON * (last - first) // self.horizon, *_ORIGINS)
        if Can.SPEED not in self.model.can:
            # Its stability is judged by its revisions, so its forecasts must share dates.
            most = np.full_like(most, _SLOW_ORIGINS)
            first = np.maximum(first, last - most * max(self.horizon // _PER_HORIZON, 1))
        windows = spread(self.recent, self.seasons, first, last, most)
        if not len(windows):
            return None
        reach = min(self.horizon, int((ends[windows.series] - windows.stops).max()))
        models = {self.model.name: self.model}
        settings: dict[str, Any] = {"predict": self.predict, "most_fits": MOST_FITS}
        return run_trial(models, windows, reach, Readout(LEVELS), threads=self.threads, **settings)

    @cached_property
    def untried(self) -> dict[int, str]:
        """Why a series has no past forecasts to judge by."""
        trial, needed = self.trial, FEWEST_ROWS + FEWEST_ORIGINS
        short = np.setdiff1d(np.arange(len(self)), trial.series if trial else [])
        reasons = {
            series: f"it has {count(int(self.ends[series]), 'row')}, and a backtest needs {needed}"
            for series in short.tolist()
        }
        if trial is None:
            return reasons
        for series, origins in zip(trial.series.tolist(), origins_of(trial).tolist(), strict=True):
            if origins < FEWEST_ORIGINS:
                reasons[series] = (
                    f"forecasts from only {count(origins, 'past date')} could be scored, and a "
                    f"backtest needs {FEWEST_ORIGINS}"
                )
        return reasons | trial.failures()

    @cached_property
    def typical_errors(self) -> Floats:
        """The mean size of each series' errors in the trial, or NaN."""
        sizes = np.full(len(self), np.nan)
        if (trial := self.trial) is not None:
            sizes[trial.series] = run_means(abs(self.errors).ravel(), trial.offsets * trial.horizon)
            sizes[list(self.untried)] = np.nan
        return sizes

    @cached_property
    def errors(self) -> Floats:
        """(origins, horizon) actual values less the trial's forecasts; NaN where not scored."""
        assert self.trial is not None
        trial = self.trial
        return np.where(trial.scored, trial.actual - trial[self.model.name].point, np.nan)


def origins_of(trial: Trial) -> Ints:
    """Count each series' origins at which something was scored."""
    return run_sums(trial.scored.sum(axis=1) > 0, trial.offsets).astype(np.int64)


def reach_of(trial: Trial) -> Ints:
    """Return the furthest step ahead at which each series has something scored."""
    scored = run_sums(trial.scored, trial.offsets) > 0
    return np.where(scored, np.arange(1, trial.horizon + 1), 0).max(axis=1)


def without_first(panel: Panel, rows: Ints) -> Panel:
    """Drop so many early rows of each series."""
    if not rows.any():
        return panel
    lengths = panel.lengths - rows
    kept = ranges(panel.offsets[:-1] + rows, lengths)
    return replace(
        panel,
        values=panel.values[kept],
        offsets=offsets_of(lengths),
        regressors=panel.regressors[kept],
        calendar=panel.calendar.starting_at(rows),
        has_row=None,
    )


def attempt(check: Callable[[], Outcome]) -> Outcome | NoSeriesLeft:
    """Run a check. The series that it leaves out become findings, not warnings or errors."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", SeriesWarning)
        try:
            return check()
        except NoSeriesLeft as error:
            return error


def reasons_of(result: Result | NoSeriesLeft) -> dict[int, str]:
    """Return why a check left out each series that it did, by the series' index."""
    if isinstance(result, NoSeriesLeft):
        return result.reasons
    panel, failed = result.panel, result.failed
    if failed.is_empty():
        return {}
    places = panel.table(np.arange(len(panel)), {"<index>": np.arange(len(panel))})
    found = failed.join(places, on=list(panel.id_names), nulls_equal=True)
    return dict(found.select("<index>", "error").rows())
