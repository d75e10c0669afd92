"""A fit applied to data, and the distribution of its forecasts."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from steadycast.arrays import Floats
from steadycast.core.batch import Batch
from steadycast.core.distribution import Dependence, Distribution
from steadycast.core.marginals import NODES, Mapped, Marginals, Normal, Shifted, Tabulated
from steadycast.models.stages.jumps import Jump
from steadycast.models.stages.mixtures import Altered, Patched, Tailed, mix, score_of
from steadycast.models.stages.stops import with_stops

if TYPE_CHECKING:
    from steadycast.models.fitted import Fitted

_FARTHEST_BEND = 3.0  # times the largest value: where a chosen transform stops bending


@dataclass(frozen=True, kw_only=True)
class Run:
    """A fit applied to data. Its fields are on the transformed scale, and add up:

        transformed y = core.y + columns @ slopes + shocks
        mean = the dynamics' forecast of core + future_columns @ slopes + news

    Its properties and methods are in the data's own units.
    """

    fitted: Fitted
    batch: Batch
    core: Batch
    columns: Floats  # (rows, design.names), with any carry-over
    future_columns: Floats  # (windows, horizon, design.names)
    shocks: Floats  # (rows,)
    one_step: Floats  # (rows,): each row's prediction from the rows before, with its shock
    mean: Floats  # (windows, horizon)
    sd: Floats
    shape: Marginals | None  # if the steps are not Gaussian
    jump: Jump  # the undecided one that ends a window
    news: Floats  # what it is expected to add

    def in_units(self, forecasts: Floats) -> Floats:
        """Return (windows, ...) transformed values in the data's units, within the bounds."""
        return self.fitted.bounds.clip(self.to_units(forecasts), self.batch)

    def to_units(self, forecasts: Floats) -> Floats:
        """Return (windows, ...) transformed values in the data's units.

        A transform that was chosen from the data says nothing about values far above them, so
        there it is undone along a straight line.
        """
        transform = self.fitted.transform
        if self.fitted.model.transform != "auto" or self.fitted.format_1:
            return transform.inverse(forecasts)
        return transform.inverse_up_to(forecasts, self._knee)

    @cached_property
    def _knee(self) -> Floats:
        return _FARTHEST_BEND * np.fmax.reduceat(self.batch.y, self.batch.offsets[:-1])

    def unbounded(self) -> Marginals:
        """Return each step's distribution in the data's units, as if there were no shocks."""
        marginals = self.shape or Normal(self.mean, self.sd)
        if self.jump.size.any() and not self.fitted.format_1:
            marginals = Shifted(marginals, -self.news)
        if not (applied := self.fitted.transform.applied).any():
            return marginals
        return Altered(marginals, Mapped(marginals, self.to_units), applied[:, None])

    def bounded(self, marginals: Marginals) -> Marginals:
        """Finish distributions like those of `unbounded`, of this or of any other model."""
        return self.within_bounds(self.with_shocks(marginals))

    def with_shocks(self, marginals: Marginals) -> Marginals:
        """Add the risk of new shocks, and both readings of an undecided jump."""
        if self.fitted.format_1:
            return marginals
        marginals = self._with_risk(marginals)
        return self._with_jump(marginals) if self.jump.size.any() else marginals

    def within_bounds(self, marginals: Marginals) -> Marginals:
        """Apply the floor and the ceiling, and the chance that the series has stopped."""
        fitted, batch = self.fitted, self.batch
        model, bounds = fitted.model, fitted.bounds
        if fitted.format_1:
            return Mapped(marginals, lambda values: bounds.clip(values, batch))
        marginals = bounds.apply(marginals, batch)
        if not model.robust:
            return marginals
        rest = bounds.clip(np.zeros(len(batch)), batch)
        return with_stops(marginals, batch, fitted.cycles, self.mean.shape[1], rest)

    def _with_jump(self, marginals: Marginals) -> Marginals:
        batch, bounds, transform = self.batch, self.fitted.bounds, self.fitted.transform
        size, calm, jumped = self.jump.size, self.mean - self.news, self.jump.size != 0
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
        chance, size = self.fitted.widening.risk(self.mean.shape[1])
        if not size.any():
            return marginals
        calm = self.mean - self.news
        reach = self.to_units(calm) - self.to_units(calm - size[:, None])
        # A score lies about 1/2 beyond the start of its tail, on average.
        tailed = Tailed(marginals, -score_of(chance / 2), 2 * reach)
        least = np.where(self.fitted.transform.applied & (size > 0), 0.0, -np.inf)[:, None, None]
        positive = Mapped(tailed, lambda values: np.maximum(values, least))
        return Altered(marginals, positive, size[:, None] > 0)

    def dependence(self) -> Dependence:
        """Return how the steps move together."""
        return Dependence(self.fitted.dynamics.psi(self.mean.shape[1]), self.fitted.widening.drift)

    @cached_property
    def distribution(self) -> Distribution:
        return Distribution(
            marginals=self.bounded(self.unbounded()),
            usual_point=self.fitted.dynamics.point,
            dependence=self.dependence,
            keys=self.batch.keys,
        )

    @property
    def point(self) -> Floats:
        """(windows, horizon) forecasts."""
        return self.distribution.point()

    @cached_property
    def predicted(self) -> Floats:
        """Each row's one-step prediction, allowing for any shock found there; NaN at start-up."""
        return self.fitted.transform.inverse(self.one_step, self.batch)

    @cached_property
    def residuals(self) -> Floats:
        """Each row's one-step error on the transformed scale; NaN at gaps and at start-up."""
        errors = self.fitted.transform.forward(self.batch) - self.one_step
        return np.where(np.isnan(self.core.y), np.nan, errors)
