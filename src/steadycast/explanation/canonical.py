"""The canonical decomposition of an ARIMA model's spectrum (Hillmer and Tiao 1982).

A spectrum is held as the ratio N / |A|^2, where N(w) = N[0] + 2 N[1] cos(w) + 2 N[2] cos(2w) + ...
"""

from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from steadycast.arrays import Floats
from steadycast.explanation.arima_forecast import Split
from steadycast.explanation.roots import ROOT_PARTS, TRANSITORY, Complexes, polynomials

# Grid points for each degree of a spectrum, in the search for its minimum.
_POINTS_PER_DEGREE = 64
_FEWEST_POINTS = 2048
# A variance this far below zero, in units of the innovations', is rounding at the boundary.
_ROUNDING = 1e-7
# A denominator below this leaves too few digits in a numerator that vanishes with it.
_AT_A_ROOT = 1e-9
# The components then err by about this share of an innovation. It takes several trend roots
# beside a season of hundreds to lose so many digits.
_MOST_MISMATCH = 1e-2


class Component(NamedTuple):
    """The model of one component: differences(B) ar(B) x is a moving average."""

    differences: Floats
    ar: Floats
    covariances: Floats  # of that moving average, in units of the innovation variance


@dataclass(frozen=True)
class Canonical:
    """Models for the trend, the season and the transitory part, as smooth as they can be."""

    components: tuple[Component, ...]  # in the order of `ROOT_PARTS`
    irregular: float  # the variance of the white noise that they leave
    precise: bool  # whether rounding has left the parts' spectra adding up to the model's

    @property
    def admissible(self) -> bool:
        return self.irregular >= -_ROUNDING


def product(factors: list[Floats]) -> Floats:
    """Multiply polynomials."""
    return reduce(np.convolve, factors, np.ones(1))


def autocovariances(polynomial: Floats) -> Floats:
    """Return the N of |polynomial|^2."""
    return np.convolve(polynomial, polynomial[::-1])[len(polynomial) - 1 :]


def decompose(split: Split, index: int, ma: Floats) -> Canonical:
    """Decompose one model of a split, given its expanded MA polynomial."""
    shape, parts = split.shape, split.parts[index : index + 1]
    padded = polynomials(split.roots[index : index + 1], parts)[0]
    ars = [padded[part, : (parts == part).sum() + 1] for part in range(len(ROOT_PARTS))]
    differences = [
        product([np.array([1.0, -1.0])] * (shape.d + shape.seasonal_d)),
        product([np.ones(shape.season)] * shape.seasonal_d),
        np.ones(1),
    ]
    factors = [np.convolve(*pair) for pair in zip(differences, ars, strict=True)]
    components, irregular = [], 0.0
    for part, numerator in enumerate(_fractions(ma, factors)):
        factor = factors[part]
        covariances = np.zeros(max(len(numerator), len(factor)))
        covariances[: len(numerator)] = numerator
        floor = _minimum(covariances, factor)
        covariances[: len(factor)] -= floor * autocovariances(factor)
        components.append(Component(differences[part], ars[part], covariances))
        irregular += floor
    error = _mismatch(components, irregular, ma, shape.season)
    return Canonical(tuple(components), irregular, error <= _MOST_MISMATCH)


def _mismatch(components: list[Component], irregular: float, ma: Floats, season: int) -> float:
    """Return the largest relative error of the summed spectra, between seasonal frequencies."""

    def between(coefficients: Floats) -> Complexes:
        angles = np.pi * np.arange(1, max(season, 2), 2) / season
        return np.exp(1j * np.outer(angles, np.arange(len(coefficients)))) @ coefficients

    bottoms = np.array([np.abs(between(d) * between(ar)) ** 2 for d, ar, _ in components])
    tops = np.array([2 * between(moving).real - moving[0] for *_, moving in components])
    total = (irregular + (tops / bottoms).sum(axis=0)) * bottoms.prod(axis=0)
    wanted = np.abs(between(ma)) ** 2
    return float((np.abs(total - wanted) / (wanted + _AT_A_ROOT**0.5)).max())


def _fractions(ma: Floats, factors: list[Floats]) -> list[Floats]:
    """Write |ma|^2 / |all factors|^2 as a sum over the factors; the last takes any quotient."""
    counts = [len(factor) - 1 for factor in factors]
    counts[TRANSITORY] += max(len(ma) - sum(counts), 0)
    size = sum(counts)
    lag, blocks = np.arange(size)[:, None], []
    for part, count in enumerate(counts):
        others = np.zeros(2 * size + 1)
        known = autocovariances(product(factors[:part] + factors[part + 1 :]))
        others[: len(known)] = known
        power = np.arange(count)
        blocks.append(others[np.abs(lag - power)] + others[lag + power] * (power > 0))
    target = np.zeros(size)
    target[: len(ma)] = autocovariances(ma)
    return np.split(np.linalg.solve(np.hstack(blocks), target), np.cumsum(counts[:-1]))


def _minimum(covariances: Floats, factor: Floats) -> float:
    """Return the lowest value of N / |factor|^2: on a grid, then on a parabola through it."""
    if len(covariances) == 1:
        return float(covariances[0])
    points = max(_FEWEST_POINTS, 1 << (_POINTS_PER_DEGREE * len(covariances)).bit_length())
    top = 2 * np.fft.rfft(covariances, points).real - covariances[0]
    bottom = np.abs(np.fft.rfft(factor, points)) ** 2
    # At a unit root the ratio is infinite, or 0 / 0 if an MA root cancels it.
    clear = bottom > _AT_A_ROOT
    values = np.divide(top, bottom, out=np.full(len(top), np.inf), where=clear)
    best = int(values.argmin())
    if 0 < best < len(values) - 1 and clear[best - 1] and clear[best + 1]:
        left, middle, right = values[best - 1 : best + 2]
        if (curvature := left - 2 * middle + right) > 0:
            return float(middle - (right - left) ** 2 / (8 * curvature))
    return float(values[best])
