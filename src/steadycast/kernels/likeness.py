"""Find the sampled series that have moved most like a window, and add up their terms."""

import numpy as np

from steadycast.arrays import Floats, Floats2D, Floats3D, Ints, Ints2D
from steadycast.kernels.compiler import kernel, leaf

_OVERLAP = 0.7  # of a window's values, beside which a series must have its own
_CHOICE = 3  # series to choose from, for each that is chosen


@leaf
def _distance(own: Floats, paths: Floats, row: int, weights: Floats, needed: float) -> float:
    """Return the variance of the gap to a weighted sum of paths from `row` on, or infinity."""
    count = total = squares = 0.0
    for t in range(len(own)):
        gap = own[t]
        for path in range(len(weights)):
            gap -= weights[path] * paths[path, row + t]
        if gap == gap:
            count, total, squares = count + 1, total + gap, squares + gap * gap
    return (squares - total * total / count) / (count - 1) if count >= needed else np.inf


@kernel
def add_nearest(
    own: Floats2D, weights: Floats2D, choices: Ints2D, offsets: Ints, firsts: Ints, paths: Floats2D,
    terms: Floats2D, distances: Floats, nearest: Ints2D, out: Floats3D,
) -> None:  # fmt: skip
    """Add to (columns, windows, dates) sums the terms of each window's `nearest` series.

    Series `i` has `paths` and `terms` at `offsets[i]:offsets[i + 1]`, from the date `firsts[i]` on.
    A window compares its row of `own` with their sum by its `weights`. Its `choices` are the first
    series that it may choose, the one after the last, itself, and the date of its first column.
    """
    width = own.shape[1]
    for window in range(len(own)):
        low, high, itself = choices[window, 0], choices[window, 1], choices[window, 2]
        date, first, count, usable = choices[window, 3], width, 0, 0
        for t in range(width - 1, -1, -1):
            if own[window, t] == own[window, t]:
                first, count = t, count + 1
        for i in range(low, high):
            row = offsets[i] + date - firsts[i]
            start, stop = max(first, offsets[i] - row), min(width, offsets[i + 1] - row)
            distances[i] = np.inf
            if i != itself and start < stop:
                part, needed = own[window, start:stop], max(_OVERLAP * count, 3.0)
                distances[i] = _distance(part, paths, row + start, weights[window], needed)
            usable += distances[i] < np.inf
        for rank in range(min(nearest.shape[1], usable // _CHOICE)):
            best = low
            for i in range(low, high):
                best = i if distances[i] < distances[best] else best
            nearest[window, rank], distances[best] = best, np.inf
            row = offsets[best] + date - firsts[best]
            for column in range(len(terms)):
                for t in range(max(0, offsets[best] - row), min(width, offsets[best + 1] - row)):
                    out[column, window, t] += terms[column, row + t]
