"""The rolling origins of a replay."""

from numbers import Integral
from typing import Any

import numpy as np

from steadycast.arrays import Ints, ranges
from steadycast.data.limits import MAX_ROWS, check_size
from steadycast.data.panel import Panel
from steadycast.models.replay import Windows
from steadycast.settings import check_count


def first_origins(panel: Panel, start: Any, window: int | None, default: Ints) -> Ints:
    """Return how many rows of each series the first origin has behind it.

    `start` is that count, or the date of the last such row. Without it, the first origin is that
    of the first full `window`, or else `default`.
    """
    if window is not None:
        check_count("window", window, 2)
    if start is None:
        return default if window is None else np.full(len(panel), window)
    if isinstance(start, Integral):
        check_count("start", start, 2)
        return np.full(len(panel), int(start))
    return np.maximum(panel.calendar.locate(np.arange(len(panel)), start, side="right"), 2)


def rolling(
    panel: Panel, first: Ints, last: Ints, step: Ints | int = 1, window: int | None = None
) -> Windows:
    """Return each series' windows that stop at `first`, `first + step`, ... up to `last` rows.

    They expand from the series' start, or slide with at most `window` rows. They come series by
    series, oldest first. A series whose `last` is before its `first` gets none.
    """
    steps = np.broadcast_to(step, len(panel))
    counts = np.maximum((last - first) // steps + 1, 0) * (panel.lengths > 0)
    check_size(int(counts.sum()), MAX_ROWS, "origins")
    series = np.repeat(np.arange(len(panel)), counts)
    stops = first[series] + ranges(np.zeros_like(counts), counts) * steps[series]
    starts = np.zeros_like(stops) if window is None else np.maximum(stops - window, 0)
    return Windows(panel, series, starts, stops)
