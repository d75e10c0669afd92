"""The settings that every model takes, and what a family tells the pipeline about itself."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import MISSING, dataclass, fields
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NoReturn

from steadycast.core.batch import Batch
from steadycast.core.limits import check_season_length
from steadycast.core.stored import Stored
from steadycast.errors import InputError
from steadycast.models.dynamics import Dynamics
from steadycast.models.stages.terms import Term
from steadycast.settings import check_choice

if TYPE_CHECKING:
    from steadycast.models.fit import Fit
    from steadycast.models.statsforecast import Aliased


@dataclass(frozen=True, kw_only=True, repr=False)
class Model(Stored, ABC):
    """Frozen settings of a model. Every family takes these.

    Parameters
    ----------
    season_length : number, tuple of numbers, "auto" or None
        None reads it from the dates, and is 1 without them. "auto" finds it in the values.
    transform : None, "log", "boxcox" or "auto"
        Fit on this scale. Forecasts come back in the data's units, as medians.
    robust : bool
        Find pulses and level shifts, and fit around them.
    terms : sequence of terms
        Regression columns that are made for you, such as `Fourier` or `Event`.
    lower, upper : float, optional
        Bounds that the forecasts and their intervals keep to.
    """

    name: ClassVar[str]  # as on the command line
    # Longer seasons, and any after the first, reach the family as Fourier terms.
    longest_season: ClassVar[float] = math.inf
    # Whether to model every cycle that the dates suggest, or only the shortest.
    every_cycle: ClassVar[bool] = True
    # "stage": the pipeline takes the regression out first. "family": `estimate` fits it too.
    # "features": the family reads the columns as they are, up to the origin. "none": it has no use.
    regressors_by: ClassVar[Literal["stage", "family", "features", "none"]] = "stage"
    # What transform="auto" asks of square roots and of logs, in units of -2 log L.
    transform_prices: ClassVar[tuple[float, float]] = (5.0, 20.0)
    # Whether intervals are widened by how the fit erred within its own window.
    calibrated: ClassVar[bool] = False
    # StatsForecast assigns to this unless it is set, and a frozen model would refuse.
    prediction_intervals: ClassVar[str] = "its own"

    season_length: float | tuple[float, ...] | Literal["auto"] | None = None
    transform: Literal["log", "boxcox", "auto"] | None = None
    robust: bool = False
    terms: Sequence[Term] = ()
    lower: float | None = None
    upper: float | None = None

    def __post_init__(self) -> None:
        if isinstance(self.season_length, list | tuple):
            for length in self.season_length or [0]:
                check_season_length(length)
            object.__setattr__(self, "season_length", tuple(sorted(set(self.season_length))))
        elif self.season_length not in (None, "auto"):
            check_season_length(self.season_length)
        check_choice("transform", self.transform, (None, "log", "boxcox", "auto"))
        check_choice("robust", self.robust, (False, True))
        terms = tuple(self.terms) if isinstance(self.terms, list | tuple) else (self.terms,)
        if not all(isinstance(term, Term) for term in terms):
            raise InputError(f"terms is {self.terms!r}; give a list such as [sc.Fourier(365.25)].")
        object.__setattr__(self, "terms", tuple(dict.fromkeys(terms)))
        for name, bound in (("lower", self.lower), ("upper", self.upper)):
            if bound is not None and (not isinstance(bound, Real) or math.isnan(bound)):
                raise InputError(f"{name} is {bound!r}; it must be a number.")
        if self.lower is not None and self.upper is not None and self.lower >= self.upper:
            raise InputError(f"lower is {self.lower}; it must be below upper, {self.upper}.")

    def __init_subclass__(cls) -> None:
        # Keeps `dataclass` from writing a repr that lists every default.
        cls.__repr__ = Model.__repr__  # type: ignore[method-assign]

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

    def fit(self, y: Any, X: Any = None) -> Fit:
        """Fit one series.

        Parameters
        ----------
        y : 1-D array or pandas Series
            The values, with NaN at gaps. A Series with dates gives the season length too.
        X : 2-D array, frame or dict of arrays, optional
            Regressors, one row per value. Unnamed columns are called x1, x2, ...

        Examples
        --------
        >>> import steadycast as sc
        >>> sc.Drift().fit([1.0, 2.0, 3.0]).forecast(2).point
        array([4., 5.])
        """
        from steadycast.models.fit import fit_one

        return fit_one(self, y, X)

    def aliased(self, alias: str) -> Aliased:
        """Return this model for `StatsForecast(models=[...])`, with `alias` as its column's name.

        Examples
        --------
        >>> import steadycast as sc
        >>> sc.Drift().aliased("line").forecast(y=[1.0, 2.0, 3.0], h=2)
        {'mean': array([4., 5.])}
        """
        from steadycast.models.statsforecast import Aliased

        return Aliased(self, alias)

    # What StatsForecast asks of a model that it is given directly.

    @property
    def alias(self) -> str:
        return repr(self)

    @property
    def uses_exog(self) -> bool:
        return self.regressors_by != "none" or bool(self.columns)

    def new(self) -> Aliased:
        return self.aliased(self.alias)

    def forecast(self, y: Any, h: int, level: Any = None, **arguments: Any) -> dict[str, Any]:
        return self.new().forecast(y, h, level=level, **arguments)

    def forward(self, *_: Any, **__: Any) -> NoReturn:
        # StatsForecast looks for this on the model, and calls it on what `fit` returns.
        raise InputError("A model holds no coefficients; call forward on what its fit returns.")
