"""The audit's page: one HTML file that needs nothing but itself."""

from __future__ import annotations

import re
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from markupsafe import escape

from steadycast.checks.finding import FLAGS, SKIPPED
from steadycast.checks.registry import checks
from steadycast.core.forecaster import Can
from steadycast.core.readout import LEVELS
from steadycast.io.formats.output import safe_text
from steadycast.io.table import free_name
from steadycast.page.dates import noun, periods, spoken
from steadycast.page.parts import Evidence, Grid, grid
from steadycast.page.plot import packed
from steadycast.page.render import render
from steadycast.report import sections
from steadycast.report.figures import Comparison, Tile, are_levels, change_tile
from steadycast.report.sheet import Sheet, assumed_future, sheets
from steadycast.report.total import error_and_bias
from steadycast.report.verdict import STATUSES, flagged
from steadycast.wording import amount, column_cells, count, moment, percent

if TYPE_CHECKING:
    from steadycast.report.result import Audit

_SERIES_WITH_EVIDENCE = 5  # of a panel: gathering it refits the series
_SUFFIXES = re.compile(r"(?<=.)\.\w+(\.gz)?$")
_HEADINGS = ["When", "Forecast", *(f"{n}% {end}" for n in LEVELS for end in ("low", "high"))]


def render_page(audit: Audit) -> str:
    """Write the page. That of a panel holds every series, and evidence for the most pressing."""
    audited, case = audit.audited, audit.audited.case
    levels = are_levels(case, audit.several_targets)
    every = sheets(audited, levels)
    made = [sheet for sheet in every if sheet.series not in audited.missing]
    names = {noun(case.panel.calendar.frequency(sheet.series)) for sheet in made}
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
    needy = [sheet for sheet in made if sheet.status in FLAGS]
    return render(
        "panel.html",
        **shared,
        verdict=audit.headline(),
        status=min((sheet.status for sheet in every), key=list(STATUSES).index),
        tiles=_panel_tiles(audit, made, summed=not (levels.any() or audit.several_targets)),
        figure="Forecast" if levels.any() else "Total",
        tallies={c.name: Counter(sheet.card[c.name].status for sheet in every) for c in checks()},
        evidence={
            s.series: _evidence(audit, s, flagged(s.card)) for s in needy[:_SERIES_WITH_EVIDENCE]
        },
        fits={
            s.series: sections.model(case.take(np.array([s.series])))
            for s in made[:_SERIES_WITH_EVIDENCE]
        },
        flags=FLAGS,
    )


def _title(audit: Audit) -> str:
    """Name what was forecast. A column called "y" says nothing, so its file speaks for it."""
    panel, file = audit.panel, Path(audit.inputs[0]).name if audit.inputs else "-"
    name = (
        _SUFFIXES.sub("", file) if panel.target_name == "y" and file != "-" else panel.target_name
    )
    if len(panel) > 1:
        return f"{name}: {count(len(panel), 'series')}".removeprefix("y: ")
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
    for name, values in zip(case.panel.regressor_names, assumed_future(case)[0].T, strict=True):
        table = table.with_columns(pl.Series(f"{name}, assumed", values, nan_to_null=True))
    return grid("Every period, with the ranges that should hold it", table, case.horizon)


def _panel_tiles(audit: Audit, every: list[Sheet], summed: bool) -> list[Tile]:
    """Add up the series, if they are amounts of one thing and their periods are alike."""
    case = audit.audited.case
    frequency = case.panel.calendar.frequency(every[0].series)
    if not summed or any(
        case.panel.calendar.frequency(s.series)[:2] != frequency[:2] for s in every
    ):
        return []
    total, whose = sum(sheet.figure for sheet in every), "all series"
    if audit.audited.missing:
        whose = f"without {count(len(audit.audited.missing), 'series')}"
    tiles = [Tile(f"Total, next {periods(frequency, case.horizon)}", amount(total), whose)]
    comparisons = [sheet.earlier for sheet in every if sheet.earlier]
    kind = Counter(each[2:] for each in comparisons).most_common(1)[0][0]
    alike = [each for each in comparisons if each[2:] == kind]
    earlier = Comparison(sum(e.ahead for e in alike), sum(e.before for e in alike), *kind)
    tiles.append(change_tile(earlier, case.horizon, frequency))
    if len(alike) < len(every):
        tiles[-1] = tiles[-1]._replace(note=f"{tiles[-1].note}, in {count(len(alike), 'series')}")
    if audit.table("forecast")[case.panel.time_name].n_unique() == case.horizon:
        sums = np.sum([sheet.forecast[:, 0] for sheet in every], axis=0)
        first = every[0].series
        (when,) = case.dates([first], [case.panel.lengths[first] + sums.argmax()])
        tiles.append(Tile("Peak", amount(sums.max()), when))
    if record := error_and_bias(audit.audited.totals):
        error, bias = record
        lean = f"it ran {percent(abs(bias), 1)} too {'high' if bias > 0 else 'low'}"
        note = f"per {noun(frequency)}; {lean}"
        tiles.insert(1, Tile("Past error of the total", f"±{percent(error, 1)}", note))
    return tiles


def _data(audit: Audit, every: list[Sheet]) -> dict[str, Any]:
    """Return what the script lists, and saves as CSV. Series share their lists of times."""
    panel, table, horizon = audit.panel, audit.table("forecast"), audit.audited.case.horizon
    labels, places = list(map(moment, table[panel.time_name])), audit.forecasts.series[::horizon]
    times = {
        s: tuple(labels[i * horizon : (i + 1) * horizon]) for i, s in enumerate(places.tolist())
    }
    distinct = {each: place for place, each in enumerate(dict.fromkeys(times.values()))}

    def figure(value: float) -> float | None:
        return float(f"{value:.7g}") if np.isfinite(value) else None

    def entry(sheet: Sheet) -> dict[str, Any]:
        made = sheet.series in times
        return {
            "name": safe_text(sheet.label),
            "ids": [str(ids[sheet.series]) for ids in panel.ids],
            "status": sheet.status,
            "flags": ", ".join(flagged(sheet.card)) if made else "no forecast",
            "advice": safe_text(sheet.attention),
            "total": figure(sheet.figure),
            "change": figure(sheet.earlier.change) if sheet.earlier else None,
            "stake": figure(audit.audited.stakes[sheet.series]),
            "times": distinct[times[sheet.series]] if made else None,
            "forecast": packed(sheet.forecast.ravel(), 10) if made else "",
        }

    return {
        "columns": table.columns,
        "further": [free_name(name, table.columns) for name in ("status", "what_to_do")],
        "headings": _HEADINGS,
        "statuses": STATUSES,
        "times": list(distinct),
        "series": list(map(entry, every)),
    }
