"""The methods through which `StatsForecast(models=[...])` uses a model. They import none of it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NoReturn, Self

import numpy as np

from steadycast.arrays import Floats
from steadycast.errors import InputError
from steadycast.models.continuation import applied_to
from steadycast.models.fit import Fit
from steadycast.probability import normal_quantile

Levels = Sequence[float] | None
Ends = dict[float, Floats]


class StatsForecastMethods:
    """What StatsForecast asks of a model that it is given directly."""

    # StatsForecast assigns to this unless it is set, and a frozen model would refuse.
    prediction_intervals: ClassVar[str] = "its own"

    def aliased(self, alias: str) -> Aliased:
        """Return this model for `StatsForecast(models=[...])`, with `alias` as its column's name.

        Examples
        --------
        >>> import steadycast as sc
        >>> sc.Drift().aliased("line").forecast(y=[1.0, 2.0, 3.0], h=2)
        {'mean': array([4., 5.])}
        """
        return Aliased(self, alias)

    @property
    def alias(self) -> str:
        return repr(self)

    @property
    def uses_exog(self: Any) -> bool:
        return self.regressors_by != "none" or bool(self.columns)

    def new(self) -> Aliased:
        return self.aliased(self.alias)

    def forecast(self, y: Any, h: int, level: Any = None, **arguments: Any) -> dict[str, Any]:
        return self.new().forecast(y, h, level=level, **arguments)

    def forward(self, *_: Any, **__: Any) -> NoReturn:
        # StatsForecast looks for this on the model, and calls it on what `fit` returns.
        raise InputError("A model holds no coefficients; call forward on what its fit returns.")


@dataclass(repr=False, eq=False)
class Aliased:
    """A model under a name, which keeps its last fit as statsforecast's own models do."""

    model: Any  # a `Model`
    alias: str
    model_: Fit | None = None
    rows: int = 0  # that `fit` was given, with any leading blanks

    def __repr__(self) -> str:
        return self.alias

    @property
    def uses_exog(self) -> bool:
        return bool(self.model.uses_exog)

    def new(self) -> Aliased:
        return replace(self)

    def fit(self, y: Floats, X: Floats | None = None) -> Self:
        self.model_, self.rows = self.model.fit(y, self._used(X)), len(y)
        return self

    def predict(self, h: int, X: Floats | None = None, level: Levels = None) -> dict[str, Floats]:
        forecast = self._fit.forecast(h, self._used(X), level)
        return {"mean": forecast.point} | _ends("", forecast.lo, forecast.hi, level)

    def predict_in_sample(self, level: Levels = None) -> dict[str, Floats]:
        fitted, batch = self._fit.fitted.parametric, self._fit.batch
        run = self._fit.fitted.run(batch)
        centre = np.pad(run.one_step, (self.rows - len(batch.y), 0), constant_values=np.nan)
        sd = fitted.widening.apply(np.sqrt(fitted.dynamics.sigma2)[:, None], fitted.dynamics)

        def at(share: float) -> Floats:
            return run.parametric.in_units(centre + normal_quantile(share) * np.nan_to_num(sd))[0]

        lo, hi = ({x: at(0.5 + sign * x / 200) for x in level or ()} for sign in (-1, 1))
        return {"fitted": at(0.5)} | _ends("fitted-", lo, hi, level)

    def forecast(
        self,
        y: Floats,
        h: int,
        X: Floats | None = None,
        X_future: Floats | None = None,
        level: Levels = None,
        fitted: bool = False,
    ) -> dict[str, Floats]:
        return self.new().fit(y, X)._results(h, X_future, level, fitted)

    def forward(
        self,
        y: Floats,
        h: int,
        X: Floats | None = None,
        X_future: Floats | None = None,
        level: Levels = None,
        fitted: bool = False,
    ) -> dict[str, Floats]:
        """Forecast from these values with the coefficients of the last fit."""
        moved = replace(self, model_=applied_to(self._fit, y, self._used(X)), rows=len(y))
        return moved._results(h, X_future, level, fitted)

    @property
    def _fit(self) -> Fit:
        if self.model_ is None:
            raise InputError(f"{self.alias} has not been fitted; call fit first.")
        return self.model_

    def _used(self, X: Floats | None) -> Floats | None:
        """StatsForecast hands its regressors to every model in the list."""
        return X if self.uses_exog else None

    def _results(self, h: int, X: Any, level: Levels, fitted: bool) -> dict[str, Floats]:
        return self.predict(h, X, level) | (self.predict_in_sample(level) if fitted else {})


def _ends(prefix: str, lo: Ends, hi: Ends, level: Levels) -> dict[str, Floats]:
    """Name the intervals' ends, in statsforecast's order: the widest outermost."""
    levels = sorted(level or ())
    lows = {f"{prefix}lo-{x}": lo[x] for x in reversed(levels)}
    return lows | {f"{prefix}hi-{x}": hi[x] for x in levels}
