"""What the findings come to together: a status, a verdict in words, and an order of attention."""

from collections import Counter
from collections.abc import Collection, Container, Mapping

import numpy as np
import polars as pl

from steadycast.arrays import Floats
from steadycast.checks.finding import FAIL, FLAGS, OK, SKIPPED, UNCLEAR, WARN, Card, Finding, Fix
from steadycast.checks.gain import gap
from steadycast.checks.registry import checks
from steadycast.core.panel import Panel
from steadycast.io.table import texts
from steadycast.wording import count

FINDING_COLUMNS = {"check": str, "status": str, "message": str, "value": float, "fix": str}
STATUSES = {FAIL: "Fail", WARN: "Warning", UNCLEAR: "Unclear", SKIPPED: "Skipped", OK: "OK"}
_HEADLINES = {
    FAIL: "Do not rely on this forecast as it stands",
    WARN: "Use this forecast with care",
    UNCLEAR: "This forecast beats simple rules, but its ranges are not proven",
    SKIPPED: "This forecast could not be put to the test",
    OK: "This forecast has a good record",
}
_OUTCOMES = {
    FAIL: "should not be relied on",
    WARN: "should be used with care",
    UNCLEAR: "showed no fault, but may be no better than a simple rule",
    SKIPPED: "could not be put to the test",
    OK: "had a good record",
}
_MOST_REASONS = 2
_ACCURACY = "accuracy"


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


def at_stake(card: Card, expected: float, past: float) -> float:
    """Return the error that the model expects over the horizon, widened by any faults.

    With a fault it is at least that of past forecasts, plus what the findings put on it.
    """
    faults = [card[name].stake for name in flagged(card)]
    return float(np.fmax(expected, past) + max(faults) if faults else expected)


def most_pressing(cards: Mapping[int, Card], stakes: Floats, missing: Container[int]) -> list[int]:
    """Order series: those without a forecast, those with a gross fault, and then by stake."""
    amounts = np.nan_to_num(stakes).tolist()
    return sorted(
        cards, key=lambda s: (s not in missing, overall(cards[s]) != FAIL, -amounts[s], s)
    )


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


def overview_table(
    panel: Panel, cards: Mapping[int, Card], order: list[int], stakes: Floats
) -> pl.DataFrame:
    """One row for each series, in this order, with a column for each check."""
    ranked = [cards[series] for series in order]
    columns = {"status": texts(list(map(overall, ranked))), "at_stake": stakes[order]}
    statuses = {name: texts([card[name].status for card in ranked]) for name in ranked[0]}
    return panel.table(np.array(order), columns | statuses)


def deciding(card: Card) -> Finding:
    """Return the finding that the verdict rests on: the first fault, or else the accuracy."""
    return card[next(iter(flagged(card)), _ACCURACY)]


def action(card: Card) -> str:
    """Say what to do about a series."""
    if fix := best_fix(card):
        return f"{fix.words} Use {fix.change.options}."
    return deciding(card).advice or "Use the forecast, and leave room for its ranges."


def attention(card: Card) -> str:
    """Say what is wrong with a series and what to do, if it needs attention."""
    main = deciding(card)
    return f"{main.brief or main.fact} {action(card)}" if main.status in FLAGS else ""


def series_verdict(card: Card) -> tuple[str, str]:
    """Return a headline, and its reasons without jargon. They include any accuracy measured."""
    status, faults = overall(card), flagged(card)
    if {"latest", "shocks"} <= set(faults):
        faults.remove("shocks")  # Both tell of the same values.
    named = faults[:_MOST_REASONS]
    if not faults or card[_ACCURACY].status != SKIPPED:
        named.append(_ACCURACY)
    reasons = [card[name].brief or card[name].fact for name in dict.fromkeys(named)]
    if faults and card[_ACCURACY].status == UNCLEAR:
        reasons.insert(-1, f"{card[_ACCURACY].headline}.")
    if status == UNCLEAR:
        others = [card[c.name] for c in checks() if c.essential and c.name != _ACCURACY]
        reasons += filter(None, [card[_ACCURACY].advice])
        reasons += [each.brief or each.fact for each in others if each.status == UNCLEAR]
    if status == OK:
        reasons.append("Its ranges held, and no check found a fault.")
    if fix := best_fix(card):
        reasons.append(fix.words)
    return deciding(card).headline or _HEADLINES[status], " ".join(reasons)


def panel_verdict(
    cards: Mapping[int, Card], missing: Collection[int], dormant: Collection[int]
) -> tuple[str, str]:
    """Return a headline, and the counts behind it."""
    judged = [card for s, card in cards.items() if s not in missing and s not in dormant]
    totals, n = Counter(map(overall, judged)), len(cards)
    absent = len(missing)
    counts = {"got no forecast": absent} | {words: totals[s] for s, words in _OUTCOMES.items()}
    counts["stopped long ago and can be left alone"] = len(dormant)
    headline = f"None of {count(n, 'forecast')} needs attention"
    if needy := absent + totals[FAIL] + totals[WARN]:
        verb = "needs" if needy == 1 else "need"
        headline = f"{needy:,} of {count(n, 'series' if absent else 'forecast')} {verb} attention"
    sentences = [f"{'; '.join(f'{k:,} {words}' for words, k in counts.items() if k)}."]
    ratios = np.array([card[_ACCURACY].value for card in judged])
    if len(ratios := ratios[~np.isnan(ratios)]):
        sentences.append(
            f"Tried on the past, {int((ratios < 1).sum()):,} of {len(ratios):,} had a lower error "
            f"than the best simple rule. In the median series it was {gap(np.median(ratios))}."
        )
    return headline, " ".join(sentences)


def best_fix(card: Card) -> Fix | None:
    return max(
        (finding.fix for finding in card.values() if finding.fix),
        key=lambda fix: fix.gain,
        default=None,
    )
