"""The audit's finding on complexity: too many regressors, or a fit that flatters itself."""

from functools import partial

import numpy as np

from steadycast.arrays import Floats
from steadycast.checks.case import Case, attempt, reasons_of
from steadycast.checks.complexity.check import Complexity, complexity
from steadycast.checks.complexity.verdict import crowding
from steadycast.checks.finding import OK, UNCLEAR, WARN, Finding, Findings, skipped
from steadycast.checks.gain import Gain, gain_over
from steadycast.checks.registry import Check
from steadycast.checks.shocks.episodes import shocked
from steadycast.checks.stability.judge import changed
from steadycast.core.batch import Batch
from steadycast.core.forecaster import Can
from steadycast.errors import NoSeriesLeft
from steadycast.evaluation.rules import is_sparse
from steadycast.models.fitted import Fitted
from steadycast.wording import Reason, sentence

_BY_ACCURACY = "Judge the model by its accuracy."
_COUNTABLE = Can.COEFFICIENTS | Can.RESIDUALS
_FLATTERING = 1.5  # the RMSE of real forecasts over that of the fit


def measure(case: Case) -> Complexity | NoSeriesLeft:
    return attempt(lambda: complexity(case.recent, case.model, repeats=0, threads=case.threads))


def judge(case: Case) -> Findings:
    """Set the backtest's one-step errors against those of the fit itself on the same dates."""
    if _COUNTABLE not in case.model.can:
        finding = skipped("the model shows no coefficients to count", _BY_ACCURACY)
        return dict.fromkeys(range(len(case)), finding)
    found = {series: skipped(reason) for series, reason in case.untried.items()}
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
        rows = batch.spread(case.panel.offsets[batch.series]) + batch.positions
        predicted[rows] = fitted.run(batch).predicted

    case.fits.map(fill)
    return predicted


def _crowded(case: Case) -> Findings:
    """Find the series that have too few rows for their regressors."""
    if len(case.panel.regressor_names) == len(case.panel.auxiliary):
        return {}
    if isinstance(result := case.once(measure), NoSeriesLeft):
        return {}
    kept = np.setdiff1d(np.arange(len(case)), list(reasons_of(result))).tolist()
    summary, details = (result.table(name).to_dicts() for name in ("summary", "details"))
    found = {}
    for series, counts, row in zip(kept, summary, details, strict=True):
        if row["too_many_regressors"]:
            why = Reason.of(crowding(counts | row))
            words = sentence(why.cause), sentence(why.advice)
            found[series] = Finding(WARN, *words, row["n_regressors"])
    return found


def _finding(gain: Gain, excused: bool) -> Finding:
    if np.isnan(gain.p):
        return skipped("the fit leaves too few errors to compare", _BY_ACCURACY)
    finding = partial(Finding, value=gain.ratio**2)
    fact = f"One step ahead, its past error was {gain.words('its own fit to the same dates')}"
    if gain.ratio < _FLATTERING:
        return finding(OK, f"{fact}: no sign of overfitting.")
    if excused or gain.low < _FLATTERING:
        cause = "its shocks, changes or zeros" if excused else "chance"
        return finding(UNCLEAR, f"{fact}, which {cause} could explain.", _BY_ACCURACY)
    brief = "It fits the past much better than it forecasts, so it may be overfitted."
    return finding(WARN, f"{fact}, so it may be overfitted.", "Try a smaller model.", brief=brief)


CHECK = Check(name="complexity", question="Is the model overfitted?", place=7, judge=judge)
