"""The pool as some windows see it: up to their own ends, and without their own terms."""

from functools import cached_property

import numpy as np

from steadycast.arrays import Bools, Floats, Ints, run_sums
from steadycast.core.batch import Batch
from steadycast.core.pool import Pool, Sums, keys_of
from steadycast.core.windows import Windows
from steadycast.models.pool.gathering import first_dates
from steadycast.models.pool.sample import most_alike
from steadycast.models.pool.terms import Terms

_LEADING = 4  # the columns of `Terms.index` before the regressors'


def has_peers(batch: Batch) -> Bools:
    """Tell which windows' series are in a pool."""
    pool = batch.pool
    if pool is None or not set(batch.regressors) <= set(_named(pool)):
        return np.zeros(len(batch), dtype=bool)
    places = pool.place_of(batch.series)
    found = places >= 0
    found[found] = pool.groups[places[found], 0] >= 0
    return found


def is_new(batch: Batch) -> Bools:
    """Tell which windows are new products: their one value is at their peers' latest date."""
    new = batch.lengths == 1
    if batch.takes_new or not new.any():
        return new
    new &= has_peers(batch)
    if len(windows := np.flatnonzero(new)):
        peers = Peers(batch.take(windows))
        cells = keys_of(peers.groups[:, :1], peers.ends[:, None] + [-2, 0])
        new[windows] = (peers.pool.totals.moves.has(cells) == [True, False]).all(axis=1)
    return new


def _named(pool: Pool) -> list[str]:
    return [name for name in pool.source.regressor_names if name not in pool.source.auxiliary]


class Peers:
    """The sums of the peers in each of the groupings. Every window must be in the pool."""

    def __init__(self, batch: Batch) -> None:
        assert batch.pool is not None
        self.pool: Pool = batch.pool
        source, self.places = self.pool.source, self.pool.place_of(batch.series)
        # A check may hide some regressors from the windows.
        self.columns = np.array([*map(_named(self.pool).index, batch.regressors)], dtype=np.int64)
        self.of_index = np.append(range(_LEADING), _LEADING + self.columns)
        self.groups = self.pool.groups[self.places, :-1]
        self.firsts = first_dates(source.calendar)[self.places]
        self.ends = first_dates(batch.calendar)[batch.series] + batch.stops  # the first date ahead

    @cached_property
    def _own(self) -> Terms:
        source = self.pool.source
        stops = (self.ends - self.firsts).clip(1, source.lengths[self.places])
        return Terms(Windows.from_start(source, self.places, stops).batch())

    @cached_property
    def history(self) -> Ints:
        """The number of dates from the panel's first to each window's end."""
        keys, whole = self.pool.totals.moves.keys, self.groups[:, 0]
        first = keys[np.searchsorted(keys, keys_of(whole, np.zeros_like(whole)))]
        return keys_of(whole, self.ends) - first

    def index(self, width: int, groupings: Ints) -> Floats:
        """Return (columns, windows, groupings, dates) sums at each window's last dates."""
        dates, groups = self.ends[:, None] + np.arange(-width, 0), self.groups[:, groupings, None]
        own, rows = self._own.batch, dates - self.firsts[:, None]
        inside = (rows >= 0) & (rows < own.lengths[:, None])
        terms = self._own.index.take((rows + own.offsets[:-1, None]) * inside, axis=1) * inside
        totals = self.pool.totals.moves.at(keys_of(groups, dates[:, None]))
        return ((totals - terms[:, :, None]) * (groups >= 0))[self.of_index]

    def alike(self, logs: Floats, slopes: Floats) -> tuple[Floats, np.ndarray]:
        """Return such sums for one grouping more, and the nearest series, as `most_alike` does."""
        every = np.zeros((len(logs), len(self._own.x)))
        every[:, self.columns] = slopes
        groups = self.pool.groups[self.places]
        sums, nearest = most_alike(self.pool.totals, groups, self.ends, logs, every)
        return sums[self.of_index, :, None], nearest

    def launches(self, width: int) -> Floats:
        """Return (columns, windows, dates) sums. Series as old as the panel were not launched."""
        back = np.arange(-width, 0)
        keys = keys_of(self.groups[:, :1], self.ends[:, None] + back)
        return self.pool.totals.launches.at(keys) * (self.history[:, None] + back > 1)

    def moments(self) -> tuple[Floats, Floats]:
        """Return (windows, groupings, 1 + regressors, 1 + regressors) sums of products, and the
        whole panel's (2, windows, regressors) sums that tell the regressors' scales."""
        if (size := 1 + len(self._own.x)) == 1:
            return np.zeros((*self.groups.shape, 1, 1)), np.zeros((2, len(self.groups), 0))
        sums = self._so_far(self.pool.totals.moments, self._own.moments)
        first, second = np.triu_indices(size)
        square = np.empty((*sums.shape[:2], size, size))
        square[..., first, second] = square[..., second, first] = sums[..., : len(first)]
        kept, scales = np.append(0, 1 + self.columns), np.split(sums[:, 0, len(first) :], 2, axis=1)
        return square.take(kept, axis=2).take(kept, axis=3), np.take(scales, self.columns, axis=2)

    def sales(self) -> Floats:
        """Return the (windows, columns) counts of the whole panel."""
        counts = np.rint(self._so_far(self.pool.totals.sales, self._own.sales)[:, 0])
        size = len(self._own.x)
        kept = [*self.columns, *size + self.columns, 2 * size]
        return counts.reshape(len(counts), 2, -1)[:, :, kept].reshape(len(counts), -1)

    def _so_far(self, sums: Sums, terms: Floats | Bools) -> Floats:
        totals = np.moveaxis(sums.latest(keys_of(self.groups, self.ends[:, None] - 1)), 0, -1)
        own = run_sums(terms.T, self._own.batch.offsets)
        return (totals - own[:, None]) * (self.groups >= 0)[..., None]
