"""Data for the Dask and Spark tests, and the comparison with local results."""

import math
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
    "effect": {"start": "2023-07"},
    "audit": {"horizon": HORIZON, "driver": "price"},
}


def stores(count=6, short=("s2",)):
    """Return monthly series in random row order, and the future of their regressor.

    A `short` store has one stray row, and fails. At the latest date it would be a new product.
    """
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
    past = frame[(row < ROWS) & (~frame["store"].isin(short) | (row == ROWS - 4))]
    future = frame[row >= ROWS].drop(columns="sales")
    return past.sample(frac=1, random_state=0).reset_index(drop=True), future


def sales_export():
    """Return transactions, in which only one product is sold in the last weeks, up to a Tuesday."""
    rng, parts = np.random.default_rng(1), []
    for product, days in enumerate([212, 150, 120, 170, 140, 100]):
        sold = np.append(rng.integers(0, days, 60 // (product + 1)), days - 1)
        parts.append(
            pd.DataFrame(
                {
                    "store": f"s{product}",
                    "day": pd.to_datetime("2024-01-01").as_unit("us") + pd.to_timedelta(sold, "D"),
                    "units": rng.integers(1, 9, len(sold)) * 0.1,
                }
            )
        )
    return pd.concat(parts, ignore_index=True).astype({"day": "datetime64[us]"})


def as_text():
    """Return text in which only the last store shows which is the day, and which the decimals."""
    days = pd.date_range("2024-03-01", periods=20)
    cells = [(f"s{i}", day, 1200 + 7 * i + day.day**2) for i in range(7) for day in days[:12]]
    frame = pd.DataFrame(cells, columns=["store", "day", "units"])
    frame["units"] = (frame["units"] * 10 + 1).map("{:,}".format).str.replace(",", ".")
    frame = pd.concat([frame, pd.DataFrame({"store": "s9", "day": days, "units": "1.234,5"})])
    return frame.assign(day=frame["day"].dt.strftime("%d/%m/%Y")).reset_index(drop=True)


def past_forecasts(past):
    """Return a table like statsforecast's cross_validation: the last two values as forecasts."""
    rows = past.sort_values(["store", "month"])
    earlier = rows.groupby("store")[["month", "sales"]]
    table = rows[["store", "month", "sales"]].assign(
        cutoff=earlier.shift(1)["month"], mine=earlier.shift(2)["sales"]
    )
    return table.assign(
        **{"mine-lo-80": table["mine"] - 5, "mine-hi-80": table["mine"] + 5}
    ).dropna()


def local(job, data, **arguments):
    """Return the main table of a job that is run in this process."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        result = getattr(sc, job)(data, **arguments)
    return result if job == "forecast" else result.panel.export(result.table())


def assert_same(found, expected, ids=("store",)):
    """Require the same columns and rows, but for the rounding of a pool's sums, in any order."""
    assert list(found.columns) == list(expected.columns)

    def plain(frame):
        frame = frame.astype(object).where(frame.notna(), None)
        return frame.sort_values(list(ids), kind="stable").to_numpy().tolist()

    for row, wanted in zip(plain(found), plain(expected), strict=True):
        for a, b in zip(row, wanted, strict=True):
            floats = isinstance(a, float) and isinstance(b, float)
            assert a == b or (floats and math.isclose(a, b, rel_tol=1e-9, abs_tol=1e-12)), (a, b)
