"""A model fitted to a batch of windows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from steadycast.arrays import Bools, Floats
from steadycast.core.batch import Batch
from steadycast.core.distribution import Distribution
from steadycast.core.limits import MAX_SPAN
from steadycast.core.marginals import Shifted
from steadycast.core.rows import Rows
from steadycast.core.soundness import check_array, check_seasons
from steadycast.models.dynamics import Dynamics
from steadycast.models.recipe import Recipe
from steadycast.models.run import Run
from steadycast.models.stages.bounds import Bounds, given_bounds
from steadycast.models.stages.design import Design
from steadycast.models.stages.jumps import last_jump, news_in_format_1
from steadycast.models.stages.regression import effect
from steadycast.models.stages.seasons import divide_seasons
from steadycast.models.stages.shocks import KIND_NAMES, Shocks
from steadycast.models.stages.transforms import Transform, in_domain
from steadycast.models.stages.widening import Widening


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
            last_jump(self.shocks, self.transform, self.dynamics, batch),
            self.widening.apply(sd, self.dynamics),
        )
        news = np.repeat((jump.size * jump.belief)[:, None], horizon, axis=1)
        sd = np.hypot(sd, sd[:, :1] * np.sqrt(jump.hidden)[:, None])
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
        return {
            group.label: self.ok & np.isnan(self.slopes[:, group.columns]).all(axis=1)
            for group in self.design.asked(len(self.model.terms))
        }
