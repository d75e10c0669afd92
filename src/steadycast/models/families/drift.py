"""A random walk with drift."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from steadycast.core.batch import Batch
from steadycast.models.dynamics import Dynamics
from steadycast.models.walk import Baseline, WalkDynamics, estimate_walk


@dataclass(frozen=True, kw_only=True)
class Drift(Baseline):
    """Continue the line from the first value to the last.

    Examples
    --------
    >>> import steadycast as sc
    >>> sc.Drift().fit([1.0, 4.0, 5.0]).forecast(2).point
    array([7., 9.])
    """

    name: ClassVar = "drift"

    def estimate(self, batch: Batch, like: Dynamics | None = None) -> WalkDynamics:
        return estimate_walk(batch, np.ones_like(batch.season), drifts=True, label="Drift")
