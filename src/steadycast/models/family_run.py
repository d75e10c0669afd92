"""A family's fit applied to data, and the distribution of its forecasts."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, cast

import numpy as np

from steadycast.arrays import Floats, Ints
from steadycast.core.distribution import Dependence, Distribution
from steadycast.core.marginals import NODES, Mapped, Marginals, Normal, Tabulated
from steadycast.models.run import Run
from steadycast.models.stages.jumps import Jump
from steadycast.models.stages.mixtures import Altered, Patched, Tailed, mix, score_of
from steadycast.models.stages.stops import with_stops

if TYPE_CHECKING:
    from steadycast.models.family_fit import FamilyFit

_FARTHEST_BEND = 3.0  # times the largest value: where a chosen transform stops bending


@dataclass(frozen=True, kw_only=True)
class FamilyRun(Run):
    fitted: FamilyFit
    explained: Floats  # (rows,): columns @ slopes
    explained_ahead: Floats  # (windows, horizon)
    core_predicted: Floats | None  # as in `Projection`
    mean: Floats  # the dynamics' forecast of `core`, plus `explained_ahead`
    sd: Floats
    shape: Marginals | None  # if the steps are not Gaussian
    jump: Jump  # the undecided one that ends a window

    @property
    def parametric(self) -> FamilyRun:
        return self

    @cached_property
    def one_step(self) -> Floats:
        batch, predicted = self.batch, self.core_predicted
        if predicted is None:
            rows = np.arange(batch.lengths.max())
            origins = np.minimum(rows, batch.lengths[:, None])
            every = cast(Floats, self.fitted.dynamics.past(self.core, None, origins, 1))
            predicted = every[rows < batch.lengths[:, None], 0]
        return np.where(
            batch.spread(self.fitted.ok), predicted + self.explained + self.shocks, np.nan
        )

    def past(self, origins: Ints, steps: int) -> Floats:
        """Take the dynamics' short cut, if they have one. Shocks count as foreseen."""
        found = self.fitted.dynamics.past(self.core, self.core_predicted, origins, steps)
        if found is None:
            return super().past(origins, steps)
        if (prepared := self.explained + self.shocks).any():
            found = found + self.batch.at(origins[:, :, None] + np.arange(steps), prepared)
        return self.fitted.transform.inverse(found)

    def in_units(self, forecasts: Floats) -> Floats:
        """Return (windows, ...) transformed values in the data's units, within the bounds."""
        return self.fitted.bounds.clip(self.to_units(forecasts), self.batch)

    def to_units(self, forecasts: Floats) -> Floats:
        """Return (windows, ...) transformed values in the data's units.

        A transform that was chosen from the data says nothing about values far above them, so
        there it is undone along a straight line.
        """
        transform = self.fitted.transform
        if self.fitted.model.transform != "auto":
            return transform.inverse(forecasts)
        return transform.inverse_up_to(forecasts, self._knee)

    @cached_property
    def _knee(self) -> Floats:
        return _FARTHEST_BEND * np.fmax.reduceat(self.batch.y, self.batch.offsets[:-1])

    def unbounded(self) -> Marginals:
        """Return each step's distribution in the data's units, as if there were no shocks."""
        marginals = self.shape or Normal(self.mean, self.sd)
        if not (applied := self.fitted.transform.applied).any():
            return marginals
        return Altered(marginals, Mapped(marginals, self.to_units), applied[:, None])

    def with_shocks(self, marginals: Marginals) -> Marginals:
        """Add the risk of new shocks, and both readings of an undecided jump."""
        marginals = self._with_risk(marginals)
        return self._with_jump(marginals) if self.jump.size.any() else marginals

    def within_bounds(self, marginals: Marginals) -> Marginals:
        """Apply the floor and the ceiling, and the chance that the series has stopped."""
        fitted, batch = self.fitted, self.batch
        model, bounds = fitted.model, fitted.bounds
        marginals = bounds.apply(marginals, batch)
        if not model.robust:
            return marginals
        rest = bounds.clip(np.zeros(len(batch)), batch)
        return with_stops(marginals, batch, fitted.cycles, self.horizon, rest)

    def _with_jump(self, marginals: Marginals) -> Marginals:
        batch, bounds, transform = self.batch, self.fitted.bounds, self.fitted.transform
        size, calm, jumped = self.jump.size, self.mean, self.jump.size != 0
        windows, own = np.flatnonzero(jumped), Tabulated(NODES, marginals.at(NODES)[jumped])
        passes = bounds.take(windows).apply(own, batch.take(windows)).at(NODES)
        moved = self.to_units(calm + size[:, None]) - self.to_units(calm)
        lasts = passes + moved[jumped, :, None]
        # An amount falls in proportion, with its season and its noise. So does any move in logs.
        ratio = self.jump.ratio[jumped]
        scaled = (ratio < 1) | ((transform.power[jumped] == 0) & (ratio > 1))
        lasts[scaled] = passes[scaled] * ratio[scaled, None, None]
        return Patched(marginals, jumped, mix(passes, lasts, self.jump.belief[jumped]))

    def _with_risk(self, marginals: Marginals) -> Marginals:
        chance, size = self.fitted.widening.risk(self.horizon)
        if not size.any():
            return marginals
        reach = self.to_units(self.mean) - self.to_units(self.mean - size[:, None])
        # A score lies about 1/2 beyond the start of its tail, on average.
        tailed = Tailed(marginals, -score_of(chance / 2), 2 * reach)
        least = np.where(self.fitted.transform.applied & (size > 0), 0.0, -np.inf)[:, None, None]
        positive = Mapped(tailed, lambda values: np.maximum(values, least))
        return Altered(marginals, positive, size[:, None] > 0)

    def dependence(self) -> Dependence:
        """Return how the steps move together."""
        return Dependence(self.fitted.dynamics.psi(self.horizon), self.fitted.widening.drift)

    @cached_property
    def distribution(self) -> Distribution:
        return Distribution(
            marginals=self.within_bounds(self.with_shocks(self.unbounded())),
            usual_point=self.fitted.dynamics.point,
            dependence=self.dependence,
            keys=self.batch.keys,
        )
