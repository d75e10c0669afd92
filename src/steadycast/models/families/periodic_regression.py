"""For data within the day: a regression for each hour, on earlier days and on the regressors."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import reduce
from itertools import chain
from typing import ClassVar, NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from steadycast.arrays import ROUNDING, Floats, Ints, zeroed
from steadycast.core.batch import Batch
from steadycast.core.forecaster import Can
from steadycast.core.marginals import NODES, Tabulated
from steadycast.core.soundness import check_array, require
from steadycast.core.time.days import DAYS_IN_WEEK
from steadycast.models.blend.sample_quantiles import SCORES, sample_quantiles
from steadycast.models.dynamics import Dynamics, Projection
from steadycast.models.model import Model
from steadycast.models.stages.design import hold_known
from steadycast.models.stages.gaps import without_gaps

_FEWEST_DAYS, _MOST_DAYS, _LONGEST_DAY = 18, 371, 96
_HALF_LIFE = 300  # days
_OWN_FEATURES, _PER_REGRESSOR, _SURPRISES = 22, 7, 3
# The days that each hour's pull to the slopes of all hours is worth, and the rounds of reweighting.
_SHRINKAGE, _ROUNDS, _RIDGE = 5.0, 3, 0.03
_BY_WEEKDAY = 0.2  # the scale of slopes that differ by weekday, which shrinks them more
_WILDEST = 5  # spreads: a larger error is carried on as one of this size
_BEND = 2.0  # mean deviations, beyond which values are taken on a scale like the log


class _Series(NamedTuple):
    """One window's latest rows, centred and scaled, without gaps."""

    z: Floats
    known: np.ndarray
    x: Floats  # these go on past the window's end, as far as they are given
    start: int  # the position of the first row


@dataclass(frozen=True, kw_only=True)
class PeriodicDynamics(Dynamics):
    stored_as: ClassVar = "periodic-regression"

    day: Ints  # in rows
    scales: Floats  # (windows, 1 + regressors, 4): the centre, the unit, the lowest and the highest
    weights: Floats  # (windows, hours, features)
    spreads: Floats  # (windows, hours): the mean absolute errors
    # (windows, steps of a day, _SURPRISES + 1): what the latest errors add, and the spread left
    carried: Floats
    errors: Floats  # (windows, SCORES): their quantiles, in units of their spread
    future: Floats | None = None

    def given(self, future: Floats | None) -> Self:
        return replace(self, future=future)

    def project(self, batch: Batch, horizon: int) -> Projection:
        table = np.full((len(batch), horizon, len(NODES)), np.nan)
        for window in np.flatnonzero((self.failure == "") & (horizon > 0)).tolist():
            day, series = self.day[window], self._series(batch, window, _FEWEST_DAYS, horizon)
            end, steps = len(series.z), np.arange(horizon)
            centre, surprises = self._paths(window, series, np.array([end]), horizon)
            spread = self.spreads[window, (series.start + end + steps) % day]
            spread = spread * self.carried[window, np.minimum(steps, day - 1), -1]
            spread *= np.sqrt((1 + np.abs(surprises[-DAYS_IN_WEEK * day :]).mean() ** 2) / 2)
            spread *= (1 + steps // day) ** 0.25
            shape = Tabulated(SCORES, self.errors[window, None, None]).at(NODES)[0]
            table[window] = self._in_units(window, centre[0, :, None] + spread[:, None] * shape)
        median = table[:, :, len(NODES) // 2]
        return Projection(None, median, median * np.nan, Tabulated(NODES, table))

    def past(self, batch: Batch, predicted: Floats | None, origins: Ints, steps: int) -> Floats:
        found = np.full((*origins.shape, steps), np.nan)
        for window in np.flatnonzero(self.failure == "").tolist():
            day, back = self.day[window], batch.lengths[window] - origins[window]
            series = self.given(None)._series(
                batch, window, _FEWEST_DAYS + back.max() // day, steps
            )
            if (usable := len(series.z) - back >= (DAYS_IN_WEEK + 2) * day).any():
                paths = self._paths(window, series, len(series.z) - back[usable], steps)[0]
                found[window, usable] = self._in_units(window, paths)
        return found

    def _series(self, batch: Batch, window: int, days: int, horizon: int) -> _Series:
        ahead = np.full((horizon, batch.x.shape[1]), np.nan)
        if self.future is not None:
            ahead = self.future[window, :horizon]
        return _standard(
            _latest(batch, window, days * self.day[window]), ahead, self.scales[window]
        )

    def _paths(
        self, window: int, series: _Series, origins: Ints, steps: int
    ) -> tuple[Floats, Floats]:
        """Return the (origins, steps) forecasts, and each row's error in units of its spread."""
        day, week, rows = self.day[window], DAYS_IN_WEEK * self.day[window], len(series.z)
        weights, spreads = self.weights[window], self.spreads[window]

        def regression(z: Floats, targets: Ints) -> Floats:
            hours = (series.start + targets) % day
            return np.einsum("fps,psf->ps", _features(z, series, targets, day), weights[hours])

        surprises, targets = np.zeros(rows), np.arange(week + day, max(rows, week + day))
        fitted = regression(series.z[None], targets[None])[0]
        surprises[targets] = (series.z[targets] - fitted) / spreads[(series.start + targets) % day]
        latest = _latest_surprises(surprises * series.known, day)[origins - 1]
        paths = sliding_window_view(np.pad(series.z, (week + day, 0), "edge"), week + day)[origins]
        for first in range(0, steps, day):  # Later days build on the forecasts of earlier ones.
            ahead = np.arange(first, min(first + day, steps))
            targets = origins[:, None] + ahead
            paths = np.pad(paths, ((0, 0), (0, len(ahead))))
            paths[:, -len(ahead) :] = regression(paths[:, first:], targets)
            if not first:
                news = (latest[:, None] * self.carried[window, ahead, :-1]).sum(axis=-1)
                paths[:, -len(ahead) :] += news * spreads[(series.start + targets) % day]
        return paths[:, week + day :], surprises

    def _in_units(self, window: int, z: Floats) -> Floats:
        """Undo the scaling. Far beyond the values seen, the slopes say nothing."""
        centre, unit, lowest, highest = self.scales[window, 0]
        return centre + unit * np.sinh(z.clip(lowest - 0.5, highest + 0.5))

    def psi(self, lags: int) -> Floats:
        steps = np.arange(lags - 1)
        carried = self.carried[:, :, 0].take(steps, axis=1, mode="clip") * (
            steps < self.day[:, None]
        )
        return np.column_stack([np.ones(len(carried)), carried])[:, :lags]

    def coefficients(self) -> dict[str, Floats]:
        return {}

    def structure(self) -> list[str]:
        return [f"Periodic regression[{day}]" for day in self.day.tolist()]

    def check(self, columns: int) -> None:
        check_array("day", self.day, self.failure.shape, 1, _LONGEST_DAY)
        require("weights", self.weights.shape[:2] == self.spreads.shape == self.carried.shape[:2])


@dataclass(frozen=True, kw_only=True)
class PeriodicRegression(Model):
    """A robust ridge regression for each hour of the day, so that effects may differ by hour.

    It reads the same hour of earlier days, the last day's mean and range, the weekday, and each
    regressor now, squared, at three lags and as a day's mean. The latest errors are carried into
    the first day.
    """

    name: ClassVar = "periodic-regression"
    can: ClassVar = Model.can & ~(Can.SIMULATION | Can.COEFFICIENTS | Can.PARTS)
    nests_cycles: ClassVar = True
    regressors_by: ClassVar = "own"

    def estimate(self, batch: Batch, like: Dynamics | None = None) -> PeriodicDynamics:
        count, days = len(batch), np.minimum(batch.season, _LONGEST_DAY)
        usable = (
            (batch.season > 1) & (batch.season == days) & (batch.observed >= _FEWEST_DAYS * days)
        )
        hours, width = days.max(), _OWN_FEATURES + _PER_REGRESSOR * batch.x.shape[1]
        scales, errors = np.ones((count, 1 + batch.x.shape[1], 4)), np.zeros((count, len(SCORES)))
        weights, spreads = np.zeros((count, hours, width)), np.ones((count, hours))
        carried = np.zeros((count, hours, _SURPRISES + 1))
        for window in np.flatnonzero(usable).tolist():
            day = days[window]
            latest = _latest(batch, window, min(_MOST_DAYS, batch.lengths[window] // day) * day)
            usable[window] = latest.observed[0] >= _FEWEST_DAYS * day
            if usable[window]:
                scales[window] = _scales(latest)
                series = _standard(latest, latest.x[:0], scales[window])
                weights[window, :day], spreads[window, :day], surprises = _regress(series, day)
                carried[window, :day] = _carry(surprises, day)
                errors[window] = sample_quantiles(surprises)[0]
        failure = np.where(
            usable, "", f"it needs {_FEWEST_DAYS} cycles of 2 to {_LONGEST_DAY} rows"
        )
        return PeriodicDynamics(
            **Dynamics.blanks(batch, failure, days * width),
            day=days, scales=scales, weights=weights, spreads=spreads, carried=carried,
            errors=errors,
        )  # fmt: skip


def _latest(batch: Batch, window: int, rows: int) -> Batch:
    stop = batch.offsets[window + 1]
    kept, own = slice(max(stop - rows, batch.offsets[window]), stop), slice(window, window + 1)
    length = kept.stop - kept.start
    return batch.but(
        y=batch.y[kept].copy(), x=batch.x[kept], offsets=np.array([0, length]),
        seasons=batch.seasons[own], series=batch.series[own], starts=batch.stops[own] - length,
    )  # fmt: skip


def _scales(one: Batch) -> Floats:
    rows = np.vstack([one.y, hold_known(one, one.x).T]).compress(~np.isnan(one.y), axis=1)
    centre = rows.mean(axis=1)
    unit = _BEND * np.abs(rows - centre[:, None]).mean(axis=1)
    unit[unit == 0] = 1.0
    ends = np.arcsinh((np.array([rows.min(axis=1), rows.max(axis=1)]) - centre) / unit)
    return np.column_stack([centre, unit, *ends])


def _standard(one: Batch, ahead: Floats, scales: Floats) -> _Series:
    centre, unit, lowest, highest = scales.T
    x = np.arcsinh((np.vstack([hold_known(one, one.x), ahead]) - centre[1:]) / unit[1:])
    z = np.arcsinh((without_gaps(one).y - centre[0]) / unit[0])
    return _Series(z, ~np.isnan(one.y), x.clip(lowest[1:], highest[1:]), int(one.starts[0]))


def _features(z: Floats, series: _Series, targets: Ints, day: int) -> list[Floats]:
    """Return (paths, steps) features for the rows `targets` of a series, that end paths `z`."""
    steps = targets.shape[1]
    stop = z.shape[1] - day
    earlier = [z[:, stop - back * day - steps : stop - back * day] for back in range(DAYS_IN_WEEK)]
    days = z[:, stop - steps - day + 1 : stop]
    beside = z[:, stop - steps - 1 : stop - 1]
    total, lowest, highest = (_running(f, days, day) for f in (np.add, np.minimum, np.maximum))
    own = [
        earlier[0],
        earlier[1],
        earlier[-1],
        reduce(np.add, earlier) / DAYS_IN_WEEK,
        beside,
        total / day,
    ]
    weekday = (series.start + targets) // day % DAYS_IN_WEEK == np.arange(DAYS_IN_WEEK)[
        :, None, None
    ]
    # On a Monday, last Monday says more than yesterday does.
    by_weekday = weekday * (_BY_WEEKDAY * (earlier[-1] - earlier[0]))
    x, sums = series.x.T.copy(), series.x.T.cumsum(axis=1) / day
    driven = [x.take(targets - lag, axis=1) for lag in (0, 1, day, DAYS_IN_WEEK * day)]
    totals = [sums.take(targets - back * day, axis=1) for back in (0, 1, 2)]
    driven += [totals[0] - totals[1], totals[1] - totals[2], driven[0] ** 2]
    return [*own, lowest, highest, *weekday, *by_weekday, *chain(*driven)]


def _running(combine: np.ufunc, values: Floats, span: int) -> Floats:
    """Combine each `span` columns in a row, from halves."""
    if span == 1:
        return values
    half, width = _running(combine, values, span // 2), values.shape[1] - span + 1
    found = combine(half[:, :width], half[:, span // 2 : span // 2 + width])
    return combine(found, values[:, span - 1 :]) if span % 2 else found


def _regress(series: _Series, day: int) -> tuple[Floats, Floats, Floats]:
    """Return each hour's slopes and spread, and each row's error in units of that; NaN at gaps."""
    targets = np.arange((DAYS_IN_WEEK + 1) * day, len(series.z))
    features = _features(series.z[None], series, targets[None], day)
    # (hours, features and the value, days)
    both = np.empty((day, len(features) + 1, len(targets) // day))
    np.stack([a.reshape(-1, day).T for a in (*features, series.z[targets])], axis=1, out=both)
    x, y, known = both[:, :-1], both[:, -1:], series.known[targets].reshape(-1, 1, day).T
    say = fading = known * 0.5 ** (np.arange(both.shape[2])[::-1] / _HALF_LIFE)
    identity, weighted = np.eye(len(features)), np.empty(both.shape[1:])
    products = np.empty((day, len(weighted), len(weighted)))
    for _ in range(_ROUNDS):
        for hour, roots in enumerate(np.sqrt(say)):  # One hour's values fit in the cache.
            products[hour] = np.multiply(both[hour], roots, out=weighted) @ weighted.T
        gram, moments = products[:, :-1, :-1], products[:, :-1, -1:]
        shared = np.linalg.solve(gram.sum(axis=0) + _RIDGE * identity, moments.sum(axis=0))
        pull = _SHRINKAGE * np.abs(y - shared.T @ x)[known].mean() + 1e-6
        slopes = np.linalg.solve(gram + pull * identity, moments + pull * shared).mT
        errors = y - slopes @ x
        spreads = (np.abs(errors) * fading).sum(axis=2) / np.maximum(fading.sum(axis=2), 1)
        spreads += 0.1 * spreads.mean() + ROUNDING
        say = fading / np.maximum(np.abs(errors) / spreads[:, None], 1)
    surprises = np.where(known, errors / spreads[:, None], np.nan).T.ravel()
    spreads *= 1 + 2 * len(features) / sum(x.shape[1:])  # Errors within the sample are too small.
    hours = np.argsort((series.start + targets[:day]) % day)
    return slopes[hours, 0], spreads[hours, 0], surprises


def _latest_surprises(surprises: Floats, day: int) -> Floats:
    """Return (rows, _SURPRISES): each error, and the mean of a few and of a day up to it."""
    sums = np.pad(surprises.clip(-_WILDEST, _WILDEST).cumsum(), (day, 0))
    means = [(sums[day:] - sums[day - span : -span]) / span for span in (1, -(-day // 6), day)]
    return np.column_stack(means)


def _carry(surprises: Floats, day: int) -> Floats:
    """Regress the error at each step of a day on the latest ones; add the spread that is left."""
    latest = _latest_surprises(surprises := zeroed(surprises), day)[:-day].T.copy()
    steps = sliding_window_view(surprises[1:].clip(-_WILDEST, _WILDEST), latest.shape[1])
    inverse = np.linalg.inv(latest @ latest.T + day * np.eye(_SURPRISES))
    slopes = [inverse @ (latest @ later) for later in steps]
    left = [np.abs(later - own @ latest).sum() for later, own in zip(steps, slopes, strict=True)]
    return np.column_stack([slopes, left / (np.abs(steps[0]).sum() + ROUNDING)])
