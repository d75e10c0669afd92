"""A forecast whose regressors are forecast too, with their doubt carried into its intervals."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from steadycast.arrays import Floats, Ints, run_sums
from steadycast.core.batch import Batch
from steadycast.core.distribution import Dependence, Distribution
from steadycast.core.marginals import Marginals
from steadycast.models.draws import even_normals
from steadycast.models.families.steady_arima import SteadyARIMA
from steadycast.models.fitted import Fitted
from steadycast.models.inputs import steps_needed
from steadycast.models.run import FamilyRun, Run
from steadycast.models.stages.design import Design
from steadycast.models.stages.regression import effect
from steadycast.models.terms import Term

_PAIRS = 128  # of opposite paths of the regressors
_STEPS_AT_ONCE = 2**15  # over all the paths and windows that are in memory together
_RIDGE = 1e-8  # lets regressors that are copies of each other be drawn


class Outlook(NamedTuple):
    """A forecast, with the regressors' values that it rests on."""

    future: Floats  # (windows, horizon, batch.names), NaN where the model needs none
    run: Run  # given those values as if they were known
    distribution: Distribution


def outlook(fitted: Fitted, batch: Batch, horizon: int, future: Floats | None = None) -> Outlook:
    """Forecast with these future regressors, or else with forecasts from each window's own rows.

    The regressors' errors move together as their one-step errors did. Paths of them are put
    through the fit's terms and slopes, and the variance of the effect joins the forecast's own.
    """
    if future is not None:
        run = fitted.run(batch, horizon, future)
        return Outlook(future, run, run.distribution)
    future = np.full((len(batch), horizon, len(batch.names)), np.nan)
    names = list(steps_needed(fitted.model, batch.names, batch.auxiliary, horizon))
    if not names:
        return outlook(fitted, batch, horizon, future)

    # A spike in a regressor may come again, so it counts towards the doubt and is no shock.
    model = SteadyARIMA(
        season_length=fitted.model.season_length, robust=False, transform=None, lower=None
    )
    drivers = {}
    for column in map(batch.names.index, names):
        own = batch.with_values(batch.x[:, column].copy())
        drivers[column] = model.learn(own).parametric.run(own, horizon)
        future[:, :, column] = drivers[column].mean
        if fitted.closures:  # A flag's forecast is never exactly 0 or 1.
            flag = run_sums(own.y * (1 - own.y) ** 2 > 0, own.offsets) == 0
            flag &= fitted.closures.of((batch.names[column],))
            future[flag, :, column] = future[flag, :, column].clip(0, 1).round()
    run = fitted.run(batch, horizon, future)
    shift, doubt = _effect_moments(fitted, batch, future, drivers)
    widened = replace(
        run.distribution,
        marginals=fitted.bounds.apply(_Doubted(run, shift, doubt), batch),
        dependence=partial(_joint_dependence, run, doubt),
    )
    return Outlook(future, run, widened)


def _effect_moments(
    fitted: Fitted, batch: Batch, future: Floats, drivers: dict[int, FamilyRun]
) -> tuple[Floats, Floats]:
    """Return the (windows, horizon) mean and spread of what the regressors' errors would add."""
    horizon, runs = future.shape[1], list(drivers.values())
    noise = even_normals(_PAIRS, (1 + horizon) * len(runs)).reshape(_PAIRS, 1 + horizon, -1)
    mixing, dependences = _mixing(batch, runs), [run.dependence() for run in runs]
    pairs = int(np.clip(_STEPS_AT_ONCE // (2 * horizon), 1, _PAIRS))
    size = max(_STEPS_AT_ONCE // (2 * pairs * horizon), 1)
    total, squares = np.zeros((2, len(batch), horizon))
    for windows in np.split(np.arange(len(batch)), range(size, len(batch), size)):
        for draws in np.split(noise, range(pairs, _PAIRS, pairs)):
            errors = np.zeros((len(windows), len(draws), *future.shape[1:]))
            for i, (column, run) in enumerate(drivers.items()):
                mixed = (draws * mixing[windows, None, None, i]).sum(axis=-1)
                scores = Dependence(*(part[windows] for part in dependences[i])).scores(mixed)
                errors[..., column] = scores * run.sd[windows, None]
            errors = np.concatenate([np.zeros_like(errors[:, :1]), errors, -errors], axis=1)
            effects = _effects(fitted, batch, windows, future[windows, None] + errors)
            total[windows] += effects.sum(axis=1)
            squares[windows] += (effects**2).sum(axis=1)
    mean = total / (2 * _PAIRS)
    return mean, np.sqrt(np.maximum(squares / (2 * _PAIRS) - mean**2, 0))


def _mixing(batch: Batch, runs: list[FamilyRun]) -> Floats:
    """Return the (windows, runs, runs) Cholesky factors of the one-step errors' correlations."""
    errors = np.nan_to_num(np.column_stack([run.residuals for run in runs]))
    sizes = np.sqrt(run_sums(errors**2, batch.offsets))
    errors /= batch.spread(np.where(sizes > 0, sizes, 1))
    products = [run_sums(errors * column[:, None], batch.offsets) for column in errors.T]
    same = np.eye(len(runs), dtype=bool)
    return np.linalg.cholesky(np.where(same, 1 + _RIDGE, np.stack(products, axis=1)))


def _effects(fitted: Fitted, batch: Batch, windows: Ints, futures: Floats) -> Floats:
    """Return the effect of each of (windows, paths, horizon, names) futures less the first's."""
    _, paths, horizon, width = futures.shape
    copies = windows.repeat(paths)
    last = batch.offsets[1:] - 1
    last_rows = replace(
        batch,
        y=batch.y[last],
        x=batch.x[last],
        offsets=np.arange(len(last) + 1),
        starts=batch.stops - 1,
    )
    ahead, _ = last_rows.take(copies).extended(futures.reshape(len(copies), horizon, width))

    # Terms that are made from time alone are the same on every path.
    design, places = only_terms(fitted.design, lambda term: bool(term.columns))
    slopes = fitted.slopes[:, places][copies]
    columns = np.nan_to_num(design.take(copies).columns(ahead))
    direct = effect(columns, slopes, 1 + horizon).reshape(len(windows), paths, -1)
    changes = ahead.with_columns((direct - direct[:, :1]).reshape(-1, 1), ("effect",))
    return fitted.parametric.dynamics.take(copies).carry(changes).reshape(direct.shape)[:, 1:, 1:]


def only_terms(design: Design, wanted: Callable[[Term], bool]) -> tuple[Design, Ints]:
    """Return the design of the regressors and these terms, and where its columns were."""
    kept = [*map(wanted, design.terms)]
    fields = "terms", "settings", "term_names"
    lists: Any = {name: tuple(compress(getattr(design, name), kept)) for name in fields}
    part = Design(regressors=design.regressors, **lists)
    return part, np.flatnonzero(np.isin(design.names, part.names))


@dataclass(frozen=True)
class _Doubted(Marginals):
    """A run's forecast plus an independent normal error on the scale that it was fitted on.

    Each quantile's distance from the median grows as a standard deviation would.
    """

    run: Run
    shift: Floats
    doubt: Floats

    def at(self, scores: Floats) -> Floats:
        known, scaled = self.run.distribution, self.run.fitted.transform.scaled
        values = known.marginals.at(scores)
        centre = scaled(known.median[:, :, None])
        distance = np.hypot(scaled(values) - centre, self.doubt[:, :, None] * scores)
        moved = centre + self.shift[:, :, None] + np.sign(scores) * distance
        wider = self.run.fitted.transform.inverse(moved)
        return np.where((self.doubt[:, :, None] > 0) & ~np.isnan(wider), wider, values)

    def mean(self) -> Floats:
        known = self.run.distribution
        return known.mean + (super().mean() - Marginals.mean(known.marginals))


def _joint_dependence(run: Run, doubt: Floats) -> Dependence:
    """Return one response to stand for the series' own innovations and its regressors'."""
    psi, drift = run.distribution.dependence()
    own = psi * np.nan_to_num(run.parametric.sd[:, :1])
    added = np.sqrt(np.maximum(np.diff(doubt**2, axis=1, prepend=0), 0))
    joint = np.copysign(np.hypot(own, added), own + added)
    usable = (joint[:, :1] > 0) & doubt.any(axis=1, keepdims=True)
    return Dependence(np.divide(joint, joint[:, :1], out=psi.copy(), where=usable), drift)
