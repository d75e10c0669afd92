"""The complexity check on 1,000 series, against the same computation in a loop.

The automatic peer would take hours, so it is timed on a few series and copies and scaled up.
"""

import time

import numpy as np
from harness import compare, in_peers, long_columns, seconds

SERIES, ROWS, TRAIN, REGRESSORS, COPIES = 1000, 72, 48, 4, 200
PEER_SERIES, PEER_COPIES = 5, 10


def statsmodels_regressions(ys: np.ndarray, xs: np.ndarray) -> float:
    import statsmodels.api as sm
    from scipy.optimize import brentq
    from scipy.special import fdtrc

    def tail(k: float, ratio: float, c: float, level: float = 0.0) -> float:
        left = TRAIN - k
        freedom = 1 / (c / (ROWS - TRAIN) + k / (TRAIN * left))
        return fdtrc(freedom, left / c, ratio * left * (left - 1) / (TRAIN * (TRAIN - 1))) - level

    def check(y: np.ndarray, x: np.ndarray) -> None:
        x = sm.add_constant(x)
        fit = sm.OLS(y[:TRAIN], x[:TRAIN]).fit()
        squares = [fit.resid**2, (y[TRAIN:] - fit.predict(x[TRAIN:])) ** 2]
        ratio = squares[1].mean() / squares[0].mean()
        c = max(1, (np.mean(np.concatenate([s / s.mean() for s in squares]) ** 2) - 1) / 2)
        tail(x.shape[1], ratio, c)
        for level in (0.025, 0.975):
            if tail(0, ratio, c, level) < 0 < tail(TRAIN - 2, ratio, c, level):
                brentq(tail, 0, TRAIN - 2, (ratio, c, level))

    return seconds(lambda: [check(y, x) for y, x in zip(ys, xs, strict=True)])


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
    data = pl.DataFrame(long_columns(ys) | dict(zip(names, np.concatenate(xs).T, strict=True)))
    ours = seconds(lambda: sc.complexity(data, sc.ARIMA(), regressors=names, threads=1))
    peer = in_peers(statsmodels_regressions, ys, xs)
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
