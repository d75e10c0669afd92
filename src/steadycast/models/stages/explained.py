"""The rows at which the user's own columns, and no shock, account for a move."""

import numpy as np

from steadycast.arrays import Bools, run_means, run_rms
from steadycast.core.batch import Batch
from steadycast.models.stages.design import Design
from steadycast.models.terms import Event

_SHARP = 3.0  # times a column's mean change
_RARE = 5.0  # standard deviations from its mean: such rows all but decide a column's slope


def explained_rows(design: Design, batch: Batch) -> tuple[Bools, Bools]:
    """Mark the rows within one of a column's sharp move, and those that must keep their values.

    The latter lie inside an event that covers under half of the window, or at a rare value of any
    column. Taking a shock out there would take away the effect that the user asked about.
    """
    moving = design.special_days(batch)
    spared = moving.copy()
    events = {term.label for term in design.terms if isinstance(term, Event)}
    for group in design.groups:
        if group.part != "regressors" or design.held[group.columns].all():
            continue
        for x in batch.x[:, group.columns].T:
            changes = np.abs(x - batch.earlier(x, 1))
            moving |= changes > _SHARP * batch.spread(run_means(changes, batch.offsets))
            centred = x - batch.spread(run_means(x, batch.offsets))
            limit = 1.0 if group.label in events else _RARE
            spared |= np.abs(centred) > limit * batch.spread(run_rms(centred, batch.offsets))
    near = moving.copy()
    inside = batch.positions[1:] > batch.spread(batch.starts)[1:]
    near[1:] |= moving[:-1] & inside
    near[:-1] |= moving[1:] & inside
    return near, spared
