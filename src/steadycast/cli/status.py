"""What a command tells the user besides its tables: notes, progress and the exit code."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import IntEnum
from typing import Any

import click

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

    start = _CLEAR_LINE if sys.stderr.isatty() else ""
    with suppress(BrokenPipeError):  # Nobody is listening, which is no reason to stop the work.
        click.echo(start + safe_text(" ".join(message.splitlines())), err=True)


@contextmanager
def showing_progress() -> Iterator[None]:
    """On a terminal, show a bar while long work runs inside the block."""
    if not sys.stderr.isatty():
        yield
        return
    from steadycast.parallel import Bar, reporting_progress

    bar = Bar()

    def show(done: int, total: int) -> None:
        if done < total:
            bar.show(done, total)
        else:
            bar.clear()

    try:
        with reporting_progress(show):
            yield
    finally:
        bar.clear()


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
