"""What the series of a panel share: sums by group and date, which partitions can add.

A series' term in a date's sums depends on its rows up to that date alone. So one pool serves every
cutoff: a window reads no date past its own end, and learns nothing that was not known then.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from steadycast.arrays import Bools, Floats, Ints, equal_runs

if TYPE_CHECKING:
    from steadycast.core.panel import Panel

DATE_BITS = 38  # A cell's key is its group, then its date in this many bits.


def keys_of(groups: Ints, dates: Ints) -> Ints:
    return (groups << DATE_BITS) + dates


class Sums(NamedTuple):
    """Some columns, summed in each cell of a group and a date."""

    keys: Ints  # rising
    values: Floats  # (columns, cells)

    @classmethod
    def of(cls, keys: Ints, values: Floats) -> Sums:
        """Add up the (columns, rows) values that share a key."""
        if (keys[1:] > keys[:-1]).all():
            return cls(keys, np.ascontiguousarray(values))
        order = np.argsort(keys, kind="stable")
        firsts = equal_runs(keys[order])[:-1]
        return cls(keys[order[firsts]], np.add.reduceat(values.take(order, axis=1), firsts, axis=1))

    @classmethod
    def total(cls, parts: Sequence[Sums]) -> Sums:
        keys, values = zip(*parts, strict=True)
        return cls.of(np.concatenate(keys), np.concatenate(values, axis=1))

    def at(self, keys: Ints) -> Floats:
        """Return (columns, ...) sums of these cells, with 0 for an empty one."""
        cells = self._last_by(keys)
        return self.values.take(cells, axis=1) * (self.keys[cells] == keys)

    def has(self, keys: Ints) -> Bools:
        return self.keys[self._last_by(keys)] == keys

    def latest(self, keys: Ints) -> Floats:
        """Return the sums of each group's last cell at or before these, or 0."""
        cells = self._last_by(keys)
        found = self.keys[cells]
        in_time = (found <= keys) & (found >> DATE_BITS == keys >> DATE_BITS)
        return self.values.take(cells, axis=1) * in_time

    def runs(self) -> Ints:
        """Return the offsets of the groups' cells."""
        edges = np.searchsorted(self.keys, np.arange((self.keys[-1] >> DATE_BITS) + 2) << DATE_BITS)
        return np.unique(edges)

    def _last_by(self, keys: Ints) -> Ints:
        return np.searchsorted(self.keys, keys, "right") - 1


class Totals(NamedTuple):
    """The sums of some series. `models.pool.terms` says what their columns are."""

    names: np.ndarray  # of the groups, sorted
    moves: Sums  # of each date
    launches: Sums  # of each date, in the whole panel
    moments: Sums  # of each date, or in a pool, of all dates so far
    sales: Sums  # likewise, in the whole panel
    sample: Sums  # of each date, in groups of one series


@dataclass(frozen=True, kw_only=True)
class Pool:
    """A panel's totals, and what lets each of its series take its own terms out of them."""

    totals: Totals
    source: Panel  # the series as they were summed, whatever a check has done to them since
    groups: Ints  # (source, groupings): the whole panel, each id column, the sample; or -1
    places: Ints  # of the present panel's series in `source`

    def place_of(self, series: Ints) -> Ints:
        """Return -1 for series that were added to the panel later, such as a hierarchy's sums."""
        added = series >= len(self.places)
        return np.where(added, -1, self.places[np.where(added, 0, series)])

    def take(self, series: Ints) -> Pool:
        return replace(self, places=self.place_of(series))

    def only(self, series: Ints) -> Pool:
        """Return the pool without the rows of other series, to send it to another machine."""
        kept = np.setdiff1d(self.place_of(series), [-1])
        places = np.where(np.isin(self.places, kept), np.searchsorted(kept, self.places), -1)
        return replace(self, source=self.source.take(kept), groups=self.groups[kept], places=places)
