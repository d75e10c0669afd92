"""Split ARIMA forecasts by the models' roots.

A forecast function is a ratio N(B) / A(B) of polynomials. Its partial fractions over the trend's,
the season's and the transitory factors of A are the components that SEATS forecasts. Unlike the
components of the history, they exist for every model.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from steadycast.arrays import Bools, Floats, Ints
from steadycast.core.batch import Batch
from steadycast.explanation.parts import Parts
from steadycast.explanation.roots import (
    ROOT_PARTS,
    SEASONAL,
    TRANSITORY,
    Complexes,
    Shape,
    Thresholds,
    allocate,
    polynomials,
    shapes_of,
    stationary_roots,
    unit_roots,
)
from steadycast.kernels.arma import CONSTANT
from steadycast.models.arima.dynamics import ArimaDynamics
from steadycast.models.arima.polynomials import expand
from steadycast.models.run import Run

# A component may answer an innovation this many times more strongly than the whole series does.
_MOST_GAIN = 3.0
# Steps beyond those that fix the split, over which the series' own answer is measured.
_EXTRA_STEPS = 24
# A root with less than this left of it when the MA terms end is carried back by its inverse.
_FADED = 0.5


class Split(NamedTuple):
    """The components of the models of one shape."""

    shape: Shape
    windows: Ints
    roots: Complexes  # (windows, roots): the stationary ones
    parts: Ints  # the component of each root
    regrouped: Bools  # where the thresholds' own choice gave components that cancel
    numerators: Floats  # (windows, 3, size)
    denominators: Floats

    @property
    def defined(self) -> Bools:
        """Whether the data fix the split. A point of the season that was never seen does not."""
        return np.isfinite(self.numerators.sum(axis=(1, 2)))

    @property
    def present(self) -> Bools:
        """(windows, 3): whether each model has each component."""
        shape = self.shape
        always = [shape.d + shape.seasonal_d > 0, shape.seasonal_d > 0, shape.excess > 0]
        return (self.parts[:, :, None] == np.arange(len(ROOT_PARTS))).any(axis=1) | always

    def forecasts(self, horizon: int) -> Floats:
        """Return (windows, 3, horizon), without the mean or drift; NaN for what a model lacks."""
        paths = expand(self.numerators, self.denominators, horizon)
        return np.where(self.present[:, :, None], paths, np.nan)


def arima_forecast(
    dynamics: ArimaDynamics, run: Run, thresholds: Thresholds, flags: np.ndarray
) -> Parts:
    """Return the components of a run's forecasts, and set its flags."""
    paths = np.full((len(run.batch), len(ROOT_PARTS), run.horizon), np.nan)
    for split in split_forecasts(dynamics, run.core, run.fitted.ok, thresholds):
        paths[split.windows] = split.forecasts(run.horizon)
        flags["regrouped"][split.windows] = split.regrouped
        flags["unsplit"][split.windows] = ~split.defined
    line = _line(dynamics, run.core, run.horizon)
    line[dynamics.orders[:, CONSTANT] == 0] = np.nan
    if (unsplit := flags["unsplit"]).any():
        paths[unsplit] = np.nan
        line[unsplit] = dynamics.project(run.core, run.horizon).mean[unsplit]
    parts = Parts({name: paths[:, part].ravel() for part, name in enumerate(ROOT_PARTS)})
    return parts + {"trend": line.ravel()}


def _line(dynamics: ArimaDynamics, core: Batch, steps: int) -> Floats:
    """Return the (windows, steps) mean or drift ahead."""
    windows, ahead = np.indices((len(core), steps))
    return dynamics.line(core, windows, core.lengths[windows] + ahead)


def split_forecasts(
    dynamics: ArimaDynamics, core: Batch, ok: Bools, thresholds: Thresholds
) -> Iterator[Split]:
    """Split the forecast function of each fitted window. No horizon enters the result."""
    groups = list(shapes_of(dynamics, core.season, ok))
    steps = max((shape.size for shape, _ in groups), default=0)
    forecasts = dynamics.project(core, steps).mean - _line(dynamics, core, steps)
    psi = dynamics.psi(steps + _EXTRA_STEPS)
    starts = core.offsets[:-1]
    spans = np.fmax.reduceat(core.y, starts) - np.fmin.reduceat(core.y, starts)
    spans[spans == 0] = np.inf  # The parts of a constant series are only rounding error.
    for shape, windows in groups:
        size = shape.size
        targets = np.stack([forecasts[windows, :size], psi[windows, 1 : size + 1]], axis=2)
        gains = _MOST_GAIN * np.abs(psi[windows, : size + _EXTRA_STEPS]).max(axis=1)
        limits = np.column_stack([spans[windows], gains])
        roots = stationary_roots(dynamics, shape, windows)
        yield _calmest(shape, windows, roots, thresholds, targets, limits)


def _calmest(
    shape: Shape,
    windows: Ints,
    roots: Complexes,
    thresholds: Thresholds,
    targets: Floats,
    limits: Floats,
) -> Split:
    """Split by the thresholds; where components then pass their limits, group the roots anew."""
    asked = allocate(roots, shape.season, thresholds)
    parts, faded = asked.copy(), np.abs(roots) ** shape.excess < _FADED
    numerators, denominators, excess = _partial_fractions(shape, roots, parts, targets, limits)
    for other in (np.where(faded, TRANSITORY, asked), np.full_like(asked, TRANSITORY)):
        if len(again := np.flatnonzero((excess > 1) & (other != parts).any(axis=1))):
            given = roots[again], other[again], targets[again], limits[again]
            top, bottom, tried = _partial_fractions(shape, *given)
            calmer = tried < excess[again]
            kept = again[calmer]
            numerators[kept], denominators[kept] = top[calmer], bottom[calmer]
            parts[kept], excess[kept] = other[kept], tried[calmer]
    regrouped = (parts != asked).any(axis=1)
    return Split(shape, windows, roots, parts, regrouped, numerators, denominators)


def _partial_fractions(
    shape: Shape, roots: Complexes, parts: Ints, targets: Floats, limits: Floats
) -> tuple[Floats, Floats, Floats]:
    """Split two (windows, size, 2) sequences: the forecasts, and the answer to an innovation.

    Return the forecasts' numerators, the denominators, and the largest value that the season or
    the transitory component takes, as a share of its sequence's limit.
    """
    count, size = len(roots), shape.size
    units, unit_parts = (np.broadcast_to(a, (count, len(a))) for a in unit_roots(shape))
    parts = np.column_stack([parts, unit_parts])
    denominators = polynomials(np.column_stack([roots, units]), parts)
    impulses = expand(np.ones(1), denominators, size)

    # One unknown for each root and each MA term in excess: the weight of a delayed impulse.
    owners = np.sort(np.column_stack([parts, np.full((count, shape.excess), TRANSITORY)]), axis=1)
    members = owners[:, None, :] == np.arange(len(ROOT_PARTS))[:, None]
    delays = ((members.cumsum(axis=2) - 1) * members).sum(axis=1)
    window, lags = np.arange(count)[:, None], np.arange(size)[:, None] - delays[:, None, :]
    basis = impulses[window[:, None], owners[:, None, :], lags] * (lags >= 0)
    weights = np.linalg.solve(basis, targets)

    numerators = np.zeros((count, len(ROOT_PARTS), size))
    numerators[window, owners, delays] = weights[:, :, 0]
    paths = basis[:, None] @ (members[:, SEASONAL:, :, None] * weights[:, None])
    return numerators, denominators, (abs(paths).max(axis=(1, 2), initial=0) / limits).max(axis=1)
