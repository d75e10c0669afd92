"""Carry fits forward onto a panel that has grown."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from steadycast.arrays import Bools, Ints, run_sums
from steadycast.core.batch import Batch
from steadycast.core.panel import Panel
from steadycast.core.windows import Windows, replay
from steadycast.evaluation.origins import rows_in
from steadycast.forecasting.alignment import in_place, old_values
from steadycast.forecasting.notes import NAMED
from steadycast.forecasting.surprises import event_rows, surprises
from steadycast.io.appending import Appended
from steadycast.models.continuation import with_jumps_decided
from steadycast.models.fitted import Fitted
from steadycast.models.model import Model
from steadycast.models.pool.gathering import with_pool
from steadycast.wording import count, listing, number

if TYPE_CHECKING:
    from steadycast.forecasting.fits import Fits

Piece = tuple[Ints, Fitted]

# A model of fewer values than this is a stopgap, and is never kept.
_FEWEST_TO_KEEP = 8


def fit_pieces(model: Model, windows: Windows, threads: int | None) -> tuple[Piece, ...]:
    """Fit the model afresh, and return each piece's series with their fit."""
    return tuple(replay(model, windows, lambda fitted, batch, _: (batch.series, fitted), threads))


def carry_forward(fits: Fits, appended: Appended, refit: str) -> tuple[Fits, list[str]]:
    """Return the fits of a panel that continues `fits.panel`, and what the user should be told.

    Each series starts from its kept fit, not from what earlier updates made of that. So the
    result does not depend on how the rows were split into updates.
    """
    old, (panel, places, _) = fits.panel, appended
    if refit != "structure":
        has_newcomers = len(panel) > (places >= 0).sum()
        panel = replace(panel, takes_new=bool(panel.takes_new or old.takes_new or has_newcomers))
    panel, everyone = with_pool([fits.model], panel), np.arange(len(panel))
    same = np.flatnonzero((places >= 0) & (old.lengths > 0) & (panel.lengths[places] > 0))
    same = same[in_place(old, same, panel, places[same])]
    # The values that are new or revised, in the series that go on.
    fresh = panel.values != old_values(old, same, panel, places[same], old.lengths[same])
    fresh &= ~np.isnan(panel.values) & np.isin(everyone, places[same]).repeat(panel.lengths)
    kept_from = np.zeros_like(everyone)
    if refit != "structure":
        asked_for = fits.learned_from if fits.kept_from is None else fits.kept_from
        kept_from[places[same]] = asked_for[same]
    young = (kept_from < panel.lengths.clip(max=_FEWEST_TO_KEEP)) & panel.takes_new
    kept_from[young | (kept_from > panel.lengths)] = 0
    was_aside = np.isin(everyone, [one for series, _ in fits.set_aside for one in places[series]])
    kept = _chosen(fits.pieces, places, (kept_from > 0) & ~was_aside)
    kept += _chosen(fits.set_aside, places, kept_from > 0)
    usable, settled, outgrown, misled = np.zeros((4, len(panel)), dtype=bool)
    wild = np.zeros_like(fresh)

    def carry(before: Fitted, batch: Batch) -> Piece:
        fitted, series, rows = before, batch.series, rows_in(panel, batch)
        if refit == "coefficients":
            fitted = fits.model.learn(batch, before)
        elif fits.model.robust:
            fitted = with_jumps_decided(before, batch)
            settled[series] = (fitted.shocks.kinds != before.shocks.kinds).any(axis=1)
            later = batch.positions >= batch.spread(kept_from[series])
            found = surprises(fitted, batch, later | fresh[rows])
            wild[rows] = found & ~batch.spread(was_aside[series])
            outgrown[series] = run_sums(found, batch.offsets) > 0
            # A fit was misled if it was learned from a wild value, or from one that is now wild.
            found[event_rows(before, batch.offsets[:-1])] = True
            misled[series] = run_sums(found & fresh[rows] & ~later, batch.offsets) > 0
        outgrown[series] |= misled[series] | ~fitted.ok | fitted.cannot_take(batch)
        usable[series] = ~outgrown[series]
        return series, fitted

    grown = replace(fits, panel=panel, pieces=kept, versions=(*fits.versions, {}))
    pieces = _chosen(grown.map(carry), everyone, usable)
    if len(series := np.flatnonzero(~usable & (panel.lengths > 0))):
        windows = Windows.from_start(panel, series, panel.lengths[series])
        pieces += fit_pieces(fits.model, windows, fits.threads)
    learned_from = np.where(usable & (refit == "none"), kept_from, panel.lengths)
    kept_from = np.where(usable, learned_from, kept_from * (outgrown & ~misled))
    updated = replace(
        grown,
        pieces=pieces,
        learned_from=learned_from,
        kept_from=None if refit == "structure" else kept_from,
        set_aside=_chosen(kept, everyone, (outgrown | settled) & ~misled),
    )
    searched = np.setdiff1d(everyone[outgrown & ~was_aside], [*updated.reasons])
    return updated, _searched_note(panel, searched) + _surprise_note(updated, fresh, wild)


def _chosen(pieces: Iterable[Piece], places: Ints, wanted: Bools) -> tuple[Piece, ...]:
    """Renumber the pieces' series by `places`, and keep the wanted ones that have a fit."""
    chosen = []
    for series, fitted in pieces:
        own = places[series]
        if len(windows := np.flatnonzero(fitted.ok & (own >= 0) & wanted[own])):
            chosen.append(
                (own[windows], fitted if len(windows) == len(own) else fitted.take(windows))
            )
    return tuple(chosen)


def _searched_note(panel: Panel, searched: Ints) -> list[str]:
    if not (names := [repr(panel.label(series)) for series in searched]):
        return []
    return [
        f"Searched again for {count(len(names), 'series')} ({listing(names, NAMED)}) whose "
        "model could not take the new values, such as a new level, or a zero under a transform."
    ]


def _surprise_note(fits: Fits, fresh: Bools, wild: Bools) -> list[str]:
    """Name the first fresh value of each series that is `wild`, or that these fits doubt."""
    panel = fits.panel

    def mark(fitted: Fitted, batch: Batch) -> None:
        rows = rows_in(panel, batch)
        wild[rows] = surprises(fitted, batch, fresh[rows])

    if fits.model.robust:
        fate = "`shocks` lists those that the model sets apart"
        for series, fitted in fits.pieces:
            wild[event_rows(fitted, panel.offsets[series])] = True
    else:
        fate = "this model follows them"
        fits.map(mark)
    if not len(rows := np.flatnonzero(wild & fresh)):
        return []
    series, firsts = np.unique(np.searchsorted(panel.offsets, rows, "right") - 1, return_index=True)
    values, positions = panel.values[rows[firsts]], rows[firsts] - panel.offsets[series]
    named = [
        f"{number(values[n])} at {panel.calendar.text(series[n], positions[n])} in "
        f"{panel.label(series[n])!r}"
        for n in np.argsort(-abs(values), kind="stable")[:NAMED]
    ]
    if more := len(series) - len(named):
        named.append(f"{more:,} more")
    return [
        f"New values are far out of line, and may be keying errors: {listing(named)}. They are "
        f"kept, and {fate}; to correct one, update again with revise=True (--revise)."
    ]
