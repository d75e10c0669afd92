"""The distribution of each step of a forecast, taken by itself.

Each kind says one thing: its value at a standard normal score. Quantiles, means and sample paths
all follow from that, and wrapping one kind in another shifts, transforms or bounds it.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from steadycast.arrays import Bools, Floats, picked
from steadycast.probability import normal_table

# Tails end here, at one chance in three million, so that a mean is finite on any scale.
FARTHEST = 5.0
NODES = np.linspace(-FARTHEST, FARTHEST, 41)
NODE_WEIGHTS = np.exp(-(NODES**2) / 2) / np.exp(-(NODES**2) / 2).sum()


def probability_of(scores: Floats) -> Floats:
    return np.interp(scores, *normal_table())


def score_of(probabilities: Floats) -> Floats:
    return np.interp(probabilities, *normal_table()[::-1]).clip(-FARTHEST, FARTHEST)


class Marginals(ABC):
    """One distribution for each window and step. It is NaN where there is no forecast."""

    @abstractmethod
    def at(self, scores: Floats) -> Floats:
        """Return (windows, horizon, k) values, for k scores or (windows, horizon, k) of them."""

    def table(self) -> Floats:
        """Return the values at `NODES`, which stand for the distribution and keep its mean."""
        return self.at(NODES)

    def median(self) -> Floats:
        return self.at(np.zeros(1))[:, :, 0]

    def mean(self) -> Floats:
        """Return (windows, horizon) means. A forecast of unknown spread stands for its own mean."""
        values = self.at(NODES)
        median = values[:, :, len(NODES) // 2]
        excess = ((values - median[:, :, None]) * NODE_WEIGHTS).sum(axis=2)
        return median + np.where(np.isnan(excess), 0.0, excess)


@dataclass(frozen=True)
class Normal(Marginals):
    """Gaussian. Where `sd` is NaN, only the centre is known."""

    centre: Floats
    sd: Floats

    def at(self, scores: Floats) -> Floats:
        values = self.sd[:, :, None] * scores
        if not np.isfinite(self.sd).all():
            values = np.where(scores == 0, 0.0, values)
        values += self.centre[:, :, None]
        return values

    def mean(self) -> Floats:
        return self.centre


@dataclass(frozen=True)
class SplitNormal(Marginals):
    """Two halves of Gaussians, with a standard deviation below the median and one above it."""

    centre: Floats
    below: Floats
    above: Floats

    def at(self, scores: Floats) -> Floats:
        sd = np.where(scores > 0, self.above[:, :, None], self.below[:, :, None])
        return self.centre[:, :, None] + np.where(scores == 0, 0.0, sd * scores)


@dataclass(frozen=True)
class Tabulated(Marginals):
    """Known at two or more rising scores, and straight between and beyond them."""

    scores: Floats
    values: Floats  # (windows, horizon, scores)

    def at(self, scores: Floats) -> Floats:
        if scores is self.scores:
            return self.values
        left = self.scores[1:-1].searchsorted(scores, "right")
        share = (scores - (start := self.scores[left])) / (self.scores[left + 1] - start)
        low, high = picked(self.values, left), picked(self.values, left + 1)
        between = np.minimum(low + share * (high - low), np.where(share < 1, high, np.inf))
        return np.where(share == 0, low, np.where(share == 1, high, between))


@dataclass(frozen=True)
class Shifted(Marginals):
    """Another distribution plus (windows, horizon) amounts."""

    inner: Marginals
    by: Floats

    def at(self, scores: Floats) -> Floats:
        return self.inner.at(scores) + self.by[:, :, None]

    def table(self) -> Floats:
        return self.inner.table() + self.by[:, :, None]

    def mean(self) -> Floats:
        return self.inner.mean() + self.by


@dataclass(frozen=True)
class Mapped(Marginals):
    """Another distribution through a function that never falls, such as the undoing of a log."""

    inner: Marginals
    function: Callable[[Floats], Floats]

    def at(self, scores: Floats) -> Floats:
        return self.function(self.inner.at(scores))


@dataclass(frozen=True)
class Altered(Marginals):
    """A distribution that differs from `original` at some steps, and keeps its mean elsewhere.

    A window's mean thus has the same bits whether or not any other window was altered.
    """

    original: Marginals
    altered: Marginals
    where: Bools  # (windows, horizon), or (windows, 1)

    def at(self, scores: Floats) -> Floats:
        return self.altered.at(scores)

    def mean(self) -> Floats:
        if not self.where.any():
            return self.original.mean()
        return np.where(self.where, self.altered.mean(), self.original.mean())


@dataclass(frozen=True)
class Patched(Marginals):
    """One distribution for most windows, and another for the marked ones."""

    inner: Marginals
    marked: Bools
    patch: Marginals  # of the marked windows alone

    def at(self, scores: Floats) -> Floats:
        values = self.inner.at(scores).copy()
        values[self.marked] = self.patch.at(scores[self.marked] if scores.ndim > 1 else scores)
        return values

    def mean(self) -> Floats:
        means = self.inner.mean().copy()
        means[self.marked] = self.patch.mean()
        return means
