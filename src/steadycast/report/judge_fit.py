"""The findings on residuals and on shocks, which need only the fit that made the forecast."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from steadycast.arrays import equal_runs
from steadycast.checks.residuals import FEWEST_ERRORS, ResidualTests
from steadycast.core.batch import Batch
from steadycast.core.panel import TIME
from steadycast.forecasting.tables import TableRows, shock_rows
from steadycast.models.fitted import Fitted
from steadycast.models.pipeline import fit_batch
from steadycast.models.stages.shocks import can_show_shocks
from steadycast.report.finding import OK, WARN, Finding, Findings, skipped
from steadycast.wording import count, moment, number, p_value

# Three tests share 5% of false alarms. Normality is reported but not judged: the check of the
# intervals tells whether it matters.
_PATTERN_P, _VOLATILITY_P, _BIAS_P = 0.03, 0.01, 0.01
# A long series makes any flaw significant, so it must also be this large: as a correlation, or in
# root mean squared errors.
_MATERIAL, _MATERIAL_PATTERN = 0.1, 0.15


def judge_residuals(tests: ResidualTests, batch: Batch) -> Findings:
    """Warn of a pattern, a bias or changing volatility in the one-step errors."""
    columns = {name: values.tolist() for name, values in asdict(tests).items()}
    rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    return dict(zip(batch.series.tolist(), map(_residuals, rows), strict=True))


def _residuals(row: dict[str, Any]) -> Finding:
    if row["n"] < FEWEST_ERRORS:
        return skipped(
            f"the fit leaves {count(row['n'], 'error')}, and the tests need {FEWEST_ERRORS}"
        )
    if row["bias_p"] < _BIAS_P and abs(row["bias"]) > _MATERIAL:
        return Finding(
            WARN,
            f"Its one-step forecasts run too {'low' if row['bias'] > 0 else 'high'}, on average by "
            f"{abs(row['bias']):.2f} of a typical error ({p_value(row['bias_p'])}).",
            "Try a model with a trend, or the blend.",
        )
    if np.isnan(row["ljung_box_p"]):
        return skipped(
            "the model fits exactly, so it leaves no errors to test",
            "Check that the data are real measurements.",
        )
    test = f"Ljung-Box {p_value(row['ljung_box_p'])}"
    if row["ljung_box_p"] < _PATTERN_P and abs(row["worst_acf"]) > _MATERIAL_PATTERN:
        return Finding(
            WARN,
            f"Its errors follow a pattern: they have a correlation of {row['worst_acf']:.2f} with "
            f"those {count(row['worst_lag'], 'period')} before ({test}).",
            "Look for a missing season, holiday or regressor, or try another model.",
        )
    if row["volatility_p"] < _VOLATILITY_P and row["volatility_acf"] > _MATERIAL:
        return Finding(
            WARN,
            "Its errors come in calm and stormy spells: the sizes of nearby errors have a "
            f"correlation of {row['volatility_acf']:.2f} ({p_value(row['volatility_p'])}).",
            "Expect the intervals to be too narrow in a stormy spell and too wide in a calm one.",
        )
    if row["ljung_box_p"] < _PATTERN_P:
        largest = f"{abs(row['worst_acf']):.2f}"
        return Finding(
            OK, f"The pattern in its errors is slight: no correlation exceeds {largest}."
        )
    return Finding(OK, f"Its {row['n']:,} one-step errors show no clear pattern ({test}).")


def find_shocks(fitted: Fitted, batch: Batch) -> TableRows:
    """Return the data's own shocks. A plain model is fitted again, robustly, to find them."""
    if not fitted.model.robust:
        fitted = fit_batch(replace(fitted.model, robust=True), batch)
    return shock_rows(fitted, batch)


def judge_shocks(shocks: TableRows, batch: Batch, robust: bool) -> Findings:
    """Warn of shocks in the data itself."""
    found = {}
    rows = batch.series.tolist(), can_show_shocks(batch, batch.y), batch.observed.tolist()
    for series, searched, values in zip(*rows, strict=True):
        found[series] = Finding(OK, f"None of its {values:,} values is a shock or a level shift.")
        if not searched:
            found[series] = skipped(
                f"its {count(values, 'value')} are too few, too patchy or too often unchanged for "
                "a shock to stand out",
                "Look at the chart for odd values yourself.",
            )
    if not len(shocks.series):
        return found
    kinds, sizes = shocks.columns["kind"], shocks.columns["size"]
    times = batch.calendar.times(shocks.series, shocks.columns[TIME]).to_list()
    firsts = equal_runs(shocks.series)[:-1]
    for first, stop in zip(firsts, [*firsts[1:], len(kinds)], strict=True):
        open_ended = kinds[stop - 1] == "undecided"
        named = stop - 1 if open_ended else first + np.abs(sizes[first:stop]).argmax()
        event = kinds[named], sizes[named], moment(times[named])
        found[int(shocks.series[first])] = _shocks(int(stop - first), *event, robust)
    return found


def _shocks(n: int, kind: str, size: float, when: str, robust: bool) -> Finding:
    move = f"{'rise' if size > 0 else 'fall'} of {number(abs(size))}"
    if kind == "undecided":
        others = f", after {count(n - 1, 'earlier shock')}" * (n > 1)
        return Finding(
            WARN,
            f"The last value ({when}) is an abnormal {move}{others}, and it is too soon to tell "
            "whether it will last.",
            "Check that value, and forecast again when the next one is known.",
        )
    which = ": " if n == 1 else ", the largest "
    fact = (
        f"The data has {count(n, 'shock')}{which}a "
        f"{'one-off' if kind == 'pulse' else 'lasting'} {move} at {when}."
    )
    if robust:
        return Finding(
            WARN,
            fact,
            "Find the cause, and keep a margin: the intervals do not allow for another.",
        )
    return Finding(
        WARN,
        fact,
        "This model takes shocks at face value; fit around them with --robust (robust=True).",
    )
