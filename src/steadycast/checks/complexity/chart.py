"""A fit's errors in and out of its sample, and the parameters that they imply."""

import polars as pl

from steadycast.arrays import Floats
from steadycast.charts.figure import Chart, new_chart, shorten
from steadycast.charts.marks import band, dots, guide
from steadycast.charts.style import BLUE, GREY, RED
from steadycast.checks.implied_chart import draw_counts


def complexity_chart(
    label: str, times: pl.Series, errors: Floats, origin: int, summary: pl.DataFrame
) -> Chart:
    """Draw the errors before and after row `origin`, then the counts in a summary of one row."""
    sides = (
        (slice(origin), "In sample", "mse_in", BLUE, "o"),
        (slice(origin, None), "Out of sample", "mse_out", RED, "s"),
    )
    with new_chart(2, height=1.5) as chart:
        axes, counts = chart.axes
        axes.set_title(f"{shorten(label)}: one-step errors")
        for rows, name, column, colour, marker in sides:
            dots(
                axes,
                times[rows],
                errors[rows],
                color=colour,
                marker=marker,
                markersize=3,
                label=name,
            )
            ends, rmse = times[rows].gather([0, -1]), summary[column].sqrt().gather([0, 0])
            band(axes, ends, -rmse, rmse, color=GREY, label="Within one RMSE")
        guide(axes, y=0.0)
        draw_counts(counts, summary)
    return chart
