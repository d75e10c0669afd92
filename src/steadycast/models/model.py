"""The base class of every model: a recipe that can be fitted."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from steadycast.arrays import Floats
from steadycast.core.batch import Batch
from steadycast.models.fit import Fit, fit_one
from steadycast.models.fitted import Fitted
from steadycast.models.pipeline import fit_batch
from steadycast.models.recipe import Recipe
from steadycast.models.statsforecast import StatsForecastMethods
from steadycast.models.terms import Term


@dataclass(frozen=True, kw_only=True, repr=False)
class Model(StatsForecastMethods, Recipe):
    """A forecaster with frozen settings. `Recipe` describes those that every family takes."""

    def learn(self, batch: Batch, like: Fitted | None = None) -> Fitted:
        """Fit each window on its own rows alone; with `like`, keep the structure found there."""
        return fit_batch(self, batch, like.parametric if like else None)

    def learn_for(self, batch: Batch, future: Floats) -> Fitted:
        """Do as `learn` does, for a forecast with these (windows, horizon, columns) regressors.

        A model that has to run while it learns can then keep that run, and spare the next.
        """
        return self.learn(batch)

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
        return fit_one(self, self.learn, y, X)

    @property
    def parametric(self) -> Model:
        """The model whose orders and coefficients a fit shows: itself, or one member of a blend."""
        return self

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader should know of the forecasts that it has made."""
        return ()

    @property
    def faults(self) -> tuple[str, ...]:
        """How its forecasts have failed so far. Only outside code fails after it is fitted."""
        return ()

    # The variants that a check may ask for, of a model that declares `Can.VARIANTS`.

    def on_scale(self, transform: Literal["log"] | None) -> Self:
        return replace(self, transform=transform)

    def around_shocks(self, robust: bool = True) -> Self:
        return replace(self, robust=robust)

    def with_terms(self, *terms: Term) -> Self:
        return replace(self, terms=(*self.terms, *terms))
