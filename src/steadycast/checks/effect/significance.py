"""An effect's interval and p-value: the model's own doubt, checked against placebo spans."""

from typing import NamedTuple

import numpy as np

from steadycast.arrays import ROUNDING, Bools, Floats, Ints, run_means, run_sums
from steadycast.checks.effect.spans import Totals
from steadycast.probability import t_critical, t_p_value

FEWEST_PLACEBOS = 3
# The model's own spread counts as this many independent placebos. It was chosen on simulations.
_MODEL_FREEDOM = 8
_WIDEST_RATIO = 1 / 3  # of a sum's spread to its size: beyond it, zero is too near for ratios


class Judged(NamedTuple):
    """An entry for each series' span, but for `as_large`."""

    low: Floats  # of the interval for the sum that was to be expected
    high: Floats
    p: Floats
    by_placebos: Bools  # whether they, and not the model, set the spread
    as_large: Bools  # for each placebo: whether it strayed as far as the span did


def judge(span: Totals, placebos: Totals, overlap: Floats, lowest: Floats, level: float) -> Judged:
    """Test each sum by Student's t, with the larger of the model's spread and the placebos'.

    A positive series is judged by the log of actual over expected, so that spans at other levels
    compare; any other by their difference. `overlap` is the span's length over the spacing of the
    placebos, and `lowest` the least value before the span.
    """
    offsets = np.searchsorted(placebos.series, [*span.series, np.inf])
    counts = np.diff(offsets)
    unfit = run_sums((placebos.expected <= 0) | (placebos.actual <= 0), offsets) > 0
    narrow = (span.expected > 0) & ~(span.sd > _WIDEST_RATIO * span.expected)
    relative = (lowest > 0) & narrow & ~unfit
    miss = _misses(span, relative, span.periods)
    misses = _misses(placebos, relative.repeat(counts), span.periods.repeat(counts))

    unit = np.where(relative, span.expected, 1.0)
    checked = counts >= FEWEST_PLACEBOS
    own, seen = span.sd / unit, np.where(checked, np.sqrt(run_means(misses**2, offsets)), np.nan)
    spread = np.maximum(np.fmax(own, seen), ROUNDING * np.abs(span.expected) / unit)
    # The squares of overlapping sums are correlated, so each is worth less than a whole one.
    overlap = np.maximum(overlap, 1)
    independent = np.where(checked, counts * 3 * overlap / (2 * overlap**2 + 1), 0)
    freedom = np.maximum(independent + np.where(np.isnan(own), 0, _MODEL_FREEDOM), 1)

    margin = t_critical(level, freedom) * spread * np.array([[-1], [1]])
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        low, high = np.where(relative, span.expected * np.exp(margin), span.expected + margin)
        t = np.where((miss == 0) & (spread == 0), 0.0, np.abs(miss) / spread)
    never_negative = (lowest >= 0) & (span.actual >= 0) & (span.expected >= 0)
    return Judged(
        low=np.where(never_negative, np.maximum(low, 0), low),
        high=high,
        p=t_p_value(t, freedom),
        by_placebos=checked & ~(own >= seen),
        as_large=np.abs(misses) >= np.abs(miss).repeat(counts),
    )


def _misses(totals: Totals, relative: Bools, periods: Ints) -> Floats:
    """Return each sum's log ratio to its forecast, or their difference over so many periods."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = np.log(np.maximum(totals.actual, 0) / totals.expected)
    return np.where(relative, ratios, (totals.actual - totals.expected) * periods / totals.periods)
