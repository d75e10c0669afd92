"""The forecast that any model has to beat."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from steadycast.core.batch import Batch
from steadycast.models.dynamics import Dynamics
from steadycast.models.walk import Baseline, WalkDynamics, estimate_walk


@dataclass(frozen=True, kw_only=True)
class Naive(Baseline):
    """Repeat the last value.

    Examples
    --------
    >>> import steadycast as sc
    >>> sc.Naive().fit([3.0, 1.0, 4.0]).forecast(2).point
    array([4., 4.])
    """

    name: ClassVar = "naive"

    def estimate(self, batch: Batch, like: Dynamics | None = None) -> WalkDynamics:
        return estimate_walk(batch, np.ones_like(batch.season), drifts=False, label="Naive")
