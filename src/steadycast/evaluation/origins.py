"""The rolling origins of a replay."""

from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from steadycast.arrays import Ints, next_known, places, run_sums
from steadycast.core.limits import MAX_ROWS, check_size
from steadycast.core.panel import Panel
from steadycast.core.windows import Windows
from steadycast.errors import InputError
from steadycast.settings import check_count
from steadycast.wording import count


def first_origins(panel: Panel, start: Any, window: int | None, default: Ints) -> Ints:
    """Return how many rows of each series the first origin has behind it.

    `start` is that count, or the date of the last such row. Without it, the first origin is that
    of the first full `window`, or else `default`.
    """
    if window is not None:
        check_count("window", window, 2)
    if start is None:
        return default if window is None else np.full(len(panel), window)
    start = _year_or_count(panel, start)
    if isinstance(start, Real):
        check_count("start", start, 2)
        return np.full(len(panel), start, dtype=np.int64)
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
    stops = first[series] + places(counts) * steps[series]
    return at_most(Windows.from_start(panel, series, stops), window)


def at_most(windows: Windows, rows: int | None) -> Windows:
    """Cut each window to so many of its latest rows, or leave it whole for None."""
    if rows is None:
        return windows
    panel, starts = windows.panel, np.maximum(windows.stops - rows, windows.starts)
    # Leading blanks are trimmed as they are from a series, so that the two give the same fit.
    offsets = panel.offsets[windows.series]
    starts = next_known(panel.values, offsets + starts) - offsets
    return replace(windows, starts=np.minimum(starts, windows.stops - 1))


def long_enough(panel: Panel, fewest: int, job: str) -> tuple[Windows, dict[int, str]]:
    """Return each series up to its last value, and the reason for those with too few values."""
    values = run_sums(~np.isnan(panel.values), panel.offsets).astype(np.int64)
    reasons = {
        series: f"it has {count(int(values[series]), 'value')}, and {job} needs {fewest}"
        for series in np.flatnonzero(values < fewest).tolist()
    }
    panel.require_survivor(reasons | panel.problems)
    kept = np.flatnonzero(values >= fewest)
    return Windows.from_start(panel, kept, ends_of(panel)[kept]), reasons


def ends_of(panel: Panel) -> Ints:
    """Return each series' length without its trailing blanks."""
    known = ~np.isnan(panel.values)
    counts = run_sums(known, panel.offsets).astype(np.int64)
    after = np.concatenate([[0], np.flatnonzero(known) + 1])[counts.cumsum()]
    return np.where(counts > 0, after - panel.offsets[:-1], 0)


def _year_or_count(panel: Panel, start: Any) -> Any:
    """Read a number such as 1950 as a time, if it is among the data's and is too large a count."""
    if not isinstance(start, Integral) or int(start) <= panel.lengths.max():
        return start
    try:
        rows = panel.calendar.locate(np.arange(len(panel)), str(start), side="right")
    except InputError:
        return start
    return str(start) if ((rows > 0) & (rows <= panel.lengths)).any() else start
