"""The settings that the ARIMA families share."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from steadycast.arrays import Bools, Floats
from steadycast.core.batch import Batch
from steadycast.core.forecaster import Can
from steadycast.models.arima.dynamics import ArimaDynamics
from steadycast.models.arima.held import around_held
from steadycast.models.arima.screening import refit_thriftily
from steadycast.models.arima.search import Found, refit
from steadycast.models.dynamics import Dynamics
from steadycast.models.model import Model
from steadycast.settings import check_choice


@dataclass(frozen=True, kw_only=True)
class ArimaFamily(Model):
    """What `ARIMA`, `AutoARIMA` and `SteadyARIMA` share."""

    can: ClassVar = Model.can | Can.ORDERS
    regressors_by: ClassVar = "family"
    # Whether a long window gets the exact likelihood of all its rows, at whatever cost.
    exact: ClassVar[bool] = True

    regression: Literal["errors", "equation"] = "errors"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("regression", self.regression, ("errors", "equation"))

    def estimate(self, batch: Batch, like: Dynamics | None = None) -> ArimaDynamics:
        def fit(rest: Batch, columns: Bools) -> ArimaDynamics:
            if isinstance(like, ArimaDynamics):
                return self.refit(rest, like.keeping(columns)).dynamics
            return self.find(rest).dynamics

        if self.regression == "equation":  # There a slope means nothing without the AR part.
            return fit(batch, np.ones(batch.x.shape[1], dtype=bool))
        return around_held(batch, fit)

    def refit(self, batch: Batch, like: ArimaDynamics) -> Found:
        """Estimate the coefficients of these models again."""
        return (refit if self.exact else refit_thriftily)(batch, like).on_grounds(like.grounds)

    def effort(self, seasons: Floats) -> Floats | float:
        return super().effort(seasons) if self.exact else 1.0

    @abstractmethod
    def find(self, batch: Batch) -> Found:
        """Choose and fit a model for each window."""
