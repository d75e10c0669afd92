"""A model fitted to a batch of windows: what any fit offers, and one family's fit."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from steadycast.arrays import Bools, Floats, Ints
from steadycast.core.batch import Batch
from steadycast.core.distribution import Distribution
from steadycast.core.limits import MAX_SPAN
from steadycast.core.marginals import Shifted
from steadycast.core.rows import Rows
from steadycast.core.soundness import check_array, check_seasons
from steadycast.kernels.episodes import LEAST_STEP
from steadycast.models.dynamics import Dynamics
from steadycast.models.recipe import Recipe
from steadycast.models.run import FamilyRun, Run
from steadycast.models.stages.bounds import Bounds
from steadycast.models.stages.closures import Closures
from steadycast.models.stages.design import Design
from steadycast.models.stages.regression import effect, within_reach
from steadycast.models.stages.seasons import divide_seasons
from steadycast.models.stages.shocks import KIND_NAMES, Shocks
from steadycast.models.stages.transforms import Transform, in_domain
from steadycast.models.stages.widening import Widening


def future_or_unknown(batch: Batch, horizon: int, future: Floats | None) -> Floats:
    """Return (windows, horizon, batch.names) future regressors: these, or else NaN."""
    return np.full((len(batch), horizon, len(batch.names)), np.nan) if future is None else future


@dataclass(frozen=True, kw_only=True)
class Fitted(Rows, ABC):
    """What a model learned from each window. It holds no data, so it can be run on any.

    These fields are the preparation. A family's dynamics, or a blend's members, forecast the rest.
    """

    model: Recipe
    failure: np.ndarray  # of str objects: why a window has no fit, or ""
    cycles: Floats  # (windows, cycles): every season, as in `Batch.seasons`
    transform: Transform
    design: Design
    shocks: Shocks
    slopes: Floats  # (windows, design.names): NaN where a column is not used
    bounds: Bounds
    closures: Closures | None = None

    def __len__(self) -> int:
        return len(self.failure)

    @property
    def ok(self) -> Bools:
        return self.failure == ""

    @property
    @abstractmethod
    def parametric(self) -> FamilyFit:
        """The fit that has orders, coefficients and a likelihood: in a blend, one member's."""

    @property
    @abstractmethod
    def n_params(self) -> Ints:
        """The number of estimated coefficients, without the variance and the shocks."""

    @abstractmethod
    def run(self, batch: Batch, horizon: int = 0, future: Floats | None = None) -> Run:
        """Apply the frozen fit to one window of `batch` each, and forecast from their ends.

        `future` is (windows, horizon, batch.names); a forecast that needs an unknown one is NaN.
        """

    @abstractmethod
    def coefficients(self) -> dict[str, Floats]:
        """Return every coefficient by name, NaN where a window lacks it or has failed."""

    @abstractmethod
    def structure(self) -> list[str]:
        """Name each window's form."""

    @abstractmethod
    def cannot_take(self, batch: Batch) -> Bools:
        """Tell which windows hold a value that a transform would turn into a gap."""

    def weighted_members(self, batch: Batch | None = None) -> list[tuple[str, Floats, Floats]]:
        """Return each member's name, weight and past loss: as fitted, or else on these rows."""
        return [(self.model.name, np.ones(len(self)), np.full(len(self), np.nan))]

    def forecast(self, batch: Batch, horizon: int, future: Floats | None = None) -> Distribution:
        """Forecast from the end of each window, as `run` does."""
        return self.run(batch, horizon, future).distribution

    def calls(self, batch: Batch, horizon: int) -> Floats:
        """Return (windows, horizon) calls of up (1) or down (-1), from a model without values."""
        return np.where(self.ok[:, None], self.parametric.dynamics.calls(batch, horizon), np.nan)

    def opened(self, batch: Batch) -> Batch:
        """Return the batch with gaps where it was closed."""
        return self.closures.opened(batch) if self.closures else batch

    def check(self) -> None:
        """Raise `ValueError` unless a fit that was loaded is safe to run."""
        shocks, columns = self.shocks, len(self.design.names)
        check_seasons("cycles", self.cycles)
        check_array("slopes", self.slopes, (len(self), columns))
        events = (len(self), shocks.kinds.shape[-1])
        check_array("kinds", shocks.kinds, events, 0, len(KIND_NAMES) - 1)
        check_array("positions", shocks.positions, events, 0, MAX_SPAN)
        check_array("sizes", shocks.sizes, events)
        for chances in (shocks.lasts, shocks.returns, shocks.rates):
            if chances is not None:
                check_array("chances", chances, events, 0, 1)
        check_array("lower", self.bounds.lower, (len(self),))
        check_array("upper", self.bounds.upper, (len(self),))

    def lower(self, batch: Batch) -> Floats:
        """Return the floor under each window's forecasts, or NaN."""
        floor = self.bounds.floor(batch)
        return np.where(self.ok & np.isfinite(floor), floor, np.nan)

    def uses(self, names: tuple[str, ...]) -> Bools:
        """Tell where any of these regressors acts on the forecast other than by `slopes`."""
        return self.closures.of(names) if self.closures else np.zeros(len(self), dtype=bool)

    def dropped(self) -> dict[str, Bools]:
        """Tell, for each regressor and each term that was asked for, where it is not used."""
        return {
            group.label: self.ok
            & np.isnan(self.slopes[:, group.columns]).all(axis=1)
            & ~self.uses(self.design.names[group.columns])
            for group in self.design.asked(len(self.model.terms))
        }


@dataclass(frozen=True, kw_only=True)
class FamilyFit(Fitted):
    stored_as: ClassVar = "fitted"

    dynamics: Dynamics
    widening: Widening

    @property
    def parametric(self) -> FamilyFit:
        return self

    @staticmethod
    def core_of(model: Recipe, batch: Batch, values: Floats) -> Batch:
        """Return the batch that the dynamics see, given what the other stages leave of it."""
        featured = model.regressors_by in ("features", "own")
        return batch.but(y=values) if featured else batch.with_values(values)

    def cannot_take(self, batch: Batch) -> Bools:
        batch, choice = self.opened(batch), self.model.transform
        # Under the logs that a step brought in, a zero is meant to be a gap.
        stepped = (np.abs(self.shocks.shifts.sizes) >= LEAST_STEP).any(axis=1) & (choice == "auto")
        closing = stepped & (self.transform.power == 0) & in_domain(batch, 0.0)
        return self.transform.applied & ~(in_domain(batch, choice) | closing)

    def run(self, batch: Batch, horizon: int = 0, future: Floats | None = None) -> FamilyRun:
        return self.run_cleaned(*self.cleaned(batch), future_or_unknown(batch, horizon, future))

    def cleaned(self, batch: Batch) -> tuple[Batch, Batch, Floats]:
        """Return the batch with gaps where it was closed; that with its own season, transformed,
        cleaned and with its columns; and the shocks that were taken out."""
        batch = self.opened(batch)
        shocks, own = self.shocks.effect(batch), divide_seasons(self.model, self.cycles)[0]
        scaled = batch.but(y=self.transform.forward(batch) - shocks, seasons=own)
        return batch, self.design.apply(scaled), shocks

    def run_cleaned(
        self, batch: Batch, regressed: Batch, shocks: Floats, future: Floats
    ) -> FamilyRun:
        """Do as `run` does, given what `cleaned` returns."""
        horizon, closed = future.shape[1], None
        if self.closures:
            closed = self.closures.ahead(batch, future) & self.ok[:, None, None]
        if self.model.robust and batch.regressors and horizon:
            future = within_reach(batch, future)
        seasoned = batch.but(seasons=regressed.seasons)
        columns, ahead = regressed.x, np.empty((len(batch), horizon, len(self.design.names)))
        if ahead.size:
            ahead = self.design.ahead(seasoned, future)
        if self.dynamics.carries:
            longer, past = regressed.extended(ahead)
            carried = self.dynamics.carry(longer)
            columns, ahead = carried[past], carried[~past].reshape(ahead.shape)
        explained = effect(columns, self.slopes, batch.lengths)
        flat = ahead.reshape(len(batch) * horizon, ahead.shape[2])
        explained_ahead = effect(flat, self.slopes, horizon).reshape(ahead.shape[:2])
        core = self.core_of(self.model, seasoned, regressed.y - explained)
        predicted, mean, sd, marginals = self.dynamics.given(future).project(core, horizon)
        return FamilyRun(
            fitted=self,
            batch=batch,
            core=core,
            columns=columns,
            future_columns=ahead,
            shocks=shocks,
            explained=explained,
            explained_ahead=explained_ahead,
            core_predicted=predicted,
            mean=np.where(self.ok[:, None], mean + explained_ahead, np.nan),
            shape=marginals and Shifted(marginals, explained_ahead),
            textbook_sd=sd,
            closed=closed,
        )

    def check(self) -> None:
        super().check()
        self.dynamics.check(len(self.design.names))

    def coefficients(self) -> dict[str, Floats]:
        slopes = dict(zip(self.design.names, self.slopes.T, strict=True))
        named = self.dynamics.coefficients() | slopes
        return {name: np.where(self.ok, values, np.nan) for name, values in named.items()}

    @property
    def n_params(self) -> Ints:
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
