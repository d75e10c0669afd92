"""The audit's finding on asymmetry: a driver whose rises and falls act unequally."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from steadycast.arrays import Bools
from steadycast.checks.advice import Candidate
from steadycast.checks.case import Case
from steadycast.checks.finding import OK, UNCLEAR, WARN, Change, Finding, Findings, skipped
from steadycast.checks.registry import Check
from steadycast.core.forecaster import Can
from steadycast.errors import NoSeriesLeft
from steadycast.evaluation.origins import starting_at
from steadycast.evaluation.thresholds import FIRM, SIGNIFICANCE
from steadycast.models.terms.hinge import Hinge
from steadycast.page.parts import Evidence, grid
from steadycast.page.plot import Plot, Trace
from steadycast.wording import Row, number, p_value

if TYPE_CHECKING:
    from steadycast.checks.asymmetry.check import Asymmetry


def measure(case: Case) -> Asymmetry:
    from steadycast.checks.asymmetry.check import asymmetry

    return asymmetry(case.source, str(case.driver), threads=case.threads)


def judge(case: Case) -> Findings:
    if case.driver is None:
        advice = "To compare the effects of a column's rises and falls, name it with --driver."
        return dict.fromkeys(range(len(case)), skipped("no driver was named", advice))
    result = case.attempt(measure)
    found = {series: skipped(reason) for series, reason in result.reasons.items()}
    if isinstance(result, NoSeriesLeft):
        return found
    up, down, gap = (
        result.table("effects").filter(pl.col("term") == term)
        for term in ("up", "down", "difference")
    )
    table = result.table("summary").select(pl.col("^long_run_(up|down|p)$"))
    table = table.with_columns(up=up["estimate"], down=down["estimate"], p=gap["p"])
    kept = [series for series in range(len(case)) if series not in found]
    return found | dict(zip(kept, map(partial(_finding, case), table.to_dicts()), strict=True))


def _finding(case: Case, row: Row) -> Finding:
    driver, p, later_p = str(case.driver), row["p"], row["long_run_p"]
    effects = (
        f"a unit rise in {driver} at once changes {case.panel.target_name} by "
        f"{number(row['up'])}, and a unit fall by {number(-row['down'])} ({p_value(p)})."
    )
    if later_p is None:
        later_p = 1.0
    else:
        effects += (
            f" In the long run the changes are {number(row['long_run_up'])} and "
            f"{number(-row['long_run_down'])} ({p_value(later_p)})."
        )
    finding = partial(Finding, value=row["up"] - row["down"])
    if min(p, later_p) >= SIGNIFICANCE:
        return finding(OK, f"There is no clear asymmetry: {effects}")
    when = " in the long run, though not at first" if p >= SIGNIFICANCE else ""
    # Unrelated series that both wander often differ in the long run alone, so that is no warning.
    if p >= FIRM:
        fact = f"Rises and falls may act unequally{when}: {effects}"
        return finding(UNCLEAR, fact, "Check again as data arrives.")
    fact = f"Rises and falls act unequally: {effects}"
    if _hinged(case):
        return finding(OK, fact, "The model's hinge term already allows for that.")
    brief = f"Rises and falls in {driver} act unequally, and the model does not allow for it."
    return finding(WARN, fact, f"Allow for that if you expect {driver} to move.", brief=brief)


def _hinged(case: Case) -> bool:
    hinges = [term.column.casefold() for term in case.model.terms if isinstance(term, Hinge)]
    return str(case.driver).casefold() in hinges


def candidates(case: Case, wanting: Bools) -> Iterator[Candidate]:
    """A hinge on the driver."""
    if case.driver is None or Can.VARIANTS not in case.model.can or _hinged(case):
        return
    series = [one for one, finding in judge(case).items() if finding.status == WARN]
    change = Change(
        f"giving each its own effect, with the future values of {case.driver} known,",
        f"--term {shlex.quote(f'hinge:{case.driver}')}",
        f"terms=[sc.Hinge({case.driver!r})]",
    )
    model, panel = (
        case.model.with_terms(Hinge(case.driver)),
        starting_at(case.source, case.unseen),
    )
    yield Candidate(np.array(series, dtype=np.int64), change, model, panel)


def evidence(case: Case) -> Evidence:
    result = case.once(measure)

    effects = {row["term"]: row for row in result.table("effects").to_dicts()}
    up, down, gap = effects["up"], effects["down"], effects["difference"]
    rows = [
        ("A unit rise", up["estimate"], up["lo"], up["hi"], p_value(up["p"])),
        ("A unit fall", -down["estimate"], -down["hi"], -down["lo"], p_value(down["p"])),
        ("Both, added", gap["estimate"], gap["lo"], gap["hi"], p_value(gap["p"])),
    ]
    table = pl.DataFrame(rows, ["Move", "Change", "95% low", "95% high", "Test"], orient="row")
    response = result.table("response")
    traces = [
        Trace("After a rise", response["up"].to_numpy(), "blue"),
        Trace("After a fall", -response["down"].to_numpy(), "red"),
    ]
    later = case.axis_name("later")
    plot = Plot("The change after a lasting unit move", response["lag"], traces, x_name=later)
    caption = "Changes in the same period; with symmetry, a rise and a fall add to zero"
    return Evidence(result.notes, [plot], [grid(caption, table)])


CHECK = Check(
    name="asymmetry",
    question="Do rises and falls act alike?",
    place=6,
    judge=judge,
    evidence=evidence,
    candidates=candidates,
)
