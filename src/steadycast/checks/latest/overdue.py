"""How far each series' values stop short of the end of the data."""

import numpy as np

from steadycast.arrays import Bools, Ints, groups_of
from steadycast.core.panel import Panel
from steadycast.core.time.calendar import ORIGIN, STEP
from steadycast.evaluation.origins import ends_of

# Series that start and end at all sorts of dates have no end in common. A date is the data's end
# if half of them stop there; or a quarter, for a series that misses it by only a few periods.
_MOST, _MANY, _FEW_PERIODS = 0.5, 0.25, 3


def overdue(panel: Panel) -> Ints:
    """Count the periods without a value: blank last rows, and those that other series have."""
    ends, grids = ends_of(panel), panel.calendar.grids
    missing = panel.lengths - ends
    last = grids[:, ORIGIN] + ends * grids[:, STEP]
    read: Bools = panel.lengths > 0
    for (_, step), series in groups_of(grids[:, : STEP + 1], read):
        dates, counts = np.unique(last[series], return_counts=True)
        if not (common := counts >= _MANY * len(series)).any():
            continue
        behind = (dates[common][-1] - last[series]) // step
        # Counted times often start each series at 0, so their ends are lengths and not dates.
        if counts[common][-1] <= _MOST * len(series) or panel.calendar.kind == "number":
            behind[behind > _FEW_PERIODS] = 0
        missing[series] = np.maximum(missing[series], behind)
    return missing
