"""Does a model beat simple baselines on data that it has not seen?"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import polars as pl

from steadycast.checks.backtest import tables
from steadycast.checks.backtest.notes import caveats
from steadycast.checks.backtest.plan import NAIVE, lay_out, line_up
from steadycast.checks.backtest.trial import Trial, run_trial
from steadycast.checks.backtest.variants import fitted_once
from steadycast.checks.backtest.verdict import other_task, verdict
from steadycast.core.limits import check_horizon
from steadycast.core.readout import Readout
from steadycast.distributed import distribute, engine_of
from steadycast.evaluation.scores import Scores, calls_of, score
from steadycast.io.options import DataOptions
from steadycast.models.inputs import load_for
from steadycast.models.model import Model
from steadycast.result import Result, Table
from steadycast.settings import check_choice

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Backtest(Result):
    """The result of `backtest`.

    Attributes
    ----------
    scores
        Errors, up/down accuracy, tests and coverage for each series and model.
    by_step
        The same for each step ahead.
    variants
        The same on the raw scale and on logs, and for one long forecast from the first origin,
        which is a different task. The models are replayed when it is first asked for.
    forecasts
        Every forecast, with its cutoff and the actual value.
    pooled
        Each model's scores averaged over the series, and the count of those in which it wins.
    """

    title = "Backtest"
    scores = Table()
    by_step = Table()
    variants = Table()
    forecasts = Table()
    pooled = Table()

    trial: Trial
    measures: dict[str, Scores]

    @classmethod
    def of(
        cls, trial: Trial, failed: pl.DataFrame, threads: int | None = None, *, shortened: int = 0
    ) -> Backtest:
        """Score a trial in which every series has something to score."""
        measures = {name: score(trial, name) for name in trial.forecasts}
        return cls(
            tables={
                "scores": tables.scores_table(trial, measures),
                "by_step": partial(tables.by_step_table, trial),
                "variants": partial(tables.variants_table, trial),
                "forecasts": partial(tables.forecasts_table, trial),
                "pooled": partial(tables.pooled_table, measures),
            },
            notes=caveats(trial, shortened),
            panel=trial.panel,
            failed=failed,
            trial=trial,
            measures=measures,
        )

    def describe(self) -> str:
        trial, lines = self.trial, verdict(self.trial, self.measures)
        valued = [name for name, each in trial.forecasts.items() if not each.direction_only]
        if name := next((name for name in valued if name != NAIVE), None):
            once = fitted_once(trial, [name, NAIVE])
            lines += other_task(trial, name, self.measures, once)
        return "\n".join(lines)

    def draw(self, series: int) -> Figure:
        from steadycast.checks.backtest.chart import Track, backtest_chart

        trial = self.trial.take(np.flatnonzero(self.trial.windows.series == series))
        origins, ahead = _shown(trial)
        positions = trial.windows.stops[origins] + ahead
        scored = np.where(trial.scored, 1.0, np.nan)[origins, ahead]
        tracks = {}
        for name, forecasts in trial.forecasts.items():
            values = forecasts.point[origins, ahead] * scored
            call = calls_of(trial, name)[origins, ahead] * scored
            lead = _running_lead(trial, name)[positions] * scored
            tracks[name] = Track(None if forecasts.direction_only else values, call, lead)
        times = self.panel.calendar.times(np.full(len(positions), series), positions)
        actual = trial.actual[origins, ahead]
        moves = np.sign(actual - trial.last[origins, 0])
        return backtest_chart(self.panel.label(series), times, ahead + 1, actual, moves, tracks)


def _running_lead(trial: Trial, name: str) -> np.ndarray:
    """Return, by position, the share of naive's squared error that a model has saved up to there.

    Every scored forecast counts, drawn or not, so that the line ends where the scores do.
    """
    positions = trial.windows.stops[:, None] + np.arange(trial.horizon)
    naive, own = (
        np.where(trial.scored, trial.actual - trial.forecasts[each].point, 0.0) ** 2
        for each in (NAIVE, name)
    )
    return np.bincount(positions.ravel(), (naive - own).ravel()).cumsum() / (naive.sum() or 1.0)


def _shown(trial: Trial) -> tuple[np.ndarray, np.ndarray]:
    """Return the origin and step of one forecast for each time: whole horizons, end to end."""
    stops = trial.windows.stops
    apart = np.append(np.arange(0, len(stops), trial.overlap(trial.horizon)[0]), len(stops) - 1)
    origins, ahead = np.repeat(apart, trial.horizon), np.tile(np.arange(trial.horizon), len(apart))
    firsts = np.unique(stops[origins] + ahead, return_index=True)[1]
    return origins[firsts], ahead[firsts]


def backtest(
    data: Any,
    horizon: int = 1,
    models: Model | Sequence[Model] | None = None,
    window: int | None = None,
    start: Any = None,
    step: int = 1,
    refit: bool = True,
    level: Any = (80, 95),
    *,
    threads: int | None = None,
    **options: Unpack[DataOptions],
) -> Backtest:
    """Forecast from many past origins, and score the forecasts against the naive one.

    Parameters
    ----------
    data
        A path, a long frame, a pandas Series or a 1-D array.
    horizon
        Steps ahead. The last origin leaves room for all of them.
    models
        `SteadyARIMA()` by default. `Naive()` is always added.
    window
        Fit on only this many of the latest rows. By default the window expands.
    start
        The number of rows behind the first origin, or the date of the last of them. By default it
        is the first full window, or else half of the series; a long series starts later.
    step
        Rows from one origin to the next.
    refit
        If false, everything learned at the first origin is frozen and applied to the later rows.
    level
        The intervals' levels in percent.
    threads, **options
        As for every job. A model that regresses on `regressors` is given their realised future
        values, and the verdict says so.

    Notes
    -----
    `vs_naive_p` is the one-sided test of Diebold and Mariano (1995) on squared errors, and
    `direction_p` that of Pesaran and Timmermann (1992).

    Examples
    --------
    >>> import numpy as np, steadycast as sc
    >>> walk = 100 + np.random.default_rng(0).normal(size=200).cumsum()
    >>> result = sc.backtest(walk, models=[sc.Drift()], window=30)
    >>> result.scores.select("model", "n_forecasts").rows()
    [('drift', 170), ('naive', 170)]
    >>> result.verdict.startswith("drift does not beat naive")
    True
    """
    if engine_of(data):
        return distribute("backtest", locals())
    horizon, readout = check_horizon(horizon), Readout.of(level)
    check_choice("refit", refit, (True, False))
    named = line_up(models)
    entrants = list(named.values())
    panel = load_for(entrants, data, **options)
    plan = lay_out(panel, entrants, horizon, window, start, step)
    panel.require_survivor(plan.too_short | panel.problems)
    trial = run_trial(named, plan.windows, horizon, readout, refit, threads)
    unscored = trial.failures()
    failed = panel.report_failures(plan.too_short | unscored)
    return Backtest.of(trial.without(unscored), failed, shortened=plan.shortened)
