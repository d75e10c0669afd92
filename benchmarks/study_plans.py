"""Do the intervals of totals, hierarchies and unknown futures hold?

    python benchmarks/study_plans.py lead-time FILE   # monthly counts: three months' 95% quantile
    python benchmarks/study_plans.py years FILE       # monthly: intervals of twelve months' totals
    python benchmarks/study_plans.py levels FILE      # quarterly, with ids state/region/purpose
    python benchmarks/study_plans.py unknown          # simulated: regressors that are forecast too

FILE is a CSV or Parquet table with `unique_id`, `ds` and `y`. Origins count back from each series'
end. `lead-time` compares with statsforecast's IMAPA, in this environment.
"""

import sys
import warnings
from collections.abc import Iterator

import harness  # noqa: F401  (limits the libraries' threads)
import numpy as np
import polars as pl
from scipy import stats
from scipy.signal import lfilter

import steadycast as sc

IDS = ["state", "region", "purpose"]
GROUPINGS = [["state"], ["state", "region"], ["purpose"]]


def splits(data: pl.DataFrame, horizon: int, backs: range) -> Iterator[list[pl.DataFrame]]:
    """Yield the rows before each origin, and those of its horizon."""
    left = pl.int_range(pl.len(), 0, -1).over("unique_id")
    for back in backs:
        own = data.filter(pl.len().over("unique_id") >= back + 24)
        yield [own.filter(left > back), own.filter(left.is_between(back - horizon + 1, back))]


def totals(train: pl.DataFrame, test: pl.DataFrame, horizon: int, **asked: float) -> pl.DataFrame:
    table = sc.forecast(train, horizon, total_by="horizon", threads=1, **asked)
    actual = test.group_by("unique_id").agg(pl.col("y").sum(), known=pl.col("y").count())
    return table.join(actual.filter(known=horizon), on="unique_id")


def covered(level: int) -> pl.Expr:
    return pl.col("y").is_between(f"lo_{level}", f"hi_{level}").mean().alias(f"cover_{level}")


def lead_time(data: pl.DataFrame) -> None:
    from statsforecast.models import IMAPA

    tables = []
    for train, test in splits(data.drop_nulls(), 3, range(3, 13, 3)):
        table = totals(train, test, 3, quantiles=0.95)
        pasts = table.join(train.group_by("unique_id").agg(past="y"), on="unique_id")
        rate = np.array([IMAPA().forecast(y.to_numpy(), 1)["mean"][0] for y in pasts["past"]])
        sd = pasts["past"].list.std().to_numpy()
        rules = {
            "poisson": stats.poisson.ppf(0.95, 3 * rate),
            "normal": 3 * rate + 1.645 * sd * 3**0.5,
        }
        tables.append(pasts.select("y", steadycast="q_0.95").with_columns(**rules))
    table = pl.concat(tables)
    for rule in table.drop("y"):
        error = (table["y"] - rule).to_numpy()
        loss = np.maximum(0.95 * error, -0.05 * error).mean()
        print(f"{rule.name}: holds {(error <= 0).mean():.1%} of {len(error):,}, pinball {loss:.4f}")


def years(data: pl.DataFrame) -> None:
    table = pl.concat(totals(*rows, 12) for rows in splits(data, 12, range(12, 200, 29)))
    print(table.select(pl.len(), covered(80), covered(95)))


def levels(data: pl.DataFrame) -> None:
    ids = pl.col("unique_id").str.split_exact("/", 2).struct.rename_fields(IDS).alias("ids")
    tables = []
    for rows in splits(data, 8, range(8, 41, 2)):
        train, test = (each.with_columns(ids).unnest("ids").drop("unique_id") for each in rows)
        fits = sc.fit(train, id=IDS, threads=1)
        table = fits.forecast(8, hierarchy=GROUPINGS)
        bottom = test.join(fits.forecast(8).select(*IDS, "ds", up="forecast"), on=[*IDS, "ds"])
        for names in [IDS, *GROUPINGS, []]:
            sums = bottom.group_by(*names, "ds").agg(pl.col("y", "up").sum())
            own = table.filter(pl.col(c).is_null() != (c in names) for c in IDS)
            level = pl.lit("/".join(names) or "total")
            tables.append(own.join(sums, on=[*names, "ds"]).with_columns(level=level))

    def rmse(column: str) -> pl.Expr:
        return (pl.col(column) - pl.col("y")).pow(2).mean().sqrt()

    scores = pl.concat(tables).group_by("level", maintain_order=True)
    print(scores.agg(covered(80), covered(95), over_bottom_up=rmse("forecast") / rmse("up")))


def unknown() -> None:
    rng, (series, rows, horizon) = np.random.default_rng(0), (500, 100, 12)
    ids, times = np.divmod(np.arange(series * (rows + horizon)), rows + horizon)
    for name, persistence in (("white noise", 0), ("AR(1) at 0.9", 0.9), ("random walk", 1)):
        x = lfilter([1], [1, -persistence], rng.normal(size=(series, rows + horizon)))
        y = 200 + 3 * x + lfilter([1], [1, -0.4], rng.normal(size=x.shape))
        data = pl.DataFrame({"unique_id": ids, "ds": times, "y": y.ravel(), "x": x.ravel()})
        train, test = data.filter(times < rows), data.filter(times >= rows)
        fits = sc.fit(train, regressors="x", threads=1)
        guess = sc.forecast(train.drop("y"), horizon, target="x", level=None, threads=1)
        futures = {"point": guess.rename({"forecast": "x"}), "forecast": "forecast"}
        table = fits.forecast(horizon, future=futures).join(test, on=["unique_id", "ds"])
        print(name, table.group_by("scenario", maintain_order=True).agg(covered(95)).rows())


def read(path: str) -> pl.DataFrame:
    if path.endswith(".parquet"):
        return pl.read_parquet(path, columns=["unique_id", "ds", "y"])
    return pl.read_csv(path, columns=["unique_id", "ds", "y"], try_parse_dates=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    studies = {"lead-time": lead_time, "years": years, "levels": levels, "unknown": unknown}
    studies[sys.argv[1]](*map(read, sys.argv[2:]))
