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
from steadycast.evaluation.revisions import earlier_cells
from steadycast.evaluation.thresholds import FIRM, MATERIAL, SUGGESTIVE
from steadycast.wording import p_value, percent


def judge_revisions(case: Case) -> Findings:
    if (trial := case.trial) is None:
        return case.skipped
    if case.horizon == 1:  # Forecasts must reach far enough to cover some dates twice.
        settings = {"threads": case.threads, "predict": case.predict}
        trial = run_trial(trial.models, trial.windows, 2, Readout(), Trial, **settings)
    point = trial[case.model.name].point
    back = np.append(point, np.nan)[earlier_cells(trial)] - point
    ratios = gain_over(trial, point + back / 2, point, trial.overlap(1)).ratio
    # A sound forecaster would lose by the average, so the test is whether any step back gains.
    tests = gain_over(trial, point + back / 100, point, trial.overlap(1)).p
    rows = zip(trial.series.tolist(), ratios.tolist(), tests.tolist(), strict=True)
    return {series: _finding(ratio, p) for series, ratio, p in rows} | case.skipped


def _finding(ratio: float, p: float) -> Finding:
    if np.isnan(ratio):
        return skipped("no two of its past forecasts cover the same date", "Try a longer horizon.")
    saving = (
        f"its revisions overshoot ({p_value(p)}), and averaging each forecast with the one before "
        f"would cut the error by {percent(1 - ratio)}"
    )
    if ratio < 1 - MATERIAL and p < FIRM:
        return Finding(
            WARN,
            f"Its forecasts of the same date jump about: {saving}.",
            "Do not act on a single revision.",
            ratio,
            "Its forecasts jump about more than the news warrants.",
        )
    if ratio < 1 - MATERIAL and p < SUGGESTIVE:
        fact = f"Its forecasts of the same date may jump about: {saving}."
        return Finding(UNCLEAR, fact, "Check again as data arrives.", ratio)
    fact = "Its forecasts of the same date show no sign of changing more than the news warrants."
    return Finding(OK, fact, value=ratio)
