"""Arithmetic on lag polynomials, one in each row, with their coefficients in rising powers."""

import numpy as np

from steadycast.arrays import Floats, Ints
from steadycast.kernels.polynomials import add_products, divide


def multiply(a: Floats, b: Floats, stride: Ints | int = 1) -> Floats:
    """Return a(B) b(B^stride)."""
    strides = np.full(len(a), stride)
    out = np.zeros((len(a), a.shape[1] + (b.shape[1] - 1) * int(strides.max())))
    add_products(np.array(a, order="C"), np.array(b, order="C"), strides, out)
    return out


def expand(numerators: Floats, denominators: Floats, steps: int) -> Floats:
    """Return the first coefficients of each N(B) / A(B). Powers run along the last axis."""
    out = np.zeros((*denominators.shape[:-1], steps))
    out[..., : numerators.shape[-1]] = numerators[..., :steps]
    rows = np.array(denominators.reshape(-1, denominators.shape[-1]), order="C")
    divide(out.reshape(-1), np.arange(len(rows) + 1) * steps, rows)
    return out


def widened(polynomials: Floats, width: int) -> Floats:
    """Return a copy with zeros added, up to at least this many coefficients."""
    out = np.zeros((len(polynomials), max(width, polynomials.shape[1])))
    out[:, : polynomials.shape[1]] = polynomials
    return out


def used_width(polynomials: Floats) -> Ints:
    """Count each row's coefficients, up to its last that is not zero."""
    return ((polynomials != 0) * np.arange(1, polynomials.shape[1] + 1)).max(axis=1, initial=0)
