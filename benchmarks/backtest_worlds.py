"""Simulated panels in which the truth about a backtest is known."""

import numpy as np
import polars as pl

import steadycast as sc

DRIFT = 0.3


def panel(y, **columns):
    """Make a long frame of the rows of `y`."""
    series, times = np.indices(y.shape).reshape(2, -1)
    named = {name: values.ravel() for name, values in {"y": y, **columns}.items()}
    return pl.DataFrame({"unique_id": series, "ds": times, **named})


def drifting_walks(series, rows, seed=0):
    """Random walks that rise on 62% of their steps, beside a signal that knows nothing of them.

    The signal drifts too, so most of its calls are right.
    """
    y, signal = np.random.default_rng(seed).normal(DRIFT, 1, (2, series, rows)).cumsum(axis=2)
    return panel(y, signal=signal)


def as_good_as_naive():
    """On those walks, twice the true drift errs as much as no drift does, at every step."""
    return sc.ARIMA(order=(0, 1, 0), constant=True, fixed={"drift": 2 * DRIFT})


def led_by_signal(series, rows, seed=0):
    """Walks that follow the signal's last change, which calls 85% of their moves."""
    moves, noise = np.random.default_rng(seed).normal(size=(2, series, rows))
    changes = np.roll(moves, 1, axis=1) + 0.5 * noise
    return panel(500 + changes.cumsum(axis=1), signal=1000 + 30 * moves.cumsum(axis=1))


def rejected(scores, column):
    """Return the share of tests that reject at 5%; a null does not reject."""
    return (scores[column] < 0.05).fill_null(False).mean()
