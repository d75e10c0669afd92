"""Time `evaluate` on a table of past forecasts, against utilsforecast's losses on the same table.

    python benchmarks/speed_evaluate.py [ROWS]

The table has 5 million rows by default: two models with an interval each, from 10 cutoffs and up to
10 days ahead. Ours also replays the simple rules, tests the differences and words a verdict.
"""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import harness
import numpy as np

LENGTH, CUTOFFS, HORIZON = 100, 10, 10


def tables(rows: int) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Return the columns of the forecasts, and those of the actual values."""
    rng, n_series = np.random.default_rng(0), rows // (CUTOFFS * HORIZON)
    y = 100 + rng.normal(size=(n_series, LENGTH)).cumsum(axis=1)
    days = (np.datetime64("2024-01-01") + np.arange(LENGTH)).astype("M8[us]")
    series, origin, step = np.indices((n_series, CUTOFFS, HORIZON)).reshape(3, -1)
    cutoff = LENGTH - HORIZON - 1 - 3 * (CUTOFFS - 1 - origin)
    ahead = cutoff + 1 + step
    past = {"unique_id": series, "ds": days[ahead], "cutoff": days[cutoff], "y": y[series, ahead]}
    for name in ("first", "second"):
        point, reach = y[series, cutoff] + rng.normal(size=len(series)), 1.3 * np.sqrt(2 + step)
        past |= {name: point, f"{name}-lo-80": point - reach, f"{name}-hi-80": point + reach}
    actuals = harness.long_columns(list(y))
    return past, actuals | {"ds": days[actuals["ds"] - 1]}


def utilsforecast_losses(rows: int) -> float:
    import pandas as pd
    from utilsforecast import losses
    from utilsforecast.evaluation import evaluate

    past, actuals = map(pd.DataFrame, tables(rows))
    point = [losses.mae, losses.rmse, losses.mape, losses.smape, losses.bias]
    metrics = [*point, partial(losses.mase, seasonality=7), losses.coverage, losses.mqloss]
    began = time.perf_counter()
    evaluate(past.drop(columns="cutoff"), metrics, train_df=actuals, level=[80])
    return time.perf_counter() - began


def main(rows: int) -> None:
    import polars as pl

    import steadycast as sc

    def timed(*inputs: object) -> float:
        return harness.seconds(lambda: sc.evaluate(*inputs).verdict, 0.1, warm=False)

    timed(*map(pl.DataFrame, tables(1_000)))
    frames = [pl.DataFrame(columns) for columns in tables(rows)]
    theirs = harness.in_peers(utilsforecast_losses, rows)
    harness.compare(f"evaluate, {rows:,} rows", timed(*frames), utilsforecast=theirs)
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder) / name for name in ("forecasts.csv", "actuals.csv")]
        for frame, file in zip(frames, files, strict=True):
            frame.write_csv(file, float_precision=3, datetime_format="%Y-%m-%d")
        harness.compare(f"evaluate, {rows:,} rows of CSV", timed(*files))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 5_000_000)
