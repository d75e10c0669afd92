"""The findings on stability, complexity and asymmetry."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl

from steadycast.arrays import run_sums
from steadycast.checks.complexity.verdict import crowding
from steadycast.checks.stability.drift import FEWEST_VALUES
from steadycast.errors import NoSeriesLeft
from steadycast.evaluation.significance import SIGNIFICANCE
from steadycast.models.terms import Hinge
from steadycast.report.finding import OK, SKIPPED, WARN, Finding, Findings, skipped
from steadycast.report.replays import Replays, reasons_of
from steadycast.result import Result
from steadycast.wording import count, moment, number, p_value

Row = dict[str, Any]

_BY_ACCURACY = "Judge the model by its accuracy."


def judge_stability(replays: Replays) -> Findings:
    """Warn if a series drifts more than 95% of those simulated from its fit."""
    test, panel = replays.drift, replays.panel
    times = panel.calendar.times(np.arange(len(panel)), test.split).to_list()
    found, values = {}, run_sums(~np.isnan(panel.values), panel.offsets)
    for series, (drift, usual, p) in enumerate(zip(test.drift, test.usual, test.p, strict=True)):
        if values[series] < FEWEST_VALUES:
            have = count(int(values[series]), "value")
            found[series] = skipped(f"it has {have}, and the test needs {FEWEST_VALUES}")
        elif np.isnan(p):
            reason = "no series could be simulated from the fit and fitted again"
            found[series] = skipped(reason, "Look at the chart for a change yourself.")
        elif p <= SIGNIFICANCE:
            found[series] = Finding(
                WARN,
                f"The series changed its behaviour, perhaps near {moment(times[series])}: its "
                f"drift score is {number(drift)}, where 95% of series simulated from the fit score "
                f"at most {number(usual)}.",
                "Mark the change with an event term, or fit only the rows after it.",
            )
        else:
            found[series] = Finding(
                OK,
                "Its earlier and later stretches differ no more than those of series simulated "
                f"from the fit: {test.n_as_high[series]} of {test.n_copies[series]} differ as "
                "much.",
            )
    return found


def judge_complexity(replays: Replays) -> Findings:
    """Warn of too many regressors, or of errors that grow more than the parameters explain."""

    def rows(result: Result) -> list[Row]:
        pairs = zip(
            *(result.table(name).to_dicts() for name in ("summary", "details")), strict=True
        )
        return [summary | details for summary, details in pairs]

    found = _each(replays.complexity, rows, _complexity)
    # With no regressors to blame, a change in the series explains growing errors better.
    changed = (replays.drift.p <= SIGNIFICANCE) & (not replays.panel.regressor_names)
    for series in np.flatnonzero(changed).tolist():
        if found[series].status == WARN:
            fact = _inconclusive(found[series].fact, "the series changed, which could do the same")
            found[series] = Finding(SKIPPED, fact, _BY_ACCURACY)
    return found


def _inconclusive(figures: str, cause: str) -> str:
    return f"Inconclusive: {figures[0].lower()}{figures[1:].rstrip('.')}, but {cause}."


def _complexity(row: Row) -> Finding:
    if row["too_many_regressors"]:
        fact, _, advice = crowding(row).partition("; ")
        return Finding(WARN, f"{fact}.", advice.capitalize())
    if row["k_implied"] is None or row["k_reported"] is None:
        return skipped(
            "the fit leaves no errors, or no count of its parameters, to compare",
            _BY_ACCURACY,
        )
    growth = f"{row['mse_out'] / row['mse_in']:,.2f} times"
    opening = f"On new data its squared errors are {growth} those in its own sample"
    reported = count(row["k_reported"], "parameter")
    if row["dredged"] == "yes":
        return Finding(
            WARN,
            f"{opening}, more than {reported} can explain ({p_value(row['p'])}).",
            "It may be overfitted, unless the series changed; try a smaller model.",
        )
    if row["dredged"] == "no":
        return Finding(
            OK, f"{opening}, which is in line with its {reported} ({p_value(row['p'])})."
        )
    cause = f"anything from {row['k_lo']:,.0f} to {row['k_hi']:,.0f} parameters would fit that"
    if row["errors_grew"]:
        cause = "the series itself became harder to forecast, which hides any overfitting"
    return Finding(
        SKIPPED,
        _inconclusive(opening, cause),
        _BY_ACCURACY,
    )


def judge_asymmetry(replays: Replays) -> Findings:
    """Warn if a driver's rises and falls act unequally, and the model does not allow for it."""
    if (result := replays.asymmetry) is None:
        advice = "To compare the effects of a column's rises and falls, name it with --driver."
        return dict.fromkeys(range(len(replays.panel)), skipped("no driver was named", advice))
    driver, target = str(replays.driver), replays.panel.target_name
    modelled = any(
        isinstance(term, Hinge) and term.column.casefold() == driver.casefold()
        for term in replays.model.terms
    )

    def rows(result: Result) -> list[Row]:
        up, down, gap = (
            result.table("effects").filter(pl.col("term") == term)
            for term in ("up", "down", "difference")
        )
        return pl.DataFrame(
            {"up": up["estimate"], "down": down["estimate"], "p": gap["p"]}
        ).to_dicts()

    def judge(row: Row) -> Finding:
        effects = (
            f"a unit rise in {driver} at once changes {target} by {number(row['up'])}, and a unit "
            f"fall by {number(-row['down'])} ({p_value(row['p'])})."
        )
        if row["p"] >= SIGNIFICANCE:
            return Finding(OK, f"There is no clear asymmetry: {effects}")
        fact = f"Rises and falls act unequally: {effects}"
        if modelled:
            return Finding(OK, fact, "The model's hinge term already allows for that.")
        return Finding(WARN, fact, f"Give each its own effect with the term hinge:{driver}.")

    return _each(result, rows, judge)


def _each(
    result: Result | NoSeriesLeft,
    rows: Callable[[Result], Sequence[Row]],
    judge: Callable[[Row], Finding],
) -> Findings:
    """Judge the row of each series that a check kept, and give the reason for the others."""
    found = {series: skipped(reason) for series, reason in reasons_of(result).items()}
    if isinstance(result, NoSeriesLeft):
        return found
    kept = [series for series in range(len(result.panel)) if series not in found]
    return found | dict(zip(kept, map(judge, rows(result)), strict=True))
