"""The tables of a backtest."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from steadycast.checks.backtest.trial import Trial, scored, scores_of
from steadycast.checks.backtest.variants import fitted_once, on_scale
from steadycast.core.panel import TIME
from steadycast.evaluation.comparison import compare
from steadycast.evaluation.revisions import revisions_of
from steadycast.evaluation.rules import NAIVE
from steadycast.evaluation.scores import (
    Scores,
    calls_of,
    pool,
    score_columns,
    tally,
)
from steadycast.evaluation.stacking import Part, stacked
from steadycast.io.table import texts

_ONCE = "fitted once"
_TASKS = {"raw": "rolling", "log": "rolling", _ONCE: "different: long horizon"}


def main_columns(levels: tuple[float, ...]) -> dict[str, type]:
    return {"model": str, **score_columns(levels)}


def scores_table(trial: Trial, scores: Mapping[str, Scores]) -> pl.DataFrame:
    """One row for each series and model, but for a rule that does not suit the series."""
    parts = [_part(trial, own, model=name) for name, own in scores.items()]
    return stacked(trial.panel, parts).filter(pl.col("n_forecasts") > 0)


def by_step_table(trial: Trial) -> pl.DataFrame:
    """One row for each series, model and step ahead at which anything was forecast."""
    steps = np.flatnonzero(trial.made.any(axis=0)).tolist()
    asked = [(name, slice(h, h + 1)) for name in trial.names for h in steps]
    rows = zip(asked, scored(trial, asked), strict=True)
    return stacked(
        trial.panel, [_part(trial, own, model=name, step=h.stop) for (name, h), own in rows]
    )


def variants_table(trial: Trial) -> pl.DataFrame:
    """One row for each series, model and variant. It replays the models again."""
    variants = {
        "raw": scores_of(on_scale(trial, None)),
        "log": scores_of(on_scale(trial, "log")),
        _ONCE: fitted_once(trial, trial.models),
    }
    parts = [
        _part(trial, scores[name], model=name, variant=variant)
        for name in trial.names
        if name in variants[_ONCE]
        for variant, scores in variants.items()
    ]
    return stacked(trial.panel, parts).with_columns(task=pl.col("variant").replace_strict(_TASKS))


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
        own = trial.of_series(trial.series[(groups == level).to_numpy()])
        tables.append(pooled_table(own, scores_of(own)).select(pl.lit(level).alias("level"), "*"))
    return pl.concat(tables)


def baselines_table(trial: Trial) -> pl.DataFrame:
    """One row for each series: what `vs_baseline_p` is tested against."""
    columns = {"baseline": texts(trial.best.names), "rmse": trial.best.rmse}
    return trial.panel.table(trial.series, columns)


def revisions_table(trial: Trial) -> pl.DataFrame:
    """One row for each series and forecaster of values."""
    found = revisions_of(trial).items()
    return stacked(trial.panel, [(trial.series, {"model": name, **own}) for name, own in found])


def forecasts_table(trial: Trial) -> pl.DataFrame:
    """One row for each series, model, origin and step ahead at which every model has a forecast."""
    made, parts = trial.made, []
    origins, ahead = np.nonzero(made)
    series = trial.windows.series[origins]
    shared = {
        "cutoff": trial.panel.calendar.times(series, trial.windows.stops[origins] - 1),
        "step": ahead + 1,
        TIME: trial.positions[made],
        "actual": trial.actual[made],
    }
    for name, each in trial.forecasts.items():
        columns = {"model": name, **shared, "forecast": each.values[made]}
        columns |= {key: trial.column(name, key)[made] for key in trial.readout.probabilities}
        if any(other.direction_only for other in trial.forecasts.values()):
            columns["call"] = calls_of(trial, name)[made].astype(np.int64)
        parts.append((series, columns))
    return stacked(trial.panel, parts)


def _part(trial: Trial, scores: Scores, **labels: Any) -> Part:
    columns = score_columns(trial.levels).items()
    return trial.series, labels | {name: scores[name].astype(kind) for name, kind in columns}
