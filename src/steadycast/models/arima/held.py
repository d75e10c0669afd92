"""Slopes that are fitted once, by least squares on filtered columns, and then held.

Harmonics and calendar effects run to dozens of columns. Inside the likelihood they would cost a
pass for every seven, at every step of every candidate, and could not be shrunk.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np

from steadycast.arrays import Bools, Floats, Ints, offsets_of
from steadycast.core.batch import Batch
from steadycast.core.rows import Rows
from steadycast.kernels.arma import CONSTANT, SAR
from steadycast.kernels.regression import Regression, add_effects, regress, regression_space
from steadycast.kernels.task import SETTLE
from steadycast.models.arima.dynamics import ArimaDynamics
from steadycast.models.arima.screening import latest_stretch, mostly_filled, settling_rows
from steadycast.models.arima.search import ROUGH, Plan, make_plan, run_search

# Rows to spare, beyond the regressors, before the errors are given any dynamics.
_ROWS_FOR_DYNAMICS = 12
# ar1, ma1, sar1 and sma1 of a first guess, and of white noise around a line
_USUAL_ERRORS, _WHITE_ERRORS = (0.0, -0.7, 0.98, -0.8), (0.0, -1.0, 0.0, 0.0)
_CERTAIN = 1e6  # a prior of this weight, in observations, leaves the data no say


@dataclass(frozen=True, kw_only=True)
class Priors(Rows):
    """What is expected of each slope. The floats are (windows, columns)."""

    stored_as: ClassVar = "stage.priors"

    means: Floats
    spreads: Floats  # infinite if nothing is expected; NaN for a column that is not held
    guesses: Floats  # a first estimate of every slope, NaN where there is none
    values: Ints  # how many of a window's latest values the slopes without a finite prior rest on
    seasons: Ints  # of the errors: 1 if a column has that season, which their filter would erase

    @property
    def held(self) -> Bools:
        """Which columns are held. That is the same in every window."""
        return ~np.isnan(self.spreads[0])


@dataclass(frozen=True, kw_only=True)
class Designed(Batch):
    """A batch whose columns come with priors."""

    priors: Priors

    def take(self, windows: Ints) -> Designed:
        part = super().take(windows)
        assert isinstance(part, Designed)
        return part.but(priors=self.priors.take(windows))


class Estimates(NamedTuple):
    """(windows, columns), with NaN where a column has no estimate."""

    slopes: Floats
    variances: Floats


def effect(x: Floats, slopes: Floats, lengths: Ints | int) -> Floats:
    """Return each row's `x @ slopes`, leaving out the columns whose slope is NaN.

    Each window has `lengths` rows. Summing column by column gives it the same bits in any batch.
    """
    total = np.zeros(len(x))
    if x.size:
        slopes = np.full((len(slopes), x.shape[1]), slopes)  # The kernel checks no shape.
        offsets = offsets_of(np.full(len(slopes), lengths))
        add_effects(np.require(x, float, ["C", "W"]), slopes, offsets, total)
    return total


def pilot_plan(batch: Batch, columns: Ints, drift: bool = True) -> Plan:
    """Plan ARIMA(1,1,1)(1,0,1) errors, or less where so many columns leave too few rows.

    These suit most series well enough. Their MA roots can cancel the difference, so stationary
    errors lose little.
    """
    spare = batch.observed - columns
    dynamic = spare >= _ROWS_FOR_DYNAMICS
    seasonal = dynamic & (batch.season > 1) & (spare >= 3 * batch.season)
    orders = np.column_stack([dynamic, dynamic, seasonal, seasonal, drift | ~dynamic]).astype(int)
    forms = np.column_stack([dynamic, np.zeros_like(spare), batch.season])
    return make_plan(batch, forms, orders, orders, (1, 1, 1, 1))


def flat_priors(batch: Batch) -> Priors:
    """Expect nothing of any column, and use every value."""
    zeros = np.zeros((len(batch), batch.x.shape[1]))
    return Priors(
        means=zeros,
        spreads=zeros + np.inf,
        guesses=zeros,
        values=batch.observed,
        seasons=batch.season,
    )


def usual_regression(batch: Batch, priors: Priors) -> Estimates:
    """Estimate the slopes under errors that are usual, with any finite prior taken as certain."""
    errors = np.tile(_USUAL_ERRORS, (len(batch), 1))
    seasons = np.where(batch.observed >= 3 * priors.seasons, priors.seasons, 1)
    weights = np.where(np.isfinite(priors.spreads), _CERTAIN, 0.0)
    return _regress(batch, priors, seasons, errors, weights)


def filtered_regression(batch: Batch, priors: Priors) -> Estimates:
    """Fit the pilot's errors to what the guesses leave, then all the slopes under those errors."""
    rest = batch.with_values(batch.y - effect(batch.x, priors.guesses, batch.lengths))
    rest = latest_stretch(rest.but(seasons=priors.seasons[:, None].astype(float)))
    plan = pilot_plan(rest, (~np.isnan(priors.guesses)).sum(axis=1))
    plan.forms[:, SETTLE], plan.coef[:, :CONSTANT] = settling_rows(rest), _USUAL_ERRORS
    pilot = run_search(mostly_filled(rest, plan.forms[:, SETTLE]), plan, tolerance=ROUGH).dynamics
    errors = np.where(pilot.orders[:, :1], pilot.coef[:, :CONSTANT], _WHITE_ERRORS)
    seasons = np.where(pilot.orders[:, SAR], rest.season, 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        weights = np.nan_to_num(pilot.sigma2[:, None] / priors.spreads**2).clip(max=_CERTAIN)
    return _regress(batch, priors, seasons, errors, weights)


def _regress(
    batch: Batch, priors: Priors, seasons: Ints, errors: Floats, weights: Floats
) -> Estimates:
    """Regress on the latest values, once the slopes of rare days have been taken from them all."""
    rare = np.isfinite(priors.spreads)
    if not (early := rare & (batch.observed > priors.values)[:, None]).any():
        return _solve(batch, priors, seasons, errors, weights)
    every = np.where(early.any(axis=1), batch.observed, 0)
    first = _solve(batch, replace(priors, values=every), seasons, errors, weights)
    pinned = replace(priors, means=np.where(early, first.slopes, priors.means))
    slopes, variances = _solve(batch, pinned, seasons, errors, np.where(early, _CERTAIN, weights))
    return Estimates(slopes, np.where(early, first.variances, variances))


def _solve(
    batch: Batch, priors: Priors, seasons: Ints, errors: Floats, weights: Floats
) -> Estimates:
    shape, stops = (len(batch), batch.x.shape[1]), batch.offsets[1:]
    known = np.flatnonzero(~np.isnan(batch.y))
    first = np.searchsorted(known, stops) - np.clip(priors.values, 0, batch.observed)
    starts = np.minimum(np.append(known, len(batch.y))[first], stops)
    task = Regression(
        y=batch.y,
        x=batch.x,
        starts=starts,
        stops=stops.copy(),
        seasons=np.where(seasons > 1, seasons, 0),
        errors=errors,
        means=np.full(shape, priors.means),
        weights=np.full(shape, weights),
        slopes=np.full(shape, np.nan),
        variances=np.full(shape, np.nan),
    )
    regress(task, regression_space(int((stops - starts).max()), shape[1]))
    # A holiday that was never observed has the effect that is expected of it.
    unseen = np.isnan(task.slopes) & np.isfinite(priors.spreads)
    return Estimates(np.where(unseen, priors.means, task.slopes), task.variances)


def rough_slopes(batch: Batch) -> Floats:
    """Return (windows, columns) slopes that are good enough to show the shocks."""
    if isinstance(batch, Designed):
        return batch.priors.guesses
    return usual_regression(batch, flat_priors(batch)).slopes


def less_first_estimate(batch: Batch, held: Bools) -> Batch:
    """Take the regression out of these windows, and blank its columns, to rank orders cheaply."""
    if not (batch.x.size and held.any()):
        return batch
    slopes = np.where(held[:, None], usual_regression(batch, flat_priors(batch)).slopes, np.nan)
    y = batch.y - effect(batch.x, slopes, batch.lengths)
    return batch.but(y=y, x=batch.x * batch.spread(~held)[:, None])


def less_held(batch: Batch, slopes: Floats, held: Bools) -> Batch:
    """Return the batch without the held columns, and without their effect."""
    y = batch.y - effect(batch.x, np.where(held, slopes, np.nan), batch.lengths)
    names = tuple(name for name, gone in zip(batch.names, held, strict=True) if not gone)
    return Batch(
        y=y,
        offsets=batch.offsets,
        x=np.ascontiguousarray(batch.x[:, ~held]),
        names=names,
        auxiliary=tuple(name for name in batch.auxiliary if name in names),
        seasons=batch.seasons,
        series=batch.series,
        starts=batch.starts,
        calendar=batch.calendar,
    )


def around_held(batch: Batch, fit: Callable[[Batch, Bools], ArimaDynamics]) -> ArimaDynamics:
    """Estimate the held slopes, let `fit` see what they leave, and put the two together.

    `fit` is also told which of the columns it is given.
    """
    if not (isinstance(batch, Designed) and batch.x.size and (priors := batch.priors).held.any()):
        return fit(batch, np.ones(batch.x.shape[1], dtype=bool))
    slopes = filtered_regression(batch, priors).slopes
    rest = less_held(batch, slopes, priors.held)
    return fit(rest, ~priors.held).with_slopes(slopes, priors.held)
