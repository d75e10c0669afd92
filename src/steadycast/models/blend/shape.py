"""Bend a Gaussian forecast to the skew and the tails of the errors that its model made."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from steadycast.arrays import Floats, zeroed
from steadycast.core.marginals import NODES, Marginals, Tabulated
from steadycast.core.rows import Rows
from steadycast.core.soundness import check_array
from steadycast.models.blend.sample_quantiles import SCORES, sample_quantiles
from steadycast.models.run import FamilyRun

_ROWS = 300  # the latest errors count
_PRIOR_ROWS = 60  # with this many errors, their own shape is half believed
# A sum of many errors is nearer to Gaussian, but less so than if they were independent.
_AVERAGING = 0.25


@dataclass(frozen=True, kw_only=True)
class Shape(Rows):
    stored_as: ClassVar = "blend.shape"

    bends: Floats  # (windows, SCORES): how far the errors' quantiles lie from Gaussian ones, in sds

    @classmethod
    def gaussian(cls, windows: int) -> Shape:
        return cls(bends=np.zeros((windows, len(SCORES))))

    @classmethod
    def learn(cls, run: FamilyRun) -> Shape:
        errors = run.batch.at(run.batch.lengths[:, None] - 1 - np.arange(_ROWS), run.residuals)
        quantiles, counts = sample_quantiles(errors)
        counts, errors = counts[:, None], zeroed(errors)
        with np.errstate(invalid="ignore", divide="ignore"):
            mean = errors.sum(axis=1, keepdims=True) / counts
            sd = np.sqrt((errors**2).sum(axis=1, keepdims=True) / counts - mean**2)
            bends = ((quantiles - mean) / sd - SCORES) * counts / (counts + _PRIOR_ROWS)
        return cls(bends=np.where(np.isfinite(bends).all(axis=1, keepdims=True), bends, 0.0))

    def apply(self, marginals: Marginals, psi: Floats) -> Floats:
        """Return (windows, horizon, NODES) quantiles, given the model's psi weights."""
        if not self.bends.any():
            return marginals.table()
        bends = Tabulated(SCORES, SCORES + self.bends[:, None]).at(NODES) - NODES
        with np.errstate(invalid="ignore", over="ignore"):
            alone = zeroed(np.cumsum(psi**4, axis=1) / np.cumsum(psi**2, axis=1) ** 2)
        return marginals.at(NODES + bends * alone[:, :, None] ** _AVERAGING)

    def check(self) -> None:
        check_array("bends", self.bends, (len(self.bends), len(SCORES)))
