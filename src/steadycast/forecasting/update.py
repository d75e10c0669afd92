"""Carry fits forward onto a panel that has grown."""

from __future__ import annotations

import warnings
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from steadycast.arrays import Bools, Ints, ranges
from steadycast.core.batch import Batch
from steadycast.core.forecaster import Can
from steadycast.core.panel import Panel
from steadycast.core.windows import Windows, replay
from steadycast.errors import LeftOutWarning
from steadycast.forecasting.notes import Remarks, warn_left_out
from steadycast.forecasting.surprises import at_rows, first_surprises, left_behind, with_surprises
from steadycast.io.appending import Appended, append_rows
from steadycast.io.options import DataOptions
from steadycast.io.source import files_in
from steadycast.models.fitted import Fitted
from steadycast.settings import check_choice
from steadycast.wording import count, listing, number

if TYPE_CHECKING:
    from steadycast.forecasting.fits import Fits

REFITS = ("none", "coefficients", "structure")

_SERIES_NAMED = 3
# A model of fewer values than this is a stopgap, and is never kept.
_FEWEST_TO_KEEP = 8


def update(fits: Fits, new_rows: Any, refit: str, revise: bool, options: DataOptions) -> Fits:
    """Do what `Fits.update` describes."""
    check_choice("refit", refit, REFITS)
    appended = append_rows(fits.panel, new_rows, revise, **options)
    updated, notes = carry_forward(fits, appended, refit)
    updated.panel.report_failures(updated.reasons)
    if notes := [*appended.cautions, *notes]:
        warnings.warn(" ".join(notes), LeftOutWarning, stacklevel=3)
    warn_left_out(updated.map(Remarks.of), len(updated.panel))
    return replace(updated, inputs=fits.inputs + files_in(new_rows))


def carry_forward(fits: Fits, appended: Appended, refit: str) -> tuple[Fits, list[str]]:
    """Return the fits of a panel that continues `fits.panel`, and what the user should be told."""
    panel, places = appended.panel, appended.places
    learned_from = np.zeros(len(panel), dtype=np.int64)
    learned_from[places] = fits.learned_from
    fresh = _fresh_rows(fits.panel, panel, places)
    grown = replace(
        fits,
        panel=panel,
        pieces=tuple((places[series], fitted) for series, fitted in fits.pieces),
        versions=(*fits.versions, {}),
    )
    young = (learned_from < np.minimum(_FEWEST_TO_KEEP, panel.lengths)) & panel.takes_new
    outgrown: list[int] = []

    def keep(before: Fitted, batch: Batch) -> tuple[Ints, Fitted]:
        fitted, behind = before, np.zeros(len(batch), dtype=bool)
        if refit != "none":
            fitted = fits.model.learn(batch, before)
        elif before.model.robust:
            fitted = with_surprises(before, batch, _of(fresh, panel, batch))
            behind = left_behind(fitted, batch, learned_from[batch.series])
        unusable = before.ok & (~fitted.ok | fitted.cannot_take(batch) | behind)
        outgrown.extend(batch.series[unusable].tolist())
        kept = np.flatnonzero(before.ok & ~unusable & ~young[batch.series])
        return batch.series[kept], fitted.take(kept)

    pieces = [] if refit == "structure" else [piece for piece in grown.map(keep) if len(piece[0])]
    afresh = panel.lengths > 0
    for series, _ in pieces:
        afresh[series] = False
    if len(series := np.flatnonzero(afresh)):
        windows = Windows.from_start(panel, series, panel.lengths[series])
        pieces += replay(
            fits.model, windows, lambda fitted, batch, _: (batch.series, fitted), fits.threads
        )
    learned_from = np.where(afresh | (refit != "none"), panel.lengths, learned_from)
    updated = replace(grown, pieces=tuple(pieces), learned_from=learned_from)
    searched = sorted(set(outgrown) - set(updated.reasons))
    return updated, _searched_note(panel, searched) + _surprise_note(updated, fresh)


def _fresh_rows(old: Panel, panel: Panel, places: Ints) -> Bools:
    """Mark the values of the old series that are new or revised."""
    before = np.full(len(panel.values), np.nan)
    before[ranges(panel.offsets[places], old.lengths)] = old.values
    is_old = np.zeros(len(panel), dtype=bool)
    is_old[places] = True
    return (before != panel.values) & ~np.isnan(panel.values) & np.repeat(is_old, panel.lengths)


def _of(marked: Bools, panel: Panel, batch: Batch) -> Bools:
    """Return the marks of a batch of whole series."""
    return marked[ranges(panel.offsets[batch.series], batch.lengths)]


def _searched_note(panel: Panel, searched: list[int]) -> list[str]:
    if not searched:
        return []
    names = listing([repr(panel.label(series)) for series in searched], _SERIES_NAMED)
    return [
        f"Searched again for {count(len(searched), 'series')} ({names}) whose model could not take "
        "the new values, such as a new level, or a zero under a transform."
    ]


def _surprise_note(fits: Fits, fresh: Bools) -> list[str]:
    panel = fits.panel
    if Can.RESIDUALS not in fits.model.can:
        return []

    def find(fitted: Fitted, batch: Batch) -> tuple[Ints, Ints]:
        marked = _of(fresh, panel, batch)
        if fitted.model.robust:
            windows, slots = np.nonzero(at_rows(fitted.shocks, batch, marked) & fitted.ok[:, None])
            return batch.series[windows], fitted.shocks.positions[windows, slots]
        rows = first_surprises(fitted, batch, marked, marked)[0]
        return batch.series[rows >= 0], batch.positions[rows[rows >= 0]]

    series, positions = map(np.concatenate, zip(*fits.map(find), strict=True))
    if not len(series):
        return []
    values = panel.values[panel.offsets[series] + positions]
    order = np.argsort(-np.abs(values), kind="stable")[:_SERIES_NAMED]
    named = [
        f"{number(values[n])} at {panel.calendar.text(series[n], positions[n])} in "
        f"{panel.label(series[n])!r}"
        for n in order.tolist()
    ]
    if len(series) > len(named):
        named.append(f"{len(series) - len(named):,} more")
    fate = (
        "They are kept and listed in `shocks`, where the latest is undecided until rows follow it"
        if fits.pieces[0][1].model.robust
        else "They are kept, and this model follows them"
    )
    return [
        f"New values are far out of line, and may be keying errors: {listing(named)}. {fate}; "
        "to correct one, update again with revise=True (--revise)."
    ]
