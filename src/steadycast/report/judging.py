"""Run every check on a case, and try what might help."""

import numpy as np

from steadycast.checks.advice import best_fixes
from steadycast.checks.case import Case
from steadycast.checks.finding import (
    FAIL,
    FLAGS,
    NO_ACTION,
    OK,
    Card,
    Finding,
    Findings,
    Fix,
    skipped,
)
from steadycast.checks.registry import checks
from steadycast.core.forecaster import Can
from steadycast.wording import Reason, sentence

_FALLBACK = "accuracy"  # takes the fix of a check that found no fault itself


def judge_all(case: Case) -> list[Card]:
    """Return each series' findings."""
    found = {check.name: check.judge(case) for check in checks()}
    if Can.SPEED in case.model.can:
        _advise(case, found)
    return [{name: found[name][series] for name in found} for series in range(len(case))]


def without_forecast(reason: str) -> Card:
    """Return the findings of a series that could not be forecast."""
    why = Reason.of(reason)
    fault = Finding(
        FAIL,
        sentence(f"It has no forecast, as {why.cause}"),
        sentence(why.advice) or "Supply its values, or plan it by hand.",
        headline="This series has no forecast",
    )
    return _unchecked(skipped("it has no forecast", fault.advice), fault)


def long_stopped(span: str) -> Card:
    """Return the findings of a series that has been zero for so long, and is forecast so."""
    fact = f"It has been zero for {span}, and is forecast at next to nothing."
    others = skipped("it has stopped", NO_ACTION)
    return _unchecked(
        others._replace(brief=fact, headline="This series has stopped"), Finding(OK, fact)
    )


def _unchecked(finding: Finding, latest: Finding) -> Card:
    return {check.name: finding for check in checks()} | {"latest": latest}


def _advise(case: Case, found: dict[str, Findings]) -> None:
    """Give each finding the change that helped most, of those that its check proposes.

    A fault in the newest values is one of the data, which no other model would mend.
    """
    faults = [found[check.name] for check in checks() if not check.urgent]
    wanting = np.array(
        [
            found[_FALLBACK][series].value > 1 or any(f[series].status in FLAGS for f in faults)
            for series in range(len(case))
        ]
    )
    for check in checks():
        for series, fix in best_fixes(case, check.candidates(case, wanting)).items():
            home = check.name if found[check.name][series].status in FLAGS else _FALLBACK
            rival: Fix | None = found[home][series].fix
            if rival is None or fix.gain > rival.gain:
                found[home][series] = found[home][series]._replace(fix=fix)
