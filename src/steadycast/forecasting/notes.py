"""What the reader of a forecast should be told about how it was fitted."""

from __future__ import annotations

import warnings
from typing import NamedTuple

import numpy as np

from steadycast.arrays import Floats
from steadycast.core.batch import Batch
from steadycast.errors import LeftOutWarning
from steadycast.models.fitted import Fitted
from steadycast.wording import count, listing


class Remarks(NamedTuple):
    """The counts behind the notes, for one piece of a panel."""

    dropped: dict[str, int]  # series, by regressor
    shocks: int
    unused_rows: int
    floored: int = 0  # series whose forecast or interval stops at a floor that may be no limit
    capped: int = 0  # the same for the ceiling of a share

    @classmethod
    def of(cls, fitted: Fitted, batch: Batch, reported: Floats | None = None) -> Remarks:
        """`reported` is the (scenarios, columns, windows, steps) forecasts and quantiles."""
        dropped = {name: int(where.sum()) for name, where in fitted.dropped().items()}
        unknown = np.isnan(batch.x[:, : len(fitted.design.regressors)]).any(axis=1)
        shocks = np.count_nonzero(fitted.shocks.kinds[fitted.ok])
        unused = int((unknown & ~np.isnan(batch.y)).sum())
        if reported is None:
            return cls(dropped, int(shocks), unused)
        lowest, highest = (f.reduce(reported, axis=(0, 1, 3)) for f in (np.fmin, np.fmax))
        floored, capped = fitted.bounds.in_doubt(lowest, highest, batch)
        return cls(dropped, int(shocks), unused, int(floored.sum()), int(capped.sum()))


def left_out_notes(remarks: list[Remarks], n_series: int) -> list[str]:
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


def shock_notes(remarks: list[Remarks]) -> list[str]:
    """Word how many shocks were fitted around."""
    shocks = sum(r.shocks for r in remarks)
    text = f"Fitted around {count(shocks, 'shock')}; fit lists them."
    return [text] if shocks else []


def bound_notes(remarks: list[Remarks]) -> list[str]:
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


def warn_left_out(remarks: list[Remarks], n_series: int) -> None:
    """Tell the caller of a job, once, what was given and not used."""
    if notes := left_out_notes(remarks, n_series):
        warnings.warn(" ".join(notes), LeftOutWarning, stacklevel=3)
