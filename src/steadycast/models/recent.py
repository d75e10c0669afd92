"""A distribution made of a series' own latest values, the newer ones counting for more."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from steadycast.arrays import Floats, Ints, known_lengths, picked, zeroed
from steadycast.core.batch import Batch
from steadycast.core.marginals import NODE_WEIGHTS, NODES, Marginals
from steadycast.probability import normal_table

MEMORY = 48  # rows


def latest_values(batch: Batch, origins: Ints) -> Floats:
    """Return (..., MEMORY) values before each origin, the newest first, with NaN for none."""
    return batch.at(origins[..., None] - 1 - np.arange(MEMORY), batch.y)


def ends_of_values(batch: Batch) -> Ints:
    """Return each window's length without its trailing blanks."""
    return known_lengths(batch.y, batch.offsets)


def fading(values: Floats, half_life: Floats | float) -> Floats:
    """Return weights for `latest_values` that sum to 1, or to 0 if there is no value."""
    weights = 0.5 ** (np.arange(MEMORY) / half_life) * ~np.isnan(values)
    return weights / np.maximum(weights.sum(axis=-1, keepdims=True), np.finfo(float).tiny)


def in_order(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Sort values along the last axis, and return them with their cumulative weights."""
    order = np.argsort(values, axis=-1)
    ordered = np.fmax.accumulate(picked(values, order), axis=-1)
    return ordered, picked(weights, order).cumsum(axis=-1)


def weighted_median(values: Floats, weights: Floats) -> Floats:
    ordered, shares = in_order(values, weights)
    place = (shares[..., :-1] < 0.5).sum(axis=-1, keepdims=True)
    return picked(ordered, place)[..., 0]


@dataclass(frozen=True)
class Drawn(Marginals):
    """At every step, one of each window's values, with the chance that its weight gives it."""

    values: Floats  # (windows, values)
    weights: Floats
    horizon: int

    def at(self, scores: Floats) -> Floats:
        ordered, shares = in_order(self.values, self.weights)
        bars = np.interp(shares[:, :-1], *normal_table()[::-1], left=-np.inf, right=np.inf)
        wanted = scores.reshape(1, -1) if scores.ndim == 1 else scores.reshape(len(scores), -1)
        ranks = np.zeros((len(ordered), wanted.shape[1]), dtype=np.int64)
        for bar in bars.T:
            ranks += wanted > bar[:, None]
        found = picked(ordered, ranks)
        return (
            found[:, None].repeat(self.horizon, 1)
            if scores.ndim == 1
            else found.reshape(scores.shape)
        )

    def table(self) -> Floats:
        """Stretch the table, as its few scores would miss the rare large values."""
        step = replace(self, horizon=1)
        table, mean = step.at(NODES), step.mean()[:, :, None]
        least = table[:, :, :1]
        excess = ((table - least) * NODE_WEIGHTS).sum(axis=2, keepdims=True)
        stretch = np.divide(mean - least, excess, out=np.ones_like(excess), where=excess > 0)
        return (least + stretch * (table - least)).repeat(self.horizon, axis=1)

    def mean(self) -> Floats:
        means = (zeroed(self.values) * self.weights).sum(axis=1)
        means[np.isnan(self.values).all(axis=1)] = np.nan
        return means[:, None].repeat(self.horizon, axis=1)
