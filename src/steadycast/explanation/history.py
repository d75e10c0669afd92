"""The parts of the series that a model was fitted to."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from steadycast.arrays import Bools, Ints, groups_of, run_sums
from steadycast.core.forecaster import Can
from steadycast.explanation.arima_forecast import split_forecasts
from steadycast.explanation.blend import blended_parts
from steadycast.explanation.canonical import Canonical, decompose
from steadycast.explanation.extraction import extract
from steadycast.explanation.parts import Parts
from steadycast.explanation.peers import with_closures, with_peers
from steadycast.explanation.pipeline import Settings, regression_parts
from steadycast.explanation.roots import ROOT_PARTS
from steadycast.kernels.arma import CONSTANT
from steadycast.models.arima.dynamics import ArimaDynamics
from steadycast.models.arima.polynomials import used_width
from steadycast.models.blend.blended_run import BlendedRun
from steadycast.models.run import Run
from steadycast.models.stages.gaps import without_gaps

# Why a window has no history, by window.
Missing = dict[int, str]

_UNSEEN = "some point of its season was never observed"
_IMPRECISE = (
    "rounding would swamp its decomposition, as its model has too many roots near the unit "
    "circle; try a smaller model, or a Fourier term for a long season"
)
_NO_PARTS = "its model has no trend or season of its own"


class _Decomposed(NamedTuple):
    windows: Ints
    model: Canonical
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
    parts = with_peers(parts.in_units(fitted.transform), run, settings, ahead=False)
    parts = with_closures(parts, run)
    parts.components["irregular"] += batch.y - parts.total()
    return parts, missing


def history_kinds(run: Run, settings: Settings) -> tuple[np.ndarray, Missing]:
    """Call each window's history "exact", "approximate" or "", without the cost of making it."""
    kinds = np.full(len(run.batch), "exact", dtype=object)
    missing: Missing = {}
    dynamics = run.parametric.fitted.dynamics
    if isinstance(dynamics, ArimaDynamics) and run.fitted.weighted_members()[0][1].any():
        for windows, model, _ in _decompositions(run, dynamics, settings, missing):
            kinds[windows[~model.exact]] = "approximate"
    else:
        rows = Parts(run.batch.spread(np.arange(len(run.batch))))
        _, missing = _dynamic_parts(run, rows, settings)
    kinds[list(missing)] = ""
    return kinds, missing


def _dynamic_parts(run: Run, parts: Parts, settings: Settings) -> tuple[Parts, Missing]:
    if isinstance(run, BlendedRun):
        return _blend_parts(run, parts, settings)
    dynamics = run.parametric.fitted.dynamics
    if isinstance(dynamics, ArimaDynamics):
        return _arima_parts(run, dynamics, parts, settings)
    missing: Missing = {}
    if Can.PARTS in run.fitted.model.can and (states := dynamics.parts(run.core, 1)):
        return parts.plus(**{name: part.history for name, part in states.items()}), missing
    return parts, dict.fromkeys(np.flatnonzero(run.fitted.ok).tolist(), _NO_PARTS)


def _blend_parts(run: BlendedRun, parts: Parts, settings: Settings) -> tuple[Parts, Missing]:
    def parts_of(member: Run) -> Parts | None:
        return history_parts(member, settings)[0] if Can.PARTS in member.fitted.model.can else None

    first, missing = _dynamic_parts(run.parametric, parts, settings)
    parts, weightless = (
        blended_parts(run, first, parts_of, ahead=False),
        run.weights.usual[:, 0] == 0,
    )
    missing = {window: reason for window, reason in missing.items() if not weightless[window]}
    lacking = (
        weightless & run.fitted.ok & (run_sums(~np.isnan(parts["trend"]), run.batch.offsets) == 0)
    )
    return parts, missing | dict.fromkeys(np.flatnonzero(lacking).tolist(), _NO_PARTS)


def _decompositions(
    run: Run, dynamics: ArimaDynamics, settings: Settings, missing: Missing
) -> Iterator[_Decomposed]:
    """Yield the windows that have a decomposition, in groups, and enter the others in `missing`."""
    ars, mas = dynamics.ar_polynomial(), dynamics.ma_polynomial()
    # A group's series are padded to one length, so none may be over four times another.
    kinds = np.column_stack([used_width(ars), used_width(mas), np.log2(run.core.lengths + 1) // 2])
    for split in split_forecasts(dynamics, run.core, run.fitted.ok, settings.thresholds):
        missing |= dict.fromkeys(split.windows[~split.defined].tolist(), _UNSEEN)
        keys = np.column_stack([kinds[split.windows], np.sort(split.parts)]).astype(np.int64)
        for (ar_terms, ma_terms, *_), members in groups_of(keys, split.defined):
            windows = split.windows[members]
            model = decompose(split, members, ars[windows, :ar_terms], mas[windows, :ma_terms])
            missing |= dict.fromkeys(windows[~model.precise].tolist(), _IMPRECISE)
            if len(kept := np.flatnonzero(model.precise)):
                yield _Decomposed(windows[kept], model.take(kept), split.present[members[0]])


def _arima_parts(
    run: Run, dynamics: ArimaDynamics, parts: Parts, settings: Settings
) -> tuple[Parts, Missing]:
    core, owners = run.core, parts.windows
    line = dynamics.line_of(core)
    guessed = without_gaps(replace(core, y=core.y - line)).y
    paths = np.full((len(ROOT_PARTS), len(owners)), np.nan)
    missing: Missing = {}
    for windows, model, present in _decompositions(run, dynamics, settings, missing):
        rows, lengths = core.rows(windows), core.lengths[windows]
        inside = np.arange(lengths.max()) < lengths[:, None]
        y, gaps = np.zeros(inside.shape), np.zeros_like(inside)
        y[inside], gaps[inside] = guessed[rows], np.isnan(core.y[rows])
        found = extract(y, gaps, lengths.max() - lengths, model)
        paths[np.ix_(present, rows)] = found[present][:, inside]
        missing |= dict.fromkeys(windows[np.isnan(found[0, :, 0])].tolist(), _IMPRECISE)
    parts = parts.plus(**dict(zip(ROOT_PARTS, paths, strict=True)))
    return parts.plus(trend=np.where(dynamics.orders[owners, CONSTANT], line, np.nan)), missing
