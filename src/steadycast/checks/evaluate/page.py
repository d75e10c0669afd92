"""An evaluation as a page."""

from collections.abc import Callable
from itertools import cycle

import numpy as np
import polars as pl

from steadycast.arrays import Ints, run_means
from steadycast.checks.backtest.check import Backtest
from steadycast.checks.backtest.remarks import on_best, on_revisions
from steadycast.checks.backtest.trial import Trial
from steadycast.checks.backtest.verdict import contenders, verdict
from steadycast.evaluation.rules import NAIVE
from steadycast.io.table import texts
from steadycast.page.parts import Evidence, Grid, grid, headed
from steadycast.page.plot import Colour, Plot, Trace
from steadycast.page.render import simple_page
from steadycast.wording import count, percent

_SERIES_DRAWN, _MOST_TIMES = 6, 1_000
_COLOURS: tuple[Colour, ...] = ("blue", "red", "green", "orange")
_SHARES = {"wape": "WAPE", "bias": "Bias", "revision": "Over the RMSE", "improved": "Helped"}
_MEASURES = {"rmse": "RMSE", "mae": "MAE", "mase": "MASE", "quantile_loss": "Quantile loss"}


def evaluation_page(result: Backtest) -> str:
    """Return the verdict, the scores, and charts of the largest series."""
    trial, panel = result.trial, result.panel
    valued = [name for name in contenders(trial) if not trial[name].direction_only]
    sizes = result.measures[(valued or [NAIVE])[0]]["sum_size"]
    largest = trial.series[np.argsort(-sizes, kind="stable")]
    drawn = [trial.take(np.flatnonzero(trial.windows.series == i)) for i in largest[:_SERIES_DRAWN]]
    revisions = result.table("revisions").filter(pl.col("n_revisions") > 0)
    revisions = revisions.group_by("model", maintain_order=True).agg(
        pl.mean("mean_revision", "revision", "improved")
    )
    sections = {
        "Scores": Evidence(
            [
                "WAPE is the sum of the errors over that of the actual values. Bias is positive "
                "where the forecasts were too high in total. The rest are mean errors."
            ],
            [_by_step(trial, valued)] if trial.horizon > 1 and valued else [],
            [grid("Each model", _readable(result.table("pooled"), trial))],
        ),
        "Forecasts and actual values": Evidence(
            ["Each time shows the last forecast made for it. The largest series come first."],
            [_forecasts(own, valued) for own in drawn],
        ),
    }
    revised = on_revisions(result.table("revisions"), valued)
    if revisions.height:
        table = _readable(revisions, trial, mean_revision="Mean size")
        sections["Revisions"] = Evidence(
            revised, grids=[grid("From one cutoff to the next", table)]
        )
    if len(trial.series) > 1:
        sections["Each series"] = Evidence(grids=[_each_series(result, largest)])
    if result.notes or result.failed.height:
        failed = [grid("Series that failed", result.failed)] if result.failed.height else []
        sections["Notes"] = Evidence(result.notes, grids=failed)
    title = panel.label(0) if len(panel) == 1 else count(len(trial.series), "series")
    *judged, setting = verdict(trial, result.measures)
    lines = [*(on_best(trial) or ["How good were these forecasts?"]), setting]
    sections = {"Each forecaster": Evidence(judged)} | sections
    return simple_page(result.title, title, lines, sections)


def _each_series(result: Backtest, order: Ints) -> Grid:
    """List every series, with each forecaster's mean error and that of its baseline."""
    trial = result.trial
    places, baselines = np.searchsorted(trial.series, order), trial.best
    errors = np.where(trial.comparable, np.abs(trial.actual - baselines.point), np.nan)
    columns = {
        "Series": texts([result.panel.label(series) for series in order.tolist()]),
        **{f"{name} ": result.measures[name]["mae"][places] for name in contenders(trial)},
        "Baseline": run_means(errors.ravel(), trial.offsets * trial.horizon)[places],
        "Which is": texts(baselines.names[places]),
    }
    caption = f"The mean error in all {count(len(order), 'series')}, the largest first"
    return grid(caption, pl.DataFrame(columns).fill_nan(None), len(order))


def _readable(table: pl.DataFrame, trial: Trial, **others: str) -> pl.DataFrame:
    """Keep the main measures, with shares in percent."""
    shares = _SHARES | {f"coverage_{x}": f"In the {x}% interval" for x in trial.levels}
    headings = {"model": "Model"} | others | shares | _MEASURES
    for name in shares.keys() & set(table.columns):
        cells = [None if share is None else percent(share, 1) for share in table[name]]
        table = table.with_columns(texts(cells).alias(name))
    return headed(table, **{name: text for name, text in headings.items() if name in table})


def _traces(names: list[str], rival: str, values: Callable[[str], np.ndarray]) -> list[Trace]:
    traces = [Trace(name, values(name), colour) for name, colour in zip(names, cycle(_COLOURS))]
    return traces if rival in names else [*traces, Trace(rival, values(rival), "grey", "dashes")]


def _by_step(trial: Trial, names: list[str]) -> Plot:
    steps, scored = np.flatnonzero(trial.comparable.any(axis=0)), trial.comparable

    def mean_error(name: str) -> np.ndarray:
        errors = np.where(scored, np.abs(trial.actual - trial[name].point), 0.0)
        return errors.sum(axis=0)[steps] / scored.sum(axis=0)[steps]

    rules, times = np.unique(trial.best.names.astype(str), return_counts=True)
    traces = _traces(names, rules[times.argmax()], mean_error)
    return Plot("Mean absolute error by steps ahead", steps + 1, traces, x_name="Step")


def _forecasts(trial: Trial, names: list[str]) -> Plot:
    """Draw one series, with as much history before its forecasts as they span."""
    panel, series, (origins, ahead) = trial.panel, trial.series[0], np.nonzero(trial.scored)
    positions = trial.windows.stops[origins] + ahead
    stop = positions.max() + 1
    axis = np.arange(max(2 * positions.min() - stop, stop - _MOST_TIMES, 0), stop)

    def latest(name: str) -> np.ndarray:
        values = np.full(stop, np.nan)
        values[positions] = trial[name].point[origins, ahead]  # Later origins come last, and stay.
        return values[axis]

    actual = Trace("Actual", panel.values[panel.offsets[series] + axis])
    times = panel.calendar.times(np.full(len(axis), series), axis)
    return Plot(panel.label(series), times, [actual, *_traces(names, trial.best.names[0], latest)])
