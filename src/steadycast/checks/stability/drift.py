"""Does a series change along the way more than series simulated from its fit do?

Drift is what is gained by fitting two stretches separately, in twice the log likelihood, at the
best of a few splits. It is a Chow statistic; the split is chosen from the data and the model may be
of any family, so its null distribution comes from copies of the series, treated in the same way.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from steadycast.arrays import Floats, Ints, ranges, run_means, run_sums
from steadycast.checks.distance import on_scale_of, residual_sd, rounding
from steadycast.core.batch import Batch
from steadycast.core.forecaster import Can
from steadycast.core.windows import Windows, replay
from steadycast.evaluation.significance import SIGNIFICANCE
from steadycast.models.copies import over_copies, simulate_copies
from steadycast.models.fitted import Fitted
from steadycast.models.model import Model

FEWEST_VALUES = 20
# The copies that a series has had after each round. With fewer than 19, p cannot reach 5%.
ROUNDS = (19, 99)
_FEWEST_COPIES = 19
_LONG = 5_000  # rows, beyond which a series gets no more copies than those
_MARGIN = 0.15  # of the series, at each end, in which no split is sought
# In squared standard deviations. Were pulses free, a changed season could hide as a run of them.
_PULSE_PRICE = 9.0
_NO_LOSS = 1e-9  # in the same units; keeps the gain of an exact fit finite


class DriftTest(NamedTuple):
    """One entry for each window; NaN where it cannot be tested."""

    drift: Floats
    usual: Floats  # the 95th percentile among the copies
    p: Floats
    n_copies: Ints
    n_as_high: Ints  # the copies that drift at least as much
    split: Ints  # the position in the series at which the second stretch starts


def drift_test(
    model: Model,
    windows: Windows,
    threads: int | None,
    rounds: Sequence[int] = ROUNDS,
    seed: int = 0,
) -> DriftTest:
    """Test each window, which is of a series of its own. It drifts if `p` is at most 5%.

    A window whose copies already rule that out gets no further round (Besag and Clifford 1991).
    Copies need an equation, so a blend is represented by one member.
    """
    model = model.parametric
    if Can.SIMULATION not in model.can:
        unknown, none = np.full(len(windows), np.nan), np.zeros(len(windows), dtype=np.int64)
        return DriftTest(unknown, unknown, unknown, none, none, windows.starts)

    def simulated(truth: Fitted, original: Batch, numbers: Ints) -> Floats:
        batch = simulate_copies(truth.parametric, original, numbers, seed).batch
        return _drift(model, model.learn(batch), batch)[0]

    pieces = replay(model, windows, lambda fitted, batch, _: _drift(model, fitted, batch), threads)
    drift, split = map(np.concatenate, zip(*pieces, strict=True))
    null, tested = np.full((len(windows), max(rounds[-1], 1)), np.nan), ~np.isnan(drift)
    for first, stop in pairwise([0, *rounds]):
        if tested.any() and stop:
            found = over_copies(
                windows[tested], first, stop - first, model.learn, simulated, threads
            )
            null[tested, first:stop] = np.concatenate(found).reshape(-1, stop - first)
        exceeded = 1 + (null >= drift[:, None]).sum(axis=1)
        ruled_out = exceeded > SIGNIFICANCE * (rounds[-1] + 1)
        tested &= ~ruled_out & ((windows.stops <= _LONG) | (stop < _FEWEST_COPIES))

    counts = (~np.isnan(null)).sum(axis=1)
    enough = counts >= _FEWEST_COPIES // 2
    rank = np.minimum(np.ceil((1 - SIGNIFICANCE) * (counts + 1) - 1e-9).astype(np.int64), counts)
    usual = np.sort(null, axis=1)[np.arange(len(null)), rank - 1]
    p = np.where(enough | ruled_out, exceeded / (counts + 1), np.nan)
    return DriftTest(drift, np.where(enough, usual, np.nan), p, counts, exceeded - 1, split)


def _drift(model: Model, final: Fitted, batch: Batch) -> tuple[Floats, Ints]:
    """Return each window's drift and the position of its best split."""
    values = final.transform.forward(batch)
    sd = residual_sd(batch, values, final.run(batch).one_step)

    def losses(fitted: Fitted, stretches: Batch) -> Floats:
        errors = values - on_scale_of(final, batch, fitted.run(stretches).predicted)
        squares = np.minimum(np.abs(errors) / batch.spread(sd), 1e100) ** 2
        return np.where(fitted.shocks.pulses.effect(stretches) != 0, _PULSE_PRICE, squares)

    # A level shift is a change, so the single fit is not allowed the ones that it found.
    single = losses(replace(final, shocks=final.shocks.pulses), batch)
    splits = [batch.lengths // 2]
    seasons = np.maximum(np.rint(final.cycles[:, 0]).astype(np.int64), 1)
    splits += [_worst_stretch(batch, single, span) for span in (np.ones_like(seasons), seasons)]

    # Searching ARIMA orders again adds more noise than it finds change. Smoothing, though, drops a
    # season that has changed, and only a new choice of form brings it back.
    twice = np.repeat(np.arange(len(batch)), 2)
    like = final.take(twice) if Can.ORDERS in model.can else None
    gains = np.zeros((len(splits) + 1, len(batch)))
    for place, split in enumerate(splits):
        if place and np.array_equal(split, splits[place - 1]):
            continue
        halves = _cut(batch, split)
        separate = losses(model.learn(halves, like), halves)
        gains[place] = _gain(single, np.where(np.isnan(single), np.nan, separate), halves.offsets)

    # One fit to a changed series often takes a unit root, which two fits like it would keep. So
    # each stretch may also be a first-order autoregression around a mean of its own.
    pulses = final.shocks.pulses.effect(batch)
    levels = (values - pulses - batch.spread(run_means(values, batch.offsets))) / batch.spread(sd)
    splits.append(_largest_step(batch, levels))

    def simple_losses(stretches: Batch) -> Floats:
        squares = np.where(pulses != 0, _PULSE_PRICE, _first_order_errors(stretches, levels) ** 2)
        return np.where(np.isnan(single), np.nan, squares)

    # Two of them must beat one of them too, or a merely unsuitable model would pass for a change.
    rivals = single, simple_losses(batch)
    for place, split in enumerate(splits):
        halves = _cut(batch, split)
        separate = simple_losses(halves)
        gain = np.minimum(*(_gain(rival, separate, halves.offsets) for rival in rivals))
        gains[place] = np.fmax(gains[place], gain)
    best = gains.argmax(axis=0), np.arange(len(batch))
    where = _largest_shift(final, batch.starts + np.array(splits)[best])
    testable = (
        final.ok & (batch.observed >= FEWEST_VALUES) & ~np.isnan(final.parametric.dynamics.sigma2)
    )
    inexact = run_means(single, batch.offsets) * sd**2 > rounding(batch, values) ** 2
    return np.where(testable, np.where(inexact, gains[best], 0.0), np.nan), where


def _largest_shift(fitted: Fitted, otherwise: Ints) -> Ints:
    """Return the position of each fit's largest level shift, which dates a change best."""
    shocks = fitted.shocks
    sizes = np.column_stack([np.zeros(len(fitted)), np.abs(shocks.shifts.sizes)])
    positions = np.column_stack([otherwise, shocks.positions])
    return positions[np.arange(len(fitted)), sizes.argmax(axis=1)]


def _first_order_errors(batch: Batch, values: Floats) -> Floats:
    """Return the residuals from regressing each window's values on a constant and their lag."""
    lagged = batch.earlier(values, 1)
    pair = np.column_stack([values, lagged])
    pair[np.isnan(pair).any(axis=1)] = np.nan
    y, x = (pair - batch.spread(run_means(pair, batch.offsets))).T
    slopes = run_means(x * y, batch.offsets) / (run_means(x * x, batch.offsets) + _NO_LOSS)
    return y - batch.spread(slopes) * x


def _largest_step(batch: Batch, centred: Floats) -> Ints:
    """Return the row of each window at which a step in the mean would explain most."""
    rows, windows = _inner_rows(batch)
    totals, first = _running_totals(centred), batch.offsets[windows]
    before = rows - first
    spread = np.sqrt(np.maximum(before * (batch.lengths[windows] - before), 1))
    return _highest(batch, rows, windows, np.abs(totals[rows] - totals[first]) / spread)


def _worst_stretch(batch: Batch, losses: Floats, span: Ints) -> Ints:
    """Return the row of each window at which the `span` rows with the largest loss start."""
    (rows, windows), totals = _inner_rows(batch), _running_totals(losses)
    sums = totals[np.minimum(rows + span[windows], batch.offsets[windows + 1])] - totals[rows]
    return _highest(batch, rows, windows, sums)


def _inner_rows(batch: Batch) -> tuple[Ints, Ints]:
    """Return the rows at which a split may be sought, and the window of each."""
    margin = np.ceil(_MARGIN * batch.lengths).astype(np.int64).clip(max=batch.lengths // 2)
    counts = np.maximum(batch.lengths - 2 * margin, 1)
    return ranges(batch.offsets[:-1] + margin, counts), np.repeat(np.arange(len(batch)), counts)


def _running_totals(values: Floats) -> Ints:
    """Whole numbers sum exactly, so the rows of other windows cannot tip a close call."""
    return np.cumsum(np.append(0, 1e3 * np.nan_to_num(values).clip(-1e6, 1e6)).astype(np.int64))


def _highest(batch: Batch, rows: Ints, windows: Ints, scores: np.ndarray) -> Ints:
    """Return, counted from its start, the row of each window that has the highest score."""
    order = np.lexsort((-scores, windows))
    return rows[order[np.searchsorted(windows, np.arange(len(batch)))]] - batch.offsets[:-1]


def _cut(batch: Batch, split: Ints) -> Batch:
    """Make two windows of each, the second from its row `split` on."""
    twice = np.repeat(np.arange(len(batch)), 2)
    skipped = np.column_stack([np.zeros_like(split), split]).ravel()
    return replace(
        batch,
        offsets=np.append(batch.offsets[twice] + skipped, len(batch.y)),
        seasons=batch.seasons[twice],
        series=batch.series[twice],
        starts=batch.starts[twice] + skipped,
    )


def _gain(single: Floats, separate: Floats, offsets: Ints) -> Floats:
    """Sum, over the two stretches, n log(mean loss of the single fit / that of their own).

    Each stretch is judged against its own variance, so a change in variance alone is no drift.
    """
    before, after = run_means(single, offsets), run_means(separate, offsets)
    ratio = (before + _NO_LOSS) / (after + _NO_LOSS)
    gains = run_sums(~np.isnan(separate), offsets) * np.log(np.fmax(ratio, 1.0))
    return gains[::2] + gains[1::2]
