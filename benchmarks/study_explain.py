"""Check explanations on all of M3 and on long seasons, and the equation form on simulations."""

import warnings

import numpy as np
import polars as pl
from harness import SEASONS, long_columns, m3
from scipy.signal import lfilter

import steadycast as sc
from steadycast.core.batch import Batch
from steadycast.explanation.arima_forecast import split_forecasts
from steadycast.explanation.roots import Thresholds
from steadycast.models.arima.family import ArimaFamily
from steadycast.models.fitted import Fitted
from steadycast.models.model import Model

PARTS = ["trend", "seasonal", "transitory", "irregular", "base", "regressors", "shocks", "other"]


def errors(table: pl.DataFrame, whole: str) -> pl.DataFrame:
    """Return each series' worst miss of the sum and its largest part, relative to its size."""
    parts = [pl.col(name) for name in PARTS if name in table.columns]
    size = pl.col(whole).abs().max()
    return table.group_by("unique_id").agg(
        miss=(pl.sum_horizontal(parts) - pl.col(whole)).abs().max() / size,
        largest=pl.max_horizontal(part.abs() for part in parts).max(),
        size=size,
    )


def check(name: str, panels: list[tuple[list[np.ndarray], Model, int]]) -> None:
    count = missing = approximate = regrouped = 0
    miss = largest = 0.0
    for series, model, horizon in panels:
        frame = pl.DataFrame(long_columns(series))
        result = sc.explain(frame, horizon, model)
        if isinstance(model, ArimaFamily):
            miss = max(miss, *sc.fit(frame, model).map(left_to_trend))
        both = pl.concat([errors(result.components, "forecast"), errors(result.history, "actual")])
        sizes = np.array([np.abs(y).max() for y in series])[both["unique_id"]]
        miss = max(miss, both["miss"].max())
        largest = max(largest, (both["largest"] / np.maximum(sizes, both["size"])).max())
        count += len(series)
        missing += result.failures.height + result.missing_history.height
        approximate += (result.summary["history"] == "approximate").sum()
        regrouped += result.summary["regrouped"].sum()
    counts = f"{count:,} | {missing} | {approximate} | {regrouped}"
    print(f"| {name} | {counts} | {miss:.0e} | {largest:.2f} |", flush=True)


def left_to_trend(fitted: Fitted, batch: Batch) -> float:
    """Return the worst relative miss of ARIMA components before the trend takes up rounding."""
    core, dynamics, worst = fitted.run(batch).core, fitted.dynamics, 0.0
    forecasts = dynamics.project(core, 200).mean
    for split in split_forecasts(dynamics, core, fitted.ok, Thresholds()):
        windows, own = split.windows[:, None], forecasts[split.windows]
        line = dynamics.line(core, windows, core.lengths[windows] + np.arange(200))
        miss = np.abs(np.nansum(split.forecasts(200), axis=1) + line - own)
        worst = max(worst, (miss.max(axis=1) / np.abs(own).max(axis=1)).max())
    return worst


def long_seasons(season: int, count: int = 10) -> list[np.ndarray]:
    generator, t = np.random.default_rng(season), np.arange(8 * season)
    waves = np.sin(2 * np.pi * t / season + generator.uniform(0, 6, size=(count, 1)))
    noise = lfilter([1], [1, -0.7], generator.normal(size=(count, len(t))))
    return list(100 + 10 * waves + noise + 0.2 * generator.normal(size=noise.shape).cumsum(axis=1))


def equation_form(draws: int = 500, n: int = 300) -> None:
    """Fit y = 0.6 y[-1] + 2 x + e + 0.3 e[-1], in levels and summed once."""
    generator = np.random.default_rng(0)
    x = lfilter([1], [1, -0.5], generator.normal(size=(draws, n + 100)))
    e = lfilter([1, 0.3], [1], generator.normal(size=x.shape))
    x, y = x[:, 100:], lfilter([1], [1, -0.6], 2 * x + e)[:, 100:]
    for d in (0, 1):
        frame = pl.DataFrame(long_columns(list(y)) | {"x": x.ravel()})
        fits = sc.fit(frame, sc.ARIMA((1, d, 1), regression="equation"), regressors="x")
        for term, truth in (("x", 2.0), ("ar1", 0.6)):
            estimate, lo, hi = fits.coefficients.filter(term=term).select("estimate", "lo", "hi")
            covered = ((lo < truth) & (hi > truth)).mean()
            print(
                f"d={d} {term}: mean {estimate.mean():.3f}, sd {estimate.std():.3f}, "
                f"95% intervals cover {covered:.1%}"
            )
        x, y = x.cumsum(axis=1), y.cumsum(axis=1)


if __name__ == "__main__":
    warnings.simplefilter("ignore", sc.LeftOutWarning)
    heads = "Data, model", "Series", "No history", "Approximate", "Regrouped", "Worst sum"
    print(f"| {' | '.join(heads)} | Largest part |")
    print("|---|---|---|---|---|---|---|")
    trains = {kind: [series.train for series in m3(kind)] for kind in SEASONS}
    for family in (sc.AutoARIMA, sc.SteadyARIMA, sc.AutoETS, sc.Theta, sc.Blend):
        panels = [(trains[kind], family(season_length=m), 18) for kind, m in SEASONS.items()]
        check(f"M3, {family.__name__}", panels)
    for family in (sc.AutoARIMA, sc.SteadyARIMA):
        panels = [(long_seasons(m), family(season_length=m), 2 * m) for m in (24, 52, 168)]
        check(f"Seasons of 24, 52 and 168, {family.__name__}", panels)
    equation_form()
