"""A backtest's forecasts against the actual values, and its errors over time."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from steadycast.arrays import Floats, Ints
from steadycast.charts.figure import Chart, new_chart, shorten
from steadycast.charts.marks import guide, line
from steadycast.charts.style import COLOURS, DASHES, GREY, INK

_BASELINE = "naive"


class Track(NamedTuple):
    """What one model said about each time, or NaN."""

    forecast: Floats | None  # None for a model that calls only the direction
    call: Floats  # 1, -1, or 0 for none
    lead: Floats  # the share of naive's squared error saved so far, over all forecasts


def backtest_chart(
    label: str,
    times: pl.Series,
    steps: Ints,
    actual: Floats,
    moves: Floats,
    tracks: Mapping[str, Track],
) -> Chart:
    """Draw forecasts, errors and each model's running lead over naive.

    `steps` tells how far ahead each time was forecast, and `moves` which way it went. The running
    count of right calls is added if a model makes nothing but calls.
    """
    looks, valued = (
        _looks(tracks),
        {n: t.forecast for n, t in tracks.items() if t.forecast is not None},
    )
    has_rival, has_caller = len(valued) > 1, len(valued) < len(tracks)
    ahead = "1 step" if steps.max() == 1 else f"up to {steps.max():,} steps"
    with new_chart(2 + has_rival + has_caller, height=1.8) as chart:
        values, errors, *others = chart.axes
        values.set_title(f"{shorten(label)}: forecasts {ahead} ahead")
        errors.set_title("Errors: actual minus forecast")
        line(values, times, actual, color=INK, linewidth=1.4, label="Actual")
        for name, forecast in valued.items():
            line(values, times, forecast, label=name, **looks[name])
            line(errors, times, actual - forecast, **looks[name])
            if name != _BASELINE:
                line(others[0], times, 100 * tracks[name].lead, **looks[name])
        if has_rival:
            others[0].set_title("Running lead over naive, in % of its squared error")
        if has_caller:
            others[-1].set_title("Running count of right calls minus wrong ones")
            for name, track in tracks.items():
                if name != _BASELINE:
                    lead = np.nancumsum(track.call * moves)
                    line(others[-1], times, lead, label=name, **looks[name])
        for axes in (errors, *others):
            guide(axes, y=0.0)
    return chart


def _looks(tracks: Mapping[str, Track]) -> dict[str, dict[str, Any]]:
    looks = {_BASELINE: {"color": GREY, "linewidth": 0.8, "alpha": 0.7, "zorder": 1.5}}
    for place, name in enumerate(name for name in tracks if name != _BASELINE):
        colour, dashes = COLOURS[place % len(COLOURS)], DASHES[place % len(DASHES)]
        looks[name] = {"color": colour, "linestyle": dashes, "linewidth": 1.1}
    return looks
