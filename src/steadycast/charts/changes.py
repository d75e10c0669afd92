"""A series' old and new forecasts, with the values that came between them."""

import polars as pl

from steadycast.charts.figure import Chart, new_chart
from steadycast.charts.marks import band, line
from steadycast.charts.style import BLUE, INK, RED

_HORIZONS_SHOWN, _FEWEST_SHOWN = 4, 36


def changes_chart(
    history: pl.DataFrame, old: pl.DataFrame | None, new: pl.DataFrame, title: str
) -> Chart:
    """Draw `time` and `actual`, then each plan's `forecast` between its `lo` and `hi`."""
    history = history.tail(max(_FEWEST_SHOWN, _HORIZONS_SHOWN * new.height))
    with new_chart(height=2.8) as chart:
        (axes,) = chart.axes
        axes.set_title(title)
        line(axes, history["time"], history["actual"], color=INK, linewidth=1.1, label="Actual")
        for plan, name, colour, dashes in ((old, "Old", RED, "--"), (new, "New", BLUE, "-")):
            if plan is not None:
                look = {"color": colour, "linestyle": dashes, "label": f"{name}, with 95% interval"}
                line(axes, plan["time"], plan["forecast"], **look)
                band(axes, plan["time"], plan["lo"], plan["hi"], color=colour, alpha=0.12)
    return chart
