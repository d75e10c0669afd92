"""The parts of any model's forecasts, and of the series that it was fitted to."""

from dataclasses import dataclass

import numpy as np

from steadycast.arrays import ROUNDING, Floats
from steadycast.core.forecaster import Can
from steadycast.explanation.arima_forecast import arima_forecast
from steadycast.explanation.blend import blended_parts, with_peers
from steadycast.explanation.history import arima_history, decompositions
from steadycast.explanation.parts import FLAGS, Parts, windows_of
from steadycast.explanation.regressors import Comparison, closure_parts, regression_parts
from steadycast.explanation.roots import Thresholds
from steadycast.models.arima.dynamics import ArimaDynamics
from steadycast.models.blend.blended_run import BlendedRun
from steadycast.models.run import Run
from steadycast.models.stages.shocks import SHIFT


@dataclass(frozen=True)
class Splitter:
    """How to split. Parts come in the data's units, with each window's `FLAGS`."""

    thresholds: Thresholds
    comparison: Comparison

    def forecast(self, run: Run, point: Floats) -> tuple[Parts, np.ndarray]:
        """Split a run's forecasts, window after window, into parts that sum to `point`."""
        parts, flags = self._own(run, ahead=True)
        parts = with_peers(parts, run, self.comparison, ahead=True)
        if (closed := run.parametric.closed) is not None:
            parts += closure_parts(run, closed.reshape(len(point), -1), point - parts.total())
        flags["news"] = run.parametric.jump.size != 0
        flags["shifts"] = (run.fitted.shocks.kinds == SHIFT).any(axis=1)
        left = point - parts.total()
        rounding = abs(left) <= ROUNDING * np.nansum(np.abs([*parts.values()]), axis=0)
        to_trend = rounding | (flags["news"] | flags["partless"]).repeat(run.horizon)
        trend = np.where(to_trend & ~(rounding & np.isnan(parts["trend"])), left, np.nan)
        return parts + Parts(trend=trend, other=np.where(to_trend, 0.0, left)), flags

    def history(self, run: Run) -> tuple[Parts, np.ndarray]:
        """Split each row into parts that sum to its value. A gap has all but the irregular one."""
        parts, flags = self._own(run, ahead=False)
        parts, batch = with_peers(parts, run, self.comparison, ahead=False), run.batch
        if closures := run.fitted.closures:
            marks = closures.marks(batch, batch.x, batch.spread(closures.states))
            parts += closure_parts(run, marks & np.isnan(batch.y)[:, None], -parts.total())
        parts["irregular"] += batch.y - parts.total()
        return parts, flags

    def history_flags(self, run: Run) -> np.ndarray:
        """Return the flags of `history`, without the cost of making it where that is possible."""
        dynamics = run.parametric.fitted.dynamics
        if not (isinstance(dynamics, ArimaDynamics) and run.fitted.weighted_members()[0][1].any()):
            return self._own(run, ahead=False)[1]
        flags = np.zeros(len(run.batch), FLAGS)
        decompositions(dynamics, run.parametric, self.thresholds, flags)
        return flags

    def _own(self, run: Run, ahead: bool) -> tuple[Parts, np.ndarray]:
        """Return what the dynamics, the regression and the shocks account for."""
        fitted, windows = run.fitted, windows_of(run, ahead)
        parts, flags = self._dynamic(run, ahead)
        columns = run.future_columns.reshape(len(windows), -1) if ahead else run.columns
        parts += regression_parts(run, windows, columns, self.comparison)
        if ahead:
            parts["irregular"] = np.zeros(len(windows))
            if flags["partless"].any():
                rest = fitted.transform.scaled(run.point) - run.parametric.explained_ahead
                parts += {"trend": np.where(flags["partless"][windows], rest.ravel(), np.nan)}
        else:
            shocked = np.count_nonzero(fitted.shocks.kinds, axis=1)[windows]
            parts["shifts"] = np.where(shocked, fitted.shocks.shifts.effect(run.batch), np.nan)
            parts["pulses"] = run.shocks - parts["shifts"]
            parts["irregular"] = fitted.transform.forward(run.batch) - parts.total()
        return parts.in_units(fitted.transform, windows), flags

    def _dynamic(self, run: Run, ahead: bool) -> tuple[Parts, np.ndarray]:
        """Return the trend, the season and the transitory part, on the transformed scale."""
        flags, dynamics = np.zeros(len(run.batch), FLAGS), run.parametric.fitted.dynamics
        if isinstance(run, BlendedRun):
            first, flags = self._dynamic(run.parametric, ahead)
            silent = (run.weights.usual[:, 0] == 0) | flags["partless"]
            parts = blended_parts(run, first, lambda member: self._own(member, ahead)[0], ahead)
            trendless = np.bincount(windows_of(run, ahead), ~np.isnan(parts["trend"])) == 0
            flags[silent] = False
            flags["partless"] = trendless & run.fitted.ok & (ahead | silent)
        elif isinstance(dynamics, ArimaDynamics):
            split = arima_forecast if ahead else arima_history
            parts = split(dynamics, run.parametric, self.thresholds, flags)
        else:
            found = Can.PARTS in run.fitted.model.can and dynamics.parts(run.core, run.horizon or 1)
            parts = Parts()
            for name, part in (found or {}).items():
                parts[name] = part.future.ravel() if ahead else part.history
            flags["partless"] = run.fitted.ok & (not parts)
        return parts, flags
