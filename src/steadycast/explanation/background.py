"""The regressors' ordinary values, against which their contributions are measured."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from steadycast.arrays import Floats, Ints, offsets_of, ranges, run_means
from steadycast.core.batch import Batch
from steadycast.core.panel import Panel, as_floats
from steadycast.errors import InputError
from steadycast.io.labels import with_indicators
from steadycast.io.matching import in_series, series_of
from steadycast.io.parsing.numbers import parse_numbers
from steadycast.io.source import is_array, is_path, naming, open_table, read_ids
from steadycast.models.stages.design import Design


@dataclass(frozen=True)
class Background:
    """Rows of the panel's regressors: one run of them for each series, or one run for all."""

    values: Floats
    offsets: Ints

    def moments(self, design: Design, batch: Batch, correlated: bool) -> tuple[Floats, Floats]:
        """Return `moments` of the design's columns for each window.

        Terms take the rows as consecutive periods, after a stretch at the first row's values.
        """
        shared = len(self.offsets) == 2
        windows = np.arange(1 if shared else len(batch))
        runs = windows if shared else batch.series
        lead = max([1, *(term.reach for term in design.terms)])
        starts, lengths = self.offsets[runs], np.diff(self.offsets)[runs] + lead
        steps = ranges(np.full(len(runs), -lead), lengths)
        x = self.values[np.repeat(starts, lengths) + steps.clip(0)]
        rows = replace(batch.take(windows), y=np.zeros(len(x)), x=x, offsets=offsets_of(lengths))
        columns = design.take(windows).columns(rows)
        columns[steps < 0] = np.nan
        mean, covariance = moments(columns, rows.offsets, correlated)
        every = np.zeros(len(batch), dtype=np.int64) if shared else windows
        return mean[every], covariance[every]


def moments(columns: Floats, offsets: Ints, correlated: bool) -> tuple[Floats, Floats]:
    """Return each run's means and, if `correlated`, covariances, over its complete rows."""
    lengths = np.diff(offsets)
    columns = np.where(np.isnan(columns).any(axis=1, keepdims=True), np.nan, columns)
    # Measured from a value of its own, a constant column has exactly that mean and no variance.
    anchor = np.fmax.reduceat(columns, offsets[:-1])
    mean = anchor + run_means(columns - anchor.repeat(lengths, axis=0), offsets)
    if not correlated:
        return mean, np.zeros((len(mean), 0, 0))
    centred = columns - mean.repeat(lengths, axis=0)
    products = [run_means(centred * column[:, None], offsets) for column in centred.T]
    return mean, np.nan_to_num(np.stack(products, axis=1))


def load_background(panel: Panel, data: Any) -> Background:
    """Read a background: a path or frame, matched by name and any ids, or an array."""
    if not panel.regressor_names:
        raise InputError(
            "A background was given, but no regressor was named; name each with regressors= "
            "(--regressor)."
        )
    if getattr(data, "ndim", None) == 1 and hasattr(data, "keys"):  # a pandas Series
        data = _by_label(panel, data)
    with naming(data, "background"):
        values, owners = _from_array(panel, data) if is_array(data) else _from_table(panel, data)
        complete = np.isfinite(values).all(axis=1)
        if not complete.any():
            raise InputError("No row holds a finite value of every regressor.")
        if owners is None:
            return Background(values[complete], np.array([0, complete.sum()]))
        rows = np.flatnonzero(complete & (owners >= 0))
        counts = np.bincount(owners[rows], minlength=len(panel))
        if len(lacking := np.flatnonzero((counts == 0) & (panel.lengths > 0))):
            raise InputError(
                f"No row holds every regressor{in_series(panel, int(lacking[0]))}; give rows for "
                "each series, or leave out the id to use the same rows for all."
            )
    return Background(values[rows[np.argsort(owners[rows], kind="stable")]], offsets_of(counts))


def _by_label(panel: Panel, series: Any) -> Any:
    """Read a Series labelled by regressor, such as `frame.mean()`, as one row; else as values."""
    labelled = any(name in panel.regressor_names for name in series.index)
    return series.to_frame().T.infer_objects() if labelled else series.to_numpy()


def _from_array(panel: Panel, data: Any) -> tuple[Floats, None]:
    values, width = as_floats(data, "It"), len(panel.regressor_names)
    if values.ndim == 1:
        values = values[:, None] if width == 1 else values[None]
    if values.ndim != 2 or values.shape[1] != width:
        raise InputError(f"An array needs one column for each of the {width} regressors.")
    return values, None


def _from_table(panel: Panel, data: Any) -> tuple[Floats, Ints | None]:
    if not is_path(data) and np.isscalar(data):
        raise InputError(f"It is {data!r}; give a table with rows of the regressors' values.")
    options: Any = panel.options
    table = with_indicators(open_table(data, options), panel.labels)
    names = [table.require(name, "regressor") for name in panel.regressor_names]
    values = np.column_stack([parse_numbers(table, n, options.get("decimal"))[0] for n in names])
    if not any(table.find(name) for name in panel.id_names):
        return values, None
    ids = [table.require(name, "id") for name in panel.id_names]
    return values, series_of(panel, read_ids(table, ids))
