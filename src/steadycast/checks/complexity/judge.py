"""The audit's finding on complexity: too many regressors, or errors that grow too much."""

from functools import partial
from typing import Any

from steadycast.checks.case import Case, attempt, reasons_of
from steadycast.checks.complexity.check import Complexity, complexity
from steadycast.checks.complexity.verdict import crowding
from steadycast.checks.finding import OK, UNCLEAR, WARN, Finding, Findings, skipped
from steadycast.checks.registry import Check
from steadycast.checks.shocks.episodes import shocked
from steadycast.checks.stability.judge import changed
from steadycast.core.forecaster import Can
from steadycast.errors import NoSeriesLeft
from steadycast.page.parts import Evidence
from steadycast.wording import Reason, count, p_value, sentence

_BY_ACCURACY = "Judge the model by its accuracy."
_ROWS_PER_PARAMETER = 30  # beyond which even a wide search overfits little
_COUNTABLE = Can.COEFFICIENTS | Can.RESIDUALS


def measure(case: Case) -> Complexity | NoSeriesLeft:
    model = case.model.parametric
    return attempt(lambda: complexity(case.recent, model, repeats=0, threads=case.threads))


def judge(case: Case) -> Findings:
    if _COUNTABLE not in case.model.can:
        finding = skipped("the model shows no coefficients to count", _BY_ACCURACY)
        return dict.fromkeys(range(len(case)), finding)
    result = case.once(measure)
    found = {series: skipped(reason) for series, reason in reasons_of(result).items()}
    if isinstance(result, NoSeriesLeft):
        return found
    kept = [series for series in range(len(case)) if series not in found]
    # With no regressors to blame, a change in the series explains growing errors better.
    excused = changed(case)
    for series, episodes in case.once(shocked).episodes.items():
        excused[series] |= 3 * episodes[-1].last >= 2 * case.ends[series]  # among the new data
    if case.panel.regressor_names:
        excused[:] = False
    summary, details = (result.table(name).to_dicts() for name in ("summary", "details"))
    rows = zip(kept, summary, details, strict=True)
    return found | {series: _finding(a | b, excused[series]) for series, a, b in rows}


def _finding(row: dict[str, Any], excused: bool) -> Finding:
    if row["too_many_regressors"]:
        why = Reason.of(crowding(row))
        return Finding(WARN, sentence(why.cause), sentence(why.advice), row["n_regressors"])
    if row["k_implied"] is None or row["k_reported"] is None:
        reason = "the fit leaves no errors, or no count of its parameters, to compare"
        return skipped(reason, _BY_ACCURACY)
    growth = row["mse_out"] / row["mse_in"]
    finding = partial(Finding, value=growth)
    opening = f"On new data its squared errors are {growth:,.2f} times those in its own sample"
    reported, p = count(row["k_reported"], "parameter"), p_value(row["p"])
    if row["dredged"] == "no":
        return finding(OK, f"{opening}, which is in line with its {reported} ({p}).")
    roomy = row["n_train"] > _ROWS_PER_PARAMETER * max(row["k_reported"], 1)
    if row["dredged"] == "yes" and not (excused or roomy):
        return finding(
            WARN,
            f"{opening}, more than {reported} can explain ({p}).",
            "It may be overfitted, unless the series changed.",
            brief="It fits the past much better than it forecasts, so it may be overfitted.",
        )
    cause = f"anything from {row['k_lo']:,.0f} to {row['k_hi']:,.0f} parameters would fit that"
    if row["dredged"] == "yes":
        cause = f"so many rows for {reported} point to a change in the series, not overfitting"
        if excused:
            cause = "the series changed, which could do the same"
    elif row["errors_grew"]:
        cause = "the series itself became harder to forecast, which hides any overfitting"
    return finding(UNCLEAR, f"{opening}, but {cause}.", _BY_ACCURACY)


def evidence(case: Case) -> Evidence:
    result = case.once(measure)
    assert not isinstance(result, NoSeriesLeft)
    return Evidence([result.describe_series(0), *result.notes])


CHECK = Check(
    name="complexity", question="Is the model overfitted?", place=7, judge=judge, evidence=evidence
)
