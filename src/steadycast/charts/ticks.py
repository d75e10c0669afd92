"""Few ticks, with short labels. Ticks are most of what a chart costs to draw."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import AutoLocator, Formatter, MaxNLocator, ScalarFormatter

_SUFFIXES = ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k"))
# Smaller numbers, years among them, are written in full.
_SHORTENED_FROM = 1e5


class ShortNumbers(Formatter):
    """Write 1500000 as 1.5M, with no offset or exponent set apart from the labels."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return self.format_ticks([x])[0]

    def format_ticks(self, values: Sequence[float]) -> list[str]:
        largest = max(map(abs, values), default=0.0)
        unit, suffix = 1.0, ""
        if _SHORTENED_FROM <= largest < 1e15:
            unit, suffix = next(pair for pair in _SUFFIXES if largest >= pair[0])
        # Twelve digits hide the rounding error in a tick's position.
        return [
            self.fix_minus(f"{value / unit:.12g}{suffix}") if abs(value) > 1e-12 * largest else "0"
            for value in values
        ]


def tidy_ticks(axes: Axes, columns: int) -> list[str]:
    """Replace Matplotlib's default ticks; return the labels on the left."""
    for axis, bins in ((axes.xaxis, 6 if columns == 1 else 3), (axes.yaxis, 5)):
        if isinstance(axis.get_major_locator(), AutoDateLocator):
            dates = AutoDateLocator(minticks=3, maxticks=7)
            axis.set_major_locator(dates)
            axis.set_major_formatter(ConciseDateFormatter(dates))
        if isinstance(axis.get_major_locator(), AutoLocator):
            whole = axis is axes.xaxis and np.ptp(axis.get_view_interval()) > 2
            axis.set_major_locator(MaxNLocator(bins, steps=[1, 2, 2.5, 5, 10], integer=whole))
        if isinstance(axis.get_major_formatter(), ScalarFormatter):
            axis.set_major_formatter(ShortNumbers())
    return axes.yaxis.get_major_formatter().format_ticks(list(axes.yaxis.get_majorticklocs()))


def has_date_note(axes: Axes) -> bool:
    """Tell whether the year or day that the date labels share is written below them."""
    formatter = axes.xaxis.get_major_formatter()
    formatter.format_ticks(list(axes.xaxis.get_majorticklocs()))
    return bool(formatter.get_offset())
