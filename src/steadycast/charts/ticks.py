"""Few ticks, with short labels. Ticks are most of what a chart costs to draw."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import AutoLocator, Formatter, ScalarFormatter

_SUFFIXES = ("", "k", "M", "B", "T")
# Smaller numbers, years among them, are written in full.
_SHORTENED_FROM = 1e5


class ShortNumbers(Formatter):
    """Write 1500000 as 1.5M, with no offset or exponent set apart from the labels."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return self.format_ticks([x])[0]

    def format_ticks(self, values: Sequence[float]) -> list[str]:
        largest = max(map(abs, values), default=0.0)
        power = int(np.log10(largest) // 3) if _SHORTENED_FROM <= largest < 1e15 else 0
        unit, suffix = 1000**power, _SUFFIXES[power]
        # Twelve digits hide the rounding error in a tick's position.
        return [
            self.fix_minus(f"{value / unit:.12g}{suffix}") if abs(value) > 1e-12 * largest else "0"
            for value in values
        ]


def tidy_ticks(axes: Axes) -> list[str]:
    """Thin out Matplotlib's default ticks; return the labels on the left."""
    for axis in (axes.xaxis, axes.yaxis):
        locator = axis.get_major_locator()
        if isinstance(locator, AutoDateLocator):
            dates = AutoDateLocator(minticks=3, maxticks=7)
            axis.set_major_locator(dates)
            axis.set_major_formatter(ConciseDateFormatter(dates))
        if isinstance(locator, AutoLocator):
            whole = axis is axes.xaxis and np.ptp(axis.get_view_interval()) > 2
            locator.set_params(nbins=5, integer=whole)
        if isinstance(axis.get_major_formatter(), ScalarFormatter):
            axis.set_major_formatter(ShortNumbers())
    return _labels(axes.yaxis)


def has_date_note(axes: Axes) -> bool:
    """Tell whether the year or day that the date labels share is written below them."""
    _labels(axes.xaxis)
    return bool(axes.xaxis.get_major_formatter().get_offset())


def _labels(axis: Axis) -> list[str]:
    return axis.get_major_formatter().format_ticks(list(axis.get_majorticklocs()))
