"""The settings that every model takes."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from steadycast.models.batch import Batch
from steadycast.models.dynamics import Dynamics


@dataclass(frozen=True, kw_only=True)
class Model(ABC):
    """Frozen settings of a model."""

    name: ClassVar[str]  # as on the command line

    season_length: float | tuple[float, ...] | str | None = None
    transform: str | None = None
    robust: bool = False
    lower: float | None = None
    upper: float | None = None

    def __post_init__(self) -> None:
        return

    @abstractmethod
    def estimate(self, batch: Batch, like: Dynamics | None = None) -> Dynamics:
        """Learn the dynamics of each window; with `like`, keep its structure."""
