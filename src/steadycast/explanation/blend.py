"""A blend's parts: those of its members and of the series' peers, at its weights."""

from collections.abc import Callable

import numpy as np

from steadycast.core.forecaster import Can
from steadycast.explanation.parts import Parts, Regressor, windows_of
from steadycast.explanation.regressors import Comparison, credit_of
from steadycast.explanation.roots import ROOT_PARTS
from steadycast.models.blend.blended_run import BlendedRun
from steadycast.models.blend.preparation import CORE, DATA, EVERYDAY
from steadycast.models.pool.member import BorrowedRun
from steadycast.models.run import Run
from steadycast.models.stages.transforms import Transform


def blended_parts(
    run: BlendedRun, first: Parts, parts_of: Callable[[Run], Parts], ahead: bool
) -> Parts:
    """Average the members' trends, seasons and transitory parts, on the blend's scale.

    `first` holds the first member's, and `parts_of` gives another's in the units of what it sees.
    A member without parts has no say; what it adds to the forecast is left over.
    """
    windows, preparation, fitted = windows_of(run, ahead), run.preparation, run.fitted
    weights = _weights(run, ahead)
    transform, waves = fitted.transform.take(windows), preparation.waves[ahead].ravel()
    waves = np.where(np.bincount(windows, waves != 0)[windows] > 0, waves, np.nan)

    say = np.nan_to_num(weights[0]) * bool(first)
    total = Parts({"trend": np.nan} | first) * weights[0]
    for member, own, weight in zip(fitted.members[1:], run.runs[1:], weights[1:], strict=True):
        model = member.fitted.model
        if member.view == DATA or Can.PARTS not in model.can or np.isnan(weight).all():
            continue
        parts = parts_of(own)
        parts += {"trend": parts["shifts"]}
        paths = Parts({name: parts[name] for name in ROOT_PARTS})
        if member.view != CORE:
            # Each part is what it adds, on the blend's scale, to those before it.
            level = before = np.zeros(len(windows))
            for name, path in paths.items():
                level = level + np.nan_to_num(path)
                reached = transform.scaled(level)
                paths[name], before = np.where(np.isnan(path), np.nan, reached - before), reached
            # The preparation's parts are added whole, so what the member saw of them comes off.
            paths["trend"] -= preparation.usual_effect[windows]
            if member.view == EVERYDAY and not ahead:
                paths["trend"] -= preparation.everyday_shifts
            in_level = model.nests_cycles & (fitted.rhythm.year[windows] > 0)
            paths["trend"] -= np.nan_to_num(waves) * in_level
            paths += {"seasonal": np.where(in_level, np.nan, -waves)}
        weight = np.where(np.isnan(paths["trend"]), np.nan, weight)
        total += paths * weight
        say += np.nan_to_num(weight)
    return total * (1 / np.where(say > 0, say, np.nan))


def with_peers(parts: Parts, run: Run, comparison: Comparison, ahead: bool) -> Parts:
    """Give the peers' trend, season and slopes their weight, in the data's units."""
    if not (isinstance(run, BlendedRun) and isinstance(peers := run.runs[-1], BorrowedRun)):
        return parts
    found, loan, windows = peers.parts, peers.fitted.loan, windows_of(run, ahead)
    rows = slice(len(run.batch.y), None) if ahead else slice(len(run.batch.y))
    names, usual = peers.fitted.regressors, np.zeros(loan.slopes.estimate.shape)
    if names and (credit := credit_of(run, Comparison(comparison.background))):
        usual = loan.slopes.departures(credit.mean[:, : len(names), None])[..., 0]
        usual = usual * loan.slopes.estimate
    logs = Parts(zip(map(Regressor, names), found.effects[:, rows] - usual[windows].T, strict=True))
    level = found.level[rows]
    if not ahead:  # Nothing predicts a first value, so it gets the level that it set.
        level = np.where(np.isnan(level) & (run.batch.ages > 0), np.roll(level, -1), level)
    logs["trend"] = level + found.growth[rows] + usual.sum(axis=1)[windows]
    logs["seasonal"] = np.where(found.season[rows], found.season[rows], np.nan)
    ones = np.ones(len(run.batch))
    theirs = logs.in_units(Transform(power=0 * ones, unit=ones), windows)
    # Shocks are the blend's, and the peers' level has followed any shift.
    theirs += {"trend": -loan.shift[windows] - np.nan_to_num(parts["shifts"])}
    weight = _weights(run, ahead)[-1]
    weight[np.isnan(logs["trend"])] = np.nan
    if ahead:
        weight[np.isnan(peers.distribution.median).ravel()] = np.nan
    if ahead and run.lent.any():
        for name, lent in zip(names, run.lent.reshape(len(names), -1), strict=True):
            parts += {Regressor(name): np.where(lent, parts.total() * np.expm1(lent), np.nan)}
    mixed = parts * (1 - np.nan_to_num(weight)) + theirs * weight
    mixed.update({name: parts[name] for name in parts.keys() & {"shifts", "pulses"}})
    return mixed


def _weights(run: BlendedRun, ahead: bool) -> np.ndarray:
    """Return (members, rows) weights, with NaN for none. The history has the first step's."""
    if ahead:
        weights = run.step_weights.reshape(len(run.runs), -1)
    else:
        weights = run.batch.spread(run.weights.shares[:, 0]).T
    return np.where(weights > 0, weights, np.nan)
