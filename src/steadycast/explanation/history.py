"""The parts of the series that a model was fitted to."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from steadycast.arrays import Bools, Floats
from steadycast.explanation.arima_forecast import mean_line, split_forecasts
from steadycast.explanation.canonical import Canonical, decompose
from steadycast.explanation.parts import Parts
from steadycast.explanation.pipeline import Settings, members_of, regression_parts
from steadycast.explanation.roots import ROOT_PARTS
from steadycast.kernels.arma import CONSTANT
from steadycast.models.arima.dynamics import ArimaDynamics
from steadycast.models.fitted import Run
from steadycast.models.stages.gaps import without_gaps

# Why a window has no history, by window.
Missing = dict[int, str]

_INADMISSIBLE = (
    "{} has no admissible decomposition (its irregular part would need a negative variance); "
    "try other thresholds, or another model such as AutoETS"
)
_UNSEEN = "some point of its season was never observed"
_IMPRECISE = (
    "rounding would swamp its decomposition, as its model has too many roots near the unit "
    "circle; try a smaller model, or a Fourier term for a long season"
)
_NO_PARTS = "its model has no trend or season of its own"


class _Decomposed(NamedTuple):
    window: int
    model: Canonical
    ar: Floats
    ma: Floats
    present: Bools


def history_parts(run: Run, settings: Settings) -> tuple[Parts, Missing]:
    """Split each row of the batch into parts in the data's units, which sum to its value.

    A gap has every part but the irregular one.
    """
    batch, fitted = run.batch, run.fitted
    windows = batch.spread(np.arange(len(batch)))
    parts, missing = _dynamic_parts(run, Parts(windows), settings)
    parts += regression_parts(run, windows, run.columns, settings)
    shocks = fitted.shocks
    shifts = shocks.shifts.effect(batch)
    found = np.where(shocks.kinds.any(axis=1), 0.0, np.nan)[windows]
    parts = parts.plus(shifts=shifts + found, pulses=run.shocks - shifts + found)
    parts = parts.plus(irregular=fitted.transform.forward(batch) - parts.total())
    parts = parts.in_units(fitted.transform)
    parts.components["irregular"] += batch.y - parts.total()
    return parts, missing


def missing_histories(run: Run, settings: Settings) -> Missing:
    """Tell which models have no decomposition, without the cost of making the others'."""
    missing: Missing = {}
    if isinstance(dynamics := run.fitted.dynamics, ArimaDynamics):
        for _ in _decompositions(run, dynamics, settings, missing):
            pass
    elif members := members_of(run, 0):
        for member, weights in members:
            missing |= _of_member(missing_histories(member, settings), weights)
    else:
        missing = _dynamic_parts(run, Parts(run.batch.spread(np.arange(len(run.batch)))), settings)[
            1
        ]
    return missing


def _of_member(missing: Missing, weights: Floats) -> Missing:
    return {window: why for window, why in missing.items() if not np.isnan(weights[window])}


def _dynamic_parts(run: Run, parts: Parts, settings: Settings) -> tuple[Parts, Missing]:
    dynamics = run.fitted.dynamics
    if isinstance(dynamics, ArimaDynamics):
        return _arima_parts(run, dynamics, parts, settings)
    missing: Missing = {}
    if members := members_of(run, 0):
        for member, weights in members:
            own, lacking = history_parts(member, settings)
            parts += own.times(weights[parts.windows])
            missing |= _of_member(lacking, weights)
        return parts, missing
    if states := dynamics.parts(run.core, 1):
        return parts.plus(**{name: part.history for name, part in states.items()}), missing
    return parts, dict.fromkeys(np.flatnonzero(run.fitted.ok).tolist(), _NO_PARTS)


def _decompositions(
    run: Run, dynamics: ArimaDynamics, settings: Settings, missing: Missing
) -> Iterator[_Decomposed]:
    """Yield the decomposition of each window that has one, and enter the others in `missing`."""
    ars, mas, names = dynamics.ar_polynomial(), dynamics.ma_polynomial(), dynamics.structure()
    for split in split_forecasts(dynamics, run.core, run.fitted.ok, settings.thresholds):
        defined, present = split.defined, split.present
        for i, window in enumerate(split.windows.tolist()):
            ar, ma = (each[: np.flatnonzero(each)[-1] + 1] for each in (ars[window], mas[window]))
            if not defined[i]:
                missing[window] = _UNSEEN
            elif not (model := decompose(split, i, ma)).precise:
                missing[window] = _IMPRECISE
            elif model.admissible:
                yield _Decomposed(window, model, ar, ma, present[i])
            else:
                missing[window] = _INADMISSIBLE.format(names[window])


def _arima_parts(
    run: Run, dynamics: ArimaDynamics, parts: Parts, settings: Settings
) -> tuple[Parts, Missing]:
    from steadycast.explanation.extraction import extract

    core, windows = run.core, parts.windows
    line = mean_line(dynamics, windows, core.positions - core.starts[windows])
    guessed = without_gaps(replace(core, y=core.y - line)).y
    paths = np.full((len(ROOT_PARTS), len(windows)), np.nan)
    missing: Missing = {}
    for window, model, ar, ma, present in _decompositions(run, dynamics, settings, missing):
        rows = slice(*core.offsets[window : window + 2])
        gaps = np.flatnonzero(np.isnan(core.y[rows]))
        try:
            paths[present, rows] = extract(guessed[rows], gaps, ar, ma, model)[present]
        except np.linalg.LinAlgError:
            missing[window] = _IMPRECISE
    parts = parts.plus(**dict(zip(ROOT_PARTS, paths, strict=True)))
    return parts.plus(trend=np.where(dynamics.orders[windows, CONSTANT], line, np.nan)), missing
