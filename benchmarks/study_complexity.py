"""The figures in docs/complexity.md."""

import numpy as np
import polars as pl
from harness import SEASONS, m3
from steadiness_worlds import (
    AR4,
    airline,
    autoregression,
    dredged_regressions,
    frame,
    regressions,
    walk,
)

import steadycast as sc

DRAWS = 1000
SERIES = 100
EVERY = 10  # of the series of M3


def dredged(summary: pl.DataFrame) -> str:
    return f"dredged {(summary['dredged'] == 'yes').mean():.1%} of {summary.height:,}"


def main() -> None:
    rng = np.random.default_rng(0)
    for n, k in ((45, 5), (150, 5), (150, 20), (150, 50)):
        data, names = regressions(rng, DRAWS, n, k - 1)
        summary = sc.complexity(data, sc.ARIMA(), regressors=names).summary
        covered = ((summary["k_lo"] <= k) & (k <= summary["k_hi"])).mean()
        print(f"honest regression, {n} rows, k={k}: {dredged(summary)}, covered {covered:.1%}")
    data, names = dredged_regressions(rng, DRAWS, 30, 45)
    summary = sc.complexity(data, sc.ARIMA(), regressors=names).summary
    print(f"5 of 100 noise regressors, chosen on 30 of 45 rows: {dredged(summary)}")

    for name, world in (("AR(1)", autoregression), ("airline", airline), ("random walk", walk)):
        model = sc.SteadyARIMA(season_length=12 if world is airline else 1)
        for n in (60, 144, 400):
            data = frame([100 + world(rng, n) for _ in range(SERIES)])
            print(f"{name}, {n} rows: {dredged(sc.complexity(data, model, repeats=0).summary)}")

    for family in (sc.Drift, sc.SteadyARIMA):
        summaries = [
            sc.complexity(
                frame([series.train for series in m3(kind)[::EVERY]]),
                family(season_length=m),
                repeats=0,
            ).summary
            for kind, m in SEASONS.items()
        ]
        print(f"M3, {family.name}: {dredged(pl.concat(summaries))}; by kind", end=" ")
        print(*(dredged(summary) for summary in summaries), sep=", ")

    for name, coefficients in (("white noise", (0.0,)), ("AR(4)", AR4)):
        data = frame([autoregression(rng, 300, coefficients) for _ in range(10)])
        for model in (sc.AutoARIMA(), sc.SteadyARIMA()):
            means = sc.complexity(data, model).summary.select("k_reported", "k_effective").mean()
            print(f"{name}, {model.name}: reports {means[0, 0]:.1f}, uses {means[0, 1]:.1f}")


if __name__ == "__main__":
    main()
