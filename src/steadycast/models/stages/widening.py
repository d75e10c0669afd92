"""The intervals stage: allow for what a model's own variance leaves out.

Textbook intervals take the model and its coefficients as known and its errors as steady. On real
series they cover 85% when they claim 95%.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from steadycast.arrays import Floats, among, run_means, run_rms, run_sums, zeroed
from steadycast.core.batch import Batch
from steadycast.core.rows import Rows
from steadycast.models.arima.differencing import SHORT_CYCLES
from steadycast.models.dynamics import Dynamics
from steadycast.models.stages.shocks import NONE, SHIFT, UNDECIDED, Shocks, often_repeats

if TYPE_CHECKING:
    from steadycast.models.run import FamilyRun

# These were chosen on M3, subject to 93% to 97% coverage on simulated Gaussian series.
_MEMORY, _SHORTEST_MEMORY = 0.25, 4  # how far back "recent" errors go: a share of the rows
_SEARCH_PARAMS = 3  # what choosing the model and estimating its variance cost, in coefficients
_SHOCK_MEMORY, _OLD_SHARE = 12, 0.25  # in rows; and the say of all shocks alike, however old
_LARGEST_SHOCK = 6.0  # standard deviations: a typing slip says no more about the next one's size
_MOST_RISK = 0.5
_EXACT = 0.02  # errors under this share of the changes
_SURGE, _SURGE_LAG = 3.5, 3  # times the usual change over so many rows, or over a short cycle
_LONGEST_SURGE = 10  # in such spans
_SURGE_DOUBT = 0.7  # the standard deviation of a new slope, as a share of it
_SHORT = 40  # the length at which doubt about the trend is twice that of its sampling error


@dataclass(frozen=True, kw_only=True)
class Widening(Rows):
    """variance = scale * the model's variance * (1 + drift * sum(psi)^2 / sum(psi^2))

    To that is added the square of `surge` times the step. Shocks widen only the tails.
    """

    stored_as: ClassVar = "stage.widening"

    scale: Floats
    drift: Floats  # the variance of a lasting bias in the innovations, relative to theirs
    least: Floats  # a standard deviation for windows that the model fits exactly, or 0
    surge: Floats  # the doubt about a slope that is new, per step
    pulse_rate: Floats  # the chance of a pulse at a step
    shift_rate: Floats
    shock_size: Floats  # on the transformed scale

    def risk(self, horizon: int) -> tuple[Floats, Floats]:
        """Return the (windows, horizon) chances that a new shock is felt, and each one's size."""
        unshifted = (1 - self.shift_rate[:, None]) ** np.arange(1, horizon + 1)
        chance = 1 - (1 - self.pulse_rate[:, None]) * unshifted
        return np.minimum(chance, _MOST_RISK), self.shock_size

    def apply(self, sd: Floats, dynamics: Dynamics) -> Floats:
        if not sd.size or not self.drift.any():
            return sd
        psi = dynamics.psi(sd.shape[1])
        piling = np.cumsum(psi, axis=1) ** 2 / np.cumsum(psi**2, axis=1)
        widened = sd * np.sqrt(self.scale[:, None] * (1 + self.drift[:, None] * piling))
        widened = np.maximum(widened, self.least[:, None])
        return np.hypot(widened, self.surge[:, None] * np.arange(1, sd.shape[1] + 1))


def no_widening(windows: int) -> Widening:
    drift, least, surge, pulses, shifts, size = np.zeros((6, windows))
    return Widening(
        scale=np.ones(windows),
        drift=drift,
        least=least,
        surge=surge,
        pulse_rate=pulses,
        shift_rate=shifts,
        shock_size=size,
    )


def learn_widening(run: FamilyRun) -> Widening:
    """Learn each window's widening from the errors that its fit made within it.

    The variance grows with recent errors above the average, with the level shifts that were fitted
    around (at most twofold), and with the coefficients estimated per row.
    """
    batch, fitted, known = run.batch, run.fitted, ~np.isnan(run.residuals)
    squares, k = zeroed(run.residuals**2), fitted.n_params
    n = np.maximum(run_sums(known, batch.offsets), 1)
    total = run_sums(squares, batch.offsets)
    total[total == 0] = np.inf  # An exact fit has nothing to widen.

    weights = known * np.exp(-batch.ages / batch.spread(np.maximum(_MEMORY * n, _SHORTEST_MEMORY)))
    recent = run_sums(weights * squares, batch.offsets) * n / total
    recent /= np.maximum(run_sums(weights, batch.offsets), np.finfo(float).tiny)
    shifts = fitted.shocks.shifts.sizes**2
    scale = np.maximum(recent, 1)
    scale *= 1 + np.minimum(sum(shifts.T, np.zeros(len(batch))) / total, 1)
    scale *= 1 + (_SEARCH_PARAMS + 2 * k) / n
    sd = np.sqrt(zeroed(fitted.dynamics.sigma2))
    return Widening(
        scale=np.where(batch.observed > 1, scale, 1.0),  # A first value's spread is a mere guess.
        drift=np.where(batch.observed > 1, (1 + k / 2) * (1 + _SHORT / n) / n, 0.0),
        least=_least(run),
        surge=_surge(run.core),
        **_shock_risk(fitted.shocks, batch, sd),
    )


def _least(run: FamilyRun) -> Floats:
    """Return a spread for the windows that are fitted exactly by luck, from their changes.

    A price is constant but for its shocks, and two rare sales may be a season apart.
    """
    by_luck = often_repeats(run.batch, run.batch.y) | run.fitted.shocks.kinds.any(axis=1)
    if not by_luck.any():
        return np.zeros(len(by_luck))
    batch, values = run.batch, run.fitted.transform.forward(run.batch)
    shocks = run.fitted.shocks  # A lone keying error says nothing about the next change.
    values = values - shocks.only(shocks.lengths == 1).pulses.effect(batch)
    changes = zeroed(run_rms(values - batch.earlier(values, 1), batch.offsets))
    changes = np.fmin(changes, run_rms(run.core.y, batch.offsets))
    exact = zeroed(run.fitted.dynamics.sigma2) < (_EXACT * changes) ** 2
    return np.where(by_luck & exact, changes / 2, 0.0)


def _surge(core: Batch) -> Floats:
    """Return the doubt about each window's latest slope, if that is unlike those well before it.

    A take-off may stop or double, and the errors made before it say nothing of that.
    """
    lags = np.where(among(core.season, SHORT_CYCLES), core.season, _SURGE_LAG)
    changes = core.y - core.earlier(core.y, core.spread(lags))
    age = core.ages
    latest = run_means(np.where(2 * age < core.spread(lags), changes, np.nan), core.offsets)
    since = core.spread(np.minimum(core.lengths // 2, _LONGEST_SURGE * lags))
    early = run_rms(np.where((age >= since) & (age < 5 * since), changes, np.nan), core.offsets)
    new = (np.abs(latest) > _SURGE * early) & (early > 0)
    return np.where(new, _SURGE_DOUBT * np.abs(latest) / lags, 0.0)


def _shock_risk(shocks: Shocks, batch: Batch, sd: Floats) -> dict[str, Floats]:
    """Return how often shocks come and how large they are, going by the recent ones most."""
    if not shocks.kinds.any():
        return {name: np.zeros(len(batch)) for name in ("pulse_rate", "shift_rate", "shock_size")}
    age, n = batch.stops[:, None] - 1 - shocks.positions, np.maximum(batch.lengths, 1)[:, None]
    fading = np.exp(-1 / _SHOCK_MEMORY)
    lately = fading ** np.maximum(age, 0) * (1 - fading) / (1 - fading**n)
    weights = (1 - _OLD_SHARE) * lately + _OLD_SHARE / n
    weights[(shocks.kinds == NONE) | (shocks.kinds == UNDECIDED)] = 0.0
    sizes = np.minimum(np.abs(shocks.sizes), _LARGEST_SHOCK * sd[:, None])

    def total(values: Floats) -> Floats:
        # In order, so that the padding for other windows' events cannot change the rounding.
        return np.cumsum(values, axis=1)[:, -1]

    shifted = shocks.kinds == SHIFT
    return {
        "pulse_rate": total(np.where(shifted, 0.0, weights)),
        "shift_rate": total(np.where(shifted, weights, 0.0)),
        "shock_size": total(weights * sizes) / np.maximum(total(weights), np.finfo(float).tiny),
    }
