"""The door through which a per-series job hands a Dask or Spark frame to its integration."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

# By the package that a frame's class comes from. Nothing is imported to recognise one.
_INTEGRATIONS = {"dask": "steadycast.adapters.dask", "pyspark": "steadycast.adapters.spark"}


def engine_of(data: Any) -> str | None:
    """Return "dask" or "pyspark" for their frames, and None for anything else."""
    package = type(data).__module__.partition(".")[0]
    return package if package in _INTEGRATIONS else None


def distribute(job: str, arguments: Mapping[str, Any]) -> Any:
    """Return a job's main table as a lazy frame. `arguments` are the job's own, by name."""
    named = {**arguments, **arguments["options"]}
    del named["options"]
    data = named.pop("data")
    return import_module(_INTEGRATIONS[str(engine_of(data))]).run(job, data, named)
