"""Find pulses and level shifts with a pilot autoregression, after Chen and Liu (1993).

The pilot's filter turns an event into a known pattern in the residuals. The event that best
matches the residuals is accepted, all are re-estimated together, and the pilot is refitted on
the cleaned series, until nothing passes the threshold.
"""

import math
from typing import NamedTuple

import numpy as np

from steadycast.arrays import Bools, Floats, Ints
from steadycast.kernels.compiler import int64, kernel, leaf
from steadycast.kernels.linalg import dot, solve

PULSE, STEP = range(2)
# Columns of `segments`: the rows searched, those whose events count, and the pilot's lags.
START, STOP, KEEP_FROM, KEEP_TO, ORDER, SEASON, CYCLES = range(7)
MOST_EVENTS = 60  # in one segment

_MAD_TO_SD = 1.4826
_EXACT = 1e-9  # a residual scale this small, on data scaled to a range of 1
# An early pulse shows only through the lags; with less weight than this its size is a guess.
_FAINTEST = 0.25
# A step that the pilot was fitted around looks better than it is. It must pass this many times the
# threshold, and leave a pilot whose coefficients sum to this much less than 1.
_TRIAL, _REVERTING = 1.5, 0.8


class Scan(NamedTuple):
    """Working space."""

    series: Floats  # rows 0-3: the values, the same cleaned, a filtered series, scratch
    known: Bools
    responses: Floats  # (kind, 3, rows): an event's pattern, its running sum and sum of squares
    matches: Floats  # (kind, rows): a series' product with the pattern of an event at each time
    lags: Ints
    weights: Floats  # of the pilot's filter, at `lags`
    gram: Floats
    vector: Floats
    events: Ints  # (2, MOST_EVENTS): times and kinds
    sizes: Floats


def scan_space(rows: int) -> Scan:
    """Allocate for segments of up to `rows` values."""
    room = MOST_EVENTS + 1
    return Scan(
        np.empty((4, rows)),
        np.empty(rows, dtype=np.bool_),
        np.empty((2, 3, rows + 1)),
        np.empty((2, rows + 1)),
        np.zeros(room, dtype=np.int64),
        np.empty(room),
        np.empty((room, room)),
        np.empty(room),
        np.empty((2, room), dtype=np.int64),
        np.empty(room),
    )


@leaf
def _median(values: Floats) -> float:
    """Return the upper median by Hoare's selection, which reorders the values."""
    low, high, middle = 0, len(values) - 1, len(values) // 2
    while low < high:
        pivot, i, j = values[middle], low, high
        while i <= j:
            while values[i] < pivot:
                i += 1
            while values[j] > pivot:
                j -= 1
            if i <= j:
                values[i], values[j] = values[j], values[i]
                i, j = i + 1, j - 1
        low, high = i if j < middle else low, j if middle < i else high
    return values[middle]


@leaf
def _fit_pilot(scan: Scan, n: int, terms: int, count: int) -> None:
    """Clean the series of the events, regress it on its lags, and tabulate the patterns."""
    y, z, lags, sums = scan.series[0], scan.series[1], scan.lags, scan.series[3]
    first, products, level = lags[terms - 1], scan.series[2], 0.0
    for t in range(n):
        z[t] = 0.0
    for i in range(count):  # As changes in the level, a pulse is a step and its reverse.
        z[scan.events[0, i]] += scan.sizes[i]
        if scan.events[1, i] == PULSE and scan.events[0, i] + 1 < n:
            z[scan.events[0, i] + 1] -= scan.sizes[i]
    for t in range(n):
        level += z[t]
        z[t] = y[t] - level
    for i in range(terms):
        # One lag further back, a sum gains a term at its start and loses one at its end.
        start, stop, follows = first - lags[i], n - lags[i], i > 0 and lags[i - 1] + 1 == lags[i]
        total = sums[i - 1] + z[start] - z[stop] if follows else 0.0
        for t in range(start, start if follows else stop):
            total += z[t]
        sums[i] = total
        for j in range(i, -1, -1):
            if follows and j > 0 and lags[j - 1] + 1 == lags[j]:
                product = products[j - 1] + z[start] * z[first - lags[j]] - z[stop] * z[n - lags[j]]
            else:
                product = dot(z[start:stop], z[first - lags[j] : n - lags[j]])
            products[j] = product
            product -= total * sums[j] / (n - first)
            if j:
                scan.gram[i - 1, j - 1] = product
            elif i:
                scan.vector[i - 1] = product
    solve(scan.gram, scan.vector, terms - 1)

    term, level = 0, 0.0
    for t in range(n):
        weight = 0.0
        if term < terms and lags[term] == t:
            weight = scan.weights[term] = -scan.vector[term - 1] if term else 1.0
            term += 1
        level += weight
        for kind in range(2):
            table, value = scan.responses[kind], level if kind == STEP else weight
            table[0, t] = value
            table[1, t + 1] = value + (table[1, t] if t else 0.0)
            table[2, t + 1] = value * value + (table[2, t] if t else 0.0)
            table[1, 0] = table[2, 0] = 0.0


@leaf
def _match(scan: Scan, source: Floats, n: int, terms: int) -> None:
    """Filter and centre `source` into series[2]; multiply that by every event's pattern."""
    out, first, pulses = scan.series[2], scan.lags[terms - 1], scan.matches[PULSE]
    for t in range(n):
        out[t] = pulses[t] = 0.0
    for i in range(terms):
        weight, lagged, target = scan.weights[i], source[first - scan.lags[i] :], out[first:]
        for t in range(n - first):
            target[t] += weight * lagged[t]
    mean = 0.0
    for t in range(first, n):
        mean += out[t]
    for t in range(first, n):
        out[t] -= mean / (n - first)
    for i in range(terms):
        weight, ahead = scan.weights[i], out[scan.lags[i] :]
        for t in range(n - scan.lags[i]):
            pulses[t] += weight * ahead[t]
    total = 0.0
    for t in range(n - 1, -1, -1):
        total += pulses[t]
        scan.matches[STEP, t] = total


@leaf
def _overlap(
    responses: Floats, kind: int, time: int, later_kind: int, later: int, first: int, n: int
) -> float:
    """Return the product of two events' centred patterns over the rows from `first` on."""
    a, b = responses[kind], responses[later_kind]
    start = max(later, first)
    level_from = min(max(time + first + 1, start), n)  # The earlier pattern is level from here.
    total = a[0, first + 1] * (b[1, n - later] - b[1, level_from - later])
    for t in range(start, level_from):
        total += a[0, t - time] * b[0, t - later]
    sums = (a[1, n - time] - a[1, max(first - time, 0)]) * (b[1, n - later] - b[1, start - later])
    return total - sums / (n - first)


@leaf
def _largest_break(scan: Scan, n: int, first: int) -> tuple[int, float]:
    """Return the time and size of the step that best explains the cleaned series by itself."""
    z, total, before, best, time, size = scan.series[1], 0.0, 0.0, 0.0, first, 0.0
    for t in range(n):
        total += z[t]
    for t in range(1, n - 1):
        before += z[t - 1]
        step = (total - before) / (n - t) - before / t
        if t >= first and scan.known[t] and step * step * t * (n - t) > best:
            best, time, size = step * step * t * (n - t), t, step
    return time, size


@leaf
def _search(scan: Scan, n: int, terms: int, threshold: float, earliest: int, excess: Floats) -> int:
    """Find the events in series[0] and return their number.

    With `earliest` above 0, look only for pulses from there on. `excess` gets the size that one
    more pulse would have at each time.
    """
    times, kinds, gram, scratch = scan.events[0], scan.events[1], scan.gram, scan.series[3]
    first, count, growing = scan.lags[terms - 1], int64(0), True
    rows, tried, on_trial = n - first, False, False
    while True:
        for _ in range(2 if count else 0):
            _fit_pilot(scan, n, terms, count)
            _match(scan, scan.series[0], n, terms)
            for i in range(count):
                scan.sizes[i] = scan.matches[kinds[i], times[i]]
                for j in range(i + 1):
                    a, b = (i, j) if times[i] < times[j] else (j, i)
                    gram[i, j] = _overlap(
                        scan.responses, kinds[a], times[a], kinds[b], times[b], first, n
                    )
            solve(gram, scan.sizes, count)

        # The weakest event by its joint t statistic, from the factors that `solve` left.
        weakest, least, strength = -1, np.inf, 0.0
        for i in range(count):
            variance = 0.0
            for j in range(i, count):
                entry = 1.0 if j == i else 0.0
                for k in range(i, j):
                    entry -= gram[j, k] * scan.vector[k]
                scan.vector[j] = entry
                variance += entry * entry / gram[j, j] if gram[j, j] > 0.0 else 0.0
            strength = abs(scan.sizes[i]) / math.sqrt(variance) if scan.sizes[i] else 0.0
            if strength < least:
                weakest, least = i, strength

        _fit_pilot(scan, n, terms, count)
        _match(scan, scan.series[1], n, terms)
        used = 0
        for t in range(first, n):
            if scan.known[t]:
                scratch[used] = scan.series[2, t]
                used += 1
        if used <= terms + count + 1:
            return 0
        centre = _median(scratch[:used])
        for t in range(used):
            scratch[t] = abs(scratch[t] - centre)
        scale = _MAD_TO_SD * _median(scratch[:used]) * math.sqrt(used / (used - terms - count))
        best = (threshold * max(scale, _EXACT)) ** 2

        found = False
        for kind in range(1 if earliest else 2):
            table = scan.responses[kind]
            for t in range(first if kind == STEP else earliest, n - kind):
                low, high = max(first - t, 0), n - t
                norm = table[2, high] - table[2, low] - (table[1, high] - table[1, low]) ** 2 / rows
                match = scan.matches[kind, t]
                if kind == PULSE:
                    excess[t] = match / max(norm, _FAINTEST)
                if norm > _FAINTEST and scan.known[t] and match * match > best * norm:
                    best, found = match * match / norm, True
                    times[count], kinds[count], scan.sizes[count] = t, kind, match / norm

        room = count < min(n // 10, MOST_EVENTS)
        if on_trial:
            on_trial = False
            reverts = scan.responses[STEP, 0, first] > _REVERTING
            if not (reverts and strength > _TRIAL * threshold * max(scale, _EXACT)):
                count, growing = count - 1, False
                continue
        if growing and found and room:
            count += 1
        elif growing and room and not (tried or earliest):
            # A pilot fitted across a shift takes it for persistence and misses it. So the largest
            # break in the mean is put on trial, with the pilot refitted around it.
            times[count], scan.sizes[count] = _largest_break(scan, n, first)
            kinds[count], count, tried, on_trial = STEP, count + 1, True, True
        elif least < threshold * scale:
            count, growing = count - 1, False
            times[weakest], kinds[weakest] = times[count], kinds[count]
            scan.sizes[weakest] = scan.sizes[count]
        else:
            return count


@kernel
def find_shocks(
    y: Floats, known: Bools, segments: Ints, thresholds: Floats, scan: Scan, out: Floats
) -> None:
    """Write each row's pulse to `out[PULSE]`, its step to `out[STEP]`, and its excess to `out[2]`.

    `y` has its gaps filled, and `known` marks the other rows. `out` has a fourth row of scratch.
    """
    values, excess = scan.series[0], out[3]
    for index in range(len(segments)):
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
            count = _search(scan, n, terms, thresholds[index], earliest, excess)
            for i in range(count):
                row = start + (n - 1 - scan.events[0, i] if backwards else scan.events[0, i])
                if segment[KEEP_FROM] <= row < segment[KEEP_TO]:
                    out[scan.events[1, i], row] += scan.sizes[i] * unit
            for row in range(segment[KEEP_FROM], 0 if backwards else segment[KEEP_TO]):
                out[2, row] = excess[row - start] * unit
            for t in range(n):
                values[t], scan.known[t] = scan.series[1, n - 1 - t], known[start + n - 1 - t]
