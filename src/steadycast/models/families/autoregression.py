"""For data within the day: an autoregression that reaches back a whole week."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from steadycast.arrays import Bools, Floats, Ints, run_means, zeroed
from steadycast.core.batch import Batch
from steadycast.core.forecaster import Can
from steadycast.core.limits import MAX_SEASON_LENGTH
from steadycast.core.marginals import Mapped, Normal
from steadycast.core.soundness import check_array
from steadycast.core.time.days import DAYS_IN_WEEK
from steadycast.kernels.burg import burg
from steadycast.kernels.polynomials import divide
from steadycast.models.arima.polynomials import expand, multiply, used_width
from steadycast.models.dynamics import Dynamics, Projection, linear_past
from steadycast.models.model import Model
from steadycast.models.stages.gaps import without_gaps
from steadycast.models.stages.transforms import Transform, square_roots

_ROWS, _MOST_ORDER, _ROWS_PER_LAG = 2_000, 340, 4
_SD_PER_MEAN_ERROR = 1.35  # 1.25 for Gaussian errors out of sample


@dataclass(frozen=True, kw_only=True)
class BurgDynamics(Dynamics):
    stored_as: ClassVar = "autoregression"

    day: Ints  # in rows
    transform: Transform
    polynomials: Floats  # (windows, 1 + order): 1 - ar1 B - ...

    def project(self, batch: Batch, horizon: int) -> Projection:
        if not horizon:
            return Projection(None, *np.empty((2, len(batch), 0)))
        seen, centre, innovations = self._filtered(batch)
        longer, past = seen.extended(np.empty((len(seen), horizon, 0)))
        values = np.zeros(len(past))
        values[past] = innovations
        divide(values, longer.offsets, self.polynomials)
        centres = values[~past].reshape(len(seen), horizon) + centre[:, None]
        usual, recent = (
            run_means(np.where(rows, np.abs(innovations), np.nan), seen.offsets)
            for rows in (self._started(seen), seen.ages < seen.spread(DAYS_IN_WEEK * self.day))
        )
        piled = np.sqrt(np.cumsum(self.psi(horizon) ** 2, axis=1))
        normal = Normal(centres, _SD_PER_MEAN_ERROR * (usual + recent)[:, None] / 2 * piled)
        inverse = self.transform.inverse
        return Projection(None, inverse(centres), normal.sd * np.nan, Mapped(normal, inverse))

    def past(self, batch: Batch, predicted: Floats | None, origins: Ints, steps: int) -> Floats:
        seen, centre, innovations = self._filtered(batch)
        predicted = np.where(self._started(seen), seen.y - innovations, np.nan)
        origins = origins - (batch.lengths - seen.lengths)[:, None]
        found = linear_past(seen, predicted, self.psi(steps), origins)
        return self.transform.inverse(found + centre[:, None, None])

    def _filtered(self, batch: Batch) -> tuple[Batch, Floats, Floats]:
        """Return what `_centred` does, and the innovations."""
        seen, centre = _centred(batch, self.day, self.transform)
        rows = np.broadcast_to(np.arange(seen.lengths.max()), (len(seen), seen.lengths.max()))
        filtered = multiply(zeroed(seen.at(rows, seen.y)), self.polynomials)
        innovations = filtered[:, : rows.shape[1]][rows < seen.lengths[:, None]]
        return seen, np.where(self.failure == "", centre, np.nan), innovations

    def _started(self, seen: Batch) -> Bools:
        return seen.places >= seen.spread(used_width(self.polynomials))

    def psi(self, lags: int) -> Floats:
        return expand(np.ones((len(self.failure), 1)), self.polynomials, lags)

    def coefficients(self) -> dict[str, Floats]:
        return {}

    def structure(self) -> list[str]:
        return [f"AR({order})" for order in used_width(self.polynomials) - 1]

    def check(self, columns: int) -> None:
        width = min(max(self.polynomials.shape[-1], 1), 1 + _MOST_ORDER)
        check_array("polynomials", self.polynomials, (len(self.failure), width))
        check_array("day", self.day, self.failure.shape, 1, MAX_SEASON_LENGTH)


@dataclass(frozen=True, kw_only=True)
class Autoregression(Model):
    """An autoregression over seven cycles of the shortest season, by Burg's method."""

    name: ClassVar = "autoregression"
    can: ClassVar = Model.can & ~(Can.SIMULATION | Can.COEFFICIENTS | Can.PARTS)
    nests_cycles: ClassVar = True

    def estimate(self, batch: Batch, like: Dynamics | None = None) -> BurgDynamics:
        day, transform = batch.season, square_roots(batch)
        seen, _ = _centred(batch, day, transform)
        orders = np.minimum(
            np.minimum(DAYS_IN_WEEK * day + 2, _MOST_ORDER), seen.observed // _ROWS_PER_LAG
        )
        orders *= (orders > day) & (batch.observed > 0)
        polynomials = np.zeros((len(batch), 1 + _MOST_ORDER))
        burg(seen.y, seen.offsets, orders, np.empty((2, seen.lengths.max())), polynomials)
        return BurgDynamics(
            **Dynamics.blanks(batch, np.where(orders, "", "it has too few cycles"), orders),
            day=day,
            transform=transform,
            polynomials=polynomials[:, : 1 + orders.max()].copy(),
        )


def _centred(batch: Batch, day: Ints, transform: Transform) -> tuple[Batch, Floats]:
    """Return the latest rows without gaps, less the mean of two weeks; and that mean."""
    seen = batch.latest(_ROWS)
    seen = seen.but(y=transform.forward(seen), seasons=day[:, None].astype(float))
    seen = without_gaps(seen)
    lately = seen.latest(2 * DAYS_IN_WEEK * day)
    centre = run_means(lately.y, lately.offsets)
    return seen.with_values(seen.y - seen.spread(centre)), centre
