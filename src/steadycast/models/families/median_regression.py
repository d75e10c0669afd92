"""A regression of each step ahead on robust summaries of the past, by least absolute error."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import ClassVar

import numpy as np

from steadycast.arrays import Floats, Ints, between_knots, next_known, run_means, zeroed
from steadycast.core.batch import Batch
from steadycast.core.forecaster import Can
from steadycast.core.marginals import NODES, Tabulated
from steadycast.core.soundness import check_array
from steadycast.core.time.units import DAY
from steadycast.kernels import profiles
from steadycast.kernels.profiles import FEATURES, SUMMARIES
from steadycast.models.blend.rhythm import Rhythm
from steadycast.models.blend.sample_quantiles import SCORES, sample_quantiles
from steadycast.models.dynamics import Dynamics, Part, Projection
from steadycast.models.model import Model
from steadycast.models.stages.transforms import Transform, square_roots

# The steps that get a regression of their own, by kind. The slopes of others lie between.
_STEPS = np.array([[1, 2, 4, 8], [1, 3, 6, 12], [1, 3, 6, 12], [1, 3, 9, 27], [1, 3, 10, 36]])
# What the slopes are shrunk towards: about their means over series of all frequencies.
_PRIOR = {
    profiles.LAST_SHAPE: 0.05,
    profiles.LATE_SHAPE: 0.08,
    profiles.LONG_SHAPE: 0.25,
    profiles.SEASON: -0.08,
    profiles.INNER_SHAPE: 0.1,
    profiles.LAST_INNER_SHAPE: 0.2,
    profiles.LAST_VALUE: 0.2,
    profiles.FAST_LEVEL: 0.25,
    profiles.SLOW_LEVEL: 0.1,
    profiles.SLOWEST_LEVEL: 0.2,
    profiles.CYCLE_MEAN: 0.1,
    profiles.YEAR_CHANGE: 0.5,
    profiles.LARGE_YEAR_CHANGE: 0.4,
    profiles.YEAR_PEAK: 0.35,
    profiles.LARGE_DATED_PEAK: 0.4,
    profiles.YEAR_FAST_LEVEL: -0.3,
    profiles.YEAR_SLOW_LEVEL: -0.25,
}
_CYCLES, _YEARS, _SPANS = 12, 4, 60  # it sees the longest of these
_FEWEST_ERRORS = 12
_WILDEST = 10.0  # scales: a larger error says that the scale was wrong
_WORK_ROWS = 5
_OF_SEASON = [*range(profiles.LAST_VALUE), profiles.SEASON_NOW, profiles.NEIGHBOURS]
_AFTER_LEAP = np.datetime64("1968-03-01").astype(np.int64)
_PASSING = [profiles.LAST_VALUE, profiles.SWING]


@dataclass(frozen=True, kw_only=True)
class MedianDynamics(Dynamics):
    stored_as: ClassVar = "median-regression"

    rhythm: Rhythm
    transform: Transform
    unit: Floats  # the mean absolute change on that scale
    weights: Floats  # (windows, steps, FEATURES): the regressions' slopes
    errors: Floats  # (windows, steps, SCORES): their quantiles, in units of their scale

    def project(self, batch: Batch, horizon: int) -> Projection:
        if not horizon:
            return Projection(None, *np.empty((2, len(batch), 0)))
        errors = Tabulated(SCORES, self._by_step(self.errors, horizon)).at(NODES)
        quantiles = self._predict(batch, batch.lengths[:, None], horizon, errors)
        quantiles[self.failure != ""] = np.nan
        median = quantiles[:, :, len(NODES) // 2]
        return Projection(None, median, np.full_like(median, np.nan), Tabulated(NODES, quantiles))

    def past(self, batch: Batch, predicted: Floats | None, origins: Ints, steps: int) -> Floats:
        started = (origins >= self.rhythm.cycle[:, None]) & (self.failure == "")[:, None]
        return np.where(started[:, :, None], self._predict(batch, origins, steps), np.nan)

    def parts(self, batch: Batch, horizon: int) -> dict[str, Part]:
        """The trend is the forecast without the profile, and without what the last value adds."""
        steady = self.weights.copy()
        steady[:, :, _PASSING] = 0.0
        level = steady.copy()
        level[:, :, _OF_SEASON], level[:, :, profiles.SEASON] = 0.0, -1.0
        rows = np.arange(batch.lengths.max() + 1)
        origins, inside = (
            np.minimum(rows, batch.lengths[:, None]),
            rows[1:] <= batch.lengths[:, None],
        )
        fits = [replace(self, weights=weights) for weights in (level, steady, self.weights)]
        trends, seasoned = (fit._predict(batch, origins, 1)[:, :, 0] for fit in fits[:2])
        trend, calm, whole = (fit.project(batch, horizon).mean for fit in fits)
        cycle = np.where(self.rhythm.cycle > 1, 1.0, np.nan)[:, None]
        return {
            "trend": Part(trends[:, 1:][inside], trend),
            "seasonal": Part(((seasoned - trends) * cycle)[:, :-1][inside], (calm - trend) * cycle),
            "transitory": Part(np.full(len(batch.y), np.nan), whole - calm),
        }

    def _predict(
        self, batch: Batch, origins: Ints, horizon: int, errors: Floats | None = None
    ) -> Floats:
        """Return the centres at each origin or, given `errors`, the quantiles at the only one."""
        seen = batch.latest(_memory(self.rhythm) + batch.lengths - origins.min(axis=1))
        origins = np.maximum(origins - (batch.lengths - seen.lengths)[:, None], 1)
        values, first = _standard(seen, self.transform.forward(seen), self.unit)
        out = np.empty((2, *origins.shape, horizon))
        slopes = self._by_step(self.weights, horizon)
        profiles.predict(
            values, seen.offsets, _cycles(self.rhythm, seen), origins, slopes,
            np.empty((SUMMARIES, seen.lengths.max())), np.empty((FEATURES + 2, 1)), out,
        )  # fmt: skip
        centre, scale = out
        low, high = (
            f.reduceat(values, seen.offsets[:-1])[:, None, None] for f in (np.fmin, np.fmax)
        )
        # Slopes were learned within the range of the data, and say little far beyond it.
        found = centre.clip(low - (high - low) / 2, high + (high - low) / 2)
        if errors is not None:
            spread = scale[:, 0, :, None] * errors
            found = found[:, 0, :, None] + spread.clip(low - high, high - low)
        return self.transform.inverse(found * self.unit[:, None, None] + first[:, None, None])

    def _by_step(self, values: Floats, horizon: int) -> Floats:
        """Spread (windows, fitted steps, ...) over every step, by straight lines in its log."""
        return between_knots(values, _places(horizon)[self.rhythm.kind])

    def psi(self, lags: int) -> Floats:
        """Return the weights under which errors would grow with the step as these did."""
        variances = np.ptp(self._by_step(self.errors, lags), axis=2) ** 2
        added = np.diff(np.fmax.accumulate(variances, axis=1), prepend=0)
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.sqrt(added / added[:, :1])

    def coefficients(self) -> dict[str, Floats]:
        return {}

    def structure(self) -> list[str]:
        return ["Median regression"] * len(self.failure)

    def check(self, columns: int) -> None:
        shape = len(self.failure), _STEPS.shape[1]
        check_array("weights", self.weights, (*shape, FEATURES))
        check_array("errors", self.errors, (*shape, len(SCORES)))
        self.rhythm.check()


@dataclass(frozen=True, kw_only=True)
class MedianRegression(Model):
    """Regress each step on running summaries of the level, the season and the last three years.

    Its distribution is that of its own errors, so it is as skewed and as heavy-tailed as they
    were. Their scale follows the recent errors, and those at the same point of the cycle.
    """

    name: ClassVar = "median-regression"
    can: ClassVar = Model.can & ~(Can.SIMULATION | Can.COEFFICIENTS)
    nests_cycles: ClassVar = True

    def estimate(self, batch: Batch, like: Dynamics | None = None) -> MedianDynamics:
        rhythm = Rhythm.of(batch.seasons, batch.lengths)
        batch = batch.latest(_memory(rhythm))
        transform = square_roots(batch)
        z = transform.forward(batch)
        unit = zeroed(run_means(np.abs(z - batch.earlier(z, 1)), batch.offsets))
        moves, unit = unit > 0, np.where(unit > 0, unit, 1.0)
        steps, rows = _STEPS[rhythm.kind], max(int(batch.lengths.max()), FEATURES)
        slopes, errors = np.zeros((*steps.shape, FEATURES)), np.full((*steps.shape, rows), np.nan)
        slopes[:, :, list(_PRIOR)] = list(_PRIOR.values())
        profiles.regress(
            _standard(batch, z, unit)[0], batch.offsets, _cycles(rhythm, batch), steps,
            np.empty((SUMMARIES, rows)), np.empty((FEATURES + 2, rows)),
            np.empty((_WORK_ROWS, rows)), np.empty((FEATURES, FEATURES)), slopes, errors,
        )  # fmt: skip
        quantiles, counts = sample_quantiles(errors.clip(-_WILDEST, _WILDEST))
        # Errors within the sample are too small, the more so the more they overlap.
        quantiles *= (1 + steps / np.maximum(counts, 1))[:, :, None]
        enough = moves & (counts.min(axis=1) >= _FEWEST_ERRORS)
        return MedianDynamics(
            **Dynamics.blanks(
                batch, np.where(enough, "", "it is too short, or never changes"), FEATURES
            ),
            rhythm=rhythm,
            transform=transform,
            unit=unit,
            weights=slopes,
            errors=quantiles,
        )


@lru_cache(maxsize=2)
def _places(horizon: int) -> Floats:
    """Return, for each kind, where each step lies among `_STEPS`."""
    wanted = np.log(np.arange(1, horizon + 1))
    return np.array([np.interp(wanted, own, range(len(own))) for own in np.log(_STEPS)])


def _memory(rhythm: Rhythm) -> Ints:
    return np.maximum.reduce([_CYCLES * rhythm.cycle, _YEARS * rhythm.year, _SPANS * rhythm.span])


def _cycles(rhythm: Rhythm, batch: Batch) -> Ints:
    day = batch.starts
    if rhythm.year.any() and batch.calendar.kind != "number":
        day = batch.calendar.wall(batch.series, batch.starts) // DAY - _AFTER_LEAP
    return np.column_stack([rhythm.cycle, rhythm.inner, rhythm.year, rhythm.span, day])


def _standard(batch: Batch, z: Floats, unit: Floats) -> tuple[Floats, Floats]:
    """Return the values less each window's first, in its unit; and that first value."""
    first = zeroed(z[next_known(z, batch.offsets[:-1]).clip(max=batch.offsets[1:] - 1)])
    return (z - batch.spread(first)) / batch.spread(unit), first
