"""What loaded fits must satisfy. Each family checks the indexes of its own dynamics."""

from dataclasses import fields, is_dataclass
from functools import cache, partial
from itertools import chain
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np

from steadycast.arrays import Bools, Floats, Ints
from steadycast.core.limits import MAX_SPAN
from steadycast.core.panel import Panel
from steadycast.core.pool import Pool
from steadycast.core.rows import Rows
from steadycast.core.soundness import check_array, check_seasons, require
from steadycast.core.time.calendar import STEP
from steadycast.models.recipe import Recipe
from steadycast.models.terms import Term

_hints: Any = cache(partial(get_type_hints, localns={"Pool": Pool}))
# Looked up whole, since what `NDArray` is made of changes with NumPy's version.
_DTYPES: dict[Any, type] = {Floats: np.float64, Ints: np.int64, Bools: np.bool_}


def check_fits(fits: Any) -> None:
    """Raise `ValueError` unless loaded fits are safe to run."""
    _check_type("fits", fits, type(fits))
    model, panel, pieces, learned_from = fits.model, fits.panel, fits.pieces, fits.learned_from
    _check_panel(panel)
    check_array("learned_from", learned_from, (len(panel),), 0, panel.lengths)
    covered = np.sort(np.concatenate([series for series, _ in pieces]))
    require("pieces", np.array_equal(covered, np.flatnonzero(panel.lengths)))
    require("learned_from", learned_from[covered].all())
    if fits.kept_from is not None:
        check_array("kept_from", fits.kept_from, (len(panel),), 0, panel.lengths)
    for series, fitted in (*pieces, *fits.set_aside):
        check_array("pieces", series, (len(series),), 0, len(panel) - 1)
        require("pieces", len(series) and (np.diff(series) > 0).all() and fitted.model == model)
        _check_rows("pieces", fitted, len(series))
        fitted.check()
    require("failure", any(fitted.ok.any() for _, fitted in pieces))


def _check_type(name: str, value: Any, hint: Any) -> None:
    """Hold a value, and all inside it, to its annotation. Models and terms check themselves."""
    if hint in _DTYPES:
        require(name, isinstance(value, np.ndarray) and value.dtype == _DTYPES[hint])
        return
    kind, parts = get_origin(hint) or hint, get_args(hint)
    if kind in (Union, UnionType):  # always `X | None`
        if value is not None:
            _check_type(name, value, parts[0])
        return
    require(name, kind is Any or isinstance(value, (int, float) if kind is float else kind))
    if kind is tuple:
        each = parts[:1] * len(value) if parts[-1] is ... else parts
        for item, part in zip(value, each, strict=True):
            _check_type(name, item, part)
    elif kind is dict:
        for item, part in zip(chain(*value.items()), parts * len(value), strict=True):
            _check_type(name, item, part)
    elif is_dataclass(value) and not isinstance(value, Recipe | Term):
        for field in fields(value):
            _check_type(field.name, getattr(value, field.name), _hints(type(value))[field.name])


def _check_rows(name: str, value: Any, windows: int) -> None:
    if isinstance(value, np.ndarray):
        require(name, len(value) == windows)
    elif isinstance(value, tuple):
        for item in value:
            _check_rows(name, item, windows)
    elif isinstance(value, Rows):
        for field in fields(value):
            _check_rows(field.name, getattr(value, field.name), windows)


def _check_panel(panel: Panel) -> None:
    """Check what reaches a kernel. NumPy checks its own indexes."""
    n, rows, calendar = len(panel), len(panel.values), panel.calendar
    check_array("offsets", panel.offsets, (n + 1,), 0, rows)
    require("offsets", panel.offsets[0] == 0 and panel.offsets[-1] == rows)
    check_array("offsets", panel.lengths, (n,), 0, MAX_SPAN)
    check_array("values", panel.values, (rows,))
    check_array("regressors", panel.regressors, (rows, len(panel.regressor_names)))
    require("values", not np.isinf(panel.values).any() and not np.isinf(panel.regressors).any())
    require("problems", sorted(panel.problems) == np.flatnonzero(panel.lengths == 0).tolist())
    require("ids", [ids.shape for ids in panel.ids] == [(n,)] * len(panel.id_names))
    require("library", panel.library in ("polars", "pandas", "pyarrow"))
    check_array("grids", calendar.grids, (n, 5))
    require("grids", (calendar.grids[:, STEP] > 0).all())
    check_seasons("seasons", calendar.seasons)
