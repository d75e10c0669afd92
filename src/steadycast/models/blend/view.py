"""The series as a blend's other members see it: less what the lead's stages explain."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from steadycast.arrays import Bools, Floats, run_means
from steadycast.core.batch import Batch
from steadycast.models.blend.member import Member, Replay, linear_replay
from steadycast.models.blend.rhythm import SEASONAL, Rhythm
from steadycast.models.run import Run
from steadycast.models.stages.regression import effect
from steadycast.models.stages.seasons import Cycle
from steadycast.models.stages.shocks import UNDECIDED, Shocks

# A shock is drastic if it doubles or halves the series, by half its usual level or more, and is
# this many standard deviations. In monthly and slower data, no shock is an everyday one.
_DRASTIC_RATIO, _DRASTIC_SDS = 2.0, 9.0


@dataclass(frozen=True)
class View:
    """Takes regressors, terms and shocks out on the lead's scale, and puts them back.

    Seasons stay in, as members have their own ways with them.
    """

    run: Run
    rhythm: Rhythm

    def _batch_for(self, member: Member) -> Batch:
        if member.apart:
            return self.run.batch
        return self.rough if member.hardy else self.cleaned

    def sheltered(self, member: Member) -> Bools:
        """Tell where a member does not know the risk of shocks, or the window's last jump."""
        if member.apart or not member.hardy:
            return np.full(len(self.rhythm.kind), not member.apart)
        hidden = (self._drastic.sizes != 0) & (self._drastic.kinds == UNDECIDED)
        return (self.rhythm.kind <= SEASONAL) | hidden.any(axis=1)

    def forecast(self, member: Member, horizon: int, future: Floats | None) -> Floats:
        """Return a member's (windows, horizon, NODES) quantiles of the series itself."""
        if member.apart:
            return member.forecast(self.run.batch, horizon, future)
        quantiles = member.forecast(self._batch_for(member), horizon, None)
        return self._moved(quantiles, self._effects[1][:, :, None])

    def errors(self, member: Member, replay: Replay) -> Floats:
        """Return a member's (windows, origins, steps) errors."""
        batch, past = self.run.batch, member.replayed(self._batch_for(member), replay)
        if member.apart:
            return batch.at(replay.targets, batch.y) - past
        taken_out = self._effects[0] + self._drastic.effect(batch)
        return self._missed(past, replay, taken_out, knows_shifts=not member.hardy)

    def lead_errors(self, replay: Replay) -> Floats:
        everyday = self.run.shocks - self._drastic.effect(self.run.batch)
        return self._missed(linear_replay(self.run, replay), replay, -everyday, knows_shifts=True)

    def _missed(
        self, past: Floats, replay: Replay, taken_out: Floats, knows_shifts: bool
    ) -> Floats:
        """Put back what was taken out, but of everyday shocks only the shifts before each origin.

        Those are a risk like any other. A drastic shock would drown all else, so it is forgiven.
        """
        batch, by = self.run.batch, np.zeros(past.shape)
        if taken_out.any():
            by += np.nan_to_num(batch.at(replay.targets, taken_out))
        if knows_shifts and (shifts := self.run.fitted.shocks.shifts).sizes.any():
            everyday = shifts.effect(batch) - self._drastic.shifts.effect(batch)
            by += batch.at(replay.origins - 1, everyday)[:, :, None]
        return batch.at(replay.targets, batch.y) - self._moved(past, by)

    def has_cycle(self) -> Bools:
        """Tell where the lead models a long season by waves."""
        return (self._of_cycles & ~np.isnan(self.run.fitted.slopes)).sum(axis=1) > 0

    @cached_property
    def _of_cycles(self) -> Bools:
        """(windows, columns): the lead's waves for seasons that members see for themselves."""
        design, marked = self.run.fitted.design, np.zeros(self.run.fitted.slopes.shape, dtype=bool)
        for term, place in zip(design.terms, design.places, strict=True):
            if isinstance(term, Cycle):
                # Beside a season of the same length, a cycle follows the clock, which rows do not.
                marked[(term.rank > 0) | (self.run.core.season == 1), place] = True
        return marked

    @cached_property
    def _effects(self) -> tuple[Floats, Floats]:
        """The regression at each row and step ahead, less its mean in the window."""
        run, slopes = self.run, np.where(self._of_cycles, np.nan, self.run.fitted.slopes)
        windows, horizon, width = run.future_columns.shape
        past = effect(run.columns, slopes, run.batch.lengths)
        ahead = effect(run.future_columns.reshape(windows * horizon, width), slopes, horizon)
        usual = run_means(past, run.batch.offsets)
        return past - run.batch.spread(usual), ahead.reshape(windows, horizon) - usual[:, None]

    @cached_property
    def _drastic(self) -> Shocks:
        run, shocks = self.run, self.run.fitted.shocks
        if not shocks.sizes.any():
            return shocks
        rows = shocks.positions - run.batch.starts[:, None]
        value = run.batch.at(rows, run.batch.y)
        without = self._moved(value, -shocks.sizes)
        larger, smaller = np.maximum(value, without), np.minimum(value, without)
        sd = np.sqrt(run.fitted.dynamics.sigma2)[:, None]
        drastic = (larger > _DRASTIC_RATIO * smaller) & (np.abs(shocks.sizes) > _DRASTIC_SDS * sd)
        level = run_means(np.abs(run.batch.y), run.batch.offsets)[:, None]
        drastic &= larger - smaller > level / _DRASTIC_RATIO
        drastic |= (self.rhythm.kind <= SEASONAL)[:, None]
        return replace(shocks, sizes=shocks.sizes * drastic)

    @cached_property
    def cleaned(self) -> Batch:
        """The series without any shock."""
        return self._without(self.run.shocks)

    @cached_property
    def rough(self) -> Batch:
        """The series with its everyday shocks left in, for hardy members."""
        return self._without(self._drastic.effect(self.run.batch))

    def _without(self, shocks: Floats) -> Batch:
        batch, transform = self.run.batch, self.run.fitted.transform
        by = shocks + self._effects[0]
        y = batch.y
        if by.any():
            y = np.where(by == 0, y, transform.inverse(transform.forward(batch) - by, batch))
        return batch.with_values(np.where(np.isnan(self.run.core.y), np.nan, y))

    def _moved(self, values: Floats, by: Floats) -> Floats:
        """Add to (windows, ...) values on the lead's scale."""
        transform, moved = self.run.fitted.transform, values + by
        bent = transform.applied & by.reshape(len(by), -1).any(axis=1)
        shape = (-1,) + (1,) * (values.ndim - 1)
        power, unit = transform.power[bent].reshape(shape), transform.unit[bent].reshape(shape)
        positive, by = np.maximum(values[bent], 0), by[bent]
        with np.errstate(all="ignore"):
            # Through logs, as NumPy rounds a power differently if its exponent is a lone value.
            raised = np.maximum(np.exp(power * np.log(positive / unit)) + power * by, 0)
            roots = unit * np.exp(np.log(raised) / power)
            found = np.where(power > 0, roots, positive * np.exp(by))
        moved[bent] = np.where(by == 0, values[bent], found)
        return moved
