"""A member that draws on a series' own latest values."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from steadycast.arrays import Floats
from steadycast.core.batch import Batch
from steadycast.core.marginals import NODE_WEIGHTS, NODES, Marginals
from steadycast.models.blend.member import Member, Replay
from steadycast.models.families.intermittent import Demand, Intermittent
from steadycast.models.recent import fading, latest_values, weighted_median


@dataclass(frozen=True, kw_only=True)
class RecentValues(Member):
    """`Intermittent` as a member. It also suits any other series that has no pattern."""

    stored_as: ClassVar = "blend.recent-values"
    hardy: ClassVar = True

    demand: Demand

    @classmethod
    def learn(cls, batch: Batch, name: str) -> RecentValues:
        return cls(name=name, ok=batch.observed > 1, demand=Intermittent().estimate(batch))

    def forecast(self, batch: Batch, horizon: int, future: Floats | None) -> Floats:
        return _tabulated(self.demand.drawn(batch, 1), horizon)

    def replayed(self, batch: Batch, replay: Replay) -> Floats:
        values = latest_values(batch, replay.origins)
        medians = weighted_median(values, fading(values, self.demand.half_life[:, None, None]))
        return medians[:, :, None].repeat(replay.steps, axis=2)

    def check(self) -> None:
        self.demand.check(0)


def _tabulated(drawn: Marginals, horizon: int) -> Floats:
    """Return one step's quantiles for every step, stretched so that the table keeps its mean."""
    table, mean = drawn.at(NODES), drawn.mean()[:, :, None]
    least = table[:, :, :1]
    excess = ((table - least) * NODE_WEIGHTS).sum(axis=2, keepdims=True)
    stretch = np.divide(mean - least, excess, out=np.ones_like(excess), where=excess > 0)
    return (least + stretch * (table - least)).repeat(horizon, axis=1)
