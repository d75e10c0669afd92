"""The same models run another way: on the raw scale, on logs, and fitted only once."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Literal

import numpy as np

from steadycast.arrays import Ints, offsets_of, places, run_sums
from steadycast.checks.backtest.trial import Trial
from steadycast.core.forecaster import Can
from steadycast.core.windows import Windows
from steadycast.evaluation.record import Forecasts, Record
from steadycast.evaluation.recording import play
from steadycast.evaluation.rules import NAIVE
from steadycast.evaluation.scores import Scores, score
from steadycast.evaluation.stacking import join_records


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


def fitted_once(trial: Trial, names: Iterable[str]) -> dict[str, Scores]:
    """Score one long forecast by each of these models, from the first origin to the end.

    Naive is added. All the errors of a forecast hang together, so there are no tests.
    """
    lengths = spans(trial)
    firsts = trial.offsets[:-1]
    # Each step ahead is laid out as an origin of its own, so that series may differ in length.
    origins = np.repeat(firsts, lengths)
    windows = trial.windows[origins]
    ahead = places(lengths)
    forecasts = {NAIVE: Forecasts.of_points(trial.last[origins], trial.readout)}
    for name in names:
        forecasts[name] = _long_forecasts(trial, name, trial.windows[firsts], lengths)
    once = Record(
        windows=windows,
        readout=trial.readout,
        actual=replace(windows, stops=windows.stops + ahead).after(1)[0],
        last=trial.last[origins],
        scale=trial.scale[origins],
        forecasts=forecasts,
    )
    tests = ["direction_p", "vs_naive_p", "vs_baseline_p"]
    untested = dict.fromkeys(tests, np.full(len(firsts), np.nan))
    return {name: score(once, name) | untested for name in once.forecasts}


def _long_forecasts(trial: Trial, name: str, firsts: Windows, lengths: Ints) -> Forecasts:
    """Forecast each series as far as its length, and return one row for each step."""
    # Series of like length share a horizon, so that one long series does not set it for all.
    sizes, offsets = np.log2(lengths).astype(int), offsets_of(lengths)
    pieces, places = [], []
    for size in np.unique(sizes):
        group = np.flatnonzero(sizes == size)
        horizon = int(lengths[group].max())
        made = play(
            trial.models[name],
            firsts[group],
            horizon,
            trial.readout,
            trial.threads,
            True,
            trial.predict,
        )
        series, ahead = np.nonzero(np.arange(horizon) < lengths[group, None])
        pieces.append(
            replace(
                made,
                point=made.point[series, ahead, None],
                quantiles=made.quantiles[series, ahead, None],
                failure=made.failure[series],
            )
        )
        places.append(offsets[group[series]] + ahead)
    return join_records(pieces).take(np.argsort(np.concatenate(places), kind="stable"))
