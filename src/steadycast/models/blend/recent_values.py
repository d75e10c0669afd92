"""Members that draw on a series' own latest values."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from steadycast.arrays import Floats
from steadycast.core.batch import Batch
from steadycast.core.marginals import NODE_WEIGHTS, NODES, Marginals
from steadycast.models.blend.member import Member, ModelMember, Replay
from steadycast.models.recent import Drawn, ends_of_values, fading, latest_values, weighted_median

_HALF_LIFE = 12.0


@dataclass(frozen=True, kw_only=True)
class RecentValues(Member):
    """The weighted quantiles of the values themselves: right for a series with no pattern."""

    stored_as: ClassVar = "blend.recent-values"
    hardy: ClassVar = True
    local: ClassVar = True

    def forecast(self, batch: Batch, horizon: int, future: Floats | None) -> Floats:
        values = latest_values(batch, ends_of_values(batch))
        return _tabulated(Drawn(values, fading(values, _HALF_LIFE), 1), horizon)

    def replayed(self, batch: Batch, replay: Replay) -> Floats:
        return _past_medians(batch, replay)


@dataclass(frozen=True, kw_only=True)
class CountsMember(ModelMember):
    """`Intermittent` as a member."""

    stored_as: ClassVar = "blend.counts"
    hardy: ClassVar = True

    def forecast(self, batch: Batch, horizon: int, future: Floats | None) -> Floats:
        drawn = self.fitted.dynamics.project(batch, 1).marginals
        assert drawn is not None
        return _tabulated(drawn, horizon)

    def replayed(self, batch: Batch, replay: Replay) -> Floats:
        return _past_medians(batch, replay)


def _past_medians(batch: Batch, replay: Replay) -> Floats:
    values = latest_values(batch, replay.origins)
    return weighted_median(values, fading(values, _HALF_LIFE))[:, :, None].repeat(replay.steps, 2)


def _tabulated(drawn: Marginals, horizon: int) -> Floats:
    """Return one step's quantiles for every step, stretched so that the table keeps its mean."""
    table, mean = drawn.at(NODES), drawn.mean()[:, :, None]
    least = table[:, :, :1]
    excess = ((table - least) * NODE_WEIGHTS).sum(axis=2, keepdims=True)
    stretch = np.divide(mean - least, excess, out=np.ones_like(excess), where=excess > 0)
    return (least + stretch * (table - least)).repeat(horizon, axis=1)
