"""What the reader of a forecast should be told about how it was fitted."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from steadycast.arrays import Floats
from steadycast.core.batch import Batch
from steadycast.errors import LeftOutWarning
from steadycast.models.fitted import Fitted
from steadycast.wording import count, listing

NAMED = 3  # series or regressors, in a sentence that counts the rest


class Remarks(NamedTuple):
    """The counts behind the notes, for one piece of a panel."""

    dropped: dict[str, int]  # series, by regressor
    shocks: int
    unused_rows: int
    floored: int = 0  # series whose forecast or interval stops at a floor that may be no limit
    capped: int = 0  # the same for the ceiling of a share
    unfinished: int = 0  # series whose last total was left out
    gaps: int = 0  # among the actual values in totals

    @classmethod
    def of(cls, fitted: Fitted, batch: Batch, reported: Floats | None = None) -> Remarks:
        """`reported` is the (scenarios, columns, windows, steps) forecasts and quantiles."""
        dropped = {name: int(where.sum()) for name, where in fitted.dropped().items()}
        unknown = np.unique(np.isnan(batch.x[:, : len(fitted.design.regressors)]).nonzero()[0])
        counts = [fitted.shocks.kinds[fitted.ok], ~np.isnan(batch.y[unknown])]
        if reported is not None:
            lowest, highest = (f.reduce(reported, axis=(0, 1, -1)) for f in (np.fmin, np.fmax))
            counts += fitted.bounds.in_doubt(lowest, highest, batch)
        return cls(dropped, *(int(np.count_nonzero(each)) for each in counts))


def left_out_notes(remarks: Sequence[Remarks], n_series: int) -> list[str]:
    """Word what was given and not used: regressors, and rows without their regressors."""
    totals = {name: sum(r.dropped[name] for r in remarks) for name in remarks[0].dropped}
    names = [
        name if n_series == 1 else f"{name} (in {count(total, 'series')})"
        for name, total in totals.items()
        if total
    ]
    notes = []
    if names:
        notes.append(
            f"Left out as constant, collinear or without a clear effect: {listing(names, 20)}."
        )
    if rows := sum(r.unused_rows for r in remarks):
        notes.append(f"{count(rows, 'value')} counted as missing for lack of a regressor's value.")
    return notes


def shock_notes(remarks: Sequence[Remarks]) -> list[str]:
    """Word how many shocks were fitted around."""
    shocks = sum(r.shocks for r in remarks)
    text = f"Fitted around {count(shocks, 'shock')}; fit lists them."
    return [text] if shocks else []


def bound_notes(remarks: Sequence[Remarks]) -> list[str]:
    """Word how many series met a floor or a ceiling that the user did not ask for."""
    notes = []
    if floored := sum(r.floored for r in remarks):
        notes.append(
            f"The intervals of {count(floored, 'series')} stop at 0, taken as a floor from the "
            "values so far. If they can go negative, use --lower none (lower=None in Python)."
        )
    if capped := sum(r.capped for r in remarks):
        notes.append(
            f"The intervals of {count(capped, 'series')} stop at 100%, taken as the ceiling of a "
            "share. If they can pass it, use --upper none (upper=None in Python)."
        )
    return notes


def total_notes(remarks: Sequence[Remarks], noun: str, horizon: int, n_series: int) -> list[str]:
    """Word what totals by a calendar period left out or filled in."""
    notes = []
    if unfinished := sum(r.unfinished for r in remarks):
        some = f" of {count(unfinished, 'series')}" if n_series > 1 else ""
        notes.append(
            f"Left out the last {noun}{some}, which a horizon of {horizon} does not finish."
        )
    if gaps := sum(r.gaps for r in remarks):
        notes.append(
            f"The first {noun}'s totals count {count(gaps, 'missing value')} at what the model "
            "predicted, with no allowance in the intervals."
        )
    return notes


def warn_of(notes: Sequence[str]) -> None:
    """Tell the caller of a job, once, what was left out or assumed."""
    if notes:
        warnings.warn(" ".join(notes), LeftOutWarning, stacklevel=3)
