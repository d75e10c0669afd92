"""How each series' values and forecasts moved between two sets of fits, and why."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from steadycast.arrays import Bools, Floats, Ints, ranges, run_rms, run_sums
from steadycast.core.batch import Batch
from steadycast.core.panel import Panel
from steadycast.core.windows import Windows
from steadycast.errors import InputError
from steadycast.forecasting.fits import Fits
from steadycast.forecasting.stake import common, expected_errors, out_of_scale
from steadycast.io.bounds import on_wall
from steadycast.io.matching import series_of
from steadycast.io.table import quoted, quoted_list
from steadycast.models.fitted import Fitted
from steadycast.models.inputs import future_for
from steadycast.models.outlook import outlook
from steadycast.models.stages.shocks import NONE, PULSE, SHIFT, UNDECIDED

_HALF_OF_95 = 1.96  # standard deviations
_LEAST_DOUBT = 0.01  # of a series' usual size. Without it, any move of an exact fit is infinite.
_ONE_UNIT = 1.0  # the least doubt about whole numbers
NOTABLE = 2.0  # standard deviations


class Plan(NamedTuple):
    """(series, horizon) forecasts and their 95% intervals, NaN for a series without a fit."""

    point: Floats
    lo: Floats
    hi: Floats
    error: Floats  # the absolute error to expect

    @classmethod
    def of(cls, fits: Fits, horizon: int, future: Floats | None) -> "Plan":
        plan = np.full((len(cls._fields), len(fits.panel), horizon), np.nan)

        def fill(fitted: Fitted, batch: Batch) -> None:
            own = None if future is None else future[batch.series]
            forecast = outlook(fitted, batch, horizon, own).distribution
            plan[:, batch.series] = (
                forecast.point(),
                *forecast.interval(95),
                expected_errors(forecast),
            )

        fits.map(fill)
        return cls(*plan)


class Compared(NamedTuple):
    """An entry for each of the new series."""

    columns: dict[str, Any]  # of the table
    gross: Bools  # whether a new value looks like a mistake
    moved: Bools  # whether it does, or a surprise has moved the plan


@dataclass(frozen=True)
class Movement:
    """The arrays run over the new fits' series, of which `pairs` are those that the old have."""

    old: Fits
    new: Fits
    pairs: Ints  # the new series that have an old one
    sources: Ints  # those old series
    ends: Ints  # where each old series ended, as a position in the new one
    before: Plan  # of the sources
    after: Plan

    @classmethod
    def between(cls, old: Fits, new: Fits, horizon: int, future: Any) -> "Movement":
        pairs, sources = _matched(old.panel, new.panel)
        ends = _positions(old.panel, sources, old.panel.lengths[sources], new.panel, pairs)
        ahead = future_for(new.model, new.panel, future, horizon)
        if ahead is None or old.panel.regressor_names != new.panel.regressor_names:
            earlier = future_for(
                old.model, old.panel, future if old.panel.regressor_names else None, horizon
            )
        else:
            # What was then the future of the regressors has partly become their past.
            steps = np.arange(horizon) - (new.panel.lengths[pairs] - ends)[:, None]
            past = Windows.from_start(new.panel, pairs, np.maximum(ends, 0)).after(horizon)[1]
            planned = ahead[pairs[:, None], steps.clip(0, horizon - 1)]
            earlier = np.full((len(old.panel), *ahead.shape[1:]), np.nan)
            earlier[sources] = np.where(steps[:, :, None] < 0, past, planned)
        before = Plan(*(part[sources] for part in Plan.of(old, horizon, earlier)))
        return cls(old, new, pairs, sources, ends, before, Plan.of(new, horizon, ahead))

    def compared(self) -> Compared:
        panel, pairs, before = self.new.panel, self.pairs, self.before
        horizon = before.point.shape[1]
        steps = np.arange(horizon) - (panel.lengths[pairs] - self.ends)[:, None]
        both = (steps >= 0) & (steps < horizon)
        after = self.after.point[pairs[:, None], steps.clip(0, horizon - 1)]

        def total(values: Floats) -> Floats:
            return np.where(both.any(axis=1), np.where(both, values, 0.0).sum(axis=1), np.nan)

        actual = Windows.from_start(panel, pairs, np.maximum(self.ends, 0)).after(horizon)[0]
        misses = (actual - before.point) / self._doubt(actual > before.point)
        old, missed, shift, expected = np.full((4, len(panel)), np.nan)
        new, had_fit = self.after.point.sum(axis=1), ~np.isnan(before.point[:, 0])
        old[pairs], new[pairs[had_fit]] = total(before.point), total(after)[had_fit]
        change, missed[pairs] = new - old, _worst(misses)
        shift[pairs] = abs(change[pairs]) / total(self._doubt(change[pairs, None] > 0))
        surprise = np.fmax(abs(missed), shift)

        step, position = np.nan_to_num(abs(misses)).argmax(axis=1), np.zeros_like(panel.lengths)
        position[pairs] = np.where(np.isnan(missed[pairs]), 0, np.maximum(self.ends, 0) + step)
        expected[pairs] = before.point[np.arange(len(pairs)), step]
        gross = out_of_scale(panel, position, expected) & ~common(missed > NOTABLE)
        # A surprise that leaves the plan within its old doubt asks nothing of anyone.
        moved = gross | ((surprise > NOTABLE) & (shift > 1))
        columns = {
            "old": old,
            "new": new,
            "change": change,
            "surprise": surprise,
            "reason": self._reasons(missed, change, pairs[had_fit]),
            "at_stake": self.after.error.sum(axis=1) + moved * np.nan_to_num(abs(change)),
        }
        return Compared(columns, gross, moved)

    def _doubt(self, upward: Bools) -> Floats:
        """Return the old forecasts' standard deviations on one side, which are never zero."""
        values, offsets, (point, lo, hi, _) = (
            self.old.panel.values,
            self.old.panel.offsets,
            self.before,
        )
        size = run_rms(values, offsets)[self.sources, None]
        whole = run_sums(values % 1 > 0, offsets)[self.sources, None] == 0
        doubt = np.maximum(np.where(upward, hi - point, point - lo), (hi - lo) / 2) / _HALF_OF_95
        # A product that hardly sells has an interval from 0 to 0, yet may sell as it once did.
        doubt = np.where(hi == 0, np.fmax(doubt, size), doubt)
        return np.fmax(doubt, np.maximum(_LEAST_DOUBT * size, np.where(whole, _ONE_UNIT, 0.0)))

    def _reasons(self, missed: Floats, change: Floats, compared: Ints) -> np.ndarray:
        is_new = np.ones(len(missed), dtype=bool)
        is_new[compared] = False
        shock = self._latest_shocks()
        causes = {
            "no longer forecast": np.isnan(self.after.point[:, 0]),
            "new series": is_new,
            "undecided jump": shock == UNDECIDED,
            "level shift": shock == SHIFT,
            "pulse": shock == PULSE,
            "revised values": self._revised(),
            "new values above the forecast": missed > NOTABLE,
            "new values below the forecast": missed < -NOTABLE,
            "new values as expected": ~np.isnan(missed),
            "new model": np.nan_to_num(change) != 0,
        }
        return np.select(list(causes.values()), list(causes), "no new values")

    def _latest_shocks(self) -> Ints:
        """Return the kind of each series' last shock, from the old one's last value on."""
        since = np.zeros(len(self.new.panel), dtype=np.int64)
        since[self.pairs] = self.ends
        # A jump that ended the old series is news once it is decided.
        was_open = _last_shocks(self.old, self.old.panel.lengths - 1)[self.sources] == UNDECIDED
        since[self.pairs[was_open & (self.new.panel.lengths[self.pairs] > self.ends)]] -= 1
        return _last_shocks(self.new, since)

    def _revised(self) -> Bools:
        """Tell which series have another value for a period that both know."""
        old, new = self.old.panel, self.new.panel
        starts = self.ends - old.lengths[self.sources]
        firsts = np.maximum(starts, 0)
        counts = np.maximum(np.minimum(self.ends, new.lengths[self.pairs]) - firsts, 0)
        then = old.values[ranges(old.offsets[self.sources] + firsts - starts, counts)]
        now = new.values[ranges(new.offsets[self.pairs] + firsts, counts)]
        revised = np.zeros(len(new), dtype=bool)
        revised[self.pairs] = run_sums(abs(now - then) > 0, np.append(0, counts.cumsum())) > 0
        return revised


def _worst(misses: Floats) -> Floats:
    """Return each row's largest miss, less what the largest of so many gains by chance."""
    largest = misses[np.arange(len(misses)), np.nan_to_num(abs(misses)).argmax(axis=1)]
    tries = np.maximum(np.count_nonzero(~np.isnan(misses), axis=1), 1)
    return np.sign(largest) * np.sqrt(np.maximum(largest**2 - 2 * np.log(tries), 0))


def _last_shocks(fits: Fits, since: Ints) -> Ints:
    kinds = np.full(len(fits.panel), NONE)
    for series, fitted in fits.pieces:
        shocks = fitted.shocks
        recent = (shocks.kinds != NONE) & (shocks.positions >= since[series, None])
        windows, slots = np.nonzero(recent)
        kinds[series[windows]] = shocks.kinds[windows, slots]  # In time order, so the last stays.
    return kinds


def _matched(old: Panel, new: Panel) -> tuple[Ints, Ints]:
    """Return the series that could be read in both panels, as indexes of the new and the old."""
    if len(old.ids) != len(new.ids):
        raise InputError(
            f"The old fits have the ids {quoted_list(old.id_names) or 'none'}, and the new ones "
            f"{quoted_list(new.id_names) or 'none'}; compare fits of the same series."
        )
    sources = series_of(old, new.id_columns) if new.ids else np.zeros(1, dtype=np.int64)
    pairs = np.flatnonzero((sources >= 0) & (old.lengths[sources] > 0) & (new.lengths > 0))
    return pairs, sources[pairs]


def _positions(old: Panel, sources: Ints, positions: Ints, new: Panel, pairs: Ints) -> Ints:
    """Return old series' positions as the new ones count them, which must be in the same steps."""
    calendar = new.calendar
    here, following = (
        calendar.nearest(
            pairs, on_wall(old.calendar.wall(sources, at), calendar.kind, calendar.zone)
        )
        for at in (positions, positions + 1)
    )
    differs = (following != here + 1) | (
        (old.calendar.kind == "number") != (calendar.kind == "number")
    )
    if differs.any():
        source, series = sources[differs.argmax()], pairs[differs.argmax()]
        raise InputError(
            f"Series {quoted(new.label(series))} was {old.calendar.frequency(source).name}, and is "
            f"now {calendar.frequency(series).name}; compare fits of the same frequency."
        )
    return here
