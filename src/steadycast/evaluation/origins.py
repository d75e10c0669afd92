"""The one scheduler of the origins from which a check forecasts."""

from dataclasses import replace
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from steadycast.arrays import Ints, known_lengths, next_known, offsets_of, places, ranges, run_sums
from steadycast.core.batch import Batch
from steadycast.core.limits import MAX_ROWS, check_size
from steadycast.core.panel import Panel
from steadycast.core.windows import Windows
from steadycast.errors import InputError
from steadycast.settings import check_count
from steadycast.wording import count

FEWEST_ROWS = 8  # behind a default first origin
FEW_ORIGINS = 24  # where each costs a slow fit, or a check has many others to make
MOST_ROWS = 3_000  # behind an origin, where a check must bound its time


class Schedule(NamedTuple):
    windows: Windows  # series by series, oldest first
    steps: Ints  # for each series of the panel


def schedule(
    panel: Panel,
    seasons: Ints,
    first: Ints,
    last: Ints,
    *,
    step: Ints | int | None = None,
    about: Ints | int = FEW_ORIGINS,
    most: Ints | int | None = None,
    window: int | None = None,
    both_ends: bool = False,
) -> Schedule:
    """Lay out each series' origins, with from `first` to `last` rows behind them.

    A `step` is taken as given, and counts from `first`. Without one, origins count back from
    `last`, spaced so that there are `about` so many, and never in line with a season. `most` keeps
    only the latest. With `both_ends`, `first` and `last` are both origins, whatever the step.

    Windows expand, or slide with at most `window` rows. A series whose `last` is before its
    `first` gets none.
    """
    span = np.maximum(last - first, 0)
    if isinstance(step, np.ndarray):
        steps = step
    elif step is not None:
        check_count("step", step, 1)
        steps = np.full(len(panel), min(int(step), len(panel.values)))
    else:
        wanted = np.maximum(-(-span // about), 1)
        steps = off_season(
            wanted, np.column_stack([seasons, panel.calendar.seasons]), most is not None
        )
        if not both_ends:
            first = first + span % steps
    if most is not None:
        first = np.maximum(first, last - (most - 1) * steps)
    reach = last + steps - 1 if both_ends else last
    counts = np.where((last >= first) & (panel.lengths > 0), (reach - first) // steps + 1, 0)
    check_size(int(counts.sum()), MAX_ROWS, "origins")
    series = np.repeat(np.arange(len(panel)), counts)
    stops = np.minimum(first[series] + places(counts) * steps[series], last[series])
    return Schedule(at_most(Windows.from_start(panel, series, stops), window), steps)


def spread(panel: Panel, seasons: Ints, first: Ints, last: Ints, most: Ints) -> Windows:
    """Lay out at most so many origins from `first` to `last`, which are both among them."""
    counts = np.clip(last - first + 1, 0, most) * (panel.lengths > 0)
    check_size(int(counts.sum()), MAX_ROWS, "origins")
    # Two gaps together are kept out of season, which shortens them less than it would one. Where
    # that would leave origins side by side, they are close enough to visit many periods anyway.
    even = 2 * (last - first) / np.maximum(counts - 1, 1)
    cycles = np.column_stack([seasons, panel.calendar.seasons])
    two_gaps = off_season(np.maximum(even, 1).astype(np.int64), cycles, downward=True)
    two_gaps = np.where(two_gaps > 2, two_gaps, even)
    series, place = np.repeat(np.arange(len(panel)), counts), places(counts)
    back = ((counts[series] - 1 - place) * two_gaps[series] / 2).astype(np.int64)
    return Windows.from_start(panel, series, np.where(place, last[series] - back, first[series]))


def off_season(steps: Ints, seasons: np.ndarray, downward: bool = False) -> Ints:
    """Return the nearest steps that share no factor with any of each series' seasons.

    One that did would put origins in only some periods of that season. `downward` allows
    no larger step.
    """
    whole = np.maximum(np.rint(seasons), 1).astype(np.int64)
    found, tries = steps.copy(), 0
    while (in_line := (np.gcd(found[:, None], whole) > 1).any(axis=1)).any():
        tries += 1
        # One more, one less, two more, ...
        found[in_line] += -1 if downward else tries * (-1) ** (tries + 1)
    return found


def halfway(ends: Ints, last: Ints, seasons: Ints) -> Ints:
    """Return the usual first origin: half the rows, but two seasons if that is not past `last`."""
    half, learnt = np.maximum(ends // 2, FEWEST_ROWS), 2 * seasons + 2
    return np.where(learnt <= last, np.maximum(half, learnt), half)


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


def at_most(windows: Windows, rows: Ints | int | None) -> Windows:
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
    return known_lengths(panel.values, panel.offsets)


def starting_at(panel: Panel, rows: Ints) -> Panel:
    """Drop so many early rows of each series or, for a negative count, put blanks before it."""
    if not rows.any():
        return panel
    lengths, firsts = panel.lengths - rows, panel.offsets[:-1]
    kept = ranges(firsts + rows, lengths)
    values, regressors = panel.values[kept.clip(0)], panel.regressors[kept.clip(0)]
    blank = kept < firsts.repeat(lengths)
    values[blank] = regressors[blank] = np.nan
    return replace(
        panel,
        values=values,
        offsets=offsets_of(lengths),
        regressors=regressors,
        calendar=panel.calendar.starting_at(rows),
        has_row=None,
    )


def rows_in(panel: Panel, batch: Batch) -> Ints:
    """Return the row of the panel that each row of a batch was copied from."""
    return ranges(panel.offsets[batch.series] + batch.starts, batch.lengths)


def _year_or_count(panel: Panel, start: Any) -> Any:
    """Read a number such as 1950 as a time, if it is among the data's and is too large a count."""
    if not isinstance(start, Integral) or int(start) <= panel.lengths.max():
        return start
    try:
        rows = panel.calendar.locate(np.arange(len(panel)), str(start), side="right")
    except InputError:
        return start
    return str(start) if ((rows > 0) & (rows <= panel.lengths)).any() else start
