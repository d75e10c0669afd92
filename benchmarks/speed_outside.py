"""Our overhead on statsforecast's models: `backtest` beside its own `cross_validation`.

Both run in this environment on one thread, from the same origins and with the same intervals.
"""

import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

from harness import long_columns, m3

ROWS, HORIZON, STEP, ORIGINS, LEVELS = 96, 6, 6, 4, [80, 95]


def cpu_seconds(works: list[Callable[[], Any]], repeats: int = 3) -> list[float]:
    """Return the least CPU time of each, taking turns so that a busy machine favours none."""

    def timed(work: Callable[[], Any]) -> float:
        began = time.process_time()
        work()
        return time.process_time() - began

    rounds = [list(map(timed, works)) for _ in range(repeats)]
    return list(map(min, zip(*rounds, strict=True)))


def main() -> None:
    import pandas as pd
    from statsforecast import StatsForecast, models

    import steadycast as sc

    warnings.simplefilter("ignore")
    series = [each.train[-ROWS:] for each in m3("monthly") if len(each.train) >= ROWS]
    cases = [
        (models.AutoARIMA(), 12),
        (models.AutoETS(12), 12),
        (models.AutoTheta(12), 40),
        (models.SeasonalNaive(12), 800),
    ]
    print("| Model | Fits | cross_validation | backtest | Overhead |\n|---|---|---|---|---|")
    for model, count in cases:
        frame = pd.DataFrame(long_columns(series[:: len(series) // count][:count]))
        own = partial(StatsForecast([model], 1).cross_validation, HORIZON, frame, ORIGINS, STEP)
        origins = {"start": ROWS - HORIZON - (ORIGINS - 1) * STEP, "step": STEP}
        ours = partial(sc.backtest, frame, HORIZON, models=[model], level=LEVELS, **origins)
        assert ours(threads=1).scores["n_forecasts"].max() == ORIGINS * HORIZON
        theirs, mine = cpu_seconds(
            [partial(own, level=LEVELS), lambda ours=ours: ours(threads=1).scores]
        )
        fits = ORIGINS * count
        print(f"| {model} | {fits:,} | {theirs:.2f} s | {mine:.2f} s | {mine / theirs - 1:.0%} |")


if __name__ == "__main__":
    main()
