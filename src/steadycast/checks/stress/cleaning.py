"""Is it worth fitting around the shocks that a series really has?"""

import numpy as np
import polars as pl

from steadycast.arrays import Ints, run_means
from steadycast.checks.stability.measures import COUNTS, measure
from steadycast.checks.stability.path import comparable, trace
from steadycast.checks.stability.plan import affordable, lay_out
from steadycast.core.forecaster import Can
from steadycast.core.windows import Windows
from steadycast.evaluation.origins import MOST_ROWS, at_most
from steadycast.evaluation.significance import diebold_mariano
from steadycast.evaluation.stacking import labelled, stacked
from steadycast.evaluation.thresholds import SIGNIFICANCE
from steadycast.io.table import texts
from steadycast.models.inputs import seasons_of
from steadycast.models.model import Model


def ways_of(model: Model) -> dict[bool, Model]:
    """Return the model fitted plainly and robustly, or as it is if it has no such variants."""
    if Can.VARIANTS not in model.can:
        return {model.robust: model}
    return {robust: model.around_shocks(robust) for robust in (False, True)}


def origins_in(model: Model, windows: Windows) -> Windows:
    """Return the origins that `stability` would give these series."""
    panel = windows.panel
    origins = lay_out(panel, seasons_of([model], panel), most=affordable([model])).windows
    return origins[np.isin(origins.series, windows.series)]


def cleaning_table(
    model: Model, windows: Windows, n_shocks: Ints, threads: int | None
) -> pl.DataFrame:
    """Replay these series, in which so many shocks were found, raw and cleaned."""
    panel, series = windows.panel, windows.series
    if Can.VARIANTS not in model.can:
        return panel.table(series[:0], {"model": texts([]), "data": texts([])})
    origins = at_most(origins_in(model, windows), MOST_ROWS)
    ways = dict(zip(("raw", "cleaned"), ways_of(model).values(), strict=True))
    paths = comparable({name: trace(way, origins, threads) for name, way in ways.items()})[0]
    raw = paths["raw"]
    kept = raw.series[raw.finals]
    found = n_shocks[np.searchsorted(series, kept)]
    # Absolute errors: squared ones would be decided by the shocks, which neither fit foresees.
    losses = [np.abs(path.actual - path.forecast) for path in paths.values()]
    p = diebold_mariano(losses[1] - losses[0], raw.offsets, np.ones_like(kept))
    worth = np.select(
        [(found == 0) | (p > 1 - SIGNIFICANCE), p < SIGNIFICANCE], ["no", "yes"], "unclear"
    )
    shared = {"n_shocks": found, "p": p, "worth_cleaning": worth}
    parts = [
        labelled(
            (kept, {**measure(path), "mae": run_means(loss, raw.offsets), **shared}),
            model=model.name,
            data=name,
        )
        for (name, path), loss in zip(paths.items(), losses, strict=True)
    ]
    return stacked(panel, parts).with_columns(COUNTS)
