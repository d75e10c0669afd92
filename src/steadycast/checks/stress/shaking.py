"""Fit a model with and without added shocks, and measure what they did to it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from steadycast.arrays import Bools, Floats, Ints, places, run_rms, run_sums
from steadycast.checks.complexity.split import training_rows
from steadycast.checks.distance import (
    forget_pulses,
    psi_distance,
    residual_sd,
    rounding,
    without_pulses,
)
from steadycast.checks.members import frozen, member_of, predicts_rows
from steadycast.checks.terms import terms_of
from steadycast.core.batch import Batch
from steadycast.core.forecaster import Can
from steadycast.core.rows import Rows
from steadycast.core.windows import Windows
from steadycast.evaluation.origins import FEW_ORIGINS, off_season
from steadycast.evaluation.stacking import Named, join_records
from steadycast.models.copies import MAX_REPEATS, MAX_SEED, draw_shocks, over_copies
from steadycast.models.fitted import Fitted
from steadycast.models.model import Model
from steadycast.settings import check_count, check_number

_MOST_SHARE, _MOST_SD = 0.5, 1e6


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
        # A model on a stated scale would refuse the whole series for one value of zero or less.
        if model.parametric.transform not in (None, "auto"):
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
class _Holdout(Rows):
    """How well the last third of each window is forecast."""

    rmse: Floats
    probes: Floats  # (windows, FEW_ORIGINS): some of those forecasts
    failure: np.ndarray  # of str objects: why there are none, or ""


@dataclass(frozen=True, kw_only=True)
class _Unshocked(Rows):
    fitted: Fitted
    holdout: _Holdout


def shake(model: Model, windows: Windows, shocking: Shocking, threads: int | None) -> Repeats:
    """Compare each window, which is of a series of its own, with shocked copies of it.

    In a blend, the coefficients and the structure are one member's; the rest is the blend's own.
    """
    member = model.parametric

    def study(batch: Batch) -> _Unshocked:
        return _Unshocked(fitted=member.learn(batch), holdout=_holdout(model, batch, batch))

    def compare(unshocked: _Unshocked, batch: Batch, numbers: Ints) -> Repeats:
        shocked = shocking.apply(model, batch, numbers)
        before, after = unshocked.fitted, member.learn(shocked)
        held = plain = unshocked.holdout
        # A frozen fit has no chance to notice a later shock, so it is shown none.
        seen = np.where(_later(batch) & predicts_rows(model), batch.y, shocked.y)
        if len(hit := np.flatnonzero(run_sums(np.abs(seen - batch.y) > 0, batch.offsets))):
            held = plain.put(
                hit, _holdout(model, replace(batch, y=seen).take(hit), batch.take(hit))
            )
        usual = np.where(plain.rmse > rounding(batch, batch.y), plain.rmse, np.nan)
        structure, had = np.array(after.structure(), dtype=object), terms_of(before)
        nowhere = np.zeros(len(batch), dtype=bool)
        added = sum(has & ~had.get(name, nowhere) for name, has in terms_of(after).items())
        fitted = np.where(before.ok & after.ok, 1.0, np.nan)
        known = fitted if predicts_rows(member) else np.full(len(batch), np.nan)
        if shifts_by_forecasts(model):
            shift = _rms(held.probes - plain.probes) / usual
        else:
            shift = _shift(after, before, batch)
        return Repeats(
            series=batch.series,
            numbers=numbers,
            failure=np.where(before.ok, plain.failure, before.failure),
            n_shocks=np.count_nonzero(before.shocks.kinds, axis=1),
            structure=np.where(after.ok, structure, ""),
            coefficients=Named.of(after.coefficients(), len(batch)),
            unshocked=Named.of(before.coefficients(), len(batch)),
            fitted=after.ok,
            coef_shift=fitted * shift,
            structure_kept=known * (structure == np.array(before.structure(), dtype=object)),
            spurious_terms=known * added,
            error_ratio=fitted * held.rmse / usual,
        )

    return join_records(over_copies(windows, 1, shocking.repeats, study, compare, threads))


def shifts_by_forecasts(model: Model) -> bool:
    """Tell whether no one set of coefficients describes the model."""
    return bool(member_of(model)) or not predicts_rows(model)


def _later(batch: Batch) -> Bools:
    return places(batch.lengths) >= batch.spread(training_rows(batch.lengths))


def _holdout(model: Model, seen: Batch, clean: Batch) -> _Holdout:
    """Forecast the last third of `clean`, one step ahead, from the rows of `seen`."""
    origin, later = training_rows(clean.lengths), _later(clean)
    steps = np.maximum((clean.lengths - origin) // FEW_ORIGINS, 1)
    probed = origin[:, None] + np.outer(
        off_season(steps, clean.season[:, None]), range(FEW_ORIGINS)
    )
    forecasts, failure = np.full(len(clean.y), np.nan), np.full(len(clean), "", dtype=object)
    if predicts_rows(model):
        forecasts[later] = frozen(model.learn(seen.head(origin))).run(seen).predicted[later]
    else:
        windows, probes = np.nonzero(probed < clean.lengths[:, None])
        rows = probed[windows, probes]
        heads, targets = seen.take(windows).head(rows), clean.offsets[windows] + rows
        fitted = model.learn(heads)
        forecasts[targets] = fitted.forecast(heads, 1, clean.x[targets, None]).point()[:, 0]
        failure[windows] = fitted.failure
    rmse = run_rms(clean.y - forecasts, clean.offsets)
    return _Holdout(
        rmse=rmse, probes=clean.at(probed, forecasts), failure=np.where(np.isnan(rmse), failure, "")
    )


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
    distance = run_rms(moved - predicted, batch.offsets) / residual_sd(batch, clean.y, predicted)
    return np.where(by_predictions, distance, psi)
