"""The audit's test of stability for a forecaster that shows nothing but its forecasts.

A sound forecaster revises a forecast only on news, so its newer forecast of a date is at least as
good as the average of that and the one before. A jumpy one is beaten by that average.
"""

import numpy as np

from steadycast.checks.backtest.trial import Trial, run_trial
from steadycast.checks.case import Case
from steadycast.checks.finding import OK, UNCLEAR, WARN, Finding, Findings, skipped
from steadycast.checks.gain import gain_over
from steadycast.core.readout import Readout
from steadycast.evaluation.significance import SIGNIFICANCE
from steadycast.wording import p_value, percent

_MATERIAL = 0.95  # the average's RMSE over the newer forecast's
_JUMPY_P = 0.025


def judge_revisions(case: Case) -> Findings:
    found = {series: skipped(reason) for series, reason in case.untried.items()}
    if (trial := _overlapping(case)) is None:
        return found
    point, stops = trial[case.model.name].point, trial.windows.stops
    gaps = np.diff(stops, prepend=0)
    gaps[trial.offsets[:-1]] = trial.horizon
    steps = np.arange(trial.horizon) + gaps[:, None]
    earlier = np.take_along_axis(np.roll(point, 1, axis=0), steps.clip(max=trial.horizon - 1), 1)
    back = np.where(steps < trial.horizon, earlier - point, np.nan)
    ratios = gain_over(trial, point + back / 2, point, trial.overlap(1)).ratio
    # A sound forecaster would lose by the average, so the test is whether any step back gains.
    tests = gain_over(trial, point + back / 100, point, trial.overlap(1)).p
    rows = zip(trial.series.tolist(), ratios.tolist(), tests.tolist(), strict=True)
    return {series: _finding(ratio, p) for series, ratio, p in rows} | found


def _overlapping(case: Case) -> Trial | None:
    """Return past forecasts that reach far enough to cover some dates twice."""
    if case.trial is None or case.horizon > 1:
        return case.trial
    models = {case.model.name: case.model}
    return run_trial(
        models, case.trial.windows, 2, Readout(), threads=case.threads, predict=case.predict
    )


def _finding(ratio: float, p: float) -> Finding:
    if np.isnan(ratio):
        return skipped("no two of its past forecasts cover the same date", "Try a longer horizon.")
    saving = (
        f"its revisions overshoot ({p_value(p)}), and averaging each forecast with the one before "
        f"would cut the error by {percent(1 - ratio)}"
    )
    if ratio < _MATERIAL and p < _JUMPY_P:
        return Finding(
            WARN,
            f"Its forecasts of the same date jump about: {saving}.",
            "Do not act on a single revision.",
            ratio,
            "Its forecasts jump about more than the news warrants.",
        )
    if ratio < _MATERIAL and p < 2 * SIGNIFICANCE:
        fact = f"Its forecasts of the same date may jump about: {saving}."
        return Finding(UNCLEAR, fact, "Check again as data arrives.", ratio)
    fact = "Its forecasts of the same date show no sign of changing more than the news warrants."
    return Finding(OK, fact, value=ratio)
