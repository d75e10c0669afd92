"""The one place that says how kernels are compiled and cached."""

import hashlib
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Other versions of Numba get plain `njit`, with the same results. List one once its tests pass.
_FAST_PATH_TESTED_ON = ("0.68.",)
HAS_FAST_PATH = numba.__version__.startswith(_FAST_PATH_TESTED_ON)
if HAS_FAST_PATH:
    from steadycast.kernels.fast_path import KERNEL_OPTIONS, LEAF_OPTIONS, Cache
else:
    KERNEL_OPTIONS = LEAF_OPTIONS = {}

# The default model calls these first. Whoever has to compile one will need its other kernels too.
_FIRST_OF_DEFAULT = ("find_episodes", "find_shocks")

# Wrap a constant argument in this: Numba compiles a callee again for each literal that it is given.
int64: Any = numba.int64


class CacheWarning(RuntimeWarning):
    """Compiled code could not be kept for the next run."""


class _Forgiving:
    """A kernel's cache, whose faults cost a compilation and not the job."""

    def __init__(self, kept: Any, leads_default: bool) -> None:
        self.kept, self.leads_default = kept, leads_default

    def __getattr__(self, name: str) -> Any:
        return getattr(self.kept, name)

    def load_overload(self, *key: Any) -> Any:
        found = self._load(*key)
        if found is None and self.leads_default and self.kept.cache_path:
            from steadycast.kernels import ahead

            ahead.compile_default()
            return self._load(*key)
        return found

    def _load(self, *key: Any) -> Any:
        try:
            return self.kept.load_overload(*key)
        except Exception:  # A damaged pickle can raise anything.
            self._forget()
            return None

    def save_overload(self, *entry: Any) -> None:
        try:
            self.kept.save_overload(*entry)
        except Exception as error:
            self._forget()  # The index is written first, and may now name an older file.
            warnings.warn(
                f"Could not keep compiled code in {self.kept.cache_path} "
                f"({getattr(error, 'strerror', None) or error}), so the next run compiles again; "
                "make room there, or name another folder in NUMBA_CACHE_DIR.",
                CacheWarning,
                stacklevel=1,
            )

    def _forget(self) -> None:
        with suppress(OSError):
            self.kept.flush()


@cache
def _source_digest(module: str) -> str:
    """Hash a kernel module together with every kernel module that it imports."""
    source = Path(__file__).with_name(f"{module}.py").read_text(encoding="utf-8")
    imported = re.findall(r"^ *from steadycast\.kernels\.(\w+) import", source, flags=re.MULTILINE)
    text = source + "".join(map(_source_digest, imported))
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def _compiled(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    return numba.njit(nogil=True, error_model="numpy", **options)(function)


def kernel(function: Function) -> Function:
    """Compile an entry point on its first call, and keep the machine code on disk.

    It can neither make nor return an array: the caller passes in its working space. Pass it
    writable, C-contiguous arrays of the types and dimensions in its annotations, since any other
    kind compiles it again.
    """
    # Numba names the cache file after the function and overlooks edits to callees in other files.
    function.__qualname__ += "_" + _source_digest(function.__module__.rpartition(".")[2])
    dispatcher = _compiled(function, KERNEL_OPTIONS)
    dispatcher.is_kernel = True
    with suppress(RuntimeError):  # With nowhere to write a cache, compile in every process.
        if HAS_FAST_PATH:
            dispatcher._cache = Cache(function)
        else:
            dispatcher.enable_caching()
    if hasattr(dispatcher, "_cache"):  # A later Numba may keep it elsewhere.
        dispatcher._cache = _Forgiving(dispatcher._cache, function.__name__ in _FIRST_OF_DEFAULT)
    return dispatcher


def leaf(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return _compiled(function, LEAF_OPTIONS)
