"""A sample of a panel's series, among which any series finds those that are most like it.

Its size is bounded, so the search costs the same in any panel. It holds the oldest series of each
calendar, so that none that starts after a cutoff can take another's place.
"""

import zlib

import numpy as np

from steadycast.arrays import Bools, Floats, Ints
from steadycast.core.panel import Panel
from steadycast.core.pool import DATE_BITS, Sums, Totals
from steadycast.kernels.likeness import add_nearest

_SIZE, _NEAREST = 200, 8
_MARK = "~"  # A name is the calendar's, this, a key to sort by, this again, and the series' label.


def sample_names(panel: Panel, calendars: np.ndarray, firsts: Ints) -> np.ndarray:
    """Name each series that may be in the sample as a group of its own, and the others ""."""
    # Among those of one age a hash decides, since neighbouring ids are often of one kind.
    labels = map(panel.label, range(len(panel)))
    names = np.array([
        f"{calendar}{_MARK}{first:012}{zlib.crc32(label.encode()):08x}{_MARK}{label}"
        for calendar, first, label in zip(calendars, firsts, labels, strict=True)
    ])  # fmt: skip
    return np.where(_is_early(names) & (calendars != ""), names, "")


def thinned(totals: Totals) -> Totals:
    """Cut the samples of several partitions down to that of the whole panel."""
    keys, values = totals.sample
    groups, which = np.unique(keys >> DATE_BITS, return_inverse=True)
    kept = _is_early(totals.names[groups])[which]
    return totals._replace(sample=Sums(keys[kept], values.compress(kept, axis=1)))


def _is_early(names: np.ndarray) -> Bools:
    order = np.argsort(names)
    calendars = np.char.partition(names[order], _MARK)[:, 0]
    return (np.arange(len(names)) - np.searchsorted(calendars, calendars) < _SIZE)[order.argsort()]


def most_alike(
    totals: Totals, groups: Ints, ends: Ints, logs: Floats, slopes: Floats
) -> tuple[Floats, np.ndarray]:
    """Return the (columns, windows, dates) sums of those most like each window, and the nearest.

    The windows' (windows, dates) `logs` go up to their `ends`, and lack the effects of these
    (windows, regressors) `slopes`. `groups` are as in `Pool.groups`.
    """
    (keys, values), offsets = totals.sample, totals.sample.runs()
    sampled, firsts = np.divmod(keys[offsets[:-1]], 1 << DATE_BITS)
    names, calendars = totals.names[sampled], totals.names[groups[:, 0]]
    low, high = (np.searchsorted(names, np.char.add(calendars, x)) for x in (_MARK, _MARK * 2))
    place = np.searchsorted(sampled, groups[:, -1]).clip(max=len(sampled) - 1)
    itself = np.where(sampled[place] == groups[:, -1], place, -1)
    paths, terms = np.split(values, [1 + slopes.shape[1]])
    nearest, sums = np.zeros((len(logs), _NEAREST), int), np.zeros((len(terms), *logs.shape))
    add_nearest(
        logs, np.column_stack([np.ones(len(logs)), -slopes]),
        np.column_stack([low, high, itself, ends - logs.shape[1]]), offsets, firsts, paths, terms,
        np.empty(len(sampled)), nearest, sums,
    )  # fmt: skip
    return sums, np.array([name.split(_MARK, 2)[2] for name in names[nearest[:, 0]]], dtype=object)
