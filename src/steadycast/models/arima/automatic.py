"""Which orders an automatic search may try, and how it steps among them."""

import numpy as np

from steadycast.arrays import Ints
from steadycast.core.batch import Batch
from steadycast.models.arima.search import Plan, make_plan

_PAIRS = [(-1, 0), (0, -1), (1, 0), (0, 1), (-1, -1), (-1, 1), (1, -1), (1, 1)]
# In R's order: the seasonal orders, the others, the constant.
MOVES = np.array(
    [(0, 0, *pair, 0) for pair in _PAIRS]
    + [(*pair, 0, 0, 0) for pair in _PAIRS]
    + [(0, 0, 0, 0, -1), (0, 0, 0, 0, 1)]
)
ROOT_MARGIN = 1.01


def room_for(batch: Batch, widths: tuple[int, ...]) -> tuple[int, ...]:
    """Leave no room for seasonal coefficients in a batch without seasons."""
    return widths if batch.season.max() > 1 else (*widths[:2], 0, 0)


def automatic_plan(
    batch: Batch, d: Ints, seasonal_d: Ints, widths: tuple[int, ...], equation: bool
) -> Plan:
    """Plan to try orders up to `widths`, less what a window is too short or too coarse to show."""
    season, third = batch.season[:, None], batch.observed[:, None] // 3
    seasonal = np.minimum(widths[2:], third // season) * (season > 1)
    plain = np.minimum(widths[:2], np.where(seasonal > 0, np.minimum(third, season - 1), third))
    highest = np.column_stack([plain, seasonal, d + seasonal_d < 2])
    forms = np.column_stack([d, seasonal_d, batch.season])
    return make_plan(batch, forms, np.zeros_like(highest), highest, widths, equation)
