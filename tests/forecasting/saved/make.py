"""Write the fixtures of the current format version: `python tests/forecasting/saved/make.py`.

Run it after raising `storage.VERSION`. The files of a released version must never change.
"""

import json
import warnings
from dataclasses import fields
from datetime import date
from importlib import import_module
from inspect import getmembers, isclass
from pathlib import Path
from pkgutil import walk_packages

import numpy as np
import polars as pl

import steadycast as sc
from steadycast.forecasting.storage.classes import key_of
from steadycast.forecasting.storage.file import VERSION

FOLDER = Path(__file__).parent
ROWS, HORIZON = 60, 4

TERMS = [
    sc.Trend(),
    sc.Fourier(5.5, harmonics=1),
    sc.RadialBasis(2),
    sc.Lag("ads", 1),
    sc.Hinge("ads"),
    sc.Event(date(2021, 3, 1), "2021-06"),
]
# One blend holds every family that forecasts, and every stage.
MODELS = {
    "families": sc.Blend(
        [
            sc.ARIMA((1, 1, 1), (0, 1, 1), fixed={"ar1": 0.25}, transform="log"),
            sc.AutoARIMA(transform="boxcox"),
            sc.SteadyARIMA(),
            sc.AutoETS(),
            sc.Theta(),
            sc.Naive(),
            sc.SeasonalNaive(),
            sc.Drift(),
            sc.Intermittent(),
        ],
        weights=[3, 2, 2, 1, 1, 1, 1, 1, 1],
        lower=0,
        upper=np.inf,
    ),
    "terms": sc.SteadyARIMA(season_length=(12, 26.5), terms=TERMS, regression="equation"),
}


def classes():
    """Return every class of the data and model layers."""
    found = walk_packages(sc.__path__, "steadycast.")
    names = [m.name for m in found if m.name.startswith(("steadycast.core", "steadycast.models"))]
    return {kind for name in names for _, kind in getmembers(import_module(name), isclass)}


def layout():
    """Return the names of each stored class's fields."""
    stored = (kind for kind in classes() if key_of(kind) and not issubclass(kind, sc.Learner))
    return {key_of(kind): sorted(field.name for field in fields(kind)) for kind in stored}


def stores():
    """Return three monthly series with shocks and a gap, and one that is too short."""
    rng, n = np.random.default_rng(1), ROWS + HORIZON
    months = pl.date_range(date(2019, 1, 1), date(2030, 1, 1), "1mo", eager=True)[:n]
    frames = []
    for store in ("east", "north", "tiny", "west"):
        price, ads = rng.normal(10, 1, n).round(2), rng.normal(5, 1, n).round(2)
        y = 200 + 20 * np.sin(np.arange(n) * np.pi / 6) - 4 * price + rng.normal(0, 2, n)
        if store == "east":
            y[30] += 70
            y[44:] += 60
        if store == "north":
            y[20], y[ROWS - 1] = np.nan, y[ROWS - 1] + 80
        frame = pl.DataFrame({"store": store, "month": months, "y": y.round(1)})
        frame = frame.with_columns(price=price, ads=ads)
        frames.append(frame[ROWS - 1 :] if store == "tiny" else frame)
    table = pl.concat(frames)
    is_past = pl.col("month") < months[ROWS]
    return table.filter(is_past), table.filter(~is_past)


def hours_and_days():
    """Return series that bring in the members, terms and effects that monthly ones do not."""
    rng, frames = np.random.default_rng(2), []
    for name, step, n in (("days", "1d", 200), ("hours", "1h", 240)):
        times = pl.datetime_range(date(2023, 1, 1), date(2024, 1, 1), step, eager=True)[
            : n + HORIZON
        ]
        heat = rng.normal(size=len(times)).round(2)
        y = 50 + 5 * heat**2 + 40 * (times.dt.day() == 1).to_numpy() * (name == "days")
        shut = np.arange(len(times)) // 24 % 4 == 2
        y += 30 * np.sin(times.dt.hour().to_numpy() * np.pi / 12) * ~shut + rng.normal(
            size=len(times)
        )
        frame = pl.DataFrame({"name": name, "time": times, "y": y.round(1), "heat": heat})
        frames.append(frame.with_columns(shut=1.0 * shut))
    return pl.concat(each[:-HORIZON] for each in frames), pl.concat(f[-HORIZON:] for f in frames)


def festival():
    """Return past and later weeks, which dip for a fortnight at each Chinese New Year."""
    weeks = pl.date_range(date(2019, 1, 7), date(2023, 2, 6), "1w", eager=True)
    starts = [(2019, 2, 5), (2020, 1, 25), (2021, 2, 12), (2022, 2, 1), (2023, 1, 22)]
    late = np.array([[(week - date(*start)).days for week in weeks] for start in starts])
    shut = sum((late + day >= 0) & (late + day < 14) for day in range(7)).sum(axis=0)
    y = 100 - 10 * shut + np.random.default_rng(3).normal(size=len(weeks)).round(1)
    table = pl.DataFrame({"week": weeks, "y": y})
    return table[:-HORIZON], table[-HORIZON:]


def main():
    folder = FOLDER / f"v{VERSION}"
    folder.mkdir(exist_ok=True)
    past, later = stores()
    later.write_csv(folder / "later.csv")
    warnings.simplefilter("ignore")
    for name, model in MODELS.items():
        fits = sc.fit(past, model, id="store", regressors="price")
        fits.save(folder / f"{name}.model")
        fits.forecast(HORIZON, future=later).write_csv(folder / f"{name}.csv")
    for name, model in {"coin": sc.Coin(7), "signal": sc.Signal("ads")}.items():
        sc.fit(past, model, id="store").save(folder / f"{name}.model")
    # Series that borrow from each other, and are closed in one month of each year.
    shut = pl.col("month").dt.month() == 5
    past, later = (t.with_columns(y=pl.col("y") * ~shut, open=1.0 * ~shut) for t in (past, later))
    later.write_csv(folder / "pooled-later.csv")
    fits = sc.fit(past, id="store", regressors=["price", "open"])
    fits.save(folder / "pooled.model")
    fits.forecast(HORIZON, future=later).write_csv(folder / "pooled.csv")
    past, later = hours_and_days()
    later.write_csv(folder / "default-later.csv")
    fits = sc.fit(past, sc.Blend(terms=[sc.Holidays("US")]), id="name", regressors=["heat", "shut"])
    fits.save(folder / "default.model")
    fits.forecast(HORIZON, future=later).write_csv(folder / "default.csv")
    past, later = festival()
    later.write_csv(folder / "festival-later.csv")
    sc.fit(past, sc.SteadyARIMA(terms=[sc.Holidays("CN")])).save(folder / "festival.model")
    # Transactions that end within a week, which a fit holds until an update completes it.
    days = pl.date_range(date(2024, 1, 1), date(2024, 3, 31), eager=True)
    lines = pl.DataFrame({"day": pl.concat([days, days]).sort(), "y": np.arange(2 * len(days)) % 5})
    lines[-8:].write_csv(folder / "sums-later.csv")
    sc.fit(lines[:-8], sc.Naive(), freq="W", aggregate="sum").save(folder / "sums.model")
    (folder / "fields.json").write_text(json.dumps(layout(), indent=1, sort_keys=True) + "\n")


if __name__ == "__main__":
    main()
