"""A backtest's forecasts against the actual values, and its errors over time."""

from typing import Any

import numpy as np

from steadycast.arrays import Floats, Ints
from steadycast.charts.figure import Chart, new_chart, shorten
from steadycast.charts.marks import guide, line
from steadycast.charts.style import COLOURS, DASHES, GREY, INK
from steadycast.checks.backtest.trial import Trial
from steadycast.checks.backtest.verdict import contenders
from steadycast.evaluation.comparison import best_of
from steadycast.evaluation.scores import calls_of


def backtest_chart(trial: Trial) -> Chart:
    """Draw one series' forecasts, their errors, and each model's running lead over the baseline.

    The running count of right calls is added if a model makes nothing but calls.
    """
    series, names = trial.series[0], contenders(trial)
    rivals = [name for name in trial.rivals if name not in names[:1]]
    rival = best_of(trial, rivals).names[0]
    names = [name for name in names if name != rival]
    shown = origins, ahead = _shown(trial)
    positions = trial.windows.stops[origins] + ahead
    times = trial.panel.calendar.times(np.full(len(positions), series), positions)
    actual, scored = trial.actual[shown], np.where(trial.scored[shown], 1.0, np.nan)
    looks, valued = _looks(names, rival), [name for name in names if not trial[name].direction_only]
    has_caller = len(valued) < len(names)
    reach = f"up to {ahead.max() + 1:,} steps" if ahead.any() else "1 step"
    with new_chart(2 + bool(valued) + has_caller, height=1.8) as chart:
        values, errors, *others = chart.axes
        values.set_title(f"{shorten(trial.panel.label(series))}: forecasts {reach} ahead")
        errors.set_title("Errors: actual minus forecast")
        line(values, times, actual, color=INK, linewidth=1.4, label="Actual")
        for name in [*valued, rival]:
            forecast = trial[name].point[shown] * scored
            line(values, times, forecast, label=name, **looks[name])
            line(errors, times, actual - forecast, **looks[name])
        for name in valued:
            others[0].set_title(f"Running lead over {shorten(rival)}, in % of its squared error")
            lead = _running_lead(trial, name, rival)[positions] * scored
            line(others[0], times, 100 * lead, **looks[name])
        if has_caller:
            others[-1].set_title("Running count of right calls minus wrong ones")
            moves = np.sign(actual - trial.last[origins, 0]) * scored
            for name in names:
                lead = np.nancumsum(calls_of(trial, name)[shown] * moves)
                line(others[-1], times, lead, label=name, **looks[name])
        for axes in (errors, *others):
            guide(axes, y=0.0)
    return chart


def _running_lead(trial: Trial, name: str, rival: str) -> Floats:
    """Return, by position, the share of the rival's squared error that a model has saved so far.

    Every scored forecast counts, drawn or not, so that the line ends where the scores do.
    """
    positions = trial.windows.stops[:, None] + np.arange(trial.horizon)
    theirs, own = (
        np.where(trial.comparable, trial.actual - trial[each].point, 0.0) ** 2
        for each in (rival, name)
    )
    return np.bincount(positions.ravel(), (theirs - own).ravel()).cumsum() / (theirs.sum() or 1.0)


def _shown(trial: Trial) -> tuple[Ints, Ints]:
    """Return the origin and step of one forecast for each time: whole horizons, end to end."""
    stops, (origins, ahead) = trial.windows.stops, np.nonzero(trial.made)
    between = origins % trial.overlap(trial.horizon)[0] != 0
    order = np.argsort(between, kind="stable")
    firsts = order[np.unique((stops[origins] + ahead)[order], return_index=True)[1]]
    return origins[firsts], ahead[firsts]


def _looks(names: list[str], rival: str) -> dict[str, dict[str, Any]]:
    looks = {rival: {"color": GREY, "linewidth": 0.8, "alpha": 0.7, "zorder": 1.5}}
    for place, name in enumerate(names):
        colour, dashes = COLOURS[place % len(COLOURS)], DASHES[place % len(DASHES)]
        looks[name] = {"color": colour, "linestyle": dashes, "linewidth": 1.1}
    return looks
