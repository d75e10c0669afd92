"""Faster compiling and loading, through Numba's internals.

Left to itself, Numba optimises and assembles each function once for every caller above it, and
loads its whole compiler before it reads a cache. Avoiding both halves the first run and takes a
third off every later start. Only the versions that `compiler.py` lists import this module.
"""

import gc
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import llvmlite.binding as llvm
from numba.core import caching
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.typed_passes import NopythonRewrites
from numba.core.untyped_passes import InlineClosureLikes

# Kernels have no closures, and no array algebra.
_NEEDLESS = (InlineClosureLikes, NopythonRewrites)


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
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [each for each in pipeline.passes if each[0] not in _NEEDLESS]
        pipeline.finalize()
        return [pipeline]

    def compile_extra(self, function: Any) -> Any:
        collecting = gc.isenabled()
        gc.disable()  # Collecting Numba's many small objects would take a sixth of the time.
        try:
            return super().compile_extra(function)
        finally:
            if collecting:
                gc.enable()


class _LeafCompiler(_KernelCompiler):
    code = _LeafCode


class _EvenReadOnly(caching._CacheLocator):
    """Numba passes over a folder that it cannot write to, even one that an image came with."""

    def __init__(self, function: Callable[..., Any], file: str) -> None:
        super().__init__(function, file)  # type: ignore[call-arg]
        self._index = f"*.{function.__qualname__}-*.nbi"

    def ensure_cache_path(self) -> None:
        try:
            super().ensure_cache_path()
        except OSError:
            if not any(Path(self.get_cache_path()).glob(self._index)):
                raise


class _NamedFolder(_EvenReadOnly, caching.UserProvidedCacheLocator):
    pass


class _PackageFolder(_EvenReadOnly, caching.InTreeCacheLocator):
    pass


class _Storage(caching.CompileResultCacheImpl):
    _locator_classes: Any = (_NamedFolder, _PackageFolder, caching.UserWideCacheLocator)


class Cache(caching.FunctionCache):
    _impl_class = _Storage

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Kernels make no arrays and call no library, so the compiler's registries can stay unread.
        return self._load_overload(sig, target_context)


_COMMON = {"no_cfunc_wrapper": True, "_nrt": False}
KERNEL_OPTIONS = {**_COMMON, "pipeline_class": _KernelCompiler}
LEAF_OPTIONS = {**_COMMON, "pipeline_class": _LeafCompiler, "no_cpython_wrapper": True}
