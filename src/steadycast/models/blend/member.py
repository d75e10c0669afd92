"""What a blend asks of a member: its forecast, and what it would have said at earlier origins."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from steadycast.arrays import Bools, Floats, Ints
from steadycast.core.batch import Batch
from steadycast.core.forecaster import Can
from steadycast.core.marginals import NODES
from steadycast.core.rows import Rows
from steadycast.models.fitted import Fitted
from steadycast.models.run import Run

# A member that must be run again for each origin gets only these, counted from the latest.
_FEW_ORIGINS = np.array([6, 12])


class Replay(NamedTuple):
    """The past forecasts to make: so many steps from each window's origins, the latest first."""

    origins: Ints  # (windows, origins): the rows of the window behind each
    steps: int

    @property
    def targets(self) -> Ints:
        """(windows, origins, steps) rows of each window."""
        return self.origins[:, :, None] + np.arange(self.steps)


@dataclass(frozen=True, kw_only=True)
class Member(Rows, ABC):
    """A fitted member. It works in the data's units, and is NaN where it has nothing to say."""

    # Whether it stands up to everyday shocks by itself, and so learns their risk.
    hardy: ClassVar[bool] = False
    # Whether it has no trend, and so suits the usual horizon only.
    local: ClassVar[bool] = False

    name: str
    ok: Bools

    @property
    def apart(self) -> bool:
        """Whether it takes the data as it is, since no stage can be put in front of it."""
        return False

    @abstractmethod
    def forecast(self, batch: Batch, horizon: int, future: Floats | None) -> Floats:
        """Return (windows, horizon, NODES) quantiles."""

    @abstractmethod
    def replayed(self, batch: Batch, replay: Replay) -> Floats:
        """Return (windows, origins, steps) medians at the present coefficients."""

    def structure(self) -> list[str]:
        return [self.name] * len(self.ok)

    def cannot_take(self, batch: Batch) -> Bools:
        return np.zeros(len(batch), dtype=bool)

    def check(self) -> None:
        """Raise `ValueError` if loaded arrays could take a kernel out of bounds."""
        return


@dataclass(frozen=True, kw_only=True)
class ModelMember(Member):
    """Any model as a member."""

    stored_as: ClassVar = "blend.model"

    fitted: Fitted

    @classmethod
    def of(cls, fitted: Fitted) -> ModelMember:
        return cls(name=fitted.forecaster.name, ok=fitted.ok, fitted=fitted)

    @property
    def apart(self) -> bool:
        return Can.VARIANTS not in self.fitted.model.can

    def forecast(self, batch: Batch, horizon: int, future: Floats | None) -> Floats:
        return self.fitted.forecast(batch, horizon, future).marginals.at(NODES)

    def replayed(self, batch: Batch, replay: Replay) -> Floats:
        if Can.SIMULATION in self.fitted.model.can:
            return linear_replay(self.fitted.run(batch), replay)
        past = np.full(replay.targets.shape, np.nan)
        for origin in _FEW_ORIGINS:
            rows = replay.targets[:, origin]
            future = batch.at(rows, batch.x)
            forecast = self.fitted.forecast(batch.head(rows[:, 0]), replay.steps, future)
            past[:, origin] = forecast.median
        return past

    def structure(self) -> list[str]:
        return self.fitted.structure()

    def cannot_take(self, batch: Batch) -> Bools:
        return self.ok & self.fitted.cannot_take(batch)

    def check(self) -> None:
        self.fitted.check()


def linear_replay(run: Run, replay: Replay) -> Floats:
    """Return a linear model's past forecasts, from its one-step errors."""
    batch, fitted, targets = run.batch, run.fitted, replay.targets
    values, innovations = (
        batch.at(targets, a) for a in (fitted.transform.forward(batch), run.residuals)
    )
    started = np.logical_or.accumulate(~np.isnan(innovations[:, ::-1, :1]), axis=1)[:, ::-1]
    past = without_innovations(values, innovations, fitted.dynamics.psi(replay.steps))
    return fitted.transform.inverse(np.where(started, past, np.nan))


def without_innovations(values: Floats, innovations: Floats, psi: Floats) -> Floats:
    """Return what a linear model forecast for (windows, origins, steps) values.

    Its error at any step is the innovations since the origin, summed with its psi weights, so the
    model need not be run again.
    """
    past, innovations, steps = values.copy(), np.nan_to_num(innovations), values.shape[2]
    for lag in range(steps):
        past[:, :, lag:] -= psi[:, lag, None, None] * innovations[:, :, : steps - lag]
    return past
