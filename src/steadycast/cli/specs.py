"""Read the short texts that stand for orders, seasons and terms on the command line.

Each function raises `ValueError` with the form it expects.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from steadycast.cli.options import numbers
from steadycast.errors import InputError
from steadycast.models.terms import written_terms

TERMS = ", ".join(kind.spec for kind in written_terms().values())
Reader = Callable[[str], Any]


def _reader(form: str, read: Reader, *words: str) -> Reader:
    """Return a reader that takes these words as they are, and names the form that it expects."""

    def explained(text: str) -> Any:
        try:
            return text if text in words else read(text)
        except InputError as error:
            raise ValueError(f"{text!r}: {error}") from None
        except (ValueError, KeyError):
            raise ValueError(f"{text!r} is not {form}.") from None

    return explained


def _order(text: str) -> tuple[int, int, int]:
    p, d, q = map(int, text.strip("()").split(","))
    return p, d, q


def _lengths(text: str) -> float | tuple[float, ...]:
    return numbers(text) if "," in text else numbers(text)[0]


def _fixed(text: str) -> dict[str, float]:
    pairs = (pair.rsplit("=", 1) for pair in text.split(","))
    return {name.strip(): float(value) for name, value in pairs}


def _term(text: str) -> Any:
    word, _, rest = text.partition(":")
    return written_terms()[word].from_text(rest)


order = _reader("three whole numbers, such as 0,1,1", _order)
season_length = _reader("a length such as 12, several such as 24,168, or auto", _lengths, "auto")
differences = _reader("a whole number, or search", int, "search")
fixed = _reader("NAME=VALUE, such as ma1=-0.4", _fixed)
term = _reader(f"a term; use {TERMS}", _term)
bound = _reader("auto, none or a number", float, "auto", "none")
transform = _reader("none, log, boxcox, auto or a number", float, "none", "log", "boxcox", "auto")
