"""Time a daily refit of AutoARIMA on 30 days of a price, against statsforecast.

    python benchmarks/speed_backtest.py [FILE TARGET [LAST_DATE]]

It forecasts the 200 days up to LAST_DATE, one day ahead and with intervals, beside the naive
forecast. FILE is a CSV with dates in its first column; by default, the simulated examples/coin.csv.
"""

import sys
import time

import harness
import numpy as np

WINDOW, ORIGINS, LEVELS = 30, 200, [80, 95]


def statsforecast_backtest(y: np.ndarray, season: int) -> tuple[float, float]:
    import pandas as pd
    from statsforecast import StatsForecast
    from statsforecast.models import AutoARIMA, Naive

    frame = pd.DataFrame(harness.long_columns([y]))

    def run(origins: int) -> pd.DataFrame:
        models = StatsForecast([AutoARIMA(season_length=season), Naive()], freq=1, n_jobs=1)
        return models.cross_validation(
            df=frame, h=1, n_windows=origins, input_size=WINDOW, refit=True, level=LEVELS
        )

    run(2)
    began = time.perf_counter()
    table = run(ORIGINS)
    return time.perf_counter() - began, 100 * (table["AutoARIMA"] / table["y"] - 1).abs().mean()


def compare(y: np.ndarray, season: int) -> None:
    import polars as pl

    import steadycast as sc

    frame, model = pl.DataFrame(harness.long_columns([y])), sc.AutoARIMA(season_length=season)

    def run() -> list[float]:
        result = sc.backtest(frame, models=[model], window=WINDOW, level=LEVELS, threads=1)
        assert result.forecasts.height == 2 * ORIGINS
        return result.scores["mape"].to_list()

    theirs, their_mape = harness.in_peers(statsforecast_backtest, y, season)
    job = f"Backtest, {ORIGINS} refits, season length {season}"
    harness.compare(job, harness.seconds(run), statsforecast=theirs)
    ours, naive = run()
    print(f"MAPE {ours:.3f}, statsforecast {their_mape:.3f}, naive {naive:.3f}", file=sys.stderr)


def main(file: str = "examples/coin.csv", target: str = "price", last: str = "9999") -> None:
    import polars as pl

    table = pl.read_csv(file).filter(pl.first() <= last)
    for season in (1, 7):
        compare(table[target].tail(WINDOW + ORIGINS).to_numpy(), season)


if __name__ == "__main__":
    main(*sys.argv[1:])
