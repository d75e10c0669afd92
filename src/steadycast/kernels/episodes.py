"""Find the stretches in which an amount is a multiple or a fraction of its usual self.

Each value is divided by a robust seasonal index and compared with the median of the values just
before it. A sharp move away from that level opens an episode. It is an interruption if the values
come back, a step if they settle elsewhere, and still open if the window ends first.
"""

from math import log, sqrt

from steadycast.arrays import Floats, Ints
from steadycast.kernels.compiler import kernel, leaf
from steadycast.kernels.selection import MAD_TO_SD, median

USUAL, STEP = range(2)  # the rows of the output
ADJUSTED, LEVEL, INDEX, SCRATCH = range(4)  # the rows of the working space

_SPAN = 7  # values in a local median
_QUIET = 0.2  # a point of the season below this index says nothing about the level
# Distances are 2 (sqrt(ratio) - 1): near the ratio's log for a small move, and -2 at zero.
_LEAST_NOISE, _LEAST_DEPTH = 0.01, 0.27  # the latter is a fall by a quarter
# In standard deviations: a value that is away, the mean of those that are, and their evidence.
_AWAY, _DEEP, _CERTAIN, _CERTAIN_AT_END = 2.0, 3.0, 6.0, 4.0
_LEAST_STEP = 0.5  # in logs; an additive shift describes a smaller one as well
_SETTLED = 5  # after so many steady values a move is a step, and no longer open
_PATIENCE = 24  # a recovery that is not complete after so many values has found a new level
_LONGEST = 1_000  # values in an episode, which keeps the search linear


@leaf
def _middle(values: Floats, start: int, stop: int, scratch: Floats) -> float:
    """Return the median of the part of `values[start:stop]` that exists."""
    start, stop = max(start, 0), min(stop, len(values))
    for i in range(start, stop):
        scratch[i - start] = values[i]
    return median(scratch[: stop - start])


@leaf
def _adjust(y: Floats, season: int, work: Floats, rows: Ints) -> int:
    """Fill the index, and list the telling rows and their adjusted values. Return their number."""
    adjusted, level, index, scratch = work[ADJUSTED], work[LEVEL], work[INDEX], work[SCRATCH]
    n, total, known, count = len(y), 0.0, 0, 0
    for t in range(n):  # The first level is the mean of a whole season around each row.
        if y[t] == y[t]:
            total, known = total + y[t], known + 1
        if t >= season and y[t - season] == y[t - season]:
            total, known = total - y[t - season], known - 1
        level[max(t - season // 2, 0)] = total / max(known, 1)
    for t in range(n):
        level[t] = level[min(max(t, (season - 1) // 2), n - 1 - season // 2)]

    for left in range(2 if season > 1 else 0, -1, -1):
        for phase in range(season):
            used = 0
            for t in range(phase, n if season > 1 else 0, season):
                if y[t] == y[t] and level[t] > 0.0:
                    scratch[used] = y[t] / level[t]
                    used += 1
            scratch[used] = 1.0  # It settles a tie between two middle values.
            index[phase] = median(scratch[: used + 1 - used % 2])
        count = 0
        for t in range(n):
            if y[t] == y[t] and index[t % season] > _QUIET:
                rows[count], adjusted[count] = t, max(y[t], 0.0) / index[t % season]
                count += 1
        # That mean blurs a sudden move into the index. A median of adjusted values does not.
        for i in range(count if left else 0):
            level[rows[i]] = _middle(adjusted[:count], i - _SPAN // 2, i + _SPAN // 2 + 1, scratch)
    return count


@leaf
def _depth(value: float, level: float, rise: bool) -> float:
    """Return how far a value is from the level, in the direction of a rise or of a fall."""
    return 2.0 - 2.0 * sqrt(level / value if rise else value / level)


@leaf
def _follow(
    values: Floats, start: int, level: float, rise: bool, noise: float
) -> tuple[int, float, bool]:
    """Return where an episode ends, its mean depth, and whether it is past its worst."""
    n, total, deepest, last_deep, until_deep = len(values), 0.0, 0.0, start, 0.0
    stop = min(n, start + _LONGEST)
    for i in range(start, stop):
        depth = _depth(values[i], level, rise)
        following = _depth(values[min(i + 1, n - 1)], level, rise)
        if max(depth, following) < _AWAY * noise:
            return i, total / (i - start), True
        total += depth
        deepest = max(deepest, min(depth, following))
        if 2.0 * depth > deepest:
            last_deep, until_deep = i, total
        elif i - last_deep >= _PATIENCE:
            return last_deep + 1, until_deep / (last_deep + 1 - start), True
    return n, total / (stop - start), last_deep < stop - 1


@leaf
def _step(values: Floats, start: int, level: float, noise: float, scratch: Floats) -> float:
    """Return the log of the ratio by which the values step at once and for good, or else 0."""
    after = _middle(values, start, start + _SPAN, scratch)
    size = log(after / level) if after > 0.0 else 0.0
    if abs(size) < max(_LEAST_STEP, _CERTAIN * noise) or start + _SETTLED > len(values):
        return 0.0
    for i in range(start - 2, start + _SETTLED):
        if not 3.0 * abs(log(values[i] / (level if i < start else after))) < abs(size):
            return 0.0
    return size


@leaf
def _scan(y: Floats, season: int, work: Floats, rows: Ints, usual: Floats, steps: Floats) -> None:
    n = _adjust(y, season, work, rows)
    values, index, scratch, used = work[ADJUSTED, :n], work[INDEX], work[SCRATCH], 0
    for i in range(_SETTLED, n):
        level = _middle(values, i - _SPAN, i, scratch)
        if level > 0.0:
            work[LEVEL, used] = abs(_depth(values[i], level, False))
            used += 1
    if used < _SPAN:
        return
    # The index was fitted to these values, which flatters them when there are few cycles.
    flattery = len(y) / (len(y) - season + 1)
    noise = max(MAD_TO_SD * median(work[LEVEL, :used]) * flattery, _LEAST_NOISE)
    least, start, since = max(_DEEP * noise, _LEAST_DEPTH), _SETTLED - 1, 0
    while start + 1 < n:
        start += 1
        level = _middle(values, max(start - _SPAN, since), max(start, since + _SETTLED), scratch)
        rise = values[start] > level
        first = _depth(values[start], level, rise)
        second = _depth(values[min(start + 1, n - 1)], level, rise)
        if not (level > 0.0 and min(first, second) > _AWAY * noise and first + second > 2 * least):
            continue
        stop, depth, easing = _follow(values, start, level, rise, noise)
        length, shut = stop - start, depth > 1.5
        if (stop == n and not easing) or (2 * length > n and not shut):
            size = _step(values, start, level, noise, scratch)
            if size != 0.0:
                steps[rows[start]], since = size, start
                start += _SETTLED
                continue
            if (length >= _SETTLED and values[n - 1] > 0.0) or (not shut and 2 * length > n):
                continue
        certain = _CERTAIN_AT_END if start == n - 1 else _CERTAIN
        if rise or depth < least or depth * sqrt(length) < certain * noise:
            continue
        # The usual level runs straight to that after the episode, as far as this is known.
        after, seen = level, min(n - stop, _SPAN)
        if seen:
            after += (_middle(values, stop, stop + _SPAN, scratch) - level) * seen / (seen + 1)
        begin, end = rows[start], rows[stop] if stop < n else len(y)
        for t in range(begin, end):
            usual[t] = (level + (after - level) * (t - begin) / (end - begin)) * index[t % season]
        for i in range(start, stop):
            values[i] = usual[rows[i]] / index[rows[i] % season]
        start = stop


@kernel
def find_episodes(
    y: Floats, offsets: Ints, seasons: Ints, work: Floats, rows: Ints, out: Floats
) -> None:
    """Write to `out[USUAL]` what each interrupted row would have been, and steps to `out[STEP]`.

    A window with a season of 0 is skipped. `work` is (4, longest window + 1), `rows` as long.
    """
    for window in range(len(seasons)):
        start, stop = offsets[window], offsets[window + 1]
        if seasons[window]:
            usual, steps = out[USUAL, start:stop], out[STEP, start:stop]
            _scan(y[start:stop], seasons[window], work, rows, usual, steps)
