"""Distributions that mix an ordinary future with an extraordinary one."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from steadycast.arrays import ROUNDING, Floats
from steadycast.core.marginals import NODES, Marginals, Tabulated, probability_of

_HALVINGS = 18


def mix(first: Floats, second: Floats, chance: Floats) -> Tabulated:
    """Mix two distributions, given at `NODES`. `chance` is the second's, by window or by step.

    A quantile of the mixture lies between the two's own, and is found by bisection. Away from
    its own quantile, each is taken to be Gaussian.
    """
    gap, chance, middle = second - first, chance.reshape(len(chance), -1, 1), len(NODES) // 2
    spreads = (
        (values[:, :, middle + 4] - values[:, :, middle - 4]) / (2 * NODES[middle + 4])
        for values in (first, second)
    )
    least = ROUNDING * np.abs(gap) + np.finfo(float).tiny
    far_first, far_second = (gap / np.fmax(sd[:, :, None], least) for sd in spreads)
    wanted, share = probability_of(NODES), np.full(gap.shape, 0.5)
    for halving in range(2, _HALVINGS):
        below = (1 - chance) * probability_of(NODES + share * far_first)
        below += chance * probability_of(NODES - (1 - share) * far_second)
        share += np.sign(gap) * np.sign(wanted - below) / 2**halving
    return Tabulated(NODES, np.fmax.accumulate(first + share * gap, axis=2))


@dataclass(frozen=True)
class Tailed(Marginals):
    """Another distribution whose tails, beyond the scores `start` either way, reach farther."""

    inner: Marginals
    start: Floats  # (windows, horizon)
    reach: Floats  # what each further unit of score adds

    def at(self, scores: Floats) -> Floats:
        start = self.start[:, :, None]
        return self.inner.at(scores) + self.reach[:, :, None] * (
            scores - scores.clip(-start, start)
        )


@dataclass(frozen=True)
class Spiked(Marginals):
    """Another distribution with falls in its lowest tail and rises in its highest.

    Their sizes lie evenly between a half and one and a half times their mean.
    """

    inner: Marginals
    rates: Floats  # (2, windows): of falls and of rises
    sizes: Floats
    clip: Callable[[Floats], Floats]

    def at(self, scores: Floats) -> Floats:
        values = self.inner.at(scores)
        for sign, rate, size in zip((1, -1), self.rates, self.sizes, strict=True):
            place = probability_of(sign * scores) / np.where(rate > 0, rate, np.nan)[:, None, None]
            values = values + np.where(place < 1, size[:, None, None] * (1.5 - place), 0.0)
        return self.clip(values)

    def mean(self) -> Floats:
        return self.clip(self.inner.mean() + (self.rates * self.sizes).sum(axis=0)[:, None])
