"""The bend in a regressor's effect, as of temperature on the use of power."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from steadycast.arrays import Floats, run_means, run_rms
from steadycast.core.batch import Batch
from steadycast.models.terms.term import OfColumn

USED, MEAN, SD, LOWEST, HIGHEST, SKEW = range(6)  # the settings


@dataclass(frozen=True)
class Curve(OfColumn):
    """The square of a standardised column, less its own regression on that column.

    The column's slope thus stays its average effect. Beyond the values seen, the curve is straight.
    """

    stored_as: ClassVar = "term.curve"

    @property
    def label(self) -> str:
        return f"{self.column}_curve"

    def learn(self, batch: Batch) -> Floats:
        x = batch.column(self.column)
        mean = run_means(x, batch.offsets)
        sd = run_rms(x - batch.spread(mean), batch.offsets)
        sd = np.where(sd > 0, sd, 1.0)
        z = (x - batch.spread(mean)) / batch.spread(sd)
        lowest, highest = (f.reduceat(z, batch.offsets[:-1]) for f in (np.fmin, np.fmax))
        skew = run_means(z * z * z, batch.offsets)
        return np.nan_to_num(
            np.column_stack([np.ones(len(batch)), mean, sd, lowest, highest, skew])
        )

    def priors(self, settings: Floats) -> tuple[float, float]:
        return 0.0, np.inf

    def build(self, batch: Batch, settings: Floats, width: int) -> Floats:
        own = batch.spread(settings).T
        z = (batch.column(self.column) - own[MEAN]) / np.where(own[SD] > 0, own[SD], 1.0)
        seen = z.clip(own[LOWEST], own[HIGHEST])
        curve = seen * (2 * z - seen) - own[SKEW] * z - 1
        return np.where(own[USED] > 0, curve, 0.0)[:, None]
