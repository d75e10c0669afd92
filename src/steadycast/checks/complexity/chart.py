"""A fit's errors in and out of its sample, and the parameters that they imply."""

import numpy as np
import polars as pl

from steadycast.arrays import Floats
from steadycast.charts.figure import Chart, new_chart, shorten
from steadycast.charts.marks import band, dots, guide
from steadycast.charts.style import BLUE, GREY, RED, SKY, THICK

_COUNTS = {"k_implied": "Implied", "k_reported": "Reported", "k_effective": "Effective"}


def implied_chart(summary: pl.DataFrame) -> Chart:
    """Draw a summary of one row."""
    with new_chart(0, height=1) as chart:
        _draw_counts(chart, summary)
    return chart


def complexity_chart(label: str, times: pl.Series, errors: Floats, summary: pl.DataFrame) -> Chart:
    """Draw the errors in and out of sample, then the counts in a summary of one row."""
    origin = np.flatnonzero(~np.isnan(errors))[-summary["n_out"].item()]
    sides = (
        (slice(origin), "In sample", "mse_in", BLUE, "o"),
        (slice(origin, None), "Out of sample", "mse_out", RED, "s"),
    )
    with new_chart(0) as chart:
        axes = chart.panel(f"{shorten(label)}: one-step errors")
        for rows, name, column, colour, marker in sides:
            dots(axes, times[rows], errors[rows], color=colour, marker=marker, label=name)
            ends, rmse = times[rows].gather([0, -1]), summary[column].sqrt().gather([0, 0])
            band(axes, ends, -rmse, rmse, color=GREY, label="Within one RMSE")
        guide(axes, y=0.0)
        _draw_counts(chart, summary)
    return chart


def _draw_counts(chart: Chart, summary: pl.DataFrame) -> None:
    """Draw whichever counts a summary of one row has, the implied one with its interval."""
    row = summary.row(0, named=True)
    counts = {label: row[name] for name, label in _COUNTS.items() if row.get(name) is not None}
    axes = chart.panel(f"Parameters used on {row['n_train']:,} points")
    axes.plot([*counts.values()], [*counts], "o", markersize=THICK, clip_on=False)
    if row["k_implied"] is not None:
        axes.hlines(
            0, row["k_lo"], row["k_hi"], SKY, linewidth=THICK, zorder=1, label="95% interval"
        )
    axes.set(xlim=(0, max(1, axes.get_xlim()[1])), ylim=(len(counts), -1), xlabel="Parameters")
