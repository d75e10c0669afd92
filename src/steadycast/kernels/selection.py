"""Order statistics, for kernels. None compares by a branch, which could not be predicted."""

from math import inf, pi, sqrt
from typing import Any

from steadycast.arrays import Floats
from steadycast.kernels.compiler import leaf
from steadycast.kernels.lanes import inserted, splat

# For the median and the mean of Gaussian errors' sizes.
MAD_TO_SD, MEAN_TO_SD = 1.4826, sqrt(pi / 2)


@leaf
def in_order(values: Floats, last: int, lag: int, count: int) -> Any:
    """Return, in rising lanes, up to eight values that end at `last` and lie `lag` apart."""
    ordered = splat(inf)
    for i in range(count):
        ordered = inserted(ordered, values[last - i * lag])
    return ordered


@leaf
def median(values: Floats) -> float:
    """Return the upper median by quickselect, which reorders the values."""
    middle, pivot, stuck = len(values) // 2, inf, False
    while True:
        pivot, below = pivot if stuck else values[middle], 0
        for i in range(len(values)):
            value = values[i]
            values[i], values[below] = values[below], value
            # A pivot that was the least value takes its equals along in a second pass.
            below += not value > pivot if stuck else value < pivot
        if middle >= below:
            values, middle, stuck = values[below:], middle - below, below == 0
        elif stuck:
            return pivot
        else:
            values = values[:below]
