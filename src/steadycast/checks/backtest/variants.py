"""The same models run another way: on the raw scale, on logs, and fitted only once."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

import numpy as np

from steadycast.arrays import Ints, run_sums
from steadycast.checks.backtest.trial import Trial
from steadycast.core.forecaster import Can
from steadycast.evaluation.record import Forecasts
from steadycast.evaluation.rules import NAIVE
from steadycast.evaluation.scores import Scores, score
from steadycast.models.model import Model


def on_scale(trial: Trial, transform: Literal["log"] | None) -> Trial:
    """Replay the trial with every model on one scale, scoring no forecast that it did not.

    On logs, a series with a zero or a negative value is not scored at all: only its easier
    origins would be left.
    """
    panel, actual = trial.panel, np.where(trial.scored, trial.actual, np.nan)
    if transform:
        actual[(run_sums(panel.values <= 0, panel.offsets) > 0)[trial.windows.series]] = np.nan
    rescaled = {
        name: model.on_scale(transform)
        for name, model in trial.models.items()
        if Can.VARIANTS in model.can and model.transform != transform
    }
    return replace(trial.joined_by(rescaled), actual=actual)


def spans(trial: Trial) -> Ints:
    """Return how many rows each series has from its first origin to its last forecast."""
    stops = trial.windows.stops
    reach = np.minimum(
        stops[trial.offsets[1:] - 1] + trial.horizon, trial.panel.lengths[trial.series]
    )
    return np.maximum(reach - stops[trial.offsets[:-1]], 1)


def fitted_once(trial: Trial, models: Mapping[str, Model]) -> dict[str, Scores]:
    """Score one long forecast by each of these models, from the first origin to the end.

    Naive is added. With only one origin, there are no tests.
    """
    lengths, found = spans(trial), dict[str, Scores]()
    # Series of like length share a horizon, so that one long series does not set it for all.
    sizes = np.log2(lengths).astype(int)
    for size in np.unique(sizes):
        group = sizes == size
        first, horizon = trial.take(trial.offsets[:-1][group]), int(lengths[group].max())
        within = np.arange(horizon) < lengths[group, None]
        naive = Forecasts.of_points(first.last.repeat(horizon, axis=1), trial.readout)
        actual = np.where(within, first.windows.after(horizon)[0], np.nan)
        once = replace(first, actual=actual)
        # Even in a hierarchy, each series is forecast by itself.
        played = {name: Trial.play(once, model) for name, model in models.items()}
        once = replace(once, forecasts={NAIVE: naive, **played})
        for name in once.forecasts:
            for key, values in score(once, name, naive.point).items():
                found.setdefault(name, {}).setdefault(key, np.empty(len(sizes)))[group] = values
    return found
