"""The checks that refit a model, each run once on first use and kept."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from steadycast.arrays import Ints, next_known, offsets_of, ranges
from steadycast.checks.backtest.check import Backtest
from steadycast.checks.backtest.plan import line_up
from steadycast.checks.backtest.replay import Trial, play, run_trial
from steadycast.checks.complexity.check import Complexity, complexity
from steadycast.checks.stability import plan as stability_plan
from steadycast.checks.stability.check import Stability
from steadycast.checks.stability.drift import DriftTest, drift_test
from steadycast.checks.stress.check import Stress
from steadycast.checks.stress.replay import Shocking
from steadycast.core.panel import Panel
from steadycast.core.windows import Windows
from steadycast.errors import NoSeriesLeft, SeriesWarning
from steadycast.evaluation.origins import ends_of, rolling
from steadycast.evaluation.significance import FEWEST_ORIGINS
from steadycast.models.choice import named
from steadycast.models.families.drift import Drift
from steadycast.models.families.seasonal_naive import SeasonalNaive
from steadycast.models.inputs import seasons_of
from steadycast.models.model import Model
from steadycast.result import Result
from steadycast.wording import count

if TYPE_CHECKING:
    from steadycast.checks.asymmetry.check import Asymmetry

Outcome = TypeVar("Outcome")

LEVELS = (80, 95)
# Hundreds of refits see only this many of a series' latest rows, which bounds their time.
MOST_ROWS = 3_000
_USUAL_ORIGINS, MOST_ORIGINS = 40, 60
_FEWEST_ROWS = 8  # behind the first origin
_STABILITY_ORIGINS, _STRESS_REPEATS = 24, 3
# Two copies that drift as much clear a series, and for most that is soon.
_DRIFT_ROUNDS = (3, 6, 11, 19, 39)


@dataclass(frozen=True, eq=False)
class Replays:
    """A model's checks on some series. What only explains a finding is never run to reach it.

    A check's result is `NoSeriesLeft` if it could run on none of the series.
    """

    model: Model
    source: Panel  # whole series, with the driver among the regressors
    panel: Panel  # their latest rows, with only the columns that the model reads
    horizon: int
    driver: str | None
    threads: int | None

    def take(self, series: Ints) -> Replays:
        return replace(self, source=self.source.take(series), panel=self.panel.take(series))

    def notes(self) -> list[str]:
        """Say what of the data the model or the replays did not see."""
        notes = []
        if len(self.panel.regressor_names) < len(self.source.regressor_names):
            notes.append(f"{self.driver} is only the driver; the model does not use it.")
        if (cut := self.panel.lengths < self.source.lengths).any():
            which = f" of {count(int(cut.sum()), 'long series')}" * (len(cut) > 1)
            notes.append(
                "To bound the time, accuracy, intervals, stability and complexity were checked on "
                f"the latest {self.ends[cut].max():,} rows{which}."
            )
        return notes

    @cached_property
    def seasons(self) -> Ints:
        return seasons_of([self.model], self.panel)

    @cached_property
    def ends(self) -> Ints:
        return ends_of(self.panel)

    @cached_property
    def origins(self) -> Windows:
        """Evenly spaced origins in each series' second half, up to its last value but one."""
        ends, seasons = self.ends, self.seasons
        first, learnt = np.maximum(ends // 2, _FEWEST_ROWS), 2 * seasons + 2
        first = np.where(learnt + FEWEST_ORIGINS <= ends, np.maximum(first, learnt), first)
        step = np.maximum((ends - first) // _USUAL_ORIGINS, 1)
        # A step that shares a factor with the season would try only some of its periods.
        while (aliased := np.gcd(step, seasons) > 1).any():
            step -= aliased
        last = np.where(ends - first >= FEWEST_ORIGINS, ends - 1, -1)
        wanted = np.maximum(2 * self.horizon // step, MOST_ORIGINS - 1)
        earlier = np.minimum((ends - 1 - first) // step, wanted)
        return rolling(self.panel, ends - 1 - earlier * step, last, step)

    @cached_property
    def too_short(self) -> dict[int, str]:
        """Why a series has no origins."""
        needed = _FEWEST_ROWS + FEWEST_ORIGINS
        return {
            series: f"it has {count(int(self.ends[series]), 'row')}, and a backtest needs {needed}"
            for series in np.setdiff1d(np.arange(len(self.panel)), self.origins.series).tolist()
        }

    @cached_property
    def trial(self) -> Trial | None:
        """The model, which comes first, and the baselines from every origin."""
        windows, season = self.origins, self.model.season_length
        if not len(windows):
            return None
        seasonal = season == "auto" or self.seasons.max() > 1
        baselines = [*[SeasonalNaive(season_length=season)] * int(seasonal), Drift()]
        models = line_up([self.model, *(b for b in baselines if b != self.model)])
        reach = min(self.horizon, int((self.ends[windows.series] - windows.stops).max()))
        return run_trial(models, windows, reach, LEVELS, threads=self.threads)

    @cached_property
    def drift(self) -> DriftTest:
        whole = Windows.from_start(self.panel, np.arange(len(self.panel)), self.ends)
        return drift_test(self.model, whole, self.threads, _DRIFT_ROUNDS)

    @cached_property
    def complexity(self) -> Complexity | NoSeriesLeft:
        return _attempt(lambda: complexity(self.panel, self.model, repeats=0, threads=self.threads))

    @cached_property
    def asymmetry(self) -> Asymmetry | NoSeriesLeft | None:
        if (driver := self.driver) is None:
            return None
        from steadycast.checks.asymmetry.check import asymmetry

        return _attempt(lambda: asymmetry(self.source, driver, threads=self.threads))

    @cached_property
    def backtest(self) -> Backtest | NoSeriesLeft:
        """The trial, joined by the blend."""
        return _attempt(self._backtest)

    def _backtest(self) -> Backtest:
        from steadycast.models.families.blend import Blend

        trial, model = self.trial, self.model
        unscored = trial.failures() if trial else {}
        failed = self.panel.report_failures(self.too_short | unscored)
        assert trial is not None
        trial = trial.take(np.flatnonzero(~np.isin(trial.windows.series, list(unscored))))
        if not isinstance(model, Blend):
            shared = ("season_length", "terms", "lower", "upper")
            blend = Blend(**{name: getattr(model, name) for name in shared})
            said = play(blend, trial.windows, trial.horizon, LEVELS, True, self.threads)
            trial = replace(
                trial,
                models={**trial.models, blend.name: blend},
                forecasts={**trial.forecasts, blend.name: said},
            )
        return Backtest.of(trial, failed, self.threads)

    @cached_property
    def stability(self) -> Stability | NoSeriesLeft:
        plan = stability_plan.schedule(self.panel, self.seasons, most=_STABILITY_ORIGINS)
        return _attempt(lambda: Stability.of(named(self.model), plan, self.threads))

    @cached_property
    def stress(self) -> Stress | NoSeriesLeft:
        shocking = Shocking(repeats=_STRESS_REPEATS)
        return _attempt(lambda: Stress.of(self.model, self.panel, shocking, self.threads))


def latest(panel: Panel, rows: int) -> Panel:
    """Cut each series to so many rows up to its last value."""
    skipped = np.maximum(ends_of(panel) - rows, 0)
    if not skipped.any():
        return panel
    firsts = panel.offsets[:-1]
    skipped = (next_known(panel.values, firsts + skipped) - firsts) * (skipped > 0)
    lengths = panel.lengths - skipped
    kept = ranges(firsts + skipped, lengths)
    return replace(
        panel,
        values=panel.values[kept],
        offsets=offsets_of(lengths),
        regressors=panel.regressors[kept],
        calendar=panel.calendar.starting_at(skipped),
        has_row=None,
    )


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


def _attempt(check: Callable[[], Outcome]) -> Outcome | NoSeriesLeft:
    """Run a check. The series that it leaves out become findings, not warnings or errors."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", SeriesWarning)
        try:
            return check()
        except NoSeriesLeft as error:
            return error
