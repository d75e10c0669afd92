"""The origins of a stability replay."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from steadycast.arrays import Ints
from steadycast.core.forecaster import Can
from steadycast.core.panel import Panel
from steadycast.core.windows import Windows
from steadycast.evaluation import origins
from steadycast.evaluation.origins import FEW_ORIGINS, FEWEST_ROWS, ends_of, first_origins
from steadycast.models.model import Model
from steadycast.wording import Reason, count

_USUAL_START = 20
# Refitting at every row would cost the square of the length.
_ORIGINS = 100
_ROWS_REFITTED = 2_000_000  # over all the origins of a very long series


class Plan(NamedTuple):
    windows: Windows
    too_short: dict[int, str]  # why a series has no origins
    thinned: Ints  # the steps above 1 that were chosen to bound the work


def affordable(models: Iterable[Model]) -> int | None:
    """Return the `most` origins if a model is slow, and else None."""
    return None if all(Can.SPEED in model.can for model in models) else FEW_ORIGINS


def lay_out(
    panel: Panel,
    seasons: Ints,
    start: Any = None,
    window: int | None = None,
    step: int | None = None,
    most: int | None = None,
) -> Plan:
    """Lay out each series' origins, the last of them at its last value.

    Without a `step`, origins are thinned to bound the work, or to about `most` if that is given.
    """
    ends = ends_of(panel)
    usual = np.maximum(3 * seasons, max(_USUAL_START, 2 * len(panel.regressor_names)))
    first = first_origins(panel, start, window, np.minimum(usual, ends // 2))
    rows = np.maximum(np.minimum((first + ends) // 2, window or ends), 1)
    about = np.clip(_ROWS_REFITTED // rows, FEW_ORIGINS, _ORIGINS) if most is None else most

    needed = np.maximum(first + 1, FEWEST_ROWS)
    setting = "window" if start is None else "start"
    too_short: dict[int, str] = {
        series: Reason(
            f"it has {count(int(ends[series]), 'row')}, and a replay needs {needed[series]:,}",
            "use a longer series" if ends[series] < FEWEST_ROWS else f"use a smaller {setting}",
        )
        for series in np.flatnonzero(ends < needed).tolist()
    }
    last = np.where(ends < needed, -1, ends)
    windows, steps = origins.schedule(
        panel, seasons, first, last, step=step, about=about, window=window, both_ends=True
    )
    return Plan(windows, too_short, steps[(steps > 1) & (step is None)])
