"""The figures in docs/stability.md. Arguments: paths, settling, false or power; then the draws."""

import sys

import numpy as np
import polars as pl
from steadiness_worlds import AR4, airline, autoregression, frame, shocked, walk, wave

import steadycast as sc
from steadycast.models.model import Model

LEVEL = 100


def paths(draws: int) -> None:
    """AR(4) on 1,000 points: the path from row 20 on, clean and shocked, and the stress test."""
    rng, models = np.random.default_rng(0), [sc.AutoARIMA(), sc.SteadyARIMA()]
    clean = [autoregression(rng, 1000, AR4) for _ in range(max(draws // 10, 1))]
    for name, series in (("clean", clean), ("shocked", [shocked(rng, y) for y in clean])):
        summary = sc.stability(frame(series), models, start=20, step=1).summary.drop("unique_id")
        summary = summary.with_columns(pl.col("settled_at").fill_null(1000))
        print(name, summary.group_by("model", maintain_order=True).median())
    for model in models:
        summary = sc.stress(frame(clean), model).summary.drop("unique_id")
        print(summary.group_by("model", "robust", maintain_order=True).median())


def settling(draws: int, n: int = 1000) -> None:
    """How often a model settles after the middle or never: unchanged, then with a change there."""
    noise, late = LEVEL + np.random.default_rng(3).normal(size=(draws, n)), np.arange(n) >= n // 2
    for model, usual, change in (
        (sc.AutoETS(), 0, 4),
        (sc.ARIMA(terms=[sc.Fourier(12)]), wave(n), wave(n) / 2),
        (sc.ARIMA(terms=[sc.RadialBasis(range(0, n + 1, 250))]), 0, 4),
        (sc.ARIMA(terms=[sc.RadialBasis()]), 0, 4),
    ):
        worlds = (frame(noise + usual + planted) for planted in (0, change * late))
        settled = (sc.stability(data, model, step=25).summary["settled_at"] for data in worlds)
        print(model, *(f"{(rows.fill_null(n) > n // 2).mean():.0%}" for rows in settled))


def report(name: str, series: list[np.ndarray], model: Model) -> None:
    n = len(series[0])
    drifts = sc.stability(frame([LEVEL + y for y in series]), model, step=n).drift["drifts"]
    print(f"| {name} | {model.name} | {n} | {drifts.fill_null(False).mean():.0%} |", flush=True)


def false(draws: int) -> None:
    """How often a series that never changes is said to drift."""
    rng = np.random.default_rng(1)
    worlds = {"AR(1)": (autoregression, 1), "airline": (airline, 12), "random walk": (walk, 1)}
    for name, (world, season) in worlds.items():
        for n in (60, 144, 400):
            report(
                name, [world(rng, n) for _ in range(draws)], sc.SteadyARIMA(season_length=season)
            )
    series = [shocked(rng, autoregression(rng, 400)) for _ in range(draws)]
    report("AR(1) with shocks", series, sc.SteadyARIMA())


def power(draws: int, n: int = 200) -> None:
    """The same for a change planted between 40% and 60% of the way, and for none."""
    rng = np.random.default_rng(2)
    steady, monthly = sc.SteadyARIMA(), sc.SteadyARIMA(season_length=12)
    fourier, radial = (sc.ARIMA(terms=[term]) for term in (sc.Fourier(12), sc.RadialBasis()))

    def ar(*coefficients: float) -> np.ndarray:
        return autoregression(rng, n, coefficients or (0.0,))

    cases = [
        ("AR 0.8 to -0.5", steady, lambda late: np.where(late, ar(-0.5), ar(0.8))),
        ("AR 0.9 to 0", steady, lambda late: np.where(late, ar(), ar(0.9))),
        ("AR(1), level up 6 sd", steady, lambda late: ar(0.6) + 6 * late),
        ("AR(1), level up 4 sd", steady, lambda late: ar(0.6) + 4 * late),
        ("AR(1), trend of 0.3 sd begins", steady, lambda late: ar(0.6) + 0.3 * late.cumsum()),
        ("airline, level up 8 sd", monthly, lambda late: airline(rng, n) + 8 * late),
        ("season flips", monthly, lambda late: ar(0.3) + wave(n) * (1 - 2 * late)),
        ("season doubles", monthly, lambda late: ar(0.3) + wave(n) * (1 + late)),
        ("noise, unchanged", sc.AutoETS(), lambda late: ar()),
        ("noise, level up 4 sd", sc.AutoETS(), lambda late: ar() + 4 * late),
        ("Fourier, unchanged", fourier, lambda late: ar() + wave(n)),
        ("Fourier, season up 50%", fourier, lambda late: ar() + wave(n) * (1 + late / 2)),
        ("radial, unchanged", radial, lambda late: ar()),
        ("radial, level up 4 sd", radial, lambda late: ar() + 4 * late),
        ("radial, level up 6 sd", radial, lambda late: ar() + 6 * late),
    ]
    for name, model, world in cases:
        starts = rng.uniform(0.4, 0.6, draws) * n
        report(name, [world(np.arange(n) >= start) for start in starts], model)


if __name__ == "__main__":
    pl.Config(tbl_cols=20, tbl_width_chars=160, float_precision=3)
    for study in (paths, settling, false, power):
        if sys.argv[1:2] in ([], [study.__name__]):
            study(int(sys.argv[2]) if sys.argv[2:] else 50)
