"""A model fitted to a batch of windows, and a run of it over data."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from steadycast.arrays import Bools, Floats
from steadycast.core.batch import Batch
from steadycast.core.distribution import Dependence, Distribution
from steadycast.core.limits import MAX_SPAN
from steadycast.core.marginals import NODES, Mapped, Marginals, Normal, Shifted
from steadycast.core.rows import Rows
from steadycast.core.soundness import check_array, check_seasons
from steadycast.models.dynamics import Dynamics
from steadycast.models.recipe import Recipe
from steadycast.models.stages.bounds import Bounds, given_bounds
from steadycast.models.stages.design import Design
from steadycast.models.stages.jumps import Jump, last_jump, news_in_format_1
from steadycast.models.stages.mixtures import Patched, Tailed, mix, score_of
from steadycast.models.stages.regression import effect
from steadycast.models.stages.seasons import divide_seasons
from steadycast.models.stages.shocks import KIND_NAMES, Shocks
from steadycast.models.stages.stops import with_stops
from steadycast.models.stages.transforms import Transform, in_domain
from steadycast.models.stages.widening import Widening

_FARTHEST_BEND = 3.0  # times the largest value: where a chosen transform stops bending


@dataclass(frozen=True, kw_only=True)
class Fitted(Rows):
    """What each stage learned from each window. It holds no data, so it can be run on any."""

    stored_as: ClassVar = "fitted"

    model: Recipe
    failure: np.ndarray  # of str objects: why a window has no fit, or ""
    cycles: Floats  # (windows, cycles): every season, as in `Batch.seasons`
    transform: Transform
    design: Design
    shocks: Shocks
    slopes: Floats  # (windows, design.names): NaN where a column is not used
    dynamics: Dynamics
    widening: Widening
    bounds: Bounds
    format_1: bool = False  # it was saved in that format, and gives the points that it gave then

    @classmethod
    def migrated(cls, fields: dict[str, Any], version: int) -> Fitted:
        bounds = given_bounds(fields["model"], len(fields["failure"]))
        return cls(**fields, bounds=bounds, format_1=True)

    def __len__(self) -> int:
        return len(self.failure)

    @property
    def ok(self) -> Bools:
        return self.failure == ""

    @property
    def forecaster(self) -> Recipe:
        """The model that was asked for. In a blend, `model` is the leading member."""
        return self.model

    def weighted_members(self) -> list[tuple[str, Floats, Floats]]:
        """Return each member's name, weight and loss in the replay. Only a blend has several."""
        return [(self.model.name, np.ones(len(self)), np.full(len(self), np.nan))]

    @staticmethod
    def core_of(model: Recipe, batch: Batch, values: Floats) -> Batch:
        """Return the batch that the dynamics see, given what the other stages leave of it."""
        featured = model.regressors_by == "features"
        return replace(batch, y=values) if featured else batch.with_values(values)

    def forecast(self, batch: Batch, horizon: int, future: Floats | None = None) -> Distribution:
        """Forecast from the end of each window, as `run` does."""
        return self.run(batch, horizon, future).distribution

    def calls(self, batch: Batch, horizon: int) -> Floats:
        """Return (windows, horizon) calls of up (1) or down (-1), from a model without values."""
        return np.where(self.ok[:, None], self.dynamics.calls(batch, horizon), np.nan)

    def cannot_take(self, batch: Batch) -> Bools:
        """Tell which windows hold a value that a transform would turn into a gap."""
        return self.transform.applied & ~in_domain(batch, self.model.transform)

    def run(self, batch: Batch, horizon: int = 0, future: Floats | None = None) -> Run:
        """Apply the frozen fit to one window of `batch` each, and forecast from their ends.

        `future` is (windows, horizon, batch.names); a forecast that needs an unknown one is NaN.
        """
        seasoned, regressed, shocks = self.cleaned(batch)
        columns, ahead = self._columns(seasoned, regressed, horizon, future)
        explained = effect(columns, self.slopes, batch.lengths)
        flat = ahead.reshape(len(batch) * horizon, ahead.shape[2])
        explained_ahead = effect(flat, self.slopes, horizon).reshape(ahead.shape[:2])
        core = self.core_of(self.model, seasoned, regressed.y - explained)
        predicted, mean, sd, marginals = self.dynamics.project(core, horizon)
        jump, sd = (
            last_jump(self.shocks, self.dynamics, batch),
            self.widening.apply(sd, self.dynamics),
        )
        news = np.repeat((jump.size * jump.belief)[:, None], horizon, axis=1)
        if self.format_1 and jump.size.any():
            news = news_in_format_1(self.shocks, self.dynamics, jump.size, horizon)
            sd = np.hypot(sd, jump.size[:, None] / 2)
        mean = mean + explained_ahead + news
        predicted = predicted + explained + shocks
        if not self.ok.all():
            mean[~self.ok], predicted[batch.spread(~self.ok)] = np.nan, np.nan
        return Run(
            fitted=self,
            batch=batch,
            core=core,
            columns=columns,
            future_columns=ahead,
            shocks=shocks,
            one_step=predicted,
            mean=mean,
            shape=marginals and Shifted(marginals, explained_ahead + news),
            sd=sd,
            jump=jump,
            news=news,
        )

    def cleaned(self, batch: Batch) -> tuple[Batch, Batch, Floats]:
        """Return the batch with its own season; that transformed, cleaned and with its columns;
        and the shocks that were taken out."""
        seasoned = replace(batch, seasons=divide_seasons(self.model, self.cycles)[0])
        shocks = self.shocks.effect(batch)
        scaled = replace(seasoned, y=self.transform.forward(batch) - shocks)
        return seasoned, self.design.apply(scaled), shocks

    def _columns(
        self, seasoned: Batch, regressed: Batch, horizon: int, future: Floats | None
    ) -> tuple[Floats, Floats]:
        """Return the design's columns with their carry-over, at each row and each step ahead."""
        shape = len(seasoned), horizon, len(self.design.names)
        if not (horizon and self.design.names):
            return self.dynamics.carry(regressed), np.empty(shape)
        if future is None:
            future = np.full((*shape[:2], seasoned.x.shape[1]), np.nan)
        longer, past = seasoned.extended(future)
        x = self.design.columns(longer)
        x[past] = regressed.x
        carried = self.dynamics.carry(longer.with_columns(x, self.design.names))
        return carried[past], carried[~past].reshape(shape)

    def check(self) -> None:
        """Raise `ValueError` unless a fit that was loaded is safe to run."""
        shocks, columns = self.shocks, len(self.design.names)
        check_seasons("cycles", self.cycles)
        check_array("slopes", self.slopes, (len(self), columns))
        events = (len(self), shocks.kinds.shape[-1])
        check_array("kinds", shocks.kinds, events, 0, len(KIND_NAMES) - 1)
        check_array("positions", shocks.positions, events, 0, MAX_SPAN)
        check_array("sizes", shocks.sizes, events)
        check_array("lower", self.bounds.lower, (len(self),))
        check_array("upper", self.bounds.upper, (len(self),))
        self.dynamics.check(columns)

    def lower(self, batch: Batch) -> Floats:
        """Return the floor under each window's forecasts, or NaN."""
        floor = self.bounds.floor(batch)
        return np.where(self.ok & np.isfinite(floor), floor, np.nan)

    def coefficients(self) -> dict[str, Floats]:
        """Return every coefficient by name, NaN where a window lacks it or has failed."""
        slopes = dict(zip(self.design.names, self.slopes.T, strict=True))
        named = self.dynamics.coefficients() | slopes
        return {name: np.where(self.ok, values, np.nan) for name, values in named.items()}

    @property
    def n_params(self) -> np.ndarray:
        """The number of estimated coefficients, without the variance and the shocks."""
        staged = self.model.regressors_by != "family"
        return self.dynamics.n_params + staged * (~np.isnan(self.slopes)).sum(axis=1)

    def criteria(self) -> dict[str, Floats]:
        """Return sigma2, the log likelihood, AIC, AICc and BIC, all on the transformed scale."""
        k, n, sigma2 = self.n_params + 1, self.dynamics.n_used, self.dynamics.sigma2
        # An exact fit has no finite likelihood.
        loglik = np.where(self.ok & (sigma2 > 0), self.dynamics.loglik, np.nan)
        aic = 2 * k - 2 * loglik
        return {
            "sigma2": np.where(self.ok, sigma2, np.nan),
            "loglik": loglik,
            "aic": aic,
            "aicc": aic + 2 * k * (k + 1) / np.where(n > k + 1, n - k - 1, np.nan),
            "bic": aic + k * (np.log(np.maximum(n, 1)) - 2),
        }

    def structure(self) -> list[str]:
        """Name each window's form: the dynamics, and the size of each basis."""
        names = self.dynamics.structure()
        for group in self.design.groups:
            label, columns = group.label, group.columns
            if group.part != "regressors" and label != "trend":
                sizes = (~np.isnan(self.slopes[:, columns])).sum(axis=1).tolist()
                pairs = zip(names, sizes, strict=True)
                names = [f"{name} + {label}[{size}]" if size else name for name, size in pairs]
        return names

    def dropped(self) -> dict[str, Bools]:
        """Tell, for each regressor and each term that was asked for, where it is not used."""
        asked = len(self.design.regressors) + len(self.model.terms)
        return {
            group.label: self.ok & np.isnan(self.slopes[:, group.columns]).all(axis=1)
            for group in self.design.groups[:asked]
        }


@dataclass(frozen=True, kw_only=True)
class Run:
    """A fit applied to data. Its fields are on the transformed scale, and add up:

        transformed y = core.y + columns @ slopes + shocks
        mean = the dynamics' forecast of core + future_columns @ slopes + news

    Its properties and methods are in the data's own units.
    """

    fitted: Fitted
    batch: Batch
    core: Batch
    columns: Floats  # (rows, design.names), with any carry-over
    future_columns: Floats  # (windows, horizon, design.names)
    shocks: Floats  # (rows,)
    one_step: Floats  # (rows,): each row's prediction from the rows before, with its shock
    mean: Floats  # (windows, horizon)
    sd: Floats
    shape: Marginals | None  # if the steps are not Gaussian
    jump: Jump  # the undecided one that ends a window
    news: Floats  # what it is expected to add

    def in_units(self, forecasts: Floats) -> Floats:
        """Return (windows, ...) transformed values in the data's units, within the bounds."""
        return self.fitted.bounds.clip(self.to_units(forecasts), self.batch)

    def to_units(self, forecasts: Floats) -> Floats:
        """Return (windows, ...) transformed values in the data's units.

        A transform that was chosen from the data says nothing about values far above them, so
        there it is undone along a straight line.
        """
        transform = self.fitted.transform
        if self.fitted.model.transform != "auto" or self.fitted.format_1:
            return transform.inverse(forecasts)
        return transform.inverse_up_to(forecasts, self._knee)

    @cached_property
    def _knee(self) -> Floats:
        return _FARTHEST_BEND * np.fmax.reduceat(self.batch.y, self.batch.offsets[:-1])

    def unbounded(self) -> Marginals:
        """Return each step's distribution in the data's units, as if there were no shocks."""
        marginals = self.shape or Normal(self.mean, self.sd)
        if self.jump.size.any() and not self.fitted.format_1:
            marginals = Shifted(marginals, -self.news)
        return (
            Mapped(marginals, self.to_units) if self.fitted.transform.applied.any() else marginals
        )

    def bounded(self, marginals: Marginals) -> Marginals:
        """Finish distributions like those of `unbounded`, of this or of any other model.

        They get the undecided jump, the risk of new shocks, the bounds, and the chance of a stop.
        """
        fitted, batch = self.fitted, self.batch
        if fitted.format_1:
            return Mapped(marginals, lambda values: fitted.bounds.clip(values, batch))
        marginals = fitted.bounds.apply(self._with_risk(marginals), batch)
        if self.jump.size.any():
            marginals = fitted.bounds.apply(self._with_jump(marginals), batch)
        if not fitted.model.robust:
            return marginals
        rest = fitted.bounds.clip(np.zeros(len(batch)), batch)
        return with_stops(marginals, batch, fitted.cycles, self.mean.shape[1], rest)

    def _with_jump(self, marginals: Marginals) -> Marginals:
        size, jumped = self.jump.size[:, None], self.jump.size != 0
        passes = marginals.at(NODES)[jumped]
        calm = self.mean - self.news
        lasts = passes + (self.to_units(calm + size) - self.to_units(calm))[jumped, :, None]
        # An amount falls in proportion, with its season and its noise. So does any move in logs.
        ends, transform = self.batch.offsets[1:] - 1, self.fitted.transform
        last = self.batch.y[ends]
        usual = transform.inverse(transform.forward(self.batch)[ends] - self.jump.size)
        amount = np.isfinite(self.fitted.bounds.floor(self.batch)) & (last >= 0) & (last < usual)
        scaled = (amount | (self.fitted.transform.power == 0))[jumped]
        lasts[scaled] = (
            passes[scaled] * (last[jumped][scaled] / usual[jumped][scaled])[:, None, None]
        )
        return Patched(marginals, jumped, mix(passes, lasts, self.jump.belief[jumped]))

    def _with_risk(self, marginals: Marginals) -> Marginals:
        chance, size = self.fitted.widening.risk(self.mean.shape[1])
        if not size.any():
            return marginals
        reach = self.to_units(self.mean) - self.to_units(self.mean - size[:, None])
        tailed = Tailed(marginals, -score_of(chance / 2), 2 * reach)
        if not (applied := self.fitted.transform.applied).any():
            return tailed
        least = np.where(applied, 0.0, -np.inf)[:, None, None]
        return Mapped(tailed, lambda values: np.maximum(values, least))

    def dependence(self) -> Dependence:
        """Return how the steps move together."""
        return Dependence(self.fitted.dynamics.psi(self.mean.shape[1]), self.fitted.widening.drift)

    @cached_property
    def distribution(self) -> Distribution:
        return Distribution(
            marginals=self.bounded(self.unbounded()),
            usual_point=self.fitted.dynamics.point,
            dependence=self.dependence,
            keys=self.batch.keys,
        )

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
