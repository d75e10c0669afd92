"""Find the stretches in which an amount is a multiple or a fraction of its usual self.

Each value is divided by a robust seasonal index and compared with the median of the values just
before it. A sharp move away from that level opens an episode. It is an interruption if the values
come back, a step if they settle elsewhere, and still open if the window ends first.
"""

from math import inf, log, sqrt

from steadycast.arrays import Floats, Floats2D, Ints
from steadycast.kernels.compiler import int64, kernel, leaf
from steadycast.kernels.lanes import lane
from steadycast.kernels.selection import MAD_TO_SD, in_order, median

USUAL, STEP, CLIMB = range(3)  # the rows of the output
ADJUSTED, LEVEL, INDEX, SCRATCH = range(4)  # the rows of the working space

_SPAN = 7  # values in a local median
_ROUNDS = 2
_QUIET = 0.2  # a point of the season below this index says nothing about the level
# Distances are 2 (sqrt(ratio) - 1): near the ratio's log for a small move, and -2 at zero.
_LEAST_NOISE, _LEAST_DEPTH = 0.01, 0.27  # the latter is a fall by a quarter
# In standard deviations: a value that is away, the mean of those that are, and their evidence.
_AWAY, _DEEP, _CERTAIN, _CERTAIN_AT_END = 2.0, 3.0, 6.0, 4.0
_EASED = 4.0  # standard deviations back from its worst
_SUDDEN = 0.7  # the share of its mean depth that an interruption reaches within three values
LEAST_STEP = 0.5  # in logs; an additive shift describes a smaller one as well
VAST = 3.0  # in logs: a step as large as a change of unit is settled a value sooner
_SETTLED = 5  # after so many steady values a move is a step, and no longer open
_PATIENCE = 24  # a recovery that is not complete after so many values has found a new level
_LONGEST = 1_000  # values other than zero in an episode, which keeps the search linear


@leaf
def _middle(values: Floats, start: int, stop: int) -> float:
    """Return the median of the part of `values[start:stop]` that exists, which is at most eight."""
    start, stop = max(start, 0), min(stop, len(values))
    return lane(in_order(values, stop - 1, int64(1), stop - start), (stop - start) // 2)


@leaf
def _moving_mean(y: Floats, width: int, out: Floats) -> None:
    """Write the mean of the `width` rows around each row, held level at the ends."""
    n, total, known = len(y), 0.0, 0
    for t in range(n):
        if y[t] == y[t]:
            total, known = total + y[t], known + 1
        if t >= width and y[t - width] == y[t - width]:
            total, known = total - y[t - width], known - 1
        out[max(t - width // 2, 0)] = total / max(known, 1)
    for t in range(n):
        out[t] = out[min(max(t, (width - 1) // 2), n - 1 - width // 2)]


@leaf
def _adjust(y: Floats, season: int, work: Floats, rows: Ints) -> int:
    """Fill the index, and list the telling rows and their adjusted values. Return their number."""
    adjusted, level, index, scratch = work[ADJUSTED], work[LEVEL], work[INDEX], work[SCRATCH]
    n, count = len(y), 0
    _moving_mean(y, season, level)
    for left in range(_ROUNDS if season > 1 else 0, -1, -1):
        for phase in range(season):
            used = 0
            for t in range(phase, n if season > 1 else 0, season):
                if y[t] == y[t] and level[t] > 0.0:
                    scratch[used] = y[t] / level[t]
                    used += 1
            scratch[used] = 1.0  # It settles a tie between two middle values.
            index[phase] = median(scratch[: used + 1 - used % 2])
        count = phase = 0
        for t in range(n):
            if y[t] == y[t] and index[phase] > _QUIET:
                rows[count], adjusted[count] = t, max(y[t], 0.0) / index[phase]
                count += 1
            phase = phase + 1 if phase + 1 < season else 0
        # That mean blurs a sudden move into the index. A median of adjusted values does not.
        for i in range(count if left else 0):
            level[rows[i]] = _middle(adjusted[:count], i - _SPAN // 2, i + _SPAN // 2 + 1)
    return count


@leaf
def _depth(value: float, level: float, rise: bool) -> float:
    """Return how far a value is from the level, in the direction of a rise or of a fall."""
    return 2.0 - 2.0 * sqrt(level / value if rise else value / level)


@leaf
def _follow(
    values: Floats, start: int, level: float, rise: bool, noise: float
) -> tuple[int, float, bool]:
    """Return where an episode ends, its mean depth, and whether it has ever eased."""
    n, total, deepest, last_deep, until_deep = len(values), 0.0, 0.0, start, 0.0
    eased, left = False, _LONGEST
    for i in range(start, n):
        left -= values[i] > 0.0
        if left == 0:
            return n, total / (i - start), False
        depth = _depth(values[i], level, rise)
        following = _depth(values[min(i + 1, n - 1)], level, rise)
        if max(depth, following) < _AWAY * noise:
            return i, total / (i - start), True
        total += depth
        deepest = max(deepest, min(depth, following))
        eased |= max(depth, following) < min(deepest / 2, deepest - _EASED * noise)
        if 2.0 * depth > deepest:
            last_deep, until_deep = i, total
        elif i - last_deep >= _PATIENCE:
            return last_deep + 1, until_deep / (last_deep + 1 - start), True
    return n, total / (n - start), eased


@leaf
def _step(values: Floats, start: int, level: float, noise: float) -> float:
    """Return the log of the ratio by which the values step at once and for good, or else 0."""
    after = _middle(values, start, start + _SPAN)
    size = log(after / level) if after > 0.0 else 0.0
    stop = start + _SETTLED - (abs(size) > VAST)
    if abs(size) < max(LEAST_STEP, _CERTAIN * noise) or stop > len(values):
        return 0.0
    for i in range(start - 2, stop):
        if not 3.0 * abs(log(values[i] / (level if i < start else after))) < abs(size):
            return 0.0
    return size


@leaf
def _noise(values: Floats, work: Floats) -> float:
    """Return the usual distance of a value from the level before it."""
    used = 0
    for i in range(_SETTLED, len(values)):
        level = _middle(values, i - _SPAN, i)
        if level > 0.0:
            work[LEVEL, used] = abs(_depth(values[i], level, False))
            used += 1
    return MAD_TO_SD * median(work[LEVEL, :used]) if used >= _SPAN else inf


@leaf
def _swing(values: Floats, start: int, span: int) -> float:
    """Return the root mean square of how far the values before `start` went in a span."""
    squares, first = 0.0, max(span, start - _LONGEST)
    for i in range(first, start):
        if values[i] + values[i - span] > 0.0:
            squares += _depth(values[i], values[i - span], values[i] > values[i - span]) ** 2
    return sqrt(squares / (start - first))


@leaf
def _scan(y: Floats, season: int, work: Floats, rows: Ints, out: Floats) -> None:
    """Find one window's episodes. `start` and `stop` count its telling values, not its rows."""
    n = _adjust(y, season, work, rows)
    values, index = work[ADJUSTED, :n], work[INDEX, :season]
    # The index was fitted to these values, which flatters them when there are few cycles.
    noise = max(_noise(values, work) * sqrt(len(y) / (len(y) - season + 1)), _LEAST_NOISE)
    least, start, since = max(_DEEP * noise, _LEAST_DEPTH), _SETTLED - 1, 0
    while start + 1 < n:
        start += 1
        level = _middle(values, max(start - _SPAN, since), max(start, since + _SETTLED))
        rise = values[start] > level
        first = _depth(values[start], level, rise)
        second = _depth(values[min(start + 1, n - 1)], level, rise)
        lone = first > 1.0 and second < first / 4  # That depth is a ratio of 4.
        away = lone or min(first, second) > _AWAY * noise
        if not (level > 0.0 and away and first + second > 2 * least):
            continue
        stop, depth, eased = _follow(values[: start + 1 if lone else n], start, level, rise, noise)
        length, shut = stop - start, values[stop - 1] == 0.0 or values[(start + stop) // 2] == 0.0
        lasting = (length >= _SETTLED and not eased) or 2 * length > n
        size = _step(values, start, level, noise) if lasting or stop == n else 0.0
        if size != 0.0 and not shut and (lasting or not eased):
            out[STEP, rows[start]], since = size, start
            start += _SETTLED
            continue
        onward = _depth(values[n - 1], values[min(start + 1, n - 1)], rise)
        climbing = onward > least or (3 <= length <= _SETTLED and onward > _AWAY * noise)
        if rise and stop == n and 2 * length <= n and climbing:
            for t in range(rows[start], len(y)):
                out[CLIMB, t] = 1.0
            return
        certain = _CERTAIN_AT_END if start == n - 1 else _CERTAIN
        third = _depth(values[min(start + 2, n - 1)], level, rise)
        already = max(_depth(values[start - 1], level, rise), 0.0)
        sudden = max(first, second, third) - already > _SUDDEN * depth
        if not sudden or depth < least or depth * sqrt(length) < certain * noise:
            continue
        # A series that wanders, as a rate does, has gone about as far in as long before.
        wanders = not shut and depth < _DEEP * _swing(values, start, min(length, start // 2))
        if wanders or (lasting and not shut) or (rise and stop == n):
            continue
        # The level after the episode is believed as far as values show it, and it runs straight.
        seen, begin, end = min(n - stop, _SPAN), rows[start], rows[stop] if stop < n else len(y)
        after = min(_middle(values, stop, stop + _SPAN), 2 * level) if seen else level
        slope = (after - level) * seen / (seen + 1) / (end - begin)
        for t in range(begin, end):
            out[USUAL, t] = (level + slope * (t - begin)) * index[t % season]
        for i in range(start, stop):
            values[i] = out[USUAL, rows[i]] / index[rows[i] % season]
        start = stop


@kernel
def find_episodes(
    y: Floats, offsets: Ints, seasons: Ints, work: Floats2D, rows: Ints, out: Floats2D
) -> None:
    """Write to `out[USUAL]` what each interrupted row would have been, and steps to `out[STEP]`.

    `out[CLIMB]` marks the rows of a rise that is still going on. A window with a season of 0
    is skipped. `work` is (4, longest window + 1), `rows` as long.
    """
    for window in range(len(seasons)):
        start, stop = offsets[window], offsets[window + 1]
        if seasons[window]:
            _scan(y[start:stop], seasons[window], work, rows, out[:, start:stop])
