"""The one place that says how kernels are compiled and cached.

Left to itself, Numba optimises and assembles each function once for every caller above it, and
loads its whole compiler before it reads a cache. Avoiding both halves the first run and takes a
third off every later start. That relies on Numba's internals, so pyproject.toml bounds its version.
"""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar

import llvmlite.binding as llvm
import numba
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

Function = TypeVar("Function", bound=Callable[..., Any])

# Wrap a constant argument in this: Numba compiles a callee again for each literal that it is given.
int64: Any = numba.int64


class _KernelCode(JITCodeLibrary):
    """Optimised once, as a whole, when all its callees have been linked in."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        tuning = llvm.create_pipeline_tuning_options(speed_level=2)
        tuning.loop_vectorization, tuning.slp_vectorization = True, False
        tuning.loop_unrolling = tuning.loop_interleaving = False
        builder = llvm.create_pass_builder(self._codegen._tm, tuning)
        builder.getModulePassManager().run(self._final_module, builder)


class _LeafCode(_KernelCode):
    """Never optimised or assembled by itself: it only waits to be linked into a kernel."""

    codegen = SimpleNamespace(set_env=lambda *_: None)

    def _optimize_final_module(self) -> None:
        return

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _KernelCompiler(Compiler):
    code = _KernelCode

    def define_pipelines(self) -> Any:
        self.state.library = self.code(self.state.targetctx.codegen(), self.state.func_id.func_name)
        self.state.library.enable_object_caching()
        return super().define_pipelines()


class _LeafCompiler(_KernelCompiler):
    code = _LeafCode


class _Cache(FunctionCache):
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Kernels make no arrays and call no library, so the compiler's registries can stay unread.
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


@cache
def _source_digest(module: str) -> str:
    """Hash a kernel module together with every kernel module that it imports."""
    source = Path(__file__).with_name(f"{module}.py").read_text(encoding="utf-8")
    imported = re.findall(r"^from steadycast\.kernels\.(\w+) import", source, flags=re.MULTILINE)
    text = source + "".join(map(_source_digest, imported))
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def _compiled(function: Callable[..., Any], **options: Any) -> Any:
    common = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
    return numba.njit(**common, **options)(function)  # type: ignore[call-overload]


def kernel(function: Function) -> Function:
    """Compile an entry point on its first call, and keep the machine code on disk.

    It can neither make nor return an array: the caller passes in its working space. Pass it
    writable, C-contiguous arrays of one type, since any other kind compiles it again.
    """
    # Numba names the cache file after the function and overlooks edits to callees in other files.
    function.__qualname__ += "_" + _source_digest(function.__module__.rpartition(".")[2])
    dispatcher = _compiled(function, pipeline_class=_KernelCompiler)
    with suppress(RuntimeError):  # With nowhere to write a cache, compile in every process.
        dispatcher._cache = _Cache(function)
    return dispatcher


def leaf(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return _compiled(function, pipeline_class=_LeafCompiler, no_cpython_wrapper=True)
