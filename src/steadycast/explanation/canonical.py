"""The canonical decomposition of an ARIMA model's spectrum (Hillmer and Tiao 1982).

A spectrum is held as the ratio N / |A|^2, where N(w) = N[0] + 2 N[1] cos(w) + 2 N[2] cos(2w) + ...
Arrays have a row for each of several models, whose polynomials are of the same degrees.
"""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from steadycast.arrays import Bools, Floats, Ints
from steadycast.core.rows import Rows
from steadycast.explanation.arima_forecast import Split
from steadycast.explanation.roots import ROOT_PARTS, TRANSITORY, Complexes, polynomials
from steadycast.models.arima.polynomials import multiply, widened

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


@dataclass(frozen=True, kw_only=True)
class Component(Rows):
    """The model of one component: differences(B) ar(B) x is a moving average."""

    differences: Floats
    ar: Floats
    covariances: Floats  # of that moving average, in units of the innovation variance


@dataclass(frozen=True, kw_only=True)
class Canonical(Rows):
    """Models for the trend, the season and the transitory part, as smooth as they can be."""

    ar: Floats  # the stationary polynomials of the whole model
    ma: Floats
    components: tuple[Component, ...]  # in the order of `ROOT_PARTS`
    irregular: Floats  # the variance of the white noise that they leave
    added: Floats  # that of the white noise which the model needs on top, to be admissible
    precise: Bools  # whether rounding has left the parts' spectra adding up to the model's


def autocovariances(polynomials: Floats) -> Floats:
    """Return the N of |polynomial|^2."""
    return multiply(polynomials, polynomials[:, ::-1])[:, polynomials.shape[1] - 1 :]


def decompose(split: Split, members: Ints, ar: Floats, ma: Floats) -> Canonical:
    """Decompose these models of a split, given their expanded polynomials.

    Where the irregular part would need a negative variance, the model is given that much more white
    noise. No admissible model with the same AR side has a spectrum nearer to its own at the worst
    frequency.
    """
    shape, parts, one = split.shape, split.parts[members], np.ones((len(members), 1))
    padded = polynomials(split.roots[members], parts)
    ars = [padded[:, part, : (parts[0] == part).sum() + 1] for part in range(len(ROOT_PARTS))]
    differences = [
        reduce(multiply, [one * [1.0, -1.0]] * (shape.d + shape.seasonal_d), one),
        reduce(multiply, [one * np.ones(shape.season)] * shape.seasonal_d, one),
        one,
    ]
    factors = [multiply(*pair) for pair in zip(differences, ars, strict=True)]
    components, irregular = [], np.zeros(len(members))
    for part, numerator in enumerate(_fractions(ma, factors)):
        factor = factors[part]
        covariances = widened(numerator, factor.shape[1])
        floor = _minimum(covariances, factor)
        covariances[:, : factor.shape[1]] -= floor[:, None] * autocovariances(factor)
        components.append(
            Component(differences=differences[part], ar=ars[part], covariances=covariances)
        )
        irregular += floor
    precise = _mismatch(components, irregular, ma, shape.season) <= _MOST_MISMATCH
    added = np.where(irregular < -_ROUNDING, -irregular, 0.0)
    return Canonical(
        ar=ar,
        ma=ma,
        components=tuple(components),
        irregular=irregular + added,
        added=added,
        precise=precise,
    )


def _mismatch(components: list[Component], irregular: Floats, ma: Floats, season: int) -> Floats:
    """Return the largest relative error of the summed spectra, between seasonal frequencies."""
    angles = np.pi * np.arange(1, max(season, 2), 2) / season

    def between(coefficients: Floats) -> Complexes:
        return coefficients @ np.exp(1j * np.outer(np.arange(coefficients.shape[1]), angles))

    bottoms = np.array([np.abs(between(c.differences) * between(c.ar)) ** 2 for c in components])
    tops = np.array([2 * between(c.covariances).real - c.covariances[:, :1] for c in components])
    total = (irregular[:, None] + (tops / bottoms).sum(axis=0)) * bottoms.prod(axis=0)
    wanted = np.abs(between(ma)) ** 2
    return (np.abs(total - wanted) / (wanted + _AT_A_ROOT**0.5)).max(axis=1)


def _fractions(ma: Floats, factors: list[Floats]) -> list[Floats]:
    """Write |ma|^2 / |all factors|^2 as a sum over the factors; the last takes any quotient."""
    counts = [factor.shape[1] - 1 for factor in factors]
    counts[TRANSITORY] += max(ma.shape[1] - sum(counts), 0)
    size = sum(counts)
    lag, blocks = np.arange(size)[:, None], []
    for part, count in enumerate(counts):
        others = widened(autocovariances(multiply(factors[part - 1], factors[part - 2])), 2 * size)
        power = np.arange(count)
        blocks.append(
            others[:, np.abs(lag - power)] + np.where(power > 0, others[:, lag + power], 0)
        )
    target = widened(autocovariances(ma), size)[:, :, None]
    solution = np.linalg.solve(np.concatenate(blocks, axis=2), target)[:, :, 0]
    return np.split(solution, np.cumsum(counts[:-1]), axis=1)


def _minimum(covariances: Floats, factor: Floats) -> Floats:
    """Return the lowest value of N / |factor|^2 on a grid."""
    if covariances.shape[1] == 1:
        return covariances[:, 0].copy()
    points = max(_FEWEST_POINTS, 1 << (_POINTS_PER_DEGREE * covariances.shape[1]).bit_length())
    top = 2 * np.fft.rfft(covariances, points).real - covariances[:, :1]
    # Models without a stationary root in this component all have the same factor.
    shared = (factor == factor[0]).all()
    bottom = np.abs(np.fft.rfft(factor[:1] if shared else factor, points)) ** 2
    # At a unit root the ratio is infinite, or 0 / 0 if an MA root cancels it.
    values = np.divide(top, bottom, out=np.full_like(top, np.inf), where=bottom > _AT_A_ROOT)
    return values.min(axis=1)
