"""Small symmetric systems, solved in place in the top left corner of a larger array."""

from steadycast.arrays import Floats
from steadycast.kernels.compiler import leaf
from steadycast.kernels.lanes import LANES, across, as_lanes, splat

VAST = 1e100  # A running product goes into its sum of logarithms here, before it can overflow.
TINY = 1e-300  # keeps a divisor above zero
# A column with less than this share of its square left after the earlier ones repeats them.
_ALIASED = 1e-11


@leaf
def solve(matrix: Floats, vector: Floats, size: int) -> None:
    """Overwrite `vector` with the solution, and the lower triangle with the LDL' factors.

    An unknown whose column repeats earlier ones gets zero, in the solution and on the diagonal.
    """
    for i in range(size):
        pivot = matrix[i, i]
        for j in range(i):
            total = matrix[i, j]
            for k in range(j):
                total -= matrix[k, i] * matrix[j, k]
            matrix[j, i] = total
            matrix[i, j] = total / matrix[j, j] if matrix[j, j] > 0.0 else 0.0
            pivot -= total * matrix[i, j]
            vector[i] -= matrix[i, j] * vector[j]
        matrix[i, i] = pivot if pivot > _ALIASED * matrix[i, i] else 0.0
    for i in range(size - 1, -1, -1):
        total = vector[i] / matrix[i, i] if matrix[i, i] > 0.0 else 0.0
        for j in range(i + 1, size):
            total -= matrix[j, i] * vector[j]
        vector[i] = total


@leaf
def dot(a: Floats, b: Floats) -> float:
    """Return the sum of products, in two running sums of lanes so that they overlap in time."""
    left, right, pairs = as_lanes(a), as_lanes(b), len(a) // (2 * LANES)
    even = odd = splat(0.0)
    for i in range(pairs):
        even += left[2 * i] * right[2 * i]
        odd += left[2 * i + 1] * right[2 * i + 1]
    total = across(even + odd)
    for t in range(2 * LANES * pairs, len(a)):
        total += a[t] * b[t]
    return total


@leaf
def sum_of(values: Floats) -> float:
    """Return the sum, taken in lanes."""
    rows, sums, total = as_lanes(values), splat(0.0), 0.0
    for i in range(len(values) // LANES):
        sums += rows[i]
    for t in range(len(values) // LANES * LANES, len(values)):
        total += values[t]
    return total + across(sums)
