"""How often the calendar search finds an effect: where there is none, and where there is one.

python benchmarks/study_calendar.py
"""

import numpy as np
import pandas as pd

import steadycast as sc

SERIES = 300
DATES = {
    "3 years of days": pd.date_range("2020-01-01", periods=1096, freq="D"),
    "5 years of weeks": pd.date_range("2018-01-07", periods=260, freq="W"),
    "10 years of months": pd.date_range("2013-01-01", periods=120, freq="MS"),
}
NOISES = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "Student t(3)": lambda rng, shape: rng.standard_t(3, shape),
    "random walk": lambda rng, shape: rng.normal(size=shape).cumsum(axis=1),
    "rare sales": lambda rng, shape: rng.poisson(0.05, shape).astype(float),
}


def effects_found(dates: pd.DatetimeIndex, y: np.ndarray) -> pd.DataFrame:
    """Return the coefficients that the search adds. `Naive` keeps the rest of the fit cheap."""
    ids = np.arange(len(y)).repeat(len(dates))
    data = pd.DataFrame({"unique_id": ids, "ds": np.tile(dates, len(y)), "y": y.ravel()})
    table = sc.fit(data, sc.Naive(calendar=True), threads=1).coefficients
    return table[table["term"].str.contains(" ")]


def main() -> None:
    rng = np.random.default_rng(0)
    print("| Series with a false effect |", " | ".join(NOISES), "|")
    for name, dates in DATES.items():
        found = [effects_found(dates, make(rng, (SERIES, len(dates)))) for make in NOISES.values()]
        shares = [f"{table['unique_id'].nunique() / SERIES:.1%}" for table in found]
        print(f"| {name} |", " | ".join(shares), "|")

    dates, sizes = DATES["3 years of days"], (1, 2, 4, 6)
    rules = {
        "day 15 of the month": dates.day == 15,
        "25 December": (dates.month == 12) & (dates.day == 25),
        "9 July": (dates.month == 7) & (dates.day == 9),
    }
    print("\n| Found in 3 years of days, at a size of |", " | ".join(f"{s} sd" for s in sizes), "|")
    for name, days in rules.items():
        series = [rng.normal(size=(SERIES // 3, len(dates))) + size * days for size in sizes]
        shares = [(effects_found(dates, y)["term"] == name).sum() / len(y) for y in series]
        print(f"| {name} |", " | ".join(f"{share:.0%}" for share in shares), "|")


if __name__ == "__main__":
    main()
