"""A fitted blend: the fit of its leading member, with the other members beside it."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from steadycast.arrays import Bools, Floats
from steadycast.core.batch import Batch
from steadycast.core.distribution import Distribution
from steadycast.core.marginals import NODES, Marginals, Tabulated
from steadycast.core.soundness import check_array
from steadycast.models.fitted import Fitted, Run
from steadycast.models.recipe import Recipe


def fields_of(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in fields(record)}


@dataclass(frozen=True, kw_only=True)
class Blended(Fitted):
    """Coefficients, residuals and shocks are the lead's. Only the forecast is blended."""

    stored_as: ClassVar = "blended"

    blend: Recipe
    members: tuple[Fitted, ...]  # but for the lead
    weights: Floats  # (windows, 1 + members): they sum to 1, and a member that failed has none
    losses: Floats  # like weights: in the replay, or NaN

    @property
    def forecaster(self) -> Recipe:
        return self.blend

    def weighted_members(self) -> list[tuple[str, Floats, Floats]]:
        names = [self.model.name, *(member.model.name for member in self.members)]
        return list(zip(names, self.weights.T, self.losses.T, strict=True))

    def cannot_take(self, batch: Batch) -> Bools:
        return np.any(
            [super().cannot_take(batch), *(m.cannot_take(batch) for m in self.members)], 0
        )

    def run(self, batch: Batch, horizon: int = 0, future: Floats | None = None) -> Run:
        lead = super().run(batch, horizon, future)
        return BlendedRun(**fields_of(lead), blended=self, future=future)

    def check(self) -> None:
        super().check()
        check_array("weights", self.weights, (len(self), 1 + len(self.members)), 0, 1)
        for member in self.members:
            member.check()


@dataclass(frozen=True, kw_only=True)
class BlendedRun(Run):
    """The lead's run, but for its `distribution` and `point`, which are the blend's."""

    blended: Blended
    future: Floats | None

    def unbounded(self) -> Marginals:
        horizon, weights = self.mean.shape[1], self.blended.weights
        own = super().unbounded().at(NODES)
        total = own * weights[:, :1, None]
        for member, weight in zip(self.blended.members, weights.T[1:], strict=True):
            values = member.run(self.batch, horizon).unbounded().at(NODES)
            total += np.where(np.isnan(values), own, values) * weight[:, None, None]
        return Tabulated(NODES, total)

    @cached_property
    def distribution(self) -> Distribution:
        return Distribution(
            marginals=self.bounded(self.unbounded()),
            usual_point="mean",
            dependence=self.dependence,
            keys=self.batch.keys,
        )
