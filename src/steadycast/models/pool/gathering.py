"""Sum the terms of a panel's series, add up partitions, and make the pool."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from steadycast.arrays import Floats, Ints
from steadycast.core.panel import Panel
from steadycast.core.pool import DATE_BITS, Pool, Sums, Totals, keys_of
from steadycast.core.time.calendar import ORIGIN, STEP, UNIT, Calendar
from steadycast.core.time.units import OPEN
from steadycast.core.windows import Windows
from steadycast.models.pool.means import running_sums
from steadycast.models.pool.sample import sample_names, thinned
from steadycast.models.pool.terms import Terms
from steadycast.parallel import split

FEWEST = 3  # series in a group: one and two peers, whose disagreement shows their noise
MOST_REGRESSORS = 24  # The sums grow with the square of their number.
_NOTHING = Totals(np.array([], dtype=str), *[Sums(np.arange(0), np.empty((0, 0)))] * 5)


def first_dates(calendar: Calendar) -> Ints:
    """Return each series' first date as a count of steps that its peers share."""
    return calendar.grids[:, ORIGIN] // calendar.grids[:, STEP] + (1 << DATE_BITS - 1)


def pools(models: Sequence[object]) -> bool:
    return any(getattr(model, "pools", False) for model in models)


def with_pool(models: Sequence[object], panel: Panel, totals: Totals | None = None) -> Panel:
    """Return the panel with a new pool if a model wants one. A partition gets `totals` of all."""
    if not pools(models):
        return panel
    source = replace(panel, pool=None)
    if _too_wide(panel) or (totals is None and len(panel) < FEWEST):
        return source
    labels = _labels(source)
    if totals is None:
        totals = _summed(source, labels, FEWEST)
    if not len(totals.names):
        return source
    totals = totals._replace(moments=_so_far(totals.moments), sales=_so_far(totals.sales))
    groups = _places(totals.names, labels)
    pool = Pool(totals=totals, source=source, groups=groups, places=np.arange(len(panel)))
    return replace(panel, pool=pool)


def partition_totals(panel: Panel, columns: Sequence[str]) -> Totals:
    """Return one partition's part of the totals, for the whole and these id columns."""
    labels = _labels(panel)
    labels[:, 1:-1][:, [name not in columns for name in panel.id_names]] = ""
    return _summed(panel, labels[:0] if _too_wide(panel) else labels, 1)


def added(seen: Sequence[Totals | None]) -> Totals:
    """Add up the totals of partitions."""
    if not (parts := [part for part in seen if part and len(part.names)]):
        return _NOTHING
    names = np.unique(np.concatenate([part.names for part in parts]))

    def renamed(part: Totals, sums: Sums) -> Sums:
        groups, dates = np.divmod(sums.keys, 1 << DATE_BITS)
        return sums._replace(keys=keys_of(np.searchsorted(names, part.names)[groups], dates))

    tables = zip(*([renamed(part, sums) for sums in part[1:]] for part in parts), strict=True)
    return thinned(Totals(names, *map(Sums.total, tables)))


def _too_wide(panel: Panel) -> bool:
    return len(panel.regressor_names) - len(panel.auxiliary) > MOST_REGRESSORS


def _labels(panel: Panel) -> np.ndarray:
    """Name each series' groups, as in `Pool.groups`. Only series on one grid are peers."""
    grids, dates = panel.calendar.grids.copy(), first_dates(panel.calendar)
    grids[:, ORIGIN] %= grids[:, STEP]
    distinct, which = np.unique(grids, axis=0, return_inverse=True)
    grid = np.array([str(row) for row in distinct.tolist()])[which]
    columns = [np.char.add(f"{place}=", ids.astype(str)) for place, ids in enumerate(panel.ids)]
    labels = np.column_stack([grid, *(np.char.add(grid, column) for column in columns)])
    in_range = np.isin(dates >> DATE_BITS - 2, (1, 2))
    labels[(panel.lengths == 0) | (grids[:, UNIT] == OPEN) | ~in_range] = ""
    return np.column_stack([labels, sample_names(panel, labels[:, 0], dates)])


def _places(names: np.ndarray, labels: np.ndarray) -> Ints:
    places = np.searchsorted(names, labels).clip(max=len(names) - 1)
    return np.where(names[places] == labels, places, -1)


def _summed(panel: Panel, labels: np.ndarray, fewest: int) -> Totals:
    names, sizes = np.unique(labels[labels != ""], return_counts=True)
    if not len(names := names[(sizes >= fewest) | np.isin(names, labels[:, [0, -1]])]):
        return _NOTHING
    groups, firsts = _places(names, labels), first_dates(panel.calendar)
    series = np.flatnonzero(groups[:, 0] >= 0)
    windows = Windows.from_start(panel, series, panel.lengths[series])
    # Columns that share their cells are summed together, so that those are sorted once.
    in_groups, in_whole, in_sample = list[Sums](), list[Sums](), list[Sums]()
    for piece in split(windows.stops, 1):
        batch = windows[piece].batch()
        terms, dates = Terms(batch), batch.spread(firsts[batch.series]) + batch.positions
        *grouped, sampled = (keys_of(batch.spread(own), dates) for own in groups[batch.series].T)
        shared = np.vstack([terms.index, terms.moments])
        for keys in grouped:
            _add(in_groups, keys, shared)
        _add(in_whole, grouped[0], np.vstack([terms.launches, terms.sales]))
        _add(in_sample, sampled, np.vstack([terms.paths, terms.index]))
    moves, moments = _parted(Sums.total(in_groups), len(terms.index))
    launches, sales = _parted(Sums.total(in_whole), len(terms.launches))
    return Totals(names, moves, launches, moments, sales, Sums.total(in_sample))


def _add(parts: list[Sums], keys: Ints, values: Floats) -> None:
    """Sum the rows that are in a group. To bound time and memory, add up parts as they grow."""
    if not (inside := keys >= 0).all():
        keys, values = keys[inside], values.compress(inside, axis=1)
    parts.append(Sums.of(keys, values))
    if sum(len(each.keys) for each in parts[1:]) > 2 * len(parts[0].keys):
        parts[:] = [Sums.total(parts)]


def _parted(sums: Sums, column: int) -> list[Sums]:
    return [Sums(sums.keys, part.copy()) for part in np.split(sums.values, [column])]


def _so_far(sums: Sums) -> Sums:
    return sums._replace(values=running_sums(sums.values, sums.runs()))
