"""Which models a backtest runs, and from which origins."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from steadycast.core.forecaster import Can
from steadycast.core.panel import Panel
from steadycast.core.windows import Windows
from steadycast.errors import InputError
from steadycast.evaluation.origins import ends_of, first_origins, halfway, schedule, spread
from steadycast.evaluation.rules import NAIVE
from steadycast.models.choice import chosen, named
from steadycast.models.families import family_names
from steadycast.models.families.naive import Naive
from steadycast.models.inputs import seasons_of
from steadycast.models.model import Model
from steadycast.wording import Reason, count

# Expanding windows cost the square of a series' length, so by default a long series gets only as
# many origins as add up to this many rows, but never fewer than a test needs.
_ROWS_REPLAYED = 60_000
_FEWEST_DEFAULT_ORIGINS = 30


def line_up(models: Model | Sequence[Model] | None) -> dict[str, Model]:
    """Return the models under distinct names, with a plain `Naive` among them as "naive"."""
    entrants = list(named(models).values())
    if not any(map(_repeats_last_value, entrants)):
        entrants.append(Naive())
    reference = list(map(_repeats_last_value, entrants)).index(True)
    others = list(named(entrants[:reference] + entrants[reference + 1 :], taken=[NAIVE]).items())
    return dict([*others[:reference], (NAIVE, entrants[reference]), *others[reference:]])


def baseline_column(models: Any, baseline: Any) -> list[str]:
    """Return the baseline in a list if it can only be the name of a column of the data."""
    if not isinstance(baseline, str) or baseline in line_up(models):
        return []
    return [] if names_a_model(baseline) else [baseline]


def names_a_model(text: str) -> bool:
    return ":" in text or text in (*family_names(), "chronos")


def with_baseline(
    models: dict[str, Model], baseline: Any, given: Sequence[str] = ()
) -> tuple[dict[str, Model], str | None]:
    """Return the models with the baseline, unless it is among them or `given`, and its name."""
    if baseline is None or (isinstance(baseline, str) and baseline in (*models, *given)):
        return models, baseline
    model = chosen(baseline)
    if Can.VALUES not in model.can:
        raise InputError(f"The baseline {model.name} forecasts no values; choose one that does.")
    if known := [name for name, other in models.items() if other == model]:
        return models, known[0]
    taken = [*(other.name for other in models.values()), *given]
    (name,) = named(model, taken)
    return {**models, name: model}, name


def _repeats_last_value(model: Model) -> bool:
    return model == Naive(season_length=model.season_length, transform=model.transform)


class Plan(NamedTuple):
    windows: Windows
    too_short: dict[int, str]  # why a series has no origin
    shortened: int  # series that were given fewer origins to bound the work


def lay_out(
    panel: Panel,
    models: Sequence[Model],
    horizon: int,
    window: int | None,
    start: Any,
    step: int | None,
) -> Plan:
    """Lay out the origins. The last one leaves a whole horizon before the series' last value."""
    ends, seasons = ends_of(panel), seasons_of(models, panel)
    last = ends - horizon
    first = first_origins(panel, start, window, halfway(ends, last, seasons))
    most = None
    if start is None and window is None:
        most = np.maximum(_ROWS_REPLAYED // np.maximum(ends, 1), _FEWEST_DEFAULT_ORIGINS)
    if step is None and most is not None:
        windows = spread(panel, seasons, first, last, most)
    else:
        step = 1 if step is None else step
        windows = schedule(panel, seasons, first, last, step=step, most=most, window=window).windows

    setting = "window" if start is None and window else "start"
    too_short: dict[int, str] = {
        series: Reason(
            f"it has {count(int(ends[series]), 'row')}, and a first origin after row "
            f"{first[series]:,} with a horizon of {horizon:,} needs {first[series] + horizon:,}",
            f"use a smaller {setting} or horizon",
        )
        for series in np.flatnonzero(first > last).tolist()
    }
    asked = (last - first) // min(step or 1, len(panel.values)) + 1
    return Plan(windows, too_short, 0 if most is None else int((asked > most).sum()))
