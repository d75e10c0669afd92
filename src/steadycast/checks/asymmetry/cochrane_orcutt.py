"""Regression with AR errors, by the rounds of Cochrane and Orcutt (1949), for many series.

The rounds run on the rows of each series' QR factor R. These few rows have the same sums of
squares and products as the observations, so a round costs the same however long the series is.
`rows` is always (lag, variable, series, row), with the response as the last variable.
"""

import numpy as np

from steadycast.arrays import Floats, Ints, run_sums
from steadycast.checks.regression import coefficients, factorise

_ROUNDS = 4


def condense(variables: Floats, offsets: Ints, fixed: int) -> tuple[Floats, Floats]:
    """Return R as (variable, series, row) and the number of observations behind it.

    The first `fixed` variables are taken out of the others, and are not returned.
    """
    triangles, used = factorise(variables, offsets)
    rows = np.ascontiguousarray(triangles[:, fixed:, fixed:].transpose(2, 0, 1))
    return rows, run_sums(used, offsets)


def fit_filter(rows: Floats, order: int) -> Floats:
    """Return the filter 1, -a_1, ..., -a_order that whitens the errors, as (lag, series)."""
    taps = np.ones((1, rows.shape[2]))
    for _ in range(_ROUNDS if order else 0):
        slopes = coefficients(filtered_triangles(rows, taps)).T
        u = rows[: order + 1, -1] - (rows[: order + 1, :-1] * slopes[:, :, None]).sum(axis=1)
        ar = coefficients(_triangles(np.concatenate([u[1:], u[:1]]))).T
        taps = np.concatenate([taps[:1], -ar])
    return taps


def filtered_triangles(rows: Floats, taps: Floats) -> Floats:
    """Filter every variable and factorise. The square of the last entry is the SSE."""
    return _triangles((rows[: len(taps)] * taps[:, None, :, None]).sum(axis=0))


def _triangles(variables: Floats) -> Floats:
    k, series, rows = variables.shape
    flat = np.ascontiguousarray(variables).reshape(k, -1)
    return factorise(flat, rows * np.arange(series + 1))[0]
