"""Accuracy, coverage and steadiness of the automatic models.

    python benchmarks/study_accuracy.py [M4_HOURLY_TRAIN M4_HOURLY_TEST]

The M4 files have the columns unique_id, ds and y.
"""

import sys
import warnings

import numpy as np
import polars as pl
from arima_worlds import AIRLINE_MA, AR4, arima, coverage, frame, with_shocks
from harness import SEASONS, Series, long_columns, m3, mase_scale

import steadycast as sc

WORLDS = {
    "white noise": {},
    "AR(1), 0.5": {"ar": [0.5]},
    "AR(1), 0.9": {"ar": [0.9]},
    "ARMA(1,1)": {"ar": [0.7], "ma": [0.3]},
    "AR(4)": {"ar": AR4},
    "random walk with drift": {"d": 1, "drift": 0.3},
    "ARIMA(0,1,1)": {"d": 1, "ma": [-0.5]},
    "ARIMA(1,1,0)": {"d": 1, "ar": [0.6]},
    "ARIMA(0,2,1)": {"d": 2, "ma": [-0.6]},
    "airline": {"d": 1, "season": 12, "ma": AIRLINE_MA},
}


def scores(series: list[Series], model: object, lag: int) -> np.ndarray:
    """Return each series' MASE, 95% coverage and scaled interval score."""
    actual = np.array([s.test for s in series])
    table = sc.forecast(
        pl.DataFrame(long_columns([s.train for s in series])),
        actual.shape[1],
        model,
        point="median",
    )
    point, low, high = (
        table[c].to_numpy().reshape(actual.shape) for c in ("forecast", "lo_95", "hi_95")
    )
    scale = np.array([mase_scale(s, lag) for s in series])
    outside = np.maximum(low - actual, 0) + np.maximum(actual - high, 0)
    errors, score = np.abs(point - actual).mean(axis=1), (high - low + 40 * outside).mean(axis=1)
    return np.column_stack([errors / scale, (outside == 0).mean(axis=1), score / scale])


def on_m3(every: int) -> None:
    sets = {kind: m3(kind, every) for kind in SEASONS}
    print(f"M3, {sum(map(len, sets.values()))} series: MASE (coverage) for all,", *SEASONS)
    for family in (sc.AutoARIMA, sc.SteadyARIMA, sc.AutoETS, sc.Theta, sc.Blend):
        each = [scores(sets[kind], family(season_length=m), m) for kind, m in SEASONS.items()]
        means = [part.mean(axis=0) for part in [np.vstack(each), *each]]
        cells = " | ".join(f"{mase:.3f} ({covered:.1%})" for mase, covered, _ in means)
        print(f"| `{family.__name__}` | {cells} | {means[0][2]:.1f} |")


def on_hourly(*paths: str) -> None:
    train, test = (pl.read_csv(path).partition_by("unique_id") for path in paths)
    series = [
        Series("", a["y"].to_numpy(), b["y"].to_numpy()) for a, b in zip(train, test, strict=True)
    ]
    for family in (sc.SteadyARIMA, sc.Blend):
        mase, covered, _ = scores(series, family(season_length=(24, 168)), 24).mean(axis=0)
        print(f"M4 hourly, {family.__name__}: MASE {mase:.3f}, coverage {covered:.1%}")


def on_ar4(model: object, rng: np.random.Generator) -> None:
    def true_order(series: list) -> float:
        summary = sc.fit(frame(series), model).summary
        return summary["structure"].str.starts_with("ARIMA(4,0,0)").mean()

    def largest_error(shift: float) -> float:
        series = [arima(rng, 1000, AR4) for _ in range(200)]
        after = np.arange(1000) >= rng.integers(200, 800, (200, 1))
        pairs = zip(series, after, strict=True)
        fits = sc.fit(frame([with_shocks(rng, y) + shift * y.std() * a for y, a in pairs]), model)
        found = [[fits[i].coef.get(f"ar{lag}", 0) for lag in (1, 2, 3, 4)] for i in fits]
        return np.median(np.abs(found - AR4).max(axis=1))

    def changes(y: np.ndarray) -> int:
        forms = sc.fit(frame([y[:n] for n in range(20, 1001)]), model).summary["structure"]
        return (forms != forms.shift()).sum()

    clean = [arima(rng, 400, AR4) for _ in range(500)]
    print(
        f"{model}: true order {true_order(clean):.1%} clean, "
        f"{true_order([with_shocks(rng, y) for y in clean]):.1%} shocked; "
        f"largest error {largest_error(0):.3f}, {largest_error(3):.3f} with a shift; "
        f"median changes {np.median([changes(arima(rng, 1000, AR4)) for _ in range(25)])}"
    )


def on_gaussian(n: int, rng: np.random.Generator) -> None:
    for name, world in WORLDS.items():
        y = 1000 + np.array([arima(rng, n + 12, **world) for _ in range(1500)])
        fits = sc.fit(frame(y[:, :n]), sc.SteadyARIMA(season_length=world.get("season", 1)))
        covered, flagged = coverage(fits.forecast(12), y[:, n:]), fits.summary["n_shocks"] > 0
        print(f"n={n}, {name}: coverage {covered:.1%}, false shocks in {flagged.mean():.1%}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    on_m3(every=1)
    if sys.argv[1:]:
        on_hourly(*sys.argv[1:])
    for automatic in (sc.AutoARIMA(), sc.SteadyARIMA()):
        on_ar4(automatic, np.random.default_rng(101))
    for length in (100, 400):
        on_gaussian(length, np.random.default_rng(102))
