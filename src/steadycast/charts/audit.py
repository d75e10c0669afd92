"""The charts of an audit's own checks: coverage, residuals and the shocks in the data."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from steadycast.arrays import Floats, Ints
from steadycast.charts.figure import Chart, new_chart
from steadycast.charts.marks import band, dots, guide, line
from steadycast.charts.style import BLUE, GREY, INK, ORANGE, RED

_MOST_MARKED = 24  # steps ahead, beyond which markers would crowd a line
_KINDS = (
    ("pulse", "Pulse (one-off)", "o", RED),
    ("level shift", "Level shift (lasting)", "s", BLUE),
    ("undecided", "Undecided", "D", ORANGE),
)


def coverage_chart(held: Mapping[int, Floats]) -> Chart:
    """Draw the share of values that each level's intervals held at each step ahead."""
    with new_chart(height=1.7) as chart:
        (axes,) = chart.axes
        axes.set_title("Share of actual values inside the intervals, in %")
        looks = ((BLUE, "o"), (RED, "s"))
        for (level, shares), (colour, marker) in zip(held.items(), looks, strict=True):
            look = {"color": colour, "marker": marker if len(shares) <= _MOST_MARKED else ""}
            line(
                axes,
                np.arange(1, len(shares) + 1),
                100 * shares,
                label=f"{level}% interval",
                **look,
            )
            guide(axes, y=level, color=colour, linestyle="--")
        axes.plot([], [], color=GREY, linestyle="--", linewidth=0.8, label="Promised")
        axes.set_ylim(min(60.0, axes.get_ylim()[0]), 103)
        axes.set_xlabel("Periods ahead")
        if len(shares) <= 3:
            axes.set_xticks(range(1, len(shares) + 1))
    return chart


def residuals_chart(
    times: pl.Series, errors: Floats, acf: Floats, pairs: Floats, scale: str
) -> Chart:
    """Draw the one-step errors, and their autocorrelations from lag 1 on."""
    lags = np.arange(1, len(acf) + 1)
    n = np.count_nonzero(~np.isnan(errors))
    reach = 1.96 * np.sqrt(pairs / (n * (n + 2)))
    with new_chart(2, height=1.3) as chart:
        series, pattern = chart.axes
        series.set_title("One-step errors" + f", on the {scale} scale" * bool(scale))
        line(series, times, errors, color=INK, linewidth=0.8)
        guide(series, y=0.0)
        pattern.set_title("Correlation with earlier errors")
        edges, reach = np.repeat(lags, 2) + np.tile([-0.5, 0.5], len(lags)), np.repeat(reach, 2)
        band(pattern, edges, -reach, reach, color=GREY, label="Where 95% would fall by chance")
        pattern.vlines(lags, 0, acf, BLUE, linewidth=min(4, 150 / len(lags)))
        guide(pattern, y=0.0)
        pattern.set_xlabel("Periods before")
    return chart


def shocks_chart(times: pl.Series, values: Floats, positions: Ints, kinds: np.ndarray) -> Chart:
    """Draw a whole series, with a mark on each shock."""
    with new_chart(height=1.8) as chart:
        (axes,) = chart.axes
        axes.set_title("The whole series and its shocks" if len(kinds) else "The whole series")
        line(axes, times, values, color=INK, linewidth=0.8)
        for kind, label, marker, colour in _KINDS:
            if len(rows := positions[kinds == kind]):
                look = {"color": colour, "marker": marker, "markersize": 6.5, "label": label}
                dots(axes, times.gather(rows), values[rows], **look)
    return chart
