"""What a forecast was asked for, checked before any data is read."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from steadycast.core.limits import check_horizon, check_size
from steadycast.core.readout import LEVELS, Readout
from steadycast.errors import InputError
from steadycast.forecasting.spans import TOTALS
from steadycast.settings import check_choice

_MOST_STEPS_TOTALLED = 40_000  # over a year of quarter-hours; the paths of that many fill 0.4 GB
ALL = "all"  # in labels, for an id that a row of a hierarchy sums over

Groupings = tuple[tuple[str, ...], ...]


@dataclass(frozen=True)
class Request:
    """The arguments of `steadycast.forecast` that say nothing about the data or the model."""

    horizon: int
    readout: Readout
    future: Any = None
    total_by: str | None = None
    hierarchy: Groupings | None = None

    @classmethod
    def of(
        cls,
        horizon: int,
        level: Any = LEVELS,
        future: Any = None,
        quantiles: Any = None,
        point: Any = None,
        total_by: str | None = None,
        hierarchy: Any = None,
    ) -> Request:
        """Check the arguments as users give them."""
        readout = Readout.of(level, quantiles, point)
        check_choice("total_by", total_by, (None, *TOTALS))
        if hierarchy is not None and point == "median":
            raise InputError(
                "Medians do not add up, so a hierarchy's forecasts are means; leave out point= "
                "(--point), and ask for the quantile 0.5 instead."
            )
        horizon = check_horizon(horizon)
        if total_by:
            check_size(horizon, _MOST_STEPS_TOTALLED, "steps in a horizon with totals")
        if point is None and (total_by or hierarchy is not None):
            readout = readout._replace(point="mean")
        return cls(horizon, readout, future, total_by, check_groupings(hierarchy))


def check_groupings(hierarchy: Any) -> Groupings | None:
    """Return `hierarchy=` as tuples of names. A lone name is a grouping by that column."""
    if hierarchy is None:
        return None
    groupings = []
    for grouping in _listed(hierarchy):
        names = _listed(grouping)
        if not all(isinstance(name, str) for name in names):
            raise InputError(
                f"hierarchy is {hierarchy!r}; list groupings of the id columns, such as "
                '[["state"], ["state", "region"], ["purpose"]].'
            )
        groupings.append(names)
    return tuple(groupings)


def _listed(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, list | tuple) else (value,)
