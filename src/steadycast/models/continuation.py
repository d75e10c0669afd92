"""A frozen fit on more of its series than it was learned from."""

from dataclasses import replace

import numpy as np

from steadycast.arrays import Floats, run_sums
from steadycast.core.batch import Batch
from steadycast.core.panel import Panel
from steadycast.errors import InputError
from steadycast.models.fit import Fit
from steadycast.models.fitted import Fitted
from steadycast.models.stages.shocks import NONE, PULSE, SHIFT, UNDECIDED

# What a last jump may turn out to be. As no event, it is left for the dynamics to absorb.
_READINGS = np.array([PULSE, SHIFT, NONE])


def with_jumps_decided(fitted: Fitted, batch: Batch) -> Fitted:
    """Settle each undecided jump that values now follow, by the least squared one-step errors."""
    windows, slots = np.nonzero(fitted.shocks.kinds == UNDECIDED)
    if not len(windows):
        return fitted
    own, rows = fitted.take(windows), batch.take(windows)
    after_jump = rows.positions - rows.spread(fitted.shocks.positions[windows, slots])
    followed = run_sums((after_jump > 0) & ~np.isnan(rows.y), rows.offsets) > 0
    losses = []
    for reading in _READINGS:
        own.shocks.kinds[np.arange(len(windows)), slots] = reading
        errors = np.nan_to_num(own.run(rows).residuals) * (after_jump != 0)
        losses.append(run_sums(errors**2, rows.offsets))
    kinds = fitted.shocks.kinds.copy()
    kinds[windows, slots] = np.where(followed, _READINGS[np.argmin(losses, axis=0)], UNDECIDED)
    return replace(fitted, shocks=replace(fitted.shocks, kinds=kinds))


def applied_to(fit: Fit, y: Floats, X: Floats | None, start: int | None = None) -> Fit:
    """Return one series' fit on another stretch of it, with the regressors in the same order.

    The stretch begins at position `start`, which by default is told from the values it repeats.
    """
    given, old = Panel.from_arrays(y, X), fit.batch
    if given.regressors.shape[1] != len(old.names):
        raise InputError(f"X needs the {len(old.names)} columns that the model was fitted with.")
    blanks = len(y) - len(given.values)
    start = _overlap_start(old.y, given.values) if start is None else start + blanks
    batch = replace(
        old, y=given.values, offsets=given.offsets, x=given.regressors, starts=np.array([start])
    )
    if fit.fitted.cannot_take(batch)[0]:
        raise InputError("The model's transform cannot take a zero or a negative value; fit again.")
    return Fit(with_jumps_decided(fit.fitted, batch), batch, fit.learned_from or old)


def _overlap_start(old: Floats, new: Floats) -> int:
    """Return the first position from which `new` repeats `old`, or else the one after its end."""
    for start in np.flatnonzero(old == new[0]).tolist():
        shared = min(len(old) - start, len(new))
        if np.array_equal(old[start : start + shared], new[:shared], equal_nan=True):
            return start
    return len(old)
