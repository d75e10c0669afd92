"""A member for data within the day: an autoregression that reaches back a whole week."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from steadycast.arrays import Bools, Floats, Ints, places, run_means
from steadycast.core.batch import Batch
from steadycast.core.limits import MAX_SEASON_LENGTH
from steadycast.core.marginals import NODES
from steadycast.core.soundness import check_array
from steadycast.kernels.burg import burg
from steadycast.kernels.polynomials import divide
from steadycast.models.arima.polynomials import expand, multiply
from steadycast.models.blend.member import Member, Replay, without_innovations
from steadycast.models.blend.rhythm import Rhythm
from steadycast.models.blend.roots import bent, takes_roots, unbent
from steadycast.models.stages.gaps import without_gaps

_ROWS, _MOST_ORDER, _ROWS_PER_LAG = 2_000, 340, 4
_DAYS = 7
_SD_PER_MEAN_ERROR = 1.35  # 1.25 for Gaussian errors out of sample


@dataclass(frozen=True, kw_only=True)
class Autoregression(Member):
    stored_as: ClassVar = "blend.autoregression"
    hardy: ClassVar = True
    local: ClassVar = True

    day: Ints  # in rows
    roots: Bools
    polynomials: Floats  # (windows, 1 + order): 1 - ar1 B - ...

    @classmethod
    def learn(cls, batch: Batch, rhythm: Rhythm) -> Autoregression:
        day, roots = rhythm.short_cycle, takes_roots(batch)
        seen, _ = _centred(batch, day, roots)
        orders = np.minimum(
            np.minimum(_DAYS * day + 2, _MOST_ORDER), seen.observed // _ROWS_PER_LAG
        )
        ok = (orders > day) & (batch.observed > 0)
        polynomials = np.zeros((len(batch), 1 + _MOST_ORDER))
        burg(seen.y, seen.offsets, orders * ok, np.empty((2, seen.lengths.max())), polynomials)
        used = polynomials[:, : 1 + (orders * ok).max()].copy()
        return cls(name="autoregression", ok=ok, day=day, roots=roots, polynomials=used)

    def forecast(self, batch: Batch, horizon: int, future: Floats | None) -> Floats:
        seen, centre = _centred(batch, self.day, self.roots)
        innovations = self._innovations(seen)
        longer, past = seen.extended(np.empty((len(seen), horizon, 0)))
        values = np.zeros(len(past))
        values[past] = innovations
        divide(values, longer.offsets, self.polynomials)
        age = seen.spread(seen.lengths) - places(seen.lengths)
        spans = (seen.lengths - (self.polynomials != 0).sum(axis=1), _DAYS * self.day)
        usual, recent = (
            run_means(np.where(age <= seen.spread(span), np.abs(innovations), np.nan), seen.offsets)
            for span in spans
        )
        piled = np.sqrt(np.cumsum(self._psi(horizon) ** 2, axis=1))
        sd = _SD_PER_MEAN_ERROR * (usual + recent)[:, None] / 2 * piled
        centres = values[~past].reshape(len(seen), horizon) + centre[:, None]
        return unbent(centres[:, :, None] + sd[:, :, None] * NODES, self.roots)

    def replayed(self, batch: Batch, replay: Replay) -> Floats:
        seen, centre = _centred(batch, self.day, self.roots)
        targets = replay.targets - (batch.lengths - seen.lengths)[:, None, None]
        values, innovations = (seen.at(targets, a) for a in (seen.y, self._innovations(seen)))
        past = without_innovations(values, innovations, self._psi(replay.steps))
        return unbent(past + centre[:, None, None], self.roots)

    def _innovations(self, seen: Batch) -> Floats:
        rows = np.broadcast_to(np.arange(seen.lengths.max()), (len(seen), seen.lengths.max()))
        filtered = multiply(np.nan_to_num(seen.at(rows, seen.y)), self.polynomials)
        return filtered[:, : rows.shape[1]][rows < seen.lengths[:, None]]

    def _psi(self, lags: int) -> Floats:
        return expand(np.ones((len(self.ok), 1)), self.polynomials, lags)

    def check(self) -> None:
        width = min(max(self.polynomials.shape[-1], 1), 1 + _MOST_ORDER)
        check_array("polynomials", self.polynomials, (len(self.ok), width))
        check_array("day", self.day, self.ok.shape, 1, MAX_SEASON_LENGTH)


def _centred(batch: Batch, day: Ints, roots: Bools) -> tuple[Batch, Floats]:
    """Return the latest rows without gaps, less the mean of two weeks; and that mean."""
    seen = batch.latest(np.full(len(batch), _ROWS))
    seen = replace(seen, y=bent(seen, roots), seasons=day[:, None].astype(float))
    seen = without_gaps(seen)
    lately = seen.latest(2 * _DAYS * day)
    centre = run_means(lately.y, lately.offsets)
    return seen.with_values(seen.y - seen.spread(centre)), centre
