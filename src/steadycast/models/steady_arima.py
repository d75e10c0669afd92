"""The default model."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from steadycast.models.auto_arima import AutoARIMA


@dataclass(frozen=True, kw_only=True)
class SteadyARIMA(AutoARIMA):
    """A robust automatic ARIMA that prefers small models."""

    name: ClassVar = "steady-arima"
    every_cycle: ClassVar = True
    longest_season: ClassVar = 24
    calibrated: ClassVar = True

    robust: bool = True
    transform: Literal["log", "boxcox", "auto"] | None = "auto"
    ic: Literal["aicc", "aic", "bic"] = "bic"
