"""Checks on arrays that were loaded rather than computed. Kernels check no bounds themselves."""

from typing import Any

import numpy as np

from steadycast.core.limits import MAX_SEASON_LENGTH


def require(name: str, holds: Any) -> None:
    """Raise `ValueError`, naming a field, unless this holds."""
    if not holds:
        raise ValueError(f"{name!r} does not agree with the rest")


def check_array(
    name: str, array: np.ndarray, shape: tuple[int, ...], lowest: Any = None, highest: Any = None
) -> None:
    """Require a shape and, if they are given, values between two bounds."""
    require(name, array.shape == shape)
    require(name, lowest is None or ((array >= lowest) & (array <= highest)).all())


def check_seasons(name: str, seasons: np.ndarray) -> None:
    """Require rows of at least one season length."""
    check_array(name, seasons, (len(seasons), max(seasons.shape[-1], 1)), 0, MAX_SEASON_LENGTH)
