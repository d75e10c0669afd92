"""How far each value lies from its neighbours, which is where a calendar effect shows."""

import numpy as np

from steadycast.arrays import Floats, Ints, run_means
from steadycast.core.batch import Batch

_WEEKS_AWAY = (-3, -2, -1, 1, 2, 3)  # enough to see past the two weeks of Christmas
_FEWEST_NEIGHBOURS = 2
_OUTLYING = 3.0  # no deviation counts for more than this many times the mean


def deviations(batch: Batch, ordinary: Floats, week: Ints) -> Floats:
    """Return each value less the median of the `ordinary` ones at that time in nearby weeks.

    `week` is each window's number of rows in a week.
    """
    rows, lag = np.arange(len(ordinary)), batch.spread(week)
    first, stop = batch.spread(batch.offsets[:-1]), batch.spread(batch.offsets[1:])
    padded, neighbours = np.append(ordinary, np.nan), np.empty((len(rows), len(_WEEKS_AWAY)))
    count = np.zeros_like(rows)
    for i, away in enumerate(_WEEKS_AWAY):
        other = rows + away * lag
        neighbours[:, i] = values = padded[np.where((other >= first) & (other < stop), other, -1)]
        count += ~np.isnan(values)
    neighbours.sort(axis=1)
    median = (neighbours[rows, (count - 1) // 2] + neighbours[rows, count // 2]) / 2
    return np.where(count >= _FEWEST_NEIGHBOURS, batch.y - median, np.nan)


def usual_size(batch: Batch, found: Floats) -> Floats:
    """Return the mean size of each window's deviations, with the outlying ones capped."""
    sizes = np.abs(found)
    for _ in range(2):
        sizes = np.minimum(sizes, _OUTLYING * batch.spread(run_means(sizes, batch.offsets)))
    return run_means(sizes, batch.offsets)
