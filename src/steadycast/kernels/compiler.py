"""The one place that says how kernels are compiled and cached."""

import hashlib
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


@cache
def _source_digest(module: str) -> str:
    """Hash a kernel module together with every kernel module that it imports."""
    source = Path(__file__).with_name(f"{module}.py").read_text(encoding="utf-8")
    imported = re.findall(r"^from steadycast\.kernels\.(\w+) import", source, flags=re.MULTILINE)
    text = source + "".join(map(_source_digest, imported))
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def kernel(function: Function) -> Function:
    """Compile an entry point on its first call, and keep the machine code on disk.

    Pass it writable, C-contiguous arrays of one type: any other kind compiles it again.
    """
    # Numba names the cache file after the function and overlooks edits to callees in other files.
    function.__qualname__ += "_" + _source_digest(function.__module__.rpartition(".")[2])
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # Nowhere to write a cache: compile in every process.
        return cast(Function, numba.njit(**_OPTIONS)(function))


def routine(function: Function) -> Function:
    """Compile a function that only kernels call. Without a Python wrapper it compiles sooner."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def leaf(function: Function) -> Function:
    """Compile a routine that neither makes nor returns an array, without reference counting."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, _nrt=False, **_OPTIONS)(function))
