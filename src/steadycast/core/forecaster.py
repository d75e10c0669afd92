"""All that a check may ask of a forecaster: windows in, distributions out."""

from __future__ import annotations

from enum import Flag, auto
from typing import Any, Protocol, Self

import numpy as np

from steadycast.arrays import Bools, Floats, Ints
from steadycast.core.batch import Batch
from steadycast.core.distribution import Distribution


class Can(Flag):
    """What a forecaster declares. A check uses what is there, and says what it skipped."""

    VALUES = auto()  # It forecasts values. Without this, it only calls up or down.
    INTERVALS = auto()  # Its forecasts have a spread.
    COEFFICIENTS = auto()  # Its fits name and count what they estimated.
    RESIDUALS = auto()  # Its fits predict each row of a window from the rows before.
    PARTS = auto()  # Its forecasts split into components.
    SIMULATION = auto()  # Series can be drawn from its fits.
    FREEZING = auto()  # A fit can forecast from other rows than those it was learned from.
    VARIANTS = auto()  # It can be fitted on another scale, with terms, or around shocks.
    SPEED = auto()  # Hundreds of refits cost next to nothing.
    SEARCH = auto()  # It chooses its own structure from the data.
    ORDERS = auto()  # Its structure is a set of orders, which suits any stretch of a series.
    BASELINE = auto()  # It is a simple rule that other forecasters have to beat.


class Learned(Protocol):
    """A forecaster fitted to each window of a batch."""

    @property
    def failure(self) -> np.ndarray:
        """Why each window has no fit, or ""."""

    @property
    def ok(self) -> Bools: ...

    def take(self, windows: Ints) -> Self: ...

    def forecast(self, batch: Batch, horizon: int, future: Floats | None = None) -> Distribution:
        """Forecast from each window's end. `future` is (windows, horizon, batch.names)."""


class Forecaster(Protocol):
    """Settings that can be fitted to windows."""

    @property
    def name(self) -> str: ...

    @property
    def can(self) -> Can: ...

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns of the data that it reads even if they are not named regressors."""

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader should know of the forecasts that it has made."""

    def learn(self, batch: Batch) -> Any:
        """Fit each window on its own rows alone, and return a `Learned`."""

    def effort(self, seasons: Floats) -> Floats | float:
        """Return the cost of a row beside a plain series', given each window's longest season."""
