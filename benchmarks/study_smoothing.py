"""Accuracy of AutoETS and Theta, and the coverage of their 95% intervals, on all of M3.

python benchmarks/study_smoothing.py
"""

from functools import partial

import numpy as np
import polars as pl
from harness import SEASONS, long_columns, m3, mase

import steadycast as sc

MODELS = {
    "AutoETS()": sc.AutoETS,
    "Theta()": sc.Theta,
    "Theta(theta=2)": partial(sc.Theta, theta=2),
}


def scores(model: sc.AutoETS | sc.Theta, kind: str) -> np.ndarray:
    """Return a row of MASE and coverage for each series of one kind."""
    series = m3(kind)
    actual = np.array([s.test for s in series])
    frame = pl.DataFrame(long_columns([s.train for s in series]))
    table = sc.forecast(frame, actual.shape[1], model, level=(95,))
    point, lo, hi = (
        table[c].to_numpy().reshape(actual.shape) for c in ("forecast", "lo_95", "hi_95")
    )
    errors = [mase(s, row, SEASONS[kind]) for s, row in zip(series, point, strict=True)]
    return np.column_stack([errors, ((lo <= actual) & (actual <= hi)).mean(axis=1)])


if __name__ == "__main__":
    print("| MASE (coverage) |", " | ".join([*SEASONS, "all"]), "|")
    for name, family in MODELS.items():
        parts = [scores(family(season_length=season), kind) for kind, season in SEASONS.items()]
        means = [part.mean(axis=0) for part in (*parts, np.concatenate(parts))]
        print(
            f"| `{name}` |", " | ".join(f"{error:.3f} ({cover:.0%})" for error, cover in means), "|"
        )
