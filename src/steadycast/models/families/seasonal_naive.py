"""The forecast that any model of seasonal data has to beat."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from steadycast.core.batch import Batch
from steadycast.models.dynamics import Dynamics
from steadycast.models.walk import Baseline, WalkDynamics, estimate_walk


@dataclass(frozen=True, kw_only=True)
class SeasonalNaive(Baseline):
    """Repeat the last full season, or the last value of a series no longer than a season.

    Examples
    --------
    >>> import steadycast as sc
    >>> sc.SeasonalNaive(season_length=2).fit([3.0, 1.0, 4.0, 2.0]).forecast(3).point
    array([4., 2., 4.])
    """

    name: ClassVar = "seasonal-naive"

    def estimate(self, batch: Batch, like: Dynamics | None = None) -> WalkDynamics:
        lags = np.where(batch.observed > batch.season, batch.season, 1)
        return estimate_walk(batch, lags, drifts=False, label="Naive")
