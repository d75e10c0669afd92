"""The tables of a stability check."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from steadycast.arrays import Ints, run_means, run_sums
from steadycast.checks.stability.drift import drift_test
from steadycast.checks.stability.measures import (
    across_series,
    measure,
    rank_models,
)
from steadycast.checks.stability.path import Path
from steadycast.core.panel import TIME, Panel
from steadycast.core.windows import Windows
from steadycast.evaluation.stacking import Part, stacked
from steadycast.evaluation.thresholds import SIGNIFICANCE
from steadycast.io.table import texts
from steadycast.models.model import Model

Paths = Mapping[str, Path]

SUMMARY = {
    "model": str,
    "settled_at": int | None,
    "structure_changes": int | None,
    **dict.fromkeys(["selection_consistency", "rank_consistency", "revision", "rmse"], float),
}


def ranking_table(panel: Panel, paths: Paths) -> pl.DataFrame:
    ranks, parts = rank_models(list(paths.values())), []
    for place, (name, path) in enumerate(paths.items()):
        own = {column: rows[place] for column, rows in ranks.items()}
        parts.append((path.series[path.finals], {"model": name, **own}))
    return stacked(panel, parts)


def drift_table(
    panel: Panel, models: Mapping[str, Model], paths: Paths, threads: int | None
) -> pl.DataFrame:
    parts = []
    for name, path in paths.items():
        whole = Windows.from_start(panel, path.series[path.finals], path.stops[path.finals])
        test = drift_test(models[name], whole, threads)._asdict()
        test[TIME], drifts = (
            test.pop("split"),
            pl.Series(test["p"], nan_to_null=True) <= SIGNIFICANCE,
        )
        parts.append((whole.series, {"model": name, "drifts": drifts, **test}))
    split = pl.when("drifts").then(pl.nth(-1)).alias(panel.time_name)
    return stacked(panel, parts).with_columns(split)


def across_table(paths: Paths) -> pl.DataFrame:
    rows = [{"model": name, **across_series(path)} for name, path in paths.items()]
    return pl.DataFrame(rows).fill_nan(None)


def summary_rows(path: Path) -> Part:
    return path.series[path.finals], measure(path)


def path_rows(path: Path) -> Part:
    """One row for each coefficient at each origin; a fit without any has one row of nulls."""
    absent = np.isnan(path.coefficients.values)
    origins, terms = np.nonzero(np.column_stack([~absent, absent.all(axis=1)]))
    values = np.column_stack([path.coefficients.values, np.full(len(absent), np.nan)])
    return _at(
        path,
        origins,
        structure=texts(path.structure)[origins],
        term=texts([*path.coefficients.names, None])[terms],
        value=values[origins, terms],
    )


def origin_rows(path: Path) -> Part:
    return _at(
        path,
        slice(None),
        structure=path.structure,
        distance=path.distance,
        forecast=path.forecast,
        revision=path.revision,
        error=path.actual - path.forecast,
    )


def weight_rows(path: Path) -> Part:
    """One row at each origin for each member that ever has weight in the series."""
    weights = np.nan_to_num(path.weights.values)
    origins, members = np.nonzero(path.spread(run_sums(weights, path.offsets) > 0))
    return _at(
        path, origins, member=texts(path.weights.names)[members], weight=weights[origins, members]
    )


def term_rows(path: Path) -> Part:
    """One row for each term that a series ever chose."""
    sizes = path.importances.values
    shares = run_means(1.0 * ~np.isnan(sizes), path.offsets)
    places, terms = ever = np.nonzero(shares)
    return path.series[path.finals][places], {
        "term": texts(path.importances.names)[terms],
        "share_chosen": shares[ever],
        "importance": sizes[path.finals][ever],
    }


def _at(path: Path, origins: Ints | slice, **columns: Any) -> Part:
    """Place rows at these origins. An origin's time is that of its last row."""
    place = {"n_train": (path.stops - path.starts)[origins], TIME: path.stops[origins] - 1}
    return path.series[origins], place | columns
