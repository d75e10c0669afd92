"""Which series of a panel must not be added to the others. All its series end together."""

from itertools import combinations

import numpy as np
import polars as pl

from steadycast.arrays import Bools, Ints, known_lengths, ranges
from steadycast.core.panel import Panel
from steadycast.core.time.days import FOUR_WEEKS
from steadycast.core.time.units import DAY
from steadycast.io.columns.totals import is_labelled, total_rows
from steadycast.io.source import BLANK_ID

# A series whose latest values are missing for no longer than either of these is merely late.
_LATE_PERIODS, _LATE_TIME = 3, FOUR_WEEKS * DAY


def totals_in(panel: Panel) -> Ints:
    """Return the series that are labelled as totals, and equal the sum of others."""
    if not any(is_labelled(ids).any() for ids in panel.id_columns):
        return np.zeros(0, dtype=np.int64)
    labels = pl.DataFrame([ids.cast(pl.String).replace(BLANK_ID, None) for ids in panel.id_columns])
    series = np.repeat(np.arange(len(panel)), panel.lengths)
    times = pl.Series(ranges(-panel.lengths, panel.lengths))
    return np.unique(series[total_rows(labels[series], times, panel.values)])


def silences(panel: Panel) -> Ints:
    """Count each series' periods since its last value."""
    return panel.lengths - known_lengths(panel.values, panel.offsets)


def ended_in(panel: Panel) -> Ints:
    """Return the series that moved to another parent, or that stopped long before the others.

    Long is longer than any pause in the series' own past, so a seasonal product has not ended.
    One with a single value never began, and fails as it would without a hierarchy.
    """
    silent = silences(panel)
    latest = silent[panel.lengths > 0].min()
    if not len(series := np.flatnonzero((silent > latest) & (panel.lengths - silent > 1))):
        return series
    past = panel.take(series)
    known = np.flatnonzero(~np.isnan(past.values))
    pauses = np.diff(known, prepend=-1) - 1
    firsts = np.searchsorted(known, past.offsets[:-1])
    pauses[firsts] = 0
    is_long = silent[series] - latest > np.maximum.reduceat(pauses, firsts).clip(min=_LATE_PERIODS)
    if panel.calendar.kind != "number":
        last, now = (
            panel.calendar.wall(series, past.lengths - n) for n in (silent[series], latest)
        )
        is_long &= now - last > _LATE_TIME
    return series[is_long | _has_successor(panel, silent)[series]]


def _has_successor(panel: Panel, silent: Ints) -> Bools:
    """Mark the series that no other with some of its ids overlaps, and that one of them follows."""
    ids = [f"id {place}" for place in range(len(panel.ids))]
    spans = pl.DataFrame(dict(zip(ids, panel.id_columns, strict=True))).with_columns(
        series=np.arange(len(panel)), start=-panel.lengths, stop=-silent
    )
    spans = spans.filter(panel.lengths > 0).sort("start")
    start, stop = pl.col("start"), pl.col("stop")
    follows = (start.shift(-1) >= stop) & (stop.cum_max().shift() <= start).fill_null(True)
    found = np.zeros(len(panel), dtype=bool)
    for count in {1, len(ids) - 1} - {0, len(ids)}:
        for own in combinations(ids, count):
            found[spans.filter(follows.over(own))["series"]] = True
    return found
