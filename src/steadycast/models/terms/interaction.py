"""A flag that flattens or deepens the season, as a shutdown makes every day a Sunday."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from steadycast.arrays import Floats, run_means, run_sums
from steadycast.core.batch import Batch
from steadycast.models.terms.curve import USED
from steadycast.models.terms.dated import means_by
from steadycast.models.terms.term import OfColumn

USUAL, SEASON, PROFILE = range(USED + 1, USED + 4)  # the settings


@dataclass(frozen=True)
class Interaction(OfColumn):
    """The season's usual profile, on the rows where a column of 0 and 1 has its rarer value."""

    stored_as: ClassVar = "term.interaction"

    @property
    def label(self) -> str:
        return f"{self.column}_season"

    def learn(self, batch: Batch) -> Floats:
        """It is used where the rarer value covers two seasons or more."""
        x, season, width = batch.column(self.column), batch.season, int(batch.season.max())
        usual = np.rint(np.nan_to_num(run_means(x, batch.offsets)))
        used = (run_sums(np.abs(x * (1 - x)) > 0, batch.offsets) == 0) & (season > 1)
        rare = (x == batch.spread(1 - usual)) & ~np.isnan(batch.y)
        used &= run_sums(rare, batch.offsets) >= 2 * season
        if not used.any():
            return np.zeros((len(batch), PROFILE + 1))
        y = np.where(x == batch.spread(usual), batch.y, np.nan)
        y -= batch.spread(run_means(y, batch.offsets))
        points = batch.spread(width * np.arange(len(batch))) + batch.positions % batch.spread(
            season
        )
        profile = means_by(points, y, width * len(batch))
        return np.column_stack([used, usual, season, np.nan_to_num(profile).reshape(-1, width)])

    def priors(self, settings: Floats) -> tuple[float, float]:
        return 0.0, np.inf

    def build(self, batch: Batch, settings: Floats, width: int) -> Floats:
        used, usual, season = batch.spread(settings[:, :PROFILE]).T
        points = PROFILE + (batch.positions % season).astype(np.int64)
        profile = settings[batch.spread(np.arange(len(batch))), points]
        return np.where(used > 0, np.abs(batch.column(self.column) - usual) * profile, 0.0)[:, None]
