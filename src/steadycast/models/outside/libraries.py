"""Models of statsforecast and sktime, taken as they are. Neither library is imported here."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from steadycast.core.time import units
from steadycast.models.outside.exchange import ENDS, LEVELS, Question, around_the_point
from steadycast.models.outside.model import Outside

_COLUMNS = [*(f"lo-{x}" for x in reversed(LEVELS)), *(f"hi-{x}" for x in LEVELS)]
_PERIODS = {"weekly": "W", "business days": "B", "monthly": "M", "quarterly": "Q", "yearly": "Y"}


def from_library(model: Any) -> Outside | None:
    """Wrap a model of statsforecast or a forecaster of sktime; return None for anything else."""
    homes = {kind.__module__ for kind in type(model).__mro__}
    if any(home.startswith("statsforecast.") for home in homes) and hasattr(model, "uses_exog"):
        return StatsForecastModel(model)
    if any(home.startswith("sktime.forecasting.base") for home in homes) and hasattr(model, "fit"):
        return SktimeForecaster(model)
    return None


@dataclass(frozen=True)
class StatsForecastModel(Outside):
    """A model of statsforecast, with its own settings and under its alias."""

    model: Any

    @property
    def name(self) -> str:  # type: ignore[override]
        return str(self.model)

    @property
    def regressors_by(self) -> str:  # type: ignore[override]
        # MSTL hands the regressors on, and AutoMFLES uses them, though neither says so.
        model = getattr(self.model, "trend_forecaster", self.model)
        return "stage" if model.uses_exog or type(model).__name__ == "AutoMFLES" else "none"

    @cached_property
    def _asked_for(self) -> dict[str, Any]:
        takes_level = "level" in inspect.signature(self.model.forecast).parameters
        return {"level": LEVELS} if takes_level else {}

    def predict(self, questions: Sequence[Question]) -> list[Any]:
        (question,) = questions
        y, regressors = self.without_gaps(question.y), question.X
        try:
            columns = self.model.forecast(
                y=y, h=question.horizon, X=regressors, X_future=question.X_future, **self._asked_for
            )
        except Exception as error:
            # Only this error tells that a model has no intervals of its own.
            if "`prediction_intervals`" not in str(error) or not self._asked_for:
                raise
            self._asked_for.clear()
            return self.predict(questions)
        if _COLUMNS[0] not in columns:
            return [columns["mean"]]
        return [around_the_point(columns["mean"], [columns[name] for name in _COLUMNS])]


@dataclass(frozen=True)
class SktimeForecaster(Outside):
    """A forecaster of sktime, of which each window gets a clone."""

    forecaster: Any

    @property
    def name(self) -> str:  # type: ignore[override]
        return type(self.forecaster).__name__

    @property
    def regressors_by(self) -> str:  # type: ignore[override]
        return "stage" if self._has("exogenous") else "none"

    def _has(self, capability: str) -> bool:
        return bool(self.forecaster.get_tag(f"capability:{capability}", False, raise_error=False))

    def predict(self, questions: Sequence[Question]) -> list[Any]:
        import pandas as pd

        # sktime counts business days by pandas' periods, which warn at every step.
        warnings.filterwarnings("ignore", r"Period.*\bB(Day)?\b", FutureWarning)
        (question,) = questions
        rows, index = len(question.y), self._index(question)
        values = question.y if self._has("missing_values") else self.without_gaps(question.y)
        past = future = None
        if question.x.shape[1]:
            regressors = pd.DataFrame(question.x, index, copy=True).add_prefix("x")
            past, future = regressors.iloc[:rows], regressors.iloc[rows:]
        y = pd.Series(values, index[:rows], copy=True)
        fitted = self.forecaster.clone().fit(y, X=past, fh=np.arange(1, question.horizon + 1))
        point = fitted.predict(X=future).to_numpy()
        if not fitted.get_tag("capability:pred_int"):
            return [point]
        ends = fitted.predict_quantiles(X=future, alpha=ENDS).to_numpy()
        return [around_the_point(point, ends.T)]

    def _index(self, question: Question) -> Any:
        """Index the rows and the steps ahead by period or at even steps, as sktime needs."""
        import pandas as pd

        times, batch = question.times, question.batch
        if not times.dtype.is_temporal():
            return pd.RangeIndex(len(times))
        dates = pd.DatetimeIndex(times.to_numpy().astype("datetime64[us]"))
        frequency = batch.calendar.frequency(batch.series[question.window])
        unit, step, anchor = frequency
        if frequency.name in _PERIODS or unit == units.MONTHS:
            return dates.to_period(_PERIODS.get(frequency.name, f"{step}M"))
        if (unit, anchor) == (units.DAYS, units.EVERY_DAY):
            return pd.date_range(dates[0], periods=len(dates), freq=f"{step}D")
        if unit in (units.ELAPSED, units.CLOCK):
            # sktime miscounts across a clock change, so the clock stays as it is at the cutoff.
            last, tick = len(question.y) - 1, pd.Timedelta(microseconds=step)
            return pd.date_range(dates[last] - last * tick, periods=len(dates), freq=tick)
        self.note(f"sktime has no calendar for rows {frequency.name}, so {{}} got row numbers.")
        return pd.RangeIndex(len(times))
