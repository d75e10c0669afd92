"""Time the whole audit command against a minimal statsforecast script, and show how it scales.

Usage: speed_audit.py FILE.csv, a monthly series in the columns ds and y; or speed_audit.py scale.
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import PEERS, compare, duration, long_columns

PEER = """
import sys, pandas as pd
from statsforecast import StatsForecast
from statsforecast.models import AutoARIMA
df = pd.read_csv(sys.argv[1], parse_dates=["ds"]).assign(unique_id=1)
models = StatsForecast([AutoARIMA(season_length=12)], freq="MS")
print(models.forecast(df=df, h=12, level=[80, 95]).to_csv())
"""
RUNS = 7


def timed(command: list[str]) -> tuple[float, float]:
    """Return the wall and CPU seconds of a process."""
    before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter() - began, sum(after[:2]) - sum(before[:2])


def command(file: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder) / "report.html"
        ours = [sys.executable, "-m", "steadycast", "audit", file, "--horizon", "12", "-o", page]
        runs = [(timed(ours), timed([PEERS, "-c", PEER, file])) for _ in range(RUNS)]
        for clock, name in enumerate(("wall", "CPU")):
            audit, peer = (min(run[who][clock] for run in runs) for who in (0, 1))
            compare(f"audit and page against one forecast, {name}", audit, statsforecast=peer)
        print(f"The page has {page.stat().st_size / 1e3:,.0f} kB.")


def scale() -> None:
    import numpy as np
    import polars as pl

    import steadycast as sc

    rng = np.random.default_rng(0)
    sc.audit(rng.normal(size=50), 2).to_html()
    for count, length in ((1, 100_000), (100, 144), (100, 36), (1_000, 36), (10_000, 36)):
        data = pl.DataFrame(long_columns(100 + rng.normal(size=(count, length)).cumsum(axis=1)))
        began = time.process_time()
        page = sc.audit(data, 6, threads=1).to_html()
        spent = duration(time.process_time() - began)
        print(
            f"| {count:,} series of {length:,} | {spent} | {len(page) / 1e3:,.0f} kB |", flush=True
        )


if __name__ == "__main__":
    scale() if sys.argv[1] == "scale" else command(sys.argv[1])
