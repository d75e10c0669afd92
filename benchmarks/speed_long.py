"""CPU time of `SteadyARIMA` on long hourly and daily series, one thread.

    python benchmarks/speed_long.py [--against SRC]

`--against` is the `src` folder of another release, which is timed on the same simulated series.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from functools import partial
from typing import Any

from harness import compare, duration

# The frequency, the rows, the number of series and the share of gaps.
JOBS = {
    "6,000 hours": ("h", 6000, 5, 0.0),
    "6,000 hours, 3% gaps": ("h", 6000, 5, 0.03),
    "900 hours": ("h", 900, 30, 0.0),
    "3,000 days": ("D", 3000, 10, 0.0),
    "800 days, 2% gaps": ("D", 800, 30, 0.02),
}


def simulated(freq: str, rows: int, count: int, gaps: float) -> Any:
    """Return series with two seasons, of which the shorter drifts, and autocorrelated noise."""
    import numpy as np
    import pandas as pd
    from scipy.signal import lfilter

    rng, t = np.random.default_rng(0), np.arange(rows)
    short, long = (24, 168) if freq == "h" else (7, 365.25)
    drifting = 0.3 * rng.normal(size=(count, rows // short + 1, short)).cumsum(axis=1)
    y = 200 + lfilter([1], [1, -0.8], 3 * rng.normal(size=(count, rows)))
    y += drifting.reshape(count, -1)[:, :rows] + 30 * np.sin(2 * np.pi * t / short)
    y += 25 * np.sin(np.pi * t / long) ** 8
    y[:, :-1][rng.random((count, rows - 1)) < gaps] = np.nan
    ds = np.tile(pd.date_range("2015-01-01", periods=rows, freq=freq), count)
    return pd.DataFrame({"unique_id": np.arange(count).repeat(rows), "ds": ds, "y": y.ravel()})


def timings() -> dict[str, float]:
    """Return each job's least time a series, of three runs."""
    import steadycast as sc

    found = {}
    for name, job in JOBS.items():
        work, times = partial(sc.forecast, simulated(*job), 24, sc.SteadyARIMA(), threads=1), []
        for _ in range(3):
            began = time.process_time()
            work()
            times.append(time.process_time() - began)
        found[name] = min(times) / job[2]
    return found


def timings_of(source: str) -> dict[str, float]:
    script = "import json, speed_long; print(json.dumps(speed_long.timings()))"
    path = os.pathsep.join([source, os.path.dirname(os.path.abspath(__file__))])
    environment = os.environ | {"PYTHONPATH": path}
    return json.loads(subprocess.check_output([sys.executable, "-c", script], env=environment))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", metavar="SRC")
    against = parser.parse_args().against
    other = timings_of(against) if against else {}
    for name, ours in timings().items():
        if other:
            compare(f"{name}, a series", ours, other=other[name])
        else:
            print(f"| {name}, a series | {duration(ours)} |")
