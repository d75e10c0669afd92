"""Names for the array types, and index arithmetic on runs of rows stored end to end."""

from collections.abc import Iterator, Sequence
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
# A kernel is compiled for the dimensions in its annotations. Those above count as one.
Floats2D = Annotated[Floats, 2]
Floats3D = Annotated[Floats, 3]
Floats4D = Annotated[Floats, 4]
Ints2D = Annotated[Ints, 2]
Ints3D = Annotated[Ints, 3]
Bools2D = Annotated[Bools, 2]

# Shares of a value. Figures closer than the first are alike, and the second is lost in arithmetic.
ROUNDING, PRECISION = 1e-9, 1e-12


def zeroed(values: Floats) -> Floats:
    """Return the values with 0 in place of NaN."""
    return np.where(np.isnan(values), 0.0, values)


def among(values: np.ndarray, few: Sequence[int]) -> Bools:
    """Do as `np.isin` does, several times as fast for a few numbers."""
    return np.logical_or.reduce(values[..., None] == few, axis=-1)


def is_every(chosen: Ints, count: int) -> bool:
    """Tell whether these are 0, 1, ... up to `count`."""
    return len(chosen) == count and chosen.tolist() == [*range(count)]


def picked(values: Floats, places: Ints) -> Floats:
    """Do as `np.take_along_axis` does on the last axis, several times as fast."""
    firsts = np.arange(0, values.size, values.shape[-1]).reshape(*values.shape[:-1], 1)
    return values.take(firsts + places)


def between_knots(values: Floats, places: Floats) -> Floats:
    """Read (windows, knots, k) values at (windows, steps) places from 0, along straight lines."""
    left, windows = np.minimum(places.astype(int), values.shape[1] - 2), np.arange(len(values))
    low, high = values[windows[:, None], left], values[windows[:, None], left + 1]
    return low + (places - left)[:, :, None] * (high - low)


def offsets_of(lengths: Ints) -> Ints:
    """Return where each run starts, and where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, dtype=np.int64)
    np.add.accumulate(lengths, out=offsets[1:])
    return offsets


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """Return `start, start + 1, ...` for each run, end to end."""
    offsets = offsets_of(lengths)
    return np.arange(offsets[-1]) + (starts - offsets[:-1]).repeat(lengths)


def places(lengths: Ints) -> Ints:
    """Return 0, 1, ... for each run, end to end."""
    return ranges(np.zeros_like(lengths), lengths)


def equal_runs(keys: Ints) -> Ints:
    """Return the offsets of the runs of equal keys, none of which is negative."""
    padded = np.concatenate([[-1], keys, [-2]])
    return (padded[1:] != padded[:-1]).nonzero()[0]


def groups_of(keys: Ints, wanted: Bools) -> Iterator[tuple[list[int], Ints]]:
    """Yield each distinct row of `keys` among the wanted ones, with the rows that equal it."""
    rows = np.flatnonzero(wanted)
    distinct, which = np.unique(keys[rows], axis=0, return_inverse=True)
    for group, key in enumerate(distinct.tolist()):
        yield key, rows[which == group]


def next_known(values: Floats, rows: Ints) -> Ints:
    """Return the first row with a value at or after each of `rows`, or else the end."""
    known = np.append(np.flatnonzero(~np.isnan(values)), len(values))
    return known[np.searchsorted(known, rows)]


def known_lengths(values: Floats, offsets: Ints) -> Ints:
    """Return each run's length without its trailing blanks."""
    after = np.append(0, np.flatnonzero(~np.isnan(values)) + 1)
    return np.maximum(after[np.searchsorted(after, offsets[1:], "right") - 1] - offsets[:-1], 0)


def run_sums(values: Floats | Bools, offsets: Ints) -> Floats:
    """Sum each run along the first axis. An empty run sums to zero."""
    if (len(offsets) == 2 and len(values)) or (filled := offsets[1:] > offsets[:-1]).all():
        return np.add.reduceat(values, offsets[:-1], axis=0, dtype=np.float64)
    sums = np.zeros((len(offsets) - 1, *values.shape[1:]))
    sums[filled] = np.add.reduceat(values, offsets[:-1][filled], axis=0, dtype=np.float64)
    return sums


def run_means(values: Floats, offsets: Ints) -> Floats:
    """Average each run along the first axis, skipping NaN. A run with no value gives NaN."""
    unknown = np.isnan(values)
    sizes = run_sums(~unknown, offsets)
    return run_sums(np.where(unknown, 0.0, values), offsets) / np.where(sizes, sizes, np.nan)


def run_rms(values: Floats, offsets: Ints) -> Floats:
    """Return the root mean square of each run along the first axis, skipping NaN."""
    with np.errstate(over="ignore"):
        return np.sqrt(run_means(values**2, offsets))


def scramble(state: np.ndarray) -> np.ndarray:
    """Mix 64-bit words as SplitMix64 does (Steele, Lea and Flood 2014)."""
    state = state + np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))
