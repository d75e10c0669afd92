"""Earlier values of a regressor."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from steadycast.arrays import Floats
from steadycast.core.batch import Batch
from steadycast.core.limits import MAX_HORIZON, MAX_REGRESSORS
from steadycast.models.terms.term import OfColumn
from steadycast.settings import check_count


@dataclass(frozen=True)
class Lag(OfColumn):
    """A column's value some periods earlier. That many steps ahead need no future values.

    Parameters
    ----------
    column : str
    lag : int or sequence of int
        Each lag gets a coefficient, and together they are explained as one regressor.

    Examples
    --------
    >>> import steadycast as sc
    >>> sc.Lag("price", [1, 2]).label
    'price_lag1,2'
    """

    stored_as: ClassVar = "term.lag"
    spec: ClassVar = "lag:COLUMN:STEPS[,STEPS...]"

    lag: int | Sequence[int] = 1

    def __post_init__(self) -> None:
        lags = self.lag if isinstance(self.lag, list | tuple | range | np.ndarray) else [self.lag]
        check_count("The number of lags", len(lags), 1, MAX_REGRESSORS)
        for lag in lags:
            check_count("lag", lag, 0, MAX_HORIZON)
        distinct = tuple(np.unique(lags).tolist())
        object.__setattr__(self, "lag", distinct if len(distinct) > 1 else distinct[0])

    @classmethod
    def from_text(cls, text: str) -> Self:
        column, steps = text.rsplit(":", 1)
        return cls(column, [int(step) for step in steps.split(",")])

    @property
    def lags(self) -> Sequence[int]:
        return [self.lag] if isinstance(self.lag, int) else self.lag

    @property
    def label(self) -> str:
        return f"{self.column}_lag{','.join(map(str, self.lags))}"

    @property
    def reach(self) -> int:
        return max(self.lags)

    def steps_needed(self, horizon: int) -> int:
        return max(horizon - min(self.lags), 0)

    def names(self, settings: Floats) -> list[str]:
        return [f"{self.column}_lag{lag}" for lag in self.lags]

    def build(self, batch: Batch, settings: Floats, width: int) -> Floats:
        return np.column_stack([self.delayed(batch, lag) for lag in self.lags])
