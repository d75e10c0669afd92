"""Baselines that say only whether a series will rise or fall."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from steadycast.arrays import Floats, scramble
from steadycast.errors import InputError
from steadycast.models.baselines import Baseline
from steadycast.models.batch import Batch
from steadycast.models.dynamics import Dynamics, Projection
from steadycast.models.model import Model
from steadycast.settings import check_count


@dataclass(frozen=True, kw_only=True)
class Opaque(Dynamics):
    """Dynamics without a likelihood, coefficients or a response to an innovation."""

    label: str

    @staticmethod
    def blanks(batch: Batch) -> dict[str, Any]:
        """Return the fields of `Dynamics` that have nothing to hold."""
        unknown = np.full(len(batch), np.nan)
        return {
            "failure": np.full(len(batch), "", dtype=object),
            "sigma2": unknown,
            "loglik": unknown,
            "n_used": batch.observed,
            "n_params": np.zeros_like(batch.observed),
        }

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


@dataclass(frozen=True, kw_only=True)
class Tosses(Calls):
    seed: int

    def calls(self, batch: Batch, horizon: int) -> Floats:
        # A toss is a hash of where the window ends and on what value, because a generator's
        # stream would tie it to the other windows of the batch.
        last = np.nan_to_num(batch.y[batch.offsets[1:] - 1]).view(np.uint64)
        state = scramble(np.full(len(batch), self.seed, dtype=np.uint64))
        state = scramble(scramble(state + batch.stops.astype(np.uint64)) ^ last)
        bits = scramble(state[:, None] + np.arange(horizon, dtype=np.uint64))
        return np.where(bits >> np.uint64(63), 1.0, -1.0)


@dataclass(frozen=True, kw_only=True)
class LastChange(Calls):
    column: str

    def calls(self, batch: Batch, horizon: int) -> Floats:
        signal = batch.column(self.column)
        known = np.flatnonzero(~np.isnan(signal))
        bounds = np.searchsorted(known, batch.offsets)
        has_change = np.diff(bounds) >= 2
        ends, calls = bounds[1:][has_change], np.zeros((len(batch), horizon))
        calls[has_change] = np.sign(signal[known[ends - 1]] - signal[known[ends - 2]])[:, None]
        return calls


@dataclass(frozen=True)
class Coin(Baseline):
    """Call up or down at random, to show what luck alone scores in a backtest.

    The same seed and series always give the same calls.

    Examples
    --------
    >>> import numpy as np, steadycast as sc
    >>> y = np.random.default_rng(0).normal(size=2000).cumsum()
    >>> round(sc.backtest(y, models=[sc.Coin()], window=10).scores["direction"][0], 1)
    0.5
    """

    name: ClassVar = "coin"

    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("seed", self.seed, 0, 2**64 - 1)

    def estimate(self, batch: Batch, like: Dynamics | None = None) -> Tosses:
        return Tosses(**Opaque.blanks(batch), label=self.name, seed=int(self.seed))


@dataclass(frozen=True)
class Signal(Model):
    """Call the direction of another column's last known change, for every step ahead.

    A window in which that change is zero or unknown gets no call. The column need not be named as
    a regressor, and naming it here does not make it one for other models.

    Examples
    --------
    >>> import numpy as np, polars as pl, steadycast as sc
    >>> tweets = np.random.default_rng(0).normal(size=101).cumsum()
    >>> frame = pl.DataFrame({"ds": range(100), "y": tweets[:-1], "tweets": tweets[1:]})
    >>> sc.backtest(frame, models=[sc.Signal("tweets")]).scores["direction"][0]
    1.0
    """

    every_cycle: ClassVar = False
    regressors_by: ClassVar = "features"

    column: str

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.column, str) or not self.column:
            raise InputError(f"column is {self.column!r}; give the name of the signal's column.")

    @property
    def name(self) -> str:  # type: ignore[override]
        return f"signal:{self.column}"

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column, *super().columns)

    def estimate(self, batch: Batch, like: Dynamics | None = None) -> LastChange:
        return LastChange(**Opaque.blanks(batch), label=self.name, column=self.column)
