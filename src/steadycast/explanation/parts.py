"""Additive parts of forecasts or of past values, and their way back to the data's units."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from steadycast.arrays import Floats, Ints
from steadycast.models.run import Run
from steadycast.models.stages.transforms import Transform

COMPONENTS = ("trend", "seasonal", "transitory", "irregular", "base", "regressors")
# What a reader must be told about a window's parts: the fields of an array of flags.
FLAGS = [
    (kind, bool)
    for kind in ("regrouped", "unsplit", "partless", "news", "shifts", "imprecise", "approximate")
]
# Over a shorter stretch of the transformed scale, a secant would lose its digits.
_SHORTEST_SECANT = 1e-7


class Regressor(NamedTuple):
    """The key of one regressor's contribution."""

    name: str


class Parts(dict[Any, Any]):
    """An array over some rows for each component and `Regressor`; NaN where a model lacks it.

    Shocks are held as level "shifts" and "pulses".
    """

    def __missing__(self, key: str | Regressor) -> Any:
        if key == "regressors":
            return sum_known(self.contributions.values())
        return sum_known([self["shifts"], self["pulses"]]) if key == "shocks" else np.nan

    def __add__(self, other: dict[Any, Any]) -> Parts:
        shared = {key: sum_known([self[key], other[key]]) for key in other if key in self}
        return Parts(self | other | shared)

    def __mul__(self, factors: Floats) -> Parts:
        return Parts({key: values * factors for key, values in self.items()})

    @property
    def contributions(self) -> dict[str, Floats]:
        return {key.name: values for key, values in self.items() if isinstance(key, Regressor)}

    def total(self) -> Floats:
        return sum_known([0.0, *self.values()])

    def in_units(self, transform: Transform, windows: Ints) -> Parts:
        """Leave the transformed scale, so that the parts still add up.

        The trend becomes the series as it would be with trend and base alone, and level shifts
        move that. The other parts share what is left, in proportion to their transformed sizes.
        """
        if not transform.applied.any():
            return self
        transform = transform.take(windows)
        steady = sum_known([0.0, self["trend"], self["base"]])
        anchor = sum_known([steady, self["shifts"]])
        trend, level = transform.inverse(steady), transform.inverse(anchor)
        stretch = self.total() - anchor
        stretch = np.where(abs(stretch) > _SHORTEST_SECANT, stretch, _SHORTEST_SECANT)
        slope = (transform.inverse(anchor + stretch) - level) / stretch
        scaled = self * np.where(transform.applied, slope, 1.0)
        scaled["trend"] = np.where(transform.applied, trend, self["trend"])
        for name, values in (("shifts", level - trend), ("base", np.zeros_like(trend))):
            scaled[name] = np.where(transform.applied & ~np.isnan(self[name]), values, self[name])
        return scaled


def sum_known(arrays: Iterable[Any]) -> Any:
    """Add up in order, taking NaN as nothing unless all are."""

    def add(a: Floats, b: Floats) -> Floats:
        return np.where(np.isnan(a), b, np.where(np.isnan(b), a, a + b))

    return reduce(add, list(arrays) or [np.nan])


def windows_of(run: Run, ahead: bool) -> Ints:
    """Return the window of each forecast `ahead`, or else of each row of the history."""
    return np.arange(len(run.batch)).repeat(run.horizon if ahead else run.batch.lengths)
