"""The door through which a per-series job hands a Dask or Spark frame to its adapter."""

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


def distribute(
    job: Callable[..., Any] | str, arguments: Mapping[str, Any], columns: Columns | None = None
) -> Any:
    """Return a job's main table, which has these columns, as a lazy frame.

    `arguments` are the job's own, by name. Each partition calls `job(rows, **arguments)`, and
    takes the `table()` and `failed` of what it returns.
    """
    named = {**arguments, **arguments["options"]}
    del named["options"]
    data = named.pop("data")
    return import_module(_ADAPTERS[str(engine_of(data))]).run(job, columns, data, named)
