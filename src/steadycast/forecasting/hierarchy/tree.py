"""Which series each sum of a hierarchy adds up."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy import sparse

from steadycast.arrays import Floats, Ints
from steadycast.core.panel import Panel
from steadycast.errors import InputError
from steadycast.forecasting.hierarchy.members import ended_in, totals_in
from steadycast.forecasting.request import Groupings
from steadycast.io.table import name_key, option, quoted, quoted_list


@dataclass(frozen=True)
class Tree:
    """The nodes are the panel's own series, then the sums of each grouping, then the total."""

    n_bottom: int
    groupings: Groupings  # as the panel spells them; the last, the total's, is empty
    members: Ints  # the bottom series that count in the sums
    parents: Ints  # (groupings, members): the sum, counted from the first, that each belongs to
    totals: Ints  # the bottom series that are no members because they are sums of others
    ended: Ints  # the members that count as 0 after their last value
    # Regressors act on each series in its own way, so a sum's own forecast gives only its spread.
    driven: bool

    @classmethod
    def of(cls, panel: Panel, groupings: Groupings, without: Collection[int] = ()) -> Tree:
        """Group the series that could be read, but for totals and those `without` a forecast."""
        groupings = spelled(panel, groupings)
        totals, ended = totals_in(panel), ended_in(panel)
        without = set(without) - set(ended)  # Those need none.
        members = np.setdiff1d(np.flatnonzero(panel.lengths), [*without, *totals])
        members = members if len(members) else np.setdiff1d(totals, list(without))
        ids = pl.DataFrame(panel.id_columns)[members]
        parents = np.zeros((len(groupings), len(members)), dtype=np.int64)
        for level, names in enumerate(groupings[:-1]):
            parents[level] += ids[list(names)].to_struct().rank("dense").to_numpy() - 1
            parents[level + 1] = parents[level].max() + 1
        ended = np.intersect1d(ended, members)
        totals, driven = np.setdiff1d(totals, members), bool(panel.regressor_names)
        return cls(len(panel), groupings, members, parents, totals, ended, driven)

    @property
    def n_sums(self) -> int:
        return int(self.parents[-1, 0]) + 1

    @cached_property
    def summing(self) -> sparse.csr_array:
        """(sums, bottom series): 1 where a series counts in a sum."""
        where = self.parents.ravel(), np.tile(self.members, len(self.groupings))
        shape = self.n_sums, self.n_bottom
        return sparse.csr_array((np.ones(self.parents.size), where), shape=shape)

    @cached_property
    def levels(self) -> Ints:
        """Each node's level: 0 at the bottom, and 1 for the sums of the first grouping."""
        sizes = np.diff(self.parents.min(axis=1), append=self.n_sums)
        return np.repeat(np.arange(1 + len(sizes)), [self.n_bottom, *sizes])

    @cached_property
    def sizes(self) -> Floats:
        """The number of bottom series in each node."""
        return self.add_up(np.ones(self.n_bottom))

    def add_up(self, bottom: Floats) -> Floats:
        """Return every node's values, from (bottom series, ...) ones. NaN counts as nothing."""
        flat = bottom.reshape(self.n_bottom, bottom[0].size)
        sums = self.summing @ np.where(np.isnan(flat), 0, flat)
        return np.concatenate([bottom, sums.reshape(self.n_sums, *bottom.shape[1:])])


def spelled(panel: Panel, groupings: Groupings) -> Groupings:
    """Return the distinct groupings above the bottom in the panel's names, and the total's."""
    if not panel.id_names:
        raise InputError(
            f"A hierarchy adds up several series; name the columns that tell them apart with "
            f"{option('id')}."
        )
    known = {name_key(name): name for name in panel.id_names}
    distinct = {}
    for names in groupings:
        if unknown := [name for name in names if name_key(name) not in known]:
            raise InputError(
                f"The hierarchy groups by {quoted(unknown[0])}, but the id columns are "
                f"{quoted_list(panel.id_names)}; name every column of it with {option('id')}."
            )
        own = tuple(dict.fromkeys(known[name_key(name)] for name in names))
        if 0 < len(own) < len(panel.id_names):
            distinct[frozenset(own)] = own
    return (*distinct.values(), ())
