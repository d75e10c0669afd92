"""Simulated series with a known truth, for the stability, stress and complexity checks."""

import numpy as np
import polars as pl
from scipy.signal import lfilter

AR4 = (0.7, -0.2, 0.5, -0.8)
_BURN_IN = 200


def autoregression(rng, n, coefficients=(0.6,)):
    return lfilter([1], [1, *-np.array(coefficients)], rng.normal(size=n + _BURN_IN))[_BURN_IN:]


def wave(n):
    return 5 * np.sin(np.arange(n) * np.pi / 6)


def airline(rng, n):
    ma, ar = (np.convolve([1, a], [1, *[0] * 11, b]) for a, b in ((-0.4, -0.6), (-1, -1)))
    return lfilter(ma, ar, rng.normal(size=n)) + wave(n)


def walk(rng, n):
    return rng.normal(size=n).cumsum()


def shocked(rng, y):
    """Add shocks of 8 standard deviations to 1% of the values."""
    rows, out = rng.choice(len(y), max(len(y) // 100, 1), replace=False), y.copy()
    out[rows] += 8 * y.std() * rng.choice([-1, 1], len(rows))
    return out


def frame(series, regressors=()):
    """Return a long frame of these series, each with its (rows, columns) regressors x0, x1, ..."""
    columns = {
        "unique_id": np.repeat(np.arange(len(series)), [len(y) for y in series]),
        "ds": np.concatenate([np.arange(len(y)) for y in series]),
        "y": np.concatenate(series),
    }
    if len(regressors):
        columns |= {f"x{j}": column for j, column in enumerate(np.concatenate(regressors).T)}
    return pl.DataFrame(columns)


def regressions(rng, draws, n, k, slope=1.0):
    """Return a frame of honest regressions on k Gaussian columns, and the columns' names."""
    x = rng.normal(size=(draws, n, k))
    y = slope * x.sum(axis=2) + rng.normal(size=(draws, n))
    return frame(y, x), [f"x{j}" for j in range(k)]


def dredged_regressions(rng, draws, n_train, n):
    """The same for noise, with the 5 of 100 noise columns that best fit its first rows."""
    ys, xs = rng.normal(size=(draws, n)), []
    for y in ys:
        x, picked = rng.normal(size=(n, 100)), []
        for _ in range(5):
            basis = np.linalg.qr(np.column_stack([np.ones(n_train), x[:n_train, picked]]))[0]
            left = x[:n_train] - basis @ (basis.T @ x[:n_train])
            gains = (y[:n_train] @ left) ** 2 / np.maximum((left**2).sum(axis=0), 1e-9)
            picked.append(gains.argmax())
        xs.append(x[:, picked])
    return frame(ys, xs), [f"x{j}" for j in range(5)]
