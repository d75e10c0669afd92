"""Checks on the settings that users pass, worded the same way everywhere."""

import math
from collections import Counter
from collections.abc import Collection, Iterable
from numbers import Integral, Real
from typing import Any

from steadycast.errors import InputError


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    """Raise `InputError` unless a setting is one of its choices."""
    if not any(value is choice or value == choice for choice in choices):
        raise InputError(f"{name} is {value!r}; choose from {', '.join(map(repr, choices))}.")


def check_count(name: str, value: Any, lowest: int, highest: float = math.inf) -> None:
    """Raise `InputError` unless a setting is a whole number in range."""
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not lowest <= int(value) <= highest
    ):
        span = f"{lowest} or more" if highest == math.inf else f"from {lowest} to {highest:,}"
        raise InputError(f"{name} is {value!r}; it must be a whole number, {span}.")


def check_number(name: str, value: Any, lowest: float, highest: float) -> None:
    """Raise `InputError` unless a setting is a number in range."""
    if (
        isinstance(value, bool)
        or not isinstance(value, Real)
        or not lowest <= float(value) <= highest
    ):
        span = f"from {lowest:,.7g} to {highest:,.7g}"
        raise InputError(f"{name} is {value!r}; it must be a number {span}.")


def check_column(name: str, value: Any) -> str:
    """Return a setting that names a column, or raise `InputError`."""
    if not isinstance(value, str) or not value:
        raise InputError(f"{name} must be a column's name; put that column in the frame with y.")
    return value


def first_repeated(names: Iterable[str]) -> str | None:
    """Return the first name that stands more than once, if any does."""
    return next((name for name, times in Counter(names).items() if times > 1), None)


def check_levels(level: Any) -> tuple[float, ...]:
    """Return the interval levels, in percent and in rising order, from one level or several."""
    several = isinstance(level, Collection) and not isinstance(level, str)
    levels = () if level is None else level if several else [level]
    for value in levels:
        if not isinstance(value, Real) or not 1 < float(value) < 100:
            raise InputError(f"level is {value!r}; give percentages between 1 and 100, such as 95.")
    return tuple(sorted({int(value) if value == int(value) else float(value) for value in levels}))
