"""Find pulses and level shifts with a pilot autoregression, after Chen and Liu (1993).

The pilot's filter turns an event into a known pattern in the residuals. The event that best
matches the residuals is accepted, all are re-estimated together, and the pilot is refitted on
the cleaned series, until nothing passes the threshold.
"""

import math

import numpy as np

from steadycast.arrays import Bools, Floats, Floats2D, Ints, Ints2D
from steadycast.kernels.compiler import int64, kernel, leaf
from steadycast.kernels.linalg import solve
from steadycast.kernels.pilot import (
    PULSE,
    STEP,
    Scan,
    fit_pilot,
    match_patterns,
    overlap,
)
from steadycast.kernels.selection import MAD_TO_SD, MEAN_TO_SD, median

# Columns of `segments`: the rows searched, those whose events count, the pilot's lags, and how
# many events to take.
START, STOP, KEEP_FROM, KEEP_TO, ORDER, SEASON, CYCLES, MOST = range(8)

_EXACT = 1e-9  # a residual scale this small, on data scaled to a range of 1
# An early pulse shows only through the lags; with less weight than this its size is a guess.
_FAINTEST = 0.25
# An event that the pilot was fitted around looks better than it is. It must pass this many times
# the threshold; a step must leave a pilot whose coefficients sum to this much below 1.
_TRIAL, _REVERTING = 1.5, 0.8
_FEW = 4  # events, beyond which none goes on trial and one round of estimation is enough
_NEAR, _FEWEST_NEAR = 24, 10  # the rows, or the cycles, either side that give a local scale
_TOO_LONG_TO_BEND = 500  # rows: here a pulse stands out long before it moves the pilot
_OPENING = 300  # rows, beyond a few times the longest lag, that the second look takes in


@leaf
def _local_scale(scan: Scan, n: int, first: int, count: int, event: int, stride: int) -> float:
    """Return the residuals' standard deviation at a few strides from an event; 0 if too few.

    Other pulses there count, up to the event's own size: many of them are a noisy era.
    """
    time, total, rows = scan.events[0, event], 0.0, 0
    for t in range(time + stride, time + (_NEAR + 1) * stride, stride):
        if first <= t < n and scan.known[t]:
            total, rows = total + abs(scan.series[2, t]), rows + 1
    for i in range(count):
        strides, rest = divmod(scan.events[0, i] - time, stride)
        if scan.events[1, i] == PULSE and 0 < strides <= _NEAR and rest == 0:
            total += min(abs(scan.sizes[i]), abs(scan.sizes[event]))
    return MEAN_TO_SD * total / rows if rows >= _FEWEST_NEAR else 0.0


@leaf
def _local_strength(scan: Scan, n: int, first: int, count: int, event: int, season: int) -> float:
    """Return an event's t statistic beside the noise of its time and of its point of the season."""
    time, table = scan.events[0, event], scan.responses[scan.events[1, event]]
    rows, scale = n - time, 0.0
    for i in range(count):  # The evidence for a step ends at the nearest other, or at the start.
        if scan.events[1, i] == scan.events[1, event] == STEP:
            rows = min(rows, time if i == event else abs(scan.events[0, i] - time))
    norm = table[2, rows] - table[2, max(first - time, 0)]
    for stride in (1, -1, season, -season):
        if stride:
            scale = max(scale, _local_scale(scan, n, first, count, event, stride))
    return abs(scan.sizes[event]) * math.sqrt(norm) / scale


@leaf
def _propose(scan: Scan, n: int, first: int, earliest: int, slot: int) -> float:
    """Put the event that best matches the residuals in this slot, and return what it explains."""
    best, per_row = 0.0, 1.0 / (n - first)
    for kind in range(1 if earliest else 2):
        table = scan.responses[kind]
        for t in range(first if kind == STEP else earliest, n - kind):
            low, high = max(first - t, 0), n - t
            total, match = table[1, high] - table[1, low], scan.matches[kind, t]
            norm = table[2, high] - table[2, low] - total * total * per_row
            if match * match > best * norm and norm > _FAINTEST and scan.known[t]:
                best, scan.sizes[slot] = match * match / norm, match / norm
                scan.events[0, slot], scan.events[1, slot] = t, kind
    return best


@leaf
def _add_events(
    scan: Scan, n: int, terms: int, earliest: int, count: int, most: int, bar: float
) -> int:
    """Accept the proposed event, and return the new count.

    Among many events, one more hardly moves the pilot, so their number may double before a refit.
    """
    most = min(2 * count - 1, most)
    while count + 1 < most:
        time = scan.events[0, count]
        for t in range(time, time + 1 if scan.events[1, count] == PULSE else n):
            scan.series[1, t] -= scan.sizes[count]
        match_patterns(scan, scan.series[1], n, terms)
        if _propose(scan, n, scan.lags[terms - 1], earliest, count + 1) <= bar * bar:
            break
        count += 1
    return count + 1


@leaf
def _search(scan: Scan, n: int, terms: int, threshold: float, earliest: int, most: int) -> int:
    """Find the events in series[0] and return their number.

    With `earliest` above 0, look only for pulses from there on.
    """
    times, kinds, gram, scratch = scan.events[0], scan.events[1], scan.gram, scan.series[3]
    first, count, trial = scan.lags[terms - 1], int64(0), -1
    trying, at_last = earliest == 0 and n < _TOO_LONG_TO_BEND, earliest > 0
    while True:
        # A large event can bend the pilot until it hides. So the best match with no lags goes on
        # trial, with the pilot refitted around it: a pulse at first, and either kind at last.
        if trying and count < most:
            fit_pilot(scan, n, int64(1), count)
            match_patterns(scan, scan.series[1], n, int64(1))
            if _propose(scan, n, int64(0), earliest, count) and (at_last or kinds[count] == PULSE):
                trial, count = count, count + 1
        trying = False
        for _ in range(1 if count > _FEW else 2 if count else 0):
            fit_pilot(scan, n, terms, count)
            match_patterns(scan, scan.series[0], n, terms)
            for i in range(count):
                scan.sizes[i] = scan.matches[kinds[i], times[i]]
                for j in range(i + 1):
                    a, b = (i, j) if times[i] < times[j] else (j, i)
                    gram[i, j] = overlap(
                        scan.responses, kinds[a], times[a], kinds[b], times[b], first, n
                    )
            solve(gram, scan.sizes, count)
        # The joint t statistic of the event on trial, from the factors that `solve` left.
        strength = abs(scan.sizes[trial]) * math.sqrt(gram[trial, trial]) if trial >= 0 else 0.0

        fit_pilot(scan, n, terms, count)
        match_patterns(scan, scan.series[1], n, terms)
        used = 0
        for t in range(first, n):
            if scan.known[t]:
                scratch[used] = scan.series[2, t]
                used += 1
        if used <= terms + count + 1:
            return 0
        centre = median(scratch[:used])
        for t in range(used):
            scratch[t] = abs(scratch[t] - centre)
        scale = MAD_TO_SD * median(scratch[:used]) * math.sqrt(used / (used - terms - count))
        bar = threshold * max(scale, _EXACT)

        if trial >= 0:
            # A step on trial must also have been what made the series look persistent.
            reverts = kinds[trial] == PULSE or scan.responses[STEP, 0, first] > _REVERTING
            passed, trial = reverts and strength > _TRIAL * bar, -1
            trying, count = passed and count < _FEW, count - (not passed)
        elif count < most and _propose(scan, n, first, earliest, count) > bar * bar:
            count = _add_events(scan, n, terms, earliest, count, most, bar)
        elif not at_last:
            trying = at_last = True
        else:
            return count


@kernel
def find_shocks(
    y: Floats,
    known: Bools,
    segments: Ints2D,
    thresholds: Floats,
    scan: Scan,
    stop: Ints,
    out: Floats2D,
) -> None:
    """Write each row's pulse to `out[PULSE]`, and its step to `out[STEP]`.

    `y` has its gaps filled, and `known` marks the other rows. It gives up once `stop[0]` is set.
    """
    values = scan.series[0]
    for index in range(len(segments)):
        if stop[0]:
            return
        segment = segments[index]
        start, n, terms = segment[START], segment[STOP] - segment[START], segment[ORDER] + 1
        for i in range(terms):
            scan.lags[i] = i
        for i in range(2 * segment[CYCLES]):
            lag = (1 + i // 2) * segment[SEASON] + i % 2
            if lag > scan.lags[terms - 1]:
                scan.lags[terms] = lag
                terms += 1
        unit = 0.0
        for t in range(n):
            unit = max(unit, abs(y[start + t] - y[start]))
        if not 0.0 < unit < np.inf:
            continue
        for t in range(n):
            values[t], scan.known[t] = (y[start + t] - y[start]) / unit, known[start + t]

        # The first rows have no residuals of their own, so they get a second look in reverse.
        for backwards in range(2 if segment[KEEP_FROM] == start else 1):
            earliest = n - scan.lags[terms - 1] if backwards else 0
            most = min(max(n // 10, 1), segment[MOST])
            count = _search(scan, n, terms, thresholds[index], earliest, most)
            for i in range(count):
                row = start + (n - 1 - scan.events[0, i] if backwards else scan.events[0, i])
                first, season = scan.lags[terms - 1], segment[SEASON]
                kept = _local_strength(scan, n, first, count, i, season) >= thresholds[index]
                if kept and segment[KEEP_FROM] <= row < segment[KEEP_TO]:
                    out[scan.events[1, i], row] += scan.sizes[i] * unit
            n = min(n, _OPENING + 4 * scan.lags[terms - 1])
            for t in range(n):
                values[t], scan.known[t] = scan.series[1, n - 1 - t], known[start + n - 1 - t]
