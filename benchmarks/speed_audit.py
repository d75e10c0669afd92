"""Time the whole audit command against a minimal statsforecast script, and show how it scales.

Usage: speed_audit.py FILE.csv, a monthly series in the columns ds and y; or panel; or page.
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from audit_worlds import held_out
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
        out = Path(folder) / "report.html"
        ours = [sys.executable, "-m", "steadycast", "audit", file, "--horizon", "12", "-o", out]
        runs = [(timed(ours), timed([PEERS, "-c", PEER, file])) for _ in range(RUNS)]
        for clock, name in enumerate(("wall", "CPU")):
            audit, peer = (min(run[who][clock] for run in runs) for who in (0, 1))
            compare(f"audit and page against one forecast, {name}", audit, statsforecast=peer)
        print(f"The page has {out.stat().st_size / 1e3:,.0f} kB.")


def panel() -> None:
    """The audit, advice included, in default forecasts of the same M3 series."""
    import steadycast as sc

    for kind, every in (("monthly", 16), ("quarterly", 6)):
        data, _, horizon = held_out(kind, every)
        sc.audit(data.head(200), horizon, threads=1)
        spent = []
        for job in (sc.forecast, sc.forecast, sc.audit):
            began = time.process_time()
            job(data, horizon, threads=1)
            spent.append(time.process_time() - began)
        *forecasts, audit = spent
        print(
            f"M3 {kind}: the audit takes {duration(audit)}, {audit / min(forecasts):.0f} forecasts"
        )


def page(count: int = 10_000) -> None:
    """How long a browser takes to list the series of a large page, and then to show one."""
    import shutil

    import numpy as np
    import polars as pl
    from playwright.sync_api import sync_playwright

    import steadycast as sc

    walks = 100 + np.random.default_rng(0).normal(size=(count, 60)).cumsum(axis=1)
    result = sc.audit(pl.DataFrame(long_columns(walks)), 12, sc.Naive())
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        result.to_html(path := Path(folder) / "report.html")
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        began = time.perf_counter()
        tab.goto(path.as_uri())
        tab.locator("#rows a").first.wait_for()
        listed = time.perf_counter()
        tab.locator("#rows a").last.click()
        tab.locator("#detail svg").first.wait_for()
        print(
            f"{count:,} series: {path.stat().st_size / 1e6:.0f} MB, open in "
            f"{duration(listed - began)}, a series in {duration(time.perf_counter() - listed)}"
        )


if __name__ == "__main__":
    jobs = {"panel": panel, "page": page}
    jobs[sys.argv[1]]() if sys.argv[1] in jobs else command(sys.argv[1])
