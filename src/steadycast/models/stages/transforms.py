"""The transform stage: logs and Box-Cox powers, learned inside each window."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np

from steadycast.arrays import (
    PRECISION,
    Bools,
    Floats,
    Ints,
    offsets_of,
    ranges,
    run_means,
    run_sums,
    zeroed,
)
from steadycast.core.batch import Batch
from steadycast.core.marginals import NODE_WEIGHTS, NODES, Marginals, Normal, SplitNormal
from steadycast.core.rows import Rows
from steadycast.kernels.episodes import VAST
from steadycast.kernels.spreads import capped_spreads
from steadycast.models.stages.episodes import Episodes

Scale = Literal["log", "boxcox", "auto"] | float | None

# Negative powers are left out: their forecasts can be infinite.
_POWERS = np.linspace(0.0, 1.0, 21)
_ROOT = 0.5
# Far above any real quantity, and low enough that its square is still a finite number.
_LARGEST_LOG = 300.0
_FEWEST_VALUES, _ENOUGH_VALUES = 12, 2_000  # to choose a transform; the latest are used
_RUNNING_OUT = 0.25  # the last season, as a share of the first half
_RECENT_SEASONS = 10
_ROWS_FOR_LOGS = 50  # logs turn a trend into exponential growth, which seldom lasts
# Without a season, a seasonal difference would spread the changes by the square root of 2.
_SEASONAL_SPREAD = 1.3
MOST_SKEW = 0.1  # how far a mean may rise above its median, unless it starts out farther
_HALVINGS = 12


@dataclass(frozen=True, kw_only=True)
class Transform(Rows):
    """z = ((y / unit)^power - 1) / power, or log(y) at power 0, or y itself where power is NaN."""

    stored_as: ClassVar = "stage.transform"

    power: Floats
    unit: Floats

    @cached_property
    def applied(self) -> Bools:
        return ~np.isnan(self.power)

    @cached_property
    def _is_plain(self) -> bool:
        return not self.applied.any()

    def forward(self, batch: Batch) -> Floats:
        """Return the batch's values transformed."""
        return self.scaled(batch.y, batch)

    def scaled(self, y: Floats, batch: Batch | None = None) -> Floats:
        """Transform a value per row of `batch`, or (windows, ...) values; NaN out of domain."""
        if self._is_plain:
            return y
        power, unit = self._beside(y, batch)
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = y / unit
            return self._by_power(
                power,
                y,
                lambda: np.where(y > 0, np.log(ratios), np.nan),
                lambda: 2 * np.sqrt(ratios) - 2,
                lambda: np.expm1(power * np.log(ratios)) / power,
            )

    def inverse(self, z: Floats, batch: Batch | None = None) -> Floats:
        """Undo `scaled`."""
        if self._is_plain:
            return z
        power, unit = self._beside(z, batch)

        def exp(logs: Floats) -> Floats:
            return unit * np.exp(np.minimum(logs, _LARGEST_LOG))

        with np.errstate(divide="ignore", invalid="ignore"):
            return self._by_power(
                power,
                z,
                lambda: exp(z),
                lambda: unit * (z / 2 + 1).clip(0, np.exp(_LARGEST_LOG / 2)) ** 2,
                lambda: exp(np.log1p(np.maximum(power * z, -1.0)) / power),
            )

    def _by_power(self, power: Floats, plain: Floats, *ways: Callable[[], Floats]) -> Floats:
        """Return the values in logs, in square roots or at another power, as each window has."""
        if (alone := self._kinds.all(axis=1)).any():
            return ways[alone.argmax()]()
        for way, used, windows in zip(ways, _kinds(power), self._kinds, strict=True):
            plain = np.where(used, way(), plain) if windows.any() else plain
        return plain

    @cached_property
    def _kinds(self) -> Bools:
        return np.array(_kinds(self.power))

    def _beside(self, values: Floats, batch: Batch | None) -> list[Floats]:
        shape = (-1,) + (1,) * (values.ndim - 1)
        return [
            (batch.spread(a) if batch and len(a) > 1 else a).reshape(shape)
            for a in (self.power, self.unit)
        ]

    def moved(self, y: Floats, by: Floats) -> Floats:
        """Add to (windows, ...) values in the data's units, on the transformed scale."""
        moved = y + by
        if self._is_plain:
            return moved
        if len(windows := np.flatnonzero(self.applied & by.reshape(len(by), -1).any(axis=1))):
            own, y, by = self.take(windows), y[windows], by[windows]
            z = own.scaled(np.maximum(y, own._beside(y, None)[1] * np.exp(-_LARGEST_LOG)))
            moved[windows] = np.where(by == 0, y, own.inverse(z + by))
        return moved

    def inverse_up_to(self, z: Floats, knee: Floats) -> Floats:
        """Return (windows, ...) values in the data's units, along the tangent above `knee`."""
        if self._is_plain:
            return z
        windows = np.flatnonzero(self.applied)
        own, knee = self.take(windows), knee[windows].reshape((-1,) + (1,) * (z.ndim - 1))
        bend = own.scaled(knee)
        slope = knee / (1 + own._beside(z, None)[0] * bend)
        values, z = z.copy(), z[windows]
        values[windows] = own.inverse(np.minimum(z, bend)) + slope * np.maximum(z - bend, 0)
        return values

    def labels(self) -> list[str]:
        """Name each window's transform, or return "" for none."""
        return [
            "log" if power == 0 else f"Box-Cox({power:.2g})" if power > 0 else ""
            for power in self.power.tolist()
        ]


def _kinds(power: Floats) -> tuple[Bools, Bools, Bools]:
    return power == 0, power == _ROOT, (power > 0) & (power != _ROOT)


def restrained(normal: Normal, transform: Transform, knee: Floats) -> Marginals:
    """Narrow the upper half of each step's distribution, as far as its mean would run away.

    Undoing a log raises the mean above the median by half the variance. That is real for the noise
    of one step. But the variance far ahead is doubt about the level, which is no reason to expect
    growth. `knee` is that of `Transform.inverse_up_to`.
    """
    windows, steps = np.nonzero(transform.applied[:, None] & (normal.sd > 0))
    own, knee = transform.take(windows), knee[windows]
    centre, sd = normal.centre[windows, steps], normal.sd[windows, steps]
    median, half = own.inverse_up_to(centre, knee), NODES > 0

    def pull(cells: Ints, spread: Floats) -> Floats:
        """Return what a half with this spread adds to the mean."""
        z = centre[cells, None] + spread[:, None] * NODES[half]
        gaps = own.take(cells).inverse_up_to(z, knee[cells]) - median[cells, None]
        return (gaps * NODE_WEIGHTS[half]).sum(axis=1)

    every, first = np.arange(len(windows)), np.searchsorted(windows, windows)
    down = pull(every, -sd)
    excess = pull(every, sd) + down
    skew = np.divide(excess, median, out=np.zeros_like(sd), where=median > 0)[first]
    allowed = skew.clip(MOST_SKEW, 1) * np.maximum(median, median[first])
    if not len(far := np.flatnonzero((excess > allowed) & (sd > sd[first]))):
        return normal
    low, high = sd[first[far]], sd[far]
    for _ in range(_HALVINGS):
        middle = np.sqrt(low * high)
        fits = pull(far, middle) + down[far] <= allowed[far]
        low, high = np.where(fits, middle, low), np.where(fits, high, middle)
    above = normal.sd.copy()
    above[windows[far], steps[far]] = low
    return SplitNormal(normal.centre, normal.sd, above)


def square_roots(batch: Batch) -> Transform:
    """Return the scale on which counts vary alike at any size, for windows never negative."""
    power, mean = (
        np.where(in_domain(batch, _ROOT), _ROOT, np.nan),
        run_means(batch.y, batch.offsets),
    )
    return Transform(power=power, unit=np.where(mean > 0, mean, 1.0))


def in_domain(batch: Batch, choice: Scale) -> Bools:
    """Tell which windows are positive throughout. A power that the user gave also takes zeros."""
    outside = batch.y < 0 if isinstance(choice, float) else batch.y <= 0
    return run_sums(outside, batch.offsets) == 0


def learn_transform(
    batch: Batch, choice: Scale, prices: tuple[float, float], episodes: Episodes
) -> Transform:
    """Choose each window's transform. One with values outside the domain gets none.

    `prices` is what "auto" asks of square roots and of logs. It takes logs of a window whose
    level has lately stepped by a large ratio, or has ever changed its unit, since its season and
    its noise step too. Its zeros are then gaps, and `stops` tells where they will recur.
    """
    power, unit = np.full(len(batch), np.nan), np.ones(len(batch))
    if choice is None:
        return Transform(power=power, unit=unit)
    positive = in_domain(batch, choice)
    values = episodes.mended(batch)
    logs = np.log(np.where(values > 0, values, np.nan))
    centre = zeroed(run_means(logs, batch.offsets))
    centred = batch.with_values(logs - batch.spread(centre))
    if choice == "log":
        power[positive] = 0.0
    elif isinstance(choice, float):
        power[positive] = choice
    elif choice == "boxcox":
        power[positive] = _guerrero(centred)[positive]
    else:
        latest = centred.latest(_ENOUGH_VALUES)
        chosen = (
            positive
            & (batch.observed >= _FEWEST_VALUES)
            & ~_is_running_out(batch.with_values(values))
        )
        power[chosen] = _likeliest(latest, prices)[chosen]
        lately = batch.ages < batch.spread(_RECENT_SEASONS * np.maximum(batch.season, 12))
        stepped = run_sums(np.abs(episodes.steps) > VAST * ~lately, batch.offsets) > 0
        # Beside a count of 1, a zero is no closure.
        power[stepped & (positive | (run_sums(batch.y == 1, batch.offsets) == 0))] = 0.0
    # Dividing by the geometric mean keeps the digits of very large and very small data.
    return Transform(power=power, unit=np.where(power > 0, np.exp(centre), unit))


def _is_running_out(batch: Batch) -> Bools:
    """Tell which windows end far below their first half: a transform puts zero out of reach."""
    age, n = batch.ages, batch.spread(batch.lengths)
    ending = age < batch.spread(np.maximum(batch.season, batch.lengths // 10))
    early, late = (
        run_means(np.where(rows, batch.y, np.nan), batch.offsets) for rows in (2 * age >= n, ending)
    )
    return late < _RUNNING_OUT * early


def _guerrero(logs: Batch) -> Floats:
    """Find the power that makes the spread of each cycle most nearly equal (Guerrero 1993)."""
    size = np.maximum(logs.season, 2)
    counts = logs.lengths // size
    rows = ranges(logs.offsets[1:] - counts * size, counts * size)
    sizes, values = np.repeat(size, counts), np.exp(logs.y[rows])
    cycles, windows = offsets_of(sizes), offsets_of(counts)
    mean = run_means(values, cycles)
    spread = np.sqrt(run_means((values - np.repeat(mean, sizes)) ** 2, cycles))
    ratio = spread[:, None] * mean[:, None] ** (_POWERS - 1)
    with np.errstate(invalid="ignore", divide="ignore"):
        variation = run_means(ratio**2, windows) / run_means(ratio, windows) ** 2
    # Rounded, so that a tie goes to the highest power whatever the data's units.
    variation = np.nan_to_num(variation, nan=np.inf).round(10)
    return _POWERS[::-1][variation[:, ::-1].argmin(axis=1)]


def _likeliest(logs: Batch, prices: tuple[float, float]) -> Floats:
    """Choose no transform, square roots or logs, by the likelihood of the series' changes.

    The changes are taken as Laplace variables and capped, so that a few outliers do not decide.
    """

    def spread(changes: Floats) -> Floats:
        sizes = np.empty(len(logs))
        capped_spreads(changes.copy(), logs.offsets, sizes)
        return sizes

    values = np.exp(logs.y)
    changes, season = values - logs.earlier(values, 1), logs.spread(logs.season)
    seasonal = (logs.season > 1) & (logs.lengths > 2.5 * logs.season)
    if seasonal.any():
        over_a_season = spread(changes - logs.earlier(changes, season))
        seasonal &= over_a_season < _SEASONAL_SPREAD * spread(changes)
    lags, weight = season * logs.spread(seasonal), logs.spread(seasonal)
    # The Jacobian of a change is that of the values it is made from, on average.
    level = logs.y + logs.earlier(logs.y, 1)
    level = (level + logs.earlier(level, lags)) / 4
    n, jacobian = run_sums(~np.isnan(level), logs.offsets), run_means(level, logs.offsets)
    scores, scales = [], [(1.0, values), (_ROOT, 2 * np.sqrt(values)), (0.0, logs.y)]
    if logs.observed.max() < _ROWS_FOR_LOGS:
        scales.pop()
    for power, z in scales:
        changes = z - logs.earlier(z, 1)
        size = spread(changes - weight * logs.earlier(changes, lags))
        scores.append(2 * n * (np.log(np.maximum(size, PRECISION)) + (1 - power) * jacobian))
    asked = np.tile([0.0, *prices], (len(logs), 1))
    asked[logs.observed < _ROWS_FOR_LOGS, 2] = np.inf
    best = (np.nan_to_num(np.column_stack(scores)) + asked[:, : len(scales)]).argmin(axis=1)
    return np.array([np.nan, _ROOT, 0.0])[best]
