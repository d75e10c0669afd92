"""Carry fits forward onto a panel that has grown."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from steadycast.arrays import Bools, Ints, ranges, run_sums
from steadycast.core.batch import Batch
from steadycast.core.forecaster import Can
from steadycast.core.panel import Panel
from steadycast.core.time.moments import moments_of
from steadycast.core.windows import Windows, replay
from steadycast.errors import LeftOutWarning
from steadycast.forecasting.notes import Remarks, warn_left_out
from steadycast.forecasting.surprises import at_shocks, surprises
from steadycast.io.appending import Appended, append_rows
from steadycast.io.options import DataOptions
from steadycast.io.source import files_in
from steadycast.models.continuation import with_jumps_decided
from steadycast.models.fitted import Fitted
from steadycast.models.pool.gathering import with_pool
from steadycast.settings import check_choice
from steadycast.wording import count, listing, number

if TYPE_CHECKING:
    from steadycast.forecasting.fits import Fits

Piece = tuple[Ints, Fitted]

REFITS = ("none", "coefficients", "structure")

_SERIES_NAMED = 3
# A model of fewer values than this is a stopgap, and is never kept.
_FEWEST_TO_KEEP = 8


def update(
    fits: Fits, new_rows: Any, refit: str, revise: bool, partial: bool, options: DataOptions
) -> Fits:
    """Do what `Fits.update` describes."""
    check_choice("refit", refit, REFITS)
    appended = append_rows(fits.panel, new_rows, revise, partial, **options)
    updated, notes = carry_forward(fits, appended, refit)
    updated.panel.report_failures(updated.reasons)
    if notes := [*appended.cautions, *notes]:
        warnings.warn(" ".join(notes), LeftOutWarning, stacklevel=3)
    warn_left_out(updated.map(Remarks.of), len(updated.panel))
    return replace(updated, inputs=fits.inputs + files_in(new_rows))


def carry_forward(fits: Fits, appended: Appended, refit: str) -> tuple[Fits, list[str]]:
    """Return the fits of a panel that continues `fits.panel`, and what the user should be told.

    Each series starts from its kept fit, not from what earlier updates made of that. So the
    result does not depend on how the rows were split into updates.
    """
    panel, places = appended.panel, appended.places
    if refit != "structure":
        has_newcomers = len(panel) > len(places[places >= 0])
        panel = replace(panel, takes_new=panel.takes_new or fits.panel.takes_new or has_newcomers)
    panel = with_pool([fits.model], panel)
    same = np.flatnonzero(_same_calendar(fits.panel, panel, places))
    fresh = _fresh_rows(fits.panel, same, panel, places[same])
    kept_from = np.zeros(len(panel), dtype=np.int64)
    if refit != "structure":
        kept_from[places[same]] = (fits.learned_from if fits.kept_from is None else fits.kept_from)[
            same
        ]
    young = (kept_from < np.minimum(_FEWEST_TO_KEEP, panel.lengths)) & panel.takes_new
    kept_from[young | (kept_from > panel.lengths)] = 0
    was_aside = np.zeros(len(panel), dtype=bool)
    for series, _ in fits.set_aside:
        was_aside[places[series][places[series] >= 0]] = True
    kept = [
        *_chosen(fits.pieces, places, (kept_from > 0) & ~was_aside),
        *_chosen(fits.set_aside, places, kept_from > 0),
    ]
    usable, settled, outgrown, misled = np.zeros((4, len(panel)), dtype=bool)
    wild = np.zeros(len(panel.values), dtype=bool)

    def carry(before: Fitted, batch: Batch) -> tuple[Ints, Fitted]:
        fitted, fails = before, np.zeros(len(batch), dtype=bool)
        if refit == "coefficients":
            fitted = fits.model.learn(batch, before)
        elif before.model.robust:
            fitted, rows = with_jumps_decided(before, batch), _rows(panel, batch)
            settled[batch.series] = (fitted.shocks.kinds != before.shocks.kinds).any(axis=1)
            later = batch.positions >= batch.spread(kept_from[batch.series])
            found = surprises(fitted, batch, later | fresh[rows])
            wild[rows] = found & fresh[rows] & ~batch.spread(was_aside[batch.series])
            corrected = (found | at_shocks(before, batch)) & fresh[rows] & ~later
            misled[batch.series] = run_sums(corrected, batch.offsets) > 0
            fails = (run_sums(found, batch.offsets) > 0) | misled[batch.series]
        fails |= ~fitted.ok | fitted.cannot_take(batch)
        usable[batch.series], outgrown[batch.series] = ~fails, fails
        return batch.series, fitted

    grown = replace(fits, panel=panel, pieces=tuple(kept), versions=(*fits.versions, {}))
    everyone = np.arange(len(panel))
    pieces = _chosen(grown.map(carry) if kept else [], everyone, usable)
    if len(series := np.flatnonzero(~usable & (panel.lengths > 0))):
        windows = Windows.from_start(panel, series, panel.lengths[series])
        pieces += replay(
            fits.model, windows, lambda fitted, batch, _: (batch.series, fitted), fits.threads
        )
    learned_from = np.where(usable & (refit == "none"), kept_from, panel.lengths)
    kept_from = np.where(usable, learned_from, kept_from * (outgrown & ~misled))
    updated = replace(
        grown,
        pieces=tuple(pieces),
        learned_from=learned_from,
        kept_from=None if refit == "structure" else kept_from,
        set_aside=tuple(_chosen(kept, everyone, (outgrown | settled) & ~misled)),
    )
    searched = sorted(set(np.flatnonzero(outgrown & ~was_aside).tolist()) - set(updated.reasons))
    return updated, _searched_note(panel, searched) + _surprise_note(updated, fresh, wild)


def _chosen(pieces: Iterable[Piece], places: Ints, wanted: Bools) -> list[Piece]:
    """Renumber the pieces' series by `places`, and keep the wanted ones that have a fit."""
    chosen = []
    for series, fitted in pieces:
        windows = np.flatnonzero(fitted.ok & (places[series] >= 0) & wanted[places[series]])
        if len(windows):
            whole = len(windows) == len(series)
            chosen.append((places[series[windows]], fitted if whole else fitted.take(windows)))
    return chosen


def _same_calendar(old: Panel, panel: Panel, places: Ints) -> Bools:
    """Tell which old series still have their seasons, and their first and last periods in place."""
    same = (places >= 0) & (old.lengths > 0) & (panel.lengths[places] > 0)
    series = np.flatnonzero(same)
    same[series] = (old.calendar.seasons[series] == panel.calendar.seasons[places[series]]).all(
        axis=1
    )
    for positions in (np.zeros_like(series), old.lengths[series] - 1):
        times = moments_of(old.calendar.times(series, positions))
        same[series] &= panel.calendar.nearest(places[series], times) == positions
    return same


def _fresh_rows(old: Panel, series: Ints, panel: Panel, places: Ints) -> Bools:
    """Mark the values that are new or revised in these old series, which are now at `places`."""
    shared = np.minimum(old.lengths[series], panel.lengths[places])
    before = np.full(len(panel.values), np.nan)
    before[ranges(panel.offsets[places], shared)] = old.values[ranges(old.offsets[series], shared)]
    is_old = np.repeat(np.isin(np.arange(len(panel)), places), panel.lengths)
    return (before != panel.values) & ~np.isnan(panel.values) & is_old


def _rows(panel: Panel, batch: Batch) -> Ints:
    """Return the panel's rows behind a batch of whole series."""
    return ranges(panel.offsets[batch.series], batch.lengths)


def _searched_note(panel: Panel, searched: list[int]) -> list[str]:
    if not searched:
        return []
    names = listing([repr(panel.label(series)) for series in searched], _SERIES_NAMED)
    return [
        f"Searched again for {count(len(searched), 'series')} ({names}) whose model could not take "
        "the new values, such as a new level, or a zero under a transform."
    ]


def _surprise_note(fits: Fits, fresh: Bools, wild: Bools) -> list[str]:
    """Name the first fresh value of each series that is `wild`, or that these fits doubt."""
    panel = fits.panel
    if Can.RESIDUALS not in fits.model.can:
        return []

    def find(fitted: Fitted, batch: Batch) -> Ints:
        rows = _rows(panel, batch)
        if fitted.model.robust:
            return rows[wild[rows] | (fresh[rows] & at_shocks(fitted, batch))]
        return rows[surprises(fitted, batch, fresh[rows])]

    rows = np.sort(np.concatenate(fits.map(find)))
    series, firsts = np.unique(np.searchsorted(panel.offsets, rows, "right") - 1, return_index=True)
    if not len(series):
        return []
    positions = rows[firsts] - panel.offsets[series]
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
        "They are kept, and `shocks` lists those that the model sets apart"
        if fits.pieces[0][1].model.robust
        else "They are kept, and this model follows them"
    )
    return [
        f"New values are far out of line, and may be keying errors: {listing(named)}. {fate}; "
        "to correct one, update again with revise=True (--revise)."
    ]
