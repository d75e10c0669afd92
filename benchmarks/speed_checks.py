"""CPU time of the refitting checks with their verdicts, as a series grows tenfold.

    python benchmarks/speed_checks.py [LENGTH ...]

The last line is the `stability` command on the longest series, to set beside the library's time.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import harness
import numpy as np
from steadiness_worlds import autoregression, frame

import steadycast as sc
from steadycast.cli.main import run

CHECKS = {
    "backtest": sc.backtest,
    "stability": sc.stability,
    "stress, 2 repeats": partial(sc.stress, repeats=2),
    "complexity": sc.complexity,
}


def cpu(work: Callable[..., object], *arguments: object) -> str:
    began = time.process_time()
    work(*arguments)
    return harness.duration(time.process_time() - began)


def verdict(name: str, y: np.ndarray) -> str:
    return CHECKS[name](y, threads=1).verdict


def main(lengths: list[int]) -> None:
    y = autoregression(np.random.default_rng(0), max(lengths))
    for name in CHECKS:
        verdict(name, y[:60])
        print(f"| {name} |", *(f"{cpu(verdict, name, y[:n])} |" for n in lengths), flush=True)
    with tempfile.TemporaryDirectory() as folder:
        frame([y]).write_csv(file := f"{folder}/series.csv")
        command = ["stability", file, "--threads=1", "-o", str(Path(folder) / "summary.csv")]
        print(f"| stability command, {len(y):,} rows | {cpu(run, command)} |")


if __name__ == "__main__":
    main([int(length) for length in sys.argv[1:]] or [1_000, 10_000, 100_000])
