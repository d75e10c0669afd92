"""The report: one HTML page that needs nothing but itself."""

from __future__ import annotations

from collections import Counter
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import jinja2
import polars as pl
from markupsafe import Markup, escape

from steadycast import __version__
from steadycast.io.formats.output import safe_text
from steadycast.report import sections
from steadycast.report.finding import (
    CHECKS,
    FAIL,
    NO_ACTION,
    OK,
    SKIPPED,
    WARN,
    Card,
    overall,
    series_verdict,
    worst_first,
)
from steadycast.report.markup import grid, inline_svg
from steadycast.report.sections import Evidence, Subject
from steadycast.wording import count, moment, number

if TYPE_CHECKING:
    from steadycast.report.audit import Audit

_SERIES_LISTED, _SERIES_DETAILED, _FAILURES_LISTED = 50, 5, 20
_CHART_BYTES = 400_000  # beyond which no further series is detailed
_LONGEST_TEXT = 2_000  # characters of a name or a message; no input can blow up the page
_STATUSES = {
    FAIL: ("✕", "Fail"),
    WARN: ("!", "Warning"),
    OK: ("✓", "OK"),
    SKIPPED: ("–", "Skipped"),
}
_QUESTIONS = {
    "accuracy": "Does it beat simple rules?",
    "intervals": "Do the intervals hold?",
    "residuals": "Did it miss a pattern?",
    "stability": "Has the series changed?",
    "shocks": "Are there shocks in the data?",
    "asymmetry": "Do rises and falls act alike?",
    "complexity": "Is the model overfitted?",
}
_EVIDENCE = {
    "forecast": sections.forecast,
    "accuracy": sections.accuracy,
    "intervals": sections.intervals,
    "residuals": sections.residuals,
    "stability": sections.stability,
    "shocks": sections.shocks,
    "asymmetry": sections.asymmetry,
    "complexity": sections.complexity,
    "explanation": sections.explanation,
    "model": sections.model,
}


class Section(NamedTuple):
    evidence: Evidence
    svg: Markup | None


class Detail(NamedTuple):
    """All that the page says of one series."""

    key: str
    label: str
    status: str
    verdict: tuple[str, str]
    card: Card
    figures: list[tuple[str, str, str]]  # what, value, and range
    sections: dict[str, Section]


def render_page(audit: Audit) -> str:
    """Write the page. That of a panel lists its worst series, and details the very worst."""
    panel, cards = audit.panel, audit.cards
    order, is_panel = worst_first(cards), len(panel) > 1
    details: list[Detail] = []
    for place, series in enumerate(order[:_SERIES_DETAILED], start=1):
        drawn = (len(part.svg or "") for detail in details for part in detail.sections.values())
        if sum(drawn) < _CHART_BYTES:
            details.append(_detail(Subject(audit, series), f"s{place}", brief=is_panel))
    failures = None
    if audit.failed.height:
        names = pl.concat_str(pl.exclude("error"), separator="/", ignore_nulls=True)
        table = audit.failed.select(Series=names, Reason="error")
        failures = grid(
            f"{count(table.height, 'series')} could not be forecast", table, _FAILURES_LISTED
        )
    return _template().render(
        title=_title(audit),
        ahead=count(audit.replays.horizon, "period"),
        is_panel=is_panel,
        total=len(cards),
        status=overall(cards[order[0]]),
        verdict=audit.headline(),
        tallies={c: Counter(card[c].status for card in cards.values()) for c in CHECKS},
        listed=[(panel.label(series), cards[series]) for series in order[:_SERIES_LISTED]],
        details=details,
        failures=failures,
        data=[panel.description, *panel.notes, *audit.notes],
        model=audit.fits.model,
        code=escape("\n".join(map(safe_text, audit.recipe.code.split("\n")))),
        remark=audit.recipe.remark,
    )


def _title(audit: Audit) -> str:
    """Name what was forecast. A column called "y" says nothing, so its file speaks for it."""
    panel, file = audit.panel, Path(audit.inputs[0]).name if audit.inputs else "-"
    name = file if panel.target_name == "y" and file != "-" else panel.target_name
    if len(panel) > 1:
        return f"{name}: {count(len(panel), 'series')}"
    return panel.label(0) if panel.ids else name


def _detail(subject: Subject, key: str, brief: bool) -> Detail:
    """Gather a series' sections. A brief one has evidence only for the checks that flagged it."""
    card, built = subject.audit.cards[subject.series], {}
    flagged = [check for check in CHECKS if card[check].status in (WARN, FAIL)]
    for name in ["forecast", *flagged, "model"] if brief else _EVIDENCE:
        evidence = _EVIDENCE[name](subject)
        svg = evidence.chart and inline_svg(evidence.chart(), f"{key}-{name}", evidence.shows)
        if any(evidence):
            built[name] = Section(evidence, svg)
    label = subject.panel.label(0)
    verdict = series_verdict(card, int(subject.run.batch.observed[0]))
    return Detail(key, label, overall(card), verdict, card, _figures(subject), built)


def _figures(subject: Subject) -> list[tuple[str, str, str]]:
    """Return the last value, and the first and last forecasts with their 95% ranges."""
    known = pl.Series(subject.panel.values, nan_to_null=True).is_not_null().arg_true()[-1]
    figures = [
        (f"Last value, {moment(subject.times[known])}", number(subject.panel.values[known], 4), "")
    ]
    table = subject.rows("forecast")
    for place in sorted({0, table.height - 1}):
        row = table.row(place, named=True)
        span = f"95% range {number(row['lo_95'], 4)} to {number(row['hi_95'], 4)}"
        when = moment(row[table.columns[0]])
        figures.append(
            (f"Forecast, {when}", number(row["forecast"], 4), span * (row["lo_95"] is not None))
        )
    return figures


def _as_text(value: Any) -> Any:
    """Spell out control codes in whatever is not markup, and cut what is absurdly long."""
    if isinstance(value, Markup):
        return value
    text = safe_text(value)
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("steadycast.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_as_text,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    style = Markup(environment.loader.get_source(environment, "page.css")[0])  # type: ignore[union-attr]
    shared = {
        "statuses": _STATUSES,
        "questions": _QUESTIONS,
        "no_action": NO_ACTION,
        "version": __version__,
        "style": style,
    }
    return environment.get_template("page.html", globals=shared)
