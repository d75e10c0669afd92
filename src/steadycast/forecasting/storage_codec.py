"""Fitted models as JSON values and a block of arrays, and back.

Models, terms and all that they learn are frozen dataclasses, so one codec serves every family.
"""

import math
import re
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from datetime import date, datetime
from importlib import import_module
from numbers import Integral, Real
from typing import Any

import numpy as np

from steadycast.errors import InputError

# The only classes that a file can name. A class may move or be renamed; its key may never change.
STORED_CLASSES = {
    "panel": "data.panel.Panel",
    "calendar": "data.calendar.Calendar",
    "model.arima": "models.arima.ARIMA",
    "model.auto-arima": "models.auto_arima.AutoARIMA",
    "model.steady-arima": "models.steady_arima.SteadyARIMA",
    "model.auto-ets": "models.ets.AutoETS",
    "model.theta": "models.theta.Theta",
    "model.blend": "models.blend.Blend",
    "model.naive": "models.baselines.Naive",
    "model.seasonal-naive": "models.baselines.SeasonalNaive",
    "model.drift": "models.baselines.Drift",
    "model.coin": "models.direction.Coin",
    "model.signal": "models.direction.Signal",
    "term.trend": "models.terms.Trend",
    "term.fourier": "models.terms.Fourier",
    "term.cycle": "models.seasons.Cycle",
    "term.radial-basis": "models.terms.RadialBasis",
    "term.lag": "models.terms.Lag",
    "term.hinge": "models.terms.Hinge",
    "term.event": "models.terms.Event",
    "fitted": "models.fitted.Fitted",
    "stage.transform": "models.transforms.Transform",
    "stage.design": "models.design.Design",
    "stage.shocks": "models.shocks.Shocks",
    "stage.widening": "models.widening.Widening",
    "dynamics.arima": "models.arima_dynamics.ArimaDynamics",
    "dynamics.ets": "models.ets_dynamics.ETSDynamics",
    "dynamics.theta": "models.theta.ThetaDynamics",
    "dynamics.blend": "models.blend.BlendDynamics",
    "dynamics.walk": "models.baselines.WalkDynamics",
    "dynamics.coin": "models.direction.Tosses",
    "dynamics.signal": "models.direction.LastChange",
}
_KEYS = {f"steadycast.{home}": key for key, home in STORED_CLASSES.items()}
_PLAIN_DTYPE = re.compile(r"\|[biu]1|<[iuf][248]|<M8\[(D|s|ms|us|ns)\]")


def stored_class(key: str) -> Any:
    """Return the class that is stored under this key."""
    if key not in STORED_CLASSES:
        raise ValueError(f"there is no class {key!r}")
    module, _, name = STORED_CLASSES[key].rpartition(".")
    return getattr(import_module(f"steadycast.{module}"), name)


class Encoder:
    """Turns values into JSON values, and collects the bytes of their arrays."""

    def __init__(self) -> None:
        self.arrays: list[Any] = []
        self.size = 0

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return self._texts(value) if value.dtype.kind in "OU" else self._array(value)
        if value is None or isinstance(value, bool | str):
            return value
        if isinstance(value, np.bool_):
            return bool(value)
        if isinstance(value, Integral):
            return int(value)
        if isinstance(value, Real):
            return float(value) if math.isfinite(value) else {"float": repr(float(value))}
        if isinstance(value, list):
            return list(map(self.encode, value))
        if isinstance(value, tuple):
            return {"tuple": list(map(self.encode, value))}
        if isinstance(value, Mapping):
            return {"dict": [self.encode(list(pair)) for pair in value.items()]}
        if isinstance(value, date):
            return {"datetime" if isinstance(value, datetime) else "date": value.isoformat()}
        if isinstance(value, np.datetime64) or type(value).__name__ == "Period":
            return str(value)  # Calendars read these through their text.
        return self._record(value)

    def _record(self, value: Any) -> dict[str, Any]:
        kind = type(value)
        key = _KEYS.get(f"{kind.__module__}.{kind.__qualname__}")
        if key is None or not is_dataclass(value):
            raise InputError(
                f"A {kind.__name__} cannot be saved: that would need pickle, and a saved model "
                "holds no code. Choose one of the built-in models, or fit again where it is used."
            )
        named = {field.name: self.encode(getattr(value, field.name)) for field in fields(value)}
        return {"class": key, "fields": named}

    def _array(self, array: np.ndarray) -> dict[str, Any]:
        plain = np.ascontiguousarray(array, dtype=array.dtype.newbyteorder("<"))
        self.arrays.append(plain.reshape(-1).view(np.uint8))
        self.size += plain.nbytes
        return {"array": plain.dtype.str, "shape": array.shape, "at": self.size - plain.nbytes}

    def _texts(self, array: np.ndarray) -> dict[str, Any]:
        places: dict[str, int] = {}
        codes = np.array([places.setdefault(text, len(places)) for text in array.tolist()], "<i4")
        return {"texts": list(places), "codes": self._array(codes), "kind": array.dtype.kind}


class Decoder:
    """Undoes `Encoder`. What it cannot read raises one of Python's own errors."""

    def __init__(self, arrays: memoryview) -> None:
        self.arrays, self.used = arrays, 0

    def decode(self, value: Any) -> Any:
        match value:
            case list():
                return list(map(self.decode, value))
            case {"array": str(dtype), "shape": list(shape), "at": int(start)}:
                return self._array(dtype, shape, start)
            case {"texts": list(texts), "codes": codes, "kind": "O" | "U" as kind}:
                return np.array(list(map(str, texts)), dtype=kind)[self.decode(codes)]
            case {"class": str(key), "fields": dict(named)}:
                return stored_class(key)(**{name: self.decode(x) for name, x in named.items()})
            case {"tuple": list(items)}:
                return tuple(map(self.decode, items))
            case {"dict": list(pairs)}:
                return dict(map(self.decode, pairs))
            case {"float": str(text)}:
                return float(text)
            case {"date": str(text)}:
                return date.fromisoformat(text)
            case {"datetime": str(text)}:
                return datetime.fromisoformat(text)
            case dict():
                raise ValueError(f"there is no kind of value with the keys {sorted(value)}")
        return value

    def _array(self, dtype: str, shape: list[int], start: int) -> np.ndarray:
        if not _PLAIN_DTYPE.fullmatch(dtype) or min(shape) < 0:
            raise ValueError(f"there is no array of type {dtype!r} and shape {shape}")
        stored = np.frombuffer(self.arrays, dtype, math.prod(shape), start).reshape(shape)
        self.used += stored.nbytes
        if self.used > len(self.arrays):
            raise ValueError("its arrays overlap")
        # A copy is aligned and writable, as the kernels' compiled signatures are.
        return stored.astype(stored.dtype.newbyteorder("="))
