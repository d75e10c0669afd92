"""Simulated series in which the regressors' and the interventions' true effects are known."""

import numpy as np
import polars as pl
from scipy.signal import lfilter

NOISES = ("Gaussian", "t(3)", "growing")
KINDS = ("AR", "airline", "random walk")
_WARM_UP = 60


def regression_panel(
    noise: str, draws: int, rows: int, seed: int = 0
) -> tuple[pl.DataFrame, dict[str, float]]:
    """Return regressions with AR(1) errors, and their true coefficients.

    Growing noise has a spread that rises fivefold, and so has the regressor `x` beside it.
    """
    generator, shape = np.random.default_rng(seed), (draws, _WARM_UP + rows)
    errors = generator.standard_t(3, shape) if noise == "t(3)" else generator.normal(size=shape)
    x, slow, idle = generator.normal(size=(3, *shape))
    if noise == "growing":
        spread = np.append(np.ones(_WARM_UP), np.linspace(1, 5, rows))
        errors, x = errors * spread, x * spread
    slow = lfilter([1], [1, -0.8], slow)
    y = 2 * x - slow + lfilter([1], [1, -0.5], errors)
    columns = {"y": y, "x": x, "slow": slow, "idle": idle}
    return _long(columns), {"x": 2.0, "slow": -1.0, "idle": 0.0, "ar1": 0.5}


def _long(columns: dict[str, np.ndarray]) -> pl.DataFrame:
    """Stack (draws, periods) arrays, without their warm-up."""
    kept = {name: values[:, _WARM_UP:] for name, values in columns.items()}
    ids, times = np.indices(kept["y"].shape)
    stacked = {"unique_id": ids, "ds": times, **kept}
    return pl.DataFrame({name: values.ravel() for name, values in stacked.items()})


def intervention_panel(
    kind: str, controls: bool, draws: int, before: int, after: int, seed: int = 0
) -> pl.DataFrame:
    """Return monthly series with no effect at all. A control drifts, and moves the series."""
    generator, shape = np.random.default_rng(seed), (draws, _WARM_UP + before + after)
    errors, times = generator.normal(size=shape), np.arange(shape[1])
    year = np.zeros(13)
    year[0] = 1.0
    if kind == "AR":
        y = 50 + lfilter([1], [1, -0.7], errors)
    elif kind == "random walk":
        y = 100 + errors.cumsum(axis=1)
    else:
        last_year = np.roll(year, 12)
        ma, ar = (
            np.convolve([1, -0.4], year - 0.6 * last_year),
            np.convolve([1, -1], year - last_year),
        )
        y = 400 + 20 * np.sin(times * np.pi / 6) + lfilter(ma, ar, errors)
    columns = {"y": y}
    if controls:
        control = lfilter([1], [1, -0.9], generator.normal(size=shape))
        columns = {"y": y + 2 * control, "control": control}
    return _long(columns)
