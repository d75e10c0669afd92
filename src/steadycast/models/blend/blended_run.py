"""A blend applied to data: its members' predictions and forecasts, combined by its weights."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, cast

import numpy as np

from steadycast.arrays import Bools, Floats, between_knots, zeroed
from steadycast.core.distribution import Dependence, Distribution, Point
from steadycast.core.marginals import NODE_WEIGHTS, NODES, Marginals, Tabulated
from steadycast.models.blend.combiner import KNOTS, places_of
from steadycast.models.blend.preparation import CORE, Preparation
from steadycast.models.pool.member import BorrowedRun
from steadycast.models.run import FamilyRun, Run

if TYPE_CHECKING:
    from steadycast.models.blend.blended import Blended, Weights

_RUNAWAY = 3  # times the blend's median, and times the largest value


@dataclass(frozen=True, kw_only=True)
class BlendedRun(Run):
    fitted: Blended
    preparation: Preparation
    future: Floats
    made: list[Run]  # `runs`, if they are at hand

    @property
    def parametric(self) -> FamilyRun:
        return self.preparation.run

    @cached_property
    def runs(self) -> list[Run]:
        """Each member's run on its own view."""
        others = self.fitted.members[1:]
        return self.made or [
            self.parametric,
            *(member.run(self.preparation, self.future) for member in others),
        ]

    @cached_property
    def weights(self) -> Weights:
        """The fit's weights. With other rows than it was fitted to, members earn them afresh."""
        weights = self.fitted.weights
        if len(moved := np.flatnonzero(self.fitted.moved(self.batch))):
            fresh = weights.earned(self.preparation, self.fitted.members, self.runs)
            return weights.put(moved, fresh.take(moved))
        return weights

    @cached_property
    def step_weights(self) -> Floats:
        """(members, windows, horizon)"""
        return self._by_step(self.weights.shares).transpose(2, 0, 1)

    def _by_step(self, values: Floats) -> Floats:
        """Spread (windows, KNOTS, k) values over the steps, by straight lines."""
        places = places_of(self.horizon, self.fitted.rhythm.horizon)
        return between_knots(values, np.interp(places, KNOTS, range(len(KNOTS))))

    @cached_property
    def one_step(self) -> Floats:
        return self.fitted.transform.scaled(self.predicted, self.batch)

    @cached_property
    def predicted(self) -> Floats:
        """The members' predictions at the weights of the first step, once the first has started."""
        total, say = np.zeros((2, len(self.batch.y)))
        weights = self.batch.spread(self.weights.shares[:, 0]).T
        for member, run, weight in zip(self.fitted.members, self.runs, weights, strict=True):
            predicted = self.preparation.predicted(member.view, run.predicted)
            total += zeroed(predicted) * weight
            say += ~np.isnan(predicted) * weight
        waiting = np.isnan(self.parametric.predicted) & (weights[0] > 0)
        return total / np.where(waiting | (say == 0), np.nan, say)

    def tables(self) -> Iterator[Floats]:
        """Yield each member's (windows, horizon, NODES) forecast of the series itself.

        Where a regressor was left out for lack of evidence, all follow the slope of the peers.
        """
        lent = self.lent.sum(axis=0)[:, :, None]
        for run, table in zip(self.runs, self._own_tables(), strict=True):
            yield table * np.exp(lent) if lent.any() and not isinstance(run, BorrowedRun) else table

    @cached_property
    def lent(self) -> Floats:
        """The (regressors, windows, horizon) logs of effects that only the peers know."""
        if isinstance(peers := self.runs[-1], BorrowedRun):
            return peers.lent(self.fitted.slopes)
        return np.zeros((0, len(self.batch), self.horizon))

    def _own_tables(self) -> Iterator[Floats]:
        """A member that was fitted around the shocks is given their risk."""
        first, preparation = self.parametric, self.preparation
        yield first.with_shocks(Tabulated(NODES, self._first_table)).table()
        for member, run in zip(self.fitted.members[1:], self.runs[1:], strict=True):
            table = preparation.forecast(member.view, run.distribution.marginals.table())
            if (unaware := preparation.unaware(member.view)).any():
                risky = first.with_shocks(Tabulated(NODES, table)).table()
                table = risky if unaware.all() else np.where(unaware[:, None, None], risky, table)
            yield table

    @cached_property
    def _first_table(self) -> Floats:
        first = self.parametric
        return self.fitted.shape.apply(first.unbounded(), first.psi)

    def _combined(self) -> Marginals:
        """Average the members' quantiles, level by level, and widen them about their mean."""
        weights, fitted = self.step_weights, self.fitted
        on_scale = fitted.members[-1].view == CORE
        total, say = np.zeros((*weights.shape[1:], len(NODES))), np.zeros(weights.shape[1:])
        means = []
        for table, weight in zip(self.tables(), weights, strict=True):
            table = fitted.transform.scaled(table) if on_scale else table
            if not (said := np.isfinite(table[:, :, 0] + table[:, :, -1])).all():
                table = np.where(said[:, :, None], table, 0.0)
            total += table * weight[:, :, None]
            say += weight * said
            means.append(np.where(said, Tabulated(NODES, table).mean(), np.nan))
        # Without a future regressor the first member has no forecast, and nor has the blend.
        unknown = (np.isnan(self.parametric.mean) & (weights[0] > 0)) | ~fitted.ok[:, None]
        total /= np.where(unknown | (say == 0), np.nan, say)[:, :, None]
        total = fitted.transform.inverse(total) if on_scale else total
        total = self._with_least_spread(total) if self.weights.least_spread else total
        mean = Tabulated(NODES, total).mean()
        excess, widening = (
            total - mean[:, :, None],
            self._by_step(self.weights.widening[:, :, None]),
        )
        if self.weights.adds_disagreement:
            between = sum(w * zeroed(m - mean) ** 2 for w, m in zip(weights, means, strict=True))
            within = say * (excess**2 * NODE_WEIGHTS).sum(axis=2)
            widening *= np.sqrt(1 + between / np.where(within > 0, within, np.inf))[:, :, None]
            widening = np.maximum(widening, 1)  # Narrowing gains nothing, and costs coverage.
        return Tabulated(NODES, total + (widening - 1) * excess)

    def _with_least_spread(self, table: Floats) -> Floats:
        """Keep a share of the first member's spread, or less as far as that member has run away."""
        first, middle = self._first_table, len(NODES) // 2
        centre, own = table[:, :, middle, None], first[:, :, middle, None]
        # Only the first member knows the doubt about a slope that is new.
        surging = self.parametric.fitted.widening.surge[:, None, None] > 0
        highest = np.fmax.reduceat(np.abs(self.batch.y), self.batch.offsets[:-1])[:, None, None]
        reach = _RUNAWAY * np.fmax(highest, centre) + np.finfo(float).tiny
        share = self.weights.least_spread * (1 + surging) * (reach / np.fmax(own, reach))
        if isinstance(self.runs[-1], BorrowedRun):  # The peers' share needs no such guard.
            share = share * (1 - self.step_weights[-1, :, :, None])
        least = centre + share * (first - own)
        return np.where(NODES < 0, np.minimum(table, least), np.maximum(table, least))

    def _dependence(self) -> Dependence:
        """Let the steps move together as those of the first member with any weight do.

        As far as the blend stays above or below that member, its level is in doubt at every step.
        """
        member = self.runs[int(self.weights.shares.any(axis=(0, 1)).argmax())].distribution
        psi, drift = member.dependence()
        psi, drift = np.where(np.isnan(psi), 1.0, psi), zeroed(drift)
        mean, table = self.distribution.mean, self.distribution.marginals.table()
        sd = np.sqrt(((table - mean[:, :, None]) ** 2 * NODE_WEIGHTS).sum(axis=2))
        apart = zeroed(np.divide(mean - member.mean, sd, np.zeros_like(sd), where=sd > 0))
        # The lasting bias in the innovations that comes nearest to that gap, by least squares.
        piled, spread = np.cumsum(psi, axis=1), np.sqrt(np.cumsum(psi**2, axis=1))
        bias = (apart * spread * piled).sum(axis=1) / (piled**2).sum(axis=1)
        drift = drift + bias**2
        if isinstance(peers := self.runs[-1], BorrowedRun):  # Where they lead, they know better.
            leads, theirs = self.weights.usual[:, -1] > 1 / 2, peers.distribution.dependence()
            psi[leads], drift[leads] = zeroed(theirs.psi[leads]), theirs.drift[leads]
        return Dependence(psi, drift)

    @cached_property
    def distribution(self) -> Distribution:
        marginals = self.parametric.within_bounds(self._combined(), self.preparation.drastic)
        if self.fitted.counts.any():
            marginals = Rounded(marginals, self.fitted.counts)
        return Distribution(
            marginals=marginals,
            usual_point=cast(Point, self.fitted.point),
            dependence=self._dependence,
            keys=self.batch.keys,
        )


@dataclass(frozen=True)
class Rounded(Marginals):
    """Another distribution in whole numbers, for some windows. Its mean stays as it was."""

    inner: Marginals
    windows: Bools

    def at(self, scores: Floats) -> Floats:
        values = self.inner.at(scores)
        return np.where(self.windows[:, None, None], np.rint(values) + 0.0, values)

    def mean(self) -> Floats:
        return self.inner.mean()
