"""Does a regressor help? The replay with it, against the replay without it."""

from dataclasses import replace

import numpy as np
import polars as pl

from steadycast.checks.backtest.trial import Trial
from steadycast.core.forecaster import Can
from steadycast.core.panel import Panel
from steadycast.evaluation.comparison import compare
from steadycast.evaluation.stacking import stacked
from steadycast.io.labels import indicator_names, source_names
from steadycast.models.model import Model

_WITHOUT = "<without>"


def regressors_table(trial: Trial) -> pl.DataFrame:
    """One row for each series, model and column that the model reads. A text column is one."""
    parts = []
    for name, model in trial.models.items():
        for regressor in read_by(model, trial.panel):
            windows = replace(trial.windows, panel=_silenced(trial.panel, regressor))
            both = replace(
                trial, forecasts={**trial.forecasts, _WITHOUT: trial.play(model, windows)}
            )
            found = compare(both, name, [_WITHOUT])
            columns = {
                "model": name,
                "regressor": regressor,
                "rmse_ratio": found.ratio,
                "p": found.p,
            }
            parts.append((trial.series, columns))
    blank = {"model": "", "regressor": "", "rmse_ratio": np.empty(0), "p": np.empty(0)}
    return stacked(trial.panel, parts or [(trial.series[:0], blank)])


def read_by(model: Model, panel: Panel) -> list[str]:
    """Name the regressors that a forecaster of values uses, and the columns of its terms."""
    if Can.VALUES not in model.can:
        return []
    own = {name.casefold() for name in model.columns}
    regresses = model.regressors_by != "none"
    read = [
        name
        for name in panel.regressor_names
        if name.casefold() in own or (regresses and name not in panel.auxiliary)
    ]
    return source_names(read, panel.labels)


def _silenced(panel: Panel, regressor: str) -> Panel:
    """Return the panel without a regressor. A term that reads it finds zeros, and is left out."""
    columns = indicator_names([regressor], panel.labels)
    zeroed = np.where(np.isin(panel.regressor_names, columns), 0.0, panel.regressors)
    return replace(panel, regressors=zeroed, auxiliary=(*panel.auxiliary, *columns))
