"""Roots of the short polynomials 1 + sign * (c[0] z + c[1] z^2 + ...) of an ARIMA model."""

import math

from steadycast.arrays import Floats
from steadycast.kernels.compiler import leaf

_ROOT_ROUNDS = 200
_ROOT_TOLERANCE = 1e-26  # on the squared corrections


@leaf
def roots_beyond(c: Floats, sign: float, radius: float, scratch: Floats) -> bool:
    """Tell whether every root lies outside `radius`, by the Schur-Cohn test."""
    power = sign
    for i in range(len(c)):
        power *= radius
        scratch[i + 1] = c[i] * power
    for k in range(len(c), 0, -1):
        partial = scratch[k]
        if not abs(partial) < 1.0:
            return False
        for i in range(1, k // 2 + 1):
            low, high = scratch[i], scratch[k - i]
            scratch[i] = (low - partial * high) / (1.0 - partial * partial)
            scratch[k - i] = (high - partial * low) / (1.0 - partial * partial)
    return True


@leaf
def make_invertible(c: Floats, scratch: Floats) -> None:
    """Reflect the roots of an MA polynomial that lie inside the unit circle.

    The process keeps its autocorrelations. The inverse roots, a + bi, are found by the
    Durand-Kerner iteration. `scratch` has four rows.
    """
    q = len(c)
    a, b, real, imaginary = scratch[0], scratch[1], scratch[2], scratch[3]
    for i in range(q):
        a[i], b[i] = 0.9 * math.cos(0.4 + 6.0 * i / q), 0.9 * math.sin(0.4 + 6.0 * i / q)
    for _ in range(_ROOT_ROUNDS):
        moved = 0.0
        for i in range(q):
            top_a, top_b, low_a, low_b = 1.0, 0.0, 1.0, 0.0
            for j in range(q):
                top_a, top_b = top_a * a[i] - top_b * b[i] + c[j], top_a * b[i] + top_b * a[i]
                if j != i:
                    gap_a, gap_b = a[i] - a[j], b[i] - b[j]
                    low_a, low_b = low_a * gap_a - low_b * gap_b, low_a * gap_b + low_b * gap_a
            size = low_a * low_a + low_b * low_b
            a[i] -= (top_a * low_a + top_b * low_b) / size
            b[i] -= (top_b * low_a - top_a * low_b) / size
            moved += (top_a * top_a + top_b * top_b) / size
        if moved < _ROOT_TOLERANCE:
            break
    real[0], imaginary[0] = 1.0, 0.0
    for i in range(q):
        size = max(1.0, a[i] * a[i] + b[i] * b[i])
        real[i + 1] = imaginary[i + 1] = 0.0
        for j in range(i + 1, 0, -1):
            real[j] -= (a[i] * real[j - 1] - b[i] * imaginary[j - 1]) / size
            imaginary[j] -= (a[i] * imaginary[j - 1] + b[i] * real[j - 1]) / size
    for i in range(q):
        c[i] = real[i + 1]
