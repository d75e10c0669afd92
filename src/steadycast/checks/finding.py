"""What a check concludes about a series."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from steadycast.wording import Reason, percent, sentence

OK, UNCLEAR, WARN, FAIL, SKIPPED = "ok", "unclear", "warn", "fail", "skipped"
FLAGS = (FAIL, WARN)
NO_ACTION = "No action is needed."


class Change(NamedTuple):
    """Another way to forecast a series."""

    words: str  # "fitting on logs"
    options: str  # as on the command line
    python: str  # the same as an argument in Python


class Fix(NamedTuple):
    """A change that was replayed, and the share of the RMSE that it saved."""

    change: Change
    gain: float

    @property
    def words(self) -> str:
        return sentence(
            f"{self.change.words} cut the error of past forecasts by {percent(self.gain)}"
        )


class Finding(NamedTuple):
    """One check's conclusion on one series.

    Attributes
    ----------
    fact, advice
        What was found, with its figures, and what to do.
    value
        The figure that was judged.
    brief
        The fact without jargon, for the verdict. By default it is the fact itself.
    headline
        Stands for the whole verdict if this finding decides it.
    stake
        The error that a fault adds to what the model expects, in the data's units.
    """

    status: str
    fact: str
    advice: str = ""
    value: float = math.nan
    brief: str = ""
    fix: Fix | None = None
    headline: str = ""
    stake: float = 0.0

    @property
    def message(self) -> str:
        if self.fix is None:
            return f"{self.fact} {self.advice or NO_ACTION}"
        change = self.fix.change
        return f"{self.fact} {self.fix.words} Use {change.options} (in Python, {change.python})."


Findings = dict[int, Finding]  # by the series' index in the panel
Card = Mapping[str, Finding]  # one series' findings, by check


def skipped(reason: str, advice: str = "Run the audit again when there is more data.") -> Finding:
    """Say why a check could not run. A `Reason` may bring its own advice."""
    why = Reason.of(reason)
    return Finding(SKIPPED, sentence(f"Not checked: {why.cause}"), sentence(why.advice) or advice)
