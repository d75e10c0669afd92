"""Lag polynomials applied to runs of values."""

from steadycast.arrays import Floats, Floats2D, Floats3D, Ints, Ints2D
from steadycast.kernels.compiler import kernel


@kernel
def divide(values: Floats, offsets: Ints, polynomials: Floats2D) -> None:
    """Filter run `i` in place by 1 / polynomials[i](B), from rest. Each polynomial starts at 1."""
    for run in range(len(polynomials)):
        start = offsets[run]
        for t in range(start, offsets[run + 1]):
            total = values[t]
            for lag in range(min(polynomials.shape[1] - 1, t - start), 0, -1):
                total -= polynomials[run, lag] * values[t - lag]
            values[t] = total


@kernel
def add_products(a: Floats2D, b: Floats2D, strides: Ints, out: Floats2D) -> None:
    """Add a(B) b(B^stride) to `out`, row by row."""
    for row in range(len(out)):
        source = a[row]
        for power in range(b.shape[1]):
            weight, target = b[row, power], out[row, power * strides[row] :]
            for t in range(len(source) if weight else 0):
                target[t] += weight * source[t]


@kernel
def undo_news(
    y: Floats, predicted: Floats, offsets: Ints, psi: Floats2D, origins: Ints2D, out: Floats3D
) -> None:
    """Write each value after an origin, less the response to the innovations since that origin.

    `out` is (windows, origins, steps). It is left alone beyond a window's end, and at origins
    before its first prediction.
    """
    for window in range(len(out)):
        first, stop = offsets[window], offsets[window + 1]
        while first < stop and predicted[first] != predicted[first]:
            first += 1
        for i in range(origins.shape[1]):
            start = offsets[window] + origins[window, i]
            past = out[window, i, : max(stop - start, 0) if start >= first else 0]
            for step in range(len(past)):
                past[step] = y[start + step]
            for step in range(len(past)):
                news, later = y[start + step] - predicted[start + step], past[step:]
                for lag in range(len(later) if news == news else 0):
                    later[lag] -= news * psi[window, lag]
