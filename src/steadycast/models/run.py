"""A fit applied to data: all that a check may ask of a family and of a blend alike."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from steadycast.arrays import Floats, Ints
from steadycast.core.batch import Batch
from steadycast.core.distribution import Distribution

if TYPE_CHECKING:
    from steadycast.models.family_run import FamilyRun
    from steadycast.models.fitted import Fitted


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
