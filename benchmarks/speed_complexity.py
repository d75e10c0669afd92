"""The complexity check on 1,000 series, against the same computation in a loop.

The automatic peer would take hours, so it is timed on a few series and copies and scaled up.
"""

import time

import numpy as np
from harness import compare, in_peers, long_columns, seconds

SERIES, ROWS, TRAIN, REGRESSORS, COPIES = 1000, 72, 48, 4, 200
PEER_SERIES, PEER_COPIES = 5, 10


def statsmodels_regressions(columns: dict[str, np.ndarray], names: list[str]) -> float:
    import pandas as pd
    import statsmodels.api as sm
    from scipy.optimize import brentq
    from scipy.special import fdtrc

    def tail(k: float, ratio: float, c: float, level: float = 0.0) -> float:
        left = TRAIN - k
        freedom = 1 / (c / (ROWS - TRAIN) + k / (TRAIN * left))
        return fdtrc(freedom, left / c, ratio * left * (left - 1) / (TRAIN * (TRAIN - 1))) - level

    def growth(inside: np.ndarray, outside: np.ndarray) -> tuple[float, float]:
        scaled = np.concatenate([errors**2 / np.mean(errors**2) for errors in (inside, outside)])
        return np.mean(outside**2) / np.mean(inside**2), max(1, (np.mean(scaled**2) - 1) / 2)

    def check(rows: pd.DataFrame) -> None:
        y, x = rows["y"].to_numpy(), sm.add_constant(rows[names].to_numpy())
        fit = sm.OLS(y[:TRAIN], x[:TRAIN]).fit()
        ratio, c = growth(fit.resid, y[TRAIN:] - fit.predict(x[TRAIN:]))
        tail(0, *growth(*np.split(np.diff(y), [TRAIN - 1])))
        tail(x.shape[1], ratio, c)
        for level in (0.025, 0.975):
            if tail(0, ratio, c, level) < 0 < tail(TRAIN - 2, ratio, c, level):
                brentq(tail, 0, TRAIN - 2, (ratio, c, level))

    data = pd.DataFrame(columns)
    return seconds(lambda: [check(rows) for _, rows in data.groupby("unique_id")])


def statsforecast_searches(ys: np.ndarray) -> tuple[float, float]:
    """Return the time for all series of the replay, and of the searches on simulated series."""
    from statsforecast.models import AutoARIMA

    AutoARIMA().fit(ys[0])
    began = time.perf_counter()
    for y in ys[:PEER_SERIES]:
        for n in range(TRAIN, ROWS):
            AutoARIMA().fit(y[:n]).predict(1)
    replayed = time.perf_counter()
    # Other series from the same process stand in for the copies, which costs the peer nothing.
    for y in ys[: PEER_SERIES * PEER_COPIES]:
        AutoARIMA().fit(y[:TRAIN]).predict_in_sample()
    scale = SERIES / PEER_SERIES
    return (replayed - began) * scale, (
        time.perf_counter() - replayed
    ) * scale * COPIES / PEER_COPIES


def main() -> None:
    import polars as pl
    from scipy.signal import lfilter

    import steadycast as sc

    rng = np.random.default_rng(0)
    xs, noise = rng.normal(size=(SERIES, ROWS, REGRESSORS)), rng.normal(size=(SERIES, ROWS))
    ys, names = xs.sum(axis=2) + noise, [f"x{j}" for j in range(REGRESSORS)]
    columns = long_columns(ys) | dict(zip(names, np.concatenate(xs).T, strict=True))
    data = pl.DataFrame(columns)
    ours = seconds(lambda: sc.complexity(data, sc.ARIMA(), regressors=names, threads=1))
    peer = in_peers(statsmodels_regressions, columns, names)
    compare("complexity, 1,000 regressions", ours, statsmodels=peer)

    ys = lfilter([1], [1, -0.6], noise)
    data, model = pl.DataFrame(long_columns(ys)), sc.AutoARIMA()
    replay, copies = in_peers(statsforecast_searches, ys)
    ours = seconds(lambda: sc.complexity(data, model, repeats=0, threads=1))
    compare("complexity, 1,000 AutoARIMA replays", ours, statsforecast=replay)
    ours = seconds(lambda: sc.complexity(data, model, threads=1), warm=False)
    compare("the same with k_effective", ours, statsforecast=replay + copies)


if __name__ == "__main__":
    main()
