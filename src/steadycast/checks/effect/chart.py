"""A span against what was expected of it, and its effect among the placebos'."""

import polars as pl
from matplotlib.axes import Axes

from steadycast.arrays import Floats
from steadycast.charts.figure import Chart, new_chart
from steadycast.charts.marks import band, dots, guide, line
from steadycast.charts.style import BLUE, GREY, INK, RED

# The history shown is cut to this many spans, so that the span stays wide enough to read.
_SPANS_SHOWN, _FEWEST_SHOWN = 4, 48


def effect_chart(
    label: str,
    times: pl.Series,
    values: Floats,
    summary: pl.DataFrame,
    path: pl.DataFrame,
    placebos: pl.DataFrame,
    level: float,
) -> Chart:
    """Draw one series, given its times and values before the span and its rows of the tables."""
    shown, span = max(_SPANS_SHOWN * path.height, _FEWEST_SHOWN), path[times.name]
    recent, actual = times.tail(shown), pl.Series(values[-shown:])
    with new_chart(2) as chart:
        top, bottom = chart.axes
        top.set_title(label)
        whole = pl.concat([recent, span]), pl.concat([actual, path["actual"]])
        line(top, *whole, color=INK, linewidth=1.1, label="Actual")
        line(top, span, path["expected"], color=BLUE, label="Expected")
        if path["lo"].count():
            band(top, span, path["lo"], path["hi"], label=f"{level:g}% interval")
        guide(top, x=span[0], linestyle="--")
        _draw_placebos(bottom, span.head(1), summary, placebos, level)
    return chart


def _draw_placebos(
    axes: Axes, start: pl.Series, summary: pl.DataFrame, placebos: pl.DataFrame, level: float
) -> None:
    percents = ("percent", "percent_lo", "percent_hi")
    relative = summary["percent_hi"].count() and not placebos["percent"].null_count()
    size, low, high = percents if relative else ("effect", "lo", "hi")
    axes.set_title(f"Effect over a span from each date, in {'percent' if relative else 'units'}")
    if placebos.height:
        dots(axes, placebos[start.name], placebos[size], color=GREY, label="Placebo")
    dots(axes, start, summary[size], color=RED, markersize=7, label="Effect")
    if summary[low].count():
        band(axes, start, summary[low], summary[high], color=RED, label=f"{level:g}% interval")
    guide(axes, y=0.0)
