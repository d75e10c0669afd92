"""The tables of a stability check."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from steadycast.arrays import Ints, run_means, run_sums
from steadycast.checks.stability.drift import DriftTest
from steadycast.checks.stability.measures import COUNTS, Measures, across_series, rank_models
from steadycast.checks.stability.path import Path
from steadycast.core.panel import TIME, Panel
from steadycast.evaluation.significance import SIGNIFICANCE
from steadycast.evaluation.stacking import stacked
from steadycast.io.table import texts

Paths = Mapping[str, Path]

SUMMARY = {
    "model": str,
    "settled_at": int | None,
    "structure_changes": int | None,
    **dict.fromkeys(["selection_consistency", "rank_consistency", "revision", "rmse"], float),
}


def _by_model(panel: Panel, paths: Paths, parts: Sequence[Mapping[str, Any]]) -> pl.DataFrame:
    series = [path.series[path.finals] for path in paths.values()]
    return stacked(panel, series, {"model": list(paths)}, parts)


def summary_table(panel: Panel, paths: Paths, measures: list[Measures]) -> pl.DataFrame:
    return _by_model(panel, paths, measures).with_columns(COUNTS)


def ranking_table(panel: Panel, paths: Paths, measures: list[Measures]) -> pl.DataFrame:
    ranks = rank_models(list(paths.values()), measures)
    parts = [{name: rows[i] for name, rows in ranks.items()} for i in range(len(paths))]
    return _by_model(panel, paths, parts)


def drift_table(panel: Panel, paths: Paths, drifts: list[DriftTest]) -> pl.DataFrame:
    parts = [
        {
            "drifts": pl.Series(each.p, nan_to_null=True) <= SIGNIFICANCE,
            "drift": each.drift,
            "usual": each.usual,
            "p": each.p,
            "n_copies": each.n_copies,
            TIME: each.split,
        }
        for each in drifts
    ]
    split = pl.when("drifts").then(pl.nth(-1)).alias(panel.time_name)
    return _by_model(panel, paths, parts).with_columns(split)


def _at(path: Path, origins: Ints | slice) -> dict[str, Any]:
    """Return the columns that place an origin. Its time is that of its last row."""
    return {
        "n_train": (path.stops - path.starts)[origins],
        TIME: path.stops[origins] - 1,
        "structure": texts(path.structure)[origins],
    }


def path_table(
    panel: Panel, paths: Iterable[Path], labels: Mapping[str, list[Any]]
) -> pl.DataFrame:
    """One row for each coefficient at each origin; a fit without any has one row of nulls."""
    series, parts = [], []
    for path in paths:
        absent = np.isnan(path.coefficients.values)
        origins, terms = np.nonzero(np.column_stack([~absent, absent.all(axis=1)]))
        values = np.column_stack([path.coefficients.values, np.full(len(absent), np.nan)])
        names = texts([*path.coefficients.names, None]).gather(terms)
        series.append(path.series[origins])
        parts.append(_at(path, origins) | {"term": names, "value": values[origins, terms]})
    return stacked(panel, series, labels, parts)


def origins_table(panel: Panel, paths: Paths) -> pl.DataFrame:
    parts = [
        _at(path, slice(None))
        | {
            "distance": path.distance,
            "forecast": path.forecast,
            "revision": path.revision,
            "error": path.actual - path.forecast,
        }
        for path in paths.values()
    ]
    return stacked(panel, [path.series for path in paths.values()], {"model": list(paths)}, parts)


def weights_table(panel: Panel, paths: Paths) -> pl.DataFrame:
    """One row at each origin for each member that ever has weight in the series."""
    series, parts = [], []
    for path in paths.values():
        weights = np.nan_to_num(path.weights.values)
        origins, members = np.nonzero(path.spread(run_sums(weights, path.offsets) > 0))
        names, place = texts(path.weights.names).gather(members), _at(path, origins)
        del place["structure"]
        series.append(path.series[origins])
        parts.append(place | {"member": names, "weight": weights[origins, members]})
    return stacked(panel, series, {"model": list(paths)}, parts)


def across_table(paths: Paths) -> pl.DataFrame:
    rows = [{"model": name, **across_series(path)} for name, path in paths.items()]
    return pl.DataFrame(rows).fill_nan(None)


def terms_table(panel: Panel, paths: Paths) -> pl.DataFrame:
    """One row for each term that a series ever chose."""
    series, parts = [], []
    for path in paths.values():
        sizes = path.importances.values
        shares = run_means(1.0 * ~np.isnan(sizes), path.offsets)
        places, terms = ever = np.nonzero(shares)
        series.append(path.series[path.finals][places])
        parts.append(
            {
                "term": texts(path.importances.names).gather(terms),
                "share_chosen": shares[ever],
                "importance": sizes[path.finals][ever],
            }
        )
    return stacked(panel, series, {"model": list(paths)}, parts)
