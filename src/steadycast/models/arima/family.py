"""The settings that the ARIMA families share."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal

from steadycast.core.batch import Batch
from steadycast.models.arima.dynamics import ArimaDynamics
from steadycast.models.arima.search import Found, refit
from steadycast.models.dynamics import Dynamics
from steadycast.models.model import Model
from steadycast.settings import check_choice


@dataclass(frozen=True, kw_only=True)
class ArimaFamily(Model):
    """What `ARIMA`, `AutoARIMA` and `SteadyARIMA` share."""

    regressors_by: ClassVar = "family"

    regression: Literal["errors", "equation"] = "errors"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("regression", self.regression, ("errors", "equation"))

    def estimate(self, batch: Batch, like: Dynamics | None = None) -> ArimaDynamics:
        if isinstance(like, ArimaDynamics):
            return refit(batch, like).dynamics
        return self.find(batch).dynamics

    @abstractmethod
    def find(self, batch: Batch) -> Found:
        """Choose and fit a model for each window."""
