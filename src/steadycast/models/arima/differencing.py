"""The tests that say how often to difference each window."""

from typing import NamedTuple

import numpy as np

from steadycast.arrays import (
    Bools,
    Floats,
    Ints,
    offsets_of,
    ranges,
    run_means,
    run_rms,
    run_sums,
    zeroed,
)
from steadycast.core.batch import Batch
from steadycast.kernels.seasonality import WORK_ROWS, seasonal_strength
from steadycast.kernels.unit_roots import kpss
from steadycast.models.stages.gaps import without_gaps
from steadycast.models.stages.regression import effect, least_squares

KPSS_5_PERCENT, KPSS_ABOUT_A_LINE = 0.463, 0.146  # the 5% points, about a mean and about a line
# Dickey and Fuller's 1% point about a line. The test is too sure of a short series, and of a
# wandering level in noise, so a trend needs more.
DICKEY_FULLER_1_PERCENT, CLEAR_RETURN = -3.96, -5.0
STRONG_SEASON = 0.64  # Wang, Smith and Hyndman's measure, at the threshold of R's `nsdiffs`
# Forecasts reach across many days or weeks. A difference on top of such a seasonal one would carry
# the last few cycles' slope through all of them.
SHORT_CYCLES = (5, 7, 24)
_FEWEST_PAIRS, _ENOUGH_PAIRS = 3, 9
_BLOCKS, _LARGEST_BLOCK = 32, 8
LONG = 3 * _BLOCKS  # the rows that `coarse_kpss` and `unevenness` need
# A plateau is this many of its own standard deviations from the start, and keeps at most this
# share of the slope that led there.
_MOVED = 0.4  # of the higher end: a pause in slower growth is more often a recession
_FAR, _STILL, _SHORTEST_SPAN = 20.0, 0.35, 3


def series_to_test(batch: Batch) -> Batch:
    """Return each window less its least squares regression, with the gaps filled."""
    if batch.x.size:
        batch = batch.with_values(batch.y - effect(batch.x, least_squares(batch), batch.lengths))
    return without_gaps(batch)


def strength_of_season(batch: Batch, tested: Batch) -> Floats:
    """Return the STL strength of each window's season: 0 if it cannot be differenced."""
    strength = np.zeros(len(batch))
    if batch.season.max() == 1:
        return strength
    work = np.empty((WORK_ROWS, batch.lengths.max() + 2 * batch.season.max()))
    seasonal_strength(tested.y, tested.offsets, tested.season, work, strength)
    if (batch.observed < batch.lengths).any():
        # A point of the season that was never observed has no value to difference from.
        starts = np.cumsum(batch.season) - batch.season
        slots = batch.spread(starts) + batch.positions % batch.spread(batch.season)
        seen = np.bincount(slots[~np.isnan(batch.y)], minlength=batch.season.sum())
        thin = (np.minimum.reduceat(seen, starts) == 0) | (batch.observed <= 2 * batch.season)
        strength[thin] = 0.0
    return strength


def early_strength(batch: Batch) -> Floats:
    """Return, for a window of at most two cycles, how well its changes repeat a season later.

    Such a window is too short for STL. Any other gets 0. The fewer the changes that overlap, the
    closer they must agree, so that chance passes the same bar as seldom.
    """
    early = (batch.lengths <= 2 * batch.season) & (batch.observed == batch.lengths)
    early &= batch.lengths > batch.season + _FEWEST_PAIRS
    if not early.any():
        return np.zeros(len(batch))
    changes = batch.y - batch.earlier(batch.y, 1)
    changes -= batch.spread(run_means(changes, batch.offsets))
    before = batch.earlier(changes, batch.spread(batch.season))
    together, size = (
        run_means(a, batch.offsets) for a in (changes * before, changes**2 + before**2)
    )
    agreement = np.divide(2 * together, size, out=np.zeros(len(batch)), where=early & (size > 0))
    evidence = ((batch.lengths - batch.season - 2) / (_ENOUGH_PAIRS - 1)).clip(0, 1)
    return 1 - np.maximum(1 - agreement, 0) ** evidence


class Lines(NamedTuple):
    """Each window's least squares line in time."""

    slope: Floats
    gain: Floats  # the slope's squared t statistic, allowing for AR(1) errors
    dickey_fuller: Floats  # of the errors


def fit_lines(tested: Batch) -> Lines:
    """Fit a line to each window, and test whether the values keep coming back to it."""
    n, offsets = tested.lengths, tested.offsets
    time = tested.places - tested.spread((n - 1) / 2)
    centred, squares = tested.y - tested.spread(run_means(tested.y, offsets)), n * (n**2 - 1.0) / 12
    with np.errstate(divide="ignore", invalid="ignore"):
        slope = run_sums(time * centred, offsets) / squares
        pull, variance, t = _reversion(tested, centred - tested.spread(slope) * time)
        return Lines(slope, (slope * pull) ** 2 * squares / variance, t)


def detrended(batch: Batch, slopes: Floats) -> Batch:
    """Return each window less this rise in each period of its series. NaN is none."""
    if np.isnan(slopes).all():
        return batch
    return batch.but(y=batch.y - batch.spread(zeroed(slopes)) * batch.positions)


def kpss_about_lines(tested: Batch, slopes: Floats) -> Floats:
    """Return the statistic about lines of these slopes, scaled to the 5% point about a mean."""
    statistics = kpss_statistics(detrended(tested, slopes), np.zeros_like(tested.season), 0)
    return statistics[:, 0] * (KPSS_5_PERCENT / KPSS_ABOUT_A_LINE)


def dickey_fuller(batch: Batch, values: Floats) -> Floats:
    """Return the t statistic against a unit root (Dickey and Fuller 1979), about the mean."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return _reversion(batch, values - batch.spread(run_means(values, batch.offsets)))[2]


def _reversion(batch: Batch, errors: Floats) -> tuple[Floats, Floats, Floats]:
    """Regress changes on the error before. Return the slope, the variance left, and the t."""
    before = batch.earlier(errors, 1)
    known = ~np.isnan(changes := errors - before)
    before, changes = np.where(known, before, 0.0), np.where(known, changes, 0.0)
    n, xx, xy, yy = (
        run_sums(a, batch.offsets) for a in (known, before**2, before * changes, changes**2)
    )
    slope = xy / xx
    variance = (yy - slope * xy) / (n - 2)
    return slope, variance, slope * np.sqrt(xx / variance)


def has_levelled_off(tested: Batch) -> Bools:
    """Tell which windows have come a long way and then all but stood still, as on a plateau.

    The last half is compared with the opening, in spans of whole seasons if there is room.
    """
    n, season, stops = tested.lengths, tested.season, tested.offsets[1:]
    span = np.maximum(np.where(n >= 6 * season, n // 6 // season * season, n // 6), 1)
    starts = tested.offsets[:-1], *np.maximum(stops - np.outer([3, 2, 1], span), 0)
    blocks, offsets = [tested.y[ranges(start, span)] for start in starts], offsets_of(span)
    first, earlier, before, last = (run_means(block, offsets) for block in blocks)
    spread = run_rms(blocks[3] - np.repeat(last, span), offsets)
    spread = np.minimum(spread, run_rms(blocks[3] - blocks[2], offsets))  # without any season
    travel = np.abs(last - first)
    far = (travel > _FAR * spread) & (travel > _MOVED * np.maximum(abs(first), abs(last)))
    gain, previous = np.sign(last - first) * [last - before, before - earlier]
    # Slowing growth is expected to slow again by the same ratio. Over years, it is a recession.
    slowing = (gain > 0) & (gain < previous) & tested.calendar.seasons[tested.series].any(axis=1)
    gain *= np.divide(gain, previous, out=np.ones(len(n)), where=slowing)
    still = gain * (n - span) < _STILL * travel * span
    return (span >= _SHORTEST_SPAN) & far & still


def is_jagged(tested: Batch, lags: Ints) -> Bools:
    """Tell which windows' changes over these lags tend to reverse, so that smoothing helps."""
    lags = tested.spread(lags)
    changes = tested.y - tested.earlier(tested.y, lags)
    return run_means(changes * tested.earlier(changes, lags), tested.offsets) < 0


def kpss_statistics(tested: Batch, seasonal_d: Ints, max_d: int) -> Floats:
    """Return the statistic after 0 to `max_d` differences; NaN once the series is constant."""
    statistics = np.full((len(tested), max_d + 1), np.nan)
    lags = np.minimum(seasonal_d, 1) * tested.season
    kpss(tested.y, tested.offsets, lags, np.empty(tested.lengths.max()), statistics)
    return statistics


def coarse_kpss(tested: Batch) -> Floats:
    """Return the statistic of each long window's block means.

    The usual few lags miss much of a stationary series' memory, so that a noisy era with a
    slightly different mean passes for a unit root. Blocks take that memory in.
    """
    size = np.minimum(tested.lengths // _BLOCKS, _LARGEST_BLOCK)
    counts = tested.lengths // size
    rows = ranges(tested.offsets[1:] - counts * size, counts * size)
    means = run_means(tested.y[rows], offsets_of(np.repeat(size, counts)))
    statistics = np.full((len(tested), 1), np.nan)
    kpss(means, offsets_of(counts), np.zeros_like(size), np.empty(counts.max()), statistics)
    return statistics[:, 0]


def unevenness(tested: Batch) -> Floats:
    """Return the squared variation of the changes' variance over a long window's quarters.

    It is 0 for a steady variance, about 1 where a third of the window is 3 times as noisy, and 3
    where all of it lies in one quarter.
    """
    squares = (tested.y - tested.earlier(tested.y, 1)) ** 2
    edges = tested.offsets[:-1, None] + tested.lengths[:, None] * np.arange(4) // 4
    variances = run_means(squares, np.append(edges, len(squares))).reshape(-1, 4)
    with np.errstate(invalid="ignore"):
        variation = np.var(variances / variances.mean(axis=1, keepdims=True), axis=1)
    return zeroed(variation)


def differences(statistics: Floats, observed: Ints, critical: float = KPSS_5_PERCENT) -> Ints:
    """Return how often to difference: while KPSS rejects, or until an exact trend is constant."""
    exact = np.isnan(statistics[:, 1:]) & ~np.isnan(statistics[:, :-1])
    exact &= observed[:, None] > 3 + np.arange(exact.shape[1])
    return np.cumprod((statistics[:, :-1] > critical) | exact, axis=1).sum(axis=1)
