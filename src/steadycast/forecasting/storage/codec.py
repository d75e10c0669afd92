"""Fitted models as JSON values and a block of arrays, and back.

Models, terms and all that they learn are frozen dataclasses, so one codec serves every family.
"""

import math
import re
from collections.abc import Mapping
from dataclasses import fields
from datetime import date, datetime
from numbers import Integral, Real
from typing import Any

import numpy as np

from steadycast.core.stored import VERSION
from steadycast.errors import InputError
from steadycast.forecasting.storage.classes import key_of, stored_class

_PLAIN_DTYPE = re.compile(r"\|[biu]1|<[iuf][248]|<M8\[(D|s|ms|us|ns)\]")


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
        kind: Any = type(value)
        if (key := key_of(kind)) is None:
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

    def __init__(self, arrays: memoryview, version: int) -> None:
        self.arrays, self.version, self.used = arrays, version, 0

    def decode(self, value: Any) -> Any:
        match value:
            case list():
                return list(map(self.decode, value))
            case {"array": str(dtype), "shape": list(shape), "at": int(start)}:
                return self._array(dtype, shape, start)
            case {"texts": list(texts), "codes": codes, "kind": "O" | "U" as kind}:
                return np.array(list(map(str, texts)), dtype=kind)[self.decode(codes)]
            case {"class": str(key), "fields": dict(named)}:
                return self._record(key, named)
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

    def _record(self, key: str, named: dict[str, Any]) -> Any:
        values = {name: self.decode(value) for name, value in named.items()}
        if self.version == VERSION:
            return stored_class(key)(**values)
        from steadycast.forecasting.storage.migrations import migrated

        return migrated(key, values, self.version)

    def _array(self, dtype: str, shape: list[int], start: int) -> np.ndarray:
        if not _PLAIN_DTYPE.fullmatch(dtype) or min(shape) < 0:
            raise ValueError(f"there is no array of type {dtype!r} and shape {shape}")
        stored = np.frombuffer(self.arrays, dtype, math.prod(shape), start).reshape(shape)
        self.used += stored.nbytes
        if self.used > len(self.arrays):
            raise ValueError("its arrays overlap")
        # A copy is aligned and writable, as the kernels' compiled signatures are.
        return stored.astype(stored.dtype.newbyteorder("="))
