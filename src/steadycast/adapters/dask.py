"""Per-series jobs on a Dask frame."""

import ctypes
import os
import platform
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import dask.dataframe as dd
import pandas as pd
import pyarrow as pa
from dask.dataframe.utils import clear_known_categories, meta_nonempty

from steadycast.adapters.partition import ERROR, IS_FUTURE, Task
from steadycast.distributed import Columns, engine_of
from steadycast.errors import InputError

# Series fall into partitions by chance, so a few for each thread even out the work.
_PARTITIONS_PER_THREAD = 2
_TEXT = pd.StringDtype("pyarrow")
# glibc's settings, its default for the second, and the most that it would raise that to by itself.
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _USUAL_MMAP, _LARGEST_MMAP = -1, -3, 128 << 10, 32 << 20


def run(job: Any, columns: Columns | None, data: Any, arguments: Mapping[str, Any]) -> dd.DataFrame:
    """Return the job's main table, with the failed series as its `failures`. Both are lazy."""
    data = _flat(data, "data")
    schema = pa.Schema.from_pandas(_sample(data), preserve_index=False)
    task = Task.plan(job, columns, schema, arguments)
    ids, rows = task.roles.ids, data[task.roles.columns]
    if engine_of(future := arguments.get("future")):
        rows = _with_future(rows, _flat(future, "future"), task)
    if ids:
        # A shuffle ties each partition to a worker, so every thread should get as many.
        threads = max(_cluster_threads(), 1)
        count = threads * max(-(-data.npartitions // threads), _PARTITIONS_PER_THREAD)
        rows = rows.shuffle(ids, npartitions=count, ignore_index=True)
    else:
        rows = rows.repartition(npartitions=1)
    both = rows.map_partitions(partial(_apply, task), meta=_in_pandas(task.schema.empty_table()))

    given = {name: data.dtypes[name] for name in [*ids, task.roles.time]}
    types = {field.name: _dtype(field, given.get(field.name)) for field in task.main}
    table = _picked(both, types, failed=False)
    table.failures = _picked(both, {name: types[name] for name in ids} | {ERROR: _TEXT}, True)
    return table


def _flat(frame: Any, name: str) -> dd.DataFrame:
    """Return a frame with any named index as a column."""
    if isinstance(frame, dd.Series):
        frame = frame.to_frame("y" if frame.name is None else frame.name)
    if not isinstance(frame, dd.DataFrame):
        raise InputError(f"{name} is a {type(frame).__name__}; give a Dask DataFrame.")
    is_named = frame.index.name is not None and frame.index.name not in frame.columns
    return frame.reset_index() if is_named else frame


def _sample(frame: dd.DataFrame) -> pd.DataFrame:
    """Return made-up rows of the frame's types. Python objects are taken for text."""
    sample = meta_nonempty(frame._meta)
    return sample.astype({name: _TEXT for name, kind in sample.dtypes.items() if kind == "O"})


def _with_future(rows: dd.DataFrame, future: dd.DataFrame, task: Task) -> dd.DataFrame:
    names = task.future_columns(list(future.columns))
    future = future[list(names)].rename(columns=names)
    # Ids must be of one type to be sent to the same partition, and categories may differ.
    types = {name: rows.dtypes[name] for name in [*task.roles.ids, task.roles.time]}
    for name, kind in types.items():
        if isinstance(kind, pd.CategoricalDtype):
            types[name] = kind.categories.dtype if future[name].dtype.kind in "iu" else _TEXT
    parts = (rows, False), (future, True)
    return dd.concat([part.astype(types).assign(**{IS_FUTURE: flag}) for part, flag in parts])


def _cluster_threads() -> int:
    """Count the threads of the current client's workers, or else this machine's."""
    from dask.system import CPU_COUNT

    with suppress(ImportError, ValueError):  # There is no client.
        from distributed import get_client

        return sum(get_client().nthreads().values())
    return CPU_COUNT


def _apply(task: Task, rows: pd.DataFrame) -> pd.DataFrame:
    with _reusing_memory():
        return _in_pandas(task(pa.Table.from_pandas(rows, preserve_index=False, nthreads=1)))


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
    table = pa.Table.from_pandas(rows, preserve_index=False, nthreads=1)
    texts = dict.fromkeys([pa.string(), pa.large_string()], _TEXT)
    return table.to_pandas(ignore_metadata=True, types_mapper=texts.get).astype(types)
