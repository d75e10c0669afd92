"""Fit a model with and without added shocks, and measure what they did to it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from steadycast.arrays import Bools, Floats, Ints, run_rms
from steadycast.checks.distance import (
    forget_pulses,
    psi_distance,
    residual_sd,
    rounding,
    without_pulses,
)
from steadycast.checks.terms import terms_of
from steadycast.core.batch import Batch
from steadycast.core.forecaster import Can
from steadycast.core.rows import Rows
from steadycast.core.windows import Windows
from steadycast.evaluation.origins import off_season
from steadycast.evaluation.stacking import Named, join_records
from steadycast.models.copies import MAX_REPEATS, MAX_SEED, draw_shocks, over_copies
from steadycast.models.fitted import Fitted
from steadycast.models.model import Model
from steadycast.settings import check_count, check_number

_MOST_SHARE, _MOST_SD = 0.5, 1e6
_PROBES = 6  # forecasts in each stretch, by a model that has no one-step predictions of its own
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
        if model.transform not in (None, "auto"):  # Such a model would refuse the whole series.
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
    fitted: Bools  # whether the shocked copy has a fit
    coef_shift: Floats
    structure_kept: Floats
    spurious_terms: Floats
    error_ratio: Floats


@dataclass(frozen=True, kw_only=True)
class _Unshocked(Rows):
    fitted: Fitted
    rmse: Floats
    probes: Floats
    failure: np.ndarray  # of str objects: why no later row could be forecast, or ""


def shake(model: Model, windows: Windows, shocking: Shocking, threads: int | None) -> Repeats:
    """Compare each window, which is of a series of its own, with shocked copies of it."""

    def study(batch: Batch) -> _Unshocked:
        rmse, probes, failure = _later_errors(model, batch, batch)
        return _Unshocked(
            fitted=model.parametric.learn(batch), rmse=rmse, probes=probes, failure=failure
        )

    def compare(unshocked: _Unshocked, batch: Batch, numbers: Ints) -> Repeats:
        shocked = shocking.apply(model, batch, numbers)
        before, after = unshocked.fitted, model.parametric.learn(shocked)
        rmse, probes, _ = _later_errors(model, shocked, batch)
        usual = np.where(unshocked.rmse > rounding(batch, batch.y), unshocked.rmse, np.nan)
        structure, had = np.array(after.structure(), dtype=object), terms_of(before)
        nowhere = np.zeros(len(batch), dtype=bool)
        added = sum(has & ~had.get(name, nowhere) for name, has in terms_of(after).items())
        fitted = np.where(before.ok & after.ok, 1.0, np.nan)
        if _predicts_rows(model.parametric):
            shift, known = _shift(after, before, batch), fitted
        else:
            shift, known = _rms(probes - unshocked.probes) / usual, np.full(len(batch), np.nan)
        return Repeats(
            series=batch.series,
            numbers=numbers,
            failure=np.where(before.ok, unshocked.failure, before.failure),
            n_shocks=np.count_nonzero(before.shocks.kinds, axis=1),
            structure=np.where(after.ok, structure, np.array(None)),
            coefficients=Named.of(after.coefficients(), len(batch)),
            unshocked=Named.of(before.coefficients(), len(batch)),
            fitted=after.ok,
            coef_shift=fitted * shift,
            structure_kept=known * (structure == np.array(before.structure(), dtype=object)),
            spurious_terms=known * added,
            error_ratio=fitted * rmse / usual,
        )

    return join_records(over_copies(windows, 1, shocking.repeats, study, compare, threads))


def _predicts_rows(model: Model) -> bool:
    return model.parametric is model and (Can.RESIDUALS | Can.FREEZING) in model.can


def _later_errors(model: Model, shocked: Batch, clean: Batch) -> tuple[Floats, Floats, np.ndarray]:
    """Return the one-step RMSE over each window's second half, any probes, and any failure.

    Each stretch is forecast by a fit to the shocked rows before it, and is itself unshocked: the
    errors show the damage to the model, not the shocks that no model could foresee. A blend or an
    outside model must be asked for each forecast, so it is probed at a few rows of each stretch.
    """
    errors, rows = np.full(len(clean.y), np.nan), clean.positions - clean.spread(clean.starts)
    origins = [np.ceil(share * clean.lengths).astype(np.int64) for share in _ORIGINS]
    probes, failure = [np.empty((len(clean), 0))], np.full(len(clean), "", dtype=object)
    for origin, stop in pairwise(origins):
        fitted = model.learn(shocked.head(origin))
        later, reached = rows >= clean.spread(origin), rows < clean.spread(stop)
        seen = replace(clean, y=np.where(later, clean.y, shocked.y))
        if _predicts_rows(model):
            seen = seen.head(stop)
            errors[later & reached] = (seen.y - fitted.run(seen).predicted)[later[reached]]
            continue
        last = None
        for known in _probed(origin, stop, clean.season):
            if last is not None and (known == last).all():  # A short stretch has run out of rows.
                probes.append(probes[-1])
                continue
            last = known
            own = fitted if Can.FREEZING in model.can else model.learn(seen.head(known))
            target = clean.offsets[:-1] + known
            point = own.forecast(seen.head(known), 1, clean.x[target, None]).point()
            errors[target], failure = clean.y[target] - point[:, 0], own.failure
            probes.append(point)
    rmse = run_rms(errors, clean.offsets)
    return rmse, np.hstack(probes), np.where(np.isnan(rmse), failure, "")


def _probed(origin: Ints, stop: Ints, seasons: Ints) -> Ints:
    """Return (probes, windows): the rows behind each forecast, spread over the stretch."""
    steps = off_season(np.maximum((stop - origin) // _PROBES, 1), seasons[:, None])
    return np.minimum(origin + steps * np.arange(_PROBES)[:, None], stop - 1)


def _rms(values: Floats) -> Floats:
    return run_rms(values.ravel(), np.arange(0, values.size + 1, values.shape[1]))


def _shift(after: Fitted, before: Fitted, batch: Batch) -> Floats:
    """Return the psi distance or, where psi weights miss part of the fit, that of predictions."""
    model, psi = before.model, psi_distance(after, before)
    by_predictions = np.isnan(psi) | ~np.isnan(before.slopes).all(axis=1)
    by_predictions |= Can.BASELINE in model.can or Can.SIMULATION not in model.can
    by_predictions |= bool(model.terms or before.design.regressors)
    if not by_predictions.any():
        return psi
    clean = without_pulses(before, batch)
    moved, predicted = (forget_pulses(fit).run(clean).predicted for fit in (after, before))
    apart = run_rms(moved - predicted, batch.offsets) / residual_sd(batch, clean.y, predicted)
    return np.where(by_predictions, apart, psi)
