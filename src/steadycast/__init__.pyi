# The public names.

from .checks.asymmetry.check import asymmetry as asymmetry
from .checks.backtest.check import backtest as backtest
from .checks.complexity.check import complexity as complexity
from .checks.effect.check import effect as effect
from .checks.evaluate.check import evaluate as evaluate
from .checks.implied import implied_parameters as implied_parameters
from .checks.stability.check import stability as stability
from .checks.stress.check import stress as stress
from .errors import InputError as InputError
from .errors import LeftOutWarning as LeftOutWarning
from .errors import SeriesWarning as SeriesWarning
from .explanation.explain import explain as explain
from .forecasting.changes import changes as changes
from .forecasting.fits import Fits as Fits
from .forecasting.jobs import fit as fit
from .forecasting.jobs import forecast as forecast
from .forecasting.storage.file import load as load
from .io.reader import read as read
from .models.families.arima import ARIMA as ARIMA
from .models.families.auto_arima import AutoARIMA as AutoARIMA
from .models.families.auto_ets import AutoETS as AutoETS
from .models.families.blend import Blend as Blend
from .models.families.coin import Coin as Coin
from .models.families.drift import Drift as Drift
from .models.families.intermittent import Intermittent as Intermittent
from .models.families.naive import Naive as Naive
from .models.families.seasonal_naive import SeasonalNaive as SeasonalNaive
from .models.families.signal import Signal as Signal
from .models.families.steady_arima import SteadyARIMA as SteadyARIMA
from .models.families.theta import Theta as Theta
from .models.learner import Learner as Learner
from .models.outside.chronos import Chronos as Chronos
from .models.outside.custom import Custom as Custom
from .models.terms import Event as Event
from .models.terms import Fourier as Fourier
from .models.terms import Hinge as Hinge
from .models.terms import Lag as Lag
from .models.terms import RadialBasis as RadialBasis
from .models.terms import Trend as Trend
from .models.terms.holidays import Holidays as Holidays
from .report.audit import audit as audit

__version__: str
__all__: list[str]
