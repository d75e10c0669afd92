"""How good were the forecasts in a table?"""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np

from steadycast.arrays import Bools, Ints, run_sums
from steadycast.checks.backtest.check import Backtest
from steadycast.checks.backtest.plan import names_a_model, with_baseline
from steadycast.checks.backtest.remarks import on_best, on_revisions
from steadycast.checks.backtest.tables import main_columns
from steadycast.checks.backtest.trial import Trial
from steadycast.checks.backtest.verdict import verdict
from steadycast.checks.evaluate.columns import levels_in
from steadycast.checks.evaluate.reading import read_past
from steadycast.distributed import distribute, engine_of
from steadycast.errors import InputError
from steadycast.evaluation.origins import at_most
from steadycast.evaluation.record import Forecasts
from steadycast.evaluation.rules import NAIVE, full_season
from steadycast.evaluation.thresholds import NEGLIGIBLE
from steadycast.io.formats.frames import library_of
from steadycast.io.formats.output import write_text
from steadycast.io.options import DataOptions, as_names
from steadycast.io.source import check_options, files_in, is_path
from steadycast.io.table import free_name, quoted_list
from steadycast.models.choice import named
from steadycast.models.families import names_on_offer
from steadycast.models.families.seasonal_naive import SeasonalNaive
from steadycast.models.inputs import load_for, seasons_of
from steadycast.models.model import Model
from steadycast.settings import check_count
from steadycast.wording import Reason, count


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Evaluation(Backtest):
    """The result of `evaluate`. It has the tables of a backtest."""

    title = "Evaluation"

    inputs: tuple[str, ...] = ()  # files that were read, which no page may replace

    def describe(self) -> str:
        *judged, setting = verdict(self.trial, self.measures)
        revised = on_revisions(self.table("revisions"), self.trial.contenders)
        best = [". ".join(words)] if (words := on_best(self.trial)) else []
        return "\n".join([*best, *judged, *revised, setting])

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """Return the evaluation as one page that opens offline, and write it to any `path`."""
        from steadycast.checks.evaluate.page import evaluation_page

        page = evaluation_page(self)
        if path is not None:
            write_text(page, path, self.inputs)
        return page


def evaluate(
    forecasts: Any,
    actuals: Any = None,
    models: Model | Sequence[Model] | None = None,
    baseline: Model | str | None = None,
    *,
    cutoff: str | None = None,
    columns: str | Sequence[str] | None = None,
    season_length: float | tuple[float, ...] | None = None,
    window: int | None = None,
    forecasts_sheet: str | int | None = None,
    threads: int | None = None,
    **options: Unpack[DataOptions],
) -> Evaluation:
    """Score past forecasts against the actual values, beside the simple rules and any models.

    Parameters
    ----------
    forecasts
        A path or a frame with the id, the time, `cutoff` and a column for each model, as from
        statsforecast's `cross_validation`; or with a `model` column, as from `backtest`. The cutoff
        is the last time whose value was known. Intervals are named as `lo_80` or `ETS-lo-80`, and
        quantiles as `q_0.9`.
    actuals
        The series, with the history before the cutoffs, as every job takes them. By default they
        are those in the forecasts' own column `y` or `actual`.
    models
        Models to replay at the same cutoffs.
    baseline
        What to beat: the name of a forecaster in the table, or a model. By default it is the
        simple rule with each series' lowest RMSE.
    cutoff, columns
        The column of cutoffs and the columns of point forecasts, if they are not plain.
    season_length
        For seasonal naive and MASE, if the dates do not show it.
    window
        The rules, the models and MASE see only this many rows before a cutoff.
    forecasts_sheet
        The sheet of an Excel file of forecasts. `sheet` is that of the actual values.
    threads, **options
        As for every job.

    Examples
    --------
    >>> import polars as pl, steadycast as sc
    >>> actuals = pl.DataFrame({"ds": [1, 2, 3, 4], "y": [10.0, 12.0, 11.0, 15.0]})
    >>> plan = pl.DataFrame({"ds": [3, 4], "cutoff": [2, 3], "plan": [12.0, 13.0]})
    >>> sc.evaluate(plan, actuals).scores.select("model", "mae").rows()
    [('plan', 1.5), ('naive', 2.5), ('drift', 3.25)]
    """
    if engine_of(forecasts):
        return distribute(evaluate, locals(), main_columns(levels_in(forecasts.columns)))
    if engine_of(actuals):
        raise InputError("Give forecasts as the same kind of frame as actuals.")
    check_options(options)
    seasonal = SeasonalNaive(season_length=season_length)
    if window is not None:
        check_count("window", window, 2)
    ours = [] if models is None else list(named(models).values())
    if baseline is not None and not isinstance(baseline, str):
        ours = list(with_baseline(named(ours), baseline)[0].values())
    panel = None if actuals is None else load_for(ours, actuals, **options)
    if panel is not None and is_path(actuals) and not is_path(forecasts):
        panel = replace(panel, library=library_of(forecasts), column_types={})
    sheet = options.get("sheet") if forecasts_sheet is None and actuals is None else forecasts_sheet
    past = read_past(forecasts, panel, cutoff, as_names(columns), options | {"sheet": sheet})
    windows = at_most(past.windows, window or len(past.windows.panel.values))
    panel, horizon = windows.panel, next(iter(past.forecasts.values())).point.shape[1]
    seasons = seasons_of([seasonal, *ours], panel)
    trial = Trial.blank(windows, horizon, past.readout, seasons, threads=threads)

    given = _apart_from_naive(past.forecasts, trial)
    taken = [*given, *trial.reserves]
    if isinstance(baseline, str):
        _check_baseline(baseline, given, known=[*taken, *named(ours, [NAIVE, *given])])
    entrants, rival = with_baseline(named(ours, [NAIVE, *given]), baseline, taken)
    # A table with its own naive has brought its baselines, as that of a backtest does.
    rules = () if NAIVE in given else tuple(trial.reserves)
    trial = replace(trial, forecasts=given, baseline=rival, shown=rules).joined_by(entrants)
    unscored = _unscored(trial, given)
    failed = panel.report_failures(unscored)
    result = Evaluation.of(trial.without(unscored), failed)
    inputs = (*files_in(forecasts), *files_in(actuals))
    notes = (*past.notes, *result.notes, *_short_of_a_season(result.trial, seasons))
    return replace(result, notes=notes, inputs=inputs)


def _check_baseline(name: str, given: dict[str, Forecasts], known: list[str]) -> None:
    if name in given and given[name].direction_only:
        raise InputError(f"The baseline {name} forecasts no values; choose one that does.")
    if name not in known and not names_a_model(name):
        raise InputError(
            f"baseline is {name!r}; give {quoted_list(dict.fromkeys(known), 'or')}, or a model to "
            f"replay: {names_on_offer()}."
        )


def _short_of_a_season(trial: Trial, seasons: Ints) -> list[str]:
    """Say if seasonal naive, which may be the baseline, had too little history to be itself."""
    windows = trial.windows
    short = ~full_season(windows, seasons) & (seasons[windows.series] > 1)
    if not (n := int((short & trial.comparable.any(axis=1)).sum())):
        return []
    return [
        f"At {n:,} of {count(len(windows), 'cutoff')} there is under a season of actual values, so "
        "seasonal-naive repeats the last one and is easy to beat; give the earlier history."
    ]


def _apart_from_naive(given: dict[str, Forecasts], trial: Trial) -> dict[str, Forecasts]:
    """Rename a forecaster that is called naive but does not repeat the last value."""
    if NAIVE not in given:
        return given
    if not (np.abs(given[NAIVE].point - trial.last) > NEGLIGIBLE * np.abs(trial.last)).any():
        return given
    other = free_name(f"{NAIVE}-2", list(given))
    return {other if name == NAIVE else name: each for name, each in given.items()}


def _unscored(trial: Trial, given: dict[str, Forecasts]) -> dict[int, str]:
    """Say why nothing could be scored in a series."""
    if not (reasons := trial.failures()):
        return reasons

    def without(cells: Bools, reason: Reason) -> dict[int, str]:
        lacking = run_sums(cells, trial.offsets).sum(axis=1) == 0
        return dict.fromkeys(trial.series[lacking].tolist(), reason)

    said = np.isfinite([each.point for each in given.values()])
    apart = f"{quoted_list(given)} have no time and cutoff in common"
    reasons |= without(np.logical_and.reduce(said), Reason(apart, "correct any mistyped name"))
    for name, cells in zip(given, said, strict=True):
        reason = Reason(f"{name} has no forecast of it", "leave that model out, or the series")
        reasons |= without(cells, reason)
    return reasons
