"""Write the example files again: `python examples/make.py`. Needs statsmodels and pandas."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from statsmodels import datasets

FOLDER = Path(__file__).parent


def autoregression(rng: np.random.Generator, n: int, ar1: float, sd: float) -> np.ndarray:
    return lfilter([1.0], [1.0, -ar1], rng.normal(0, sd, n))


def co2() -> pd.DataFrame:
    weekly = datasets.co2.load_pandas().data["co2"]
    monthly = weekly.resample("MS").mean()["1965":]  # earlier years have gaps
    return monthly.round(2).rename_axis("month").reset_index()


def nile() -> pd.DataFrame:
    return datasets.nile.load_pandas().data.astype(int)


def sales_and_plan() -> tuple[pd.DataFrame, pd.DataFrame]:
    rng = np.random.default_rng(1)
    n = 132
    t = np.arange(n)
    price = (10 + autoregression(rng, n, 0.6, 0.6)).round(2)
    promo = (rng.random(n) < 0.25).astype(int)
    season = 60 * np.sin(2 * np.pi * (t - 3) / 12) + 70 * (t % 12 == 11)
    sales = 800 + 1.5 * t + season - 25 * price + 80 * promo + autoregression(rng, n, 0.5, 12)
    months = pd.date_range("2015-01", periods=n, freq="MS")
    table = pd.DataFrame({"month": months, "sales": sales.round(1), "price": price, "promo": promo})
    return table[:120], table[120:].drop(columns="sales")


def stores() -> pd.DataFrame:
    rng = np.random.default_rng(2)
    shapes = {
        "east": (96, 220, 0.4),
        "north": (96, 400, 1.2),
        "south": (84, 650, -0.6),
        "west": (60, 150, 1.5),
    }
    tables = []
    for store, (n, level, slope) in shapes.items():
        months = pd.date_range(end="2024-12", periods=n, freq="MS")
        season = 1 + 0.15 * np.sin(2 * np.pi * months.month / 12 + rng.uniform(0, 2))
        sales = (level + slope * np.arange(n)) * season * np.exp(autoregression(rng, n, 0.6, 0.025))
        tables.append(pd.DataFrame({"store": store, "month": months, "sales": np.round(sales, 1)}))
    return pd.concat(tables)


def coin() -> pd.DataFrame:
    rng = np.random.default_rng(3)
    n = 730
    buzz = autoregression(rng, n, 0.8, 0.15)
    yesterdays_change = np.r_[0, 0, np.diff(buzz)[:-1]]
    returns = 0.05 * yesterdays_change + rng.normal(0, 0.02, n)
    return pd.DataFrame(
        {
            "date": pd.date_range("2023-01-01", periods=n),
            "price": (100 * np.exp(np.cumsum(returns))).round(2),
            "tweets": (5000 * np.exp(buzz)).round().astype(int),
        }
    )


def fuel() -> pd.DataFrame:
    rng = np.random.default_rng(4)
    n = 416
    crude = (90 + autoregression(rng, n, 0.98, 2.5)).round(2)
    change = np.diff(crude, prepend=crude[0])
    rises = np.convolve(np.maximum(change, 0), [0.7, 0.2, 0.1, 0.0])[:n]
    falls = np.convolve(np.minimum(change, 0), [0.1, 0.2, 0.3, 0.4])[:n]
    petrol = 160 + np.cumsum(rises + falls + rng.normal(0, 0.4, n))
    weeks = pd.date_range("2017-01-02", periods=n, freq="W-MON")
    return pd.DataFrame({"week": weeks, "petrol": petrol.round(2), "crude": crude})


def scenarios(plan: pd.DataFrame) -> pd.DataFrame:
    plans = {
        "planned": plan,
        "price rise": plan.assign(price=(plan["price"] * 1.2).round(2)),
        "no promotions": plan.assign(promo=0),
    }
    return pd.concat(plans, names=["scenario"]).reset_index("scenario")


def orders() -> pd.DataFrame:
    rng = np.random.default_rng(5)
    days = pd.bdate_range("2022-01-03", "2024-10-15")
    summer = np.cos(2 * np.pi * (days.dayofyear.to_numpy() - 200) / 365.25)
    market = np.exp(autoregression(rng, len(days), 0.98, 0.02))
    # Orders a day, the swing towards summer, the usual size of an order, and the launch.
    products = {
        ("garden", "hose"): (0.6, 0.6, 6, "2022"),
        ("garden", "mower"): (0.04, 0.6, 1, "2022"),
        ("garden", "rake"): (0.4, 0.3, 4, "2022"),
        ("kitchen", "kettle"): (0.7, -0.3, 5, "2022"),
        ("kitchen", "mixer"): (0.03, 0.0, 1, "2022"),
        ("kitchen", "toaster"): (0.5, -0.2, 3, "2024-03"),
    }
    tables = []
    for (category, product), (rate, swing, size, launch) in products.items():
        for region, share in (("north", 0.8), ("south", 1.2)):
            expected = rate * share * market * (1 + swing * summer) * (days >= launch)
            dates = days.repeat(rng.poisson(expected))
            ids = {"region": region, "category": category, "product": product}
            quantity = 1 + rng.poisson(size - 1, len(dates))
            tables.append(pd.DataFrame({"date": dates, **ids, "quantity": quantity}))
    return pd.concat(tables).sort_values("date", kind="stable")


if __name__ == "__main__":
    sales, plan = sales_and_plan()
    files = {
        "co2": co2(),
        "nile": nile(),
        "sales": sales,
        "sales_plan": plan,
        "sales_scenarios": scenarios(plan),
        "orders": orders(),
        "stores": stores(),
        "coin": coin(),
        "fuel": fuel(),
    }
    for name, table in files.items():
        table.to_csv(FOLDER / f"{name}.csv", index=False, lineterminator="\n")
