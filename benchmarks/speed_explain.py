"""Time explanations against forecasts, and the history against the length of a series."""

import time
import tracemalloc
from functools import partial

from harness import SEASONS, duration, long_columns, m3, seconds

HORIZONS = {"yearly": 6, "quarterly": 8, "monthly": 18}


def compare_jobs(job: str, *arguments: object, correlated: bool = False, **options: object) -> None:
    import steadycast as sc

    def explain() -> None:
        result = sc.explain(*arguments, correlated=correlated, threads=1, **options)
        assert result.components.height and result.contributions.width and result.verdict

    forecasting = seconds(partial(sc.forecast, *arguments, threads=1, **options))
    explaining = seconds(explain)
    times = f"{duration(forecasting)} | {duration(explaining)} | {explaining / forecasting:.2f}x"
    print(f"| {job} | {times} |", flush=True)


def panels() -> None:
    import numpy as np
    import polars as pl

    import steadycast as sc

    print("| Panel | Forecast | Explain | Ratio |\n|---|---|---|---|")
    for kind, horizon in HORIZONS.items():
        frame = pl.DataFrame(long_columns([series.train for series in m3(kind)]))
        for family in (sc.AutoARIMA, sc.SteadyARIMA, sc.Blend):
            model = family(season_length=SEASONS[kind])
            compare_jobs(f"M3 {kind}, {model.name}", frame, horizon, model)

    generator, names = np.random.default_rng(0), [f"x{i}" for i in range(5)]
    x = generator.normal(size=(500, 112, 5)) + generator.normal(size=(500, 112, 1))
    y = 100 + x.sum(axis=2) + generator.normal(size=(500, 112)).cumsum(axis=1)
    frame = pl.DataFrame(long_columns(list(y)) | dict(zip(names, x.reshape(-1, 5).T, strict=True)))
    past, future = frame.filter(pl.col("ds") <= 100), frame.filter(pl.col("ds") > 100)
    for correlated in (False, True):
        job = "500 series, 5 regressors" + ", correlated" * correlated
        compare_jobs(job, past, 12, future=future, regressors=names, correlated=correlated)


def histories() -> None:
    import numpy as np

    import steadycast as sc

    print("\n| History | Points | Time | Peak memory |\n|---|---|---|---|")
    for season in (24, 168):
        model = sc.ARIMA(
            (0, 1, 1), (0, 1, 1), season_length=season, fixed={"ma1": -0.6, "sma1": -0.8}
        )
        for points in (10_000, 100_000):
            noise = np.random.default_rng(0).normal(size=points)
            y = np.sin(2 * np.pi * np.arange(points) / season) + noise.cumsum()
            results = [sc.explain(y, 1, model, threads=1) for _ in range(2)]
            tracemalloc.start()
            assert results[0].history.height == points
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            began = time.perf_counter()
            results[1].table("history")
            spent = duration(time.perf_counter() - began)
            print(f"| airline, season {season} | {points:,} | {spent} | {peak / 1e6:.0f} MB |")


if __name__ == "__main__":
    panels()
    histories()
