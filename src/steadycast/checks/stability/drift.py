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

from steadycast.arrays import ROUNDING, Floats, Ints, places, run_means, run_sums
from steadycast.checks.distance import on_scale_of, residual_sd, rounding
from steadycast.core.batch import Batch
from steadycast.core.forecaster import Can
from steadycast.core.windows import Windows, replay
from steadycast.evaluation.thresholds import SIGNIFICANCE
from steadycast.models.copies import over_copies, simulate_copies
from steadycast.models.fitted import Fitted
from steadycast.models.model import Model

FEWEST_VALUES = 20

_FEWEST_COPIES = 19  # With fewer, p cannot reach 5%.
ROUNDS = (_FEWEST_COPIES, 99)  # the copies that a series has had after each round
_LONG = 5_000  # rows, beyond which a series gets no more copies than those
_MARGIN = 0.15  # of the series, at each end, in which no split is sought
# In squared standard deviations. Were pulses free, a changed season could hide as a run of them.
_PULSE_PRICE = 9.0
_FARTHEST = 1e6  # at which errors and losses are capped, so that their sums cannot overflow


class DriftTest(NamedTuple):
    """One entry for each window; NaN where it cannot be tested."""

    drift: Floats
    usual: Floats  # the 95th percentile among the copies
    p: Floats
    n_copies: Ints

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
        return DriftTest(unknown, unknown, unknown, none, windows.starts)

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
    usual = np.full(len(windows), np.nan)
    usual[enough] = np.nanquantile(null[enough], 1 - SIGNIFICANCE, axis=1, method="higher")
    p = np.where(enough | ruled_out, exceeded / (counts + 1), np.nan)
    return DriftTest(drift, usual, p, counts, split)


def _drift(model: Model, final: Fitted, batch: Batch) -> tuple[Floats, Ints]:
    """Return each window's drift and the position of its best split."""
    values, pulses = final.transform.forward(batch), final.shocks.pulses.effect(batch)
    sd = residual_sd(batch, values, final.run(batch).one_step)
    levels = (values - pulses - batch.spread(run_means(values, batch.offsets))) / batch.spread(sd)

    def losses(fitted: Fitted, stretches: Batch) -> Floats:
        errors = values - on_scale_of(final, batch, fitted.run(stretches).predicted)
        squares = np.minimum(np.abs(errors) / batch.spread(sd), _FARTHEST) ** 2
        return np.where(fitted.shocks.pulses.effect(stretches) != 0, _PULSE_PRICE, squares)

    def simple_losses(stretches: Batch) -> Floats:
        return np.where(pulses != 0, _PULSE_PRICE, _first_order_errors(stretches, levels) ** 2)

    # A level shift is a change, so the single fit is not allowed the ones that it found.
    single = losses(replace(final, shocks=final.shocks.pulses), batch)
    simple = np.where(np.isnan(single), np.nan, simple_losses(batch))
    # Searching ARIMA orders again adds more noise than it finds change. Smoothing, though, drops a
    # season that has changed, and only a new choice of form brings it back.
    like = final.take(np.repeat(np.arange(len(batch)), 2)) if Can.ORDERS in model.can else None
    splits, gains = _splits(batch, single, levels, np.rint(final.cycles[:, 0]).clip(1)), []
    for split in splits:
        halves = _cut(batch, split)
        # One fit to a changed series often takes a unit root, which two fits like it would keep. So
        # each stretch may also be a first-order autoregression around a mean of its own. Two of
        # them must beat one of them too, or a merely unsuitable model would pass for a change.
        separate = simple_losses(halves)
        gain = np.minimum(_gain(single, separate, halves), _gain(simple, separate, halves))
        if split is not splits[-1]:
            gain = np.fmax(gain, _gain(single, losses(model.learn(halves, like), halves), halves))
        gains.append(gain)
    best = np.argmax(gains, axis=0)
    testable = (
        final.ok & (batch.observed >= FEWEST_VALUES) & ~np.isnan(final.parametric.dynamics.sigma2)
    )
    inexact = run_means(single, batch.offsets) * sd**2 > rounding(batch, values) ** 2
    drift = np.where(inexact, np.choose(best, gains), 0.0)
    # The fit's largest level shift, if it has one, dates a change best.
    sizes = np.column_stack([np.zeros(len(batch)), np.abs(final.shocks.shifts.sizes)])
    dates = np.column_stack([batch.starts + np.choose(best, splits), final.shocks.positions])
    return np.where(testable, drift, np.nan), dates[np.arange(len(batch)), sizes.argmax(axis=1)]


def _splits(batch: Batch, losses: Floats, levels: Floats, seasons: Floats) -> list[Ints]:
    """Return rows at which to cut each window, counted from its start.

    They are its middle, its largest loss, its worst season of losses, and the step in its mean.
    """
    rows, before = np.arange(len(losses)), places(batch.lengths)
    after = batch.spread(batch.lengths) - before
    loss, level = _running_totals(losses), _running_totals(levels)
    scores = [np.diff(loss)]
    if (seasons > 1).any():
        scores.append(
            loss[rows + np.minimum(batch.spread(seasons), after).astype(int)] - loss[rows]
        )
    scores.append(
        np.abs(level[rows] - level[rows - before]) / np.sqrt(np.maximum(before * after, 1))
    )
    outer = np.minimum(before, after) < _MARGIN * (before + after)
    firsts = batch.offsets[:-1]
    return [
        batch.lengths // 2,
        *(before[np.lexsort((-score, outer, rows - before))[firsts]] for score in scores),
    ]


def _first_order_errors(batch: Batch, values: Floats) -> Floats:
    """Return the residuals from regressing each window's values on a constant and their lag."""
    lagged = batch.earlier(values, 1)
    pair = np.column_stack([values, lagged])
    pair[np.isnan(pair).any(axis=1)] = np.nan
    y, x = (pair - batch.spread(run_means(pair, batch.offsets))).T
    slopes = run_means(x * y, batch.offsets) / (run_means(x * x, batch.offsets) + ROUNDING)
    return y - batch.spread(slopes) * x


def _running_totals(values: Floats) -> Ints:
    """Whole numbers sum exactly, so the rows of other windows cannot tip a close call."""
    capped = np.nan_to_num(values).clip(-_FARTHEST, _FARTHEST)
    return np.cumsum(np.append(0, 1e3 * capped).astype(np.int64))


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


def _gain(single: Floats, separate: Floats, halves: Batch) -> Floats:
    """Sum, over the two stretches, n log(mean loss of the single fit / that of their own).

    Each stretch is judged against its own variance, so a change in variance alone is no drift.
    """
    separate = np.where(np.isnan(single), np.nan, separate)
    before, after = (run_means(each, halves.offsets) + ROUNDING for each in (single, separate))
    gains = run_sums(~np.isnan(separate), halves.offsets) * np.log(np.fmax(before / after, 1.0))
    return gains[::2] + gains[1::2]
