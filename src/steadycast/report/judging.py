"""Run every check on a case, and try what might help."""

import numpy as np

from steadycast.checks.advice import best_fixes
from steadycast.checks.case import Case
from steadycast.checks.finding import FLAGS, Card, Findings, Fix
from steadycast.checks.registry import checks
from steadycast.core.forecaster import Can

_FALLBACK = "accuracy"  # takes the fix of a check that found no fault itself


def judge_all(case: Case) -> list[Card]:
    """Return each series' findings."""
    found = {check.name: check.judge(case) for check in checks()}
    if Can.SPEED in case.model.can:
        _advise(case, found)
    return [{name: found[name][series] for name in found} for series in range(len(case))]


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
