"""The checks of an audit. Each is a module `checks/NAME/judge*.py` that defines `CHECK`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path

import steadycast.checks
from steadycast.arrays import Bools
from steadycast.checks.advice import Candidate
from steadycast.checks.case import Case
from steadycast.checks.finding import Findings
from steadycast.page.parts import Evidence


@dataclass(frozen=True, kw_only=True)
class Check:
    """All that the audit and its page know of a check.

    Attributes
    ----------
    place
        Its position among a series' findings.
    judge
        Returns a finding for every series of a case.
    evidence
        Returns the words, charts and tables behind the finding, given a case of one series.
    candidates
        Yields changes to replay, given which series have a fault or trail a simple rule.
    essential
        Whether the verdict can be `ok` only if this check has evidence for the forecast.
    urgent
        Whether it finds faults of the data, which are told first and which no other model mends.
    """

    name: str
    question: str
    place: int
    judge: Callable[[Case], Findings]
    evidence: Callable[[Case], Evidence] = lambda case: Evidence()
    candidates: Callable[[Case, Bools], Iterable[Candidate]] = lambda case, wanting: ()
    essential: bool = False
    urgent: bool = False


@cache
def checks() -> tuple[Check, ...]:
    """Return every check, in order."""
    found = [
        import_module(f"steadycast.checks.{path.parent.name}.{path.stem}").CHECK
        for folder in steadycast.checks.__path__
        for path in Path(folder).glob("*/judge*.py")
    ]
    return tuple(sorted(found, key=lambda check: (check.place, check.name)))
