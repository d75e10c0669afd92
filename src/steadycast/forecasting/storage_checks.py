"""What loaded fits must satisfy. Kernels check no bounds, so all that they index with is here."""

from dataclasses import fields, is_dataclass
from functools import cache
from itertools import chain
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np

from steadycast.arrays import Ints
from steadycast.data.calendar import STEP, UNIT
from steadycast.data.limits import MAX_SEASON_LENGTH, MAX_SPAN
from steadycast.data.panel import Panel
from steadycast.data.units import CLOCK
from steadycast.kernels.arma import CONSTANT, REGRESSORS
from steadycast.kernels.ets_filter import SEASONS
from steadycast.models.arima import MAX_DIFFERENCES, MAX_LAG, MAX_ORDER
from steadycast.models.arima_dynamics import ArimaDynamics
from steadycast.models.baselines import WalkDynamics
from steadycast.models.blend import BlendDynamics
from steadycast.models.ets_dynamics import ETSDynamics
from steadycast.models.ets_fitting import LETTERS
from steadycast.models.fitted import Fitted
from steadycast.models.model import Model
from steadycast.models.rows import Rows
from steadycast.models.shocks import KIND_NAMES
from steadycast.models.terms import Term

_LONGEST_LAG = 2 * MAX_LAG  # for the differences and the MA part together
_hints: Any = cache(get_type_hints)


def check_fits(model: Any, panel: Any, pieces: Any, learned_from: Any) -> None:
    """Raise `ValueError` unless these fields make fits that are safe to run."""
    _check_type("model", model, Model)
    _check_type("panel", panel, Panel)
    _check_type("pieces", pieces, tuple[tuple[Ints, Fitted], ...])
    _check_type("learned_from", learned_from, Ints)
    _check_panel(panel)
    _check_array("learned_from", learned_from, (len(panel),), 0, panel.lengths)
    covered = np.sort(np.concatenate([series for series, _ in pieces]))
    _require("pieces", np.array_equal(covered, np.flatnonzero(panel.lengths)))
    _require("learned_from", learned_from[covered].all())
    for series, fitted in pieces:
        _require("pieces", len(series) and (np.diff(series) > 0).all() and fitted.model == model)
        _check_rows("pieces", fitted, len(series))
        _check_fitted(fitted)
    _require("failure", any(fitted.ok.any() for _, fitted in pieces))


def _require(name: str, holds: Any) -> None:
    if not holds:
        raise ValueError(f"{name!r} does not agree with the rest")


def _check_array(
    name: str, array: np.ndarray, shape: tuple[int, ...], lowest: Any = None, highest: Any = None
) -> None:
    _require(name, array.shape == shape)
    _require(name, lowest is None or ((array >= lowest) & (array <= highest)).all())


def _check_type(name: str, value: Any, hint: Any) -> None:
    """Hold a value, and all inside it, to its annotation. Models and terms check themselves."""
    kind, parts = get_origin(hint) or hint, get_args(hint)
    if kind in (Union, UnionType):  # always `X | None`
        if value is not None:
            _check_type(name, value, parts[0])
        return
    _require(name, kind is Any or isinstance(value, (int, float) if kind is float else kind))
    if kind is np.ndarray and parts:
        _require(name, value.dtype == get_args(parts[1])[0])
    elif kind is tuple:
        each = parts[:1] * len(value) if parts[-1] is ... else parts
        for item, part in zip(value, each, strict=True):
            _check_type(name, item, part)
    elif kind is dict:
        for item, part in zip(chain(*value.items()), parts * len(value), strict=True):
            _check_type(name, item, part)
    elif is_dataclass(value) and not isinstance(value, Model | Term):
        for field in fields(value):
            _check_type(field.name, getattr(value, field.name), _hints(type(value))[field.name])


def _check_rows(name: str, value: Any, windows: int) -> None:
    if isinstance(value, np.ndarray):
        _require(name, len(value) == windows)
    elif isinstance(value, tuple):
        for item in value:
            _check_rows(name, item, windows)
    elif isinstance(value, Rows):
        for field in fields(value):
            _check_rows(field.name, getattr(value, field.name), windows)


def _check_panel(panel: Panel) -> None:
    n, rows, calendar = len(panel), len(panel.values), panel.calendar
    _check_array("offsets", panel.offsets, (n + 1,), 0, rows)
    _require("offsets", panel.offsets[0] == 0 and panel.offsets[-1] == rows)
    _check_array("offsets", panel.lengths, (n,), 0, MAX_SPAN)
    _check_array("values", panel.values, (rows,))
    _check_array("regressors", panel.regressors, (rows, len(panel.regressor_names)))
    _require("values", not np.isinf(panel.values).any() and not np.isinf(panel.regressors).any())
    _require("problems", sorted(panel.problems) == np.flatnonzero(panel.lengths == 0).tolist())
    _require("ids", [ids.shape for ids in panel.ids] == [(n,)] * len(panel.id_names))
    _require("library", panel.library in ("polars", "pandas", "pyarrow"))
    _check_array("grids", calendar.grids, (n, 5))
    _check_array("grids", calendar.grids[:, UNIT], (n,), 0, CLOCK)
    _require("grids", (calendar.grids[:, STEP] > 0).all())
    _check_seasons("seasons", calendar.seasons)


def _check_seasons(name: str, seasons: np.ndarray) -> None:
    _check_array(name, seasons, (len(seasons), max(seasons.shape[-1], 1)), 0, MAX_SEASON_LENGTH)


def _check_fitted(fitted: Fitted) -> None:
    n, shocks, columns = len(fitted), fitted.shocks, len(fitted.design.names)
    _check_seasons("cycles", fitted.cycles)
    _check_array("slopes", fitted.slopes, (n, columns))
    events = (n, shocks.kinds.shape[-1])
    _check_array("kinds", shocks.kinds, events, 0, len(KIND_NAMES) - 1)
    _check_array("positions", shocks.positions, events, 0, MAX_SPAN)
    _check_array("sizes", shocks.sizes, events)
    match fitted.dynamics:
        case ArimaDynamics() as dynamics:
            _check_arima(dynamics, columns)
        case ETSDynamics() as dynamics:
            _check_ets(dynamics)
        case WalkDynamics() as dynamics:
            _check_array("lags", dynamics.lags, (n,), 1, MAX_SEASON_LENGTH)
        case BlendDynamics() as dynamics:
            _check_array("weights", dynamics.weights, (n, len(dynamics.members)), 0, 1)
            for member in dynamics.members:
                _check_fitted(member)


def _check_arima(dynamics: ArimaDynamics, columns: int) -> None:
    n, widths = len(dynamics.failure), np.diff(dynamics.blocks)
    _require("blocks", dynamics.blocks[0] == 0 and widths[CONSTANT:].tolist() == [1, columns])
    _check_array("blocks", widths[:CONSTANT], (CONSTANT,), 0, MAX_ORDER)
    for name in ("coef", "estimated", "fixed"):
        _check_array(name, getattr(dynamics, name), (n, dynamics.blocks[-1]))
    _check_array("orders", dynamics.orders, (n, REGRESSORS), 0, widths[:REGRESSORS])
    highest = (MAX_DIFFERENCES, MAX_DIFFERENCES, MAX_SEASON_LENGTH)
    _check_array("forms", dynamics.forms, (n, 3), (0, 0, 1), highest)
    _, seasonal_d, season = dynamics.forms.T
    seasonal_lags = (dynamics.orders[:, 2:CONSTANT] + seasonal_d[:, None]) * season[:, None]
    _require("forms", seasonal_lags.max() <= _LONGEST_LAG)


def _check_ets(dynamics: ETSDynamics) -> None:
    n, width = len(dynamics.failure), dynamics.initial.shape[-1]
    _check_array("initial", dynamics.initial, (n, width))
    _check_array("forms", dynamics.forms, (n, 3), 0, len(LETTERS) - 1)
    _check_array("periods", dynamics.periods, (n,), 1, width - SEASONS)
    for name in ("starts", "leads"):
        _check_array(name, getattr(dynamics, name), (n,), 0, MAX_SPAN)
