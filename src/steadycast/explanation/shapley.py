"""Shapley values of a linear model whose columns are correlated.

A coalition is worth the model's expectation given its columns, were they jointly Gaussian. That
is linear in the columns' distances from their means, and so are the Shapley values (Lundberg and
Lee 2017; Aas, Jullum and Løland 2021).
"""

from collections.abc import Sequence
from math import comb

import numpy as np

from steadycast.arrays import Floats

MOST_ENUMERATED = 12
_ORDERINGS = 256  # beyond that many players; each is also taken in reverse
# A column with less than this share of its variance left is known from the others already.
_KNOWN = 1e-10
_MOST_CELLS = 4_000_000  # held at a time


def shapley_weights(slopes: Floats, covariance: Floats, players: Sequence[slice]) -> Floats:
    """Return the (windows, players, columns) weights that turn x - mean into Shapley values.

    `slopes` is (windows, columns). Each player is a run of columns that are revealed together.
    """
    count, columns = slopes.shape
    spread = np.sqrt(np.diagonal(covariance, axis1=1, axis2=2))
    spread = np.where(spread > 0, spread, 1.0)
    states = np.zeros((count, 2, columns, columns))
    states[:, 0] = covariance / spread[:, :, None] / spread[:, None, :]
    exact = len(players) <= MOST_ENUMERATED
    average = _over_coalitions if exact else _over_orderings
    step = max(1, _MOST_CELLS // (states[0].size << len(players) * exact))
    scaled = slopes * spread
    chunks = [slice(first, first + step) for first in range(0, count, step)]
    weights = np.concatenate([average(scaled[each], states[each], players) for each in chunks])
    return weights / spread[:, None, :]


def _revealed(states: Floats, player: slice) -> Floats:
    """Condition on a player's columns.

    A state is the covariance that is left, and the matrix that turns x into its expectation.
    """
    states = states.copy()
    left, expected = states[..., 0, :, :], states[..., 1, :, :]
    for column in range(player.start, player.stop):
        variance = left[..., column, column, None]
        gain = left[..., :, column] / np.where(variance > _KNOWN, variance, np.inf)
        gain[..., column] = 1.0
        states -= gain[..., None, :, None] * states[..., column, None, :]
        expected[..., column] += gain
    return states


def _worth(slopes: Floats, states: Floats) -> Floats:
    return (slopes[..., None] * states[..., 1, :, :]).sum(axis=-2)


def _over_coalitions(slopes: Floats, states: Floats, players: Sequence[slice]) -> Floats:
    states = states[:, None]
    for player in players:  # Bit j of a coalition's index says whether player j is in it.
        states = np.concatenate([states, _revealed(states, player)], axis=1)
    worth, count = _worth(slopes[:, None], states), len(players)
    coalitions = np.arange(1 << count)
    chances = np.array([1 / (count * comb(count - 1, size)) for size in range(count)])
    values = []
    for bit in 1 << np.arange(count):
        without = coalitions[coalitions & bit == 0]
        gains = worth[:, without | bit] - worth[:, without]
        values.append((gains * chances[np.bitwise_count(without), None]).cumsum(axis=1)[:, -1])
    return np.stack(values, axis=1)


def _over_orderings(slopes: Floats, start: Floats, players: Sequence[slice]) -> Floats:
    generator = np.random.default_rng(0)
    orderings = [generator.permutation(len(players)) for _ in range(_ORDERINGS)]
    values = np.zeros((len(slopes), len(players), slopes.shape[1]))
    for ordering in orderings + [each[::-1] for each in orderings]:
        states, before = start, np.zeros_like(slopes)
        for player in ordering:
            states = _revealed(states, players[player])
            after = _worth(slopes, states)
            values[:, player] += after - before
            before = after
    return values / (2 * _ORDERINGS)
