"""Series with known truth, made without steadycast."""

import numpy as np
import polars as pl
from scipy.signal import lfilter

AR4 = np.array([0.7, -0.2, 0.5, -0.8])
AIRLINE_MA = np.convolve([1, -0.4], np.r_[1, np.zeros(11), -0.6])[1:]


def arima(rng, n, ar=(), ma=(), d=0, season=0, drift=0.0):
    """Simulate with unit innovations; `season` adds one seasonal difference at that lag."""
    y = lfilter(np.r_[1, ma], np.r_[1, -np.array(ar, float)], rng.normal(size=n + 300))[300:]
    y += drift
    for _ in range(d):
        y = y.cumsum()
    return lfilter([1], np.r_[1, np.zeros(season - 1), -1], y) if season else y


def with_shocks(rng, y):
    """Add 8 standard deviations, of either sign, to 1% of the points."""
    at = rng.choice(len(y), len(y) // 100, replace=False)
    shocked = y.copy()
    shocked[at] += 8 * y.std() * rng.choice([-1, 1], len(at))
    return shocked


def seasonal_sales(rng, n=96):
    t = np.arange(n)
    return 200 + 0.5 * t + 20 * np.sin(2 * np.pi * t / 12) + 3 * arima(rng, n, ar=[0.5])


def frame(series):
    return pl.DataFrame(
        {
            "unique_id": np.repeat(np.arange(len(series)), [len(y) for y in series]),
            "ds": np.concatenate([np.arange(len(y)) for y in series]),
            "y": np.concatenate(series),
        }
    )


def coverage(table, actual, level=95):
    actual = np.ravel(actual)
    low, high = table[f"lo_{level}"].to_numpy(), table[f"hi_{level}"].to_numpy()
    return np.mean((low <= actual) & (actual <= high))
