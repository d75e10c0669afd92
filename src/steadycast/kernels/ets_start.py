"""Classical decomposition: the seasonal indices and straight line that smoothing starts from."""

from math import isnan

from steadycast.arrays import Bools, Floats, Floats2D, Ints
from steadycast.kernels.compiler import kernel, leaf

# A gap unbalances the moving average until the season is taken out, so gaps need a few rounds.
_ROUNDS_WITH_GAPS = 6


@leaf
def _mean(running: Floats, start: int, period: int) -> float:
    stop = start + period
    return (running[0, stop] - running[0, start]) / (running[1, stop] - running[1, start])


@leaf
def _moving_average(running: Floats, t: int, n: int, period: int) -> float:
    """Average one period around `t`. At the ends, extend the line through the outer two periods."""
    start, last = t - period // 2, n - period
    if start < 0:
        outer, inner, beyond = 0, period, 0.5 * (period - 1) - t
    elif t + period // 2 >= n:
        outer, inner, beyond = last, last - period, t - last - 0.5 * (period - 1)
    else:  # An even period is centred between two spans.
        outer, inner, beyond = start, start + 1 - period % 2, -0.5 * period
    mean = _mean(running, outer, period)
    return mean + (mean - _mean(running, inner, period)) * beyond / period


@kernel
def seasonal_indices(
    y: Floats,
    begins: Ints,
    ends: Ints,
    periods: Ints,
    ratios: Bools,
    running: Floats2D,
    indices: Floats2D,
    scatter: Floats2D,
) -> None:
    """Average each phase's ratio to, or distance from, a centred moving average.

    Rows of `indices` come in neutral (1 or 0) and leave with that mean. A row of `scatter`
    receives the sum of squares within phases, and its degrees of freedom. `running` has two rows,
    each longer than any stretch. A stretch spans at least two periods.
    """
    for w in range(len(begins)):
        begin, n, period = begins[w], ends[w] - begins[w], periods[w]
        neutral = indices[w, 0]
        for _ in range(_ROUNDS_WITH_GAPS if period > 1 else 0):
            total = count = running[0, 0] = running[1, 0] = 0.0
            phase = 0
            for t in range(n):
                value = y[begin + t]
                if not isnan(value):
                    total += value / indices[w, phase] if ratios[w] else value - indices[w, phase]
                    count += 1.0
                running[0, t + 1], running[1, t + 1] = total, count
                phase = phase + 1 if phase + 1 < period else 0
            mean = within = freedom = 0.0
            for phase in range(period):
                total = squares = used = 0.0
                for t in range(phase, n, period):
                    value, centre = y[begin + t], _moving_average(running, t, n, period)
                    # Only an extended line can fall below one value's share of its average.
                    if isnan(value + centre) or (ratios[w] and period * centre < value):
                        continue
                    effect = (value - centre) / centre if ratios[w] else value - centre
                    total += effect
                    squares += effect * effect
                    used += 1.0
                indices[w, phase] = neutral + total / used if used > 0.0 else neutral
                mean += indices[w, phase] / period
                if used > 0.0:
                    within += squares - total * total / used
                    freedom += used - 1.0
            for phase in range(period):
                value = indices[w, phase]
                indices[w, phase] = value / mean if ratios[w] else value - mean
            scatter[w, 0], scatter[w, 1] = within, freedom
            if count == n:
                break


@kernel
def adjusted_lines(
    y: Floats,
    begins: Ints,
    ends: Ints,
    periods: Ints,
    ratios: Bools,
    indices: Floats2D,
    most: Ints,
    out: Floats2D,
) -> None:
    """Fit a line to the first `most` seasonally adjusted values of each stretch.

    The rows of `out` receive their mean, their mean time (the first row is at 1), and the slope.
    """
    for w in range(len(begins)):
        count = times = squares = values = products = first = 0.0
        phase = 0
        for t in range(ends[w] - begins[w]):
            value, time = y[begins[w] + t], t + 1.0
            if not isnan(value):
                value = value / indices[w, phase] if ratios[w] else value - indices[w, phase]
                if count == 0.0:
                    first = value
                count += 1.0
                times += time
                squares += time * time
                values += value - first
                products += (value - first) * time
                if count == most[w]:
                    break
            phase = phase + 1 if phase + 1 < periods[w] else 0
        out[0, w], out[1, w] = first + values / count, times / count
        out[2, w] = (products - times * values / count) / (squares - times * times / count)
