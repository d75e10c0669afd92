"""What each window borrows from its peers, and the forecast that follows from it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from steadycast.arrays import Bools, Floats, Ints, groups_of, run_means, run_sums, zeroed
from steadycast.core.batch import Batch
from steadycast.core.rows import Rows
from steadycast.models.pool import paths
from steadycast.models.pool.index import (
    Moves,
    beyond_chance,
    in_use,
    index_of,
    learn_launch,
    learn_loadings,
)
from steadycast.models.pool.means import deviations, mean
from steadycast.models.pool.paths import Cycles, carry
from steadycast.models.pool.peers import Peers, has_peers
from steadycast.models.pool.slopes import Slopes
from steadycast.models.pool.terms import DECAY, SHIFT, regressors_of, short_cycle

_YEARS, _FEWEST_DATES, _MOST_DATES = 8, 32, 1152  # of history that are read
_YOUNG = 3  # years: an older series knows its season, and would only find chance likenesses
_CELLS = 1 << 16  # windows times dates, at a time
_INDEX_SPREAD = 0.1
_LEAST_WORTH, _FULL_WORTH = 0.03, 0.15


@dataclass(frozen=True, kw_only=True)
class Loan(Rows):
    """log(value + shift) = regressors' effects + loadings on the peers' indexes + the rest."""

    stored_as: ClassVar = "pool.loan"

    rows: Ints
    zeros: Floats  # their share of the rows; logs suit a slow mover badly
    shift: Floats
    slopes: Slopes
    loadings: Floats  # (windows, groupings): the whole panel, each id column, and those most alike
    peers: Ints  # (windows, groupings): how many there were; 0 for a grouping that is not used
    nearest: np.ndarray  # of str objects: the label of the series that is most like it
    spread: Floats  # the variance of a peer's own moves
    launch: Floats  # how far the first value is thought to fall short; 0 unless it was launched
    launch_variance: Floats
    fit: Floats  # the share of the series' moves that the indexes explain

    @property
    def worth(self) -> Floats:
        """From 0 to 1: how far the peers are shown to bear on the series, by index or by slopes."""
        shown = self.fit + (self.slopes.clear * self.slopes.pooled).max(axis=1, initial=0)
        # A newcomer needs their spread.
        shown = (shown + 1 / self.rows**2) * (self.peers[:, 0] > 0)
        return ((shown - _LEAST_WORTH) / (_FULL_WORTH - _LEAST_WORTH)).clip(0, 1) * (1 - self.zeros)

    @classmethod
    def learn(cls, view: View) -> Loan:
        batch, peers, columns = view.batch, view.peers, [*view.groupings, -1]
        zeros = run_sums(batch.y == 0, batch.offsets) / batch.observed
        shift = (SHIFT + zeros) * run_means(np.maximum(batch.y, 0), batch.offsets)
        z = view.logs(shift)
        x = np.where(np.isnan(z)[:, None], np.nan, view.x)
        moments, scales = peers.moments()
        slopes = Slopes.lent_for(x, moments[:, view.groupings], scales, in_use(view.sums[0]))
        moves, nearest = view.moves(z, slopes)
        left = 1 - slopes.explained
        spread, noise = moves.spread() * left, mean(moves.scatter / moves.peers) * left[:, None]
        if batch.regressors:
            slopes = slopes.updated(z, x, view.cycles.week, spread)
        shared, own = moves.without(slopes.of_peers), z - slopes.effects(x).sum(axis=1)
        moves.used[:, -1] &= beyond_chance(shared, own)
        found, fit = learn_loadings(shared, noise, moves.used, own, spread)
        launch = learn_launch(peers.launches(view.width), index_of(shared[:, :1])[:, 0], spread)
        launched = (batch.starts == 0) & (batch.lengths < peers.history)
        loadings, counts = np.zeros((2, len(batch), peers.pool.groups.shape[1]))
        loadings[:, columns] = found
        counts[:, columns] = zeroed(moves.peers).max(axis=2) * moves.used
        return cls(
            rows=batch.observed,
            launch=launch[0] * launched,
            launch_variance=launch[1] * launched,
            zeros=zeros,
            shift=shift,
            nearest=nearest,
            slopes=slopes,
            loadings=loadings,
            peers=counts.astype(np.int64),
            spread=spread,
            fit=fit,
        )

    def level_doubt(self, rows: Ints) -> Floats:
        """Return the variance of a level that rests on so few values."""
        rows = np.maximum(rows, 1)
        return (self.spread + self.launch_variance) / rows**2

    def outlook(self, view: View, future: Floats) -> tuple[Floats, Floats]:
        """Return the (parts, windows, dates + horizon) `Path` and effects, and the variance ahead.

        The index and the rest are forecast apart, since the index has the longer, calmer history.
        """
        slopes, horizon, width = self.slopes, future.shape[2], view.width
        departures = slopes.departures(np.concatenate([view.x, future], axis=2))
        effects = slopes.estimate[..., None] * departures
        logs = view.logs(self.shift)
        moves = view.moves(np.where(self.loadings[:, -1:], logs, np.nan), slopes)[0]
        indexes = index_of(moves.without(slopes.of_peers))
        index = (self.loadings[:, [*view.groupings, -1], None] * indexes).sum(axis=1)
        rest = logs - effects[..., :width].sum(axis=1) - index
        rest += self.launch[:, None] * (view.rows == 0)
        guess = _INDEX_SPREAD * mean(deviations(index, DECAY) ** 2)
        shared = carry(index, view.cycles, horizon, paths.OF_INDEX, guess)
        own = carry(rest, view.cycles, horizon, paths.OF_REST, self.spread)
        doubt = ((slopes.se[..., None] * departures[..., width:]) ** 2).sum(axis=1)
        doubt += self.level_doubt(view.batch.observed)[:, None]
        *parts, variance = map(np.add, shared, own)
        return np.array([*parts, *effects.swapaxes(0, 1)]), variance + doubt


class View:
    """Windows with the same cycles as (windows, dates) tables, which end where each window does."""

    def __init__(self, batch: Batch, cycles: Cycles, width: int) -> None:
        self.batch, self.cycles, self.width, self.peers = batch, cycles, width, Peers(batch)
        self.rows = batch.lengths[:, None] + np.arange(-width, 0)
        self.x = np.ascontiguousarray(batch.at(self.rows, regressors_of(batch).T).swapaxes(1, 2))
        self.groupings = np.flatnonzero((self.peers.pool.groups[:, :-1] >= 0).any(axis=0))
        self.sums = self.peers.index(width, self.groupings)

    def moves(self, logs: Floats, slopes: Slopes) -> tuple[Moves, np.ndarray]:
        """Return the moves of the groups, then of the series most alike; and the nearest one."""
        effects = (slopes.of_peers[..., None] * slopes.departures(self.x)).sum(axis=1)
        young = self.batch.observed <= _YOUNG * max(self.cycles.year, self.cycles.reach)
        own = np.where(young[:, None], logs - effects, np.nan)
        alike, nearest = self.peers.alike(own, slopes.of_peers)
        return Moves.of(np.concatenate([self.sums, alike], axis=2)), nearest

    def logs(self, shift: Floats) -> Floats:
        values = np.maximum(self.batch.at(self.rows, self.batch.y), 0) + shift[:, None]
        return np.where(np.isnan(self.x).any(axis=1), np.nan, np.log(values))


def views(batch: Batch, cycles: Floats, wanted: Bools) -> Iterator[tuple[Ints, View]]:
    """Yield the wanted windows that have peers, some at a time.

    A table's width depends on its window alone, so the company that it keeps changes no bit.
    """
    if not len(windows := np.flatnonzero(wanted & has_peers(batch))):
        return
    cycles = cycles[windows]
    year, history = cycles.max(axis=1), Peers(batch).history[windows]
    most = np.maximum(np.clip(_YEARS * year, _FEWEST_DATES, _MOST_DATES), 2 * year)
    widths = np.minimum(np.ceil(2 ** (np.ceil(2 * np.log2(history.clip(8))) / 2)), most.round())
    kinds = np.column_stack([short_cycle(cycles), year, widths])
    for (week, length, width), alike in groups_of(kinds, history > 0):
        for some in np.array_split(windows[alike], -(-len(alike) * int(width) // _CELLS)):
            if len(some):
                yield some, View(batch.take(some), Cycles(int(week), length), int(width))
