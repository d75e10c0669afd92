"""Per-series jobs on a Dask frame."""

import ctypes
import os
import platform
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import cloudpickle
import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
from dask.dataframe.utils import clear_known_categories

from steadycast.adapters.partition import ERROR, PART, Task
from steadycast.adapters.spreading import fit_parcel, replay_on
from steadycast.distributed import Columns
from steadycast.errors import InputError

# Series fall into partitions by chance, so a few for each thread even out the work.
_PARTITIONS_PER_THREAD = 2
_TEXT = pd.StringDtype("pyarrow")
# glibc's settings, its default for the second, and the most that it would raise that to by itself.
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _USUAL_MMAP, _LARGEST_MMAP = -1, -3, 128 << 10, 32 << 20


def run(job: Callable[..., Any], arguments: Mapping[str, Any], columns: Columns) -> dd.DataFrame:
    """Return the job's main table, with the failed series as its `failures`."""
    task, frames = Task.plan(job, arguments, columns, _schema_of)
    data, *companions = map(_flat, frames)
    ids, rows = task.roles.ids, data[task.roles.columns]
    if companions:
        rows = _stacked(rows, companions, task)
    both = _joined(task, rows) if task.joins_series else _apart(task, rows)

    given = {name: data.dtypes[name] for name in [*ids, task.roles.time]}
    if task.joins_series:  # A sum's ids are null.
        given |= {name: _nullable(given[name]) for name in ids}
    types = {field.name: _dtype(field, given.get(field.name)) for field in task.main}
    table = _picked(both, types, failed=False)
    table.failures = _picked(both, {name: types[name] for name in ids} | {ERROR: _TEXT}, True)
    return table


def _apart(task: Task, rows: dd.DataFrame) -> dd.DataFrame:
    """Run the task on each partition of whole series, lazily."""
    if ids := task.roles.ids:
        # A shuffle ties each partition to a worker, so every thread should get as many.
        threads = max(_cluster_threads(), 1)
        count = threads * max(-(-rows.npartitions // threads), _PARTITIONS_PER_THREAD)
        rows = rows.shuffle(ids, npartitions=count, ignore_index=True)
    else:
        rows = rows.repartition(npartitions=1)
    # Dask hands a frame of one partition to each partition of another.
    settled: list[dd.DataFrame] = []
    note = _note(b"").head(0)
    for step in task.passes:
        looks = rows.map_partitions(partial(_look, task, step), *settled, meta=note)
        settle = partial(_settle, task, step)
        settled = [looks.repartition(npartitions=1).map_partitions(settle, meta=note)]
    meta = _in_pandas(task.schema.empty_table())
    return rows.map_partitions(partial(_apply, task), *settled, meta=meta)


def _joined(task: Task, rows: dd.DataFrame) -> dd.DataFrame:
    """Run the task here and now on all the rows, with its fits on the cluster."""

    def run_all(parcels: list[bytes]) -> list[bytes]:
        return list(dask.compute(*map(dask.delayed(fit_parcel), parcels)))

    tasks = _PARTITIONS_PER_THREAD * max(_cluster_threads(), 1)
    table = task(_in_arrow(rows.compute()), fit_all=replay_on(run_all, tasks, cloudpickle.dumps))
    return dd.from_pandas(_in_pandas(table), npartitions=rows.npartitions)


def _flat(frame: Any) -> dd.DataFrame:
    """Return a frame with any named index as a column, and text for its columns' names."""
    if isinstance(frame, dd.Series):
        frame = frame.to_frame("y" if frame.name is None else frame.name)
    if frame.index.name is not None and frame.index.name not in frame.columns:
        frame = frame.reset_index()
    renamed = {name: str(name) for name in frame.columns if not isinstance(name, str)}
    return frame.rename(columns=renamed) if renamed else frame


def _schema_of(frame: Any, argument: str) -> pa.Schema:
    if not isinstance(frame, dd.DataFrame | dd.Series):
        raise InputError(f"{argument} is a {type(frame).__name__}; give a Dask DataFrame.")
    return pa.schema((name, _arrow_type(kind)) for name, kind in _flat(frame).dtypes.items())


def _arrow_type(kind: Any) -> pa.DataType:
    """Return Arrow's type for a column, or null if it has none. Objects are taken for text."""
    if isinstance(kind, pd.CategoricalDtype):
        return pa.dictionary(pa.int32(), _arrow_type(kind.categories.dtype))
    if kind == "O":
        return pa.string()
    try:
        return pa.array(pd.Series([], dtype=kind)).type
    except (pa.ArrowException, TypeError):
        return pa.null()


def _stacked(rows: dd.DataFrame, frames: list[dd.DataFrame], task: Task) -> dd.DataFrame:
    parts = [rows] + [
        frame[list(companion.names)].rename(columns=companion.names)
        for frame, companion in zip(frames, task.companions, strict=True)
    ]
    # Ids must be of one type to be sent to the same partition, and categories may differ.
    ids = {name: rows.dtypes[name] for name in task.roles.ids}
    for name, kind in ids.items():
        if isinstance(kind, pd.CategoricalDtype):
            ids[name] = kind.categories.dtype if parts[1][name].dtype.kind in "iu" else _TEXT
    for place, part in enumerate(parts):
        types = {name: _nullable(kind) for name, kind in part.dtypes.items()}
        parts[place] = part.astype(types | ids).assign(**{PART: place})
    return dd.concat(parts)


def _nullable(kind: Any) -> Any:
    """Return a type like this one that keeps its values exactly beside nulls."""
    if isinstance(kind, np.dtype) and kind.kind in "iub":
        return pd.array(np.empty(0, kind)).dtype
    return kind


def _cluster_threads() -> int:
    """Count the threads of the current client's workers, or else this machine's."""
    from dask.system import CPU_COUNT

    with suppress(ImportError, ValueError):  # There is no client.
        from distributed import get_client

        return sum(get_client().nthreads().values())
    return CPU_COUNT


def _note(content: bytes) -> pd.DataFrame:
    """Wrap what a pass has seen or settled as a frame of one cell."""
    return _in_pandas(pa.table({"note": [content]}))


def _content(note: pd.DataFrame | None) -> bytes | None:
    return None if note is None else note["note"].iloc[0]


def _look(task: Task, step: str, rows: pd.DataFrame, settled: Any = None) -> pd.DataFrame:
    return _note(task.look(step, _in_arrow(rows), _content(settled)))


def _settle(task: Task, step: str, looks: pd.DataFrame) -> pd.DataFrame:
    return _note(task.settle(step, looks["note"].tolist()))


def _apply(task: Task, rows: pd.DataFrame, settled: Any = None) -> pd.DataFrame:
    with _reusing_memory():
        return _in_pandas(task(_in_arrow(rows), _content(settled)))


@contextmanager
def _reusing_memory() -> Iterator[None]:
    """Dask has its workers give back each freed array at once, which slows fitting by a fifth."""
    eager = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    if not eager.isdecimal() or platform.libc_ver()[0] != "glibc":
        yield
        return
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_MMAP_THRESHOLD, _LARGEST_MMAP)
    mallopt(_TRIM_THRESHOLD, 2 * _LARGEST_MMAP)
    try:
        yield
    finally:
        mallopt(_MMAP_THRESHOLD, _USUAL_MMAP)
        mallopt(_TRIM_THRESHOLD, int(eager))


def _in_arrow(rows: pd.DataFrame) -> pa.Table:
    return pa.Table.from_pandas(rows, preserve_index=False, nthreads=1)


def _in_pandas(table: pa.Table) -> pd.DataFrame:
    return table.to_pandas(types_mapper=pd.ArrowDtype, use_threads=False)


def _dtype(field: pa.Field, given: Any) -> Any:
    """Return a column's type: that of the caller's own ids and times, or else a plain one."""
    if isinstance(given, pd.CategoricalDtype) and not pa.types.is_temporal(field.type):
        return "category"
    if field.type in (pa.string(), pa.large_string()):
        return _TEXT if given is None else given
    if given is not None and not pd.api.types.is_string_dtype(given):
        return given
    if pa.types.is_integer(field.type) and field.nullable and given is None:
        return "float64"  # as pandas holds whole numbers with gaps
    return field.type.to_pandas_dtype()


def _picked(both: dd.DataFrame, types: dict[str, Any], failed: bool) -> dd.DataFrame:
    pick = partial(_pick, types=types, failed=failed)
    return both.map_partitions(pick, meta=clear_known_categories(pick(both._meta)))


def _pick(rows: pd.DataFrame, types: dict[str, Any], failed: bool) -> pd.DataFrame:
    rows = rows.loc[rows[ERROR].notna() == failed, list(types)]
    table = _in_arrow(rows)
    texts = dict.fromkeys([pa.string(), pa.large_string()], _TEXT)
    return table.to_pandas(ignore_metadata=True, types_mapper=texts.get).astype(types)
