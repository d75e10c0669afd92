"""The peers' index: how the others in each of a series' groups moved, and how far it follows."""

from typing import NamedTuple

import numpy as np

from steadycast.arrays import Bools, Floats, zeroed
from steadycast.models.pool.gathering import FEWEST
from steadycast.models.pool.means import (
    PRIOR_ROWS,
    TINY,
    deviations,
    diagonal,
    mean,
    products,
    shrunk,
)
from steadycast.models.pool.terms import DECAY

_PRIOR_LAUNCHES, _LAUNCH_VARIANCE = 2, 0.06  # A first period is often a part of one.
_LUCK = 50  # rows, at which the nearest series explain up to half of mere noise
_RIDGE = 0.02  # of an index's variance: it parts groupings that are nearly the same


class Moves(NamedTuple):
    """The peers' deviations from their own levels. The first grouping is the whole panel, which
    also stands in for any other where that has too few."""

    mean: Floats  # (1 + regressors, windows, groupings, dates); NaN without enough peers
    scatter: Floats  # (windows, groupings, dates): the variance of one peer about that mean
    peers: Floats
    used: Bools  # as `in_use` tells

    @classmethod
    def of(cls, sums: Floats) -> "Moves":
        """Read the sums of `Terms.index`."""
        enough, used = np.rint(sums[0]) >= FEWEST - 1, in_use(sums[0])
        sums = np.where(enough, sums, np.where(enough[:, :1], sums[:, :, :1], np.nan))
        count, means = np.rint(sums[0]), sums[2:] / sums[1]
        scatter = np.maximum(means[0] - means[1] ** 2, 0) * count / (count - 1)
        return cls(means[1:], scatter, count, used)

    def without(self, slopes: Floats) -> Floats:
        """Return the (windows, groupings, dates) moves that the regressors do not explain."""
        return self.mean[0] - (self.mean[1:] * slopes.T[:, :, None, None]).sum(axis=0)

    def spread(self) -> Floats:
        """Return the variance of a peer's own moves, in the grouping that leaves least.

        The last counts twice, as those chosen for their likeness are the calm ones.
        """
        scatter = mean(self.scatter)
        return np.minimum(scatter[:, :-1].min(axis=1), 2 * scatter[:, -1])


def in_use(counts: Floats) -> Bools:
    """Tell which (windows, groupings) have enough peers, and are not just the whole panel again."""
    counts = np.rint(counts)
    distinct = (counts < counts[:, :1]) | (np.arange(counts.shape[1]) == 0)[:, None]
    return ((counts >= FEWEST - 1) & distinct).any(axis=2)


def index_of(moves: Floats) -> Floats:
    """Return the (windows, groupings, dates) path whose deviations these are."""
    seen = ~np.isnan(moves)
    dates, moves = np.cumsum(seen, axis=2), zeroed(moves)
    gains = (1 - DECAY) / (1 - DECAY ** np.arange(1, moves.shape[2] + 2))
    steps = moves * gains[dates]
    seen[..., :-1] |= seen[..., 1:] & (dates[..., :-1] == 0)  # The first is a move from 0.
    return np.where(seen, moves + np.cumsum(steps, axis=2) - steps, np.nan)


def beyond_chance(moves: Floats, own: Floats) -> Bools:
    """Tell where the last grouping, which was chosen for its likeness, is more alike than luck.

    The nearest of many noisy series explain a share of any other. That matters as far as the
    dates on which they were chosen are all the dates that they have.
    """
    apart = np.stack([deviations(own, DECAY), moves[:, -1]], axis=1) - moves[:, :1]
    both = ~np.isnan(apart.sum(axis=1, keepdims=True))
    apart, rows = np.where(both, apart, 0), both.sum(axis=(1, 2))
    (first, cross), (_, second) = products(apart, apart).transpose(1, 2, 0)
    covered = rows / np.maximum(np.count_nonzero(~np.isnan(moves[:, -1]), axis=1), 1)
    needed = covered * _LUCK / (_LUCK + rows) - (1 - covered)
    return cross * np.abs(cross) >= first * second * needed


def learn_loadings(
    moves: Floats, noise: Floats, used: Bools, own: Floats, spread: Floats
) -> tuple[Floats, Floats]:
    """Return each window's loadings on the indexes, and the share of its moves that they explain.

    The prior is what suits a typical member of its groups, whose covariance with an index is that
    index's variance less its `noise`. So unrelated series start from loadings of 0.
    """
    dates = np.maximum((~np.isnan(moves[:, 0])).sum(axis=1), 1)[:, None, None]
    index, moves = index_of(moves), zeroed(moves) * used[:, :, None]
    covariance = products(moves, moves) / dates
    variance = covariance.diagonal(axis1=1, axis2=2)
    ridge = diagonal(np.ones_like(variance) * _RIDGE * variance.max(axis=1)[:, None] + TINY)
    typical = shrunk(covariance, np.maximum(variance - noise, 0), 0 * noise, ridge).clip(min=0)
    typical /= np.maximum(typical.sum(axis=1, keepdims=True), 1)

    both = ~np.isnan(own + index[:, 0])[:, None]
    found = zeroed(deviations(np.where(both, np.hstack([own[:, None], index]), np.nan), DECAY))
    own, peers = found[:, :1], found[:, 1:] * used[:, :, None]
    prior = PRIOR_ROWS * (covariance + ridge)
    loadings = shrunk(products(peers, peers), products(peers, own)[..., 0], typical, prior)

    followed = (loadings[:, :, None] * peers).sum(axis=1)
    shared = ((loadings[:, :, None] * moves).sum(axis=1) ** 2).sum(axis=1) / dates[:, 0, 0]
    rows = np.maximum(both.sum(axis=(1, 2)) - 1, 0)
    left = (((own[:, 0] - followed) ** 2).sum(axis=1) + PRIOR_ROWS * spread) / (rows + PRIOR_ROWS)
    return loadings, shared / (shared + left + TINY)


def learn_launch(sums: Floats, index: Floats, spread: Floats) -> tuple[Floats, Floats]:
    """Return how far launches rose from their first value to their second, beside the panel's
    (windows, dates) index, and the variance of that rise beyond ordinary noise."""
    step = zeroed(np.diff(index, prepend=np.nan))
    count, total, squares = sums
    launches = count.sum(axis=1) + _PRIOR_LAUNCHES
    rise = (total - count * step).sum(axis=1) / launches
    squares = (squares - 2 * total * step + count * step**2).sum(axis=1)
    variance = (squares + _PRIOR_LAUNCHES * _LAUNCH_VARIANCE) / launches - rise**2
    return rise, np.maximum(variance - 2 * spread, 0)
