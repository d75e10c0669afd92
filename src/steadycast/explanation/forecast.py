"""The parts of any model's forecasts."""

import numpy as np

from steadycast.arrays import Bools, Floats
from steadycast.core.forecaster import Can
from steadycast.explanation.arima_forecast import mean_line, split_forecasts
from steadycast.explanation.blend import blended_paths, far_run
from steadycast.explanation.parts import Parts, add_known
from steadycast.explanation.pipeline import Settings, regression_parts
from steadycast.explanation.roots import ROOT_PARTS, TREND
from steadycast.kernels.arma import CONSTANT
from steadycast.models.arima.dynamics import ArimaDynamics
from steadycast.models.fitted import Run
from steadycast.models.stages.shocks import SHIFT

# What a reader must be told about some windows, by kind.
Flags = dict[str, Bools]

# Parts that miss the forecast by less than this share of their sizes differ only by rounding.
_ROUNDING = 1e-9


def forecast_parts(run: Run, point: Floats, settings: Settings) -> tuple[Parts, Flags]:
    """Split a run's forecasts, window after window, into parts in units that sum to `point`."""
    count, horizon = run.mean.shape
    windows = np.repeat(np.arange(count), horizon)
    paths, remarks = _dynamic_paths(run, settings)
    parts = Parts(windows, {name: path.ravel() for name, path in paths.items()})
    columns = run.future_columns.reshape(count * horizon, run.future_columns.shape[2])
    parts += regression_parts(run, windows, columns, settings)
    remarks["news"] = (run.news != 0).any(axis=1)
    remarks["shifts"] = (run.fitted.shocks.kinds == SHIFT).any(axis=1)
    parts = parts.plus(trend=np.where(run.news != 0, run.news, np.nan).ravel())
    parts = parts.plus(irregular=np.zeros(len(windows))).in_units(run.fitted.transform)

    # The trend takes rounding, and whatever a bound has cut off.
    left = point.ravel() - parts.total()
    size = sum(np.nan_to_num(np.abs(parts[name])) for name in ("regressors", *parts.components))
    taken = ~np.isnan(parts["trend"]) | (np.abs(left) > _ROUNDING * size)
    return parts.plus(trend=np.where(taken, left, np.nan)), remarks


def _dynamic_paths(run: Run, settings: Settings) -> tuple[dict[str, Floats], Flags]:
    """Return the (windows, horizon) components of the forecast, but for its regression."""
    if len(run.fitted.weighted_members()) == 1:
        return _own_paths(run, settings)
    far = far_run(run)
    paths, remarks = _own_paths(far, settings)
    return blended_paths(run, far, paths), remarks


def _own_paths(run: Run, settings: Settings) -> tuple[dict[str, Floats], Flags]:
    dynamics, horizon = run.fitted.dynamics, run.mean.shape[1]
    if isinstance(dynamics, ArimaDynamics):
        return _arima_paths(run, dynamics, settings)
    if Can.PARTS in run.fitted.model.can and (states := dynamics.parts(run.core, horizon)):
        return {name: part.future for name, part in states.items()}, {}
    explained = np.nansum(run.future_columns * run.fitted.slopes[:, None], axis=2)
    return {"trend": run.mean - explained - run.news}, {"partless": run.fitted.ok}


def _arima_paths(
    run: Run, dynamics: ArimaDynamics, settings: Settings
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
    line = mean_line(dynamics, np.arange(count)[:, None], rows)
    line[(dynamics.orders[:, CONSTANT] == 0) | unsplit] = np.nan
    paths[:, TREND] = add_known(paths[:, TREND], line)
    named = {name: paths[:, i] for i, name in enumerate(ROOT_PARTS)}
    return named, {"regrouped": regrouped, "unsplit": unsplit}
