"""Stand-ins for missing values, for the steps that cannot work around them."""

import numpy as np

from steadycast.core.batch import Batch
from steadycast.kernels.gaps import fill_gaps


def without_gaps(batch: Batch) -> Batch:
    """Bridge each window's gaps by straight lines plus its mean seasonal pattern."""
    if not np.isnan(batch.y).any():
        return batch
    filled = np.empty_like(batch.y)
    fill_gaps(batch.y, batch.offsets, batch.season, np.empty((3, batch.season.max())), filled)
    return batch.but(y=filled)
