"""The errors of a fit in and out of its sample, and the degrees of freedom of its search."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from steadycast.arrays import Bools, Floats, Ints, offsets_of, run_means, run_rms, run_sums
from steadycast.checks.distance import on_scale_of, rounding
from steadycast.checks.implied_count import tail_factor
from steadycast.core.batch import Batch
from steadycast.core.panel import Panel
from steadycast.core.rows import Rows
from steadycast.core.windows import Windows, replay
from steadycast.evaluation.origins import schedule
from steadycast.evaluation.stacking import join_records
from steadycast.models.copies import over_copies, simulate_copies
from steadycast.models.families.arima import ARIMA
from steadycast.models.families.naive import Naive
from steadycast.models.fitted import Fitted
from steadycast.models.inputs import seasons_of
from steadycast.models.model import Model
from steadycast.models.opaque import Opaque
from steadycast.models.pipeline import fit_batch
from steadycast.models.stages.seasons import divide_seasons
from steadycast.models.stages.shocks import no_shocks
from steadycast.models.terms import Fourier
from steadycast.models.walk import Baseline

TRAINING_SHARE = 2 / 3
_MOST_REFITS = 24  # over the last third; each is frozen until the next
# By default, 200 copies; of a long series, only as many as hold this many rows.
_USUAL_REPEATS, _FEWEST_REPEATS, _ROWS_SIMULATED = 200, 20, 400_000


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


def training(windows: Windows) -> Windows:
    """Return the first two thirds of each window."""
    rows = np.rint(TRAINING_SHARE * (windows.stops - windows.starts)).astype(np.int64)
    return replace(windows, stops=windows.starts + rows)


def _later_forecasts(model: Model, windows: Windows, threads: int | None) -> Floats | None:
    """Replay the last third of each window; return a one-step forecast for each row of the panel.

    With regressors return None: the first fit is to stay frozen, as the formula for least squares
    assumes. Refits would also let the later rows undo a choice of regressors made on the first.
    """
    panel = windows.panel
    if panel.regressor_names:
        return None
    first, ends = np.zeros((2, len(panel)), dtype=np.int64)
    first[windows.series], ends[windows.series] = training(windows).stops, windows.stops
    seasons = seasons_of([model], panel)
    origins, steps = schedule(panel, seasons, first, ends, about=_MOST_REFITS, both_ends=True)
    origins = origins[origins.stops < ends[origins.series]]
    reach = np.minimum(origins.stops + steps[origins.series], ends[origins.series])
    forecasts = np.full(len(panel.values), np.nan)

    def forecast(fitted: Fitted, batch: Batch, piece: slice) -> None:
        longer = replace(origins[piece], stops=reach[piece]).batch()
        new = longer.positions >= longer.spread(batch.stops)
        forecasts[_panel_rows(panel, longer)[new]] = fitted.run(longer).predicted[new]
        # Only a forecast from the origin itself weighs an undecided last jump.
        if len(jumped := np.flatnonzero(fitted.shocks.last_jump(batch))):
            own, rows = fitted.take(jumped), panel.offsets[batch.series] + batch.stops
            forecasts[rows[jumped]] = own.run(batch.take(jumped), 1).point[:, 0]

    replay(model, origins, forecast, threads)
    return forecasts


def _panel_rows(panel: Panel, batch: Batch) -> Ints:
    return batch.spread(panel.offsets[batch.series]) + batch.positions


def split_errors(model: Model, windows: Windows, threads: int | None) -> tuple[Split, Floats]:
    """Fit two thirds of each window and forecast each later row one step ahead.

    Also return the error at each row of the panel, on the scale of its series' first fit.
    """
    panel, forecasts = windows.panel, _later_forecasts(model, windows, threads)
    every_error = np.full(len(panel.values), np.nan)

    def observe(fitted: Fitted, batch: Batch, piece: slice) -> Split:
        whole = windows[piece].batch()
        run, later = fitted.run(whole), whole.positions >= whole.spread(batch.stops)
        rows, values = _panel_rows(panel, whole), fitted.transform.forward(whole)
        every_error[rows] = run.residuals
        if forecasts is not None:
            every_error[rows[later]] = (values - on_scale_of(fitted, whole, forecasts[rows]))[later]
        errors = Errors.of(whole, every_error[rows], later)
        counted = np.nan if isinstance(fitted.dynamics, Opaque) else 1.0
        return Split(
            failure=fitted.failure,
            structure=np.array(fitted.structure(), dtype=object),
            transform=np.array(fitted.transform.labels(), dtype=object),
            n_train=run_sums(~np.isnan(run.core.y) & ~later, whole.offsets).astype(np.int64),
            k_reported=counted * (fitted.n_params + np.count_nonzero(fitted.shocks.kinds, axis=1)),
            searched=_searches(model) | (divide_seasons(model, fitted.cycles)[1].sum(axis=1) > 0),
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
            fitted = fit_batch(model.lead, replace(batch, auxiliary=hidden))
            errors.append(whole.y - fitted.run(replace(whole, auxiliary=hidden)).predicted)
        scored = (whole.positions >= whole.spread(batch.stops)) & ~np.isnan(sum(errors))
        full, bare = (run_rms(np.where(scored, each, np.nan), whole.offsets) for each in errors)
        return 1 - (full / np.where(bare > 0, bare, np.nan)) ** 2

    return np.concatenate(windows.map(gain, threads))


def _changes(batch: Batch, values: Floats) -> Floats:
    plain = batch.with_values(values)
    return values - Naive().estimate(plain).project(plain, 0).predicted


def _searches(model: Model) -> bool:
    """Tell whether the model chooses anything from the data besides its coefficients."""
    return (
        not isinstance(model, ARIMA | Baseline)
        or model.robust
        or model.transform in ("auto", "boxcox")
        or model.season_length == "auto"
        or any(isinstance(term, Fourier) and not term.harmonics for term in model.terms)
    )


def effective_count(
    model: Model, windows: Windows, repeats: int | None, seed: int, threads: int | None
) -> tuple[Floats, Floats]:
    """Return each window's generalised degrees of freedom, and their standard error.

    The whole search is run again on series simulated from the fit. Each scores the covariance of
    its predictions with its own innovations, which no honest prediction could have seen.

    Ye (1998), in the covariance form of Efron (2004).
    """

    fit = partial(fit_batch, model.lead, widen=False)

    def covariance(truth: Fitted, original: Batch, numbers: Ints) -> Floats:
        batch, innovations = simulate_copies(truth, original, numbers, seed)
        refit = fit(batch)
        found = refit.run(batch)
        shockless = replace(truth, shocks=no_shocks(len(batch)))
        # The true model's predictions have no such covariance, and take most of the noise away.
        gained = on_scale_of(truth, batch, found.predicted) - shockless.run(batch).one_step
        sigma2 = np.where(refit.ok & (truth.dynamics.sigma2 > 0), truth.dynamics.sigma2, np.nan)
        return run_sums(np.nan_to_num(gained * innovations), batch.offsets) / sigma2

    if repeats == 0 or not len(windows):
        return np.full(len(windows), np.nan), np.full(len(windows), np.nan)
    affordable = _ROWS_SIMULATED // (windows.stops - windows.starts)
    counts = affordable.clip(_FEWEST_REPEATS, _USUAL_REPEATS)
    if repeats is not None:
        counts[:] = repeats
    scores = np.concatenate(over_copies(windows, 0, counts, fit, covariance, threads))
    offsets = offsets_of(counts)
    mean, drawn = run_means(scores, offsets), run_sums(~np.isnan(scores), offsets)
    variance = run_means((scores - np.repeat(mean, counts)) ** 2, offsets)
    return np.maximum(mean, 0), np.sqrt(variance / np.where(drawn > 1, drawn - 1, np.nan))
