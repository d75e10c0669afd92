"""A span against what was expected of it, and its effect among the placebos'."""

import numpy as np

from steadycast.charts.figure import Chart, new_chart
from steadycast.charts.marks import actuals, band, dots, guide, line
from steadycast.charts.style import BLUE, GREY, RED, THICK
from steadycast.charts.thinning import rows_shown
from steadycast.checks.effect.result import Effect
from steadycast.result import times_of


def effect_chart(result: Effect, series: int) -> Chart:
    """Draw one series up to the end of its span, then its effect after those of the placebos."""
    panel, label = result.panel, f"{result.level:g}% interval"
    summary, path, placebos = (
        result.rows(name, series) for name in ("summary", "path", "placebos")
    )
    start, span = result.spans.starts[result.spans.series == series][0], path[panel.time_name]
    rows = np.arange(max(start - rows_shown(len(span)), 0), start + len(span))
    relative = summary["percent_hi"].count() and not placebos["percent"].null_count()
    size, low, high = (
        ("percent", "percent_lo", "percent_hi") if relative else ("effect", "lo", "hi")
    )
    with new_chart(0) as chart:
        axes = chart.panel(panel.label(series))
        actuals(axes, times_of(panel, series, rows), panel.values[panel.offsets[series] + rows])
        line(axes, span, path["expected"], color=BLUE, label="Expected")
        if path["lo"].count():
            band(axes, span, path["lo"], path["hi"], label=label)
        guide(axes, x=span[0], linestyle="--")
        axes = chart.panel(
            f"Effect over a span from each date, in {'percent' if relative else 'units'}"
        )
        if placebos.height:
            dots(axes, placebos[span.name], placebos[size], color=GREY, label="Placebo")
        dots(axes, span[:1], summary[size], color=RED, markersize=THICK, label="Effect")
        if summary[low].count():
            band(axes, span[:1], summary[low], summary[high], color=RED, label=label)
        guide(axes, y=0.0)
    return chart
