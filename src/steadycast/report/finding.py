"""What a check concludes about a series, and what the conclusions come to together."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from steadycast.arrays import Ints
from steadycast.core.panel import Panel
from steadycast.io.table import texts
from steadycast.wording import count, listing

CHECKS = ("accuracy", "intervals", "residuals", "stability", "shocks", "asymmetry", "complexity")
OK, WARN, FAIL, SKIPPED = "ok", "warn", "fail", "skipped"
NO_ACTION = "No action is needed."
_FEW_VALUES = 40  # below which a pass is weak evidence

_HEADLINES = {
    FAIL: "Do not rely on this forecast as it stands",
    WARN: "Use this forecast with care",
    SKIPPED: "This forecast could not be put to the test",
    OK: "No check found a reason to distrust this forecast",
}


class Finding(NamedTuple):
    """One sentence with its figure, and what to do next."""

    status: str
    fact: str
    advice: str = NO_ACTION

    @property
    def message(self) -> str:
        return f"{self.fact} {self.advice}"


Findings = dict[int, Finding]  # by the series' index in the panel
Card = Mapping[str, Finding]  # one series' findings, by check


def skipped(reason: str, advice: str = "Run the audit again when there is more data.") -> Finding:
    """Say why a check could not run. A reason may bring its own advice, after a semicolon."""
    cause, _, fix = reason.rstrip(".").partition("; ")
    return Finding(
        SKIPPED, f"Not checked: {cause}.", f"{fix[0].upper()}{fix[1:]}." if fix else advice
    )


def having(card: Card, status: str) -> list[str]:
    """Name the checks with this status."""
    return [check for check in CHECKS if card[check].status == status]


def overall(card: Card) -> str:
    """Return the worst status. A forecast that was never backtested is not called ok."""
    if worst := next((status for status in (FAIL, WARN) if having(card, status)), None):
        return worst
    return SKIPPED if card["accuracy"].status == SKIPPED else OK


def worst_first(cards: Mapping[int, Card]) -> list[int]:
    """Order series by failures, then warnings, then by how early in `CHECKS` those come."""

    def badness(series: int) -> tuple[object, ...]:
        statuses = [cards[series][check].status for check in CHECKS]
        counts = statuses.count(FAIL), statuses.count(WARN)
        return *counts, [status in (FAIL, WARN) for status in statuses], statuses.count(SKIPPED)

    return sorted(cards, key=badness, reverse=True)


def findings_table(panel: Panel, cards: Mapping[int, Card]) -> pl.DataFrame:
    """One row for each series and check."""
    every = [card[check] for card in cards.values() for check in CHECKS]
    columns = {
        "check": texts(CHECKS * len(cards)),
        "status": texts([finding.status for finding in every]),
        "message": texts([finding.message for finding in every]),
    }
    return panel.table(np.repeat(list(cards), len(CHECKS)), columns)


def overview_table(panel: Panel, cards: Mapping[int, Card]) -> pl.DataFrame:
    """One row for each series, worst first, with a column for each check."""
    order: Ints = np.array(worst_first(cards))
    ranked = [cards[series] for series in order.tolist()]
    statuses = {check: texts([card[check].status for card in ranked]) for check in CHECKS}
    return panel.table(order, {"status": texts(list(map(overall, ranked))), **statuses})


def series_verdict(card: Card, values: int) -> tuple[str, str]:
    """Return a headline, and a sentence that counts the checks."""
    fails, warns, passed, missed = (having(card, status) for status in (FAIL, WARN, OK, SKIPPED))
    parts = [
        f"{listing(checks, len(CHECKS))} {verb}"
        for checks, verb in ((fails, "failed"), (warns, "gave a warning"))
        if checks
    ]
    parts += [f"{count(len(passed), 'check')} passed"] * bool(passed)
    parts += [f"{count(len(missed), 'check')} skipped"] * bool(missed)
    text = "; ".join(parts) + "."
    if overall(card) == OK and values < _FEW_VALUES:
        text += f" With only {values} values, the checks can find gross faults alone."
    return _HEADLINES[overall(card)], text[0].upper() + text[1:]


def panel_verdict(cards: Sequence[Card]) -> tuple[str, str]:
    """Return a headline, and sentences on what was found most often."""
    totals, n = Counter(map(overall, cards)), len(cards)
    outcomes = {
        FAIL: "should not be relied on",
        WARN: "should be used with care",
        SKIPPED: "could not be put to the test",
        OK: "showed no fault",
    }
    worst, *others = (status for status in outcomes if totals[status])
    headline = f"{totals[worst]:,} of {count(n, 'forecast')} {outcomes[worst]}"
    rest = listing([f"{totals[status]:,} {outcomes[status]}" for status in others])
    sentences = [f"Of the rest, {rest}."] * bool(others)
    flagged = Counter(c for card in cards for c in having(card, FAIL) + having(card, WARN))
    if flagged:
        tallies = [f"{check} in {times:,}" for check, times in flagged.most_common()]
        sentences.append(
            f"The checks flagged {listing(tallies, len(CHECKS))}; by chance alone, each flags up "
            "to about 1 sound series in 20."
        )
    return headline, " ".join(sentences)
