"""How each series' values and forecasts moved between two sets of fits, and why."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from steadycast.arrays import Bools, Floats, Ints, run_rms, run_sums
from steadycast.core.batch import Batch
from steadycast.core.panel import Panel
from steadycast.core.windows import Windows
from steadycast.forecasting.alignment import old_ends, old_values, sources_of
from steadycast.forecasting.fits import Fits
from steadycast.forecasting.stake import HALF_OF_95, common, expected_errors, out_of_scale
from steadycast.models.fitted import Fitted
from steadycast.models.inputs import future_for
from steadycast.models.outlook import outlook
from steadycast.models.stages.shocks import NONE, PULSE, SHIFT, UNDECIDED

_LEAST_DOUBT = 0.01  # of a series' usual size. Without it, any move of an exact fit is infinite.
_NOTABLE = 2.0  # standard deviations


class Plan(NamedTuple):
    """(series, horizon) forecasts and their 95% intervals, NaN for a series without a fit."""

    point: Floats
    lo: Floats
    hi: Floats
    error: Floats  # the absolute error to expect

    @classmethod
    def of(cls, fits: Fits, horizon: int, future: Floats | None) -> Plan:
        plan = np.full((len(cls._fields), len(fits.panel), horizon), np.nan)

        def fill(fitted: Fitted, batch: Batch) -> None:
            own = None if future is None else future[batch.series]
            found = outlook(fitted, batch, horizon, own).distribution
            plan[:, batch.series] = found.point(), *found.interval(95), expected_errors(found)

        fits.map(fill)
        return cls(*plan)


class Movement(NamedTuple):
    """An entry for each series of the new fits."""

    sources: Ints  # its index in the old fits, or -1
    ends: Ints  # where it ended then, as a position in the new series
    before: Plan
    after: Plan
    columns: dict[str, Any]  # of the table
    gross: Bools  # whether a new value looks like a mistake
    moved: Bools  # whether it does, or a surprise has moved the plan


def compare(old: Fits, new: Fits, horizon: int, future: Any) -> Movement:
    """Forecast from both sets of fits, and measure the moves over the dates that both cover."""
    panel, everyone = new.panel, np.arange(len(new.panel))
    sources, ends = sources_of(old.panel, panel), np.zeros_like(everyone)
    paired = sources >= 0
    pairs = old.panel, sources[paired], panel, everyone[paired]
    ends[paired] = old_ends(*pairs)
    actual, regressors = Windows.from_start(panel, everyone, ends.clip(0)).after(horizon)
    # The old forecast's steps, as the new one counts them.
    steps = np.arange(horizon) - (panel.lengths - ends)[:, None]
    cells = everyone[:, None], steps.clip(0, horizon - 1)

    ahead, names = future_for(new.model, panel, future, horizon), old.panel.regressor_names
    if ahead is None or names != panel.regressor_names:
        earlier = future_for(old.model, old.panel, future if names else None, horizon)
    else:
        # What was then the future of the regressors has partly become their past.
        earlier = np.full((len(old.panel), *ahead.shape[1:]), np.nan)
        earlier[sources[paired]] = np.where(steps[..., None] < 0, regressors, ahead[cells])[paired]
    plans = Plan.of(old, horizon, earlier)
    before = Plan(*(np.where(paired[:, None], each[sources], np.nan) for each in plans))
    after, is_new = Plan.of(new, horizon, ahead), np.isnan(before.point[:, 0])

    def total(values: Floats) -> Floats:
        both = steps == cells[1]
        return np.where(both.any(axis=1), values.sum(axis=1, where=both), np.nan)

    down, up = _doubts(old.panel, sources, before)
    misses = (actual - before.point) / np.where(actual > before.point, up, down)
    worst = np.nan_to_num(abs(misses)).argmax(axis=1)
    # The largest of so many misses gains this much by chance.
    miss, chance = misses[everyone, worst], 2 * np.log((~np.isnan(misses)).sum(axis=1).clip(1))
    missed = np.sign(miss) * np.sqrt((miss**2 - chance).clip(0))
    then = total(before.point)
    now = np.where(is_new, after.point.sum(axis=1), total(after.point[cells]))
    change = now - then
    shift = abs(change) / np.where(change > 0, total(up), total(down))
    surprise = np.fmax(abs(missed), shift)

    positions = np.where(np.isnan(missed), 0, ends.clip(0) + worst)
    gross = out_of_scale(panel, positions, before.point[everyone, worst])
    gross &= ~common(missed > _NOTABLE)
    # A surprise that leaves the plan within its old doubt asks nothing of anyone.
    moved = gross | ((surprise > _NOTABLE) & (shift > 1))

    # A jump that ended the old series is news once it is decided.
    was_open = _last_shocks(old, old.panel.lengths - 1)[sources] == UNDECIDED
    shock = _last_shocks(new, ends - (was_open & (panel.lengths > ends)))
    revised = abs(panel.values - old_values(*pairs, ends[paired])) > 0
    reasons = {
        "no longer forecast": np.isnan(after.point[:, 0]),
        "new series": is_new,
        "undecided jump": shock == UNDECIDED,
        "level shift": shock == SHIFT,
        "pulse": shock == PULSE,
        "revised values": run_sums(revised, panel.offsets) > 0,
        "new values above the forecast": missed > _NOTABLE,
        "new values below the forecast": missed < -_NOTABLE,
        "new values as expected": ~np.isnan(missed),
        "new model": abs(change) > 0,
    }
    columns = {
        "old": then,
        "new": now,
        "change": change,
        "surprise": surprise,
        "reason": np.select([*reasons.values()], [*reasons], "no new values"),
        "at_stake": after.error.sum(axis=1) + moved * np.nan_to_num(abs(change)),
    }
    return Movement(sources, ends, before, after, columns, gross, moved)


def _doubts(old: Panel, sources: Ints, plan: Plan) -> Floats:
    """Return the old forecasts' standard deviations downward and upward, which are never zero."""
    point, lo, hi, _ = plan
    size = run_rms(old.values, old.offsets)[sources, None]
    whole = run_sums(old.values % 1 > 0, old.offsets)[sources, None] == 0
    doubts = np.maximum([point - lo, hi - point], (hi - lo) / 2) / HALF_OF_95
    # A product that hardly sells has an interval from 0 to 0, yet may sell as it once did.
    least = size * np.where(hi == 0, 1, _LEAST_DOUBT)
    return np.fmax(doubts, np.maximum(least, whole))  # Whole numbers are in doubt by one at least.


def _last_shocks(fits: Fits, since: Ints) -> Ints:
    """Return the kind of each series' last event from these positions on."""
    kinds = np.full(len(fits.panel), NONE)
    for series, fitted in fits.pieces:
        shocks = fitted.shocks
        recent = np.nonzero((shocks.kinds != NONE) & (shocks.positions >= since[series, None]))
        kinds[series[recent[0]]] = shocks.kinds[recent]  # In time order, so the last stays.
    return kinds
