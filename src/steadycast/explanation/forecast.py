"""The parts of any model's forecasts."""

import numpy as np

from steadycast.arrays import Bools
from steadycast.explanation.arima_forecast import mean_line, split_forecasts
from steadycast.explanation.parts import Parts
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


def forecast_parts(run: Run, settings: Settings) -> tuple[Parts, Flags]:
    """Split the forecasts, window after window, into parts in the data's units that sum to them."""
    count, horizon = run.mean.shape
    windows = np.repeat(np.arange(count), horizon)
    parts, remarks = _dynamic_parts(run, Parts(windows), settings)
    columns = run.future_columns.reshape(count * horizon, run.future_columns.shape[2])
    parts += regression_parts(run, windows, columns, settings)
    for kind, found in (("news", run.news != 0), ("shifts", run.fitted.shocks.kinds == SHIFT)):
        remarks[kind] = found.any(axis=1) | remarks.get(kind, np.zeros(count, dtype=bool))
    parts = parts.plus(trend=np.where(run.news != 0, run.news, np.nan).ravel())
    parts = parts.plus(irregular=np.zeros(len(windows))).in_units(run.fitted.transform)

    # The trend takes rounding, and whatever a bound has cut off.
    left = run.point.ravel() - parts.total()
    size = sum(np.nan_to_num(np.abs(parts[name])) for name in ("regressors", *parts.components))
    taken = ~np.isnan(parts["trend"]) | (np.abs(left) > _ROUNDING * size)
    return parts.plus(trend=np.where(taken, left, np.nan)), remarks


def _dynamic_parts(run: Run, parts: Parts, settings: Settings) -> tuple[Parts, Flags]:
    dynamics, horizon = run.fitted.dynamics, run.mean.shape[1]
    if isinstance(dynamics, ArimaDynamics):
        return _arima_parts(run, dynamics, parts, settings)
    remarks: Flags = {}
    if states := dynamics.parts(run.core, horizon):
        return parts.plus(**{name: part.future.ravel() for name, part in states.items()}), remarks
    whole = dynamics.project(run.core, horizon).mean
    return parts.plus(trend=whole.ravel()), {"unsplit": run.fitted.ok}


def _arima_parts(
    run: Run, dynamics: ArimaDynamics, parts: Parts, settings: Settings
) -> tuple[Parts, Flags]:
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
    parts = parts.plus(**{name: paths[:, i].ravel() for i, name in enumerate(ROOT_PARTS)})
    return parts.plus(trend=line.ravel()), {"regrouped": regrouped, "unsplit": unsplit}
