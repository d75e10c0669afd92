"""From a sales export to a weekly plan, beside pandas and statsforecast.

    python benchmarks/study_export.py online_retail_transactions.csv.gz

The file is the UCI Online Retail data, with the columns StockCode, Quantity and InvoiceDate. It is
cut before a Monday, and the plan is scored on the weeks that follow. The peer's table is made by
pandas, zero-filled from each product's first sale. AutoARIMA is timed on a sample of products.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from statsforecast import StatsForecast
from statsforecast.models import IMAPA, AutoARIMA

KEYS = ["unique_id", "ds"]


def read(path: Path) -> pd.DataFrame:
    return pd.read_csv(
        path, dtype={"InvoiceNo": str, "StockCode": str}, parse_dates=["InvoiceDate"]
    )


def weekly(rows: pd.DataFrame) -> pd.DataFrame:
    """Return each product's sales by week, with zeros from its first sale on."""
    weeks = rows.InvoiceDate.dt.to_period("W").dt.start_time.rename("ds")
    sums = rows.groupby([weeks, rows.StockCode.rename("unique_id")]).Quantity.sum().unstack()
    sums = sums.asfreq("W-MON")
    return sums.fillna(0).where(sums.ffill().notna()).stack().dropna().rename("y").reset_index()


def plan(export: Path, horizon: int) -> tuple[pd.DataFrame, float]:
    """Run the whole command on one thread, and return its table and its CPU seconds."""
    output = export.with_suffix(".plan.csv")
    command = [sys.executable, "-m", "steadycast", "forecast", export, "--output", output]
    command += ["--id", "StockCode", "--target", "Quantity", "--freq", "W", "--aggregate", "sum"]
    command += ["--horizon", str(horizon), "--threads", "1"]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    table = pd.read_csv(output, dtype={"StockCode": str}, parse_dates=["InvoiceDate"])
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return table.rename(columns={"StockCode": "unique_id", "InvoiceDate": "ds"}), seconds


def peer_seconds(export: Path, horizon: int, sample: int) -> float:
    """Return the CPU seconds of pandas, and of AutoARIMA scaled up from a sample."""
    start = time.process_time()
    table = weekly(read(export))
    reading = time.process_time() - start
    products = table.unique_id.unique()
    chosen = np.random.default_rng(0).choice(products, sample, replace=False)
    peer = StatsForecast([AutoARIMA(season_length=52)], freq="W-MON")
    peer.forecast(df=table[table.unique_id == chosen[0]], h=horizon)  # to warm up
    start = time.process_time()
    peer.forecast(df=table[table.unique_id.isin(chosen)], h=horizon, level=[80, 95])
    return reading + (time.process_time() - start) * len(products) / sample


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("--cut", type=pd.Timestamp, default=pd.Timestamp("2011-06-06"))
    parser.add_argument("--horizon", type=int, default=8)
    parser.add_argument("--sample", type=int, default=100, help="products for AutoARIMA; 0: none")
    given = parser.parse_args()
    rows, cut, horizon = read(given.path), given.cut, given.horizon
    past = rows[rows.InvoiceDate < cut]
    with tempfile.TemporaryDirectory() as folder:
        export, longer = Path(folder, "export.csv"), Path(folder, "longer.csv")
        past.to_csv(export, index=False)
        rows[rows.InvoiceDate < cut + pd.Timedelta(days=1)].to_csv(longer, index=False)
        with_monday, _ = plan(longer, horizon)  # This run also fills the kernel cache.
        ours, seconds = plan(export, horizon)
        theirs = peer_seconds(export, horizon, given.sample) if given.sample else None

    starts = ours.groupby("unique_id").ds.min()
    print(f"{len(starts):,} plans for {past.StockCode.nunique():,} products")
    print(
        f"start on {cut.date()}: {(starts == cut).sum():,}; negative: {(ours.forecast < 0).sum()}"
    )
    print(f"the same with one more day's rows: {ours.equals(with_monday)}")
    peer = StatsForecast([IMAPA()], freq="W-MON").forecast(df=weekly(past), h=horizon)
    scored = ours.merge(peer, on=KEYS).merge(weekly(rows), on=KEYS)
    for name, column in (("steadycast", "forecast"), ("IMAPA", "IMAPA")):
        errors = scored[column] - scored.y
        wape, bias = errors.abs().sum() / scored.y.abs().sum(), errors.sum() / scored.y.sum()
        print(f"{name:<10}  WAPE {wape:.4f}  bias {bias:+.1%}")
    print(f"the whole command: {seconds:.1f} CPU seconds")
    if theirs:
        print(
            f"pandas and AutoARIMA: {theirs:.0f} CPU seconds, {theirs / seconds:.0f} times as long"
        )


if __name__ == "__main__":
    main()
