"""The tables of a fit, made piece by piece."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from steadycast.arrays import Ints
from steadycast.core.batch import Batch
from steadycast.core.panel import TIME, Panel
from steadycast.io.table import texts
from steadycast.models.arima.dynamics import ArimaDynamics
from steadycast.models.blend.blended import borrowed_by
from steadycast.models.fitted import Fitted
from steadycast.models.inference import infer
from steadycast.models.pool.peers import is_new
from steadycast.models.stages.shocks import KIND_NAMES

SUMMARY_COLUMNS = {
    **dict.fromkeys(("model", "structure", "transform"), str),
    **dict.fromkeys("pdqPDQ", int | None),
    "season_length": float,
    "n": int,
    **dict.fromkeys(("sigma2", "loglik", "aic", "aicc", "bic"), float),
    "n_shocks": int,
    "dropped": str,
    "lower": float,
    "new": bool,
    "peers": str,
}


class TableRows(NamedTuple):
    """Some rows of a table: the series of each, and the other columns."""

    series: Ints
    columns: Mapping[str, Any]


def join_rows(panel: Panel, pieces: Iterable[TableRows]) -> pl.DataFrame:
    """Make one table of the rows of several pieces."""
    series, columns = zip(*pieces, strict=True)
    joined = {name: np.concatenate([piece[name] for piece in columns]) for name in columns[0]}
    words = {name: texts(v).replace("", None) for name, v in joined.items() if v.dtype.kind in "OU"}
    return panel.table(np.concatenate(series), joined | words)


def summary_rows(fitted: Fitted, batch: Batch) -> TableRows:
    """One row for each fitted series."""
    orders = dict.fromkeys("pdqPDQ", np.full(len(batch), np.nan))
    if isinstance(dynamics := fitted.parametric.dynamics, ArimaDynamics):
        (p, q, seasonal_p, seasonal_q, _), (d, seasonal_d, _) = dynamics.orders.T, dynamics.forms.T
        orders = {"p": p, "d": d, "q": q, "P": seasonal_p, "D": seasonal_d, "Q": seasonal_q}
    dropped, borrowed = np.full(len(batch), "", dtype=object), borrowed_by(fitted)
    for name, where in fitted.dropped().items():
        dropped[where] += np.where(dropped[where] == "", name, f", {name}").astype(object)
    columns = {
        "model": np.full(len(batch), fitted.model.name),
        "structure": np.array(fitted.structure(), dtype=object),
        "transform": np.array(fitted.transform.labels(), dtype=object),
        **orders,
        "season_length": np.maximum(fitted.cycles[:, 0], 1),
        "n": batch.observed,
        **fitted.parametric.criteria(),
        "n_shocks": np.count_nonzero(fitted.shocks.kinds, axis=1),
        "dropped": dropped,
        "lower": fitted.lower(batch),
        "new": is_new(batch),
        "peers": borrowed.named(batch) if borrowed else np.full(len(batch), ""),
    }
    return TableRows(batch.series[fitted.ok], {k: v[fitted.ok] for k, v in columns.items()})


def coefficient_rows(fitted: Fitted, batch: Batch) -> TableRows:
    """One row for each coefficient of each series, and for each regressor that was left out."""
    found = infer(fitted, batch)
    scales = np.array([label or "units" for label in fitted.transform.labels()], dtype=object)
    columns = found.columns() | {"scale": scales[found.windows], "left_out": found.left_out}
    first, *others = (name for name, _, _ in fitted.weighted_members())
    owners = dict.fromkeys(fitted.design.names, "")
    for term in fitted.coefficients().keys() - owners.keys():
        owners[term] = next((name for name in others if term.startswith(f"{name}.")), first)
    columns["member"] = np.array([owners[term] for term in found.term], dtype=object)
    columns["pooled"] = np.where(np.isin(found.term, fitted.design.regressors), 0.0, np.nan)
    windows = found.windows
    if borrowed := borrowed_by(fitted):
        lent, more = borrowed.slope_columns()
        order = np.argsort(np.append(windows, lent), kind="stable")
        windows = np.append(windows, lent)[order]
        columns = {name: np.append(values, more[name])[order] for name, values in columns.items()}
    return TableRows(batch.series[windows], columns)


def weight_rows(fitted: Fitted, batch: Batch) -> TableRows:
    """One row for each member that has a say in a series' forecast."""
    names, weights, losses = map(np.array, zip(*fitted.weighted_members(batch), strict=True))
    windows, members = np.nonzero(((weights > 0) | (losses >= 0)).T & fitted.ok[:, None])
    columns = {
        "member": names.astype(object)[members],
        "weight": weights[members, windows],
        "loss": losses[members, windows],
    }
    return TableRows(batch.series[windows], columns)


def residual_rows(fitted: Fitted, batch: Batch) -> TableRows:
    """One row for each period of each series."""
    run, ok = fitted.run(batch), batch.spread(fitted.ok)
    columns = {
        TIME: batch.positions,
        "actual": batch.y,
        "fitted": np.where(np.isnan(run.batch.y) & (batch.y == 0), 0.0, run.predicted),  # if closed
        "residual": run.residuals,
    }
    return TableRows(batch.spread(batch.series)[ok], {k: v[ok] for k, v in columns.items()})


def shock_rows(fitted: Fitted, batch: Batch) -> TableRows:
    """One row for each shock, with its size in the data's units at its own date."""
    shocks = fitted.shocks
    windows, _ = events = np.nonzero((shocks.kinds > 0) & fitted.ok[:, None])
    rows = batch.offsets[windows] + shocks.positions[events] - batch.starts[windows]
    transformed = fitted.transform.forward(batch)[rows]
    without = fitted.transform.take(windows).inverse(transformed - shocks.sizes[events])
    columns = {
        TIME: shocks.positions[events],
        "kind": KIND_NAMES[shocks.kinds[events]],
        "size": batch.y[rows] - without,
    }
    return TableRows(batch.series[windows], columns)
