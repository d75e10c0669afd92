"""Choose how many harmonics of a season earn their place."""

import numpy as np

from steadycast.arrays import Floats, offsets_of, places, run_sums
from steadycast.core.batch import Batch
from steadycast.kernels.regression import add_weighted

# What a sine and cosine pair must add to twice the log likelihood to be kept.
_HARMONIC_PRICE = 5.0


def worth_keeping(gains: Floats, candidates: Floats, optional: bool) -> Floats:
    """Keep the harmonics up to the one after which the rest do not pay their price."""
    worth = np.cumsum(np.pad((gains - _HARMONIC_PRICE) * candidates, ((0, 0), (1, 0))), axis=1)
    count = np.maximum(worth.argmax(axis=1), 0 if optional else 1)
    return np.arange(gains.shape[1]) < count[:, None]


def repeating_share(batch: Batch, x: Floats, waves: slice, periods: Floats) -> Floats:
    """Return the share of each harmonic in `x`, in each cycle, that the other cycles predict.

    It is near 1 for a true season, and below 0 for a collapse that came only once. A window of
    one cycle has nothing to compare, and gets 1.
    """
    counts = np.rint(batch.lengths / np.maximum(periods, 1) - 0.4).astype(np.int64) * (periods > 0)
    counts[counts == 1] = 0
    windows = np.repeat(np.arange(len(batch)), counts)
    back, stops = places(counts), batch.offsets[1:][windows]
    ends, starts = (
        stops - np.rint(periods[windows] * n).astype(np.int64) for n in (back, back + 1)
    )
    starts = np.maximum(starts, batch.offsets[windows] + 1)
    each = np.zeros((len(starts), x.shape[1]))
    add_weighted(x, np.diff(batch.y, prepend=0), starts, ends, each)
    each = each[:, waves]
    others = (run_sums(each, offsets_of(counts))[windows] - each) / (counts[windows, None] - 1)
    missed, total = (run_sums(a**2, offsets_of(counts)) for a in (each - others, each))
    missed, total = (a[:, ::2] + a[:, 1::2] for a in (missed, total))
    return 1 - missed / np.where(total > 0, total, 1)
