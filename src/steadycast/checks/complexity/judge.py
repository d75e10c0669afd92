"""The audit's finding on complexity: too many regressors, or a fit that flatters itself."""

from functools import partial

import numpy as np

from steadycast.arrays import Floats
from steadycast.checks.case import Case
from steadycast.checks.complexity.check import FEWEST_VALUES
from steadycast.checks.complexity.measures import crowded, n_regressors
from steadycast.checks.complexity.split import training_rows
from steadycast.checks.complexity.verdict import crowding
from steadycast.checks.finding import OK, UNCLEAR, WARN, Finding, Findings, skipped
from steadycast.checks.gain import Gain, gain_over
from steadycast.checks.registry import Check
from steadycast.checks.shocks.episodes import shocked
from steadycast.checks.stability.judge import changed
from steadycast.core.batch import Batch
from steadycast.core.forecaster import Can
from steadycast.core.windows import Windows
from steadycast.evaluation.origins import rows_in
from steadycast.evaluation.rules import is_sparse
from steadycast.evaluation.thresholds import GROSS
from steadycast.models.fitted import Fitted

_BY_ACCURACY = "Judge the model by its accuracy."
_COUNTABLE = Can.COEFFICIENTS | Can.RESIDUALS


def judge(case: Case) -> Findings:
    """Set the backtest's one-step errors against those of the fit itself on the same dates."""
    if _COUNTABLE not in case.model.can:
        finding = skipped("the model shows no coefficients to count", _BY_ACCURACY)
        return dict.fromkeys(range(len(case)), finding)
    found = case.skipped
    if (trial := case.trial) is not None:
        series = trial.windows.series
        rows = (case.panel.offsets[:-1] + case.unseen)[series] + trial.windows.stops
        ours, fitted = trial[case.model.name].point[:, :1], _predicted(case)[rows, None]
        excused = changed(case) | is_sparse(case.panel)
        excused[list(case.once(shocked).episodes)] = True
        gains = gain_over(trial, ours, fitted, trial.overlap(1)).each()
        pairs = zip(trial.series.tolist(), gains, strict=True)
        found = {one: _finding(gain, excused[one]) for one, gain in pairs} | found
    return found | _crowded(case)


def _predicted(case: Case) -> Floats:
    """Return the fit's prediction of each row of the panel from the rows before."""
    predicted = np.full(len(case.panel.values), np.nan)

    def fill(fitted: Fitted, batch: Batch) -> None:
        predicted[rows_in(case.panel, batch)] = fitted.run(batch).predicted

    case.fits.map(fill)
    return predicted


def _crowded(case: Case) -> Findings:
    """Find the series that have too few rows for their regressors."""
    windows = Windows.from_start(case.recent, np.arange(len(case)), case.recent_ends)
    rows, regressors = training_rows(case.observed), n_regressors(case.panel)
    series = np.flatnonzero(case.observed >= FEWEST_VALUES)
    too_many, gains = crowded(case.model, windows[series], rows[series], case.threads)
    return {
        one: Finding(WARN, *crowding(regressors, rows[one], gain), regressors)
        for one, gain in zip(series[too_many].tolist(), gains[too_many], strict=True)
    }


def _finding(gain: Gain, excused: bool) -> Finding:
    if np.isnan(gain.p):
        return skipped("the fit leaves too few errors to compare", _BY_ACCURACY)
    finding = partial(Finding, value=gain.ratio**2)
    fact = f"One step ahead, its past error was {gain.words('its own fit to the same dates')}"
    if gain.ratio < GROSS:
        return finding(OK, f"{fact}: no sign of overfitting.")
    if excused or gain.low < GROSS:
        cause = "its shocks, changes or zeros" if excused else "chance"
        return finding(UNCLEAR, f"{fact}, which {cause} could explain.", _BY_ACCURACY)
    brief = "It fits the past much better than it forecasts, so it may be overfitted."
    return finding(WARN, f"{fact}, so it may be overfitted.", "Try a smaller model.", brief=brief)


CHECK = Check(name="complexity", question="Is the model overfitted?", place=7, judge=judge)
