"""What a series' peers and its closures add to an explanation, in the data's units."""

import numpy as np

from steadycast.arrays import Floats
from steadycast.explanation.parts import Parts
from steadycast.explanation.pipeline import Settings
from steadycast.explanation.regressors import credit_of
from steadycast.models.blend.blended_run import BlendedRun
from steadycast.models.pool.member import BorrowedRun
from steadycast.models.run import Run
from steadycast.models.stages.transforms import Transform


def with_peers(parts: Parts, run: Run, settings: Settings, ahead: bool) -> Parts:
    """Give the peers' trend, season and slopes their weight, ahead or in the history."""
    if not (isinstance(run, BlendedRun) and isinstance(peers := run.runs[-1], BorrowedRun)):
        return parts
    theirs = _borrowed_parts(run, peers, parts, settings, ahead)
    weight = run.weights.shares[parts.windows, 0, -1]
    if ahead:
        weight = (run.step_weights[-1] * ~np.isnan(peers.distribution.median)).ravel()
    weight = np.where(np.isnan(theirs["trend"]), 0.0, weight)
    mixed = parts.times(1 - weight) + theirs.times(np.where(weight > 0, weight, np.nan))
    # Shocks are the blend's, and the peers' level has followed any shift.
    for name in parts.components.keys() & {"shifts", "pulses"}:
        mixed.components[name] = parts[name]
    return mixed.plus(trend=np.where(weight > 0, -weight * parts["shifts"], np.nan))


def _borrowed_parts(
    run: Run, peers: BorrowedRun, parts: Parts, settings: Settings, ahead: bool
) -> Parts:
    found, loan, windows = peers.parts, peers.fitted.loan, parts.windows
    rows = slice(len(run.batch.y), None) if ahead else slice(len(run.batch.y))
    names, usual = peers.fitted.regressors, np.zeros(loan.slopes.estimate.shape)
    if names and (credit := credit_of(run, settings.background, False)):
        usual = loan.slopes.departures(credit.mean[:, : len(names), None])[..., 0]
        usual = usual * loan.slopes.estimate
    trend = (found.level + found.growth)[rows] + usual.sum(axis=1)[windows]
    logs = Parts(
        windows,
        {"trend": trend, "seasonal": np.where(found.season[rows], found.season[rows], np.nan)},
        dict(zip(names, found.effects[:, rows] - usual[windows].T, strict=True)),
    )
    ones = np.ones(len(run.batch))
    return logs.in_units(Transform(power=0 * ones, unit=ones)).plus(trend=-loan.shift[windows])


def with_closures(parts: Parts, run: Run, point: Floats | None = None) -> Parts:
    """Credit a closure's regressor with the fall to `point`, or in the history, to zero."""
    closures, first, batch = run.fitted.closures, run.parametric, run.batch
    if closures is None:
        return parts
    if point is None:
        marks = closures.marks(batch, batch.x, batch.spread(closures.states))
        marks, fall = marks & np.isnan(batch.y)[:, None], -parts.total()
    elif first.closed is None:
        return parts
    else:
        marks, fall = first.closed.reshape(point.size, -1), point.ravel() - parts.total()
    shares = marks / np.maximum(marks.sum(axis=1, keepdims=True), 1)
    falls = np.where(marks, shares * fall[:, None], np.nan)
    return parts + Parts(parts.windows, {}, dict(zip(closures.names, falls.T, strict=True)))
