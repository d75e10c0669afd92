"""The options that say how to read data. Every job takes them."""

from collections.abc import Sequence
from typing import Any, TypedDict

from steadycast.core.pool import Totals
from steadycast.core.time.intake import Survey
from steadycast.io.table import name_key


class DataOptions(TypedDict, total=False):
    """An option that is absent or None is inferred; `steadycast.read` describes each."""

    time: str | None
    target: str | Sequence[str] | None
    id: str | Sequence[str] | None
    regressors: str | Sequence[str] | None
    freq: str | int | None
    sheet: str | int | None
    encoding: str | None
    date_format: str | None
    decimal: str | None
    aggregate: str | None
    missing: str | None
    since: Any
    as_of: Any
    # What a cluster found over all partitions.
    survey: Survey | None
    labels: dict[str, list[str]] | None
    totals: Totals | None


AGGREGATES = ("sum", "mean", "median", "min", "max", "first", "last")
FROM_CLUSTERS = ("survey", "labels", "totals")
MISSING = ("zero", "gap")


def needs_survey(options: DataOptions) -> bool:
    """Tell whether the way one series is read can depend on the whole export."""
    return options.get("aggregate") is not None or options.get("missing") == "zero"


def as_names(names: str | Sequence[str] | None) -> list[str]:
    """Return one column name, several or none as a list without repeats."""
    if names is None:
        return []
    several = [names] if isinstance(names, str | int) else names
    return list(dict.fromkeys(str(name) for name in several))


def wanted_keys(options: DataOptions) -> set[str]:
    """Return the keys of the columns that the options name."""
    asked = (
        options.get("time"),
        options.get("target"),
        options.get("id"),
        options.get("regressors"),
    )
    return {name_key(name) for names in asked for name in as_names(names)}
