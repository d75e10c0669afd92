"""The tables of a backtest."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from steadycast.checks.backtest.plan import NAIVE
from steadycast.checks.backtest.trial import Trial
from steadycast.checks.backtest.variants import fitted_once, on_scale
from steadycast.core.panel import TIME
from steadycast.evaluation.scores import Scores, calls_of, pool, score
from steadycast.evaluation.stacking import stacked
from steadycast.io.table import texts

_ONCE = "fitted once"
_TASKS = {"raw": "rolling", "log": "rolling", _ONCE: "different: long horizon"}


def scores_table(trial: Trial, scores: Mapping[str, Scores]) -> pl.DataFrame:
    """One row for each series and model."""
    return _stacked(trial, {"model": list(scores)}, list(scores.values()))


def by_step_table(trial: Trial) -> pl.DataFrame:
    """One row for each series, model and step ahead."""
    pairs = [(name, step) for name in trial.forecasts for step in range(1, trial.horizon + 1)]
    keys = dict(zip(("model", "step"), zip(*pairs, strict=True), strict=True))
    return _stacked(trial, keys, [score(trial, name, slice(h - 1, h)) for name, h in pairs])


def variants_table(trial: Trial) -> pl.DataFrame:
    """One row for each series, model and variant. It replays the models again."""

    def scored(variant: Trial) -> dict[str, Scores]:
        return {name: score(variant, name) for name in trial.models}

    variants = {
        "raw": scored(on_scale(trial, None)),
        "log": scored(on_scale(trial, "log")),
        _ONCE: fitted_once(trial, trial.models),
    }
    pairs = [(name, variant) for name in trial.models for variant in variants]
    keys = dict(zip(("model", "variant"), zip(*pairs, strict=True), strict=True))
    table = _stacked(trial, keys, [variants[variant][name] for name, variant in pairs])
    return table.with_columns(task=pl.col("variant").replace_strict(_TASKS))


def pooled_table(scores: Mapping[str, Scores]) -> pl.DataFrame:
    """One row for each model."""
    rows = [{"model": name} | pool(each, scores[NAIVE]) for name, each in scores.items()]
    return pl.DataFrame(rows).fill_nan(None).with_columns(pl.col("^n_.*$").cast(pl.Int64))


def forecasts_table(trial: Trial) -> pl.DataFrame:
    """One row for each series, model, origin and step ahead at which every model has a forecast."""
    panel, names = trial.panel, list(trial.forecasts)
    origins, ahead = np.nonzero(trial.made)
    # The models' rows are made one after another, and then put series by series.
    order = np.argsort(np.tile(trial.windows.series[origins], len(names)), kind="stable")
    models, cells = np.divmod(order, len(origins))
    series, stops = trial.windows.series[origins[cells]], trial.windows.stops[origins[cells]]

    def column(matrices: list[np.ndarray]) -> np.ndarray:
        return np.concatenate([matrix[trial.made] for matrix in matrices])[order]

    every = trial.forecasts.values()
    columns = {
        "model": texts(names).gather(models),
        "cutoff": panel.calendar.times(series, stops - 1),
        "step": ahead[cells] + 1,
        TIME: stops + ahead[cells],
        "actual": trial.actual[trial.made][cells],
        "forecast": column([f.point * np.nan if f.direction_only else f.point for f in every]),
    }
    for key in trial.readout.probabilities:
        columns[key] = column([trial.column(name, key) for name in names])
    if any(f.direction_only for f in every):
        columns["call"] = column([calls_of(trial, name) for name in names]).astype(np.int64)
    return panel.table(series, columns)


def _stacked(trial: Trial, keys: Mapping[str, Sequence[Any]], rows: list[Scores]) -> pl.DataFrame:
    """Give each series one row for each of these scores, under its entry of the `keys`."""
    parts = [{name: row[name] for name in row if name != "n_tested"} for row in rows]
    table = stacked(trial.panel, [trial.series] * len(rows), keys, parts)
    return table.cast({"n_forecasts": pl.Int64, "n_calls": pl.Int64})
