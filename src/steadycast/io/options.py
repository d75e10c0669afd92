"""The options that say how to read data. Every job takes them."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from steadycast.core.pool import Totals
from steadycast.core.time.frequency import Frequency, parse_frequency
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


def frequency_of(options: DataOptions) -> Frequency | None:
    return None if (freq := options.get("freq")) is None else parse_frequency(freq)


def remembered(options: DataOptions, *names: str) -> dict[str, Any]:
    """Return `freq` as text, and those of these options that are given, for a panel to keep."""
    freq = options.get("freq")
    kept = {name: value for name, value in options.items() if name in names}
    return kept | {"freq": None if freq is None else str(getattr(freq, "freqstr", freq))}


def as_names(names: str | Sequence[str] | None) -> list[str]:
    """Return one column name, several or none as a list without repeats."""
    if names is None:
        return []
    several = [names] if isinstance(names, str | int) else names
    return list(dict.fromkeys(str(name) for name in several))


def wanted_keys(options: Mapping[str, Any]) -> set[str]:
    """Return the keys of the columns that the options name."""
    roles = ("time", "target", "id", "regressors")
    return {name_key(name) for role in roles for name in as_names(options.get(role))}
