"""Which models a backtest runs, and from which origins."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from steadycast.arrays import Ints
from steadycast.core.panel import Panel
from steadycast.core.windows import Windows
from steadycast.evaluation.origins import ends_of, first_origins, rolling
from steadycast.models.choice import named
from steadycast.models.families.naive import Naive
from steadycast.models.model import Model
from steadycast.settings import check_count
from steadycast.wording import count

NAIVE = Naive.name

_FEWEST_ROWS = 8  # behind a default first origin
# Expanding windows cost the square of a series' length, so by default a long series gets only as
# many origins as add up to this many rows, but never fewer than a test needs.
_ROWS_REPLAYED = 500_000
_FEWEST_DEFAULT_ORIGINS = 30


def line_up(models: Model | Sequence[Model] | None) -> dict[str, Model]:
    """Return the models under distinct names, with a plain `Naive` among them as "naive"."""
    entrants = list(named(models).values())
    if not any(map(_repeats_last_value, entrants)):
        entrants.append(Naive())
    reference = list(map(_repeats_last_value, entrants)).index(True)
    others = list(named(entrants[:reference] + entrants[reference + 1 :], taken=[NAIVE]).items())
    return dict([*others[:reference], (NAIVE, entrants[reference]), *others[reference:]])


def _repeats_last_value(model: Model) -> bool:
    return model == Naive(season_length=model.season_length, transform=model.transform)


class Schedule(NamedTuple):
    windows: Windows
    too_short: dict[int, str]  # why a series has no origin
    shortened: int  # series whose default start was put later to bound the work


def schedule(
    panel: Panel, seasons: Ints, horizon: int, window: int | None, start: Any, step: int
) -> Schedule:
    """Lay out the origins. The last one leaves a whole horizon before the series' last value."""
    check_count("step", step, 1)
    step = min(int(step), len(panel.values))
    ends = ends_of(panel)
    last = ends - horizon
    # Half the series, but two full seasons if that still leaves some origins.
    usual = np.maximum(ends // 2, _FEWEST_ROWS)
    usual = np.where(2 * seasons + 2 <= last, np.maximum(usual, 2 * seasons + 2), usual)
    most = np.maximum(_ROWS_REPLAYED // np.maximum(ends, 1), _FEWEST_DEFAULT_ORIGINS)
    default = np.maximum(usual, last - (most - 1) * step)
    first = first_origins(panel, start, window, default)

    setting = "window" if start is None and window else "start"
    too_short = {
        series: (
            f"it has {count(int(ends[series]), 'row')}, and a first origin after row "
            f"{first[series]:,} with a horizon of {horizon:,} needs {first[series] + horizon:,}; "
            f"use a smaller {setting} or horizon"
        )
        for series in np.flatnonzero(first > last).tolist()
    }
    shortened = int((default > usual).sum()) if start is None and window is None else 0
    return Schedule(rolling(panel, first, last, step, window), too_short, shortened)
