"""The intervals stage: allow for what a model's own variance leaves out.

Textbook intervals take the model and its coefficients as known and its errors as steady. On real
series they cover 85% when they claim 95%.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from steadycast.arrays import Floats, run_sums
from steadycast.core.rows import Rows
from steadycast.models.dynamics import Dynamics

if TYPE_CHECKING:
    from steadycast.models.fitted import Run

# These were chosen on M3, subject to 93% to 97% coverage on simulated Gaussian series.
_MEMORY, _SHORTEST_MEMORY = 0.25, 4  # how far back "recent" errors go: a share of the rows
_SEARCH_PARAMS = 3  # what choosing the model and estimating its variance cost, in coefficients
_SHORT = 40  # the length at which doubt about the trend is twice that of its sampling error


@dataclass(frozen=True, kw_only=True)
class Widening(Rows):
    """variance = scale * the model's variance * (1 + drift * sum(psi)^2 / sum(psi^2))"""

    stored_as: ClassVar = "stage.widening"

    scale: Floats
    drift: Floats  # the variance of a lasting bias in the innovations, relative to theirs

    def apply(self, sd: Floats, dynamics: Dynamics) -> Floats:
        if not sd.size or not self.drift.any():
            return sd
        psi = dynamics.psi(sd.shape[1])
        piling = np.cumsum(psi, axis=1) ** 2 / np.cumsum(psi**2, axis=1)
        return sd * np.sqrt(self.scale[:, None] * (1 + self.drift[:, None] * piling))


def no_widening(windows: int) -> Widening:
    return Widening(scale=np.ones(windows), drift=np.zeros(windows))


def learn_widening(run: Run) -> Widening:
    """Learn each window's widening from the errors that its fit made within it.

    The variance grows with recent errors above the average, with the level shifts that were fitted
    around (at most twofold), and with the coefficients estimated per row.
    """
    batch, fitted, known = run.batch, run.fitted, ~np.isnan(run.residuals)
    squares, k = np.nan_to_num(run.residuals**2), fitted.n_params
    n = np.maximum(run_sums(known, batch.offsets), 1)
    total = run_sums(squares, batch.offsets)
    total[total == 0] = np.inf  # An exact fit has nothing to widen.

    age = batch.spread(batch.stops - 1) - batch.positions
    weights = known * np.exp(-age / batch.spread(np.maximum(_MEMORY * n, _SHORTEST_MEMORY)))
    recent = run_sums(weights * squares, batch.offsets) * n / total
    recent /= np.maximum(run_sums(weights, batch.offsets), np.finfo(float).tiny)
    shifts = fitted.shocks.shifts.sizes**2
    return Widening(
        scale=np.maximum(recent, 1)
        * (1 + np.minimum(sum(shifts.T, np.zeros(len(batch))) / total, 1))
        * (1 + (_SEARCH_PARAMS + 2 * k) / n),
        drift=(1 + k / 2) * (1 + _SHORT / n) / n,
    )
