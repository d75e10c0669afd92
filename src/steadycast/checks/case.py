"""What an audit gives its checks: some series, their fits, and one shared backtest."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import polars as pl

from steadycast.arrays import Floats, Ints, next_known, run_sums
from steadycast.checks.backtest.trial import Trial, run_trial, with_forecast_regressors
from steadycast.checks.finding import Findings, skipped
from steadycast.core.batch import Batch
from steadycast.core.forecaster import Can
from steadycast.core.panel import Panel
from steadycast.core.readout import LEVELS, Readout
from steadycast.errors import NoSeriesLeft, SeriesWarning
from steadycast.evaluation.comparison import compare
from steadycast.evaluation.origins import (
    FEW_ORIGINS,
    FEWEST_ROWS,
    MOST_ROWS,
    ends_of,
    halfway,
    spread,
    starting_at,
)
from steadycast.evaluation.recording import Predict, with_realised
from steadycast.evaluation.significance import FEWEST_ORIGINS
from steadycast.evaluation.thresholds import SIGNIFICANCE, TIE
from steadycast.forecasting.fits import Fits
from steadycast.models.fitted import Fitted
from steadycast.models.inputs import seasons_of
from steadycast.models.model import Model
from steadycast.models.outlook import Outlook, outlook
from steadycast.page.dates import axis_name, periods, spoken
from steadycast.result import times_of
from steadycast.wording import count

Outcome = TypeVar("Outcome")

MOST_ORIGINS = 32
MOST_FITS = 4  # in a backtest. In between, the latest fit runs on.
LEARNING_ROWS = 12  # or two seasons: after so many, a model has learned a new behaviour
_FEWEST_ORIGINS = 12
_SHORT = 100  # rows, within which a fit that runs on misses much of what a new one would learn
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

    def attempt(self, job: Callable[[Case], Outcome]) -> Outcome | NoSeriesLeft:
        """Run a job once. The series that it leaves out raise no warning and no error."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", SeriesWarning)
            try:
                return self.once(job)
            except NoSeriesLeft as error:
                return error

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

    def axis_name(self, way: str) -> str:
        """Write "Months ahead", for a chart of the first series."""
        return axis_name(self.panel.calendar.frequency(0), way)

    def dates(self, series: Ints | Sequence[int], positions: Ints | Sequence[int]) -> list[str]:
        """Write the time of each position of `panel`."""
        return spoken(self.panel.calendar, series, positions)

    def times(self, positions: Ints) -> pl.Series:
        """Return the times of these positions in the first series, for a chart."""
        return times_of(self.panel, 0, positions)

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
        return starting_at(self.panel, self.unseen)

    @cached_property
    def recent_ends(self) -> Ints:
        return self.ends - self.unseen

    @cached_property
    def trial(self) -> Trial | None:
        """The model's forecasts from origins in each series' second half, up to its last value."""
        ends, model = self.recent_ends, self.model
        first = halfway(ends, ends - FEWEST_ORIGINS, self.seasons)
        last = np.where(ends - first >= FEWEST_ORIGINS, ends - 1, -1)
        most = np.clip(_PER_HORIZON * (last - first) // self.horizon, _FEWEST_ORIGINS, MOST_ORIGINS)
        if Can.SPEED not in model.can:
            # Its stability is judged by its revisions, so its forecasts must share dates.
            most[:] = FEW_ORIGINS
            first = np.maximum(first, last - most * max(self.horizon // _PER_HORIZON, 1))
        windows = spread(self.recent, self.seasons, first, last, most)
        if not len(windows):
            return None
        reach = min(self.horizon, int((ends[windows.series] - windows.stops).max()))
        settings = {"threads": self.threads, "predict": self.predict, "most_fits": MOST_FITS}
        trial = run_trial({model.name: model}, windows, reach, Readout(LEVELS), Trial, **settings)
        # The rules learn from every row, so no short series may lose to them by its old fits alone.
        found = compare(trial, model.name, trial.rivals)
        lost = (found.ratio > TIE) & (found.p > 1 - SIGNIFICANCE) & (ends[trial.series] < _SHORT)
        again = np.flatnonzero(trial.spread(lost))
        if Can.FREEZING not in model.can or not len(again):
            return trial
        refitted = replace(trial, most_fits=_FEWEST_ORIGINS).play(model, windows[again])
        return replace(trial, forecasts={model.name: trial[model.name].put(again, refitted)})

    @cached_property
    def skipped(self) -> Findings:
        """The finding of a check that needs past forecasts, on the series that lack them."""
        return {series: skipped(reason) for series, reason in self.untried.items()}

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
