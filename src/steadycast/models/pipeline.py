"""Fit a model's stages to a batch: from seasons and episodes to dynamics, intervals and bounds."""

from dataclasses import replace

import numpy as np

from steadycast.arrays import Bools, Floats, run_sums, zeroed
from steadycast.core.batch import Batch
from steadycast.core.forecaster import Can
from steadycast.errors import InputError
from steadycast.models.arima.held import rough_slopes
from steadycast.models.fitted import FamilyFit, future_or_unknown
from steadycast.models.pool.peers import is_new
from steadycast.models.recipe import Recipe
from steadycast.models.run import FamilyRun
from steadycast.models.stages.bounds import learn_bounds
from steadycast.models.stages.causes import explained_rows
from steadycast.models.stages.chances import weighed
from steadycast.models.stages.closures import Closures
from steadycast.models.stages.design import Design, learn_design
from steadycast.models.stages.episodes import Episodes, learn_episodes, no_episodes
from steadycast.models.stages.regression import effect, pilot_regression
from steadycast.models.stages.seasons import divide_seasons, learn_seasons
from steadycast.models.stages.shocks import gather, learn_shocks, no_shocks
from steadycast.models.stages.transforms import Transform, in_domain, learn_transform
from steadycast.models.stages.widening import learn_widening, no_widening
from steadycast.parallel import raise_if_stopped
from steadycast.wording import Reason

# Beyond these, a variance is no longer a floating-point number.
_LARGEST, _SMALLEST = 1e140, 1e-140
_TOO_FEW_FOR_SLOPES = 3  # values


def fit_batch(model: Recipe, batch: Batch, like: FamilyFit | None = None) -> FamilyFit:
    """Fit each window on its own rows alone. One that cannot be fitted gets a `failure`.

    With `like`, keep its seasons, transform, terms and structure, and estimate the rest again.
    """
    if model.calibrated:
        return fit_and_run(model, batch, future_or_unknown(batch, 0, None), like).fitted
    return _fit_stages(model, batch, like)[0]


def fit_and_run(
    model: Recipe, batch: Batch, future: Floats, like: FamilyFit | None = None
) -> FamilyRun:
    """Do as `fit_batch` does, and forecast in the same run that calibrates the intervals."""
    fitted, regressed = _fit_stages(model, batch, like)
    shocks = fitted.shocks.effect(batch)
    regressed = regressed.but(y=regressed.y - shocks)
    run = fitted.run_cleaned(fitted.opened(batch), regressed, shocks, future)
    if model.calibrated:
        return replace(run, fitted=replace(fitted, widening=learn_widening(run)))
    return run


def _fit_stages(model: Recipe, batch: Batch, like: FamilyFit | None) -> tuple[FamilyFit, Batch]:
    """Return the fit but for its widening, and the transformed batch with its columns."""
    closes = model.robust and Can.SPEED in model.can and model.regressors_by != "features"
    if closures := (Closures.learn(batch) if closes else None):
        batch = closures.opened(batch)
    failure = _refusals(model, batch)
    if (failure != "").any():
        batch = batch.but(y=np.where(batch.spread(failure != ""), np.nan, batch.y))

    cycles = like.cycles if like else learn_seasons(model, batch)
    own, others = divide_seasons(model, cycles)
    seasoned = batch.but(seasons=own)
    episodes = learn_episodes(batch, cycles) if model.robust else no_episodes(batch)
    regressors = batch.regressors if model.regressors_by in ("stage", "family") else ()
    if model.robust and regressors:  # What they explain must not be mended before they are fitted.
        plain = Design(regressors=regressors, terms=(), settings=(), term_names=())
        episodes = episodes.without(batch, explained_rows(plain, plain.apply(batch))[0])
    transform = (
        like.transform
        if like
        else learn_transform(seasoned, model.transform, model.transform_prices, episodes)
    )
    raise_if_stopped()
    scaled = seasoned.but(y=transform.forward(seasoned))
    slips = episodes.slips(batch) & (not model.terms)
    if like:
        design = like.design
    else:
        mended = _without(scaled, _as_events(episodes, batch, transform))
        design = learn_design(
            scaled.but(y=np.where(slips, np.nan, scaled.y)) if slips.any() else scaled,
            regressors,
            model.terms,
            others,
            model.calendar,
            mended.y,
            model.curves,
            transform.power,
        )
    regressed = with_shocks = design.apply(scaled)
    lacking = regressed.observed < np.minimum(batch.observed, 2)
    _blame(failure, lacking, Reason("fewer than 2 of its rows hold every regressor"))

    if model.robust and (few := regressed.observed <= _TOO_FEW_FOR_SLOPES).any():
        regressed = regressed.but(x=regressed.x * ~regressed.spread(few)[:, None])

    raise_if_stopped()
    shocks = no_shocks(len(batch))
    if model.robust:
        moving, spared = (rows & ~slips for rows in explained_rows(design, regressed))
        known = _as_events(episodes.without(batch, moving), batch, transform)
        left = _without(regressed, known)
        if design.names:
            left = left.with_values(left.y - effect(left.x, rough_slopes(left), left.lengths))
        shocks = learn_shocks(left, cycles, batch.y, known, spared | episodes.climbing)
        regressed = regressed.but(y=regressed.y - shocks.effect(regressed))

    kept = like.dynamics if like else None
    if model.regressors_by == "family":
        dynamics = model.estimate(regressed, kept)
        slopes = dynamics.slopes()
    else:
        slopes = np.empty((len(batch), 0))
        if design.names:
            slopes = pilot_regression(regressed, drift=not design.has_trend).slopes()
        rest = regressed.y - effect(regressed.x, slopes, regressed.lengths)
        dynamics = model.estimate(FamilyFit.core_of(model, seasoned, rest), kept)
    if design.names and (clash := set(design.names) & set(dynamics.coefficients())):
        raise InputError(f"The regressor {min(clash)!r} has a coefficient's name; rename it.")

    fitted = FamilyFit(
        model=model,
        failure=np.where(failure != "", failure, dynamics.failure),
        cycles=cycles,
        transform=transform,
        design=design,
        shocks=weighed(shocks, transform, dynamics, batch, regressed, cycles),
        slopes=slopes,
        dynamics=dynamics,
        widening=no_widening(len(batch)),
        bounds=learn_bounds(model, batch),
        closures=closures,
    )
    return fitted, with_shocks


def _as_events(episodes: Episodes, batch: Batch, transform: Transform) -> Floats:
    """Return (2, rows): the pulse and the step that the episodes are on the transformed scale."""
    events = np.zeros((2, len(batch.y)))
    if not np.isnan(episodes.usual).all():
        mended = batch.with_values(episodes.mended(batch))
        events[0] = zeroed(transform.forward(batch) - transform.forward(mended))
    if episodes.steps.any():
        events[1] = np.where(batch.spread(transform.power == 0), episodes.steps, 0.0)
    return events


def _without(batch: Batch, events: Floats) -> Batch:
    if not events.any():
        return batch
    return batch.but(y=batch.y - gather(batch, events).effect(batch))


def _refusals(model: Recipe, batch: Batch) -> np.ndarray:
    """Return why each window cannot be fitted at all, or ""."""
    failure = np.full(len(batch), "", dtype=object)

    def anywhere(rows: Bools) -> Bools:
        return run_sums(rows, batch.offsets) > 0

    fewest = 2 - model.starts_at_once * (batch.takes_new | is_new(batch))
    reason = Reason("it has fewer than 2 values", "a forecast needs at least 2")
    _blame(failure, batch.observed < fewest, reason)
    size = np.abs(batch.y)
    if (size > _LARGEST).any() or (size < _SMALLEST).any():
        extreme = anywhere(size > _LARGEST) | (anywhere(size > 0) & ~anywhere(size > _SMALLEST))
        _blame(
            failure,
            extreme,
            Reason("its values are beyond 1e140 or all under 1e-140", "rescale them"),
        )
    if model.transform not in (None, "auto"):
        if isinstance(model.transform, str):
            cause = f"the {model.transform} transform needs positive values, "
            cause += "and it has a zero or a negative one"
        else:
            cause = "a Box-Cox power cannot take its negative values"
        _blame(
            failure, ~in_domain(batch, model.transform), Reason(cause, "leave the transform out")
        )
    return failure


def _blame(failure: np.ndarray, windows: Bools, reason: Reason) -> None:
    if windows.any():
        failure[windows & (failure == "")] = reason
