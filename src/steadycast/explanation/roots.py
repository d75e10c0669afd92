"""The autoregressive roots of ARIMA models, and the component that each belongs to.

Roots are inverse roots throughout: the `r` of the factors 1 - r B.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadycast.arrays import Bools, Floats, Ints, groups_of
from steadycast.kernels.arma import AR, MA, SAR, SMA
from steadycast.models.arima.dynamics import ArimaDynamics
from steadycast.models.arima.polynomials import used_width
from steadycast.settings import check_number

Complexes = NDArray[np.complex128]

TREND, SEASONAL, TRANSITORY = range(3)
ROOT_PARTS = ("trend", "seasonal", "transitory")

# Roots this close have nearly the same effect, so apart they would get huge opposite weights.
_CLOSE = 0.1
# Above this modulus, effects last long enough for close roots to be told apart.
_PERSISTENT = 0.9
# Rounding must not put a root and its conjugate on two sides of a threshold.
_DECIMALS = 10


@dataclass(frozen=True)
class Thresholds:
    """Which stationary roots count as trend or season. The defaults are SAP HANA's."""

    trend_mod: float = 0.4
    trend_width: float = 0.035
    seasonal_width: float = 0.035

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            check_number(name, value, 0, 1 if name == "trend_mod" else np.pi)


class Shape(NamedTuple):
    """What models must share to be split in one stack."""

    p: int
    seasonal_p: int
    d: int
    seasonal_d: int
    season: int
    excess: int  # of the MA polynomial's degree over the whole AR polynomial's

    @property
    def size(self) -> int:
        """The number of forecasts that determine all later ones."""
        return self.p + self.d + (self.seasonal_p + self.seasonal_d) * self.season + self.excess


def shapes_of(dynamics: ArimaDynamics, seasons: Ints, ok: Bools) -> Iterator[tuple[Shape, Ints]]:
    """Yield each shape among the fitted models, with the windows that have it."""
    p, q, sp, sq = (used_width(dynamics.block(kind)) for kind in (AR, MA, SAR, SMA))
    d, sd, own = dynamics.forms.T
    season = np.maximum(own, seasons)
    excess = np.maximum(q - p - d + (sq - sp - sd) * season, 0)
    for key, windows in groups_of(np.column_stack([p, sp, d, sd, season, excess]), ok):
        yield Shape(*key), windows


def stationary_roots(dynamics: ArimaDynamics, shape: Shape, windows: Ints) -> Complexes:
    """Return (windows, p + P m) roots.

    The seasonal ones are m-th roots, which keeps digits that the expanded polynomial would lose.
    """
    plain = _companion_roots(dynamics.block(AR)[windows, : shape.p])
    yearly = _companion_roots(dynamics.block(SAR)[windows, : shape.seasonal_p])
    spread = yearly[:, :, None] ** (1 / shape.season) * _turns(shape.season)
    return np.column_stack([plain, spread.reshape(len(windows), -1)])


def _companion_roots(coefficients: Floats) -> Complexes:
    count, order = coefficients.shape
    companion = np.tile(np.eye(order, k=-1), (count, 1, 1))
    companion[:, :1] = coefficients[:, None]
    return np.linalg.eigvals(companion).astype(complex)


def _turns(season: int) -> Complexes:
    return np.exp(2j * np.pi * np.arange(season) / season)


def unit_roots(shape: Shape) -> tuple[Complexes, Ints]:
    """Return the roots of the differences, and the component of each."""
    ones = np.ones(shape.d + shape.seasonal_d)
    roots = np.concatenate([ones, np.tile(_turns(shape.season)[1:], shape.seasonal_d)])
    return roots, np.where(np.arange(len(roots)) < len(ones), TREND, SEASONAL)


def allocate(roots: Complexes, season: int, thresholds: Thresholds) -> Ints:
    """Return the component of each stationary root, by its modulus and its angle."""
    modulus, angle = np.abs(roots).round(_DECIMALS), np.abs(np.angle(roots))
    harmonic = np.rint(angle * season / (2 * np.pi))
    distance = np.abs(angle - 2 * np.pi * harmonic / season).round(_DECIMALS)
    width = np.where(harmonic == 0, thresholds.trend_width, thresholds.seasonal_width)
    # Uncapped, the bands of a long season would cover every angle.
    joins = (modulus >= thresholds.trend_mod) & (distance <= width.clip(max=np.pi / (2 * season)))
    parts = np.where(joins, np.where(harmonic == 0, TREND, SEASONAL), TRANSITORY)
    return _follow_larger(roots, modulus, parts) if roots.shape[1] > 1 else parts


def _follow_larger(roots: Complexes, modulus: Floats, parts: Ints) -> Ints:
    """Give each root the component of the largest root close to it, and so on up the chain."""
    apart = np.abs(roots[:, :, None] - roots[:, None, :])
    own, other = modulus[:, :, None], modulus[:, None, :]
    eligible = ((apart <= _CLOSE) & (other > own) & (own <= _PERSISTENT)) | (apart == 0)
    # Of equally large roots, the nearest leads.
    leader = np.where(eligible, other - apart * 10.0**-_DECIMALS, -1.0).argmax(axis=2)
    for _ in range(roots.shape[1].bit_length()):
        leader = np.take_along_axis(leader, leader, axis=1)
    return np.take_along_axis(parts, leader, axis=1)


def polynomials(roots: Complexes, parts: Ints) -> Floats:
    """Return (windows, 3, roots + 1): each component's product of 1 - r B, in rising powers.

    They are evaluated on the unit circle and transformed back. Multiplying the factors out would
    lose every digit for a long season.
    """
    size = roots.shape[1] + 1
    factors = 1 - roots[:, :, None] * np.exp(-2j * np.pi * np.arange(size // 2 + 1) / size)
    members = parts[:, None, :] == np.arange(len(ROOT_PARTS))[:, None]
    values = np.where(members[..., None], factors[:, None], 1.0).prod(axis=2)
    coefficients = np.fft.irfft(values, size)
    coefficients[..., 0] = 1.0
    return coefficients * (np.arange(size) <= members.sum(axis=2, keepdims=True))
