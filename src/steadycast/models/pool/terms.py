"""What each row adds to the pool. Nothing in a row's terms depends on a later row."""

from functools import cached_property

import numpy as np

from steadycast.arrays import ROUNDING, Bools, Floats, Ints, groups_of, offsets_of, zeroed
from steadycast.core.batch import Batch
from steadycast.models.pool.means import deviations, running_sums

DECAY = 0.85  # of the level that a deviation is measured from
SHIFT = 0.1  # Logs are of the value plus this share of the mean, and more for a slow mover.
_FARTHEST = 3.0  # deviation in logs
# A series' weight is one over its variance, which starts from the first and stays over the second.
_FIRST_VARIANCE, _LEAST_VARIANCE = 0.1, 0.003
_INDEX_VARIANCE = 0.04  # the same in the index, which a calm series must not take over
_MATURITY = 3  # the power of the share of its level's weights that a series has filled


def regressors_of(batch: Batch, x: Floats | None = None) -> Floats:
    """Return the user's own regressors among the last axis of `x`, moved to the first."""
    named = [batch.names.index(name) for name in batch.regressors]
    return np.moveaxis(batch.x if x is None else x, -1, 0)[named]


def states_of(x: Floats) -> Bools:
    """Mark where each regressor is 0, then where each is 1."""
    return np.concatenate([x == 0, x == 1])


def short_cycle(seasons: Floats) -> Ints:
    """Return the cycle inside a longer one, such as the week of daily data, or 1."""
    nested = seasons.max(axis=1) > seasons[:, 0]
    return np.where(nested, np.rint(seasons[:, 0]).clip(1), 1).astype(np.int64)


def _tamed(deviations: Floats) -> Floats:
    return zeroed(deviations).clip(-_FARTHEST, _FARTHEST)


class Terms:
    """The (columns, rows) terms of windows that begin where their series do."""

    def __init__(self, batch: Batch) -> None:
        self.batch, self.x = batch, regressors_of(batch)

    def _so_far(self, values: np.ndarray) -> Floats:
        return running_sums(values, self.batch.offsets)

    @cached_property
    def sales(self) -> Bools:
        """Whether the row is zero, in each of the regressors' states and in any; then whether it
        is not."""
        y = self.batch.y
        states = np.vstack([states_of(self.x), np.full(len(y), len(self.x) > 0)])
        return np.concatenate([states & (y == 0), states & (np.abs(y) > 0)])

    @property
    def paths(self) -> Floats:
        """The logged values, then each regressor on its scale."""
        (z, x), (positive, unit) = self._scaled, self._units
        return np.vstack([z, np.log(x, out=x / unit, where=positive)])

    @cached_property
    def _scaled(self) -> tuple[Floats, Floats]:
        """The logged values and the regressors, with NaN at rows that say nothing of demand."""
        y, x = self.batch.y, self.x
        usable = (y >= 0) & ~np.isnan(x).any(axis=0)
        if len(x) and (y == 0).any():  # A zero in a state that has never sold may be a closure.
            states = states_of(x)
            usable &= ~(states & (self._so_far(states & (y > 0)) == 0)).any(axis=0)
        total, zeros, count = self._so_far(np.where(usable, [y, y == 0, usable], 0.0))
        usable &= total > 0
        count = np.maximum(count, 1)
        z = np.log(np.where(usable, y + (SHIFT + zeros / count) * total / count, np.nan))
        return z, np.where(usable, x, np.nan)

    @cached_property
    def _units(self) -> tuple[Bools, Floats]:
        """Whether each regressor has been positive so far, and else its unit: its largest size."""
        x, sizes = self._scaled[1], np.fmax(np.abs(self._scaled[1]), 1)
        if (sizes > 1).any():
            runs = np.split(sizes, self.batch.offsets[1:-1], axis=1)
            sizes = np.hstack([np.maximum.accumulate(run, axis=1) for run in runs])
        return self._so_far(x <= 0) == 0, sizes

    def _deviations(self, lags: Ints) -> Floats:
        """Return the deviations of the logged values, then of each regressor."""
        batch, (z, x), (positive, unit) = self.batch, self._scaled, self._units
        both = np.concatenate([z[None], np.log(np.where(x > 0, x, np.nan)), x])
        for (lag,), windows in groups_of(lags[:, None], lags > 0):
            rows = batch.rows(windows) if len(windows) < len(batch) else slice(None)
            both[:, rows] = deviations(
                both[:, rows], DECAY, offsets_of(batch.lengths[windows]), lag
            )
        logged, plain = np.split(both[1:], 2)
        return np.concatenate([both[:1], np.where(positive, logged, plain / unit)])

    @cached_property
    def _plain(self) -> Floats:
        return self._deviations(np.ones(len(self.batch), dtype=np.int64))

    @cached_property
    def _variance(self) -> tuple[Floats, Floats]:
        """The mean squared deviation so far, and how many there were. A flat row has no say."""
        known = np.abs(self._plain[0]) > ROUNDING
        squares, count = self._so_far(np.array([zeroed(self._plain[0]) ** 2, known]))
        return np.where(known, (squares + _FIRST_VARIANCE) / np.maximum(count, 1), np.inf), count

    @cached_property
    def index(self) -> Floats:
        """1, the weight, and the weight times: the squared deviation, then each deviation."""
        found, (variance, count) = _tamed(self._plain), self._variance
        # A newcomer's level still holds the season that it was launched in.
        weight = (1 - DECAY**count) ** _MATURITY / (variance + _INDEX_VARIANCE)
        return np.concatenate([[weight > 0, weight, weight * found[0] ** 2], weight * found])

    @property
    def launches(self) -> Floats:
        """At a series' second row: 1, the deviation, and its square."""
        second = (self.batch.positions == 1) & ~np.isnan(self._plain[0])
        rise = _tamed(self._plain[0])
        return second * np.array([second, rise, rise**2])

    @cached_property
    def moments(self) -> Floats:
        """The weight times each product of two deviations, as in `np.triu_indices`. Then each
        regressor's square again if it is not logged, and that times the log of its unit.

        Like is compared with like, so that the weekday is not taken for a regressor's effect.
        """
        if not len(self.x):
            return np.empty((0, len(self.batch.y)))
        lags = short_cycle(self.batch.seasons)
        found = _tamed(self._deviations(lags) if (lags > 1).any() else self._plain)
        first, second = np.triu_indices(len(found))
        weighted, (positive, unit) = found / (self._variance[0] + _LEAST_VARIANCE), self._units
        plain = weighted[1:] * found[1:] * ~positive
        return np.concatenate([weighted[first] * found[second], plain, plain * np.log(unit)])
