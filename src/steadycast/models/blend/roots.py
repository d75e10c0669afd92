"""Square roots, on which amounts vary about as much when they are small as when they are large."""

import numpy as np

from steadycast.arrays import Bools, Floats, run_sums
from steadycast.core.batch import Batch


def takes_roots(batch: Batch) -> Bools:
    return run_sums(batch.y < 0, batch.offsets) == 0


def bent(batch: Batch, roots: Bools) -> Floats:
    """Return the batch's values, as square roots in the windows that take them."""
    return np.where(batch.spread(roots), np.sqrt(np.maximum(batch.y, 0)), batch.y)


def unbent(values: Floats, roots: Bools) -> Floats:
    """Return (windows, ..., ...) values in the data's units."""
    return np.where(roots[:, None, None], np.maximum(values, 0) ** 2, values)
