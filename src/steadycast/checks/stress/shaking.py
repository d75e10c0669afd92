"""Fit a model with and without added shocks, and measure what they did to it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from steadycast.arrays import Floats, Ints, run_rms
from steadycast.checks.distance import (
    forget_pulses,
    psi_distance,
    residual_sd,
    rounding,
    without_pulses,
)
from steadycast.checks.terms import terms_of
from steadycast.core.batch import Batch
from steadycast.core.rows import Rows
from steadycast.core.windows import Windows
from steadycast.evaluation.stacking import Named, join_records
from steadycast.models.copies import MAX_REPEATS, MAX_SEED, draw_shocks, over_copies
from steadycast.models.fitted import Fitted
from steadycast.models.model import Model
from steadycast.models.pipeline import fit_batch
from steadycast.models.walk import Baseline
from steadycast.settings import check_count, check_number

_MOST_SHARE, _MOST_SD = 0.5, 1e6
# The origins, as shares of a series. Each fit forecasts up to the next.
_ORIGINS = (0.5, 0.625, 0.75, 0.875, 1.0)


@dataclass(frozen=True)
class Shocking:
    """Which shocks to add, and how often."""

    share: float = 0.01
    sd: float = 8.0
    repeats: int = 20
    seed: int = 0

    def __post_init__(self) -> None:
        check_number("shock_share", self.share, 0, _MOST_SHARE)
        check_number("shock_sd", self.sd, 0, _MOST_SD)
        check_count("repeats", self.repeats, 1, MAX_REPEATS)
        check_count("seed", self.seed, 0, MAX_SEED)

    def apply(self, model: Model, batch: Batch, numbers: Ints) -> Batch:
        """Return the windows with the shocks of these repeats."""
        shocks = draw_shocks(batch, numbers, self.seed, self.share, self.sd)
        if model.transform in ("log", "boxcox"):  # Such a model would refuse the whole series.
            shocks = np.where(batch.y + shocks > 0, shocks, -shocks)
        return replace(batch, y=batch.y + shocks)


@dataclass(frozen=True, kw_only=True)
class Repeats(Rows):
    """One row for each repeat of each series. Measures are NaN where either fit failed."""

    series: Ints
    numbers: Ints  # from 1
    failure: np.ndarray  # of str objects: why the unshocked series has no fit, or ""
    n_shocks: Ints  # found in the unshocked series
    structure: np.ndarray  # of str objects
    coefficients: Named
    unshocked: Named
    coef_shift: Floats
    structure_kept: Floats
    spurious_terms: Floats
    error_ratio: Floats


@dataclass(frozen=True, kw_only=True)
class _Unshocked(Rows):
    fitted: Fitted
    rmse: Floats


def shake(model: Model, windows: Windows, shocking: Shocking, threads: int | None) -> Repeats:
    """Compare each window, which is of a series of its own, with shocked copies of it."""

    def study(batch: Batch) -> _Unshocked:
        return _Unshocked(
            fitted=fit_batch(model.lead, batch), rmse=_later_rmse(model, batch, batch)
        )

    def compare(unshocked: _Unshocked, batch: Batch, numbers: Ints) -> Repeats:
        shocked = shocking.apply(model, batch, numbers)
        before, after = unshocked.fitted, fit_batch(model.lead, shocked)
        usual = np.where(unshocked.rmse > rounding(batch, batch.y), unshocked.rmse, np.nan)
        structure, had = np.array(after.structure(), dtype=object), terms_of(before)
        nowhere = np.zeros(len(batch), dtype=bool)
        added = sum(has & ~had.get(name, nowhere) for name, has in terms_of(after).items())
        fitted = np.where(before.ok & after.ok, 1.0, np.nan)
        return Repeats(
            series=batch.series,
            numbers=numbers,
            failure=before.failure,
            n_shocks=np.count_nonzero(before.shocks.kinds, axis=1),
            structure=np.where(after.ok, structure, np.array(None)),
            coefficients=Named.of(after.coefficients(), len(batch)),
            unshocked=Named.of(before.coefficients(), len(batch)),
            coef_shift=fitted * _shift(after, before, batch),
            structure_kept=fitted * (structure == np.array(before.structure(), dtype=object)),
            spurious_terms=fitted * added,
            error_ratio=fitted * _later_rmse(model, shocked, batch) / usual,
        )

    return join_records(over_copies(windows, 1, shocking.repeats, study, compare, threads))


def _later_rmse(model: Model, shocked: Batch, clean: Batch) -> Floats:
    """Return the one-step RMSE over each window's second half.

    Each stretch is forecast by a fit to the shocked rows before it, and is itself unshocked: the
    errors show the damage to the model, not the shocks that no model could foresee.
    """
    errors, rows = np.full(len(clean.y), np.nan), clean.positions - clean.spread(clean.starts)
    origins = [np.ceil(share * clean.lengths).astype(np.int64) for share in _ORIGINS]
    for origin, stop in pairwise(origins):
        fitted = fit_batch(model.lead, shocked.head(origin), widen=False)
        later, reached = rows >= clean.spread(origin), rows < clean.spread(stop)
        seen = replace(clean, y=np.where(later, clean.y, shocked.y)).head(stop)
        errors[later & reached] = (seen.y - fitted.run(seen).predicted)[later[reached]]
    return run_rms(errors, clean.offsets)


def _shift(after: Fitted, before: Fitted, batch: Batch) -> Floats:
    """Return the psi distance or, where psi weights miss part of the fit, that of predictions."""
    model, psi = before.model, psi_distance(after, before)
    by_predictions = np.isnan(psi) | ~np.isnan(before.slopes).all(axis=1)
    by_predictions |= isinstance(model, Baseline) or bool(model.terms or before.design.regressors)
    if not by_predictions.any():
        return psi
    clean = without_pulses(before, batch)
    moved, predicted = (forget_pulses(fit).run(clean).predicted for fit in (after, before))
    apart = run_rms(moved - predicted, batch.offsets) / residual_sd(batch, clean.y, predicted)
    return np.where(by_predictions, apart, psi)
