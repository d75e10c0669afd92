"""What a command tells the user besides its tables: notes, progress and the exit code."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import IntEnum
from typing import Any

import click

# Work that ends sooner than this gets no progress bar.
_PATIENCE_SECONDS = 0.5
_BAR_WIDTH = 30
_CLEAR_LINE = "\r\x1b[K"


class Exit(IntEnum):
    """The exit codes."""

    DONE = 0
    SOME_FAILED = 1
    BAD_INPUT = 2
    FINDING_MET = 3
    BUG = 70  # EX_SOFTWARE; Python's own 1 would pass for SOME_FAILED
    INTERRUPTED = 130


def say(message: str) -> None:
    """Write one line to standard error. Control codes in users' text are made harmless."""
    from steadycast.io.formats.output import safe_text

    _write(_CLEAR_LINE * sys.stderr.isatty() + safe_text(" ".join(message.splitlines())) + "\n")


@contextmanager
def showing_progress() -> Iterator[None]:
    """On a terminal, show a bar while long work runs inside the block."""
    if not sys.stderr.isatty():
        yield
        return
    from steadycast.parallel import reporting_progress

    began = time.monotonic()

    def show(done: int, total: int) -> None:
        elapsed = time.monotonic() - began
        if done == total:
            _write(_CLEAR_LINE)
        elif elapsed > _PATIENCE_SECONDS:
            bar = "#" * (_BAR_WIDTH * done // total)
            _write(f"{_CLEAR_LINE}[{bar:-<{_BAR_WIDTH}}] {done / total:4.0%}  {elapsed:.0f} s")

    try:
        with reporting_progress(show):
            yield
    finally:
        _write(_CLEAR_LINE)


@contextmanager
def announcing_compilation() -> Iterator[None]:
    """Say so, once, if a kernel is compiled inside the block instead of loaded from the cache."""
    from numba.core import event

    class Announcer(event.Listener):
        announced = False

        def on_start(self, _: Any) -> None:
            if not self.announced:
                self.announced = True
                say("Compiling for this machine. This happens once; later runs start at once.")

        def on_end(self, _: Any) -> None:
            return

    with event.install_listener("numba:compile", Announcer()):
        yield


def _write(text: str) -> None:
    with suppress(BrokenPipeError):  # Nobody is listening, which is no reason to stop the work.
        click.echo(text, err=True, nl=False)
