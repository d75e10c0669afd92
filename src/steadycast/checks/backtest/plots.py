"""Past forecasts as the charts of a page. Each takes (origins, horizon) forecasts by name."""

from collections.abc import Mapping
from itertools import cycle

import numpy as np

from steadycast.arrays import Floats, run_rms
from steadycast.checks.backtest.trial import Trial
from steadycast.page.dates import axis_name
from steadycast.page.plot import MOST_DRAWN, PALETTE, Plot, Trace
from steadycast.result import times_of


def errors_by_step(trial: Trial, points: Mapping[str, Floats]) -> list[Plot]:
    """Draw each forecaster's RMSE at each step, if there are several."""
    steps = np.flatnonzero(trial.comparable.any(axis=0))
    actual, everything = np.where(trial.comparable, trial.actual, np.nan), trial.offsets[[0, -1]]
    traces = [
        Trace(name, run_rms(actual - point, everything)[0, steps], colour)
        for (name, point), colour in zip(points.items(), cycle(PALETTE))
    ]
    ahead = axis_name(trial.panel.calendar.frequency(trial.series[0]), "ahead")
    plot = Plot("Error (RMSE) by how far ahead", steps + 1, traces, x_name=ahead)
    return [plot] if len(steps) > 1 else []


def past_forecasts(title: str, trial: Trial, points: Mapping[str, Floats]) -> Plot:
    """Draw one series, with whole forecasts end to end and as much history before as they span."""
    panel, series, shown = trial.panel, trial.series[0], trial.end_to_end()
    positions = trial.positions[shown]
    stop = trial.positions[trial.scored].max() + 1
    axis = np.arange(max(2 * positions[0] - stop, stop - MOST_DRAWN, 0), stop)
    traces = [Trace("Actual", panel.values[panel.offsets[series] + axis])]
    for (name, point), colour in zip(points.items(), cycle(PALETTE)):
        values = np.full(positions[-1] + 1, np.nan)
        values[positions] = point[shown]
        traces.append(Trace(name, values[axis], colour))
    return Plot(title, times_of(panel, series, axis), traces)
