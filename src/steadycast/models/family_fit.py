"""One family fitted to a batch of windows: the preparation, and the dynamics of what it leaves."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from steadycast.arrays import Bools, Floats, Ints
from steadycast.core.batch import Batch
from steadycast.core.marginals import Shifted
from steadycast.models.dynamics import Dynamics
from steadycast.models.family_run import FamilyRun
from steadycast.models.fitted import Fitted
from steadycast.models.recipe import Recipe
from steadycast.models.stages.chances import last_jump
from steadycast.models.stages.regression import effect, within_reach
from steadycast.models.stages.seasons import divide_seasons
from steadycast.models.stages.transforms import in_domain
from steadycast.models.stages.widening import Widening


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
        return replace(batch, y=values) if featured else batch.with_values(values)

    def cannot_take(self, batch: Batch) -> Bools:
        return self.transform.applied & ~in_domain(self.opened(batch), self.model.transform)

    def run(self, batch: Batch, horizon: int = 0, future: Floats | None = None) -> FamilyRun:
        closed = None
        if self.closures and future is not None:
            closed = self.closures.ahead(batch, future) & self.ok[:, None, None]
        batch = self.opened(batch)
        if self.model.robust and future is not None and batch.regressors:
            future = within_reach(batch, future)
        seasoned, regressed, shocks = self.cleaned(batch)
        columns, ahead = self._columns(seasoned, regressed, horizon, future)
        explained = effect(columns, self.slopes, batch.lengths)
        flat = ahead.reshape(len(batch) * horizon, ahead.shape[2])
        explained_ahead = effect(flat, self.slopes, horizon).reshape(ahead.shape[:2])
        core = self.core_of(self.model, seasoned, regressed.y - explained)
        predicted, mean, sd, marginals = self.dynamics.given(future).project(core, horizon)
        jump = last_jump(self.shocks, self.transform, self.dynamics, batch)
        sd = self.widening.apply(sd, self.dynamics)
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
            sd=np.hypot(sd, sd[:, :1] * np.sqrt(jump.hidden)[:, None]),
            jump=jump,
            closed=closed,
        )

    def cleaned(self, batch: Batch) -> tuple[Batch, Batch, Floats]:
        """Return the batch with its own season; that transformed, cleaned and with its columns;
        and the shocks that were taken out."""
        batch = self.opened(batch)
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
