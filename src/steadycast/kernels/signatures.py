"""Every kernel and the types that it is called with, so that it can be compiled without data."""

import pkgutil
from collections.abc import Iterator
from importlib import import_module
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import numba
import numpy as np

from steadycast import kernels


def all_kernels() -> dict[str, Any]:
    """Return the kernels by names such as "search.search"."""
    found: dict[str, Any] = {}
    for module in pkgutil.iter_modules(kernels.__path__):
        if module.name != "fast_path":  # which only some versions of Numba can import
            members = vars(import_module(f"{kernels.__name__}.{module.name}")).values()
            found |= {_name(each): each for each in members if hasattr(each, "is_kernel")}
    return found


def signature(kernel: Any) -> tuple[Any, ...]:
    """Return the Numba types of a kernel's arguments."""
    return tuple(map(numba.typeof, _examples(kernel.py_func)))


def _name(thing: Any) -> str:
    return f"{thing.__module__.rpartition('.')[2]}.{thing.__name__}"


def _examples(owner: Any) -> Iterator[Any]:
    """Yield a value for each argument of a function, or for each field of a named tuple."""
    hints = get_type_hints(owner, include_extras=True)
    hints.pop("return", None)
    for hint in hints.values():
        if hint in (bool, int, float):
            yield hint()
        elif hasattr(hint, "_fields"):
            yield hint(*_examples(hint))
        else:
            array, dimensions = get_args(hint) if get_origin(hint) is Annotated else (hint, 1)
            (scalar,) = get_args(get_args(array)[-1]) or get_args(array)[-1:]
            yield np.empty((1,) * dimensions, dtype=scalar)
