"""Counts and slow movers: the chance of a sale, times the sizes of recent ones."""

from dataclasses import dataclass, field
from typing import ClassVar, Literal

import numpy as np

from steadycast.arrays import Bools, Floats, Ints, run_means, run_sums, zeroed
from steadycast.core.batch import Batch
from steadycast.core.forecaster import Can
from steadycast.core.marginals import Marginals
from steadycast.core.soundness import check_array
from steadycast.kernels.fading import fading_means
from steadycast.models.dynamics import Dynamics, Part, Projection
from steadycast.models.model import Model
from steadycast.models.recent import (
    MEMORY,
    Drawn,
    ends_of_values,
    fading,
    latest_values,
    weighted_median,
)
from steadycast.models.stages.stops import Stopped, open_by_point, sales_by_point

_HALF_LIVES = np.array([2.0, 5.0, 12.0, 30.0])
_HALF_LIFE_PRIOR = np.array([0.01, 0.2, 0.52, 0.27])
_TRUST = 0.25  # in the likelihood, which is only a rough one
_LEAST_MEAN = 0.05  # of the window's, so that a sale after a long pause is not impossible
_HAZARD = 3e-4  # the chance in each period that a product is withdrawn
# A sale larger than any on record has the weight of this many values, at this many times the size.
_UNSEEN_WEIGHT, _UNSEEN_SIZE = 0.12, 1.5
_LASTING_SHARE = 0.15  # of a surprise; it ties the steps of a path together


@dataclass(frozen=True, kw_only=True)
class Demand(Dynamics):
    """How fast each window's past fades. The values themselves are read from the window."""

    stored_as: ClassVar = "intermittent"
    point: ClassVar = "mean"

    half_life: Floats
    closed: Bools | None = None  # (windows, points of the season): where nothing ever sold

    def project(self, batch: Batch, horizon: int) -> Projection:
        drawn: Marginals = Drawn(*_chances(self._opened(batch), self.half_life), horizon)
        if self.closed is not None:
            chance = self._open(batch, batch.lengths[:, None] + np.arange(horizon)).astype(float)
            drawn = Stopped(drawn, chance, np.zeros(len(batch)))
        sd = np.sqrt(self.sigma2)[:, None].repeat(horizon, axis=1)
        predicted = _smoothed(self._opened(batch), self.half_life) * self._open_rows(batch)
        return Projection(predicted, drawn.mean(), sd, drawn)

    def _open(self, batch: Batch, rows: Ints) -> Bools:
        """Tell which (windows, k) rows are in season."""
        if self.closed is None:
            return np.ones(rows.shape, dtype=bool)
        points = (rows + batch.starts[:, None]) % batch.season[:, None]
        return ~np.take_along_axis(self.closed, points, axis=1)

    def _open_rows(self, batch: Batch) -> Bools:
        rows = np.arange(batch.lengths.max())[None].repeat(len(batch), axis=0)
        return self._open(batch, rows)[rows < batch.lengths[:, None]]

    def _opened(self, batch: Batch) -> Batch:
        return batch.but(y=np.where(self._open_rows(batch), batch.y, np.nan))

    def psi(self, lags: int) -> Floats:
        psi = np.full((len(self.half_life), lags), _LASTING_SHARE)
        psi[:, :1] = 1.0
        return psi

    def coefficients(self) -> dict[str, Floats]:
        return {"half_life": self.half_life}

    def structure(self) -> list[str]:
        return ["Intermittent"] * len(self.half_life)

    def past(self, batch: Batch, predicted: Floats | None, origins: Ints, steps: int) -> Floats:
        values = latest_values(self._opened(batch), origins)
        medians = weighted_median(values, fading(values, self.half_life[:, None, None]))
        rows = origins[:, :, None] + np.arange(steps)
        in_season = self._open(batch, rows.reshape(len(batch), -1)).reshape(rows.shape)
        return medians[:, :, None] * in_season

    def parts(self, batch: Batch, horizon: int) -> dict[str, Part]:
        """The trend at each row is the mean that is expected of the next."""
        mean, level = (
            self.project(batch, horizon).mean,
            np.roll(_smoothed(batch, self.half_life), -1),
        )
        level[batch.offsets[1:] - 1] = mean[:, 0]
        return {"trend": Part(level, mean)}

    def check(self, columns: int) -> None:
        check_array("half_life", self.half_life, (len(self.failure),), 1, _HALF_LIVES[-1] + 1)


@dataclass(frozen=True, kw_only=True)
class Intermittent(Model):
    """Forecast counts and slow movers from their own latest values.

    Each step is drawn from those values, the newer ones more often, so quantiles of whole numbers
    are whole. A run of zeros that the earlier sales make unlikely counts as evidence that the
    product was withdrawn. Points of the season at which nothing ever sold are left out, and
    forecast as zero. The forecast is the mean. See `Model` for the shared settings.

    Notes
    -----
    The mean is that of exponential smoothing, which like the method of Teunter, Syntetos and Babai
    (2011) falls in every period without a sale. Its rate is chosen from the one-step errors.

    Examples
    --------
    >>> import steadycast as sc
    >>> forecast = sc.Intermittent().fit([0, 0, 2, 0, 0, 0, 1, 0, 0, 3, 0, 0]).forecast(1, level=80)
    >>> forecast.point.round(1), forecast.lo[80], forecast.hi[80]
    (array([0.6]), array([0.]), array([3.]))
    """

    name: ClassVar = "intermittent"
    can: ClassVar = Model.can & ~Can.SIMULATION
    every_cycle: ClassVar = False
    starts_at_once: ClassVar = True

    lower: float | Literal["auto"] | None = field(default="auto")

    def estimate(self, batch: Batch, like: Dynamics | None = None) -> Demand:
        sales, seen, places = sales_by_point(batch, batch.season, _since_first_sale(batch))
        closed = (open_by_point(sales, seen) == 0) & (batch.seasons[:, :1] % 1 == 0)
        opened = batch.but(y=np.where(closed.flat[places], np.nan, batch.y))
        recent = opened.latest(2 * MEMORY)
        surprises = np.column_stack([_surprise(recent, each) for each in _HALF_LIVES])
        belief = _HALF_LIFE_PRIOR * np.exp(_TRUST * (surprises.min(axis=1)[:, None] - surprises))
        belief /= belief.sum(axis=1, keepdims=True)
        half_life = np.exp((belief * np.log(_HALF_LIVES)).sum(axis=1))
        errors = recent.y - _smoothed(recent, half_life)
        return Demand(
            failure=np.full(len(batch), "", dtype=object),
            sigma2=zeroed(run_means(errors**2, recent.offsets)),
            loglik=np.full(len(batch), np.nan),
            n_used=batch.observed,
            n_params=np.ones_like(batch.observed),
            half_life=half_life,
            closed=closed if closed.any() else None,
        )


def _since_first_sale(batch: Batch) -> Bools:
    sales = np.cumsum(np.abs(batch.y) > 0)
    return (sales > batch.spread(np.append(0, sales)[batch.offsets[:-1]])) & ~np.isnan(batch.y)


def _surprise(batch: Batch, half_life: float) -> Floats:
    """Return -log L of each window's sizes, as exponential variables around the fading mean.

    That judges a mean by its ratio to the value, so that an early giant does not decide.
    """
    sizes = batch.with_values(np.abs(batch.y))
    least = _LEAST_MEAN * run_means(sizes.y, batch.offsets) + np.finfo(float).tiny
    means = _smoothed(sizes, np.full(len(batch), half_life)) + batch.spread(least)
    return run_sums(np.nan_to_num(np.log(means) + sizes.y / means), batch.offsets)


def _smoothed(batch: Batch, half_life: Floats) -> Floats:
    """Return, for each row, the fading mean of the rows before it; NaN for a window's first."""
    predicted = np.empty(len(batch.y))
    fading_means(batch.y, batch.offsets, 0.5 ** (1 / half_life), predicted)
    return predicted


def _chances(batch: Batch, half_life: Floats) -> tuple[Floats, Floats]:
    """Return the values that the next one may take, and their chances."""
    values = latest_values(batch, ends_of_values(batch))
    if batch.transactions:
        values = np.maximum(values, 0.0)  # A return is not demand.
    weights = fading(values, half_life[:, None])
    whole = run_sums(batch.y % 1 > 0, batch.offsets) == 0
    least = np.where(batch.observed > 1, np.fmin.reduceat(batch.y, batch.offsets[:-1]), 0.0)
    top = np.fmax.reduce(values, axis=1)
    # A return or a write-off among zeros says nothing about the size of a sale.
    least[(least < 0) & (batch.transactions | (values == 0).any(axis=1))] = 0.0
    # An old giant fades here too, if more slowly, or it would rule the mean for good.
    fades = 0.5 ** (np.arange(MEMORY) / (1.5 * half_life[:, None]))
    reach = np.fmax.reduce((values - least[:, None]) * fades, axis=1)
    quiet = np.fmax.reduceat(batch.y, batch.offsets[:-1]) - least
    unseen = least + _UNSEEN_SIZE * np.where(reach > 0, reach, quiet)
    unseen = np.where(whole, np.ceil(unseen), unseen)
    rare = _UNSEEN_WEIGHT * (weights**2).sum(axis=1)
    selling = 1 - _withdrawn(values)
    return (
        np.column_stack([values, unseen, np.where(selling < 1, 0.0, top)]),
        np.column_stack([weights * ((1 - rare) * selling)[:, None], rare * selling, 1 - selling]),
    )


def _withdrawn(values: Floats) -> Floats:
    """Return the chance that each product is no longer sold, given its latest run of zeros."""
    quiet = np.logical_and.accumulate(~(np.abs(values) > 0), axis=1)
    run, before = (quiet & (values == 0)).sum(axis=1), ~quiet & ~np.isnan(values)
    silent = ((before & (values == 0)).sum(axis=1) + 1) / (before.sum(axis=1) + 2)
    # It may have been withdrawn in any period of the run.
    odds = _HAZARD * (silent**-run - 1) / (1 - silent)
    return odds / (1 + odds)
