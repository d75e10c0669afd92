"""Banded symmetric systems. `bands[system, i, lag]` pairs row i with row i + lag."""

import math

from steadycast.arrays import Bools, Floats2D, Floats3D, Ints
from steadycast.kernels.compiler import kernel


@kernel
def factor_bands(bands: Floats3D, sizes: Ints, definite: Bools) -> None:
    """Overwrite the first `size` rows of each band with their Cholesky factor.

    A system that is not positive definite loses its flag, and is left half done.
    """
    for system in range(len(bands)):
        band, size = bands[system], sizes[system]
        for i in range(size):
            column = band[i, : min(bands.shape[2], size - i)]
            if not column[0] > 0.0:
                definite[system] = False
                break
            pivot = math.sqrt(column[0])
            for lag in range(len(column)):
                column[lag] /= pivot
            for lag in range(1, len(column)):
                later, rest, weight = band[i + lag], column[lag:], column[lag]
                for j in range(len(rest)):
                    later[j] -= weight * rest[j]


@kernel
def solve_bands(factors: Floats3D, sizes: Ints, values: Floats2D) -> None:
    """Overwrite the first `size` entries of each row of `values` with the solution."""
    for system in range(len(factors)):
        band, size, x = factors[system], sizes[system], values[system]
        for i in range(size):
            x[i] = value = x[i] / band[i, 0]
            for lag in range(1, min(factors.shape[2], size - i)):
                x[i + lag] -= value * band[i, lag]
        for i in range(size - 1, -1, -1):
            total = x[i]
            for lag in range(min(factors.shape[2], size - i) - 1, 0, -1):
                total -= band[i, lag] * x[i + lag]
            x[i] = total / band[i, 0]
