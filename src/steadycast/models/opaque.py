"""Dynamics that have no likelihood, and those that say only whether a series will rise."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from steadycast.arrays import Floats
from steadycast.core.batch import Batch
from steadycast.errors import InputError
from steadycast.models.dynamics import Dynamics, Projection


@dataclass(frozen=True, kw_only=True)
class Opaque(Dynamics):
    """Dynamics without a likelihood, coefficients or a response to an innovation."""

    label: str

    def psi(self, lags: int) -> Floats:
        return np.full((len(self.failure), lags), np.nan)

    def coefficients(self) -> dict[str, Floats]:
        return {}

    def structure(self) -> list[str]:
        return [self.label] * len(self.failure)


@dataclass(frozen=True, kw_only=True)
class Calls(Opaque):
    """Dynamics that call a direction and have no forecast to give."""

    @abstractmethod
    def calls(self, batch: Batch, horizon: int) -> Floats:
        """Return (windows, horizon): 1 for above the window's last value, -1 below, 0 no call."""

    def project(self, batch: Batch, horizon: int) -> Projection:
        raise InputError(
            f"{self.label} calls only up or down and forecasts no values; score it with backtest, "
            "or choose another model."
        )
