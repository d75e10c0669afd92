"""Fit a model's stages to a batch: seasons, transform, terms, shocks, regression, dynamics."""

from dataclasses import replace

import numpy as np

from steadycast.arrays import Bools, run_sums
from steadycast.core.batch import Batch
from steadycast.errors import InputError
from steadycast.models.arima.search import ROUGH
from steadycast.models.fitted import Fitted
from steadycast.models.recipe import Recipe
from steadycast.models.stages.bounds import learn_bounds
from steadycast.models.stages.design import learn_design
from steadycast.models.stages.regression import effect, pilot_regression
from steadycast.models.stages.seasons import divide_seasons, learn_seasons
from steadycast.models.stages.shocks import learn_shocks, no_shocks
from steadycast.models.stages.transforms import in_domain, learn_transform
from steadycast.models.stages.widening import learn_widening, no_widening

# Beyond these, a variance is no longer a floating-point number.
_LARGEST, _SMALLEST = 1e140, 1e-140


def fit_batch(
    model: Recipe, batch: Batch, like: Fitted | None = None, widen: bool = True
) -> Fitted:
    """Fit each window on its own rows alone. One that cannot be fitted gets a `failure`.

    With `like`, keep its seasons, transform, terms and structure, and estimate the rest again.
    `widen` is off for the members of a blend, which widens their intervals together.
    """
    failure = _refusals(model, batch)
    if (failure != "").any():
        batch = replace(batch, y=np.where(batch.spread(failure != ""), np.nan, batch.y))

    cycles = like.cycles if like else learn_seasons(model, batch)
    own, others = divide_seasons(model, cycles)
    seasoned = replace(batch, seasons=own)
    transform = (
        like.transform
        if like
        else learn_transform(seasoned, model.transform, model.transform_prices)
    )
    scaled = replace(seasoned, y=transform.forward(seasoned))
    regressors = () if model.regressors_by in ("none", "features") else batch.regressors
    design = like.design if like else learn_design(scaled, regressors, model.terms, others)
    regressed = design.apply(scaled)
    _blame(failure, regressed.observed < 2, "fewer than 2 of its rows hold every regressor")

    shocks = no_shocks(len(batch))
    if model.robust:
        rest = regressed.y
        if design.names:
            pilot = pilot_regression(regressed, tolerance=ROUGH).dynamics.slopes()
            rest = rest - effect(regressed.x, pilot, regressed.lengths)
        shocks = learn_shocks(regressed.with_values(rest), cycles, batch.y)
        regressed = replace(regressed, y=regressed.y - shocks.effect(regressed))

    kept = like.dynamics if like else None
    if model.regressors_by == "family":
        dynamics = model.estimate(regressed, kept)
        slopes = dynamics.slopes()
    else:
        slopes = np.empty((len(batch), 0))
        if design.names:
            slopes = pilot_regression(regressed, drift=not design.has_trend).dynamics.slopes()
        rest = regressed.y - effect(regressed.x, slopes, regressed.lengths)
        dynamics = model.estimate(Fitted.core_of(model, seasoned, rest), kept)
    if design.names and (clash := set(design.names) & set(dynamics.coefficients())):
        raise InputError(f"The regressor {min(clash)!r} has a coefficient's name; rename it.")

    fitted = Fitted(
        model=model,
        failure=np.where(failure != "", failure, dynamics.failure),
        cycles=cycles,
        transform=transform,
        design=design,
        shocks=shocks,
        slopes=slopes,
        dynamics=dynamics,
        widening=no_widening(len(batch)),
        bounds=learn_bounds(model, batch),
    )
    if model.calibrated and widen:
        return replace(fitted, widening=learn_widening(fitted.run(batch)))
    return fitted


def _refusals(model: Recipe, batch: Batch) -> np.ndarray:
    """Return why each window cannot be fitted at all, or ""."""
    failure = np.full(len(batch), "", dtype=object)

    def anywhere(rows: Bools) -> Bools:
        return run_sums(rows, batch.offsets) > 0

    _blame(failure, batch.observed < 2, "it has fewer than 2 values; a forecast needs at least 2")
    size = np.abs(batch.y)
    if (size > _LARGEST).any() or (size < _SMALLEST).any():
        extreme = anywhere(size > _LARGEST) | (anywhere(size > 0) & ~anywhere(size > _SMALLEST))
        _blame(failure, extreme, "its values are beyond 1e140 or all under 1e-140; rescale them")
    if model.transform in ("log", "boxcox"):
        reason = (
            f"the {model.transform} transform needs positive values, and it has a zero or a "
            "negative one; leave the transform out"
        )
        _blame(failure, ~in_domain(batch, model.transform), reason)
    elif model.transform not in (None, "auto"):
        reason = "a Box-Cox power cannot take its negative values; leave the transform out"
        _blame(failure, ~in_domain(batch, model.transform), reason)
    return failure


def _blame(failure: np.ndarray, windows: Bools, reason: str) -> None:
    if windows.any():
        failure[windows & (failure == "")] = reason
