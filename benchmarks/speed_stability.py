"""The path of 981 automatic fits, from 20 to 1,000 points, against a loop over statsforecast.

The peer is timed at every STRIDE-th origin (by default 1), and its time scaled up to all of them.
"""

import sys
import time

import numpy as np
from harness import compare, in_peers, seconds

FIRST, LAST = 20, 1000


def statsforecast_path(y: np.ndarray, stride: int) -> float:
    from statsforecast.models import AutoARIMA

    AutoARIMA().fit(y[:FIRST])
    origins = range(FIRST + stride // 2, LAST + 1, stride)
    began = time.perf_counter()
    for n in origins:
        AutoARIMA().fit(y[:n]).predict(1)
    return (time.perf_counter() - began) * (LAST - FIRST + 1) / len(origins)


def main(stride: int) -> None:
    from steadiness_worlds import AR4, autoregression

    import steadycast as sc

    y = autoregression(np.random.default_rng(0), LAST, AR4)
    ours = seconds(lambda: sc.stability(y, sc.AutoARIMA(), FIRST, step=1, threads=1).path)
    compare("stability, 981 fits", ours, statsforecast=in_peers(statsforecast_path, y, stride))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1)
