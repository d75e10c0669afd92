"""What every model family learns, and the few things it must be able to do with it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from steadycast.arrays import Floats, Ints
from steadycast.core.batch import Batch
from steadycast.core.distribution import Point
from steadycast.core.marginals import Marginals
from steadycast.core.rows import Rows
from steadycast.kernels.polynomials import undo_news


class Projection(NamedTuple):
    """Frozen dynamics run over a batch and on into the future."""

    # (rows,): one-step predictions, NaN while the model is starting up. None leaves them to `past`.
    predicted: Floats | None
    mean: Floats  # (windows, horizon)
    sd: Floats  # (windows, horizon); NaN for a model that has no intervals
    marginals: Marginals | None = None  # if the steps are not Gaussian


class Part(NamedTuple):
    """One additive component of a batch and of its forecasts; NaN for a window that lacks it."""

    history: Floats  # (rows,)
    future: Floats  # (windows, horizon)


@dataclass(frozen=True, kw_only=True)
class Dynamics(Rows, ABC):
    """A family's estimates for each window of a batch.

    They hold no data, so they apply to any batch with as many windows: the one they were
    learned from, or longer, shorter or later stretches of the same series.
    """

    point: ClassVar[Point] = "median"  # which centre is reported as the forecast

    failure: np.ndarray  # of str objects: why a window has no fit, or ""
    sigma2: Floats
    loglik: Floats  # NaN for a family without a likelihood
    n_used: Ints  # the observations in the likelihood
    n_params: Ints  # estimated coefficients, without the variance

    @staticmethod
    def blanks(batch: Batch, failure: Any = "", n_params: Ints | int = 0) -> dict[str, Any]:
        """Return the fields above for a family that has no likelihood."""
        unknown = np.full(len(batch), np.nan)
        return {
            "failure": np.full(len(batch), failure, dtype=object),
            "sigma2": unknown,
            "loglik": unknown,
            "n_used": batch.observed,
            "n_params": np.full(len(batch), n_params),
        }

    @property
    def n_lag_params(self) -> Ints:
        """The estimated AR and MA coefficients, which a test of the residuals must allow for."""
        return np.zeros_like(self.n_params)

    @abstractmethod
    def project(self, batch: Batch, horizon: int) -> Projection:
        """Filter each window and forecast from its end. Failed windows give NaN."""

    @abstractmethod
    def psi(self, lags: int) -> Floats:
        """Return (windows, lags): the response to a unit innovation at lags 0, 1, ..."""

    @abstractmethod
    def coefficients(self) -> dict[str, Floats]:
        """Return every coefficient that the family could choose, NaN where a window lacks it."""

    @abstractmethod
    def structure(self) -> list[str]:
        """Name each window's form, such as "ARIMA(0,1,1)(0,1,1)[12]" or "ETS(M,Ad,N)"."""

    def given(self, future: Floats | None) -> Self:
        """Return the dynamics that `project` with these future regressors, if they read any."""
        return self

    def past(
        self, batch: Batch, predicted: Floats | None, origins: Ints, steps: int
    ) -> Floats | None:
        """Return (windows, origins, steps) forecasts from earlier origins, if there is a short cut.

        `predicted` is that of `project`. This one holds for linear models.
        """
        psi = self.psi(steps)
        if predicted is None or np.isnan(psi).all():
            return None
        return linear_past(batch, predicted, psi, origins)

    def parts(self, batch: Batch, horizon: int) -> dict[str, Part] | None:
        """Split a batch and its forecasts into "trend", "seasonal" and "transitory", if it can.

        The parts sum to the forecast; what they leave of the history is irregular.
        """
        return None

    def check(self, columns: int) -> None:
        """Raise `ValueError` if loaded arrays could take a kernel out of bounds.

        `columns` is the width of the regression. Dynamics that call no kernel need no check.
        """
        return

    def calls(self, batch: Batch, horizon: int) -> Floats:
        """Return (windows, horizon): 1 for above the window's last value, -1 below, 0 no call.

        Only a family that forecasts no values has them.
        """
        raise NotImplementedError

    @property
    def carries(self) -> bool:
        """Whether `carry` changes anything."""
        return False

    def carry(self, batch: Batch) -> Floats:
        """Return the columns of `batch.x` as they act on the series, with any carry-over."""
        return batch.x

    def slopes(self) -> Floats:
        """Return (windows, columns) slopes if the family fits a regression; NaN where unused."""
        return np.empty((len(self.failure), 0))

    def standard_errors(self, batch: Batch) -> dict[str, Floats]:
        """Return those that the family has, by name, given the batch that it was fitted to."""
        return {}


def linear_past(batch: Batch, predicted: Floats, psi: Floats, origins: Ints) -> Floats:
    """Return what a linear model forecast from (windows, origins), for as many steps as `psi` has.

    Its error at any step is the innovations since the origin, summed with its psi weights, so the
    model need not be run again.
    """
    past = np.full((*origins.shape, psi.shape[1]), np.nan)
    undo_news(batch.y, predicted, batch.offsets, psi, np.array(origins, order="C"), past)
    return past
