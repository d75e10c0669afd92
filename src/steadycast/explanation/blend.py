"""A blend's parts: those of its members, at its weights."""

from collections.abc import Callable

import numpy as np

from steadycast.arrays import Floats
from steadycast.explanation.parts import Parts, add_known
from steadycast.explanation.roots import ROOT_PARTS
from steadycast.models.blend.blended_run import BlendedRun
from steadycast.models.blend.preparation import CORE, DATA, EVERYDAY
from steadycast.models.run import Run


def blended_parts(
    run: BlendedRun, first: Parts, parts_of: Callable[[Run], Parts | None], ahead: bool
) -> Parts:
    """Average the members' trends, seasons and transitory parts, on the blend's scale.

    `first` holds the first member's, and `parts_of` gives another's in the units of what it sees.
    The rows are the steps `ahead`, or else the history, which has the weights of the first step.
    A member without parts has no say; what it adds to the forecast is left over.
    """
    windows, preparation, fitted = first.windows, run.preparation, run.fitted
    weights = run.weights.shares[windows, 0].T
    if ahead:
        weights = run.step_weights.reshape(len(weights), -1)
    transform, waves = fitted.transform.take(windows), preparation.waves[ahead].ravel()
    waves = np.where(np.bincount(windows, waves != 0)[windows] > 0, waves, np.nan)

    say = weights[0].copy()
    total = first.times(np.where(say > 0, say, np.nan))
    for member, own, weight in zip(fitted.members[1:], run.runs[1:], weights[1:], strict=True):
        if member.view == DATA or not weight.any() or (parts := parts_of(own)) is None:
            continue
        paths = {name: parts[name] for name in ROOT_PARTS}
        paths["trend"] = add_known(paths["trend"], parts["shifts"])
        if member.view != CORE:
            paths = _scaled(paths, transform.scaled)
            # The preparation's parts are added whole, so what the member saw of them comes off.
            paths["trend"] -= preparation.usual_effect[windows]
            if member.view == EVERYDAY and not ahead:
                paths["trend"] -= preparation.everyday_shifts
            in_level = member.fitted.model.nests_cycles & (fitted.rhythm.year[windows] > 0)
            paths["trend"] -= np.nan_to_num(waves) * in_level
            paths["seasonal"] = add_known(paths["seasonal"], np.where(in_level, np.nan, -waves))
        weight = np.where((weight > 0) & ~np.isnan(paths["trend"]), weight, np.nan)
        total += Parts(windows, paths).times(weight)
        say += np.nan_to_num(weight)
    return total.times(1 / np.where(say > 0, say, np.nan))


def _scaled(paths: dict[str, Floats], scale: Callable[[Floats], Floats]) -> dict[str, Floats]:
    """Return parts that add up, one after another, to their sum on another scale."""
    sums = np.nancumsum(list(paths.values()), axis=0)
    steps = np.diff([scale(each) for each in sums], axis=0, prepend=0)
    return {name: step + 0 * paths[name] for name, step in zip(paths, steps, strict=True)}
