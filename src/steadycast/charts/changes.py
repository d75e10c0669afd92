"""A series' old and new forecasts, with the values that came between them."""

import polars as pl

from steadycast.charts.figure import Chart, new_chart
from steadycast.charts.marks import actuals, band, line
from steadycast.charts.style import BLUE, RED, TALL
from steadycast.charts.thinning import rows_shown


def changes_chart(
    history: pl.DataFrame, old: pl.DataFrame | None, new: pl.DataFrame, title: str
) -> Chart:
    """Draw `time` and `actual`, then each plan's `forecast` between its `lo` and `hi`."""
    history = history.tail(rows_shown(new.height))
    with new_chart(0, height=TALL) as chart:
        axes = chart.panel(title)
        actuals(axes, history["time"], history["actual"])
        for plan, name, colour, dashes in ((old, "Old", RED, "--"), (new, "New", BLUE, "-")):
            if plan is not None:
                label = f"{name}, with 95% interval"
                line(
                    axes,
                    plan["time"],
                    plan["forecast"],
                    color=colour,
                    linestyle=dashes,
                    label=label,
                )
                band(axes, plan["time"], plan["lo"], plan["hi"], color=colour)
    return chart
