"""Models of statsforecast and sktime, taken as they are. Neither library is imported here."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from steadycast.core.distribution import ends_of_interval
from steadycast.models.outside.exchange import Question
from steadycast.models.outside.model import Outside

# Other levels are read between these, which is exact where the intervals are Gaussian.
_LEVELS = [50, 80, 90, 95, 99]
_BELOW, _ABOVE = zip(*map(ends_of_interval, _LEVELS), strict=True)
_SHARES = [*reversed(_BELOW), 0.5, *_ABOVE]
_COLUMNS = [*(f"lo-{x}" for x in reversed(_LEVELS)), "mean", *(f"hi-{x}" for x in _LEVELS)]
# Many of sktime's forecasters fail on dates that stand for these periods.
_PERIODS = {"weekly": "W", "monthly": "M", "quarterly": "Q", "yearly": "Y"}


def from_library(model: Any) -> Outside | None:
    """Wrap a model of statsforecast or a forecaster of sktime; return None for anything else."""
    homes = {kind.__module__ for kind in type(model).__mro__}
    if "statsforecast.models" in homes:
        return StatsForecastModel(model)
    if any(home.startswith("sktime.forecasting.base") for home in homes) and hasattr(model, "fit"):
        return SktimeForecaster(model)
    return None


def _around_the_point(rows: list[Any]) -> dict[float, Any]:
    """Return rows for `_SHARES`, kept to their side of the point; or it alone if they are NaN."""
    values, middle = np.array(rows, dtype=float), len(_LEVELS)
    if not np.isfinite(values).all():
        return {0.5: values[middle]}
    np.minimum(values[:middle], values[middle], out=values[:middle])
    np.maximum(values[middle:], values[middle], out=values[middle:])
    return dict(zip(_SHARES, values, strict=True))


@dataclass(frozen=True)
class StatsForecastModel(Outside):
    """A model of statsforecast, with its own settings and under its alias."""

    model: Any

    @property
    def name(self) -> str:  # type: ignore[override]
        return str(self.model)

    @property
    def regressors_by(self) -> str:  # type: ignore[override]
        return "stage" if self.model.uses_exog else "none"

    @cached_property
    def _asked_for(self) -> dict[str, Any]:
        takes_level = "level" in inspect.signature(self.model.forecast).parameters
        return {"level": _LEVELS} if takes_level else {}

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
        return [_around_the_point([columns[name] for name in _COLUMNS])]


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

        (question,) = questions
        rows, index = len(question.y), _index_of(question)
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
        ends = fitted.predict_quantiles(X=future, alpha=sorted(_BELOW + _ABOVE)).to_numpy().T
        return [_around_the_point([*ends[: len(_LEVELS)], point, *ends[len(_LEVELS) :]])]


def _index_of(question: Question) -> Any:
    """Index the rows and steps ahead by period or by evenly spaced times, or else by number."""
    import pandas as pd

    times, batch = question.times, question.batch
    if times.dtype.is_temporal():
        dates = pd.DatetimeIndex(times.to_numpy().astype("datetime64[us]"), freq="infer")
        if period := _PERIODS.get(batch.calendar.frequency(batch.series[question.window]).name):
            return dates.to_period(period)
        if isinstance(dates.freq, pd.offsets.Tick | pd.offsets.Day):
            return dates
    return pd.RangeIndex(len(times))
