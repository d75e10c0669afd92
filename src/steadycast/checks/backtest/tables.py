"""The tables of a backtest."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from steadycast.checks.backtest.trial import Trial
from steadycast.checks.backtest.variants import fitted_once, on_scale
from steadycast.core.panel import TIME
from steadycast.evaluation.comparison import compare
from steadycast.evaluation.revisions import revisions_of
from steadycast.evaluation.rules import NAIVE
from steadycast.evaluation.scores import (
    EVERY_STEP,
    Scores,
    calls_of,
    pool,
    score,
    score_columns,
    tally,
)
from steadycast.evaluation.stacking import stacked
from steadycast.io.table import texts

_ONCE = "fitted once"
_TASKS = {"raw": "rolling", "log": "rolling", _ONCE: "different: long horizon"}


def main_columns(levels: tuple[float, ...]) -> dict[str, type]:
    return {"model": str, **score_columns(levels)}


def scores_of(trial: Trial) -> dict[str, Scores]:
    """Score each forecaster over all steps."""
    rows = _scored(trial, [(name, EVERY_STEP) for name in trial.names])
    return dict(zip(trial.names, rows, strict=True))


def _scored(trial: Trial, asked: Sequence[tuple[str, slice]]) -> list[Scores]:
    """Score each forecaster over the steps beside its name."""
    pieces = trial.map(
        lambda own: [score(own, name, steps, own.best.point) for name, steps in asked],
        trial.threads,
    )
    return [
        {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
        for parts in zip(*pieces, strict=True)
    ]


def scores_table(trial: Trial, scores: Mapping[str, Scores]) -> pl.DataFrame:
    """One row for each series and model, but for a rule that does not suit the series."""
    table = _stacked(trial, {"model": list(scores)}, list(scores.values()))
    return table.filter(pl.col("n_forecasts") > 0)


def by_step_table(trial: Trial) -> pl.DataFrame:
    """One row for each series, model and step ahead at which anything was forecast."""
    steps = (np.flatnonzero(trial.made.any(axis=0)) + 1).tolist()
    pairs = [(name, step) for name in trial.names for step in steps]
    keys = dict(zip(("model", "step"), zip(*pairs, strict=True), strict=True))
    rows = _scored(trial, [(name, slice(h - 1, h)) for name, h in pairs])
    return _stacked(trial, keys, rows)


def variants_table(trial: Trial) -> pl.DataFrame:
    """One row for each series, model and variant. It replays the models again."""
    variants = {
        "raw": scores_of(on_scale(trial, None)),
        "log": scores_of(on_scale(trial, "log")),
        _ONCE: fitted_once(trial, trial.models),
    }
    names = [name for name in trial.names if name in variants[_ONCE]]
    pairs = [(name, variant) for name in names for variant in variants]
    keys = dict(zip(("model", "variant"), zip(*pairs, strict=True), strict=True))
    table = _stacked(trial, keys, [variants[variant][name] for name, variant in pairs])
    return table.with_columns(task=pl.col("variant").replace_strict(_TASKS))


def pooled_table(trial: Trial, scores: Mapping[str, Scores]) -> pl.DataFrame:
    """One row for each model."""
    rows = []
    for name, own in scores.items():
        ratios = compare(trial, name, [NAIVE]).ratio
        rows.append({"model": name} | pool(own) | tally(ratios, own["vs_naive_p"]))
    return pl.DataFrame(rows).fill_nan(None).with_columns(pl.col("^n_.*$").cast(pl.Int64))


def levels_table(trial: Trial, groups: pl.Series) -> pl.DataFrame:
    """One row for each level of a hierarchy and each model."""
    tables = []
    for level in groups.unique(maintain_order=True):
        own = trial.take(np.flatnonzero(trial.spread((groups == level).to_numpy())))
        tables.append(pooled_table(own, scores_of(own)).select(pl.lit(level).alias("level"), "*"))
    return pl.concat(tables)


def baselines_table(trial: Trial) -> pl.DataFrame:
    """One row for each series: what `vs_baseline_p` is tested against."""
    columns = {"baseline": texts(trial.best.names), "rmse": trial.best.rmse}
    return trial.panel.table(trial.series, columns)


def revisions_table(trial: Trial) -> pl.DataFrame:
    """One row for each series and forecaster of values."""
    found = revisions_of(trial)
    return stacked(trial.panel, [trial.series] * len(found), {"model": [*found]}, [*found.values()])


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

    every = [trial[name] for name in names]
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
    columns = score_columns(trial.levels)
    parts: list[Scores] = [
        {name: row[name].astype(kind) for name, kind in columns.items()} for row in rows
    ]
    return stacked(trial.panel, [trial.series] * len(rows), keys, parts)
