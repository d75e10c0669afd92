"""Least squares by modified Gram-Schmidt, for many series stored end to end.

Arrays hold one variable in each row, so that every inner loop runs over adjacent values.
"""

import math

from steadycast.arrays import Bools, Floats, Floats2D, Floats3D, Ints
from steadycast.kernels.compiler import kernel
from steadycast.kernels.linalg import dot

# A variable with less than this share of its length left after the earlier ones repeats them.
_REPEATED = 1e-10
# An observation this close to full leverage is fitted exactly, and says nothing about the errors.
_FULL_LEVERAGE = 1 - 1e-9


@kernel
def orthogonalise(variables: Floats2D, offsets: Ints, used: Bools, triangles: Floats3D) -> None:
    """Factor each series' variables as QR: Q replaces them, and R fills the zeroed `triangles`.

    Observations that are not `used` count as zero. A variable that repeats earlier ones gets
    zeros in Q and in its row of R.
    """
    for s in range(len(offsets) - 1):
        start, stop = offsets[s], offsets[s + 1]
        wanted = used[start:stop]
        for j in range(len(variables)):
            v = variables[j, start:stop]
            for t in range(len(v)):
                v[t] = v[t] if wanted[t] else 0.0
            before = math.sqrt(dot(v, v))
            for i in range(j):
                q = variables[i, start:stop]
                share = triangles[s, i, j] = dot(q, v)
                for t in range(len(v)):
                    v[t] -= share * q[t]
            length = math.sqrt(dot(v, v))
            scale = 0.0
            if length > _REPEATED * before:
                triangles[s, j, j] = length
                scale = 1.0 / length
            else:  # Left in R, rounding would pass for a variable in any later fit on its rows.
                for i in range(j):
                    if abs(triangles[s, i, j]) <= _REPEATED * before:
                        triangles[s, i, j] = 0.0
            for t in range(len(v)):
                v[t] *= scale


@kernel
def back_substitute(triangles: Floats3D, values: Floats3D) -> None:
    """Solve R x = v in place for each column v of `values`, (series, regressors, columns).

    A regressor that repeats earlier ones gets zero.
    """
    for s in range(len(values)):
        for i in range(values.shape[1] - 1, -1, -1):
            row, pivot = values[s, i], triangles[s, i, i]
            for j in range(i + 1, values.shape[1]):
                weight, later = triangles[s, i, j], values[s, j]
                for c in range(len(row)):
                    row[c] -= weight * later[c]
            for c in range(len(row)):
                row[c] = row[c] / pivot if pivot else 0.0


@kernel
def hc3_middle(q: Floats2D, offsets: Ints, weights: Floats, middles: Floats3D) -> None:
    """Fill `middles` with Q' diag(e / (1 - h))^2 Q, where e is the last variable of `q`.

    The other variables are the orthogonal regressors, and h is their leverage. This overwrites
    `q`. `weights` is zeroed scratch space, with one entry for each observation.
    """
    k = len(q) - 1
    for s in range(len(offsets) - 1):
        start, stop = offsets[s], offsets[s + 1]
        e, w = q[k, start:stop], weights[start:stop]
        for j in range(k):
            v = q[j, start:stop]
            for t in range(len(v)):
                w[t] += v[t] * v[t]
        for t in range(len(w)):
            w[t] = e[t] / (1.0 - w[t]) if w[t] < _FULL_LEVERAGE else 0.0
        for j in range(k):
            v = q[j, start:stop]
            for t in range(len(v)):
                v[t] *= w[t]
            for i in range(j + 1):
                middles[s, i, j] = middles[s, j, i] = dot(q[i, start:stop], v)
