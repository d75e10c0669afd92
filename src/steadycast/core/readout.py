"""Which numbers to read from a forecast, and the names of their columns."""

from __future__ import annotations

from collections.abc import Collection
from numbers import Real
from typing import Any, NamedTuple

from steadycast.arrays import Floats
from steadycast.core.distribution import Distribution, Point, ends_of_interval
from steadycast.errors import InputError
from steadycast.settings import check_choice, check_levels

LEVELS = (80, 95)  # of the intervals, unless others are asked for


class Readout(NamedTuple):
    """A point, central intervals and quantiles."""

    levels: tuple[float, ...] = ()
    quantiles: tuple[float, ...] = ()
    point: Point | None = None

    @classmethod
    def of(cls, level: Any = None, quantiles: Any = None, point: Any = None) -> Readout:
        """Check the arguments as users give them."""
        check_choice("point", point, (None, "mean", "median"))
        if quantiles is None:
            quantiles = []
        elif isinstance(quantiles, str) or not isinstance(quantiles, Collection):
            quantiles = [quantiles]
        for value in quantiles:
            if not isinstance(value, Real) or not 0 < float(value) < 1:
                raise InputError(
                    f"quantiles holds {value!r}; give shares between 0 and 1, such as 0.95."
                )
        # Rounded, so that 0.1 + 0.2 names the column q_0.3.
        shares = {float(f"{float(value):.12g}") for value in quantiles}
        return cls(check_levels(level), tuple(sorted(shares)), point)

    @property
    def probabilities(self) -> dict[str, float]:
        """The probability of each column after the point."""
        shares = {}
        for level in self.levels:
            shares[f"lo_{level}"], shares[f"hi_{level}"] = ends_of_interval(level)
        return shares | {f"q_{share}": share for share in self.quantiles}

    @property
    def names(self) -> list[str]:
        return ["forecast", *self.probabilities]

    def columns(self, forecast: Distribution) -> dict[str, Floats]:
        """Return the (windows, horizon) columns by name."""
        quantiles = forecast.quantiles(list(self.probabilities.values())).transpose(2, 0, 1)
        return dict(zip(self.names, [forecast.point(self.point), *quantiles], strict=True))
