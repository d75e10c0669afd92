"""The parts of any model's forecasts."""

import numpy as np

from steadycast.arrays import Bools, Floats
from steadycast.core.forecaster import Can
from steadycast.explanation.arima_forecast import split_forecasts
from steadycast.explanation.blend import blended_parts
from steadycast.explanation.parts import Parts, add_known
from steadycast.explanation.peers import with_closures, with_peers
from steadycast.explanation.pipeline import Settings, regression_parts
from steadycast.explanation.roots import ROOT_PARTS, TREND
from steadycast.kernels.arma import CONSTANT
from steadycast.models.arima.dynamics import ArimaDynamics
from steadycast.models.blend.blended_run import BlendedRun
from steadycast.models.run import FamilyRun, Run
from steadycast.models.stages.shocks import SHIFT

# What a reader must be told about some windows, by kind.
Flags = dict[str, Bools]

# Parts that miss the forecast by less than this share of their sizes differ only by rounding.
_ROUNDING = 1e-9


def forecast_parts(run: Run, point: Floats, settings: Settings) -> tuple[Parts, Flags]:
    """Split a run's forecasts, window after window, into parts in units that sum to `point`."""
    parts, remarks = _own_parts(run, settings)
    parts = with_closures(with_peers(parts, run, settings, ahead=True), run, point)
    remarks["news"] = run.parametric.jump.size != 0
    remarks["shifts"] = (run.fitted.shocks.kinds == SHIFT).any(axis=1)
    left = point.ravel() - parts.total()
    size = sum(np.nan_to_num(np.abs(parts[name])) for name in ("regressors", *parts.components))
    rounding = np.abs(left) <= _ROUNDING * size
    to_trend = rounding | (remarks["news"] | remarks["partless"])[parts.windows]
    trend = np.where(to_trend & ~(rounding & np.isnan(parts["trend"])), left, np.nan)
    return parts.plus(trend=trend, other=np.where(to_trend, 0.0, left)), remarks


def _own_parts(run: Run, settings: Settings) -> tuple[Parts, Flags]:
    """Return the parts that the model accounts for, in the data's units."""
    count, horizon = len(run.batch), run.horizon
    windows = np.repeat(np.arange(count), horizon)
    paths, remarks = _dynamic_paths(run.parametric, settings)
    parts = Parts(windows, {name: path.ravel() for name, path in paths.items()})
    if isinstance(run, BlendedRun):

        def parts_of(member: Run) -> Parts | None:
            return _own_parts(member, settings)[0] if Can.PARTS in member.fitted.model.can else None

        remarks = {kind: where & (run.weights.usual[:, 0] > 0) for kind, where in remarks.items()}
        parts = blended_parts(run, parts, parts_of, ahead=True)
    lacking = np.isnan(parts["trend"].reshape(count, horizon)).all(axis=1) & run.fitted.ok
    partless = remarks["partless"] = lacking & (isinstance(run, BlendedRun) or not paths)
    columns = run.future_columns.reshape(count * horizon, run.future_columns.shape[2])
    parts += regression_parts(run, windows, columns, settings)
    if partless.any():
        rest = run.fitted.transform.scaled(run.point) - run.parametric.explained_ahead
        parts = parts.plus(trend=np.where(partless[:, None], rest, np.nan).ravel())
    return parts.plus(irregular=np.zeros(len(windows))).in_units(run.fitted.transform), remarks


def _dynamic_paths(run: FamilyRun, settings: Settings) -> tuple[dict[str, Floats], Flags]:
    """Return the (windows, horizon) components of the forecast, but for its regression."""
    dynamics = run.fitted.dynamics
    if isinstance(dynamics, ArimaDynamics):
        return _arima_paths(run, dynamics, settings)
    states = Can.PARTS in run.fitted.model.can and dynamics.parts(run.core, run.horizon)
    return {name: part.future for name, part in (states or {}).items()}, {}


def _arima_paths(
    run: FamilyRun, dynamics: ArimaDynamics, settings: Settings
) -> tuple[dict[str, Floats], Flags]:
    count, horizon = run.mean.shape
    paths = np.full((count, len(ROOT_PARTS), horizon), np.nan)
    regrouped, unsplit = np.zeros((2, count), dtype=bool)
    for split in split_forecasts(dynamics, run.core, run.fitted.ok, settings.thresholds):
        paths[split.windows], regrouped[split.windows] = split.forecasts(horizon), split.regrouped
        unsplit[split.windows] = ~split.defined
    if unsplit.any():
        paths[unsplit] = np.nan
        paths[unsplit, TREND] = dynamics.project(run.core, horizon).mean[unsplit]
    rows = run.core.lengths[:, None] + np.arange(horizon)
    line = dynamics.line(run.core, np.arange(count)[:, None], rows)
    line[(dynamics.orders[:, CONSTANT] == 0) | unsplit] = np.nan
    paths[:, TREND] = add_known(paths[:, TREND], line)
    named = {name: paths[:, i] for i, name in enumerate(ROOT_PARTS)}
    return named, {"regrouped": regrouped, "unsplit": unsplit}
