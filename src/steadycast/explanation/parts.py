"""Additive parts of the rows of a batch, and their way back to the data's units."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from steadycast.arrays import Bools, Floats, Ints
from steadycast.models.stages.transforms import Transform

COMPONENTS = ("trend", "seasonal", "transitory", "irregular", "base", "regressors")
# Over a shorter stretch of the transformed scale, a secant has fewer digits than the tangent.
_SHORTEST_SECANT = 1e-7


@dataclass(frozen=True)
class Parts:
    """Values for each of some rows, by name. A part is NaN, or absent, where a model lacks it.

    The regressors' part is held as their separate contributions, and the shocks' as level
    "shifts" and "pulses".
    """

    windows: Ints  # of each row
    components: dict[str, Floats] = field(default_factory=dict)
    contributions: dict[str, Floats] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Floats:
        lacking = np.full(len(self.windows), np.nan)
        if name == "shocks":
            return add_known(self["shifts"], self["pulses"])
        if name != "regressors":
            return self.components.get(name, lacking)
        for values in self.contributions.values():
            lacking = add_known(lacking, values)
        return lacking

    def __add__(self, other: Parts) -> Parts:
        return Parts(
            self.windows,
            _merge(self.components, other.components),
            _merge(self.contributions, other.contributions),
        )

    def plus(self, **components: Floats) -> Parts:
        """Return these parts with more added to some components."""
        return self + Parts(self.windows, components)

    def times(self, factors: Floats) -> Parts:
        """Multiply every part by a factor for each row."""
        return Parts(
            self.windows,
            {name: values * factors for name, values in self.components.items()},
            {name: values * factors for name, values in self.contributions.items()},
        )

    def total(self) -> Floats:
        total = np.zeros(len(self.windows))
        for values in (*self.components.values(), *self.contributions.values()):
            total = add_known(total, values)
        return total

    def only(self, kept: Bools) -> Parts:
        """Return the parts of these windows."""
        rows = kept[self.windows]
        return Parts(
            np.cumsum(kept)[self.windows[rows]] - 1,
            {name: values[rows] for name, values in self.components.items()},
            {name: values[rows] for name, values in self.contributions.items()},
        )

    def in_units(self, transform: Transform) -> Parts:
        """Leave the transformed scale, so that the parts still add up.

        The trend becomes the series as it would be with trend and base alone, and level shifts
        move that. The other parts share what is left, in proportion to their transformed sizes.
        """
        if not transform.applied.any():
            return self
        transform = transform.take(self.windows)
        bent, whole = transform.applied, self.total()
        steady = np.nan_to_num(add_known(self["trend"], self["base"]))
        anchor, trend = add_known(steady, self["shifts"]), transform.inverse(steady)
        level, stretch = transform.inverse(anchor), whole - anchor
        room = 1 + transform.power * anchor
        slope = np.divide(level, room, out=np.zeros_like(level), where=room > 0)
        rise = transform.inverse(whole) - level
        np.divide(rise, stretch, out=slope, where=np.abs(stretch) > _SHORTEST_SECANT)
        scaled = self.times(np.where(bent, slope, 1.0))
        scaled.components["trend"] = np.where(bent, trend, self["trend"])
        shifts, base = self["shifts"], self["base"]
        scaled.components["shifts"] = np.where(bent & ~np.isnan(shifts), level - trend, shifts)
        scaled.components["base"] = np.where(bent & ~np.isnan(base), 0.0, base)
        return scaled


def add_known(a: Floats, b: Floats) -> Floats:
    """Add, taking NaN as nothing unless both are."""
    return np.where(np.isnan(a), b, np.where(np.isnan(b), a, a + b))


def _merge(a: dict[str, Floats], b: dict[str, Floats]) -> dict[str, Floats]:
    return a | b | {name: add_known(a[name], b[name]) for name in a if name in b}
