"""A fit applied to data: what a check may ask of any run, and one family's run."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, cast

import numpy as np

from steadycast.arrays import Bools, Floats, Ints, zeroed
from steadycast.core.batch import Batch
from steadycast.core.distribution import Dependence, Distribution
from steadycast.core.marginals import (
    NODES,
    Altered,
    Mapped,
    Marginals,
    Normal,
    Patched,
    Tabulated,
    score_of,
)
from steadycast.models.stages.chances import Jump, a_cycle_on, last_jump, with_and_without
from steadycast.models.stages.mixtures import Spiked, Tailed, mix
from steadycast.models.stages.shocks import Shocks
from steadycast.models.stages.stops import chance_of_selling, with_stops
from steadycast.models.stages.transforms import restrained

if TYPE_CHECKING:
    from steadycast.models.fitted import FamilyFit, Fitted


_FARTHEST_BEND = 3.0  # times the largest value: where a chosen transform stops bending
_RETURN_DOUBT = 0.25  # the standard deviation of the size at which an event comes back, as a share


@dataclass(frozen=True, kw_only=True)
class Run(ABC):
    """A fit applied to data. Its fields are on the transformed scale, and add up:

    transformed y = core.y + columns @ slopes + shocks
    """

    fitted: Fitted
    batch: Batch
    core: Batch
    columns: Floats  # (rows, design.names), with any carry-over
    future_columns: Floats  # (windows, horizon, design.names)
    shocks: Floats  # (rows,)

    @property
    def horizon(self) -> int:
        return self.future_columns.shape[1]

    @property
    @abstractmethod
    def parametric(self) -> FamilyRun:
        """The run of `fitted.parametric`."""

    @property
    @abstractmethod
    def one_step(self) -> Floats:
        """`predicted`, on the transformed scale."""

    @property
    @abstractmethod
    def distribution(self) -> Distribution:
        """The forecast, in the data's units."""

    @property
    def point(self) -> Floats:
        """(windows, horizon) forecasts."""
        return self.distribution.point()

    @cached_property
    def predicted(self) -> Floats:
        """Each row's one-step prediction, allowing for any shock found there; NaN at start-up."""
        return self.fitted.transform.inverse(self.one_step, self.batch)

    @cached_property
    def residuals(self) -> Floats:
        """Each row's one-step error on the transformed scale; NaN at gaps and at start-up."""
        errors = self.fitted.transform.forward(self.batch) - self.one_step
        return np.where(np.isnan(self.core.y), np.nan, errors)

    def past(self, origins: Ints, steps: int) -> Floats:
        """Return the (windows, origins, steps) medians that this fit gives from earlier origins.

        An origin counts the rows of the window behind it. This way suits any model.
        """
        batch, medians = self.batch, []
        for rows in origins.T:
            future = batch.at(rows[:, None] + np.arange(steps), batch.x)
            medians.append(self.fitted.forecast(batch.head(rows), steps, future).median)
        return np.stack(medians, axis=1)


@dataclass(frozen=True, kw_only=True)
class FamilyRun(Run):
    fitted: FamilyFit
    explained: Floats  # (rows,): columns @ slopes
    explained_ahead: Floats  # (windows, horizon)
    core_predicted: Floats | None  # as in `Projection`
    mean: Floats  # the dynamics' forecast of `core`, plus `explained_ahead`
    textbook_sd: Floats
    shape: Marginals | None  # if the steps are not Gaussian
    closed: Bools | None  # (windows, horizon, closures.names)

    @property
    def parametric(self) -> FamilyRun:
        return self

    @cached_property
    def jump(self) -> Jump:
        """The undecided one that ends a window."""
        fitted = self.fitted
        return last_jump(fitted.shocks, fitted.transform, fitted.dynamics, self.batch)

    @cached_property
    def psi(self) -> Floats:
        return self.fitted.dynamics.psi(self.horizon)

    @cached_property
    def sd(self) -> Floats:
        sd = self.fitted.widening.apply(self.textbook_sd, self.fitted.dynamics)
        return np.hypot(sd, sd[:, :1] * np.sqrt(self.jump.hidden)[:, None])

    @cached_property
    def one_step(self) -> Floats:
        batch, predicted = self.batch, self.core_predicted
        if predicted is None:
            rows = np.arange(batch.lengths.max())
            origins = np.minimum(rows, batch.lengths[:, None])
            every = cast(Floats, self.fitted.dynamics.past(self.core, None, origins, 1))
            predicted = every[rows < batch.lengths[:, None], 0]
        return np.where(
            batch.spread(self.fitted.ok), predicted + self.explained + self.shocks, np.nan
        )

    def past(self, origins: Ints, steps: int) -> Floats:
        """Take the dynamics' short cut, if they have one. Shocks count as foreseen."""
        found = self.fitted.dynamics.past(self.core, self.core_predicted, origins, steps)
        if found is None:
            return super().past(origins, steps)
        if (prepared := self.explained + self.shocks).any():
            found = found + self.batch.at(origins[:, :, None] + np.arange(steps), prepared)
        return self.fitted.transform.inverse(found)

    def in_units(self, forecasts: Floats) -> Floats:
        """Return (windows, ...) transformed values in the data's units, within the bounds."""
        return self.fitted.bounds.clip(self.to_units(forecasts), self.batch)

    def to_units(self, forecasts: Floats) -> Floats:
        """Return (windows, ...) transformed values in the data's units.

        A transform that was chosen from the data says nothing about values far above them, so
        there it is undone along a straight line.
        """
        transform = self.fitted.transform
        if self.fitted.model.transform != "auto":
            return transform.inverse(forecasts)
        return transform.inverse_up_to(forecasts, self._knee)

    @cached_property
    def _knee(self) -> Floats:
        return _FARTHEST_BEND * np.fmax.reduceat(self.batch.y, self.batch.offsets[:-1])

    def unbounded(self) -> Marginals:
        """Return each step's distribution in the data's units, as if there were no shocks."""
        marginals = self.shape or Normal(self.mean, self.sd)
        if not (applied := self.fitted.transform.applied).any():
            return marginals
        if isinstance(marginals, Normal) and self.fitted.model.transform == "auto":
            scaled = restrained(marginals, self.fitted.transform, self._knee)
            return Altered(marginals, Mapped(scaled, self.to_units), applied[:, None])
        return Altered(marginals, Mapped(marginals, self.to_units), applied[:, None])

    def with_shocks(self, marginals: Marginals) -> Marginals:
        """Add the risk of new shocks, and both readings of an undecided jump."""
        marginals = self._with_risk(marginals)
        return self._with_jump(marginals) if self.jump.size.any() else marginals

    def within_bounds(self, marginals: Marginals, unseen: Shocks) -> Marginals:
        """Add what may come again, and the `unseen` spikes; apply bounds, stops and closures."""
        fitted, batch = self.fitted, self.batch
        marginals = fitted.bounds.apply(self._with_returns(marginals), batch)
        if not fitted.model.robust:
            return marginals
        chance = chance_of_selling(batch, fitted.cycles, self.columns, self.future_columns)
        if self.closed is not None:
            chance[self.closed.any(axis=2)] = 0.0
        chance[~fitted.ok] = 1.0
        rest = fitted.bounds.clip(np.zeros(len(batch)), batch)
        return with_stops(self._with_spikes(marginals, unseen), chance, rest)

    def _with_returns(self, marginals: Marginals) -> Marginals:
        shocks, batch = self.fitted.shocks, self.batch
        if shocks.returns is None or not shocks.returns.any():
            return marginals
        steps = a_cycle_on(batch, shocks.positions, self.fitted.cycles) - batch.stops[:, None]
        due = (shocks.returns * shocks.sizes != 0) & (steps >= 0) & (steps < self.horizon)
        if not (marked := due.any(axis=1)).any():
            return marginals
        size, chance, seen = np.zeros((3, *self.mean.shape))
        cells = np.nonzero(due)[0], steps[due]
        size[cells], chance[cells] = shocks.sizes[due], shocks.returns[due]
        seen[cells] = with_and_without(shocks, self.fitted.transform, batch)[0][due]
        moved = self.to_units(self.mean + size) - self.to_units(self.mean)
        # A dip goes no lower than it went, so a holiday on a day of rest changes nothing.
        moved = np.fmax(moved, np.minimum(seen - marginals.median(), 0))[marked, :, None]
        usual = marginals.table()[marked]
        again = usual + moved + _RETURN_DOUBT * np.abs(moved) * NODES
        return Patched(marginals, marked, mix(usual, again, chance[marked]))

    def _with_spikes(self, marginals: Marginals, shocks: Shocks) -> Marginals:
        if shocks.rates is None or not shocks.rates.any():
            return marginals
        actual, usual = with_and_without(shocks, self.fitted.transform, self.batch)
        each = shocks.rates * np.array([shocks.sizes < 0, shocks.sizes > 0])
        # In order, so that the padding for other windows' events cannot change the rounding.
        rates, means = np.cumsum([each, each * zeroed(actual - usual)], axis=3)[..., -1]
        clip = partial(self.fitted.bounds.clip, batch=self.batch)
        return Spiked(marginals, rates, means / np.where(rates > 0, rates, 1), clip)

    def _with_jump(self, marginals: Marginals) -> Marginals:
        batch, bounds, transform = self.batch, self.fitted.bounds, self.fitted.transform
        size, calm, jumped = self.jump.size, self.mean, self.jump.size != 0
        windows, own = np.flatnonzero(jumped), Tabulated(NODES, marginals.at(NODES)[jumped])
        passes = bounds.take(windows).apply(own, batch.take(windows)).at(NODES)
        moved = self.to_units(calm + size[:, None]) - self.to_units(calm)
        lasts = passes + moved[jumped, :, None]
        # An amount falls in proportion, with its season and its noise. So does any move in logs.
        ratio = self.jump.ratio[jumped]
        scaled = (ratio < 1) | ((transform.power[jumped] == 0) & (ratio > 1))
        lasts[scaled] = passes[scaled] * ratio[scaled, None, None]
        return Patched(marginals, jumped, mix(passes, lasts, self.jump.belief[jumped]))

    def _with_risk(self, marginals: Marginals) -> Marginals:
        if not self.fitted.widening.shock_size.any():
            return marginals
        chance, size = self.fitted.widening.risk(self.horizon)
        reach = self.to_units(self.mean) - self.to_units(self.mean - size[:, None])
        # A score lies about 1/2 beyond the start of its tail, on average.
        tailed = Tailed(marginals, -score_of(chance / 2), 2 * reach)
        unfloored = self.fitted.transform.applied & np.isinf(self.fitted.bounds.floor(self.batch))
        least = np.where(unfloored & (size > 0), 0.0, -np.inf)[:, None, None]
        positive = Mapped(tailed, lambda values: np.maximum(values, least))
        return Altered(marginals, positive, size[:, None] > 0)

    @property
    def _rate_doubt(self) -> Floats | float:
        """The sampling variance of the score beyond which spikes come, as far as they matter."""
        shocks = self.fitted.shocks
        if shocks.rates is None:
            return 0.0
        rate, variance = np.cumsum([shocks.rates, shocks.rates * shocks.sizes**2], axis=2)[..., -1]
        share = variance / np.where(variance > 0, variance + self.fitted.dynamics.sigma2, 1)
        doubt = rate / self.batch.lengths * 2 * np.pi * np.exp(score_of(rate) ** 2)
        return np.nan_to_num(doubt * share**2)

    def dependence(self) -> Dependence:
        """Return how the steps move together."""
        return Dependence(self.psi, self.fitted.widening.drift + self._rate_doubt)

    @cached_property
    def distribution(self) -> Distribution:
        return Distribution(
            marginals=self.within_bounds(self.with_shocks(self.unbounded()), self.fitted.shocks),
            usual_point=self.fitted.dynamics.point,
            dependence=self.dependence,
            keys=self.batch.keys,
        )
