"""How often `effect` finds an effect where there is none: in simulations, and in real series.

An effect moves the interval by its own size, so a true one is missed just as often. The real series
are M3's monthly ones, and those of the Parquet files given, with the columns unique_id, ds and y.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from driver_worlds import KINDS, intervention_panel
from harness import long_columns, m3

import steadycast as sc

MODEL, BEFORE, SPAN = sc.Blend(season_length=12), 96, 12


def simulations(draws: int) -> None:
    print("| Series | Control | Significant |")
    print("|---|---|---|")
    for kind in KINDS:
        for control in (None, "control"):
            calm = intervention_panel(kind, bool(control), draws, BEFORE, SPAN)
            found = sc.effect(calm, BEFORE, model=MODEL, regressors=control, threads=1).summary
            share = (found["p"] < 0.05).mean()
            print(f"| {kind} | {'yes' if control else 'no'} | {share:.1%} |", flush=True)


def placebo_dates(name: str, series: list[np.ndarray], most: int) -> None:
    """Start a span at a random date in the later part of each series."""
    generator = np.random.default_rng(0)
    series = [series[i] for i in generator.permutation(len(series))[:most]]
    cut = [y[: int(generator.uniform(0.7, 1) * len(y))] for y in series]
    frame = pl.DataFrame(long_columns(cut))
    frame = frame.with_columns(pl.col("ds") - pl.col("ds").max().over("unique_id"))
    p = sc.effect(frame, 1 - SPAN, model=MODEL, threads=1).summary["p"]
    print(f"{name}: significant in {(p < 0.05).mean():.1%} of {len(p):,} series", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--draws", type=int, default=200)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    simulations(arguments.draws)
    placebo_dates("M3 monthly", [series.train for series in m3("monthly")], arguments.draws)
    for path in arguments.files:
        table = pl.read_parquet(path).sort("unique_id", "ds")
        series = [rows["y"].to_numpy() for rows in table.partition_by("unique_id")]
        placebo_dates(path.stem, series, arguments.draws)
