"""A window's usual value on any day, for the effects that scale with it.

That is a level, which passes through the means of whole years, times a share for the day of the
week. It is kept as the last day, the days between levels, their logs from the latest back, and the
shares.
"""

import numpy as np

from steadycast.arrays import Floats, Ints, run_means, run_rms
from steadycast.core.batch import Batch
from steadycast.core.time.days import DAYS_IN_WEEK, weekday_of
from steadycast.core.time.units import PLAIN_YEAR
from steadycast.models.terms.dated import means_by
from steadycast.models.terms.spans import DAILY

_LEVELS = 8
WIDTH = 2 + _LEVELS + DAYS_IN_WEEK


def learn_usual(batch: Batch, days: Ints, grains: Ints, amounts: np.ndarray) -> Floats:
    """Return (windows, WIDTH). Only the windows that hold `amounts` above zero get a level."""
    windows, last = batch.spread(np.arange(len(batch))), days[batch.offsets[1:] - 1]
    span = last - days[batch.offsets[:-1]] + 1
    step = PLAIN_YEAR * np.ceil(span / (PLAIN_YEAR * _LEVELS))
    oldest = np.maximum(np.rint(span / step).astype(np.int64), 1) - 1
    blocks = np.minimum((last[windows] - days) // step.astype(np.int64)[windows], oldest[windows])
    levels = means_by(_LEVELS * windows + blocks, batch.y, _LEVELS * len(batch))
    levels = levels.reshape(-1, _LEVELS)
    levels = np.take_along_axis(levels, np.minimum(np.arange(_LEVELS), oldest[:, None]), axis=1)
    amounts = amounts & (levels > 0).all(axis=1)
    logs = np.log(np.where(amounts[:, None], levels, 1.0))
    usual = np.column_stack([last, step, logs - logs[:, :1], np.ones((len(batch), DAYS_IN_WEEK))])
    if (grains != DAILY).all():
        return usual

    own = levels[windows, blocks]
    spread = run_rms(batch.y - own, batch.offsets)
    unit = np.where(amounts[windows], own, np.where(spread > 0, spread, 1.0)[windows])
    values, slots = (batch.y - own) / unit, DAYS_IN_WEEK * windows + weekday_of(days)
    means = means_by(slots, values, DAYS_IN_WEEK * len(batch))
    # Capped, so that a pay day does not pass for a part of its weekday.
    misses = values - means[slots]
    cap = run_means(np.abs(misses), batch.offsets)[windows]
    means += means_by(slots, misses.clip(-cap, cap), len(means))
    usual[grains == DAILY, -DAYS_IN_WEEK:] += np.nan_to_num(means).reshape(-1, DAYS_IN_WEEK)[
        grains == DAILY
    ]
    return usual


def scales_of(usual: Floats, windows: Ints, days: Ints) -> Floats:
    """Return what an effect of each form is multiplied by: 1, the usual value, its weekly part."""
    back = np.maximum((usual[windows, 0] - days) / usual[windows, 1], 0) - 0.5
    place, logs = back.clip(0, _LEVELS - 2).astype(np.int64), usual[:, 2:]
    near, far = logs[windows, place], logs[windows, place + 1]
    level = np.exp(near + (far - near) * np.minimum(back - place, 1))
    share = usual[windows, WIDTH - DAYS_IN_WEEK + weekday_of(days)]
    return np.column_stack([np.ones(len(days)), level * share, level * (share - 1)])
