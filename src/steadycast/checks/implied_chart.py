"""The implied number of parameters against the reported one."""

import polars as pl
from matplotlib.axes import Axes

from steadycast.charts.figure import Chart, new_chart
from steadycast.charts.style import BLUE, GREEN, RED

_MARKS = (
    ("k_implied", "Implied", "o", BLUE),
    ("k_reported", "Reported", "D", RED),
    ("k_effective", "Effective", "s", GREEN),
)


def implied_chart(summary: pl.DataFrame) -> Chart:
    """Draw a summary of one row."""
    with new_chart(height=1.0) as chart:
        draw_counts(chart.axes[0], summary)
    return chart


def draw_counts(axes: Axes, summary: pl.DataFrame) -> None:
    """Draw whichever counts a summary of one row has, the implied one with its interval."""
    row = summary.row(0, named=True)
    marks = [mark for mark in _MARKS if row.get(mark[0]) is not None]
    axes.set_title(f"Parameters used on {row['n_train']:,} points")
    for place, (column, _, marker, colour) in enumerate(marks):
        axes.plot(row[column], place, marker=marker, markersize=8, color=colour, clip_on=False)
    if row["k_implied"] is not None:
        axes.hlines(0, row["k_lo"], row["k_hi"], BLUE, linewidth=8, alpha=0.3, label="95% interval")
    axes.set_yticks(range(len(marks)), [label for _, label, _, _ in marks])
    axes.set_ylim(len(marks) - 0.4, -0.6)
    axes.set_xlim(0, max(1.0, 1.05 * axes.get_xlim()[1]))
    axes.set_xlabel("Parameters")
