"""Calls of up or down that follow another column."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from steadycast.arrays import Floats
from steadycast.core.batch import Batch
from steadycast.core.forecaster import Can
from steadycast.models.dynamics import Dynamics
from steadycast.models.model import Model
from steadycast.models.opaque import Calls, Opaque
from steadycast.settings import check_column


@dataclass(frozen=True, kw_only=True)
class LastChange(Calls):
    stored_as: ClassVar = "signal"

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

    can: ClassVar = Can.FREEZING | Can.SPEED
    every_cycle: ClassVar = False
    regressors_by: ClassVar = "features"

    column: str

    def __post_init__(self) -> None:
        super().__post_init__()
        check_column("column", self.column)

    @property
    def name(self) -> str:  # type: ignore[override]
        return f"signal:{self.column}"

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column, *super().columns)

    def estimate(self, batch: Batch, like: Dynamics | None = None) -> LastChange:
        return LastChange(**Opaque.blanks(batch), label=self.name, column=self.column)
