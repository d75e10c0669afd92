"""Roots of the short polynomials 1 + sign * (c[0] z + c[1] z^2 + ...) of an ARIMA model."""

import math

from steadycast.arrays import Floats
from steadycast.kernels.compiler import leaf

_START = 0.9  # the modulus of the first guesses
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
        angle = 0.4 + 6.0 * i / q
        a[i], b[i] = _START * math.cos(angle), _START * math.sin(angle)
    for _ in range(_ROOT_ROUNDS):
        moved = 0.0
        for i in range(q):
            root, top, low = complex(a[i], b[i]), 1 + 0j, 1 + 0j
            for j in range(q):
                top = top * root + c[j]
                if j != i:
                    low *= root - complex(a[j], b[j])
            step, size = top * complex(low.real, -low.imag), low.real**2 + low.imag**2
            a[i] -= step.real / size
            b[i] -= step.imag / size
            moved += (top.real**2 + top.imag**2) / size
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
