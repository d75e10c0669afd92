"""The cost of `effect` on monthly series, beside that of forecasting them."""

import argparse
import time
from collections.abc import Callable

import polars as pl
from harness import long_columns, m3

import steadycast as sc

SPAN = 12


def seconds(job: Callable[[], object]) -> float:
    start = time.process_time()
    job()
    return time.process_time() - start


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=1000)
    count = parser.parse_args().series
    # Each series ends at time 0, so that one start gives them all a span of a year.
    frame = pl.DataFrame(long_columns([series.train for series in m3("monthly")[-count:]]))
    frame = frame.with_columns(pl.col("ds") - pl.col("ds").max().over("unique_id"))
    model = sc.Blend(season_length=12)
    sc.effect(frame.filter(unique_id=0), 1 - SPAN, model=model)
    forecast = min(seconds(lambda: sc.forecast(frame, SPAN, model, threads=1)) for _ in range(2))
    effect = seconds(lambda: sc.effect(frame, 1 - SPAN, model=model, threads=1))
    print(f"{count:,} series: forecast {forecast:.2f} s, effect {effect:.2f} s of CPU time")
    print(f"effect takes {effect / forecast:.1f} times the forecast")
