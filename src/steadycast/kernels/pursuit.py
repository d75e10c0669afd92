"""The search of the calendar: matching pursuit (Mallat and Zhang 1993) among patterns over days.

Each round screens every candidate by sums of the errors' gradient, weighs the best few exactly,
and takes out the one that explains most beyond its price.
"""

import math
from typing import NamedTuple

from steadycast.arrays import Bools, Floats, Floats2D, Floats3D, Ints, Ints2D, Ints3D
from steadycast.kernels.compiler import int64, kernel, leaf
from steadycast.kernels.evidence import (
    ADDS,
    ANCHOR,
    DAY,
    EARLIEST,
    FEWEST,
    FIRST,
    FORM,
    LAST,
    LATEST,
    OUTLYING,
    PERIOD,
    SCALES_WEEK,
    SHAPE,
    SLOWEST,
    STRETCH,
    WAVES,
    WIDEST,
    Anchors,
    Window,
    average_shape,
    fit_errors,
    mark,
    slow_slope,
    smooth_shape,
    weigh,
    whiten,
)
from steadycast.kernels.linalg import TINY

SLOPE, SPREAD, WORTH = range(3)

_OFTEN = 12  # So many sightings do not agree by chance, whatever the tails.
_NEARLY = 0.7  # The screen is rough: this share of a price, of a rival or of an effect will do.
_SHORTLIST = 8
# Of a window's two ends, in days. The first stands for a change of form.
_MOVES = (
    (0, 0),
    (0, 7),
    (-7, 0),
    (0, -3),
    (3, 0),
    (-1, 0),
    (1, 0),
    (0, -1),
    (0, 1),
    (-1, -1),
    (1, 1),
)
_UNSEEN = 0.25  # days: what errors larger than any other count as; a lone one, as half a row
_NUMBER_PRICE = 1.5  # of each number in a shape, in log likelihood
_PEAKS = 3  # A shape must be more than this many days, which are simpler named one by one.
_SEASON_MEMORY, _DRIFT_MEMORY = 7.0, 50.0  # in cycles and in rows
_LONG_ROW, _WEEK = 20.0, 7  # days


class Search(NamedTuple):
    """Windows end to end, and where the answers go."""

    y: Floats
    offsets: Ints
    first: Ints  # the days that each row covers
    after: Ints
    slots: Ints
    scales: Floats2D  # (rows, forms)
    forms: Ints  # of each window
    counts: Ints  # of each window's effects
    effects: Ints3D  # (windows, effects, 5)
    sizes: Floats3D  # (windows, effects, 3)
    shapes: Floats3D  # (windows, effects, days)


class Screen(NamedTuple):
    """Working space. Each anchor proposes a window, and then a shape."""

    running: Floats  # the gradient's sum up to each day
    by_day: Floats  # the capped errors, until they have been screened
    variances: Floats  # of the gradient's sum over so many days
    scores: Floats
    hopeful: Bools  # of each anchor: whether it is still worth screening
    worths: Floats  # of its shape when that was last weighed, which later rounds seldom raise
    discount: Floats  # one number, taken off every price
    windows: Ints2D  # (anchors, 2)
    trial: Ints
    raw: Floats


class Choice(NamedTuple):
    """The place of one effect, and the best that was found for it so far."""

    effect: Ints
    size: Floats
    shape: Floats


@leaf
def _sum_gradient(w: Window, s: Screen, gain: float) -> None:
    """Run the filter's adjoint, so that a window's product with the errors is one difference."""
    season, gradient, level = w.by_slot[0], w.filtered, 0.0
    for k in range(len(season)):
        season[k] = 0.0
    for t in range(len(gradient) - 1, -1, -1):
        gradient[t] = level if w.gains[t] < 0.0 else 0.0
        if w.gains[t] > 0.0:
            error = w.errors[t] + w.gains[t] * season[w.slots[t]]
            season[w.slots[t]] -= error
            gradient[t] = error + gain * level
            level -= gradient[t]
    s.running[0] = 0.0
    for day in range(len(w.row_of)):
        t = w.row_of[day]
        s.running[day + 1] = s.running[day] + (gradient[t] if t >= 0 else 0.0)
        s.by_day[day] = max(min(w.errors[t], OUTLYING), -OUTLYING) if t >= 0 else 0.0
    # The gradient's covariances, of the level alone, are straight lines from one row to the next.
    near, far, lag, total = 2 / (2 - gain), -gain / (2 - gain), 1.0, 0.0
    s.variances[0] = 0.0
    for days in range(len(s.variances) - 1):
        if days / w.row_length > lag:
            near, far, lag = far, far * (1 - gain), lag + 1
        total += (2 if days else 1) * (far + (near - far) * (lag - days / w.row_length))
        s.variances[days + 1] = s.variances[days] + total


@leaf
def _screen_shape(w: Window, s: Screen, anchors: Anchors, anchor: int, square: float) -> float:
    """Return the share of the capped errors' square that means by day after the anchor explain."""
    sums, days, total = w.by_slot[1], len(w.row_of), 0.0
    for k in range(len(sums)):
        sums[k] = 0.0
    for j in range(w.seen[anchor, 0], w.seen[anchor, 1]):
        day = anchors.days[j] - w.start
        some = s.by_day[max(day, 0) : max(min(anchors.days[j + 1] - w.start, days), 0)]
        into = sums[max(-day, 0) :]
        for k in range(len(some)):
            into[k] += some[k]
    for k in range(anchors.limits[anchor, PERIOD]):
        total += sums[k] * sums[k]
    return total * anchors.limits[anchor, PERIOD] / (days * square)


@leaf
def _screen(w: Window, s: Screen, anchors: Anchors) -> None:
    """Score each anchor's best window, among those that pay their price with outliers capped."""
    days, count, square = len(w.row_of), len(anchors.prices), TINY
    for day in range(days):
        square += s.by_day[day] * s.by_day[day]
    tied = 0
    for anchor in range(count):
        limits, low, high = anchors.limits[anchor], w.seen[anchor, 0], w.seen[anchor, 1]
        s.scores[anchor] = s.scores[count + anchor] = -math.inf
        if not s.hopeful[anchor] or high - low < limits[FEWEST]:
            continue
        prices = anchors.prices[anchor]
        s.hopeful[anchor] = False
        if limits[PERIOD]:
            numbers = limits[PERIOD] / w.row_length
            chi = _screen_shape(w, s, anchors, anchor, square) * days / w.row_length - numbers
            enough = max(3 * math.sqrt(2 * numbers), 2 * _NEARLY * prices[DAY])
            if chi < enough or days < limits[FEWEST] * limits[PERIOD]:
                continue
            s.scores[count + anchor], s.hopeful[anchor] = chi, True
        # Weeks and months blur the edges, which are left to be moved one day at a time.
        for width in range(1, limits[WIDEST] + 1, 1 if w.row_length == 1.0 else _WEEK):
            price = prices[STRETCH if width > 1 else DAY] - s.discount[0]
            variance = s.variances[width]
            cap = OUTLYING * math.sqrt(variance)
            needed = 2 * _NEARLY * price * variance if w.row_length < _LONG_ROW else 0.0
            for first in range(limits[EARLIEST], limits[LATEST] + 1):
                total, capped, seen = 0.0, 0.0, 0
                for j in range(low, high):
                    day = anchors.days[j] - w.start + first
                    if 0 <= day <= days - width:
                        one = s.running[day + width] - s.running[day]
                        total += one
                        capped += max(min(one, cap), -cap)
                        seen += one != 0.0
                if seen < limits[FEWEST] or capped * capped < _NEARLY * needed * seen:
                    continue
                s.hopeful[anchor] = True
                if capped * capped >= needed * seen:
                    score = total * total / (2 * seen * variance) - (price if needed else 0.0)
                    if score > s.scores[anchor]:
                        s.scores[anchor] = score
                        s.windows[anchor, 0], s.windows[anchor, 1] = first, first + width - 1
        # Several dates may pick the very same weeks. The middle one is the safest for later years.
        same = anchor > 0 and abs(s.scores[anchor] - s.scores[anchor - 1]) < 1e-6
        tied = tied + 1 if same and w.row_length > 1.0 else 0
        if tied > 1:
            s.scores[anchor - (tied + 1) // 2] += 1e-8 * tied


@leaf
def _surprise(w: Window, s: Screen, width: int, count: int, size: float) -> float:
    """Return the log likelihood ratio of so many large sightings, given how often others are.

    Rare sales and other heavy tails make a large error less telling than Student's t has it.
    """
    limit, beyond, others, reached = _NEARLY * size * math.sqrt(s.variances[width]), 0.0, 0.0, 0
    for day in range(len(w.row_of) - width + 1):
        one = s.running[day + width] - s.running[day]
        middle = w.row_of[day + width // 2]
        if middle >= 0 and w.column[middle] == 0.0:
            beyond, others = beyond + (one / limit >= 1.0), others + 1.0
    for j in range(count):
        reached += w.sums[0, j] / size >= _NEARLY
    chance = min((beyond + (_UNSEEN if count > 1 else w.row_length / 2)) / (others + 1), 0.5)
    share = min(max(reached / count, chance), 1 - 1e-12)
    hits, misses = math.log(share / chance), math.log((1 - share) / (1 - chance))
    return count * (share * hits + (1 - share) * misses)


@leaf
def _try(
    w: Window, s: Screen, anchors: Anchors, gain: float, best: Choice, spread_out: float
) -> float:
    """Return what the trial promises beyond its price. Keep it if it is the best, and recurs."""
    trial, limits, prices = (
        s.trial,
        anchors.limits[s.trial[ANCHOR]],
        anchors.prices[s.trial[ANCHOR]],
    )
    width = trial[LAST] - trial[FIRST] + 1
    if not (limits[EARLIEST] <= trial[FIRST] <= limits[LATEST] and 0 < width <= limits[WIDEST]):
        return -math.inf
    price = prices[SHAPE if trial[WAVES] else STRETCH if width > 1 else DAY] - s.discount[0]
    price += _NUMBER_PRICE * min(2.0 * trial[WAVES], limits[PERIOD] / w.row_length)
    count = mark(w, anchors, trial, w.shape)
    found = weigh(w, gain, count, 0 if trial[WAVES] else _OFTEN, price + best.size[WORTH])
    worth = (found.explained if trial[WAVES] else found.most) - price
    if found.explained - price <= best.size[WORTH]:
        return worth
    if count < limits[FEWEST] or found.recurring * spread_out <= price:
        return 0.0 if trial[WAVES] else worth
    rare = count < _OFTEN and w.row_length < _LONG_ROW
    if rare and not trial[WAVES] and trial[FORM] != SCALES_WEEK:
        size = found.slope * math.sqrt(found.information / count)
        if _surprise(w, s, width, count, size) <= price:
            return worth
    if width > 1 and gain > SLOWEST and slow_slope(w, s.by_day) / found.slope < 0.5:
        return worth  # Two dips look like the edges of a rise between them.
    for k in range(len(trial)):
        best.effect[k] = trial[k]
    for k in range(len(w.shape)):
        best.shape[k] = w.shape[k]
    best.size[SLOPE], best.size[SPREAD] = found.slope, 1 / math.sqrt(found.information)
    best.size[WORTH] = found.explained - price
    return worth


@leaf
def _beyond_peaks(raw: Floats, period: int, work: Floats) -> float:
    """Return the share of a shape's variance that is left without its most extreme days."""
    for k in range(period):
        work[k] = 1.0
    whole = left = TINY
    for dropped in range(_PEAKS + 1):
        mean, left, farthest, largest = 0.0, 0.0, 0, 0.0
        for k in range(period):
            mean += work[k] * raw[k] / max(period - dropped, 1)
        for k in range(period):
            square = work[k] * (raw[k] - mean) * (raw[k] - mean)
            left += square
            if square > largest:
                farthest, largest = k, square
        work[farthest], whole = 0.0, max(whole, left)
    return left / whole


@leaf
def _try_shape(w: Window, s: Screen, anchors: Anchors, gain: float, best: Choice) -> float:
    """Weigh the trial's shape in each form and at each smoothness. Return the most it is worth."""
    period, worth = anchors.limits[s.trial[ANCHOR], PERIOD], 0.0
    for form in range(w.forms):
        s.trial[FORM] = form
        average_shape(w, anchors, s.trial, s.raw)
        spread_out = _beyond_peaks(s.raw, period, w.shape)
        for waves in (period, 8, 4, 2, 1):
            if waves == period or 2 * waves < period / w.row_length:
                s.trial[WAVES] = waves
                smooth_shape(s.raw, period, waves, w.shape)
                worth = max(worth, _try(w, s, anchors, gain, best, spread_out))
        if worth <= best.size[WORTH] / 2:
            break
    return worth


@leaf
def _try_window(
    w: Window, s: Screen, anchors: Anchors, gain: float, best: Choice, moves: int
) -> None:
    """Weigh the trial. While it shows promise, try its other form and so many of its moves."""
    trial, price = s.trial, anchors.prices[s.trial[ANCHOR], DAY]
    worth, move, failed = _try(w, s, anchors, gain, best, 1.0), 0, 0
    while failed <= moves and 2 * worth + price > best.size[WORTH] * _NEARLY:
        first, last, form = trial[FIRST], trial[LAST], trial[FORM]
        trial[FIRST], trial[LAST] = first + _MOVES[move][0], last + _MOVES[move][1]
        if not move and form < w.forms:
            trial[FORM] = w.forms - 1 - form
        new = -math.inf
        if move or trial[FORM] != form:
            new = _try(w, s, anchors, gain, best, 1.0)
        if new > worth:
            worth, failed = new, int(not move)
        else:
            trial[FIRST], trial[LAST], trial[FORM], failed = first, last, form, failed + 1
        move = move if move and not failed else (move + 1) % (moves + 1)


@leaf
def _take_out(w: Window, anchors: Anchors, choice: Choice, times: float, gain: float) -> None:
    mark(w, anchors, choice.effect, choice.shape)
    for t in range(len(w.rest)):
        w.rest[t] -= times * choice.size[SLOPE] * w.column[t]
    whiten(w, w.column, gain, w.filtered)
    for t in range(len(w.rest)):
        w.errors[t] -= times * choice.size[SLOPE] * w.filtered[t]


@leaf
def _choose(w: Window, s: Screen, anchors: Anchors, gain: float, best: Choice) -> None:
    """Weigh the windows that the screen ranks first, and then the shapes."""
    count, long_rows = len(anchors.prices), w.row_length > _LONG_ROW
    for shaped in range(2):
        scores, top = s.scores[shaped * count : (shaped + 1) * count], 0.0
        for _ in range(_SHORTLIST):
            anchor = 0
            for other in range(count):
                anchor = other if scores[other] > scores[anchor] else anchor
            if scores[anchor] < (0.0 if long_rows else _NEARLY * top):
                break
            s.trial[ANCHOR], s.trial[FORM], s.trial[WAVES] = anchor, ADDS, shaped
            s.trial[FIRST] = 0 if shaped else s.windows[anchor, 0]
            s.trial[LAST] = 0 if shaped else s.windows[anchor, 1]
            if not shaped:
                _try_window(w, s, anchors, gain, best, (len(_MOVES) - 1) * (w.row_length > 1.0))
            elif s.worths[anchor] > best.size[WORTH]:
                s.worths[anchor] = _try_shape(w, s, anchors, gain, best)
            if best.size[WORTH] > 0.0:
                top = max(top, scores[anchor])
            scores[anchor] = -math.inf


@leaf
def _first_from(days: Ints, low: int, high: int, day: int) -> int:
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if days[middle] < day else (low, middle)
    return low


@kernel
def pursue(task: Search, anchors: Anchors, space: Window, s: Screen) -> None:
    """Find each window's effects. The anchors must reach a year past the rows on either side."""
    for i in range(len(task.counts)):
        low, high = task.offsets[i], task.offsets[i + 1]
        n, start, stop = high - low, task.first[low], task.after[high - 1]
        covered, size, seasonal = 0, 1e-150, False
        for day in range(stop - start):
            space.row_of[day] = -1
        for t in range(low, high):
            space.rest[t - low] = task.y[t]
            covered += task.after[t] - task.first[t]
            seasonal |= task.slots[t] > 0
            if task.y[t] == task.y[t]:
                size = max(size, abs(task.y[t]))
                for day in range(task.first[t], task.after[t]):
                    space.row_of[day - start] = t - low
        for anchor in range(len(anchors.prices)):
            limits = anchors.limits[anchor]
            begin, end = anchors.offsets[anchor], anchors.offsets[anchor + 1]
            reach = max(limits[LATEST] + limits[WIDEST], limits[PERIOD])
            space.seen[anchor, 0] = _first_from(anchors.days, begin, end, start - reach + 1)
            space.seen[anchor, 1] = _first_from(anchors.days, begin, end, stop - limits[EARLIEST])
        w = Window(
            start,
            covered / n,
            task.forms[i],
            space.rest[:n],
            task.slots[low:high],
            task.scales[low:high],
            space.row_of[: stop - start],
            space.seen,
            space.errors[:n],
            space.weights[:n],
            space.gains[:n],
            space.column[:n],
            space.filtered[:n],
            space.cuts,
            space.sums,
            space.by_slot,
            space.shape,
        )
        effects, sizes, shapes, count = task.effects[i], task.sizes[i], task.shapes[i], 0
        memory, gain = _SEASON_MEMORY if seasonal else _DRIFT_MEMORY, 1.0
        screened_at = math.inf
        while count < len(effects) - 1:
            gain, sd = fit_errors(w, memory, size)
            _sum_gradient(w, s, gain)
            if sd < _NEARLY * screened_at:
                screened_at = sd
                for k in range(len(s.hopeful)):
                    s.hopeful[k], s.worths[k] = True, math.inf
            # A series with some effects likely has more (Benjamini and Hochberg 1995).
            s.discount[0] = math.log(1.0 + count)
            _screen(w, s, anchors)
            best = Choice(effects[count], sizes[count], shapes[count])
            _choose(w, s, anchors, gain, best)
            if not best.size[WORTH]:
                break
            _take_out(w, anchors, best, 1.0, gain)
            count += 1
            if w.row_length == 1.0 and not best.effect[WAVES]:
                for k in range(len(s.trial)):
                    s.trial[k] = SCALES_WEEK if k == FORM else best.effect[k]
                best = Choice(effects[count], sizes[count], shapes[count])
                _try(w, s, anchors, gain, best, 1.0)
                if best.size[WORTH]:
                    _take_out(w, anchors, best, 1.0, gain)
                    count += 1
        # Each effect is chosen again beside all the others, and goes if they now explain it.
        for j in range(count - 1, -1, -1):
            best = Choice(effects[j], sizes[j], shapes[j])
            _take_out(w, anchors, best, -1.0, gain)
            _sum_gradient(w, s, gain)
            for k in range(len(s.trial)):
                s.trial[k] = best.effect[k]
            best.size[WORTH] = best.size[SLOPE] = 0.0
            if s.trial[WAVES]:
                _try_shape(w, s, anchors, gain, best)
            else:
                _try_window(w, s, anchors, gain, best, int64(len(_MOVES) - 1))
            _take_out(w, anchors, best, 1.0, gain)
        task.counts[i] = count
