"""What the findings come to together: a status, a verdict in words, and an order of attention."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from steadycast.arrays import Floats
from steadycast.checks.finding import FAIL, FLAGS, OK, SKIPPED, UNCLEAR, WARN, Card
from steadycast.checks.registry import checks
from steadycast.core.panel import Panel
from steadycast.io.table import texts
from steadycast.wording import count

FINDING_COLUMNS = {"check": str, "status": str, "message": str, "value": float, "fix": str}
STATUSES = {FAIL: "Fail", WARN: "Warning", UNCLEAR: "Unclear", SKIPPED: "Skipped", OK: "OK"}
_HEADLINES = {
    FAIL: "Do not rely on this forecast as it stands",
    WARN: "Use this forecast with care",
    UNCLEAR: "This forecast shows no fault, but no proof of its worth",
    SKIPPED: "This forecast could not be put to the test",
    OK: "This forecast has a good record",
}
_OUTCOMES = {
    FAIL: "should not be relied on",
    WARN: "should be used with care",
    UNCLEAR: "showed no fault, but no proof either",
    SKIPPED: "could not be put to the test",
    OK: "had a good record",
}
_MOST_REASONS = 2


def flagged(card: Card) -> list[str]:
    """Name the checks that failed or warned: failures first, and urgent ones before the others."""
    found = [check for check in checks() if card[check.name].status in FLAGS]
    found.sort(key=lambda check: (card[check.name].status != FAIL, not check.urgent))
    return [check.name for check in found]


def overall(card: Card) -> str:
    """Return the worst status. A forecast is `ok` only on the evidence of the essential checks."""
    if faults := flagged(card):
        return card[faults[0]].status
    essential = {card[check.name].status for check in checks() if check.essential}
    return essential.pop() if len(essential) == 1 else UNCLEAR


def most_pressing(cards: Mapping[int, Card], sizes: Floats) -> list[int]:
    """Order series by status, with urgent faults first in each; then by size times faults."""
    ranks, urgent = list(STATUSES), {check.name for check in checks() if check.urgent}

    def key(series: int) -> tuple[int, bool, float]:
        card, faults = cards[series], flagged(cards[series])
        return (
            ranks.index(overall(card)),
            urgent.isdisjoint(faults),
            -sizes[series] * max(len(faults), 1),
        )

    return sorted(cards, key=key)


def findings_table(panel: Panel, cards: Mapping[int, Card]) -> pl.DataFrame:
    """One row for each series and check."""
    every = [finding for card in cards.values() for finding in card.values()]
    columns = {
        "check": texts([name for card in cards.values() for name in card]),
        "status": texts([finding.status for finding in every]),
        "message": texts([finding.message for finding in every]),
        "value": np.array([finding.value for finding in every], dtype=float),
        "fix": pl.Series([f.fix.change.options if f.fix else None for f in every], dtype=pl.String),
    }
    return panel.table(np.repeat(list(cards), len(checks())), columns)


def overview_table(panel: Panel, cards: Mapping[int, Card], order: list[int]) -> pl.DataFrame:
    """One row for each series, in this order, with a column for each check."""
    ranked = [cards[series] for series in order]
    statuses = {name: texts([card[name].status for card in ranked]) for name in ranked[0]}
    return panel.table(np.array(order), {"status": texts(list(map(overall, ranked))), **statuses})


def series_verdict(card: Card) -> tuple[str, str]:
    """Return a headline, and its reasons without jargon. They always include the accuracy."""
    status, faults = overall(card), flagged(card)
    if {"latest", "shocks"} <= set(faults):
        faults.remove("shocks")  # Both tell of the same values.
    first, *others = (check.name for check in checks() if check.essential)
    named = [*faults[:_MOST_REASONS], first]
    if not faults:
        named += [name for name in others if card[name].status == UNCLEAR]
    reasons = [card[name].brief or card[name].fact for name in dict.fromkeys(named)]
    if status == OK:
        reasons.append("Its ranges held, and no check found a fault.")
    if fixes := [finding.fix for finding in card.values() if finding.fix]:
        reasons.append(max(fixes, key=lambda fix: fix.gain).words)
    return _HEADLINES[status], " ".join(reasons)


def panel_verdict(cards: Sequence[Card]) -> tuple[str, str]:
    """Return a headline, and the counts behind it."""
    totals, n = Counter(map(overall, cards)), len(cards)
    parts = [f"{totals[status]:,} {words}" for status, words in _OUTCOMES.items() if totals[status]]
    headline = f"None of {count(n, 'forecast')} needs attention"
    if needy := totals[FAIL] + totals[WARN]:
        verb = "needs" if needy == 1 else "need"
        headline = f"{needy:,} of {count(n, 'forecast')} {verb} attention"
    sentences = [f"{'; '.join(parts)}."]
    ratios = np.array([card["accuracy"].value for card in cards])
    if len(ratios := ratios[~np.isnan(ratios)]):
        sentences.append(
            f"Tried on the past, {int((ratios < 1).sum()):,} of {len(ratios):,} had a lower error "
            "than the best simple rule."
        )
    return headline, " ".join(sentences)
