"""Very fast automatic ARIMA forecasting that checks itself.

Names are imported on first use, so that each job loads only what it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from steadycast.checks.asymmetry.check import asymmetry as asymmetry
    from steadycast.checks.backtest.check import backtest as backtest
    from steadycast.checks.complexity.check import complexity as complexity
    from steadycast.checks.implied import implied_parameters as implied_parameters
    from steadycast.checks.stability.check import stability as stability
    from steadycast.checks.stress.check import stress as stress
    from steadycast.data.reader import read as read
    from steadycast.errors import InputError as InputError
    from steadycast.errors import LeftOutWarning as LeftOutWarning
    from steadycast.errors import SeriesWarning as SeriesWarning
    from steadycast.explanation.explain import explain as explain
    from steadycast.forecasting.fits import Fits as Fits
    from steadycast.forecasting.jobs import fit as fit
    from steadycast.forecasting.jobs import forecast as forecast
    from steadycast.forecasting.storage import load as load
    from steadycast.models.arima import ARIMA as ARIMA
    from steadycast.models.auto_arima import AutoARIMA as AutoARIMA
    from steadycast.models.baselines import Drift as Drift
    from steadycast.models.baselines import Naive as Naive
    from steadycast.models.baselines import SeasonalNaive as SeasonalNaive
    from steadycast.models.blend import Blend as Blend
    from steadycast.models.direction import Coin as Coin
    from steadycast.models.direction import Signal as Signal
    from steadycast.models.ets import AutoETS as AutoETS
    from steadycast.models.learner import Learner as Learner
    from steadycast.models.steady_arima import SteadyARIMA as SteadyARIMA
    from steadycast.models.terms import Event as Event
    from steadycast.models.terms import Fourier as Fourier
    from steadycast.models.terms import Hinge as Hinge
    from steadycast.models.terms import Lag as Lag
    from steadycast.models.terms import RadialBasis as RadialBasis
    from steadycast.models.terms import Trend as Trend
    from steadycast.models.theta import Theta as Theta
    from steadycast.report.audit import audit as audit

__version__ = "0.1.0"

_EXPORTS = {
    "checks.asymmetry.check": ["asymmetry"],
    "checks.backtest.check": ["backtest"],
    "checks.complexity.check": ["complexity"],
    "checks.implied": ["implied_parameters"],
    "checks.stability.check": ["stability"],
    "checks.stress.check": ["stress"],
    "data.reader": ["read"],
    "errors": ["InputError", "LeftOutWarning", "SeriesWarning"],
    "explanation.explain": ["explain"],
    "forecasting.fits": ["Fits"],
    "forecasting.jobs": ["fit", "forecast"],
    "forecasting.storage": ["load"],
    "models.arima": ["ARIMA"],
    "models.auto_arima": ["AutoARIMA"],
    "models.baselines": ["Drift", "Naive", "SeasonalNaive"],
    "models.blend": ["Blend"],
    "models.direction": ["Coin", "Signal"],
    "models.ets": ["AutoETS"],
    "models.learner": ["Learner"],
    "models.steady_arima": ["SteadyARIMA"],
    "models.terms": ["Event", "Fourier", "Hinge", "Lag", "RadialBasis", "Trend"],
    "models.theta": ["Theta"],
    "report.audit": ["audit"],
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'steadycast' has no attribute {name!r}")
    return getattr(import_module(f"steadycast.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
