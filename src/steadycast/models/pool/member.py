"""The member of a blend that forecasts a series from its peers."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cached_property
from typing import ClassVar, NamedTuple, NoReturn

import numpy as np

from steadycast.arrays import Bools, Floats, Ints, run_means, run_sums, zeroed
from steadycast.core.batch import Batch
from steadycast.core.distribution import Dependence, Distribution
from steadycast.core.marginals import NODE_WEIGHTS, NODES, Tabulated
from steadycast.models.fitted import Fitted
from steadycast.models.inference import Coefficients
from steadycast.models.pool.loan import Loan, views
from steadycast.models.pool.means import earlier_mean
from steadycast.models.pool.peers import Peers, has_peers
from steadycast.models.pool.terms import DECAY, SHIFT, regressors_of
from steadycast.models.run import FamilyRun, Run
from steadycast.models.stages.transforms import MOST_SKEW

NAME = "peers"
_NO_ORDERS = "A series' peers have no orders and no likelihood."
_RETURNS = 0.5  # of the mean: a series that goes further below zero is no amount, and has no log
_SCORES = 0.88 * NODES * (1 + 0.07 * NODES**2)  # of errors, with tails like Student's t
_CLEAR = 1.0  # standard errors, within which a slope is as good as left out
_NAMED = 0.5  # of the largest loading
_STEEPEST, _MEAN_NOISE = 0.05, 0.05  # a Box-Cox power; and of a mean, as a share of it


@dataclass(frozen=True, kw_only=True)
class Borrowed(Fitted):
    """A loan for each window, beside the blend's preparation, of which it uses the seasons."""

    stored_as: ClassVar = "pool.borrowed"

    regressors: tuple[str, ...]
    loan: Loan

    @classmethod
    def learn(cls, run: FamilyRun) -> Borrowed | None:
        """Return None if no window has peers that are shown to fit it."""
        first, batch = run.fitted, run.batch
        if batch.pool is None:
            return None
        size = run_means(batch.y, batch.offsets)
        lowest = np.fmin.reduceat(batch.y, batch.offsets[:-1])
        usable = first.ok & (size > 0) & (lowest >= -_RETURNS * size)
        usable &= 2 * run_sums(_has_terms(first, run.columns), batch.offsets) <= batch.lengths
        loan, ok = None, np.zeros(len(batch), dtype=bool)
        for windows, view in views(batch, first.cycles, usable):
            found = Loan.learn(view)
            loan = (loan or found.take(np.zeros(len(batch), dtype=np.int64))).put(windows, found)
            ok[windows] = found.worth > 0
        if loan is None or not ok.any():
            return None
        own = {field.name: getattr(first, field.name) for field in fields(Fitted)}
        own["failure"] = np.where(ok, "", "no peers are shown to fit it").astype(object)
        return cls(**own, regressors=batch.regressors, loan=loan)

    @property
    def parametric(self) -> NoReturn:
        raise TypeError(_NO_ORDERS)

    @property
    def n_params(self) -> Ints:
        """The loadings, and the slopes as far as they are the series' own."""
        own = (self.loan.peers > 0).sum(axis=1) + (1 - self.loan.slopes.pooled).sum(axis=1)
        return np.where(self.ok, np.rint(own), 0).astype(np.int64)

    def coefficients(self) -> dict[str, Floats]:
        """Its slopes are on another scale than the blend's; `slope_columns` has them."""
        return {}

    def structure(self) -> list[str]:
        return [NAME] * len(self)

    def named(self, batch: Batch) -> np.ndarray:
        """Name the groups that each window leans on, most first, or return "" for none."""
        labels = np.full(len(self), "", dtype=object)
        if (pool := batch.pool) is None:
            return labels
        loadings, peers, source = np.abs(self.loan.loadings), self.loan.peers, pool.source
        order = np.argsort(-loadings, axis=1, kind="stable")
        shown = (loadings >= _NAMED * loadings.max(axis=1, keepdims=True)) & (peers > 0)
        for window in np.flatnonzero(self.ok):
            place = pool.place_of(batch.series[window, None])[0]
            columns = zip(source.id_names, source.ids, strict=True)
            groups = ["all", *(f"{name}={ids[place]}" for name, ids in columns)]
            groups.append(f"like {self.loan.nearest[window]}")
            labels[window] = ", ".join(
                f"{groups[g]} ({peers[window, g]:,} series)"
                for g in order[window]
                if shown[window, g]
            )
        return labels

    def slope_columns(self) -> tuple[Ints, dict[str, np.ndarray]]:
        """Return the windows and columns of its rows in `coefficients`.

        They have no p-value, which would be read as evidence from the series' own rows.
        """
        slopes = self.loan.slopes
        windows, terms = cells = np.nonzero(self.ok[:, None].repeat(len(self.regressors), axis=1))
        unit = np.where(slopes.logged, 1.0, slopes.unit)[cells]
        unit /= (1 + SHIFT + self.loan.zeros)[windows]  # The shift flattens the log.
        found = Coefficients(
            windows,
            term=np.array(self.regressors, dtype=object)[terms],
            estimate=slopes.estimate[cells] / unit,
            se=slopes.se[cells] / unit,
            freedom=np.full(len(unit), np.inf),
            left_out=np.full(len(unit), ""),
        )
        return windows, found.columns() | {
            "p": np.full(len(unit), np.nan),
            "scale": np.where(slopes.logged[cells], "elasticity", "log"),
            "left_out": found.left_out,
            "member": np.full(len(unit), NAME),
            "pooled": slopes.pooled[cells],
        }

    def uses(self, names: tuple[str, ...]) -> Bools:
        slopes, named = self.loan.slopes, np.isin(self.regressors, names)
        return self.ok & (np.abs(slopes.estimate) > _CLEAR * slopes.se)[:, named].any(axis=1)

    def cannot_take(self, batch: Batch) -> Bools:
        return np.zeros(len(batch), dtype=bool)

    def run(self, batch: Batch, horizon: int = 0, future: Floats | None = None) -> BorrowedRun:
        if future is None:
            future = np.full((len(batch), horizon, len(batch.names)), np.nan)
        return BorrowedRun(
            fitted=self,
            batch=batch,
            core=batch,
            columns=np.empty((len(batch.y), 0)),
            future_columns=np.empty((len(batch), horizon, 0)),
            shocks=np.zeros(len(batch.y)),
            future=future,
        )


def _has_terms(fitted: Fitted, columns: Floats) -> Bools:
    """Mark the rows at which a term that was asked for acts. The peers know nothing of it."""
    asked = fitted.design.places[: len(fitted.model.terms)]
    used = columns[:, asked[0].start : asked[-1].stop] if asked else columns[:, :0]
    return np.count_nonzero(used, axis=1) > 0


class Outlook(NamedTuple):
    """The parts of the shifted log, as in `Path`: each row of a batch, then (windows, horizon)."""

    level: Floats
    growth: Floats
    season: Floats
    hindsight: Floats
    effects: Floats  # (regressors, ...)
    variance: Floats  # (windows, horizon)


@dataclass(frozen=True, kw_only=True)
class BorrowedRun(Run):
    fitted: Borrowed
    future: Floats

    @property
    def parametric(self) -> NoReturn:
        raise TypeError(_NO_ORDERS)

    @cached_property
    def parts(self) -> Outlook:
        fitted, batch, horizon = self.fitted, self.batch, self.horizon
        future = regressors_of(batch, self.future).swapaxes(0, 1)
        rows = len(batch.y) + len(batch) * horizon
        found = np.full((4 + future.shape[1], rows), np.nan)
        variance = np.full((len(batch), horizon), np.nan)
        for windows, view in views(batch, fitted.cycles, fitted.ok):
            parts, variance[windows] = fitted.loan.take(windows).outlook(view, future[windows])
            steps = len(batch.y) + windows[:, None] * horizon + np.arange(horizon)
            places = np.hstack([view.rows + batch.offsets[windows, None], steps])
            inside = np.hstack([view.rows >= 0, steps >= 0])
            found[:, places[inside]] = parts[:, inside]
        return Outlook._make([*found[:4], found[4:], variance])

    @property
    def unseen_share(self) -> Floats:
        """The share of its panel's dates that came before each window."""
        share = np.zeros(len(self.batch))
        if len(windows := np.flatnonzero(self.fitted.ok & has_peers(self.batch))):
            part = self.batch.take(windows)
            share[windows] = 1 - part.lengths / np.maximum(Peers(part).history, part.lengths)
        return share

    def lent(self, slopes: Floats) -> Floats:
        """Return the (regressors, windows, horizon) logs of borrowed effects that `slopes` lack."""
        loan, count = self.fitted.loan, len(self.fitted.regressors)
        past, ahead = np.split(self.parts.effects, [len(self.batch.y)], axis=1)
        # The other members' levels hold the effects of late.
        past = np.where(np.isnan(self.batch.y), np.nan, past)
        lately = earlier_mean(past, DECAY, self.batch.offsets)[:, self.batch.offsets[1:] - 1, None]
        effects = ahead.reshape(count, len(self.batch), self.horizon) - lately
        lacking = np.isnan(slopes[:, :count]).T & self.fitted.ok
        return zeroed(effects * (lacking * loan.slopes.pooled.T * loan.worth)[..., None])

    @cached_property
    def _besides_level(self) -> Floats:
        parts = self.parts
        return parts.growth + parts.season + parts.effects.sum(axis=0) + parts.hindsight

    def in_units(self, logs: Floats) -> Floats:
        """Undo the shifted log of (windows, ...) values."""
        shift = self.fitted.loan.shift.reshape((-1,) + (1,) * (logs.ndim - 1))
        return np.maximum(np.exp(logs) - shift, 0)

    @cached_property
    def predicted(self) -> Floats:
        logs = (self.parts.level + self._besides_level)[: len(self.batch.y)]
        return np.maximum(np.exp(logs) - self.batch.spread(self.fitted.loan.shift), 0)

    @property
    def one_step(self) -> Floats:
        return self.fitted.transform.scaled(self.predicted, self.batch)

    def past(self, origins: Ints, steps: int) -> Floats:
        level = self.batch.at(origins, self.parts.level)[:, :, None]
        targets = origins[:, :, None] + np.arange(steps)
        return self.in_units(level + self.batch.at(targets, self._besides_level))

    @cached_property
    def distribution(self) -> Distribution:
        batch, first, variance = self.batch, self.fitted, self.parts.variance
        centre = (self.parts.level + self._besides_level)[len(batch.y) :].reshape(variance.shape)
        if first.model.terms:
            longer, past = batch.extended(self.future)
            acting = _has_terms(first, zeroed(first.design.columns(longer)[~past]))
            centre = np.where(acting.reshape(centre.shape), np.nan, centre)
        factors = _factors(np.sqrt(variance), self._smearing(), batch.observed)
        shift = first.loan.shift[:, None, None]
        values = np.maximum(np.exp(centre)[..., None] * factors - shift, 0)
        return Distribution(
            marginals=Tabulated(NODES, values),
            usual_point="mean",
            dependence=self._dependence,
            keys=batch.keys,
        )

    def _smearing(self) -> Floats:
        """Return the ratio of each window's mean to its median, as its own rows show it."""
        batch, parts, rows = self.batch, self.parts, len(self.batch.y)
        level = np.roll(parts.level[:rows], -1)  # once each row has been seen
        level[batch.offsets[1:] - 1] = parts.level[rows :: self.horizon] if self.horizon else np.nan
        fitted = np.exp(level + self._besides_level[:rows])
        pairs = np.column_stack([batch.y + batch.spread(self.fitted.loan.shift), fitted])
        actual, expected = run_means(pairs + 0 * pairs[:, ::-1], batch.offsets).T
        return np.nan_to_num(actual / expected, nan=1.0)

    def _dependence(self) -> Dependence:
        variance, lasting = self.parts.variance, self.fitted.loan.level_doubt(self.batch.observed)
        first = np.fmax(variance[:, 0] - lasting, np.finfo(float).eps)
        psi = np.sqrt(np.diff(variance, prepend=lasting[:, None]).clip(0) / first[:, None])
        return Dependence(psi, lasting / first)


def _factors(sd: Floats, smearing: Floats, rows: Ints) -> Floats:
    """Return (windows, horizon, NODES) multiples of the median, for errors of this spread in logs.

    A noisy series' mean hangs on its upper tail. That is therefore drawn between a straight one
    and a nearly exponential one, so that the first step's mean is as the `smearing` says.
    """
    errors = sd[..., None] * _SCORES
    above, below = np.maximum(errors, 0), np.exp(np.minimum(errors, 0))
    straight, steep = below + above, below * (1 + _STEEPEST * above) ** (1 / _STEEPEST)
    lows, highs = ((each * NODE_WEIGHTS).sum(axis=2) for each in (straight, steep))
    low, gap = lows[:, :1], (highs - lows)[:, :1]
    doubt = _MEAN_NOISE**2 + (2 * gap / np.maximum(rows, 1)[:, None] ** 2) ** 2
    skew = ((gap * (smearing[:, None] - low) + doubt) / (gap**2 + doubt)).clip(0, 1)
    # Doubt about the level further ahead is no reason to expect growth.
    room = np.maximum(low + skew * gap, 1 + MOST_SKEW) - lows
    skew = np.minimum(skew, room.clip(0) / np.maximum(highs - lows, np.finfo(float).eps))
    return straight + skew[..., None] * (steep - straight)
