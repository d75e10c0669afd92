"""Rank the orders of costly windows on a cheaper stand-in, then fit the winners exactly."""

from dataclasses import replace

import numpy as np

from steadycast.core.batch import Batch
from steadycast.kernels.arma import REGRESSORS
from steadycast.models.arima.search import FINAL, ROUGH, Found, Plan, Route, run_search
from steadycast.models.stages.gaps import without_gaps

# With more regressors than this, orders are ranked with the regression held at a first estimate.
MANY_REGRESSORS = 12
# With gaps a step costs the state's size squared. Seasonal models are therefore ranked on filled
# values if the gaps are this rare, or if a pass would take more operations than this.
_FEW_GAPS = 0.05
_COSTLY_PASS = 2e7
# A longer window is ranked on its latest rows: this many, or this many seasons if that is more.
ENOUGH_ROWS, _ENOUGH_SEASONS = 5_000, 30
_GAPS_THRIFT, _SPARE_ROWS = 4, 40


def search_orders(batch: Batch, plan: Plan, route: Route, tolerance: float = FINAL) -> Found:
    """Search as `run_search` does. The winners' likelihoods are exact, and of all the rows."""
    gaps = batch.lengths - batch.observed
    size = (plan.bounds[:, 1, 2:4].max(axis=1) + plan.forms[:, 1]) * plan.forms[:, 2]
    rare = (gaps <= _FEW_GAPS * batch.lengths) | (batch.lengths * size**2 > _COSTLY_PASS)
    fill = (gaps > 0) & (size > 0) & rare
    start = plan.blocks[REGRESSORS]
    used = plan.free[:, start:] & (batch.used_columns if batch.x.size else False)
    # Across gaps each coefficient takes a pass of its own, so there the limits are lower.
    thrift = np.where((gaps > 0) & ~fill, _GAPS_THRIFT, 1)
    columns = used.sum(axis=1)
    # A held regression's coefficients go uncounted, which is safe only with rows to spare.
    hold = (columns * thrift > MANY_REGRESSORS) & (batch.observed > columns + size + _SPARE_ROWS)
    enough = np.maximum(ENOUGH_ROWS // thrift, _ENOUGH_SEASONS * batch.season)
    cut = batch.observed > enough
    if not (screened := fill | hold | cut).any():
        return run_search(batch, plan, route, tolerance)

    stand_in = batch
    if fill.any():
        stand_in = replace(batch, y=np.where(batch.spread(fill), without_gaps(batch).y, batch.y))
    stand_in = stand_in.latest(enough) if cut.any() else stand_in
    screening, held = plan, np.flatnonzero(hold)
    if len(held):
        pilot = plan.take(held).only(np.minimum(plan.bounds[held, 1], 1))
        first = run_search(stand_in.take(held), pilot, tolerance=ROUGH).dynamics
        screening = plan.put(held, plan.take(held).holding(first.block(REGRESSORS)))
    found = run_search(stand_in, screening, route, tolerance)
    again = np.flatnonzero(screened & (found.score < np.inf))
    if not len(again):
        return found
    winners = found.dynamics.take(again)
    exact = replace(plan.take(again).only(winners.orders), coef=winners.coef)
    return found.put(again, run_search(batch.take(again), exact, tolerance=tolerance))
