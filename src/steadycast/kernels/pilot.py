"""The pilot autoregression of the shock search, and the patterns that events leave under it."""

from typing import NamedTuple

import numpy as np

from steadycast.arrays import Bools, Floats, Floats2D, Floats3D, Ints, Ints2D
from steadycast.kernels.compiler import leaf
from steadycast.kernels.linalg import dot, solve, sum_of

PULSE, STEP = range(2)
MOST_EVENTS = 60  # in one segment


class Scan(NamedTuple):
    """Working space."""

    series: Floats2D  # rows 0-3: the values, the same cleaned, a filtered series, scratch
    known: Bools
    responses: Floats3D  # (kind, 3, rows): an event's pattern, its running sum and sum of squares
    matches: Floats2D  # (kind, rows): a series' product with the pattern of an event at each time
    lags: Ints
    weights: Floats  # of the pilot's filter, at `lags`
    gram: Floats2D
    vector: Floats
    events: Ints2D  # (2, MOST_EVENTS): times and kinds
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
def fit_pilot(scan: Scan, n: int, terms: int, count: int) -> None:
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
        total = sums[i - 1] + z[start] - z[stop] if follows else sum_of(z[start:stop])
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

    for i in range(terms):
        scan.weights[i] = -scan.vector[i - 1] if i else 1.0
    for kind in range(2):
        table, term, value, total, squares = scan.responses[kind], 0, 0.0, 0.0, 0.0
        for t in range(n + 1):
            table[1, t], table[2, t] = total, squares
            value = value if kind == STEP else 0.0
            if term < terms and lags[term] == t:
                value, term = value + scan.weights[term], term + 1
            table[0, t], total, squares = value, total + value, squares + value * value


@leaf
def match_patterns(scan: Scan, source: Floats, n: int, terms: int) -> None:
    """Filter and centre `source` into series[2]; multiply that by every event's pattern."""
    out, first, pulses = scan.series[2], scan.lags[terms - 1], scan.matches[PULSE]
    for t in range(n):
        out[t] = pulses[t] = 0.0
    for i in range(terms):
        weight, lagged, target = scan.weights[i], source[first - scan.lags[i] :], out[first:]
        for t in range(n - first):
            target[t] += weight * lagged[t]
    errors = out[first:n]
    mean = sum_of(errors) / len(errors)
    for t in range(len(errors)):
        errors[t] -= mean
    for i in range(terms):
        weight, ahead = scan.weights[i], out[scan.lags[i] :]
        for t in range(n - scan.lags[i]):
            pulses[t] += weight * ahead[t]
    total = 0.0
    for t in range(n - 1, -1, -1):
        total += pulses[t]
        scan.matches[STEP, t] = total


@leaf
def overlap(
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
