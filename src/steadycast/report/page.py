"""The audit's page: one HTML file that needs nothing but itself."""

from __future__ import annotations

import re
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from markupsafe import escape

from steadycast.checks.case import LEVELS
from steadycast.checks.finding import SKIPPED
from steadycast.checks.registry import checks
from steadycast.core.forecaster import Can
from steadycast.io.formats.output import safe_text
from steadycast.page.dates import noun, periods, spoken
from steadycast.page.parts import Evidence, Grid, grid
from steadycast.page.plot import packed
from steadycast.page.render import render
from steadycast.report import sections
from steadycast.report.figures import Comparison, Tile, amount, change_tile
from steadycast.report.sheet import Sheet, sheets
from steadycast.report.verdict import STATUSES, flagged
from steadycast.wording import column_cells, count, moment

if TYPE_CHECKING:
    from steadycast.report.result import Audit

_SERIES_WITH_EVIDENCE = 5  # of a panel: gathering it refits the series
_SUFFIXES = re.compile(r"(?<=.)\.\w+(\.gz)?$")
_HEADINGS = ["When", "Forecast", *(f"{n}% {end}" for n in LEVELS for end in ("low", "high"))]


def render_page(audit: Audit) -> str:
    """Write the page. That of a panel holds every series, and evidence for the most pressing."""
    case, every = audit.audited.case, list(sheets(audit.audited))
    names = {noun(case.panel.calendar.frequency(sheet.series)) for sheet in every}
    ahead = count(case.horizon, names.pop() if len(names) == 1 else "period")
    shared = {
        "title": _title(audit),
        "kicker": f"Forecast audit · {ahead} ahead",
        "checks": checks(),
        "statuses": STATUSES,
        "sheets": every,
        "data": _data(audit, every),
        "notes": [case.panel.description, *case.panel.notes, *audit.notes],
        "model": case.model,
        "code": escape("\n".join(map(safe_text, audit.recipe.code.split("\n")))),
        "remark": audit.recipe.remark,
    }
    if len(case) == 1:
        splits = Can.PARTS in case.model.can
        return render(
            "series.html",
            **shared,
            evidence=_evidence(audit, every[0], list(every[0].card)),
            forecast=_forecast_grid(audit, every[0]),
            drivers=sections.contributions(case, audit.explanation) if splits else Evidence(),
            fit=sections.model(case),
        )
    return render(
        "panel.html",
        **shared,
        verdict=audit.headline(),
        tiles=_panel_tiles(audit, every),
        tallies={c.name: Counter(sheet.card[c.name].status for sheet in every) for c in checks()},
        evidence=[_evidence(audit, s, flagged(s.card)) for s in every[:_SERIES_WITH_EVIDENCE]],
        failures=_failures(audit.failed),
    )


def _title(audit: Audit) -> str:
    """Name what was forecast. A column called "y" says nothing, so its file speaks for it."""
    panel, file = audit.panel, Path(audit.inputs[0]).name if audit.inputs else "-"
    name = (
        _SUFFIXES.sub("", file) if panel.target_name == "y" and file != "-" else panel.target_name
    )
    if len(panel) > 1:
        return f"{name}: {count(len(panel), 'series')}"
    return panel.label(0) if panel.ids else name


def _evidence(audit: Audit, sheet: Sheet, names: list[str]) -> dict[str, Evidence]:
    case = audit.audited.case.take(np.array([sheet.series]))
    wanted = [c for c in checks() if c.name in names and sheet.card[c.name].status != SKIPPED]
    return {check.name: found for check in wanted if any(found := check.evidence(case))}


def _forecast_grid(audit: Audit, sheet: Sheet) -> Grid:
    case = audit.audited.case
    positions = case.panel.lengths[0] + np.arange(case.horizon)
    dates = spoken(case.panel.calendar, np.zeros_like(positions), positions, short=True)
    cells = column_cells([None if np.isnan(x) else x for x in sheet.forecast.T.ravel()], "–")
    columns = [dates, *np.reshape(cells, (-1, case.horizon)).tolist()]
    table = pl.DataFrame(dict(zip(_HEADINGS, columns, strict=True)))
    return grid("Every period, with the ranges that should hold it", table, case.horizon)


def _panel_tiles(audit: Audit, every: list[Sheet]) -> list[Tile]:
    """Add up the series, if their periods are alike."""
    case = audit.audited.case
    frequency = case.panel.calendar.frequency(every[0].series)
    if any(case.panel.calendar.frequency(sheet.series)[:2] != frequency[:2] for sheet in every):
        return []
    total = sum(sheet.forecast[:, 0].sum() for sheet in every)
    tiles = [Tile(f"Total, next {periods(frequency, case.horizon)}", amount(total), "all series")]
    kind = Counter(sheet.earlier[2:] for sheet in every).most_common(1)[0][0]
    alike = [sheet.earlier for sheet in every if sheet.earlier[2:] == kind]
    earlier = Comparison(sum(e.ahead for e in alike), sum(e.before for e in alike), *kind)
    tiles.append(change_tile(earlier, case.horizon, frequency))
    if len(alike) < len(every):
        tiles[-1] = tiles[-1]._replace(note=f"{tiles[-1].note}, in {count(len(alike), 'series')}")
    if audit.table("forecast")[case.panel.time_name].n_unique() == case.horizon:
        sums = np.sum([sheet.forecast[:, 0] for sheet in every], axis=0)
        first = every[0].series
        (when,) = case.dates([first], [case.panel.lengths[first] + sums.argmax()])
        tiles.append(Tile("Peak", amount(sums.max()), when))
    if errors := [sheet.error for sheet in every if not np.isnan(sheet.error)]:
        note = f"per {noun(frequency)}, in the median series"
        tiles.append(Tile("Typical error", f"±{amount(float(np.median(errors)), 3)}", note))
    return tiles


def _failures(failed: pl.DataFrame) -> Grid | None:
    if failed.is_empty():
        return None
    names = pl.concat_str(pl.exclude("error"), separator="/", ignore_nulls=True)
    table = failed.select(Series=names, Reason="error")
    return grid(f"{count(table.height, 'series')} could not be forecast", table, table.height)


def _data(audit: Audit, every: list[Sheet]) -> dict[str, Any]:
    """Return what the script lists, and saves as CSV. Series share their lists of times."""
    panel, table = audit.panel, audit.table("forecast")
    horizon, places = audit.audited.case.horizon, sorted(audit.audited.cards)
    labels = list(map(moment, table[panel.time_name]))
    times = {s: tuple(labels[i * horizon : (i + 1) * horizon]) for i, s in enumerate(places)}
    distinct = {each: place for place, each in enumerate(dict.fromkeys(times.values()))}

    def figure(value: float) -> float | None:
        return float(f"{value:.7g}") if np.isfinite(value) else None

    def entry(sheet: Sheet) -> dict[str, Any]:
        return {
            "name": safe_text(sheet.label),
            "ids": [str(ids[sheet.series]) for ids in panel.ids],
            "status": sheet.status,
            "flags": ", ".join(flagged(sheet.card)),
            "total": figure(sheet.forecast[:, 0].sum()),
            "change": figure(sheet.earlier.change),
            "error": figure(sheet.error),
            "times": distinct[times[sheet.series]],
            "forecast": packed(sheet.forecast.ravel(), 10),
        }

    return {
        "columns": table.columns,
        "headings": _HEADINGS,
        "statuses": STATUSES,
        "times": list(distinct),
        "series": list(map(entry, every)),
    }
