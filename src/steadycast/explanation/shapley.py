"""Shapley values of a linear model whose columns are correlated.

A coalition is worth the model's expectation given its columns, were they jointly Gaussian. That
is linear in the columns' distances from their means, and so are the Shapley values (Lundberg and
Lee 2017; Aas, Jullum and Løland 2021).
"""

from collections.abc import Sequence
from math import comb

import numpy as np

from steadycast.arrays import Floats, Ints

MOST_ENUMERATED = 12
_ORDERINGS = 256  # beyond that many players; each is also taken in reverse
# A column with less than this share of its variance left is known from the others already.
_KNOWN = 1e-10
_ROUNDING = 1e-13  # of a weight that should be zero, as a share of the largest slope
_MOST_CELLS = 250_000  # at a time, which keeps them in the processor's cache


def shapley_weights(slopes: Floats, covariance: Floats, players: Sequence[Ints]) -> Floats:
    """Return the (windows, players, columns) weights that turn x - mean into Shapley values.

    `slopes` is (windows, columns). Each player holds the columns that are revealed together.
    """
    spread = np.sqrt(np.diagonal(covariance, axis1=1, axis2=2))
    spread = np.where(spread > 0, spread, 1.0)
    correlation, scaled = covariance / spread[:, :, None] / spread[:, None, :], slopes * spread
    if len(players) <= MOST_ENUMERATED:
        average, cells = _over_coalitions, spread.shape[1] << len(players)
    else:
        average, cells = _over_orderings, 2 * correlation[0].size
    step = max(1, _MOST_CELLS // cells)
    chunks = [slice(first, first + step) for first in range(0, len(slopes), step)]
    weights = np.concatenate([average(scaled[each], correlation[each], players) for each in chunks])
    weights[abs(weights) < _ROUNDING * abs(scaled).max(axis=1)[:, None, None]] = 0.0
    return weights / spread[:, None, :]


def _start(slopes: Floats, correlation: Floats, order: Ints) -> Floats:
    """Return the (windows, 1, ...) state in which nothing is known.

    A state has a row for each column still to come, in `order`, and a last row for the model's
    output. A row holds its covariances with those columns, then the weights on x that give its
    expectation.
    """
    output = (slopes[:, :, None] * correlation).sum(axis=1, keepdims=True)
    covariances = np.concatenate([correlation[:, order], output], axis=1)[:, :, order]
    return np.concatenate([covariances, np.zeros_like(covariances)], axis=2)[:, None]


def _revealed(states: Floats, slopes: Floats, columns: Ints) -> Floats:
    """Condition on the next columns, and drop them from the states."""
    for column in columns:
        variance = states[:, :, :1, 0]
        informs = variance > _KNOWN
        gain = states[:, :, 1:, 0] / np.where(informs, variance, np.inf)
        # A column that the others determine may still stray from that, and then acts alone.
        gain[:, :, -1:] += ~informs * slopes[:, column, None, None]
        states = states[:, :, 1:, 1:] - gain[..., None] * states[:, :, :1, 1:]
        states[..., column - slopes.shape[1]] += gain
    return states


def _over_coalitions(slopes: Floats, correlation: Floats, players: Sequence[Ints]) -> Floats:
    states = _start(slopes, correlation, np.concatenate(players))
    for columns in players:  # Bit j of a coalition's index says whether player j is in it.
        skipped = states[:, :, len(columns) :, len(columns) :]
        states = np.concatenate([skipped, _revealed(states, slopes, columns)], axis=1)
    worth, count = states[:, :, 0], len(players)
    worth[:, -1] = slopes  # But for rounding it is so already; this makes the values' sum exact.
    coalitions = np.arange(1 << count)
    inside = coalitions >> np.arange(count)[:, None] & 1
    chances = np.array([1 / (count * comb(count - 1, size)) for size in range(count)])
    return ((2 * inside - 1) * chances[np.bitwise_count(coalitions) - inside]) @ worth


def _over_orderings(slopes: Floats, correlation: Floats, players: Sequence[Ints]) -> Floats:
    generator = np.random.default_rng(0)
    orderings = [generator.permutation(len(players)) for _ in range(_ORDERINGS)]
    values = np.zeros((len(slopes), len(players), slopes.shape[1]))
    for ordering in orderings + [each[::-1] for each in orderings]:
        states = _start(slopes, correlation, np.concatenate([players[i] for i in ordering]))
        before = np.zeros_like(slopes)
        for player in ordering[:-1]:
            states = _revealed(states, slopes, players[player])
            after = states[:, 0, -1, -slopes.shape[1] :]
            values[:, player] += after - before
            before = after
        values[:, ordering[-1]] += slopes - before
    return values / (2 * _ORDERINGS)
