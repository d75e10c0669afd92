"""Random walks: the dynamics behind the simple baselines."""

import math
from dataclasses import dataclass
from typing import ClassVar, cast

import numpy as np

from steadycast.arrays import Bools, Floats, Ints, run_means, run_sums, zeroed
from steadycast.core.batch import Batch
from steadycast.core.forecaster import Can
from steadycast.core.limits import MAX_SEASON_LENGTH
from steadycast.core.soundness import check_array
from steadycast.kernels.walks import last_known
from steadycast.models.dynamics import Dynamics, Part, Projection
from steadycast.models.model import Model


def _walk(batch: Batch, lags: Ints, horizon: int) -> tuple[Floats, Floats]:
    """Return the last value at the same point of the cycle, and how many lags back it is.

    The first array is (2, rows); the second, for the steps ahead, is (2, windows, horizon).
    """
    past, future = np.empty((2, len(batch.y))), np.empty((2, len(batch), horizon))
    last_known(batch.y, batch.offsets, lags, np.empty(lags.max(), dtype=np.int64), past, future)
    return past, future


@dataclass(frozen=True, kw_only=True)
class WalkDynamics(Dynamics):
    """A random walk at some lag, with or without drift."""

    stored_as: ClassVar = "walk"

    lags: Ints
    drift: Floats  # NaN without one
    drift_variance: Floats  # of its estimate, in units of sigma2
    label: str

    def project(self, batch: Batch, horizon: int) -> Projection:
        (value, age), (last, steps) = _walk(batch, self.lags, horizon)
        drift = np.where(self.failure == "", zeroed(self.drift), np.nan)
        variance = self.sigma2[:, None] * steps * (1 + steps * self.drift_variance[:, None])
        mean = last + drift[:, None] * steps
        return Projection(value + batch.spread(drift) * age, mean, np.sqrt(variance))

    def psi(self, lags: int) -> Floats:
        return (np.arange(lags) % self.lags[:, None] == 0).astype(float)

    def coefficients(self) -> dict[str, Floats]:
        return {} if np.isnan(self.drift).all() else {"drift": self.drift}

    def standard_errors(self, batch: Batch) -> dict[str, Floats]:
        return dict.fromkeys(self.coefficients(), np.sqrt(self.sigma2 * self.drift_variance))

    def structure(self) -> list[str]:
        return [f"Seasonal naive[{lag}]" if lag > 1 else self.label for lag in self.lags.tolist()]

    def check(self, columns: int) -> None:
        check_array("lags", self.lags, (len(self.failure),), 1, MAX_SEASON_LENGTH)

    def parts(self, batch: Batch, horizon: int) -> dict[str, Part]:
        """The trend is the mean of the last cycle; the season is what that leaves."""
        predicted, mean = self.project(batch, horizon)[:2]
        known = np.where(np.isnan(batch.y), cast(Floats, predicted), batch.y)
        if self.lags.max() == 1:
            return {"trend": Part(known, mean)}
        seasonal: Bools = self.lags > 1
        cycle = self.project(batch, int(self.lags.max())).mean
        level = np.nanmean(cycle, axis=1, where=np.arange(cycle.shape[1]) < self.lags[:, None])
        trend = _trailing_mean(batch, known, self.lags)
        return {
            "trend": Part(trend, np.where(seasonal[:, None], level[:, None], mean)),
            "seasonal": Part(
                np.where(batch.spread(seasonal), known - trend, np.nan),
                np.where(seasonal[:, None], mean - level[:, None], np.nan),
            ),
        }


def _trailing_mean(batch: Batch, values: Floats, spans: Ints) -> Floats:
    """Average the last `spans` rows at each row; the first rows share the first full span."""
    centre = batch.spread(zeroed(run_means(values, batch.offsets)))
    totals = np.concatenate([[0.0], np.cumsum(zeroed(values - centre))])
    first, span = batch.spread(batch.offsets[:-1]), batch.spread(np.minimum(spans, batch.lengths))
    stop = np.maximum(np.arange(len(values)) + 1, first + span)
    return centre + (totals[stop] - totals[stop - span]) / span


def estimate_walk(batch: Batch, lags: Ints, drifts: bool, label: str) -> WalkDynamics:
    """Fit a random walk at `lags` to each window by maximum likelihood."""
    (value, age), _ = _walk(batch, lags, 0)
    change = batch.y - value
    known = ~np.isnan(change)
    change, age = np.where(known, change, 0.0), np.where(known, age, 1.0)
    n, span = run_sums(known, batch.offsets), run_sums(age * known, batch.offsets)
    with np.errstate(divide="ignore", invalid="ignore"):
        drift = run_sums(change, batch.offsets) / span if drifts else np.full(len(batch), np.nan)
        errors = (change - batch.spread(zeroed(drift)) * age) * known
        squares = run_sums(errors**2 / age, batch.offsets)
        loglik = -0.5 * (n * np.log(2 * np.pi * math.e * squares / n))
        loglik -= 0.5 * run_sums(np.log(age), batch.offsets)
        return WalkDynamics(
            failure=np.where(n > 0, "", "it is too short to show one change").astype(object),
            sigma2=squares / np.maximum(n - drifts, 1),
            loglik=np.where(np.isfinite(loglik), loglik, np.nan),
            n_used=n.astype(np.int64),
            n_params=np.full(len(batch), int(drifts)),
            lags=lags,
            drift=drift,
            drift_variance=drifts / np.maximum(span, 1),
            label=label,
        )


@dataclass(frozen=True, kw_only=True)
class Baseline(Model):
    """A model that looks at nothing but the series' own past."""

    can: ClassVar = Model.can | Can.BASELINE
    every_cycle: ClassVar = False
    regressors_by: ClassVar = "none"
