"""Autoregressions of high order by Burg's recursion, which are always stationary."""

from steadycast.arrays import Floats, Floats2D, Ints
from steadycast.kernels.compiler import kernel
from steadycast.kernels.linalg import dot


@kernel
def burg(y: Floats, offsets: Ints, orders: Ints, work: Floats2D, polynomials: Floats2D) -> None:
    """Write 1 - ar1 B - ... for each window, whose values have no gaps and a mean of zero.

    `polynomials` comes in as zeros, and `work` is (2, rows).
    """
    for window in range(len(orders)):
        values, a = y[offsets[window] : offsets[window + 1]], polynomials[window]
        n, a[0] = len(values), 1.0
        for t in range(n):
            work[0, t] = work[1, t] = values[t]
        for order in range(1, orders[window] + 1):
            forward, backward = work[0, order:n], work[1, : n - order]
            energy = dot(forward, forward) + dot(backward, backward)
            reflection = -2.0 * dot(forward, backward) / energy if energy > 0.0 else 0.0
            for t in range(n - order):
                ahead, behind = forward[t], backward[t]
                forward[t], backward[t] = ahead + reflection * behind, behind + reflection * ahead
            for i in range(order // 2 + 1):
                low, high = a[i], a[order - i]
                a[i], a[order - i] = low + reflection * high, high + reflection * low
