"""Data for the Dask and Spark tests, and the comparison with local results."""

import warnings

import numpy as np
import pandas as pd

import steadycast as sc

ROWS, HORIZON = 48, 3
NAMES = {"id": "store", "time": "month", "target": "sales"}
# Each job with settings that keep it quick.
JOBS = {
    "forecast": {"horizon": HORIZON, "level": (50, 97.5)},
    "fit": {"model": sc.AutoETS()},
    "backtest": {"horizon": 2, "step": 6, "models": [sc.AutoARIMA(), sc.Signal("price")]},
    "stability": {"step": 6},
    "stress": {"repeats": 2},
    "asymmetry": {"driver": "price", "lags": 1},
    "complexity": {"repeats": 4},
    "explain": {"horizon": HORIZON},
    "audit": {"horizon": HORIZON, "driver": "price"},
}


def stores(count=6, short=("s2",)):
    """Return monthly series in random row order, and the future of their regressor."""
    rng, n = np.random.default_rng(0), ROWS + HORIZON
    price = rng.normal(size=(count, n)).cumsum(axis=1)
    season = 8 * np.sin(np.arange(n) * np.pi / 6)
    frame = pd.DataFrame(
        {
            "store": np.repeat([f"s{i}" for i in range(count)], n),
            "month": np.tile(pd.date_range("2020-01-01", periods=n, freq="MS", unit="us"), count),
            "sales": (100 + season - 3 * price + rng.normal(size=(count, n))).ravel(),
            "price": price.ravel(),
        }
    )
    row = np.tile(np.arange(n), count)
    past = frame[(row < ROWS) & (~frame["store"].isin(short) | (row == ROWS - 1))]
    future = frame[row >= ROWS].drop(columns="sales")
    return past.sample(frac=1, random_state=0).reset_index(drop=True), future


def local(job, data, **arguments):
    """Return the main table of a job that is run in this process."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        result = getattr(sc, job)(data, **arguments)
    return result if job == "forecast" else result.panel.export(result.table())


def assert_same(found, expected, ids=("store",)):
    """Require the same columns, rows and bits. Series may come in any order."""
    assert list(found.columns) == list(expected.columns)

    def plain(frame):
        frame = frame.astype(object).where(frame.notna(), None)
        return frame.sort_values(list(ids), kind="stable").to_numpy().tolist()

    assert plain(found) == plain(expected)
