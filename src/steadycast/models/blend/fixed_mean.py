"""The dynamics of a blend in a saved model of format 1. Nothing fits them any more."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from typing import ClassVar

import numpy as np

from steadycast.arrays import Floats
from steadycast.core.batch import Batch
from steadycast.core.soundness import check_array
from steadycast.models.dynamics import Dynamics, Projection
from steadycast.models.fitted import Fitted


def _weighted(values: Iterable[Floats], weights: Floats) -> Floats:
    """Average arrays over the members that have a value. `weights` is (first axis, members)."""
    stacked = np.stack(list(values))
    weights = weights.T.reshape(stacked.shape[:2] + (1,) * (stacked.ndim - 2)) * ~np.isnan(stacked)
    with np.errstate(invalid="ignore"):
        return reduce(np.add, np.nan_to_num(stacked) * weights) / reduce(np.add, weights)


@dataclass(frozen=True, kw_only=True)
class FixedMean(Dynamics):
    """A weighted mean of the members' medians, with a Gaussian spread."""

    stored_as: ClassVar = "blend"

    members: tuple[Fitted, ...]
    weights: Floats  # (windows, members): they sum to 1, and a member that failed has none
    pooling: Floats  # the blend's one-step error over the weighted mean of its members'

    def project(self, batch: Batch, horizon: int) -> Projection:
        runs = [member.run(batch, horizon) for member in self.members]
        mean = _weighted((run.point for run in runs), self.weights)
        spreads = (np.ptp(run.distribution.marginals.at(np.array([-1, 1])), axis=2) for run in runs)
        sd = _weighted(spreads, self.weights) / 2 * self.pooling[:, None]
        weights = batch.spread(self.weights)
        predicted = _weighted((run.predicted for run in runs), weights)
        for run, weight in zip(runs, weights.T, strict=True):
            predicted[np.isnan(run.predicted) & (weight > 0)] = np.nan
        return Projection(predicted, mean, sd)

    def psi(self, lags: int) -> Floats:
        return _weighted((member.dynamics.psi(lags) for member in self.members), self.weights)

    def coefficients(self) -> dict[str, Floats]:
        labels = [member.model.name for member in self.members]
        if len(set(labels)) < len(labels):
            labels = [f"{label}{i + 1}" for i, label in enumerate(labels)]
        return {
            f"{label}.{name}": values
            for label, member in zip(labels, self.members, strict=True)
            for name, values in member.coefficients().items()
        }

    def check(self, columns: int) -> None:
        check_array("weights", self.weights, (len(self.failure), len(self.members)), 0, 1)
        for member in self.members:
            member.check()

    def structure(self) -> list[str]:
        forms = np.array([member.structure() for member in self.members], dtype=object).T
        used = self.weights > 0
        return [f"Blend[{'; '.join(row[ok])}]" for row, ok in zip(forms, used, strict=True)]
