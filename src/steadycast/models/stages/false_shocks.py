"""Two ways in which an event that the pilot finds is no shock: it recurs, or it fades."""

from itertools import product

import numpy as np

from steadycast.arrays import Bools, Floats, Ints, offsets_of, ranges, run_means, run_rms
from steadycast.core.batch import Batch
from steadycast.models.arima.differencing import SHORT_CYCLES

# A move of this share of an event's size, one season away, makes the event a recurring one.
_ECHO = 0.4
_AWAY, _FEW_CYCLES = (-1, 1, -2, 2), 6
# A shift must keep all but this share of its size over so many seasons and rows.
_FADED, _LASTING_SEASONS, _LASTING_ROWS = 0.4, 3, 12
_LASTING_SHORT_CYCLES = 7  # a storm or a holiday outlasts three days, and a heat wave three weeks
_CLEAR = 3.0  # standard deviations of the changes over such a span
_CHAIN = 4  # this many evenly spaced pulses of one sign are a cycle, whatever its length


def come_back(
    batch: Batch, cycles: Floats, found: Floats, rows: Ints, shifts: Ints, windows: Ints
) -> Bools:
    """Tell which events come back: a season away, or in an evenly spaced chain."""
    sizes, first, stop = found[shifts, rows], batch.offsets[windows], batch.offsets[windows + 1]

    def echoes(distance: Ints, faint: bool) -> Bools:
        other = (rows + distance).clip(first, stop - 1)
        size = found[shifts, other] + faint * (shifts == 0) * found[2, other]
        return (distance != 0) & (other == rows + distance) & (size / sizes > _ECHO)

    recurring = np.zeros(len(rows), dtype=bool)
    for cycle in cycles[windows].T:
        repeats = np.zeros((len(_AWAY), len(rows)), dtype=bool)
        # A yearly date moves by a day or two against the whole number of periods.
        for (i, away), slip in product(enumerate(_AWAY), range(-2, 3)):
            if (applies := (cycle > 1) & (abs(slip) <= (cycle % 1 > 0) + (cycle > 300))).any():
                distance = (np.rint(away * cycle).astype(np.int64) + slip) * applies
                repeats[i] |= echoes(distance, faint=slip == 0)
        # Among many cycles, two events a season apart are chance, unless they start a new pattern.
        telling = (stop - first < _FEW_CYCLES * cycle) | (stop - rows <= 2 * cycle)
        recurring |= repeats[:2].any(axis=0) & (telling | (repeats.sum(axis=0) > 1))

    if np.bincount(windows).max(initial=0) < _CHAIN:
        return recurring
    for neighbour in (np.roll(rows, -1), np.roll(rows, -2), np.roll(rows, 1), np.roll(rows, 2)):
        gap = neighbour - rows
        chained = (abs(gap) > 1) & (shifts == 0)
        for links in range(1, _CHAIN):
            chained &= echoes(gap * links, False)
        for links in range(_CHAIN * chained.any()):
            recurring |= np.isin(rows, (rows + gap * links)[chained])
    return recurring


def lasted(batch: Batch, cleaned: Floats, windows: Ints, rows: Ints, sizes: Floats) -> Bools:
    """Tell which shifts were still there a few seasons on.

    To a persistent pilot, a large move that fades looks like a shift. Taking it out then leaves a
    step the other way.
    """
    seasons = np.maximum(_LASTING_SEASONS, -(-_LASTING_ROWS // batch.season))
    seasons[np.isin(batch.season, SHORT_CYCLES)] = _LASTING_SHORT_CYCLES
    spans = batch.season * np.clip(batch.lengths // (3 * batch.season), 1, seasons)
    changes = cleaned - batch.earlier(cleaned, batch.spread(spans))
    counts = np.minimum(spans[windows], batch.offsets[windows + 1] - rows)
    after = run_means(changes[ranges(rows, counts)], offsets_of(counts))
    faded = (run_means(changes, batch.offsets)[windows] - after) / sizes > _FADED
    # Days and hours swing with the weather, so there a shift must stand out among such swings,
    # and hold for a whole cycle.
    swings = run_rms(changes - batch.spread(run_means(changes, batch.offsets)), batch.offsets)
    clear = (abs(sizes) >= _CLEAR * swings[windows]) & (counts >= batch.season[windows])
    return ~faded & (clear | ~np.isin(batch.season[windows], SHORT_CYCLES))
