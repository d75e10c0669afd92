"""The door through which a per-series job hands a Dask or Spark frame to its adapter."""

import inspect
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any

# A job's main table after the ids, in order. A type is `float`, `str`, `bool`, `int` or
# `int | None`; the key `core.panel.TIME` stands for the data's own time column, whatever its value.
Columns = Mapping[str, Any]

# By the package that a frame's class comes from. Nothing is imported to recognise one.
_ADAPTERS = {"dask": "steadycast.adapters.dask", "pyspark": "steadycast.adapters.spark"}


def engine_of(data: Any) -> str | None:
    """Return "dask" or "pyspark" for their frames, and None for anything else."""
    package = type(data).__module__.partition(".")[0]
    return package if package in _ADAPTERS else None


def distribute(job: Callable[..., Any], arguments: Mapping[str, Any], columns: Columns) -> Any:
    """Return a job's main table, which has these columns, as a frame of its first argument's kind.

    `arguments` are the job's own, by name. Each partition calls the job with its own rows in place
    of the distributed frames, and takes the `table()` and `failed` of what it returns.
    """
    named = {**arguments, **arguments["options"]}
    del named["options"]
    first = next(iter(inspect.signature(job).parameters))
    return import_module(_ADAPTERS[str(engine_of(named[first]))]).run(job, named, columns)
