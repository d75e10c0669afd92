"""The fits of a series as its rows arrive, without the added shocks and with them."""

from dataclasses import replace

import numpy as np
import polars as pl

from steadycast.checks.stability.path import Path, trace
from steadycast.checks.stability.tables import path_rows
from steadycast.checks.stress.cleaning import origins_in, ways_of
from steadycast.checks.stress.shaking import Shocking
from steadycast.core.panel import Panel
from steadycast.core.windows import Windows
from steadycast.evaluation.origins import rows_in
from steadycast.evaluation.stacking import labelled, stacked
from steadycast.models.model import Model

Paths = dict[tuple[bool, str], Path]  # by `robust`, and "clean" or "shocked"


def shocked_panel(model: Model, windows: Windows, shocking: Shocking) -> Panel:
    """Return the panel with the shocks of the first repeat in these windows."""
    panel, batch = windows.panel, windows.batch()
    values, rows = panel.values.copy(), rows_in(panel, batch)
    values[rows] = shocking.apply(model, batch, np.ones(len(batch), dtype=np.int64)).y
    return replace(panel, values=values)


def paths_of(model: Model, windows: Windows, shocking: Shocking, threads: int | None) -> Paths:
    """Refit each way on both versions of these series. Errors are from the clean values."""
    origins = origins_in(model, windows)
    versions = {"clean": windows.panel, "shocked": shocked_panel(model, windows, shocking)}
    actual = origins.after(1)[0][:, 0]
    return {
        (robust, name): replace(trace(way, replace(origins, panel=data), threads), actual=actual)
        for robust, way in ways_of(model).items()
        for name, data in versions.items()
    }


def paths_table(
    model: Model, windows: Windows, shocking: Shocking, threads: int | None
) -> pl.DataFrame:
    parts = [
        labelled(path_rows(path), model=model.name, robust=robust, data=data)
        for (robust, data), path in paths_of(model, windows, shocking, threads).items()
    ]
    return stacked(windows.panel, parts)
