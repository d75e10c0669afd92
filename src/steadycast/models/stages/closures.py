"""Closures: a regressor's 0 or 1 under which nothing ever sold, as with `open` or `sold_out`."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from steadycast.arrays import Bools, Floats, run_sums
from steadycast.core.batch import Batch
from steadycast.core.rows import Rows
from steadycast.models.pool.peers import Peers, has_peers
from steadycast.models.pool.terms import Terms, states_of

_CHANCE = 0.01  # that so many rows were all zeros, below which chance does not explain them
_STRAY = 0.02  # Peers may sell this often in a closure, beside how often they do in all.


@dataclass(frozen=True, kw_only=True)
class Closures(Rows):
    stored_as: ClassVar = "stage.closures"

    names: tuple[str, ...]
    states: Bools  # (windows, 2 * names): each regressor's 0, then each one's 1

    @classmethod
    def learn(cls, batch: Batch) -> Self | None:
        """Find each window's closures in its own rows, or else in its peers'."""
        if not batch.regressors:
            return None
        own = run_sums(Terms(batch).sales.T, batch.offsets)
        states = _closed(own)
        if len(windows := np.flatnonzero(has_peers(batch))):
            states[windows] |= _closed(Peers(batch.take(windows)).sales())
        states &= _unsold(own)
        return cls(names=batch.regressors, states=states) if states.any() else None

    def rows(self, batch: Batch) -> Bools:
        """Mark the rows that were closed."""
        return (batch.y == 0) & self.marks(batch, batch.x, batch.spread(self.states)).any(axis=1)

    def opened(self, batch: Batch) -> Batch:
        """Return the batch with gaps at those rows."""
        return batch.but(y=np.where(self.rows(batch), np.nan, batch.y))

    def ahead(self, batch: Batch, future: Floats) -> Bools:
        """Mark the (windows, horizon, names) closures. A sale since the fit ends a closure."""
        sold = self._states_at(batch, batch.x) & (np.abs(batch.y) > 0)[:, None]
        lasting = self.states & (run_sums(sold, batch.offsets) == 0)
        return self.marks(batch, future, lasting[:, None])

    def marks(self, batch: Batch, x: Floats, states: Bools) -> Bools:
        """Tell which of (..., names) regressors are in one of these states."""
        return np.logical_or(*np.split(self._states_at(batch, x) & states, 2, axis=-1))

    def of(self, names: tuple[str, ...]) -> Bools:
        """Tell for which windows any of these regressors marks a closure."""
        return self.states[:, np.tile(np.isin(self.names, names), 2)].sum(axis=1) > 0

    def _states_at(self, batch: Batch, x: Floats) -> Bools:
        return states_of(x[..., [batch.names.index(name) for name in self.names]].T).T


def _unsold(sales: Floats) -> Bools:
    """Tell the states in which a window has not sold, though it has in others."""
    sold = np.split(sales, 2, axis=1)[1]
    return (sold[:, :-1] == 0) & (sold[:, -1:] > 0)


def _closed(sales: Floats) -> Bools:
    """Judge (windows, columns) sums of `Terms.sales`."""
    zeros, sold = np.split(sales, 2, axis=1)
    selling = sold / np.maximum(zeros + sold, 1)
    overall = selling[:, -1:]
    return ((1 - overall) ** zeros[:, :-1] <= _CHANCE) & (selling[:, :-1] <= _STRAY * overall)
