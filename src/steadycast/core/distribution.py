"""A forecast: each step's distribution, and how the steps move together."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from steadycast.arrays import Floats
from steadycast.core.marginals import FARTHEST, Marginals
from steadycast.probability import normal_quantile

Point = Literal["mean", "median"]


def respond(psi: Floats, innovations: Floats) -> Floats:
    """Return the running response to innovations, both with time on their last axis."""
    steps = innovations.shape[-1]
    size = 1 << (2 * steps).bit_length()
    return np.fft.irfft(np.fft.rfft(psi, size) * np.fft.rfft(innovations, size), size)[..., :steps]


class Dependence(NamedTuple):
    """A Gaussian copula over the steps: innovations pile up as they do in a linear model."""

    psi: Floats  # (windows, horizon): the response to an innovation at lags 0, 1, ...
    drift: Floats  # (windows,): the variance of a bias that all innovations share, over theirs

    def scores(self, noise: Floats) -> Floats:
        """Turn (windows, paths, 1 + horizon) independent normals into the steps' normal scores."""
        psi, drift = self.psi[:, None], self.drift[:, None, None]
        piled = respond(psi, noise[:, :, 1:] + np.sqrt(drift) * noise[:, :, :1])
        return piled / np.sqrt(np.cumsum(psi**2, axis=2) + drift * np.cumsum(psi, axis=2) ** 2)


@dataclass(frozen=True, kw_only=True)
class Distribution:
    """The forecast of each window, in the data's units. Arrays start (windows, horizon)."""

    marginals: Marginals
    usual_point: Point
    dependence: Callable[[], Dependence]  # only paths need it
    keys: Callable[[], np.ndarray]  # a number for each window, from its own values alone

    @cached_property
    def mean(self) -> Floats:
        return self.marginals.mean()

    @cached_property
    def median(self) -> Floats:
        return self.marginals.median()

    def point(self, kind: Point | None = None) -> Floats:
        """Return the mean or the median; by default, the one that the forecaster reports."""
        return self.mean if (kind or self.usual_point) == "mean" else self.median

    def quantiles(self, probabilities: Sequence[float]) -> Floats:
        """Return (windows, horizon, probabilities); NaN if only a point is known."""
        return self.marginals.at(normal_quantile(probabilities))

    def interval(self, level: float) -> tuple[Floats, Floats]:
        """Return the lower and upper ends of the central `level` percent."""
        ends = self.quantiles(ends_of_interval(level))
        return ends[:, :, 0], ends[:, :, 1]

    def paths(self, count: int, seed: int = 0) -> Floats:
        """Return (windows, count, horizon) random futures.

        A window's paths depend on the seed and on its own values, so two series are independent.
        """
        dependence = self.dependence()
        shape = count, 1 + dependence.psi.shape[1]
        draws = [np.random.default_rng([seed, key]).standard_normal(shape) for key in self.keys()]
        scores = dependence.scores(np.array(draws)).clip(-FARTHEST, FARTHEST)
        return self.marginals.at(scores.transpose(0, 2, 1)).transpose(0, 2, 1)


def ends_of_interval(level: float) -> tuple[float, float]:
    """Return the probabilities at the ends of the central `level` percent."""
    return (100 - level) / 200, (100 + level) / 200
