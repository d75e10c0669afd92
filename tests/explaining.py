"""What the tests of explanations share."""

import numpy as np
from numpy.testing import assert_allclose
from scipy.signal import lfilter

PARTS = ["trend", "seasonal", "transitory", "irregular", "base", "regressors"]


def values(table, name):
    return table[name].fill_null(0.0).to_numpy()


def assert_adds_up(table):
    whole = "forecast" if "forecast" in table.columns else "actual"
    table = table.drop_nulls(whole)
    names = [*PARTS, "shocks", "other"]
    total = sum(values(table, name) for name in names if name in table.columns)
    scale = np.abs(values(table, whole)).max(initial=0)
    assert_allclose(total, table[whole], rtol=1e-8, atol=1e-11 * scale)


def seasonal_series(n=120, season=12, seed=0, noise=1.0):
    """Return a series, with its true trend and season."""
    generator, t = np.random.default_rng(seed), np.arange(n)
    trend = 100 + 20 * t / n + 0.1 * generator.normal(size=n).cumsum()
    wave = 10 * np.sin(2 * np.pi * t / season) + 3 * np.cos(4 * np.pi * t / season)
    return trend + wave + noise * generator.normal(size=n), trend, wave


def arma_series(ar, ma=(1.0,), n=200, seed=0):
    """Simulate from whole polynomials in rising powers."""
    return lfilter(ma, ar, np.random.default_rng(seed).normal(size=n))
