"""Batches and simulated series for the tests of exponential smoothing and Theta."""

import numpy as np

from steadycast.arrays import offsets_of
from steadycast.core.batch import Batch


def batch_of(series, period=1, start=0):
    count = len(series)
    offsets = offsets_of(np.array([len(y) for y in series]))
    return Batch(
        y=np.concatenate(series, dtype=float),
        offsets=offsets,
        x=np.empty((offsets[-1], 0)),
        names=(),
        seasons=np.zeros((count, 1)) + np.reshape(period, (-1, 1)),
        series=np.arange(count),
        starts=np.full(count, start),
        calendar=None,
    )


def simulate(form, n, *, paths=1, seed=0, sd=0.02, alpha=0.4, beta=0.03, gamma=0.15, phi=0.9):
    """Draw quarterly paths from a form such as ("M", "Ad", "M"), around a level of 100."""
    error, trend, season = form
    phi = phi if trend == "Ad" else 1.0
    level, slope = np.full(paths, 100.0), np.full(paths, 0.0 if trend == "N" else 1.0)
    pattern = np.array([0.2, -0.05, -0.25, 0.1])
    states = {"N": 0 * pattern, "A": 100 * pattern, "M": 1 + pattern}[season]
    states = np.tile(states, (paths, 1))
    draws = np.random.default_rng(seed).normal(scale=sd, size=(paths, n))
    y = np.empty((paths, n))
    for t in range(n):
        base, s = level + phi * slope, states[:, t % 4].copy()
        mean = base * s if season == "M" else base + s
        e = draws[:, t] * (mean if error == "M" else 100.0)
        y[:, t] = mean + e
        to_level, to_season = (e / s, e / base) if season == "M" else (e, e)
        level = base + alpha * to_level
        slope = phi * slope + beta * to_level * (trend != "N")
        states[:, t % 4] += gamma * to_season * (season != "N")
    return y


def forecast(model, y, horizon, period=1):
    batch = batch_of([y], period)
    return model.estimate(batch).project(batch, horizon).mean[0]
