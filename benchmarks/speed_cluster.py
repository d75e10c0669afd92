"""Time `forecast` on monthly series locally, on Dask and on Spark, and time saving and loading.

    python benchmarks/speed_cluster.py [--series 100000] [--only dask spark saved]

Each engine reads the same Parquet files, in which every series is spread over all the files, and
writes its forecasts as Parquet. All use every core. Start-up is left out by a small first run.
"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest.mock import patch

from harness import duration, m3

import numpy as np  # isort: skip

HORIZON, FILES, WARM_UP_SERIES = 18, 8, 400


def write_panel(folder: Path, count: int) -> None:
    """Write M3's monthly series, repeated with 1% noise, with a stretch of months in each file."""
    import polars as pl

    known = [series.train for series in m3("monthly")]
    chosen = [known[i % len(known)] for i in range(count)]
    lengths, y = [len(values) for values in chosen], np.concatenate(chosen)
    months = np.datetime64("2025-01") + np.concatenate([np.arange(-n, 0) for n in lengths])
    frame = pl.DataFrame(
        {
            "unique_id": pl.Series([f"item_{i}" for i in range(count)]).gather(
                np.repeat(np.arange(count), lengths)
            ),
            "ds": months.astype("M8[D]").astype("M8[us]"),
            "y": (y * np.random.default_rng(0).normal(1, 0.01, len(y))).round(1),
        }
    ).sort("ds", maintain_order=True)
    folder.mkdir()
    for number, part in enumerate(frame.iter_slices(-(-frame.height // FILES))):
        part.write_parquet(folder / f"{number}.parquet")


def timed(work: Callable[[], Any]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def after_warm_up(job: Callable[[str, str], Any], root: Path, name: str) -> float:
    job(f"{root}/small", f"{root}/{name}-small")
    return timed(lambda: job(f"{root}/panel", f"{root}/{name}"))


def locally(root: Path, cores: int) -> float:
    import polars as pl

    import steadycast as sc

    def job(source: str, target: str) -> None:
        sc.forecast(pl.read_parquet(source), HORIZON, threads=cores).write_parquet(target)

    return after_warm_up(job, root, "local")


def on_dask(root: Path, cores: int) -> float:
    import dask.dataframe as dd
    from distributed import Client, LocalCluster

    import steadycast as sc

    def job(source: str, target: str) -> None:
        sc.forecast(dd.read_parquet(source), HORIZON).to_parquet(target, write_index=False)

    with (
        # Dask leaves its malloc setting in the environment, where Spark would inherit it.
        patch.dict(os.environ),
        LocalCluster(
            n_workers=cores,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            local_directory=root / "dask-scratch",
        ) as cluster,
        Client(cluster),
    ):
        return after_warm_up(job, root, "dask")


def on_spark(root: Path, cores: int) -> float:
    from pyspark.sql import SparkSession

    import steadycast as sc

    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    with SparkSession.builder.master(f"local[{cores}]").config(map=settings).getOrCreate() as spark:

        def job(source: str, target: str) -> None:
            sc.forecast(spark.read.parquet(source), HORIZON).write.parquet(target)

        return after_warm_up(job, root, "spark")


def gap_to_local(root: Path, name: str) -> float:
    """Return the largest difference from the local run, relative to the numbers in its row."""
    import polars as pl

    found = pl.read_parquet(root / name / "*.parquet").sort("unique_id", "ds")
    local, keys = pl.read_parquet(root / "local"), ["unique_id", "ds"]
    if not found.select(keys).equals(local.select(keys)):
        return np.inf
    ours, theirs = found.drop(keys).to_numpy(), local.drop(keys).to_numpy()
    return float((np.abs(ours - theirs).max(axis=1) / np.abs(theirs).max(axis=1)).max())


def saved_model(root: Path) -> None:
    import polars as pl

    import steadycast as sc

    frame, path = pl.read_parquet(root / "panel"), root / "saved.model"
    is_new = pl.col("ds") == frame["ds"].max()
    fits, new_rows = sc.fit(frame.filter(~is_new)), frame.filter(is_new)
    for name, work in {
        "save": lambda: fits.save(path),
        "load": lambda: sc.load(path),
        "forecast from the fits": lambda: fits.forecast(HORIZON),
        "update, refit none": lambda: fits.update(new_rows),
        "update, refit coefficients": lambda: fits.update(new_rows, "coefficients"),
    }.items():
        print(f"| {name} | {duration(timed(work))} | |", flush=True)
    size = path.stat().st_size
    print(f"| file | {size / 1e6:.3g} MB | {size / frame.height:.1f} bytes a row |")


def main() -> None:
    from steadycast.parallel import thread_count

    engines = {"dask": on_dask, "spark": on_spark}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=100_000)
    parser.add_argument("--only", nargs="+", choices=[*engines, "saved"])
    asked, cores = parser.parse_args(), thread_count(None)
    parts = asked.only or [*engines, "saved"]
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        write_panel(root / "small", WARM_UP_SERIES)
        write_panel(root / "panel", asked.series)
        print(f"{asked.series:,} monthly series on {cores} cores")
        if names := [name for name in engines if name in parts]:
            local = locally(root, cores)
            print(f"| local | {duration(local)} | |", flush=True)
            for name in names:
                took = engines[name](root, cores)
                agrees = f"differs by {gap_to_local(root, name):.0e}"
                print(f"| {name} | {duration(took)} | {took / local:.2f}x, {agrees} |", flush=True)
        if "saved" in parts:
            saved_model(root)


if __name__ == "__main__":
    main()
