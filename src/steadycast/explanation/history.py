"""The components of the series that ARIMA models were fitted to."""

from dataclasses import replace

import numpy as np

from steadycast.arrays import Bools, Ints, groups_of
from steadycast.explanation.arima_forecast import split_forecasts
from steadycast.explanation.canonical import Canonical, decompose
from steadycast.explanation.extraction import extract
from steadycast.explanation.parts import Parts
from steadycast.explanation.roots import ROOT_PARTS, Thresholds
from steadycast.kernels.arma import CONSTANT
from steadycast.models.arima.dynamics import ArimaDynamics
from steadycast.models.arima.polynomials import used_width
from steadycast.models.run import Run
from steadycast.models.stages.gaps import without_gaps


def arima_history(
    dynamics: ArimaDynamics, run: Run, thresholds: Thresholds, flags: np.ndarray
) -> Parts:
    """Return the components of a run's rows, and set its flags."""
    core, line = run.core, dynamics.line_of(run.core)
    guessed = without_gaps(replace(core, y=core.y - line)).y
    paths = np.full((len(ROOT_PARTS), len(line)), np.nan)
    for windows, model, present in decompositions(dynamics, run, thresholds, flags):
        rows, lengths = core.rows(windows), core.lengths[windows]
        inside = np.arange(lengths.max()) < lengths[:, None]
        y, gaps = np.zeros(inside.shape), np.zeros_like(inside)
        y[inside], gaps[inside] = guessed[rows], np.isnan(core.y[rows])
        found = extract(y, gaps, lengths.max() - lengths, model)
        paths[np.ix_(present, rows)] = found[present][:, inside]
        flags["imprecise"][windows] = np.isnan(found[0, :, 0])
    line = np.where(core.spread(dynamics.orders[:, CONSTANT]), line, np.nan)
    return Parts(zip(ROOT_PARTS, paths, strict=True)) + {"trend": line}


def decompositions(
    dynamics: ArimaDynamics, run: Run, thresholds: Thresholds, flags: np.ndarray
) -> list[tuple[Ints, Canonical, Bools]]:
    """Return groups of windows, their decompositions and the components that they have.

    The flags tell which are approximate, and why the other windows have none.
    """
    ars, mas, groups = dynamics.ar_polynomial(), dynamics.ma_polynomial(), []
    # A group's series are padded to one length, so none may be over four times another.
    kinds = np.column_stack([used_width(ars), used_width(mas), np.log2(run.core.lengths + 1) // 2])
    for split in split_forecasts(dynamics, run.core, run.fitted.ok, thresholds):
        flags["unsplit"][split.windows] = ~split.defined
        keys = np.column_stack([kinds[split.windows], np.sort(split.parts)]).astype(np.int64)
        for (ar_terms, ma_terms, *_), members in groups_of(keys, split.defined):
            windows = split.windows[members]
            model = decompose(split, members, ars[windows, :ar_terms], mas[windows, :ma_terms])
            flags["imprecise"][windows] = ~model.precise
            flags["approximate"][windows] = model.added > 0
            if len(kept := np.flatnonzero(model.precise)):
                groups.append((windows[kept], model.take(kept), split.present[members[0]]))
    return groups
