"""New values that are far out of line: keying errors, or real promotions. Later rows tell which."""

import numpy as np

from steadycast.arrays import Bools, run_sums
from steadycast.core.batch import Batch
from steadycast.models.fitted import Fitted
from steadycast.models.stages.shocks import NONE, can_show_shocks
from steadycast.probability import student_quantile

_FALSE_ALARMS = 1e-4  # per new value and sign
_FEWEST_ERRORS = 6  # to judge a new one by
_LUMPY_MARGIN = 3.0  # times its largest error so far, for a series that is often zero or blank
_ROUNDING = 1e-9


def surprises(fitted: Fitted, batch: Batch, fresh: Bools) -> Bools:
    """Mark the `fresh` rows that are far out of line, in windows that hold their whole series.

    The limit is a far quantile of the errors on the rows that are not `fresh`, or their largest.
    """
    # A blend's first member shows a wild value as well as all do, for a fraction of the time.
    run = fitted.parametric.run(batch)
    errors = run.residuals
    old = np.where(fresh | at_shocks(fitted, batch), np.nan, errors)
    counts = run_sums(~np.isnan(old), batch.offsets)
    spread = np.sqrt(run_sums(np.nan_to_num(old) ** 2, batch.offsets) / np.maximum(counts, 1))
    largest = np.maximum.reduceat(np.abs(np.nan_to_num(old)), batch.offsets[:-1])
    margin = np.where(can_show_shocks(batch, batch.y), 1.0, _LUMPY_MARGIN)
    far = student_quantile(np.full(len(batch), _FALSE_ALARMS), np.maximum(counts / 2, 3))
    limits = np.maximum(far * spread, margin * largest)
    limits[(counts < _FEWEST_ERRORS) | ~fitted.ok] = np.inf
    # After a gap, the prediction reaches further.
    rows = np.arange(len(errors))
    steps = np.diff(np.maximum.accumulate(np.where(np.isnan(batch.y), 0, rows)), prepend=0)
    allowed = batch.spread(limits) * np.sqrt(np.maximum(steps, 1))
    rounding = _ROUNDING * np.abs(run.fitted.transform.forward(batch))
    return fresh & (np.abs(errors) > allowed + rounding)


def at_shocks(fitted: Fitted, batch: Batch) -> Bools:
    """Mark the rows at which a fit has an event, even one that later rows have dismissed."""
    shocks, marked = fitted.shocks, np.zeros(len(batch.y), dtype=bool)
    windows, slots = np.nonzero(((shocks.kinds != NONE) | (shocks.sizes != 0)) & fitted.ok[:, None])
    marked[batch.offsets[windows] + shocks.positions[windows, slots]] = True
    return marked
