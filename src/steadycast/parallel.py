"""Run work in pieces on a pool of threads, and tell a listener how far it has come."""

import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from pathlib import Path
from typing import TypeVar

import numpy as np

from steadycast.arrays import Floats, Ints
from steadycast.errors import InputError

Piece = TypeVar("Piece")
Outcome = TypeVar("Outcome")
Listener = Callable[[int, int], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)
_stop: ContextVar[Ints | None] = ContextVar("stop", default=None)
_share: ContextVar[Floats | None] = ContextVar("share", default=None)  # of this piece that is done

# Rows in a piece: enough to hide Python's share of the time, few enough to end within a second.
PIECE_ROWS = 32_000
# Below this many rows, a piece is not worth handing to another thread.
FEWEST_ROWS = 1_500
_PIECES_PER_THREAD = 6
_GLANCE, _PATIENCE = 0.2, 1.0  # seconds between looks at a running piece, and before a bar
_PARTS = 1_000  # in which a running piece's progress is counted
_BAR_WIDTH = 30


@contextmanager
def reporting_progress(listener: Listener) -> Iterator[None]:
    """Call `listener(done, total)` as the pieces of any work inside the block finish."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def stop_flag() -> Ints:
    """Return an array whose one entry turns to 1 once nobody waits for this thread's work.

    A kernel that can run for seconds watches it and returns early; its caller then calls
    `raise_if_stopped`.
    """
    flag = _stop.get()
    return np.zeros(1, dtype=np.int64) if flag is None else flag


def raise_if_stopped() -> None:
    """End a piece that Ctrl-C or an error in another piece has made pointless."""
    if stop_flag()[0]:
        raise CancelledError


def thread_count(threads: int | None) -> int:
    """Return the number of threads to use: by default, one for each core open to this process."""
    if threads is None:
        affinity = getattr(os, "sched_getaffinity", None)
        return len(affinity(0)) if affinity else os.cpu_count() or 1
    if not isinstance(threads, int | np.integer) or threads < 1:
        raise InputError(f"threads is {threads!r}; it must be a whole number, 1 or more.")
    return int(threads)


def split(costs: Ints | Floats, threads: int | None) -> list[slice]:
    """Cut items into consecutive pieces of similar cost, measured in rows."""
    total = np.cumsum(costs, dtype=np.float64)
    if not len(total):
        return []
    workers = thread_count(threads)
    size = PIECE_ROWS
    if workers > 1:
        size = min(size, max(FEWEST_ROWS, int(total[-1]) // (workers * _PIECES_PER_THREAD)))
    cuts = (np.flatnonzero(np.diff((total - costs) // size)) + 1).tolist()
    return [slice(a, b) for a, b in zip([0, *cuts], [*cuts, len(total)], strict=True)]


def run_pieces(
    work: Callable[[Piece], Outcome], pieces: Sequence[Piece], threads: int | None
) -> list[Outcome]:
    """Return `work(piece)` for each piece, in order.

    The caller's thread only waits, so Ctrl-C reaches it even while a kernel is running.
    """
    stop, shares = stop_flag(), np.zeros(len(pieces))  # Pieces of a piece share its flag.
    listener, bar = _listener.get(), Bar()

    def run(place: int) -> Outcome:
        _listener.set(None)
        _stop.set(stop)
        _share.set(shares[place : place + 1])
        return work(pieces[place])

    is_outermost = _stop.get() is None
    stepping = listener or (bar.show if is_outermost and _is_watched() else None)
    pool = ThreadPoolExecutor(thread_count(threads), "steadycast")
    try:
        outcomes: list[Outcome] = []
        futures = [pool.submit(copy_context().run, run, place) for place in range(len(pieces))]
        for done, future in enumerate(futures):
            # Polars' handler of Ctrl-C resumes any wait that has no time limit.
            while not wait([future], _GLANCE).done:
                if stepping and (begun := shares[done:].sum()):
                    stepping(int(_PARTS * (done + begun)), _PARTS * len(pieces))
            outcomes.append(future.result())
            if listener:
                listener(done + 1, len(pieces))
        return outcomes
    except BaseException:
        if is_outermost:
            stop[0] = 1
        raise
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        bar.clear()


def stepwise(items: Sequence[Piece]) -> Iterator[Piece]:
    """Yield the items of a slow loop within a piece, which then shows progress and can be ended."""
    share = _share.get()
    for place, item in enumerate(items):
        raise_if_stopped()
        if share is not None:
            share[0] = (place + 0.5) / len(items)
        yield item


class Bar:
    """A line on standard error that shows progress, once the work has gone on for a while."""

    def __init__(self) -> None:
        self.began, self.width = time.monotonic(), 0

    def show(self, done: int, total: int) -> None:
        if (elapsed := time.monotonic() - self.began) > _PATIENCE:
            filled = "#" * (_BAR_WIDTH * done // total)
            line = f"[{filled:-<{_BAR_WIDTH}}] {done / total:4.0%}  {elapsed:.0f} s"
            self.width = len(line)
            print(f"\r{line}", end="", file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self.width:
            print(f"\r{'':{self.width}}\r", end="", file=sys.stderr, flush=True)
            self.width = 0


def _is_watched() -> bool:
    """Tell whether standard error is a terminal or a notebook."""
    is_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return is_notebook or (hasattr(sys.stderr, "isatty") and sys.stderr.isatty())


def interruptibly(work: Callable[[], Outcome], rows: int) -> Outcome:
    """Return `work()`, on another thread if it is long enough for Ctrl-C to matter."""
    return work() if rows < FEWEST_ROWS else run_pieces(lambda _: work(), [None], 1)[0]


class _Fork:
    """Polars' threads do not survive a fork, and a child that needs them waits for ever."""

    parent_has_them = lost_them = False

    @classmethod
    def before(cls) -> None:
        cls.parent_has_them = False
        for thread in Path("/proc/self/task").glob("*/comm"):
            with suppress(OSError):  # It has just ended.
                cls.parent_has_them |= thread.read_bytes().startswith(b"polars-0")

    @classmethod
    def after_in_child(cls) -> None:
        cls.lost_them |= cls.parent_has_them


if sys.platform == "linux":  # Elsewhere, Python does not fork unless it is told to.
    os.register_at_fork(before=_Fork.before, after_in_child=_Fork.after_in_child)


def refuse_after_fork() -> None:
    """Raise `InputError` in a forked process where Polars would hang."""
    if _Fork.lost_them:
        raise InputError(
            "This process was forked after its parent had used Polars, which would hang here. Use "
            'multiprocessing.get_context("spawn").Pool(), or give all the series to one call, '
            "which uses every core."
        )
