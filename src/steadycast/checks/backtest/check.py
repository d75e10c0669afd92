"""Does a model beat simple baselines on data that it has not seen?"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Self, Unpack

import polars as pl

from steadycast.checks.backtest import tables
from steadycast.checks.backtest.notes import caveats
from steadycast.checks.backtest.plan import baseline_column, lay_out, line_up, with_baseline
from steadycast.checks.backtest.regressors import regressors_table
from steadycast.checks.backtest.remarks import on_levels, on_regressors, other_task
from steadycast.checks.backtest.trial import Trial, run_trial, scores_of, with_forecast_regressors
from steadycast.checks.backtest.verdict import verdict
from steadycast.core.distribution import Point
from steadycast.core.forecaster import Can
from steadycast.core.limits import check_horizon
from steadycast.core.readout import LEVELS, Readout
from steadycast.distributed import distribute, engine_of
from steadycast.errors import InputError
from steadycast.evaluation.record import Forecasts
from steadycast.evaluation.scores import Scores
from steadycast.io.labels import source_names
from steadycast.io.options import DataOptions
from steadycast.io.table import name_key
from steadycast.models.inputs import load_for
from steadycast.models.model import Model
from steadycast.result import Result, Table
from steadycast.settings import check_choice, check_levels

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The verdict waits for the table `regressors` only if that takes no more replays than this.
_MOST_REGRESSORS_WORDED = 3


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
    baselines
        What each series' `vs_baseline_p` is tested against.
    revisions
        How much the forecast of one date moved from each cutoff to the next.
    regressors
        The RMSE with each regressor over that without it. The models are replayed without each
        when it is first asked for.
    levels
        With a hierarchy, `pooled` for each of its levels.
    """

    title = "Backtest"
    scores = Table()
    by_step = Table()
    variants = Table()
    forecasts = Table()
    pooled = Table()
    baselines = Table()
    revisions = Table()
    regressors = Table()
    levels = Table()

    trial: Trial
    measures: dict[str, Scores]

    @classmethod
    def of(cls, trial: Trial, failed: pl.DataFrame, *, shortened: int = 0) -> Self:
        """Score a trial in which every series has something to score."""
        measures = scores_of(trial)
        groups = trial.groups
        levels = {} if groups is None else {"levels": partial(tables.levels_table, trial, groups)}
        return cls(
            tables={
                "scores": tables.scores_table(trial, measures),
                "by_step": partial(tables.by_step_table, trial),
                "variants": partial(tables.variants_table, trial),
                "forecasts": partial(tables.forecasts_table, trial),
                "pooled": partial(tables.pooled_table, trial, measures),
                "baselines": partial(tables.baselines_table, trial),
                "revisions": partial(tables.revisions_table, trial),
                "regressors": partial(regressors_table, trial),
                **levels,
            },
            notes=caveats(trial, shortened),
            panel=trial.panel,
            failed=failed,
            trial=trial,
            measures=measures,
        )

    def describe(self) -> str:
        trial, lines = self.trial, verdict(self.trial, self.measures)
        if "levels" in self.tables:
            return "\n".join(lines + on_levels(self.table("levels"), trial.contenders))
        quick = [name for name, model in trial.models.items() if Can.SPEED in model.can]
        columns = source_names(trial.panel.regressor_names, trial.panel.labels)
        few = len(columns) <= _MOST_REGRESSORS_WORDED
        if few and len(quick) == len(trial.models):
            lines += on_regressors(self.table("regressors"))
        if valued := [name for name in trial.valued if name in quick]:
            lines += other_task(trial, valued[0], self.measures)
        return "\n".join(lines)

    def draw(self, series: int) -> Figure:
        from steadycast.checks.backtest.chart import backtest_chart

        return backtest_chart(self.trial.of_series(series))


def backtest(
    data: Any,
    horizon: int = 1,
    models: Model | Sequence[Model] | None = None,
    window: int | None = None,
    start: Any = None,
    step: int | None = None,
    refit: bool = True,
    level: Any = LEVELS,
    *,
    baseline: Model | str | None = None,
    future: Literal["forecast"] | None = None,
    hierarchy: Any = None,
    quantiles: Any = None,
    point: Point | None = None,
    threads: int | None = None,
    **options: Unpack[DataOptions],
) -> Backtest:
    """Forecast from many past origins, and score the forecasts against the best simple rule.

    Parameters
    ----------
    data
        A path, a long frame, a pandas Series or a 1-D array.
    horizon
        Steps ahead. The last origin leaves room for all of them.
    models
        `Blend()` by default. `Naive()` is always added.
    window
        Fit on only this many of the latest rows. By default the window expands.
    start
        The number of rows behind the first origin, or the date of the last of them. By default it
        is the first full window, or else half of the series.
    step
        Rows from one origin to the next: by default 1. Without `start` or `window`, a long series
        has a bounded number of origins: spread out by default, and the latest with a `step`.
    refit
        If false, everything learned at the first origin is frozen and applied to the later rows.
    level, quantiles, point
        What to read from each forecast, as in `forecast`.
    baseline
        What to beat: a model, a model's name, or a column of the data that holds the forecast that
        you made for each row. By default it is the simple rule with each series' lowest RMSE.
    future
        By default a model that regresses on `regressors` is given their realised future values,
        and the verdict says so. With "forecast", they are forecast from each origin instead.
    hierarchy
        Groupings of the id columns, as in `forecast`. The sums are replayed too, and the means
        reconciled at each origin.
    threads, **options
        As for every job.

    Notes
    -----
    `vs_naive_p` and `vs_baseline_p` are one-sided tests of Diebold and Mariano (1995) on squared
    errors, and `direction_p` is that of Pesaran and Timmermann (1992).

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
    check_choice("future", future, (None, "forecast"))
    if engine_of(data):
        if hierarchy is not None:
            raise InputError("A backtest of a hierarchy runs on one machine; collect the frame.")
        return distribute(backtest, locals(), tables.main_columns(check_levels(level)))
    horizon, readout = check_horizon(horizon), Readout.of(level, quantiles, point)
    check_choice("refit", refit, (True, False))
    column = baseline_column(models, baseline)
    named, rival = with_baseline(line_up(models), baseline, column)
    entrants = list(named.values())
    panel = load_for(entrants, data, column, **options)
    settings: dict[str, Any] = {"threads": threads, "most_fits": None if refit else 1}
    if future is not None:
        settings["predict"] = with_forecast_regressors
    lay = lay_out
    if hierarchy is not None:
        from steadycast.checks.backtest.hierarchy import Reconciled, lay_out_together, nodes_of

        if column:
            raise InputError(
                f"The sums of a hierarchy have no {baseline!r}; use a model as baseline."
            )
        (panel, tree), lay = nodes_of(panel, hierarchy), lay_out_together
        settings |= {"kind": Reconciled, "tree": tree}
    plan = lay(panel, entrants, horizon, window, start, step)
    panel.require_survivor(plan.too_short | panel.problems)
    trial = run_trial(named, plan.windows, horizon, readout, **settings)
    given = {name: _from_column(trial, name) for name in column}
    trial = replace(trial, forecasts={**trial.forecasts, **given}, baseline=rival)
    unscored = trial.failures()
    failed = panel.report_failures(plan.too_short | unscored)
    return Backtest.of(trial.without(unscored), failed, shortened=plan.shortened)


def _from_column(trial: Trial, name: str) -> Forecasts:
    """Take a column of the data as the forecast of each row, however far ahead."""
    keys = [name_key(column) for column in trial.panel.regressor_names]
    if name_key(name) not in keys:
        raise InputError(f"baseline is {name!r}; give a model, a model's name or a column.")
    point = trial.windows.after(trial.horizon)[1][:, :, keys.index(name_key(name))]
    return Forecasts.of_points(point, trial.readout)
