"""A member that regresses each step ahead on robust summaries of the past, by least absolute error.

Its distribution is that of its own errors, so it is as skewed and as heavy-tailed as they were.
Their scale follows the recent errors, and those at the same point of the cycle.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from steadycast.arrays import Bools, Floats, Ints, next_known, run_means
from steadycast.core.batch import Batch
from steadycast.core.marginals import NODES, Tabulated
from steadycast.core.soundness import check_array
from steadycast.kernels import profiles
from steadycast.kernels.profiles import FEATURES, SUMMARIES
from steadycast.models.blend.member import Member, Replay
from steadycast.models.blend.rhythm import Rhythm
from steadycast.models.blend.roots import bent, takes_roots, unbent
from steadycast.models.blend.sample_quantiles import SCORES, sample_quantiles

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


@dataclass(frozen=True, kw_only=True)
class MedianRegression(Member):
    stored_as: ClassVar = "blend.median-regression"
    hardy: ClassVar = True
    local: ClassVar = True

    rhythm: Rhythm
    roots: Bools  # whether it works on square roots
    unit: Floats  # the mean absolute change on that scale
    slopes: Floats  # (windows, steps, FEATURES)
    errors: Floats  # (windows, steps, SCORES): their quantiles, in units of their scale

    @classmethod
    def learn(cls, batch: Batch, rhythm: Rhythm) -> MedianRegression:
        batch = _latest(batch, rhythm)
        roots = takes_roots(batch)
        z = bent(batch, roots)
        unit = np.nan_to_num(run_means(np.abs(z - batch.earlier(z, 1)), batch.offsets))
        moves, unit = unit > 0, np.where(unit > 0, unit, 1.0)
        steps, rows = _STEPS[rhythm.kind], max(int(batch.lengths.max()), FEATURES)
        slopes, errors = np.zeros((*steps.shape, FEATURES)), np.full((*steps.shape, rows), np.nan)
        slopes[:, :, list(_PRIOR)] = list(_PRIOR.values())
        profiles.regress(
            _standard(batch, z, unit)[0], batch.offsets, _cycles(rhythm), steps,
            np.empty((SUMMARIES, rows)), np.empty((FEATURES + 2, rows)),
            np.empty((_WORK_ROWS, rows)), np.empty((FEATURES, FEATURES)), slopes, errors,
        )  # fmt: skip
        quantiles, counts = sample_quantiles(errors.clip(-_WILDEST, _WILDEST))
        # Errors within the sample are too small, the more so the more they overlap.
        quantiles *= (1 + steps / np.maximum(counts, 1))[:, :, None]
        return cls(
            name="median-regression",
            ok=moves & (counts.min(axis=1) >= _FEWEST_ERRORS),
            rhythm=rhythm,
            roots=roots,
            unit=unit,
            slopes=slopes,
            errors=quantiles,
        )

    def forecast(self, batch: Batch, horizon: int, future: Floats | None) -> Floats:
        errors = Tabulated(SCORES, self._by_step(self.errors, horizon)).at(NODES)
        return self._predict(batch, batch.lengths[:, None], horizon, errors)

    def replayed(self, batch: Batch, replay: Replay) -> Floats:
        return self._predict(batch, replay.origins, replay.steps)

    def _predict(
        self, batch: Batch, origins: Ints, horizon: int, errors: Floats | None = None
    ) -> Floats:
        """Return the centres at each origin or, given `errors`, the quantiles at the only one."""
        seen = _latest(batch, self.rhythm)
        origins = np.maximum(origins - (batch.lengths - seen.lengths)[:, None], 1)
        z = bent(seen, self.roots)
        values, first = _standard(seen, z, self.unit)
        out = np.empty((2, *origins.shape, horizon))
        slopes = self._by_step(self.slopes, horizon)
        profiles.predict(
            values, seen.offsets, _cycles(self.rhythm), origins, slopes,
            np.empty((SUMMARIES, seen.lengths.max())), np.empty((FEATURES + 2, 1)),
            np.empty(FEATURES), out,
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
        return unbent(found * self.unit[:, None, None] + first[:, None, None], self.roots)

    def _by_step(self, values: Floats, horizon: int) -> Floats:
        """Spread (windows, fitted steps, ...) over every step, by straight lines in its log."""
        knots, wanted = np.log(_STEPS), np.log(np.arange(1, horizon + 1))
        places = np.array([np.interp(wanted, own, np.arange(len(own))) for own in knots])
        places = places[self.rhythm.kind]
        left, windows = np.minimum(places.astype(int), knots.shape[1] - 2), np.arange(len(values))
        low, high = values[windows[:, None], left], values[windows[:, None], left + 1]
        return low + (places - left)[:, :, None] * (high - low)

    def check(self) -> None:
        shape = len(self.ok), _STEPS.shape[1]
        check_array("slopes", self.slopes, (*shape, FEATURES))
        check_array("errors", self.errors, (*shape, len(SCORES)))
        self.rhythm.check()


def _latest(batch: Batch, rhythm: Rhythm) -> Batch:
    rows = np.maximum.reduce([_CYCLES * rhythm.cycle, _YEARS * rhythm.year, _SPANS * rhythm.span])
    return batch.latest(rows)


def _cycles(rhythm: Rhythm) -> Ints:
    return np.column_stack([rhythm.cycle, rhythm.inner, rhythm.year, rhythm.span])


def _standard(batch: Batch, z: Floats, unit: Floats) -> tuple[Floats, Floats]:
    """Return the values less each window's first, in its unit; and that first value."""
    first = np.nan_to_num(z[next_known(z, batch.offsets[:-1]).clip(max=batch.offsets[1:] - 1)])
    return (z - batch.spread(first)) / batch.spread(unit), first
