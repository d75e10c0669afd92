"""Run work in pieces on a pool of threads, and tell a listener how far it has come."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

import numpy as np

from steadycast.arrays import Floats, Ints
from steadycast.errors import InputError

Piece = TypeVar("Piece")
Outcome = TypeVar("Outcome")
Listener = Callable[[int, int], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)
_stop: ContextVar[Ints | None] = ContextVar("stop", default=None)

# Rows in a piece: enough to hide Python's share of the time, few enough to end within a second.
PIECE_ROWS = 32_000
# Below this many rows, a piece is not worth handing to another thread.
_FEWEST_ROWS = 1_500
_PIECES_PER_THREAD = 6
_LONGEST_WAIT = min(365 * 86_400, threading.TIMEOUT_MAX)  # seconds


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
        size = min(size, max(_FEWEST_ROWS, int(total[-1]) // (workers * _PIECES_PER_THREAD)))
    cuts = (np.flatnonzero(np.diff((total - costs) // size)) + 1).tolist()
    return [slice(a, b) for a, b in zip([0, *cuts], [*cuts, len(total)], strict=True)]


def run_pieces(
    work: Callable[[Piece], Outcome], pieces: Sequence[Piece], threads: int | None
) -> list[Outcome]:
    """Return `work(piece)` for each piece, in order.

    The caller's thread only waits, so Ctrl-C reaches it even while a kernel is running.
    """
    listener = _listener.get()
    stop = stop_flag()  # Pieces of a piece share its flag.
    pool = ThreadPoolExecutor(thread_count(threads), "steadycast", _stop.set, (stop,))
    try:
        outcomes = []
        # Polars' handler of Ctrl-C resumes any wait that has no time limit.
        for outcome in pool.map(work, pieces, timeout=_LONGEST_WAIT):
            outcomes.append(outcome)
            if listener:
                listener(len(outcomes), len(pieces))
        return outcomes
    except BaseException:
        if _stop.get() is None:
            stop[0] = 1
        raise
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def interruptibly(work: Callable[[], Outcome], rows: int) -> Outcome:
    """Return `work()`, on another thread if it is long enough for Ctrl-C to matter."""
    return work() if rows < _FEWEST_ROWS else run_pieces(lambda _: work(), [None], 1)[0]
