"""Coverage of coefficient intervals, and how often a regressor of pure noise is significant.

Each CSV file given, with a column y and perhaps ds and regressors, gets noise regressors too.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from driver_worlds import NOISES, regression_panel

import steadycast as sc

MODELS = {"SteadyARIMA": sc.SteadyARIMA(), "ARIMA(1,0,0)": sc.ARIMA((1, 0, 0))}


def coverage(draws: int, rows: int) -> None:
    print("| Noise | Model | Slope | Persistent slope | AR term | Noise significant |")
    print("|---|---|---|---|---|---|")
    for noise in NOISES:
        frame, truth = regression_panel(noise, draws, rows)
        for name, model in MODELS.items():
            table = sc.fit(frame, model, regressors=["x", "slow", "idle"], threads=1).coefficients
            held = {
                term: table.filter(term=term).select((pl.col("lo") < x) & (pl.col("hi") > x))["lo"]
                for term, x in truth.items()
            }
            shares = [held[term].mean() for term in ("x", "slow", "ar1")]
            cells = " | ".join(f"{share:.1%}" for share in (*shares, 1 - held["idle"].mean()))
            print(f"| {noise} | {name} | {cells} |", flush=True)


def false_alarms(path: Path, draws: int) -> None:
    data = pl.read_csv(path)
    frame = pl.DataFrame({"unique_id": range(draws)}).join(data, how="cross")
    frame = frame.with_columns(idle=np.random.default_rng(0).normal(size=frame.height))
    regressors = [name for name in frame.columns if name not in ("unique_id", "ds", "y")]
    table = sc.fit(frame, sc.SteadyARIMA(), regressors=regressors, threads=1).coefficients
    idle = table.filter(term="idle")
    large = ((idle["estimate"] / idle["se"]).abs() > 1.96).mean()
    print(f"{path.stem}: p < 0.05 in {(idle['p'] < 0.05).mean():.1%}, |t| > 1.96 in {large:.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--draws", type=int, default=1000)
    parser.add_argument("--rows", type=int, default=200)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", sc.LeftOutWarning)
    coverage(arguments.draws, arguments.rows)
    for path in arguments.files:
        false_alarms(path, arguments.draws)
