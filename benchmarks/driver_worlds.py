"""Simulated series in which the regressors' and the interventions' true effects are known."""

import numpy as np
import polars as pl
from scipy.signal import lfilter

NOISES = ("Gaussian", "t(3)", "growing")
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
