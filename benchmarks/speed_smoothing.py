"""AutoETS and Theta against statsforecast's, on M3, one thread each, in time per series.

    python benchmarks/speed_smoothing.py [EVERY]

Both sides take a long frame and return forecasts with 95% intervals, for every n-th M3 series
(by default every third).
"""

import sys
from functools import partial

from harness import SEASONS, compare, in_peers, long_columns, m3, seconds


def peer_seconds(name: str, columns: dict, season: int, horizon: int) -> float:
    import pandas as pd
    from statsforecast import StatsForecast, models

    frame = pd.DataFrame(columns)
    engine = StatsForecast([getattr(models, name)(season_length=season)], freq=1, n_jobs=1)
    forecast = partial(engine.forecast, h=horizon, level=[95])
    forecast(df=frame[frame.unique_id == 0])
    return seconds(lambda: forecast(df=frame), budget=1.0, warm=False)


def main(every: int = 3) -> None:
    import pandas as pd

    import steadycast as sc

    for family, peers in ((sc.AutoETS, ["AutoETS"]), (sc.Theta, ["Theta", "AutoTheta"])):
        for kind in ("yearly", "quarterly", "monthly"):
            series, season = m3(kind, every), SEASONS[kind]
            columns, horizon = long_columns([s.train for s in series]), len(series[0].test)
            frame, model = pd.DataFrame(columns), family(season_length=season)
            ours = seconds(partial(sc.forecast, frame, horizon, model, level=(95,), threads=1), 0.5)
            theirs = {
                name: in_peers(peer_seconds, name, columns, season, horizon) / len(series)
                for name in peers
            }
            compare(f"{family.__name__}, {len(series)} {kind}", ours / len(series), **theirs)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
