"""What given models need of the data: its columns, their future values, and its season."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, Unpack, cast

import numpy as np

from steadycast.arrays import Floats, Ints
from steadycast.core.limits import MAX_CELLS, check_size
from steadycast.core.panel import Panel
from steadycast.errors import InputError
from steadycast.io.options import DataOptions, as_names
from steadycast.models.pool.gathering import with_pool
from steadycast.models.recipe import Recipe

_MOST_UNKNOWN = 100_000  # future values of one series; each is drawn 256 times


def load_for(
    models: Sequence[Recipe], data: Any, also: Sequence[str] = (), /, **options: Unpack[DataOptions]
) -> Panel:
    """Load a panel with the named regressors, then the columns that models or `also` read."""
    totals = options.pop("totals", None)
    panel = data if isinstance(data, Panel) else _load(models, data, also, options)
    return panel if panel.pool else with_pool(models, panel, totals)


def _load(models: Sequence[Recipe], data: Any, also: Sequence[str], options: DataOptions) -> Panel:
    from steadycast.io.labels import indicator_names, source_names
    from steadycast.io.reader import load_panel

    given = as_names(options.get("regressors"))
    folded = {name.casefold() for name in given}
    wanted = [*(name for model in models for name in model.columns), *also]
    read = {name.casefold(): name for name in wanted}
    if not (extra := [name for key, name in read.items() if key not in folded]):
        return load_panel(data, **options)
    options["regressors"] = given + extra
    panel = load_panel(data, **options)
    sources = source_names(panel.regressor_names, panel.labels)[len(given) :]
    return replace(panel, auxiliary=tuple(indicator_names(sources, panel.labels)))


def require_use(model: Recipe, panel: Panel) -> None:
    """Refuse named regressors that the model would ignore."""
    if model.regressors_by == "none" and len(panel.regressor_names) > len(panel.auxiliary):
        raise InputError(
            f"{model.name} does not use regressors; leave them out, or choose another model."
        )


def steps_needed(
    model: Recipe, names: Sequence[str], auxiliary: Sequence[str], horizon: int
) -> dict[str, int]:
    """Return how many future values a forecast needs of each column that needs any."""
    regresses = model.regressors_by in ("stage", "family", "own")
    steps = {}
    for name in names:
        terms = [t for t in model.terms if name.casefold() in map(str.casefold, t.columns)]
        own = horizon if regresses and name not in auxiliary else 0
        steps[name] = max([own, *(term.steps_needed(horizon) for term in terms)])
    return {name: count for name, count in steps.items() if count}


def futures_for(
    model: Recipe, panel: Panel, future: Any, horizon: int, failures: dict[int, str]
) -> dict[str | None, Floats | None]:
    """Return what `future_for` does for each scenario by name, or for the only one under None."""
    from steadycast.io.future import columns_of, split_scenarios
    from steadycast.io.labels import source_names
    from steadycast.io.source import naming
    from steadycast.io.table import Table

    if not panel.regressor_names:
        return {None: future_for(model, panel, future, horizon)}
    sources = source_names(panel.regressor_names, panel.labels)
    options = cast(DataOptions, {**panel.options, "regressors": sources})
    scenarios = split_scenarios(future, columns_of(panel), options)
    cells = len(scenarios) * len(panel) * horizon * len(panel.regressor_names)
    check_size(cells, MAX_CELLS, "future values")
    futures = {}
    for name, each in scenarios.items():
        # A table that was opened above no longer knows its file.
        origin = naming(future, "future") if isinstance(each, Table) else nullcontext()
        with origin, naming(None, "" if name is None else f"Scenario {name!r}"):
            futures[name] = future_for(model, panel, each, horizon, failures)
    return futures


def future_for(
    model: Recipe, panel: Panel, future: Any, horizon: int, failures: dict[int, str] | None = None
) -> Floats | None:
    """Return (series, horizon, regressors) future values, NaN where the model needs none.

    For `future="forecast"` return None, which has `outlook` forecast them.
    """
    from steadycast.io.future import is_unknown, load_future

    if future is not None and not panel.regressor_names:
        raise InputError(
            "Future values were given, but no regressor was named; name each with regressors= "
            "(--regressor)."
        )
    if is_unknown(future):
        drawn = horizon * len(panel.regressor_names)
        check_size(drawn, _MOST_UNKNOWN, "values to forecast (regressors times horizon)")
        return None
    steps = steps_needed(model, panel.regressor_names, panel.auxiliary, horizon)
    values = np.full((len(panel), horizon, len(panel.regressor_names)), np.nan)
    for count in sorted(set(steps.values())):
        names = [name for name in steps if steps[name] == count]
        places = [panel.regressor_names.index(name) for name in names]
        values[:, :count, places] = load_future(panel, future, count, names, failures)[:, :, places]
    return values


def seasons_of(models: Sequence[Recipe], panel: Panel) -> Ints:
    """Return each series' season: the first that a model states, or else that of its dates."""
    stated = [m.season_length for m in models if m.season_length not in (None, "auto")]
    lengths = panel.calendar.seasons[:, 0]
    if stated:
        lengths = np.full(len(panel), np.min(stated[0]))
    return np.maximum(np.rint(lengths), 1).astype(np.int64)


def realised_columns(model: Recipe, panel: Panel, horizon: int) -> list[str]:
    """Name the columns whose values after the origin the model is given."""
    return list(steps_needed(model, panel.regressor_names, panel.auxiliary, horizon))
