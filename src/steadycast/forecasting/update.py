"""Carry fits forward onto a panel that has grown."""

from __future__ import annotations

import warnings
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from steadycast.arrays import Ints
from steadycast.core.batch import Batch
from steadycast.core.panel import Panel
from steadycast.core.windows import Windows, replay
from steadycast.errors import LeftOutWarning
from steadycast.forecasting.notes import Remarks, warn_left_out
from steadycast.io.appending import append_rows
from steadycast.io.options import DataOptions
from steadycast.io.source import files_in
from steadycast.models.continuation import with_jumps_decided
from steadycast.models.fitted import Fitted
from steadycast.settings import check_choice
from steadycast.wording import count, listing

if TYPE_CHECKING:
    from steadycast.forecasting.fits import Fits

REFITS = ("none", "coefficients", "structure")

_SERIES_NAMED = 3


def update(fits: Fits, new_rows: Any, refit: str, revise: bool, options: DataOptions) -> Fits:
    """Do what `Fits.update` describes."""
    check_choice("refit", refit, REFITS)
    panel = append_rows(fits.panel, new_rows, revise, **options)
    updated, notes = carry_forward(fits, panel, refit)
    panel.report_failures(updated.reasons)
    if notes := [*panel.notes, *notes]:
        warnings.warn(" ".join(notes), LeftOutWarning, stacklevel=3)
    warn_left_out(updated.map(Remarks.of), len(panel))
    return replace(updated, inputs=fits.inputs + files_in(new_rows))


def carry_forward(fits: Fits, panel: Panel, refit: str) -> tuple[Fits, list[str]]:
    """Return the fits of a panel that continues `fits.panel`, and what the user should be told."""
    grown = replace(fits, panel=panel)
    outgrown: list[int] = []

    def keep(before: Fitted, batch: Batch) -> tuple[Ints, Fitted]:
        if refit == "none":
            fitted = with_jumps_decided(before, batch)
        else:
            fitted = fits.model.learn(batch, before)
        unusable = before.ok & (~fitted.ok | fitted.cannot_take(batch))
        outgrown.extend(batch.series[unusable].tolist())
        kept = np.flatnonzero(before.ok & ~unusable)
        return batch.series[kept], fitted.take(kept)

    pieces = [] if refit == "structure" else [piece for piece in grown.map(keep) if len(piece[0])]
    afresh = panel.lengths > 0
    for series, _ in pieces:
        afresh[series] = False
    whole = Windows.whole(panel)
    pieces += replay(
        fits.model,
        whole[afresh[whole.series]],
        lambda fitted, batch, _: (batch.series, fitted),
        fits.threads,
    )
    learned_from = np.where(afresh | (refit != "none"), panel.lengths, fits.learned_from)
    updated = replace(grown, pieces=tuple(pieces), learned_from=learned_from)
    return updated, _notes(panel, sorted(set(outgrown) - set(updated.reasons)))


def _notes(panel: Panel, searched: list[int]) -> list[str]:
    if not searched:
        return []
    names = listing([repr(panel.label(series)) for series in searched], _SERIES_NAMED)
    return [
        f"Searched again for {count(len(searched), 'series')} ({names}) whose model could not take "
        "the new values, such as a zero under a transform."
    ]
