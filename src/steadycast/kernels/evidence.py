"""How much a pattern over days explains of a series, and whether it does so each time it comes.

The errors are those of the airline model: a level and a season, each smoothed exponentially.
A pattern goes through the same filter as the series, so its slope is generalised least squares.
"""

import math
from typing import NamedTuple

from steadycast.arrays import Floats, Floats2D, Ints, Ints2D
from steadycast.kernels.compiler import leaf
from steadycast.kernels.linalg import TINY
from steadycast.kernels.selection import MEAN_TO_SD

# An effect is these five numbers. It marks the days from FIRST to LAST after each day of its
# anchor, or, if it has WAVES, gives all the days from one to the next a shape of so many harmonics.
ANCHOR, FIRST, LAST, FORM, WAVES = range(5)
# Its form: it adds an amount, scales the usual value, or scales the weekly pattern.
ADDS, SCALES, SCALES_WEEK = range(3)
# What is known of an anchor: where a window may start, how long it may be, the length of its
# shape or 0, and how often it must have been seen
EARLIEST, LATEST, WIDEST, PERIOD, FEWEST = range(5)
# Its prices: of one day, of a longer window, and of a shape before its numbers
DAY, STRETCH, SHAPE = range(3)

OUTLYING = 4.0  # standard deviations
SLOWEST = 0.1
_LEVEL_GAINS = (1.0, 0.6, 0.3, SLOWEST)
_FREEDOM, _T_SQUARE = 4, 2.56  # Student's t, and its squared scale times that, in variances
# Limits to a weekday's noise, as a share of the usual. What seems louder may be an effect.
_QUIETEST, _LOUDEST = 0.3, 1.3
_EXACT = 1e-7  # errors under this share of the series' size are rounding


class Anchors(NamedTuple):
    """Sets of recurring days, end to end, each in order."""

    days: Ints
    weights: Floats
    offsets: Ints
    limits: Ints2D  # (anchors, 5)
    prices: Floats2D  # (anchors, 3)


class Window(NamedTuple):
    """One series, and the space to work on it. Its days count from `start`."""

    start: int
    row_length: float  # in days
    forms: int  # 2 if its effects may scale, and else 1
    rest: Floats  # what the effects so far leave
    slots: Ints  # each row's place in the season
    scales: Floats2D  # (rows, forms)
    row_of: Ints  # for each day, or -1
    seen: Ints2D  # (anchors, 2): the range of its entries that can touch the window
    errors: Floats  # in standard deviations
    weights: Floats  # one over each error's standard deviation, or 0 where there is none
    gains: Floats  # of the season; 0 at a gap, and -1 at the first value, which sets the level
    column: Floats
    filtered: Floats
    cuts: Ints  # the row at which each sighting begins
    sums: Floats2D  # (2, sightings): the column's products with the errors and with itself
    by_slot: Floats2D  # (3, slots or days of a shape)
    shape: Floats


class Evidence(NamedTuple):
    most: float  # that any slope explains, in Gaussian log likelihood
    explained: float  # by the robust slope
    recurring: float  # as much of that as the sightings agree on
    slope: float
    information: float


@leaf
def whiten(w: Window, values: Floats, gain: float, out: Floats) -> None:
    """Write the errors of `values`, times the rows' weights."""
    season, level = w.by_slot[0], 0.0
    for k in range(len(season)):
        season[k] = 0.0
    for t in range(len(values)):
        out[t] = 0.0
        if w.gains[t] > 0.0:
            change = values[t] - level
            level += gain * change
            error = change - season[w.slots[t]]
            season[w.slots[t]] += w.gains[t] * error
            out[t] = error * w.weights[t]
        elif w.gains[t] < 0.0:
            level = values[t]


@leaf
def _mean_sizes(w: Window, values: Floats, cap: float, power: int) -> float:
    """Return the mean of capped sizes or squares, and leave each slot's sum and count."""
    sums, counts, total, count = w.by_slot[1], w.by_slot[2], 0.0, 0
    for k in range(len(sums)):
        sums[k] = counts[k] = 0.0
    for t in range(len(values)):
        if w.weights[t] > 0.0:
            size = min(abs(values[t]), cap)
            size = size * size if power == 2 else size
            sums[w.slots[t]] += size
            counts[w.slots[t]] += 1.0
            total += size
            count += 1
    return total / max(count, 1)


@leaf
def fit_errors(w: Window, memory: float, size: float) -> tuple[float, float]:
    """Set the errors of what is left. Return the level's gain and their standard deviation."""
    rest, means, counts = w.rest, w.by_slot[1], w.by_slot[2]
    for k in range(len(means)):
        means[k] = counts[k] = 0.0
    for t in range(len(rest)):
        if rest[t] == rest[t]:
            means[w.slots[t]] += rest[t]
            counts[w.slots[t]] += 1.0
    for t in range(len(rest)):
        rest[t] -= means[w.slots[t]] / counts[w.slots[t]]
    for k in range(len(means)):
        counts[k] = 0.0
    begun = False
    for t in range(len(rest)):
        w.gains[t] = w.weights[t] = 0.0
        if rest[t] == rest[t] and begun:
            counts[w.slots[t]] += 1.0
            share = 1.0 / counts[w.slots[t]]
            w.gains[t], w.weights[t] = max(share, 1.0 / memory), math.sqrt(1.0 - share)
        elif rest[t] == rest[t]:
            w.gains[t], begun = -1.0, True

    best, least = 1.0, math.inf
    for gain in _LEVEL_GAINS:
        whiten(w, rest, gain, w.errors)
        total = 0.0
        for t in range(len(rest)):
            total += abs(w.errors[t])
        if total < least:
            best, least = gain, total
    whiten(w, rest, best, w.errors)
    sd, two = math.inf, len(w.sums)
    for _ in range(3):
        sd = math.sqrt(_mean_sizes(w, w.errors, OUTLYING * sd, two))
    sd = max(sd, _EXACT * size)
    usual = _mean_sizes(w, w.errors, OUTLYING * sd, two - 1)
    for k in range(len(means)):
        # A shop that does little on Sundays has little noise then. Months are too few to tell.
        own = w.row_length == 1.0 and counts[k] > 0.0 and usual > 0.0
        share = means[k] / counts[k] / usual if own else 1.0
        means[k] = 1.0 / (sd * min(max(share, _QUIETEST), _LOUDEST))
    for t in range(len(rest)):
        w.weights[t] *= means[w.slots[t]]
        w.errors[t] *= means[w.slots[t]]
    return best, sd


@leaf
def mark(w: Window, anchors: Anchors, effect: Ints, shape: Floats) -> int:
    """Write an effect's column, and return how often it was seen."""
    column, count = w.column, 0
    for t in range(len(column)):
        column[t] = 0.0
    for j in range(w.seen[effect[ANCHOR], 0], w.seen[effect[ANCHOR], 1]):
        day, new = anchors.days[j] - w.start, True
        last = anchors.days[j + 1] - anchors.days[j] - 1 if effect[WAVES] else effect[LAST]
        for k in range(max(effect[FIRST], -day), min(last + 1, len(w.row_of) - day)):
            t = w.row_of[day + k]
            if t >= 0 and w.scales[t, effect[FORM]] != 0.0:
                value = shape[k] if effect[WAVES] else anchors.weights[j]
                column[t] += value * w.scales[t, effect[FORM]]
                if new and w.weights[t] > 0.0:
                    new = False
                    if count == 0 or w.cuts[count - 1] < t:
                        w.cuts[count] = t
                        count += 1
    w.cuts[count] = len(column)
    return count


@leaf
def weigh(w: Window, gain: float, count: int, often: int, needed: float) -> Evidence:
    """Return the evidence for the column, whose sightings count as one observation each.

    They follow Student's t, so that one outlier or one slump is no evidence. From `often` sightings
    on, their own scatter must bear the effect out too. None of that is worked out for a column
    that cannot explain what is `needed`.
    """
    whiten(w, w.column, gain, w.filtered)
    products, squares, product, square = w.sums[0], w.sums[1], 0.0, 0.0
    for j in range(count):
        a, b = 0.0, TINY
        for t in range(w.cuts[j], w.cuts[j + 1]):
            a += w.filtered[t] * w.errors[t]
            b += w.filtered[t] * w.filtered[t]
        product, square = product + a, square + b
        products[j], squares[j] = a / math.sqrt(b), math.sqrt(b)
    slope = product / max(square, TINY)
    share, sharper = slope * product, 1.0
    if w.row_length > 1.0 and share > 0.0:
        # In few rows an effect is much of what passes for noise, which would blunt the choice.
        total = 0.0
        for t in range(len(w.errors)):
            total += w.errors[t] * w.errors[t]
        sharper = max(-len(w.errors) * math.log(max(1 - share / total, _EXACT)) / share, 1.0)
    most = sharper * share / 2
    if most <= needed:
        return Evidence(most, most, 0.0, slope, square)
    for _ in range(5):
        a, b = 0.0, 0.0
        for j in range(count):
            miss = products[j] - slope * squares[j]
            weight = squares[j] / (_T_SQUARE + miss * miss)
            a, b = a + weight * products[j], b + weight * squares[j]
        slope = a / b
    student, scatter = 0.0, 0.0
    for j in range(count):
        miss = products[j] - slope * squares[j]
        student += math.log((_T_SQUARE + products[j] * products[j]) / (_T_SQUARE + miss * miss))
        scatter += MEAN_TO_SD * abs(miss) / count
    explained = slope * (product - slope * square / 2)
    recurring = min(explained, (_FREEDOM + 1) / 2 * student) if often else explained
    if count >= often:
        recurring = min(recurring, slope * slope * square / (2 * max(scatter * scatter, 1.0)))
    return Evidence(most, sharper * explained, recurring, slope, square)


@leaf
def slow_slope(w: Window, work: Floats) -> float:
    """Return the column's slope against a slow level, where its middle counts and not its edges."""
    whiten(w, w.rest, SLOWEST, work)
    whiten(w, w.column, SLOWEST, w.filtered)
    product, square = 0.0, 0.0
    for t in range(len(w.rest)):
        product, square = product + w.filtered[t] * work[t], square + w.filtered[t] * w.filtered[t]
    return product / square


@leaf
def _detrend(w: Window, days: int, out: Floats) -> None:
    """Write the rest less the moving mean, over so many days, of what the column leaves of it."""
    total, count, row_of, half = 0.0, 0, w.row_of, days // 2
    for day in range(len(row_of) + half):
        if day < len(row_of) and row_of[day] >= 0:
            total, count = total + w.rest[row_of[day]] - w.column[row_of[day]], count + 1
        if days <= day < len(row_of) and row_of[day - days] >= 0:
            total -= w.rest[row_of[day - days]] - w.column[row_of[day - days]]
            count -= 1
        if day >= half and row_of[day - half] >= 0:
            out[row_of[day - half]] = w.rest[row_of[day - half]] - total / count


@leaf
def average_shape(w: Window, anchors: Anchors, effect: Ints, out: Floats) -> None:
    """Write the robust mean of the rest, less its trend, on each day after the anchor."""
    period, days = anchors.limits[effect[ANCHOR], PERIOD], len(w.row_of)
    detrended, products, squares, noise = w.filtered, w.by_slot[1], w.by_slot[2], math.inf
    for k in range(len(out)):
        out[k] = 0.0
    for _ in range(3):
        mark(w, anchors, effect, out)
        _detrend(w, period, detrended)
        for k in range(period):
            products[k] = squares[k] = 0.0
        total, count = 0.0, 0
        for j in range(w.seen[effect[ANCHOR], 0], w.seen[effect[ANCHOR], 1]):
            day = anchors.days[j] - w.start
            for k in range(max(0, -day), min(anchors.days[j + 1] - w.start, days) - day):
                t = w.row_of[day + k]
                if t >= 0:
                    scale = w.scales[t, effect[FORM]] * w.row_length
                    miss = abs(detrended[t] - w.column[t])
                    weight = scale * (noise / miss if miss > noise else 1.0)  # Huber's
                    products[k] += weight * detrended[t]
                    squares[k] += weight * scale
                    total, count = total + miss, count + 1
        noise = MEAN_TO_SD * total / max(count, 1)
        for k in range(period):
            out[k] = products[k] / squares[k] if squares[k] > 0.0 else 0.0


@leaf
def smooth_shape(raw: Floats, period: int, waves: int, out: Floats) -> None:
    """Write the first harmonics of a shape, or all of it, with a root mean square of 1."""
    for k in range(len(out)):
        out[k] = raw[k] if 2 * waves >= period else 0.0
    for wave in range(1, waves + 1 if 2 * waves < period else 0):
        angle, total = 2 * math.pi * wave / period, 0j
        turn, phase = complex(math.cos(angle), math.sin(angle)), 1 + 0j
        for k in range(period):
            total, phase = total + raw[k] * phase.conjugate(), phase * turn
        for k in range(period):
            out[k], total = out[k] + total.real, total * turn
    square = TINY
    for k in range(period):
        square += out[k] * out[k] / period
    for k in range(period):
        out[k] /= math.sqrt(square)
