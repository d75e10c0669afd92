"""Values that are far out of line: keying errors, or real promotions. Later rows tell which.

Updates and the audit share this test.
"""

import numpy as np

from steadycast.arrays import ROUNDING, Bools, Ints, run_rms, run_sums
from steadycast.core.batch import Batch
from steadycast.core.forecaster import Can
from steadycast.models.fitted import Fitted
from steadycast.models.stages.shocks import can_show_shocks
from steadycast.probability import student_quantile

_FALSE_ALARMS = 1e-4  # per new value and sign
_FEWEST_ERRORS = 6  # to judge a new one by
_LUMPY_MARGIN = 3.0  # times its largest error so far, for a series that is often zero or blank


def event_rows(fitted: Fitted, firsts: Ints) -> Ints:
    """Return the rows of a fit's events, even dismissed ones, given each series' first row."""
    shocks = fitted.shocks
    listed = ((shocks.kinds != 0) | (shocks.sizes != 0)) & fitted.ok[:, None]
    return (firsts[:, None] + shocks.positions)[listed]


def surprises(fitted: Fitted, batch: Batch, fresh: Bools) -> Bools:
    """Mark the `fresh` rows that are far out of line, though the fit has no event there.

    Windows hold their whole series. The limit is a far quantile of the errors on the other rows,
    or their largest.
    """
    if Can.RESIDUALS not in fitted.model.can:
        return np.zeros_like(fresh)
    # A blend's first member shows a wild value as well as all do, for a fraction of the time.
    run = fitted.parametric.run(batch)
    errors, firsts = abs(run.residuals), batch.offsets[:-1]
    old = np.where(fresh, np.nan, errors)
    old[event_rows(fitted, firsts)] = np.nan
    counts = run_sums(~np.isnan(old), batch.offsets)
    far = student_quantile(np.full(len(batch), _FALSE_ALARMS), counts.clip(_FEWEST_ERRORS) / 2)
    margin = np.where(can_show_shocks(batch, batch.y), 1.0, _LUMPY_MARGIN)
    limits = np.maximum(far * run_rms(old, batch.offsets), margin * np.fmax.reduceat(old, firsts))
    limits[counts < _FEWEST_ERRORS] = np.inf
    # After a gap, the prediction reaches further.
    known = np.flatnonzero(~np.isnan(batch.y))
    allowed = batch.spread(limits)
    allowed[known[1:]] *= np.sqrt(np.diff(known))
    return fresh & (errors > allowed + ROUNDING * abs(run.fitted.transform.forward(batch)))
