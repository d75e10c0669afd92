"""An evaluation as a page."""

from collections import Counter

import numpy as np
import polars as pl

from steadycast.arrays import Floats, Ints
from steadycast.checks.backtest.check import Backtest
from steadycast.checks.backtest.plots import errors_by_step, past_forecasts
from steadycast.checks.backtest.remarks import on_best, on_revisions
from steadycast.checks.backtest.trial import Trial
from steadycast.checks.backtest.verdict import verdict
from steadycast.evaluation.rules import NAIVE
from steadycast.io.table import texts
from steadycast.page.parts import Evidence, Grid, grid
from steadycast.page.render import render
from steadycast.wording import count, percent

_SERIES_DRAWN = 6
_MEASURES = {"rmse": "RMSE", "mae": "MAE", "mase": "MASE", "quantile_loss": "Quantile loss"}


def evaluation_page(result: Backtest) -> str:
    """Return the verdict, the scores, and charts of the largest series."""
    trial, panel = result.trial, result.panel
    sizes = result.measures[(trial.valued or [NAIVE])[0]]["sum_size"]
    largest = np.argsort(-sizes, kind="stable")
    drawn = [trial.of_series(series) for series in trial.series[largest[:_SERIES_DRAWN]]]
    *judged, setting = verdict(trial, result.measures)
    sections = {
        "Each forecaster": Evidence(judged),
        "Scores": Evidence(
            [
                "WAPE is the sum of the errors over that of the actual values. Bias is positive "
                "where the forecasts were too high in total. The rest are mean errors."
            ],
            errors_by_step(trial, _points(trial)),
            [grid("Each model", _readable(result.table("pooled"), trial))],
        ),
        "Forecasts and actual values": Evidence(
            ["Whole forecasts are drawn end to end. The largest series come first."],
            [past_forecasts(panel.label(own.series[0]), own, _points(own)) for own in drawn],
        ),
    }
    if revised := on_revisions(result.table("revisions"), trial.valued):
        sections["Revisions"] = Evidence(revised)
    if len(trial.series) > 1:
        sections["Each series"] = Evidence(grids=[_each_series(result, largest)])
    if result.notes or result.failed.height:
        failed = [grid("Series that failed", result.failed)] if result.failed.height else []
        sections["Notes"] = Evidence(result.notes, grids=failed)
    title = panel.label(0) if len(panel) == 1 else count(len(trial.series), "series")
    lines = [*(on_best(trial) or ["How good were these forecasts?"]), setting]
    return render("simple.html", kicker=result.title, title=title, verdict=lines, sections=sections)


def _points(trial: Trial) -> dict[str, Floats]:
    """Return the forecasts to draw: the contenders', and those of the commonest baseline."""
    ((rival, _),) = Counter(trial.best.names).most_common(1)
    return {name: trial[name].point for name in [*trial.valued, rival]}


def _each_series(result: Backtest, order: Ints) -> Grid:
    """List every series, with each forecaster's mean error and that of its baseline."""
    trial = result.trial
    errors = np.where(trial.comparable, np.abs(trial.actual - trial.best.point), np.nan)
    columns = {
        "Series": texts(list(map(result.panel.label, trial.series.tolist()))),
        **{f"{name} ": result.measures[name]["mae"] for name in trial.contenders},
        "Baseline": trial.means(errors),
        "Which is": texts(trial.best.names),
    }
    caption = f"The mean error in all {count(len(order), 'series')}, the largest first"
    return grid(caption, pl.DataFrame(columns).fill_nan(None)[order], len(order))


def _readable(table: pl.DataFrame, trial: Trial) -> pl.DataFrame:
    """Keep the main measures, with shares in percent."""
    shares = {"wape": "WAPE", "bias": "Bias"}
    shares |= {f"coverage_{level}": f"In the {level}% interval" for level in trial.levels}
    for name in shares:
        cells = [None if share is None else percent(share, 1) for share in table[name]]
        table = table.with_columns(texts(cells).alias(name))
    headings = {"model": "Model"} | shares | _MEASURES
    return table[list(headings)].rename(headings)
