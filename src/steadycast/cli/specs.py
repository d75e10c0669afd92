"""Read the short texts that stand for orders, seasons and terms on the command line.

Each function raises `ValueError` with the form it expects.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any

import steadycast as sc
from steadycast.cli.options import numbers
from steadycast.models.terms import written_terms

TERMS = ", ".join(kind.spec for kind in written_terms().values())
Reader = Callable[[str], Any]


def _expecting(form: str) -> Callable[[Reader], Reader]:
    def decorate(read: Reader) -> Reader:
        @wraps(read)
        def explained(text: str) -> Any:
            try:
                return read(text)
            except sc.InputError as error:
                raise ValueError(f"{text!r}: {error}") from None
            except ValueError:
                raise ValueError(f"{text!r} is not {form}.") from None

        return explained

    return decorate


@_expecting("three whole numbers, such as 0,1,1")
def order(text: str) -> tuple[int, int, int]:
    p, d, q = map(int, text.strip("()").split(","))
    return p, d, q


@_expecting("a length such as 12, several such as 24,168, or auto")
def season_length(text: str) -> float | tuple[float, ...] | str:
    if text == "auto":
        return text
    lengths = numbers(text)
    return lengths if len(lengths) > 1 else lengths[0]


@_expecting("a whole number, or search")
def differences(text: str) -> int | str:
    return text if text == "search" else int(text)


@_expecting("NAME=VALUE, such as ma1=-0.4")
def fixed(text: str) -> dict[str, float]:
    pairs = (pair.rsplit("=", 1) for pair in text.split(","))
    return {name.strip(): float(value) for name, value in pairs}


@_expecting(f"a term; use {TERMS}")
def term(text: str) -> Any:
    word, _, rest = text.partition(":")
    if word not in written_terms():
        raise ValueError(text)
    return written_terms()[word].from_text(rest)
