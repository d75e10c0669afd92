"""Regressions too wide for the likelihood search: least squares on filtered columns.

The errors follow ARIMA(1,1,1)(1,0,1) with known coefficients. The series and every column go
through that model's filter, eight at a time, and one system of normal equations is solved.
"""

import math
from typing import NamedTuple

import numpy as np

from steadycast.arrays import Floats, Floats2D, Ints
from steadycast.kernels.compiler import kernel, leaf
from steadycast.kernels.lanes import LANES, as_lanes, lane_array, splat

# A column with less than this share of its square left after the earlier ones repeats them.
_ALIASED = 1e-9
_ROUNDING = 1e-14  # the share of the series' square that an exact fit seems to leave


class Regression(NamedTuple):
    """What to regress, and where the answers go."""

    y: Floats
    x: Floats2D
    starts: Ints
    stops: Ints
    seasons: Ints  # 0 for none
    errors: Floats2D  # (windows, 4): ar1, ma1, sar1, sma1
    means: Floats2D  # (windows, columns): what each slope is shrunk towards
    weights: Floats2D  # the errors' variance over the slope's prior variance
    # Written, where a column has an estimate
    slopes: Floats2D
    variances: Floats2D


class Space(NamedTuple):
    """Working space. The variables are the columns in use, a drift, and the series."""

    chosen: Ints
    values: Floats2D  # lanes
    filtered: Floats2D  # lanes: one run of rows for each eight variables
    products: Floats2D
    diagonal: Floats
    sums: Floats2D  # lanes


def regression_space(rows: int, columns: int) -> Space:
    """Allocate for windows of this size."""
    room = -(-(columns + 2) // LANES) * LANES
    return Space(
        chosen=np.empty(columns, dtype=np.int64),
        values=lane_array(rows),
        filtered=lane_array(rows * room // LANES),
        products=np.empty((room, room)),
        diagonal=np.empty(room),
        sums=lane_array(LANES),
    )


@leaf
def _filter(y: Floats, errors: Floats, m: int, values: Floats, out: Floats) -> int:
    """Write the innovations of `values` to `out`, and return how many there are.

    A gap in `y` takes its prediction. The MA coefficients start as those of a running mean, which
    is exact where their roots cancel the differences.
    """
    u, e = as_lanes(values), as_lanes(out)
    ar, sar, lost, count = errors[0], errors[2], m + 2, 0
    for t in range(len(y)):
        e[t] = splat(0.0)
        if t < lost:
            if y[t] != y[t]:
                u[t] = u[t - 1]
            continue
        ma = max(errors[1], 1.0 / (t - lost + 1) - 1.0)
        predicted = (1.0 + ar) * u[t - 1] - ar * u[t - 2]
        if m:
            sma = max(errors[3], m / (t - lost + m) - 1.0)
            predicted += sar * (u[t - m] - (1.0 + ar) * u[t - m - 1] + ar * u[t - m - 2])
            predicted += sma * (e[t - m] + ma * e[t - m - 1])
        predicted += ma * e[t - 1]
        if y[t] == y[t]:
            e[t] = u[t] - predicted
            count += 1
        else:
            u[t] = predicted
    return count


@leaf
def _multiply(space: Space, block: int, n: int) -> None:
    """Set the products of this block's variables with one another and with the earlier ones."""
    e, sums, base = as_lanes(space.filtered), as_lanes(space.sums), block * n
    for earlier in range(block + 1):
        for k in range(0, LANES, 4):
            s0 = s1 = s2 = s3 = splat(0.0)
            for t in range(n):
                row = e[earlier * n + t]
                s0 += row * e[base + t, k]
                s1 += row * e[base + t, k + 1]
                s2 += row * e[base + t, k + 2]
                s3 += row * e[base + t, k + 3]
            sums[k], sums[k + 1], sums[k + 2], sums[k + 3] = s0, s1, s2, s3
        for k in range(LANES):
            for j in range(LANES):
                a, b = block * LANES + k, earlier * LANES + j
                space.products[a, b] = space.products[b, a] = sums[k, j]


@leaf
def _sweep(products: Floats, pivot: int, size: int) -> None:
    """Regress all the other variables on this one too (Goodnight 1979)."""
    row, inverse = products[pivot], 1.0 / products[pivot, pivot]
    row[pivot] = 1.0
    for j in range(size):
        row[j] *= inverse
    for i in range(size):
        other, share = products[i], products[i, pivot]
        if i != pivot:
            other[pivot] = 0.0
            for j in range(size):
                other[j] -= share * row[j]


@kernel
def regress(task: Regression, space: Space) -> None:
    """Fit every window, each of which starts with a value."""
    u, chosen, products = as_lanes(space.values), space.chosen, space.products
    for window in range(len(task.starts)):
        start, stop = task.starts[window], task.stops[window]
        y, x, n = task.y[start:stop], task.x[start:stop], stop - start
        count, rows = 0, 0
        for j in range(x.shape[1]):
            t = 0
            while t < n and x[t, j] == x[0, j]:
                t += 1
            if t < n:
                chosen[count] = j
                count += 1
        if not count:
            continue

        last = count + 1
        for block in range(last // LANES + 1):
            first = block * LANES
            for t in range(n):
                u[t] = splat(0.0)
                for k in range(min(LANES, count - first)):
                    u[t, k] = x[t, chosen[first + k]] - x[0, chosen[first + k]]
                if first <= count < first + LANES:
                    u[t, count - first] = float(t)
                if last < first + LANES:
                    u[t, last - first] = y[t] - y[0]
            out = space.filtered[block * n :]
            rows = _filter(y, task.errors[window], task.seasons[window], space.values, out)
            _multiply(space, block, n)

        # A prior is one more observation, of that slope alone.
        for i in range(count):
            weight, mean = task.weights[window, chosen[i]], task.means[window, chosen[i]]
            products[i, i] += weight
            products[i, last] += weight * mean
            products[last, i] += weight * mean
            products[last, last] += weight * mean * mean
            rows += weight > 0.0
        for i in range(last + 1):
            space.diagonal[i] = products[i, i]
        for i in range(last):
            if products[i, i] > _ALIASED * space.diagonal[i] and rows > 1:
                _sweep(products, i, last + 1)
                rows -= 1
            else:
                space.diagonal[i] = 0.0
        variance = max(products[last, last], _ROUNDING * space.diagonal[last]) / max(rows, 1)
        for i in range(count):
            if space.diagonal[i] > 0.0:
                task.slopes[window, chosen[i]] = products[i, last]
                task.variances[window, chosen[i]] = variance * products[i, i]


@kernel
def add_effects(x: Floats2D, slopes: Floats2D, offsets: Ints, out: Floats) -> None:
    """Write each row's `x @ slopes`, leaving out the columns whose slope is NaN."""
    for window in range(len(slopes)):
        own, width = slopes[window], slopes.shape[1]
        while width and own[width - 1] != own[width - 1]:
            width -= 1
        for t in range(offsets[window], offsets[window + 1]):
            total = 0.0
            for j in range(width):
                if own[j] == own[j]:
                    total += x[t, j] * own[j]
            out[t] = total


@kernel
def add_weighted(x: Floats2D, weights: Floats, starts: Ints, stops: Ints, out: Floats2D) -> None:
    """Add to each row of `out` the weighted rows of one stretch of `x`."""
    for stretch in range(len(out)):
        total = out[stretch]
        for t in range(starts[stretch], stops[stretch]):
            row, weight = x[t], weights[t]
            for j in range(len(total)):
                total[j] += weight * row[j]


@kernel
def write_waves(positions: Floats, offsets: Ints, settings: Floats2D, out: Floats2D) -> None:
    """Write sines and cosines to the zeroed `out`. Settings are a period, then a flag for each."""
    for window in range(len(settings)):
        period, flags, count = settings[window, 0], settings[window, 1:], out.shape[1] // 2
        while count and not flags[count - 1]:
            count -= 1
        whole, first = int(period), offsets[window]
        for t in range(first, offsets[window + 1] if count else first):
            if t >= first + whole and positions[t] - positions[t - whole] == period:
                for j in range(2 * count):
                    out[t, j] = out[t - whole, j]
                continue
            angle = 2.0 * math.pi * (positions[t] % period) / period
            turn_sin, turn_cos = math.sin(angle), math.cos(angle)
            sin, cos = turn_sin, turn_cos
            for k in range(count):
                # At two points a cycle the sine is zero, but for rounding.
                out[t, 2 * k] = 0.0 if period == 2 * (k + 1) else sin * flags[k]
                out[t, 2 * k + 1] = cos * flags[k]
                cos, sin = cos * turn_cos - sin * turn_sin, sin * turn_cos + cos * turn_sin
