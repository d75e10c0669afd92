"""Any steadycast model as an sktime forecaster."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sktime.forecasting.base import BaseForecaster, ForecastingHorizon

from steadycast.arrays import Ints
from steadycast.errors import InputError
from steadycast.models.choice import chosen
from steadycast.models.continuation import applied_to
from steadycast.models.fit import Fit
from steadycast.models.fitted import Run
from steadycast.models.model import Model


class SteadycastForecaster(BaseForecaster):
    """An sktime forecaster that fits a steadycast model.

    Parameters
    ----------
    model : optional
        `Blend()` by default. Its season comes from the index unless it states one.

    Attributes
    ----------
    fit_ : Fit
        What `model.fit` returned.

    Examples
    --------
    >>> import pandas as pd, steadycast as sc
    >>> from steadycast.integrations.sktime import SteadycastForecaster
    >>> forecaster = SteadycastForecaster(sc.Drift()).fit(pd.Series([1.0, 2.0, 3.0]))
    >>> forecaster.predict([1, 3]).to_dict()
    {3: 4.0, 5: 6.0}
    """

    _tags: ClassVar = {
        "authors": "steadycast",
        "maintainers": "steadycast",
        "requires-fh-in-fit": False,
        "capability:categorical_in_X": False,
        "capability:missing_values": True,
        "capability:non_contiguous_X": False,
        "capability:pred_int": True,
        "capability:pred_int:insample": False,
        "capability:update": True,
    }

    def __init__(self, model: Model | None = None) -> None:
        self.model = model
        super().__init__()
        self.set_tags(**{"capability:exogenous": chosen(model).uses_exog})

    def _fit(self, y: pd.Series, X: pd.DataFrame | None, fh: Any) -> Self:
        self._values, self._regressors = y, X if chosen(self.model).uses_exog else None
        self._estimate()
        return self

    def _update(
        self, y: pd.Series, X: pd.DataFrame | None = None, update_params: bool = True
    ) -> Self:
        self._values = y.combine_first(self._values).rename(self._values.name)
        if X is not None and self._regressors is not None:
            self._regressors = X.combine_first(self._regressors)[self._regressors.columns]
        if update_params:
            self._estimate()
        return self

    def _estimate(self) -> None:
        y, X = self._history()
        self.fit_, self._first_time = chosen(self.model).fit(y, X), y.index[:1]

    def _history(self) -> tuple[pd.Series, pd.DataFrame | None]:
        """Return a row for each period from the first value to the cutoff."""
        first = self._steps(self._values.dropna().index[:1]).min(initial=0)
        times = self._times(np.arange(first, 1))
        if len(stray := self._values.dropna().loc[: times[-1]].index.difference(times)):
            raise InputError(f"{stray[0]} is off the index's frequency; resample the series.")
        return self._values.reindex(times), self._at(self._regressors, times)

    @property
    def _clock(self) -> Any:
        """The zone in which the periods are regular, or None if the times have no zone.

        sktime miscounts across a clock change, so it is shown only that zone's plain times.
        """
        index = self._values.index
        if getattr(index, "tz", None) is None:
            return None
        wall = index.tz_localize(None)
        return index.tz if (wall - wall.normalize()).nunique() == 1 else "UTC"

    def _plain(self, times: pd.Index) -> pd.Index:
        if (clock := self._clock) is None:
            return times
        return times.tz_convert(clock).tz_localize(None)

    @property
    def _origin(self) -> pd.Index:
        if self._clock is None:
            return self.cutoff
        return pd.DatetimeIndex(self._plain(self.cutoff), freq=self.cutoff.freq)

    def _steps(self, times: pd.Index) -> Ints:
        horizon = ForecastingHorizon(self._plain(times), is_relative=False, freq=self._origin)
        return np.asarray(horizon.to_relative(self._origin).to_numpy(), dtype=np.int64)

    def _times(self, steps: Ints) -> pd.Index:
        times = ForecastingHorizon(steps, freq=self._origin).to_absolute_index(self._origin)
        if (clock := self._clock) is None:
            return times
        first = np.ones(len(times), dtype=bool)  # of an hour that comes twice
        return times.tz_localize(clock, first, "shift_forward").tz_convert(self.cutoff.tz)

    def _asked(self, fh: ForecastingHorizon) -> tuple[Ints, pd.Index]:
        """Return the steps from the cutoff that are asked for, and their times."""
        if fh.is_relative:
            return fh.to_numpy(), self._times(fh.to_numpy())
        return self._steps(fh.to_pandas()), fh.to_pandas()

    def _at(self, X: pd.DataFrame | None, times: pd.Index) -> pd.DataFrame | None:
        if X is None or self._regressors is None:
            return None
        return X[self._regressors.columns].reindex(times).rename(columns=str)

    def _current(self) -> Fit:
        """Return the fit on the values up to the cutoff, which an update may have moved."""
        y, X = self._history()
        return applied_to(self.fit_, y, X, start=1 - len(y) - self._steps(self._first_time)[0])

    def _ahead(self, fit: Fit, steps: Ints, X: pd.DataFrame | None) -> Run:
        horizon = int(steps.max())
        return fit.run(horizon, self._at(X, self._times(np.arange(1, horizon + 1))))

    def _predict(self, fh: ForecastingHorizon, X: pd.DataFrame | None) -> pd.Series:
        fit, (steps, times) = self._current(), self._asked(fh)
        path = fit.fitted.run(fit.batch).predicted
        places = len(path) - 1 + steps
        if steps.max() > 0:
            path = np.concatenate([path, self._ahead(fit, steps, X).point[0]])
        values = np.where(places >= 0, path[np.maximum(places, 0)], np.nan)
        return pd.Series(values, times, name=self._values.name)

    def _predict_quantiles(
        self, fh: ForecastingHorizon, X: pd.DataFrame | None, alpha: list[float]
    ) -> pd.DataFrame:
        steps, times = self._asked(fh)
        forecast = self._ahead(self._current(), steps, X).distribution
        return pd.DataFrame(
            forecast.quantiles(alpha)[0, steps - 1],
            index=times,
            columns=self._get_columns("predict_quantiles", alpha=alpha),
        )

    @classmethod
    def get_test_params(cls, parameter_set: str = "default") -> list[dict[str, Any]]:
        """Return the settings that sktime's `check_estimator` tries."""
        from steadycast.models.families.auto_arima import AutoARIMA

        return [{}, {"model": AutoARIMA(max_p=1, max_q=1)}]
