"""Forecasting against its peers, through the public calls, one thread each.

    python benchmarks/speed_forecast.py [--hourly FILE] [--regression FILE] [--only JOB...]

Both sides forecast with 95% intervals, under their own defaults. `--hourly` is M4's hourly training
data as unique_id, ds, y; `--regression` is a daily file with ds, y and regressors. The peers are
slow, so they get an evenly spaced sample of the series and steadycast gets the same sample
repeated to the size of the whole set.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from harness import PEERS, SEASONS, compare, duration, in_peers, long_columns, m3, seconds

SAMPLE = {"yearly": 60, "quarterly": 30, "monthly": 20, "hourly": 3}
EXAMPLE = Path(__file__).parents[1] / "examples" / "co2.csv"
PEER_SCRIPT = """
import sys
import pandas as pd
from statsforecast import StatsForecast
from statsforecast.models import AutoARIMA
data = pd.read_csv(sys.argv[1], parse_dates=[0], names=["ds", "y"], header=0).assign(unique_id=1)
engine = StatsForecast([AutoARIMA(season_length=12)], freq="MS")
print(engine.forecast(df=data, h=12, level=[80, 95]).to_csv())
"""


def peer_seconds(peer: str, series: list, season: int, horizon: int) -> float:
    """Return a peer's time per series."""

    def statsforecast(sample: list) -> None:
        import pandas as pd
        from statsforecast import StatsForecast, models

        engine = StatsForecast([models.AutoARIMA(season_length=season)], freq=1, n_jobs=1)
        engine.forecast(df=pd.DataFrame(long_columns(sample)), h=horizon, level=[95])

    def rustima(sample: list) -> None:
        import rustima

        for y in sample:
            rustima.auto_arima(y, s=season * (season > 1)).result.forecast(horizon)

    def pmdarima_rs(sample: list) -> None:
        import pmdarima_rs

        for y in sample:
            fit = pmdarima_rs.auto_arima(y, m=season, seasonal=season > 1, error_action="ignore")
            fit.predict(horizon, return_conf_int=True)

    work = {"statsforecast": statsforecast, "rustima": rustima, "pmdarima-rs": pmdarima_rs}[peer]
    work([series[0][: 3 * season + 12]])
    return seconds(partial(work, series), budget=1.0, warm=False) / len(series)


def peer_regression_seconds(y: list, x: list, horizon: int) -> float:
    from statsforecast.models import AutoARIMA

    model = AutoARIMA(season_length=7)
    work = partial(model.forecast, y[:-horizon], horizon, x[:-horizon], x[-horizon:], level=[95])
    return seconds(work, warm=False)


def peer_airline_seconds(y: list) -> float:
    from statsforecast.models import ARIMA

    return seconds(partial(ARIMA((0, 1, 1), season_length=12, seasonal_order=(0, 1, 1)).fit, y))


def panel_job(label: str, series: list, season: int, horizon: int, peers: list[str]) -> None:
    import pandas as pd

    import steadycast as sc

    sample = series[:: len(series) // SAMPLE[label]][: SAMPLE[label]]
    theirs = {peer: in_peers(peer_seconds, peer, sample, season, horizon) for peer in peers}
    for family, copies in [(sc.AutoARIMA, 1)] + [
        (family, len(series) // len(sample)) for family in (sc.AutoARIMA, sc.SteadyARIMA, sc.Blend)
    ]:
        frame, model = pd.DataFrame(long_columns(sample * copies)), family(season_length=season)
        count = len(sample) * copies
        ours = seconds(partial(sc.forecast, frame, horizon, model, (95,), threads=1)) / count
        shown = theirs if family is sc.AutoARIMA else {"statsforecast": theirs["statsforecast"]}
        compare(f"{family.__name__}, {count:,} {label}, a series", ours, **shown)


def m3_job(_: argparse.Namespace) -> None:
    for kind in ("yearly", "quarterly", "monthly"):
        series = m3(kind)
        peers = ["statsforecast", "rustima", "pmdarima-rs"]
        panel_job(kind, [s.train for s in series], SEASONS[kind], len(series[0].test), peers)


def hourly_job(options: argparse.Namespace) -> None:
    import polars as pl

    if options.hourly:
        parts = pl.read_csv(options.hourly).partition_by("unique_id")
        panel_job("hourly", [part["y"].to_numpy() for part in parts], 24, 48, ["statsforecast"])


def regression_job(options: argparse.Namespace) -> None:
    import polars as pl

    import steadycast as sc

    if options.regression:
        data, horizon = pl.read_csv(options.regression, try_parse_dates=True), 14
        x = data.drop("ds", "y").cast(pl.Float64)
        given = {"future": data.tail(horizon), "regressors": x.columns, "threads": 1}
        ours = seconds(partial(sc.forecast, data[:-horizon], horizon, sc.AutoARIMA(), **given))
        theirs = in_peers(peer_regression_seconds, data["y"].to_numpy(), x.to_numpy(), horizon)
        compare(f"AutoARIMA, {data.height} days, {x.width} regressors", ours, statsforecast=theirs)


def airline_job(options: argparse.Namespace) -> None:
    import polars as pl

    import steadycast as sc

    y = pl.read_csv(options.series)[:144, 1].cast(pl.Float64).log().to_numpy()
    ours = seconds(partial(sc.ARIMA((0, 1, 1), (0, 1, 1), season_length=12).fit, y))
    compare("One airline model, 144 months", ours, statsforecast=in_peers(peer_airline_seconds, y))


def threads_job(_: argparse.Namespace) -> None:
    import polars as pl

    import steadycast as sc

    frame = pl.DataFrame(long_columns([s.train for s in m3("monthly")] * 3))
    for family in (sc.AutoARIMA, sc.Blend):
        work = partial(sc.forecast, frame, 18, family(season_length=12))
        one, two = (seconds(partial(work, threads=n), budget=6) for n in (1, 2))
        compare(f"{family.__name__}, 4,284 monthly, two threads", two, **{"one thread": one})


def kernels_job(_: argparse.Namespace) -> None:
    """Print the share of a large forecast's time that is spent inside compiled code."""
    import cProfile
    import pstats
    import threading

    import polars as pl

    import steadycast as sc

    frame = pl.DataFrame(long_columns([s.train for s in m3("monthly")] * 7))
    work = partial(sc.forecast, frame, 18, sc.Blend(season_length=12), threads=1)
    total, profile = seconds(work, budget=1e-9), cProfile.Profile()
    threading.setprofile(lambda *_: profile.enable())  # The pool's thread does the fitting.
    work()
    threading.setprofile(None)
    entries = pstats.Stats(profile).stats.items()
    inside = sum(times[2] for (path, _, _), times in entries if "kernels" in Path(path).parts)
    print(f"| Share of {duration(total)} in kernels, 9,996 monthly series | {inside / total:.0%} |")


def command_job(options: argparse.Namespace) -> None:
    def timer(*command: object) -> Callable[[], object]:
        return partial(subprocess.run, list(map(str, command)), check=True, capture_output=True)

    ours = [sys.executable, "-m", "steadycast", "forecast", options.series, "--horizon", "12"]
    theirs = seconds(timer(PEERS, "-c", PEER_SCRIPT, options.series), budget=6)
    compare("The whole command", seconds(timer(*ours), budget=4), statsforecast=theirs)
    with tempfile.TemporaryDirectory() as empty:
        first = seconds(timer("env", f"NUMBA_CACHE_DIR={empty}", *ours), budget=1e-9, warm=False)
    print(f"| Its first run ever | {duration(first)} | {first / theirs:.1f}x slower |")


if __name__ == "__main__":
    jobs = {name[:-4]: job for name, job in dict(globals()).items() if name.endswith("_job")}
    del jobs["panel"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hourly")
    parser.add_argument("--regression")
    parser.add_argument("--series", default=EXAMPLE, help="a monthly file of dates and values")
    parser.add_argument("--only", nargs="+", choices=jobs, default=list(jobs))
    arguments = parser.parse_args()
    for name in arguments.only:
        jobs[name](arguments)
