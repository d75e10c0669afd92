"""A model fitted to a batch of windows: what a family and a blend have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from steadycast.arrays import Bools, Floats, Ints
from steadycast.core.batch import Batch
from steadycast.core.distribution import Distribution
from steadycast.core.limits import MAX_SPAN
from steadycast.core.rows import Rows
from steadycast.core.soundness import check_array, check_seasons
from steadycast.models.recipe import Recipe
from steadycast.models.run import Run
from steadycast.models.stages.bounds import Bounds
from steadycast.models.stages.closures import Closures
from steadycast.models.stages.design import Design
from steadycast.models.stages.shocks import KIND_NAMES, Shocks
from steadycast.models.stages.transforms import Transform

if TYPE_CHECKING:
    from steadycast.models.family_fit import FamilyFit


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
