"""Every job on small, long and wide inputs, through the library and the command line.

    python benchmarks/speed_scale.py [--jobs JOB...] [--sizes 1x60 1x100000 ...] [--via polars ...]

A size is SERIESxROWS of simulated data: quarterly up to 40 rows, monthly up to 2,000, and hourly
beyond. Each cell runs in a process of its own, on all cores, and gives the wall time and the peak
memory. In the library both leave out start-up and the loaded input; a command's are those of its
whole process. Replays have a fixed number of origins, so that sizes compare. It needs Linux.
"""

import argparse
import ctypes
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl

ORIGINS = 3
COMMANDS = {"totals": "forecast"}


def settings(job: str, rows: int) -> dict:
    start = {"start": rows - 3 * ORIGINS, "step": 3}
    return {
        "forecast": {"horizon": 12},
        "totals": {"horizon": 12, "total_by": "horizon"},
        "fit": {},
        "effect": {"start": times(rows)[-4].item()},
        "evaluate": {},
        "explain": {"horizon": 12},
        "backtest": start,
        "stability": start,
        "stress": {"repeats": 2},
        "asymmetry": {"driver": "x"},
        "complexity": {"repeats": 0},
        "audit": {"horizon": 12},
    }[job]


def times(rows: int) -> np.ndarray:
    unit, step = ("M", 3) if rows <= 40 else ("M", 1) if rows <= 2000 else ("h", 1)
    stamps = np.datetime64("2000-01", unit) + step * np.arange(rows)
    return stamps.astype("M8[ms]" if unit == "h" else "M8[D]")


def past_forecasts(data: pl.DataFrame) -> pl.DataFrame:
    """The actual values beside the naive forecast of each, as `evaluate` takes them."""
    earlier = (
        pl.col("ds", "y").shift().over("unique_id").name.map({"ds": "cutoff", "y": "mine"}.get)
    )
    return data.with_columns(earlier).drop_nulls()


def simulate(series: int, rows: int) -> pl.DataFrame:
    """Trend, season, AR(1) noise and a driver, with their own sizes in each series."""
    from scipy.signal import lfilter

    rng = np.random.default_rng(series + rows)
    season = 4 if rows <= 40 else 12 if rows <= 2000 else 24
    size, phase = rng.uniform(0.2, 3, (2, series, 1))
    noise, steps, moves = rng.normal(size=(3, series, rows))
    wave = size * np.sin(2 * np.pi * np.arange(rows) / season + phase)
    y = 100 + 0.2 * steps.cumsum(axis=1) + 2 * wave + lfilter([1], [1, -0.5], noise) + 0.3 * moves
    columns = {"unique_id": np.arange(series).repeat(rows), "ds": np.tile(times(rows), series)}
    return pl.DataFrame(columns | {"y": y.ravel().round(3), "x": moves.cumsum(1).ravel().round(3)})


def resident(process: int | str = "self") -> int:
    return int(Path(f"/proc/{process}/statm").read_text().split()[1]) * 4096


def in_library(job: str, via: str, path: str) -> None:
    """Print the seconds and the extra bytes of one call."""
    import steadycast as sc

    warnings.simplefilter("ignore")
    data = pl.read_parquet(path)
    rows = data.filter(unique_id=0).height
    small = data.head(min(rows, 200))
    call = getattr(sc, COMMANDS.get(job, job))
    call(small, **({"start": small["ds"][-4]} if job == "effect" else settings(job, small.height)))
    data = data.to_pandas() if via == "pandas" else data
    ctypes.CDLL(None).malloc_trim(0)  # Or the job would reuse, uncounted, what loading has freed.
    before, peak, done = resident(), [0], threading.Event()

    def watch() -> None:
        while not done.wait(0.005):
            peak[0] = max(peak[0], resident())

    threading.Thread(target=watch, daemon=True).start()
    began = time.perf_counter()
    call(data, **settings(job, rows))
    print(time.perf_counter() - began, max(peak[0] - before, 0))


def as_command(job: str, path: Path, rows: int) -> tuple[float, float]:
    """Return the seconds and the peak bytes of one command."""
    flags = [f"--{name}={value}" for name, value in settings(job, rows).items()]
    command = [sys.executable, "-m", "steadycast", COMMANDS.get(job, job), path, *flags]
    began, peak = time.perf_counter(), 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, resident(process.pid))
            time.sleep(0.005)
    if process.returncode not in (0, 1):  # Among thousands, a few series may fail a check's terms.
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - began, peak


def cell(job: str, via: str, path: Path, rows: int) -> str:
    if via == "command":
        elapsed, size = as_command(job, path, rows)
    else:
        command = [sys.executable, __file__, "--call", job, via, path.with_suffix(".parquet")]
        elapsed, size = map(float, subprocess.check_output(command).split())
    return f"{elapsed:.3g} s, {size / 1e6:,.0f} MB"


def main() -> None:
    jobs = [
        "forecast",
        "totals",
        "fit",
        "explain",
        "effect",
        "backtest",
        "evaluate",
        "stability",
        "stress",
        "asymmetry",
        "complexity",
        "audit",
    ]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", nargs="+", default=jobs, choices=jobs)
    parser.add_argument(
        "--sizes", nargs="+", default=["1x60", "1x10000", "1x100000", "1000x24", "10000x24"]
    )
    parser.add_argument("--via", nargs="+", default=["polars", "pandas", "command"])
    parser.add_argument("--call", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.call:
        return in_library(*options.call)
    print("| Job | Size |", " | ".join(options.via), "|")
    for size in options.sizes:
        series, rows = map(int, size.split("x"))
        with tempfile.TemporaryDirectory() as folder:
            path, data = Path(folder) / "data.csv", simulate(series, rows)
            for job in options.jobs:
                table = data if job == "asymmetry" else data.drop("x")
                table = past_forecasts(table) if job == "evaluate" else table
                table.write_csv(path)
                table.write_parquet(path.with_suffix(".parquet"))
                cells = [cell(job, via, path, rows) for via in options.via]
                print(f"| {job} | {series:,} x {rows:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
