"""Compile kernels before they are called, in other processes: Numba compiles one at a time.

The machine code comes back through the cache.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import numba

from steadycast.errors import InputError
from steadycast.kernels.signatures import all_kernels, signature
from steadycast.parallel import run_pieces, thread_count

# The default model's kernels, in two halves that take about as long to compile.
_OWN_HALF = (
    "search.search", "projection.project", "ets_optimiser.minimise", "ets_filter.project_windows",
    "ets_start.seasonal_indices", "ets_start.adjusted_lines", "seasonality.seasonal_strength",
    "unit_roots.kpss", "walks.last_known", "polynomials.add_products", "polynomials.divide",
    "polynomials.undo_news",
)  # fmt: skip
_OTHER_HALF = (
    "pursuit.pursue", "shocks.find_shocks", "episodes.find_episodes", "profiles.regress",
    "profiles.predict", "regression.regress", "regression.add_effects", "gaps.fill_gaps",
    "spreads.capped_spreads",
)  # fmt: skip
_IN_HELPER = "STEADYCAST_COMPILING_AHEAD"


def compile_all(processes: int | None) -> tuple[int, str]:
    """Fill the cache, and return the number of kernels and the folder that holds them."""
    kernels = all_kernels()
    slowest_first = [name for name in (*_OWN_HALF, *_OTHER_HALF) if name in kernels]
    names = list(dict.fromkeys([*slowest_first, *kernels]))
    if (folder := kernels[names[0]].stats.cache_path) is None:
        raise InputError("There is no folder to keep compiled code in; set NUMBA_CACHE_DIR.")
    idle: SimpleQueue[_Helper] = SimpleQueue()

    def compile_one(name: str) -> None:
        helper = idle.get()
        try:
            helper.ask(name)
            if problem := helper.answer():
                raise InputError(f"Kernel {name}: {problem}")
        finally:
            idle.put(helper)

    count = min(thread_count(processes), len(names))
    with ExitStack() as helpers:
        for _ in range(count):
            idle.put(helpers.enter_context(_helper()))
        run_pieces(compile_one, names, count)
    return len(names), folder


@cache
def compile_default() -> None:
    """Share the default model's kernels with a spare core. Any left over compile when called."""
    # A program that embeds Python names itself as the executable.
    is_python = Path(sys.executable or "").name.lower().startswith("python")
    if not is_python or thread_count(None) == 1 or _IN_HELPER in os.environ:
        return
    with suppress(OSError), _helper() as helper:
        helper.ask(*_OTHER_HALF)
        kernels = all_kernels()
        for name in _OWN_HALF:
            kernels[name].compile(signature(kernels[name]))
        run_pieces(lambda _: [helper.answer() for _ in _OTHER_HALF], [None], 1)


class _Helper:
    """This side of a process that runs `helper.py`."""

    def __init__(self, process: Any) -> None:
        self.process = process

    def ask(self, *names: str) -> None:
        self.process.stdin.write("".join(f"{name}\n" for name in names).encode())

    def answer(self) -> str:
        """Wait for the next kernel, and return what went wrong with it, if anything."""
        line = self.process.stdout.readline().decode(errors="replace")
        return line.strip() if line else "its compiler was stopped; try fewer --threads."


@contextmanager
def _helper() -> Iterator[_Helper]:
    """Start a new interpreter which, unlike `multiprocessing`, never imports the user's script."""
    settings = {
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
        "NUMBA_CACHE_DIR": numba.config.CACHE_DIR,  # type: ignore[attr-defined]
        "OPENBLAS_NUM_THREADS": "1",
        _IN_HELPER: "1",
    }
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "steadycast.kernels.helper"],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | settings,
    ) as process:
        try:
            yield _Helper(process)
        finally:
            process.kill()
