"""Run work in pieces on a pool of threads, and tell a listener how far it has come."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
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
    pool = ThreadPoolExecutor(thread_count(threads), thread_name_prefix="steadycast")
    try:
        outcomes = []
        # Polars' handler of Ctrl-C resumes any wait that has no time limit.
        for outcome in pool.map(work, pieces, timeout=_LONGEST_WAIT):
            outcomes.append(outcome)
            if listener:
                listener(len(outcomes), len(pieces))
        return outcomes
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def interruptibly(work: Callable[[], Outcome], rows: int) -> Outcome:
    """Return `work()`, on another thread if it is long enough for Ctrl-C to matter."""
    return work() if rows < _FEWEST_ROWS else run_pieces(lambda _: work(), [None], 1)[0]
