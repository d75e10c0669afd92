"""A fitted blend: the fit of its leading member, with the other members beside it."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from steadycast.arrays import Bools, Floats
from steadycast.core.batch import Batch
from steadycast.core.distribution import Dependence, Distribution
from steadycast.core.marginals import NODES, Marginals, Tabulated
from steadycast.core.soundness import check_array
from steadycast.models.blend.member import Member
from steadycast.models.blend.rhythm import Rhythm
from steadycast.models.blend.shape import Shape
from steadycast.models.blend.view import View
from steadycast.models.fitted import Fitted
from steadycast.models.recipe import Recipe
from steadycast.models.run import Run

# Members without a trend of their own lose half their weight this many usual horizons further on.
_REACH = 3.0


def fields_of(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in fields(record)}


@dataclass(frozen=True, kw_only=True)
class Blended(Fitted):
    """Coefficients, residuals and shocks are the lead's. Only the forecast is blended."""

    stored_as: ClassVar = "blended"

    blend: Recipe
    rhythm: Rhythm
    members: tuple[Member, ...]  # but for the lead
    # (windows, 2, 1 + members): at the first step, and from the usual horizon on. They sum to 1.
    weights: Floats
    losses: Floats  # (windows, 1 + members): mean absolute errors in the replay
    shape: Shape  # of the lead's errors
    counts: Bools  # the values are small whole numbers, and so are the quantiles

    @property
    def forecaster(self) -> Recipe:
        return self.blend

    def weighted_members(self) -> list[tuple[str, Floats, Floats]]:
        names = [self.model.name, *(member.name for member in self.members)]
        first, usual = self.weights.transpose(1, 2, 0)
        return list(zip(names, (first + usual) / 2, self.losses.T, strict=True))

    def weights_by_step(self, horizon: int) -> Floats:
        """Return (windows, horizon, 1 + members) weights."""
        steps, usual = np.arange(1, horizon + 1), self.rhythm.horizon[:, None]
        share = np.minimum(np.log(steps) / np.log(usual), 1)[:, :, None]
        weights = self.weights[:, :1] + share * (self.weights[:, 1:] - self.weights[:, :1])
        local = [False, *(member.local for member in self.members)]
        beyond = np.maximum(steps / usual - 1, 0) / _REACH
        weights[:, :, local] /= 1 + beyond[:, :, None] ** 2
        return weights

    def coefficients(self) -> dict[str, Floats]:
        led = self.weights[:, 0, 0] > 0
        led |= self.dynamics.failure == ""
        return {name: np.where(led, x, np.nan) for name, x in super().coefficients().items()}

    def cannot_take(self, batch: Batch) -> Bools:
        members = (member.cannot_take(batch) for member in self.members)
        return np.any([super().cannot_take(batch), *members], axis=0)

    def run(self, batch: Batch, horizon: int = 0, future: Floats | None = None) -> Run:
        lead = super().run(batch, horizon, future)
        return BlendedRun(**fields_of(lead), blended=self, future=future)

    def check(self) -> None:
        super().check()
        check_array("weights", self.weights, (len(self), 2, 1 + len(self.members)), 0, 1)
        check_array("losses", self.losses, (len(self), 1 + len(self.members)))
        self.rhythm.check()
        self.shape.check()
        for member in self.members:
            member.check()


@dataclass(frozen=True, kw_only=True)
class BlendedRun(Run):
    """The lead's run, but for its `distribution` and `point`, which are the blend's."""

    blended: Blended
    future: Floats | None

    def quantiles_of_members(self) -> list[Floats]:
        """Return each member's (windows, horizon, NODES) quantiles, the lead's first."""
        blended, view, horizon = self.blended, View(self), self.mean.shape[1]
        lead = blended.shape.apply(self.unbounded(), self.dependence().psi)
        return [lead, *(view.forecast(member, horizon, self.future) for member in blended.members)]

    def _pooled(self) -> Marginals:
        """Average the members' quantiles, level by level.

        The risk of shocks is added for the members that were fitted around them.
        """
        members = self.quantiles_of_members()
        weights = self.blended.weights_by_step(self.mean.shape[1]).transpose(2, 0, 1)
        exposed = [False, *(member.hardy or member.apart for member in self.blended.members)]
        totals, heard = np.zeros((2, *members[0].shape)), np.zeros((2, *self.mean.shape, 1))
        for quantiles, weight, group in zip(members, weights, map(int, exposed), strict=True):
            said = ((weight > 0) & np.isfinite(quantiles[:, :, 0] + quantiles[:, :, -1]))[
                :, :, None
            ]
            totals[group] += np.where(said, quantiles, 0.0) * weight[:, :, None]
            heard[group] += weight[:, :, None] * said
        calm = Tabulated(NODES, totals[0] / np.where(heard[0] > 0, heard[0], 1.0))
        total = np.where(heard[0] > 0, self.with_shocks(calm).at(NODES) * heard[0], 0.0) + totals[1]
        whole = heard[0] + heard[1]
        # Without a future regressor the lead has no forecast, and then neither has the blend.
        unknown = (np.isnan(self.mean) & (weights[0] > 0)) | ~self.blended.ok[:, None]
        return Tabulated(NODES, total / np.where(unknown[:, :, None] | (whole == 0), np.nan, whole))

    def dependence(self) -> Dependence:
        psi, drift = super().dependence()
        return Dependence(np.where(np.isnan(psi), 1.0, psi), np.nan_to_num(drift))

    @cached_property
    def distribution(self) -> Distribution:
        marginals = self.within_bounds(self._pooled())
        if self.blended.counts.any():
            marginals = Rounded(marginals, self.blended.counts)
        return Distribution(
            marginals=marginals,
            usual_point="mean",
            dependence=self.dependence,
            keys=self.batch.keys,
        )


@dataclass(frozen=True)
class Rounded(Marginals):
    """Another distribution in whole numbers, for some windows. Its mean stays as it was."""

    inner: Marginals
    windows: Bools

    def at(self, scores: Floats) -> Floats:
        values = self.inner.at(scores)
        return np.where(self.windows[:, None, None], np.rint(values) + 0.0, values)

    def mean(self) -> Floats:
        return self.inner.mean()
