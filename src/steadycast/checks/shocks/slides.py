"""Collapses and surges spread over some weeks, which no single day shows as a shock."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from steadycast.arrays import places, run_means
from steadycast.core.panel import Panel
from steadycast.core.time.calendar import ANCHOR, STEP, UNIT
from steadycast.core.time.units import DAYS, DAYS_OPEN
from steadycast.evaluation.rules import lagged
from steadycast.page.dates import WEEKS_IN_YEAR

_WEEKS, _FEWEST_ROWS = 2, 3  # in each stretch that is compared, and in the one between them
_DOUBLINGS = 2  # of those stretches, for slower slides
# The level must halve or double, and move this many times as far as it does on average.
_LEAST, _UNUSUAL = np.log(2), 5.0


def slides(panel: Panel) -> Iterator[tuple[int, int, int, float, float]]:
    """Yield each daily or weekly series' most unusual, if it has any.

    A slide is its series, its first and last positions, and the mean levels after and before it.
    """
    grids, lengths = panel.calendar.grids, panel.lengths
    dated = grids[:, UNIT] == DAYS
    if not dated.any():
        return
    week = np.zeros(len(panel))
    week[dated] = DAYS_OPEN[grids[dated, ANCHOR]] / grids[dated, STEP]
    widths = np.repeat(np.maximum(np.rint(_WEEKS * week), _FEWEST_ROWS).astype(np.int64), lengths)
    position, moved = places(lengths), partial(lagged, panel)
    totals, counts = np.zeros((2, len(position)))
    for lag in range(widths.max()):
        earlier = np.where(lag < widths, moved(panel.values, np.array(lag)), np.nan)
        totals += np.nan_to_num(earlier)
        counts += ~np.isnan(earlier)
    year = np.repeat(np.rint(WEEKS_IN_YEAR * week).astype(np.int64), lengths)
    before = totals / np.where(2 * counts > widths, counts, np.nan)
    found: dict[int, tuple[float, int, int, float, float]] = {}
    for _ in range(1 + _DOUBLINGS):
        after = moved(before, -2 * widths)
        with np.errstate(divide="ignore", invalid="ignore"):
            change = np.where((before > 0) & (after > 0), np.abs(np.log(after / before)), np.nan)
            rarity = change / np.repeat(run_means(change, panel.offsets), lengths)
        seasonal = np.fmax(moved(change, year), moved(change, -year)) > change / 2
        rows = np.flatnonzero((change > _LEAST) & (rarity > _UNUSUAL) & ~seasonal & (year > 0))
        owners = np.searchsorted(panel.offsets, rows, "right") - 1
        for series, row in zip(owners.tolist(), rows.tolist(), strict=True):
            first, last = int(position[row] + 1), int(position[row] + widths[row])
            slide = float(rarity[row]), first, last, float(after[row]), float(before[row])
            found[series] = max(slide, found.get(series, slide))
        before, widths = (before + moved(before, widths)) / 2, 2 * widths
    for series, (_, first, last, now, then) in found.items():
        yield series, first, last, now, then
