"""The series as each member of a blend sees it, and the way back for what the members say."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np

from steadycast.arrays import Bools, Floats, Ints, run_means, zeroed
from steadycast.core.batch import Batch
from steadycast.core.forecaster import Can
from steadycast.models.blend.rhythm import HOURLY, SEASONAL, Rhythm
from steadycast.models.run import FamilyRun, Run
from steadycast.models.stages.chances import with_and_without
from steadycast.models.stages.regression import effect
from steadycast.models.stages.seasons import Cycle
from steadycast.models.stages.shocks import SHIFT, UNDECIDED, Shocks
from steadycast.models.terms.curve import Curve
from steadycast.models.terms.interaction import Interaction

# What a member is given.
DATA = "data"  # the series and its regressors as they are
CLEANED = "cleaned"  # the series less its regression and its shocks, but with its seasons
EVERYDAY = "everyday"  # that with its everyday shocks, for a robust member to learn as risk
DRIVEN = "driven"  # that with the regressors' effects too, for a member that learns them itself
CORE = "core"  # all that the preparation leaves, on its own scale
VIEWS, _ROBUST = (DATA, CLEANED, EVERYDAY, DRIVEN, CORE), (EVERYDAY, DRIVEN)

# A shock is drastic if it doubles or halves the series, by half its usual level or more, and is
# this many standard deviations. In monthly and slower data, no shock is an everyday one.
_DRASTIC_RATIO, _DRASTIC_SDS = 2.0, 9.0
# A member that has to be run again from each origin, and is slow, gets only these.
_FEW_ORIGINS = [6, 12]


@dataclass(frozen=True)
class Preparation:
    """A blend's scale, regression and shocks, applied to a batch.

    They are learned in one fit with the first member, whose errors make the regression efficient.
    """

    run: FamilyRun
    rhythm: Rhythm
    _series: dict[str, Batch] = field(default_factory=dict, init=False)

    def series(self, view: str) -> Batch:
        """Return what a member with this view is given."""
        if view == DATA:
            return self.run.batch
        if view == CORE:
            return self.run.core
        if view not in self._series:
            shocks = self.drastic_effect if view in _ROBUST else self.run.shocks
            self._series[view] = self._without(shocks + self.regression(view)[0])
        return self._series[view]

    def forecast(self, view: str, values: Floats) -> Floats:
        """Turn a member's (windows, horizon, ...) forecasts into those of the series itself."""
        if view == DATA:
            return values
        return self._put_back(view, values, self.regression(view)[1][:, :, None])

    def predicted(self, view: str, values: Floats) -> Floats:
        """Do the same for its prediction of each row, allowing for any shock found there."""
        if view == DATA:
            return values
        run = self.run
        shocks = run.shocks - self.everyday_shifts * (view in _ROBUST)
        transform, by = run.fitted.transform, self.regression(view)[0] + shocks
        if view == CORE:
            return transform.inverse(values + by, run.batch)
        return transform.take(run.batch.spread(np.arange(len(run.batch)))).moved(values, by)

    def errors(
        self, views: Sequence[str], runs: Sequence[Run], origins: Ints, steps: int
    ) -> Floats:
        """Return (members, windows, origins, steps) errors, from each one's run on its own view.

        Everyday shocks after the origin are a risk like any other. A drastic one would drown all
        else, so it is forgiven.
        """
        batch, targets = self.run.batch, origins[:, :, None] + np.arange(steps)
        shifted = batch.at(origins - 1, self.everyday_shifts)[:, :, None]

        @cache
        def lacking(view: str | None) -> Floats:
            own = self.regression(view)[0] if view else -self.run.shocks
            at_targets = zeroed(batch.at(targets, self.drastic_effect + own))
            return at_targets if view in _ROBUST else at_targets + shifted

        past = np.full((len(runs), *targets.shape), np.nan)
        for own, view, run in zip(past, views, runs, strict=True):
            used = slice(None) if Can.SPEED in run.fitted.model.can else _FEW_ORIGINS
            own[:, used] = run.past(origins[:, used], steps)
            if run is self.run or view != DATA:
                own[:] = self._put_back(view, own, lacking(None if run is self.run else view))
        return batch.at(targets, batch.y) - past

    def unaware(self, view: str) -> Bools:
        """Tell where a member knows neither the risk of shocks nor the window's last jump."""
        if view not in _ROBUST:
            return np.full(len(self.rhythm.kind), view != DATA)
        hidden = (self.drastic.sizes != 0) & (self.drastic.kinds == UNDECIDED)
        return (self.rhythm.kind <= SEASONAL) | hidden.any(axis=1)

    def regression(self, view: str) -> tuple[Floats, Floats]:
        """Return what a view lacks of the regression, at each row and each step ahead."""
        if view == CORE:
            return self.run.explained, self.run.explained_ahead
        return self._calendar if view == DRIVEN else self._regression

    def _put_back(self, view: str, values: Floats, by: Floats) -> Floats:
        transform = self.run.fitted.transform
        return transform.inverse(values + by) if view == CORE else transform.moved(values, by)

    @cached_property
    def waves(self) -> tuple[Floats, Floats]:
        """The part of the regression that models seasons, which members see for themselves."""
        run, design = self.run, self.run.fitted.design
        slopes = np.full(run.fitted.slopes.shape, np.nan)
        for term, place in zip(design.terms, design.places, strict=True):
            if isinstance(term, Cycle):
                # Beside a season of the same length, a cycle follows the clock, which rows do not.
                seen = (term.rank > 0) | (run.core.season == 1)
                slopes[seen, place] = run.fitted.slopes[seen, place]
        return self._effect(slopes)

    def _effect(self, slopes: Floats) -> tuple[Floats, Floats]:
        run = self.run
        windows, horizon, width = run.future_columns.shape
        ahead = effect(run.future_columns.reshape(windows * horizon, width), slopes, horizon)
        return effect(run.columns, slopes, run.batch.lengths), ahead.reshape(windows, horizon)

    @cached_property
    def usual_effect(self) -> Floats:
        """The mean of the rest of the regression, which members keep in the series' level."""
        return run_means(self.run.explained - self.waves[0], self.run.batch.offsets)

    @cached_property
    def _regression(self) -> tuple[Floats, Floats]:
        run, usual, (past, ahead) = self.run, self.usual_effect, self.waves
        return run.explained - past - run.batch.spread(usual), run.explained_ahead - ahead - usual[
            :, None
        ]

    @cached_property
    def _calendar(self) -> tuple[Floats, Floats]:
        """`_regression` without the named regressors and their bends."""
        design, slopes = self.run.fitted.design, self.run.fitted.slopes.copy()
        for term, place in zip(design.terms, design.places, strict=True):
            if not isinstance(term, Curve | Interaction):
                slopes[:, place] = np.nan
        past, ahead = self._effect(slopes)
        usual = run_means(past, self.run.batch.offsets)
        return (
            self._regression[0] - (past - self.run.batch.spread(usual)),
            self._regression[1] - (ahead - usual[:, None]),
        )

    @cached_property
    def drastic(self) -> Shocks:
        """The events, with a size only for those that no member is shown."""
        run, shocks = self.run, self.run.fitted.shocks
        if not shocks.sizes.any():
            return shocks
        value, without = with_and_without(shocks, run.fitted.transform, run.batch)
        larger, smaller = np.maximum(value, without), np.minimum(value, without)
        sd = np.sqrt(run.fitted.dynamics.sigma2)[:, None]
        drastic = (larger > _DRASTIC_RATIO * smaller) & (np.abs(shocks.sizes) > _DRASTIC_SDS * sd)
        level = run_means(np.abs(run.batch.y), run.batch.offsets)[:, None]
        drastic &= larger - smaller > level / _DRASTIC_RATIO
        # Hours swing so widely that a move to or across zero seldom lasts.
        drastic &= (shocks.kinds != SHIFT) | (smaller > 0) | (self.rhythm.kind != HOURLY)[:, None]
        drastic |= (self.rhythm.kind <= SEASONAL)[:, None]
        return shocks.only(drastic)

    @cached_property
    def everyday_shifts(self) -> Floats:
        batch = self.run.batch
        return self.run.fitted.shocks.shifts.effect(batch) - self.drastic.shifts.effect(batch)

    @cached_property
    def drastic_effect(self) -> Floats:
        return self.drastic.effect(self.run.batch)

    def _without(self, by: Floats) -> Batch:
        batch, transform = self.run.batch, self.run.fitted.transform
        y = batch.y
        if by.any():
            y = np.where(by == 0, y, transform.inverse(transform.forward(batch) - by, batch))
        return batch.with_values(np.where(np.isnan(self.run.core.y), np.nan, y))
