"""The settings that every model takes, and what a family tells the pipeline about itself."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import MISSING, dataclass, fields
from numbers import Real
from typing import Any, ClassVar, Literal, TypeGuard

import numpy as np

from steadycast.arrays import Floats
from steadycast.core.batch import Batch
from steadycast.core.forecaster import Can
from steadycast.core.limits import check_season_length
from steadycast.core.stored import Stored
from steadycast.errors import InputError
from steadycast.models.dynamics import Dynamics
from steadycast.models.stages.transforms import Scale
from steadycast.models.terms import Term
from steadycast.settings import check_choice

# Longer seasons than this make rows dearer, and a piece should still end within a second.
_PLAIN_SEASON, _MOST_EFFORT = 12, 6


def _is_number(value: Any) -> TypeGuard[float]:
    return isinstance(value, Real) and not isinstance(value, bool) and not math.isnan(value)


@dataclass(frozen=True, kw_only=True, repr=False)
class Recipe(Stored, ABC):
    """Frozen settings of a model. Every family takes these.

    Parameters
    ----------
    season_length : number, tuple of numbers, "auto" or None
        None reads it from the dates, and is 1 without them. "auto" finds it in the values.
    transform : None, "log", "boxcox", "auto" or a number
        Fit on this scale; a number from 0 to 1 is a Box-Cox power. Forecasts come back in the
        data's units.
    robust : bool
        Find pulses and level shifts, and fit around them.
    calendar : bool
        Find the effects of recurring days, such as Christmas, Easter or the first of the month.
    curves : bool
        Let the effect of a regressor bend, where it clearly does.
    terms : sequence of terms
        Regression columns that are made for you, such as `Fourier` or `Event`.
    lower : number, "auto" or None
        A floor for the forecasts, their intervals and their paths. "auto" is 0 for a series that
        was never negative, unless its values show that zero is no limit.
    upper : number, "auto" or None
        A ceiling for them. "auto" is 100 for a share: values from 0 to 100, written with %.
    """

    name: ClassVar[str]  # as on the command line
    can: ClassVar[Can] = ~(Can.SEARCH | Can.ORDERS | Can.BASELINE)
    # Longer seasons, and any after the first, reach the family as Fourier terms.
    longest_season: ClassVar[float] = math.inf
    # Whether to model every cycle that the dates suggest, or only the shortest.
    every_cycle: ClassVar[bool] = True
    # Whether the family models them all itself, so that none becomes a Fourier term.
    nests_cycles: ClassVar[bool] = False
    # "stage": the pipeline takes the regression out first. "family": `estimate` fits it too.
    # "features": the family reads the columns as they are, up to the origin.
    # "own": it reads their future values too, through `Dynamics.given`. "none": it has no use.
    regressors_by: ClassVar[Literal["stage", "family", "features", "own", "none"]] = "stage"
    # What transform="auto" asks of square roots and of logs, in units of -2 log L.
    transform_prices: ClassVar[tuple[float, float]] = (5.0, 20.0)
    # Whether intervals are widened by how the fit erred within its own window.
    calibrated: ClassVar[bool] = False
    # Whether it forecasts a new product from its first value, where the data holds such.
    starts_at_once: ClassVar[bool] = False

    season_length: float | tuple[float, ...] | Literal["auto"] | None = None
    transform: Scale = None
    robust: bool = False
    calendar: bool = False
    curves: bool = False
    terms: Sequence[Term] = ()
    lower: float | Literal["auto"] | None = None
    upper: float | Literal["auto"] | None = None

    def __post_init__(self) -> None:
        if isinstance(self.season_length, list | tuple):
            for length in self.season_length or [0]:
                check_season_length(length)
            object.__setattr__(self, "season_length", tuple(sorted(set(self.season_length))))
        elif self.season_length not in (None, "auto"):
            check_season_length(self.season_length)
        self._check_transform()
        check_choice("robust", self.robust, (False, True))
        check_choice("curves", self.curves, (False, True))
        check_choice("calendar", self.calendar, (False, True))
        terms = tuple(self.terms) if isinstance(self.terms, list | tuple) else (self.terms,)
        if not all(isinstance(term, Term) for term in terms):
            raise InputError(f"terms is {self.terms!r}; give a list such as [sc.Fourier(365.25)].")
        object.__setattr__(self, "terms", tuple(dict.fromkeys(terms)))
        self._check_bounds()

    def _check_transform(self) -> None:
        if _is_number(self.transform) and 0 <= self.transform <= 1:
            object.__setattr__(self, "transform", float(self.transform) or "log")
        elif self.transform not in (None, "log", "boxcox", "auto"):
            raise InputError(
                f"transform is {self.transform!r}; choose from None, 'log', 'boxcox', 'auto', or "
                "a Box-Cox power from 0 to 1."
            )

    def _check_bounds(self) -> None:
        for name, bound in (("lower", self.lower), ("upper", self.upper)):
            if not (_is_number(bound) or bound in (None, "auto")):
                raise InputError(f"{name} is {bound!r}; it must be a number, 'auto' or None.")
        if _is_number(self.lower) and _is_number(self.upper) and self.lower >= self.upper:
            raise InputError(f"lower is {self.lower}; it must be below upper, {self.upper}.")

    def __init_subclass__(cls) -> None:
        # Keeps `dataclass` from writing a repr that lists every default.
        cls.__repr__ = Recipe.__repr__  # type: ignore[method-assign]

    def __repr__(self) -> str:
        changed = [
            f"{field.name}={getattr(self, field.name)!r}"
            for field in sorted(fields(self), key=lambda field: bool(field.kw_only))
            if field.default is MISSING or getattr(self, field.name) != field.default
        ]
        return f"{type(self).__name__}({', '.join(changed)})"

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns of the data that this model reads even if they are not named regressors."""
        return tuple(dict.fromkeys(name for term in self.terms for name in term.columns))

    @abstractmethod
    def estimate(self, batch: Batch, like: Dynamics | None = None) -> Dynamics:
        """Learn the dynamics of each window; with `like`, keep its structure."""

    def effort(self, seasons: Floats) -> Floats | float:
        """Return the cost of a row beside a plain series', given each window's longest season."""
        if self.regressors_by == "none":
            return 1.0
        if self.season_length not in (None, "auto"):
            seasons = np.max(self.season_length)
        return np.clip(seasons / _PLAIN_SEASON, 1, _MOST_EFFORT)
