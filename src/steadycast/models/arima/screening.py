"""Rank the orders of costly windows on a cheaper stand-in, then fit the winners exactly."""

from dataclasses import replace

import numpy as np

from steadycast.arrays import Bools, Ints, offsets_of, run_sums
from steadycast.core.batch import Batch
from steadycast.kernels.arma import CONSTANT, MA, REGRESSORS, SAR, SMA
from steadycast.kernels.task import SETTLE
from steadycast.models.arima.dynamics import ArimaDynamics
from steadycast.models.arima.search import (
    FINAL,
    RANKED,
    ROUGH,
    Found,
    Plan,
    Route,
    refit,
    run_search,
)
from steadycast.models.stages.gaps import without_gaps

# With more regressors than this, orders are ranked with the regression held at a first estimate.
MANY_REGRESSORS = 5
# With gaps a step costs the state's size squared. Seasonal models are therefore ranked on filled
# values if the gaps are this rare, or if a pass would take more operations than this.
_FEW_GAPS = 0.05
_COSTLY_PASS = 2e7
# A longer window is ranked on its latest rows: this many, or this many seasons if that is more.
ENOUGH_ROWS, _ENOUGH_SEASONS = 5_000, 30
_GAPS_THRIFT, _SPARE_ROWS = 4, 40
# A rough search ranks seasonal models on fewer values, and fills gaps up to this share.
_ROUGH_VALUES, _MOST_FILLED = 500, 0.25
# In a short window, a candidate that starts badly seldom ends well.
_HASTE = 0.4
# Its likelihood is exact over this many seasons, or rows, if the window holds four times as many.
_EXACT_SEASONS, _EXACT_ROWS = 4, 100
# Under a season this long, the winner too is fitted to a bounded history: twelve weeks of hours.
_LONG_SEASON, _FITTED_SEASONS, _EXACTLY_FITTED = 20, 84, 10
_LONGEST_MEMORY = 0.96  # what such a fit may keep of its past from one season to the next


def settling_rows(batch: Batch) -> Ints:
    """Return after how many rows a rough likelihood turns conditional; 0 in a short window."""
    rows = np.maximum(_EXACT_SEASONS * batch.season, _EXACT_ROWS)
    return np.where(batch.observed >= 4 * rows, rows, 0)


def latest_stretch(batch: Batch, values: Ints | int = _ROUGH_VALUES) -> Batch:
    """Return each window's latest values, with whole seasons cut out of its long gaps.

    Only the dynamics can be fitted to it, since its rows no longer stand for their times.
    """
    batch = batch.latest(np.maximum(values, _ENOUGH_SEASONS * batch.season))
    missing, rows = np.isnan(batch.y), np.arange(len(batch.y))
    long = batch.spread((settling_rows(batch) > 0) & (batch.season > 1))
    if not (missing & long).any():
        return batch
    first, stop = batch.spread(batch.offsets[:-1]), batch.spread(batch.offsets[1:])
    start = np.maximum(np.maximum.accumulate(np.where(missing, 0, rows + 1)), first)
    end = np.minimum(np.minimum.accumulate(np.where(missing, len(rows), rows)[::-1])[::-1], stop)
    season = batch.spread(batch.season)
    kept = ~(missing & long) | (rows - start <= (end - start - 1) % season)
    offsets = offsets_of(run_sums(kept, batch.offsets).astype(np.int64))
    return batch.but(y=batch.y[kept], x=batch.x[kept], offsets=offsets)


def _is_dear(batch: Batch) -> Bools:
    return (batch.season >= _LONG_SEASON) & (settling_rows(batch) > 0)


def refit_thriftily(batch: Batch, like: ArimaDynamics) -> Found:
    """Do as `refit` does, but on the latest rows where a long season makes each of them dear."""
    dear = _is_dear(batch)
    # A regressor may have moved only long ago.
    whole = ~dear | batch.used_columns.any(axis=1)
    part = batch.latest(np.where(whole, batch.observed, _FITTED_SEASONS * batch.season))
    found = refit(part, like, dear * _EXACTLY_FITTED * batch.season, RANKED)
    if not dear.any():
        return found
    # An MA root on the unit circle averages all that it is run on, the rows never fitted included.
    ma, seasonal_ma = found.dynamics.block(MA), found.dynamics.block(SMA)
    ma[dear] *= _LONGEST_MEMORY ** (np.arange(1, ma.shape[1] + 1) / batch.season[dear, None])
    seasonal_ma[dear] = np.maximum(seasonal_ma[dear], -_LONGEST_MEMORY)
    return found


def rank_roughly(batch: Batch, plan: Plan, route: Route) -> Found:
    """Search on each window's latest values. The scores only compare searches of one window."""
    seasonal, dear = batch.season > 1, _is_dear(batch)
    # A second seasonal MA term would double the state of a long season, for no gain in accuracy.
    plan.bounds[dear, 1, SMA] = np.minimum(plan.bounds[dear, 1, SMA], 1)
    plan.forms[:, SETTLE] = np.maximum(
        _EXACT_SEASONS * batch.season * seasonal, settling_rows(batch)
    )
    plan.haste[batch.observed < _ROUGH_VALUES] = _HASTE
    values = np.where(seasonal, _ROUGH_VALUES, 2 * _ROUGH_VALUES)
    batch = latest_stretch(batch, np.where(batch.used_columns.any(axis=1), batch.observed, values))
    return run_search(mostly_filled(batch, seasonal * plan.forms[:, SETTLE]), plan, route, ROUGH)


def mostly_filled(batch: Batch, settling: Ints) -> Batch:
    """Fill the gaps of the windows that have a time to settle, outlast it, and are mostly known."""
    fill = (batch.observed > settling) & (settling > 0) & (batch.observed < batch.lengths)
    if not (fill := fill & (batch.observed >= (1 - _MOST_FILLED) * batch.lengths)).any():
        return batch
    return batch.but(y=np.where(batch.spread(fill), without_gaps(batch).y, batch.y))


def search_orders(batch: Batch, plan: Plan, route: Route, tolerance: float = FINAL) -> Found:
    """Search as `run_search` does. The winners' likelihoods are exact, and of all the rows."""
    gaps = batch.lengths - batch.observed
    size = (plan.bounds[:, 1, SAR:CONSTANT].max(axis=1) + plan.forms[:, 1]) * plan.forms[:, 2]
    rare = (gaps <= _FEW_GAPS * batch.lengths) | (batch.lengths * size**2 > _COSTLY_PASS)
    fill = (gaps > 0) & (size > 0) & rare
    start = plan.blocks[REGRESSORS]
    used = plan.free[:, start:] & (batch.used_columns if batch.x.size else False)
    # Across gaps each coefficient takes a pass of its own, so there the limits are lower.
    thrift = np.where((gaps > 0) & ~fill, _GAPS_THRIFT, 1)
    columns = used.sum(axis=1)
    # A held regression's coefficients go uncounted, which is safe only with rows to spare.
    hold = (columns + thrift - 1 > MANY_REGRESSORS) & (
        batch.observed > columns + size + _SPARE_ROWS
    )
    enough = np.maximum(ENOUGH_ROWS // thrift, _ENOUGH_SEASONS * batch.season)
    cut = batch.observed > enough
    if not (screened := fill | hold | cut).any():
        return run_search(batch, plan, route, tolerance)

    stand_in = batch
    if fill.any():
        stand_in = batch.but(y=np.where(batch.spread(fill), without_gaps(batch).y, batch.y))
    stand_in = stand_in.latest(enough) if cut.any() else stand_in
    screening, held = replace(plan, forms=plan.forms.copy()), np.flatnonzero(hold)
    screening.forms[:, SETTLE] = hold * settling_rows(stand_in)
    if len(held):
        own = screening.take(held)
        pilot = own.only(np.minimum(own.bounds[:, 1], 1))
        first = run_search(stand_in.take(held), pilot, tolerance=ROUGH)
        screening = screening.put(held, own.holding(first.dynamics.block(REGRESSORS)))
    found = run_search(stand_in, screening, route, tolerance)
    again = np.flatnonzero(screened & (found.score < np.inf))
    if not len(again):
        return found
    winners = found.dynamics.take(again)
    exact = replace(plan.take(again).only(winners.orders), coef=winners.coef)
    return found.put(again, run_search(batch.take(again), exact, tolerance=tolerance))
