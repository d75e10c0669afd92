"""A backtest's forecasts against the actual values, and its errors over time."""

import numpy as np

from steadycast.arrays import Floats
from steadycast.charts.figure import Chart, new_chart, shorten
from steadycast.charts.marks import actuals, guide, line, look_of
from steadycast.charts.style import GREY
from steadycast.checks.backtest.trial import Trial
from steadycast.evaluation.comparison import best_of
from steadycast.evaluation.scores import calls_of
from steadycast.result import times_of


def backtest_chart(trial: Trial) -> Chart:
    """Draw one series' forecasts, their errors, and each model's running lead over the baseline.

    The running count of right calls is added if a model makes nothing but calls.
    """
    series, first = trial.series[0], next(iter(trial.contenders), "")
    rival = best_of(trial, trial.rivals_of(first)).names[0]
    looks = {name: look_of(place) for place, name in enumerate(trial.contenders) if name != rival}
    valued = [name for name in looks if name in trial.valued]
    shown = origins, ahead = trial.end_to_end()
    times = times_of(trial.panel, series, trial.positions[shown])
    actual, scored = trial.actual[shown], np.where(trial.scored[shown], 1.0, np.nan)
    reach = f"up to {ahead.max() + 1:,} steps" if ahead.any() else "1 step"
    with new_chart(0) as chart:
        values = chart.panel(f"{shorten(trial.panel.label(series))}: forecasts {reach} ahead")
        errors = chart.panel("Errors: actual minus forecast")
        actuals(values, times, actual)
        for name in [*valued, rival]:
            forecast = trial[name].point[shown] * scored
            look = looks.get(name, {"color": GREY, "linestyle": ":", "linewidth": 1})
            line(values, times, forecast, label=name, **look)
            line(errors, times, actual - forecast, **look)
        if valued:
            axes = chart.panel(f"Running lead over {shorten(rival)}, in % of its squared error")
            for name in valued:
                line(axes, times, _running_lead(trial, name, rival)[shown] * scored, **looks[name])
        if len(valued) < len(looks):
            axes = chart.panel("Running count of right calls minus wrong ones")
            moves = np.sign(actual - trial.last[origins, 0])
            for name, look in looks.items():
                lead = np.nancumsum(calls_of(trial, name)[shown] * moves)
                line(axes, times, lead, label=name, **look)
        for axes in chart.axes[1:]:
            guide(axes, y=0.0)
    return chart


def _running_lead(trial: Trial, name: str, rival: str) -> Floats:
    """Return, at each forecast's time, the percentage of the rival's squared error saved so far.

    Every scored forecast counts, drawn or not, so that the line ends where the scores do.
    """
    theirs, own = (
        np.where(trial.comparable, trial.actual - trial[each].point, 0.0) ** 2
        for each in (rival, name)
    )
    saved = np.bincount(trial.positions.ravel(), (theirs - own).ravel()).cumsum()
    return 100 * saved[trial.positions] / (theirs.sum() or 1.0)
