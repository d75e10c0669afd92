"""A fitted blend: the fit of its leading member, with the other members beside it."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from steadycast.arrays import Bools, Floats, Ints
from steadycast.core.batch import Batch
from steadycast.core.distribution import Dependence, Distribution
from steadycast.core.marginals import NODES, Marginals, Tabulated
from steadycast.core.soundness import check_array, require
from steadycast.models.blend import weighing
from steadycast.models.blend.member import Member
from steadycast.models.blend.rhythm import Rhythm
from steadycast.models.blend.shape import Shape
from steadycast.models.blend.view import View
from steadycast.models.fitted import Fitted
from steadycast.models.recipe import Recipe
from steadycast.models.run import Run

# Members without a trend of their own lose half their weight this many usual horizons further on.
# They follow a yearly wave for the usual horizon only, so with one they fade sooner.
_REACH, _YEARLY_REACH = 3.0, 0.6
_LEAST_SPREAD = 0.3


def fields_of(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in fields(record)}


@dataclass(frozen=True, kw_only=True)
class Blended(Fitted):
    """Coefficients, residuals and shocks are the lead's. Only the forecast is blended."""

    stored_as: ClassVar = "blended"

    blend: Recipe
    rhythm: Rhythm
    members: tuple[Member, ...]  # but for the lead
    priors: Floats  # of the first members, whose weights the replay sets
    weighed_at: Ints  # where each window ended then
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

    def structure(self) -> list[str]:
        """Name the lead's form or, where the members were given, that of each with any weight."""
        if self.priors.shape[1]:
            return super().structure()
        forms = np.array([super().structure(), *(m.structure() for m in self.members)], object).T
        used = self.weights[:, 0] > 0
        return [f"Blend[{'; '.join(row[ok])}]" for row, ok in zip(forms, used, strict=True)]

    def coefficients(self) -> dict[str, Floats]:
        led = self.dynamics.failure == ""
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
        require("priors", self.priors.ndim == 2 and self.priors.shape[1] <= self.weights.shape[2])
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

    @cached_property
    def _view(self) -> View:
        return View(self, self.blended.rhythm)

    def quantiles_of_members(self) -> list[Floats]:
        """Return each member's (windows, horizon, NODES) quantiles, the lead's first."""
        blended, horizon = self.blended, self.mean.shape[1]
        lead = blended.shape.apply(self.unbounded(), self.dependence().psi)
        return [
            lead,
            *(self._view.forecast(each, horizon, self.future) for each in blended.members),
        ]

    def weights(self) -> Floats:
        """Return the blend's weights. With other rows than it was fitted to, it replays those."""
        blended, own = self.blended, self.blended.priors.shape[1]
        weights, moved = blended.weights.copy(), self.batch.stops != blended.weighed_at
        if own and moved.any():
            losses = weighing.losses(self._view, blended.rhythm, blended.members[: own - 1])
            sharpness = weighing.sharpness(self.batch, blended.rhythm)
            share = 1 - weights[:, :, own:].sum(axis=2, keepdims=True)
            weights[moved, :, :own] = (share * weighing.weigh(blended.priors, losses, sharpness))[
                moved
            ]
        return weights

    def _weights_by_step(self) -> Floats:
        """Return (1 + members, windows, horizon) weights."""
        steps, usual = np.arange(1, self.mean.shape[1] + 1), self.blended.rhythm.horizon[:, None]
        first, later = self.weights().transpose(1, 2, 0)[:, :, :, None]
        weights = first + np.minimum(np.log(steps) / np.log(usual), 1) * (later - first)
        local = [False, *(member.local for member in self.blended.members)]
        waves = (self.blended.rhythm.year > 0) & self._view.has_cycle()
        reach = np.where(waves, _YEARLY_REACH, _REACH)[:, None]
        weights[local] /= 1 + (np.maximum(steps / usual - 1, 0) / reach) ** 2
        return weights

    def _pooled(self) -> Marginals:
        """Average the members' quantiles, level by level.

        The risk of shocks is added for the members that were fitted around them.
        """
        members, weights = self.quantiles_of_members(), self._weights_by_step()
        sheltered = [
            np.ones(len(self.batch), bool),
            *map(self._view.sheltered, self.blended.members),
        ]
        totals, heard = np.zeros((2, *members[0].shape)), np.zeros((2, *self.mean.shape, 1))
        for quantiles, weight, inside in zip(members, weights, sheltered, strict=True):
            said = np.isfinite(quantiles[:, :, 0] + quantiles[:, :, -1])
            if not said.all():
                quantiles = np.where(said[:, :, None], quantiles, 0.0)
            for group, windows in enumerate((inside, ~inside)):
                if windows.any():
                    say = (weight * said * windows[:, None])[:, :, None]
                    totals[group] += quantiles * say
                    heard[group] += say
        calm = Tabulated(NODES, totals[0] / np.where(heard[0] > 0, heard[0], 1.0))
        total = np.where(heard[0] > 0, self.with_shocks(calm).at(NODES) * heard[0], 0.0) + totals[1]
        whole = heard[0] + heard[1]
        # Without a future regressor the lead has no forecast, and then neither has the blend.
        unknown = (np.isnan(self.mean) & (weights[0] > 0)) | ~self.blended.ok[:, None]
        pooled = total / np.where(unknown[:, :, None] | (whole == 0), np.nan, whole)
        if self.blended.priors.shape[1]:
            pooled = _no_narrower(pooled, members[0])
        return Tabulated(NODES, pooled)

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


def _no_narrower(quantiles: Floats, lead: Floats) -> Floats:
    """Keep a share of the lead's spread, as members that have seen no change foresee none."""
    middle = len(NODES) // 2
    least = quantiles[:, :, middle, None] + _LEAST_SPREAD * (lead - lead[:, :, middle, None])
    return np.where(NODES < 0, np.minimum(quantiles, least), np.maximum(quantiles, least))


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
