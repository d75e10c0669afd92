"""The median, for kernels."""

from steadycast.arrays import Floats
from steadycast.kernels.compiler import leaf

MAD_TO_SD = 1.4826


@leaf
def median(values: Floats) -> float:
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
