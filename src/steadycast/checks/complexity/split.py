"""The errors of a fit in and out of its sample."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from steadycast.arrays import Bools, Floats, Ints, run_means, run_rms, run_sums
from steadycast.checks.distance import on_scale_of, rounding
from steadycast.checks.implied_count import tail_factor
from steadycast.checks.members import frozen, predicts_rows
from steadycast.core.batch import Batch
from steadycast.core.forecaster import Can
from steadycast.core.readout import Readout
from steadycast.core.rows import Rows
from steadycast.core.windows import Windows, replay
from steadycast.evaluation.origins import FEW_ORIGINS, rows_in, schedule
from steadycast.evaluation.recording import play
from steadycast.evaluation.stacking import join_records
from steadycast.models.families.naive import Naive
from steadycast.models.fitted import Fitted
from steadycast.models.inputs import seasons_of
from steadycast.models.model import Model
from steadycast.models.stages.seasons import divide_seasons
from steadycast.models.terms import Fourier
from steadycast.wording import shares

_TRAINING_SHARE = 2 / 3


@dataclass(frozen=True, kw_only=True)
class Errors(Rows):
    """One entry for each window: one-step errors before its origin and after it."""

    n_in: Floats
    n_out: Floats
    mse_in: Floats
    mse_out: Floats
    tails: Floats

    @classmethod
    def of(cls, whole: Batch, errors: Floats, later: Bools) -> Errors:
        inside, outside = np.where(later, np.nan, errors), np.where(later, errors, np.nan)
        with np.errstate(over="ignore"):
            return cls(
                n_in=run_sums(~np.isnan(inside), whole.offsets),
                n_out=run_sums(~np.isnan(outside), whole.offsets),
                mse_in=run_means(inside**2, whole.offsets),
                mse_out=run_means(outside**2, whole.offsets),
                tails=tail_factor(inside, whole.offsets, outside, whole.offsets),
            )

    @property
    def ratio(self) -> Floats:
        return self.mse_out / np.where(self.mse_in > 0, self.mse_in, np.nan)


@dataclass(frozen=True, kw_only=True)
class Split(Rows):
    """A fit to the first two thirds of each window, and the errors that followed."""

    failure: np.ndarray  # of str objects: why a window has no fit, or ""
    structure: np.ndarray  # of str objects
    transform: np.ndarray  # of str objects
    n_train: Ints
    k_reported: Floats  # NaN for a model that does not count its parameters
    searched: Bools  # whether anything was chosen from the data
    exact: Bools
    errors: Errors
    naive: Errors  # of repeating the last value, on the same scale


def training_rows(lengths: Ints) -> Ints:
    return np.rint(_TRAINING_SHARE * lengths).astype(np.int64)


def training(windows: Windows) -> Windows:
    """Return the first two thirds of each window."""
    return replace(windows, stops=windows.starts + training_rows(windows.stops - windows.starts))


def _later_forecasts(
    model: Model, windows: Windows, threads: int | None
) -> tuple[Floats | None, dict[int, str]]:
    """Replay the last third of each window; return a one-step forecast for each row of the panel.

    With regressors return None: the first fit is to stay frozen, as the formula for least squares
    assumes. Refits would also let the later rows undo a choice of regressors made on the first.
    Also return why a model that can only be asked at the origins gave no forecast of a series.
    """
    panel = windows.panel
    first, ends = np.zeros(len(panel), dtype=np.int64), np.full(len(panel), -1)
    first[windows.series], ends[windows.series] = training(windows).stops, windows.stops
    # If every row between the origins is forecast too, no period of a season can be missed.
    step = np.maximum(-((first - ends) // FEW_ORIGINS), 1) if predicts_rows(model) else None
    seasons = seasons_of([model], panel)
    origins, steps = schedule(panel, seasons, first, ends, step=step, both_ends=True)
    origins = origins[origins.stops < ends[origins.series]]
    forecasts = np.full(len(panel.values), np.nan)
    if not predicts_rows(model):
        said = play(model, origins, 1, Readout(), threads)
        forecasts[panel.offsets[origins.series] + origins.stops] = said.point[:, 0]
        return forecasts, dict(zip(origins.series.tolist(), said.failure, strict=True))
    if panel.regressor_names:
        return None, {}
    reach = np.minimum(origins.stops + steps[origins.series], ends[origins.series])

    def forecast(fitted: Fitted, batch: Batch, piece: slice) -> None:
        longer = replace(origins[piece], stops=reach[piece]).batch()
        new = longer.positions >= longer.spread(batch.stops)
        forecasts[rows_in(panel, longer)[new]] = frozen(fitted).run(longer).predicted[new]

    replay(model, origins, forecast, threads)
    return forecasts, {}


def split_errors(model: Model, windows: Windows, threads: int | None) -> tuple[Split, Floats]:
    """Fit two thirds of each window and forecast each later row one step ahead.

    Also return the error at each row of the panel, on the scale of its series' first fit.
    """
    panel, (forecasts, reasons) = windows.panel, _later_forecasts(model, windows, threads)
    every_error = np.full(len(panel.values), np.nan)

    def observe(fitted: Fitted, batch: Batch, piece: slice) -> Split:
        whole = windows[piece].batch()
        run, later = frozen(fitted).run(whole), whole.positions >= whole.spread(batch.stops)
        rows, values = rows_in(panel, whole), fitted.transform.forward(whole)
        every_error[rows] = run.residuals if predicts_rows(model) else np.nan
        if forecasts is not None:
            every_error[rows[later]] = (values - on_scale_of(fitted, whole, forecasts[rows]))[later]
        errors = Errors.of(whole, every_error[rows], later)
        counted = 1.0 if Can.COEFFICIENTS in model.can and predicts_rows(model) else np.nan
        failure = fitted.failure.copy()
        for window in np.flatnonzero(fitted.ok & (errors.n_out == 0)).tolist():
            failure[window] = reasons.get(int(batch.series[window]), "")
        return Split(
            failure=failure,
            structure=np.array(_structure(fitted), dtype=object),
            transform=np.array(fitted.transform.labels(), dtype=object),
            n_train=run_sums(~np.isnan(run.core.y) & ~later, whole.offsets).astype(np.int64),
            k_reported=counted * (fitted.n_params + np.count_nonzero(fitted.shocks.kinds, axis=1)),
            searched=_searches(model)
            | (divide_seasons(model.parametric, fitted.cycles)[1].sum(axis=1) > 0),
            exact=errors.mse_in <= rounding(whole, values) ** 2,
            errors=errors,
            naive=Errors.of(whole, _changes(whole, values - run.shocks), later),
        )

    return join_records(replay(model, training(windows), observe, threads)), every_error


def regressor_gain(model: Model, windows: Windows, threads: int | None) -> Floats:
    """Return the share of the later mean squared error that the named regressors take away."""
    first = training(windows)

    def gain(whole: Batch, piece: slice) -> Floats:
        batch, errors = first[piece].batch(), []
        for hidden in (batch.auxiliary, batch.names):
            fitted = frozen(model.learn(replace(batch, auxiliary=hidden)))
            errors.append(whole.y - fitted.run(replace(whole, auxiliary=hidden)).predicted)
        scored = (whole.positions >= whole.spread(batch.stops)) & ~np.isnan(sum(errors))
        full, bare = (run_rms(np.where(scored, each, np.nan), whole.offsets) for each in errors)
        return 1 - (full / np.where(bare > 0, bare, np.nan)) ** 2

    return np.concatenate(windows.map(gain, threads))


def _structure(fitted: Fitted) -> list[str]:
    """Name each fit's form; a blend's is its members with their weights."""
    if len(members := fitted.weighted_members()) == 1:
        return fitted.parametric.structure()
    return [
        f"Blend[{shares({name: weights[window] for name, weights, _ in members})}]"
        for window in range(len(fitted))
    ]


def _changes(batch: Batch, values: Floats) -> Floats:
    plain = batch.with_values(values)
    return Naive().learn(plain).run(plain).residuals


def _searches(model: Model) -> bool:
    """Tell whether the model chooses anything from the data besides its coefficients."""
    searches, model = Can.SEARCH in model.can, model.parametric
    return (
        searches
        or model.robust
        or model.transform in ("auto", "boxcox")
        or model.season_length == "auto"
        or any(isinstance(term, Fourier) and not term.harmonics for term in model.terms)
    )
