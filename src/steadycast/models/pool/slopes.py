"""Regressors' slopes: the panel's, moved towards each group's, and then towards a series' own."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from steadycast.arrays import ROUNDING, Bools, Floats, zeroed
from steadycast.core.rows import Rows
from steadycast.models.pool.means import (
    PRIOR_ROWS,
    TINY,
    deviations,
    diagonal,
    mean,
    products,
    shrunk,
)
from steadycast.models.pool.terms import DECAY

# Before its rows are seen, a slope is thought to differ from the one above it by this share of
# that one, and by this much. The panel's is thought to be within the last of 0.
_SHARE_APART, _APART, _PANEL_APART = 0.4, 0.03, 0.5
_HALF_OWN = 20  # rows
_CLEAR = 4.0  # standard errors
_FARTHEST = 1.0  # beyond a regressor's own range, in logs or in its unit


@dataclass(frozen=True, kw_only=True)
class Slopes(Rows):
    """Effects on the log of the series, each (windows, regressors)."""

    stored_as: ClassVar = "pool.slopes"

    logged: Bools  # It has been positive here and for most peers, so its slope is an elasticity.
    unit: Floats  # of the others
    usual: Floats  # its recent mean on that scale
    lowest: Floats
    highest: Floats
    of_peers: Floats
    estimate: Floats
    se: Floats
    pooled: Floats  # the share of the estimate that is the peers'
    clear: Floats  # from 0 to 1: how surely the panel's slope is other than 0
    explained: Floats  # (windows,): the share of the peers' variance that regressors explain

    @classmethod
    def lent_for(cls, x: Floats, moments: Floats, scales: Floats, used: Bools) -> Self:
        """Take the peers' slopes for (windows, regressors, dates) values, given `Peers.moments`."""
        squares, crosses, (plain, units) = moments[..., 1:, 1:], moments[..., 1:, 0], scales
        # A slope means something only on the scale that most of its lenders had.
        lent_plain = 2 * plain > squares[:, 0].diagonal(axis1=1, axis2=2) + ROUNDING
        logged = ~(lent_plain | (x <= 0).any(axis=2))
        usual_unit = np.exp(units / np.where(lent_plain, plain, np.inf))
        unit = np.fmax(np.fmax.reduce(np.abs(x), axis=2), usual_unit)
        x = _on_scale(x, logged, unit)
        ridge = diagonal(np.full(unit.shape, _PANEL_APART**-2))
        panel = shrunk(squares[:, 0], crosses[:, 0], 0 * unit, ridge)
        doubt = np.linalg.inv(squares[:, 0] + ridge).diagonal(axis1=1, axis2=2)
        apart = (_SHARE_APART * panel) ** 2 + _APART**2
        groups = shrunk(
            squares[:, 1:], crosses[:, 1:], panel[:, None], diagonal(1 / apart)[:, None]
        )
        moves = ((groups - panel[:, None]) * used[:, 1:, None]).sum(axis=1)
        of_peers = panel + moves / np.maximum(used[:, 1:].sum(axis=1), 1)[:, None]
        return cls(
            logged=logged,
            unit=unit,
            usual=mean(x),
            lowest=np.fmin.reduce(x, axis=2) - _FARTHEST,
            highest=np.fmax.reduce(x, axis=2) + _FARTHEST,
            of_peers=of_peers,
            estimate=of_peers,
            se=np.sqrt(apart + doubt),
            pooled=np.ones_like(unit),
            clear=(1 - _CLEAR**2 * doubt / (panel**2 + TINY)).clip(0),
            explained=((panel * crosses[:, 0]).sum(1) / (moments[:, 0, 0, 0] + ROUNDING)).clip(
                0, 1
            ),
        )

    def updated(self, z: Floats, x: Floats, lag: int, spread: Floats) -> Self:
        """Move the peers' slopes towards those of a series' own (windows, dates) logs."""
        both = np.hstack([z[:, None], self.departures(x)])
        found = deviations(np.where(np.isnan(z)[:, None], np.nan, both), DECAY, lag=lag)
        rows, found = (~np.isnan(found[:, 0])).sum(axis=1), zeroed(found)
        sums, prior = products(found, found), diagonal(self.se**-2)
        # The more rows it has, the less may a slope of its own pass for noise.
        near = prior * (spread + ROUNDING)[:, None, None]
        apart = shrunk(sums[:, 1:, 1:], sums[:, 1:, 0], self.of_peers, near) - self.of_peers
        rough = self.of_peers + apart * (rows**2 / (rows**2 + _HALF_OWN**2))[:, None]
        errors = found[:, 0] - (rough[:, :, None] * found[:, 1:]).sum(axis=1)
        noise = ((errors**2).sum(axis=1) + PRIOR_ROWS * spread) / (rows + PRIOR_ROWS) + ROUNDING
        own = sums / noise[:, None, None]
        variance = np.linalg.inv(own[:, 1:, 1:] + prior).diagonal(axis1=1, axis2=2)
        estimate = shrunk(own[:, 1:, 1:], own[:, 1:, 0], self.of_peers, prior)
        return replace(self, estimate=estimate, se=np.sqrt(variance), pooled=variance / self.se**2)

    def effects(self, x: Floats) -> Floats:
        return self.estimate[..., None] * self.departures(x)

    def departures(self, x: Floats) -> Floats:
        """Return (windows, regressors, dates) values on the slopes' scale, less the usual ones."""
        found = _on_scale(x, self.logged, self.unit)
        return found.clip(self.lowest[..., None], self.highest[..., None]) - self.usual[..., None]


def _on_scale(x: Floats, logged: Bools, unit: Floats) -> Floats:
    logs = np.log(np.maximum(x, np.finfo(float).tiny))
    return np.where(logged[..., None], logs, x / unit[..., None])
