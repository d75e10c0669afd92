"""The period that a single date, such as an event's or a backtest's start, stands for."""

import re
from datetime import datetime
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from steadycast.core.time.days import MONTHS_IN_QUARTER
from steadycast.core.time.moments import in_zone, moments_of
from steadycast.core.time.units import Moments
from steadycast.errors import InputError


def period_bounds(when: Any, kind: str, zone: str | None) -> tuple[Moments, Moments]:
    """Return where the period named by `when` starts, and where the next one does."""
    if isinstance(when, Real) and float(when).is_integer():
        when = int(when)  # type: ignore[call-overload]
    if kind == "number":
        if not re.fullmatch(r"-?\d{1,18}", str(when).strip()):
            raise InputError(f"The times are whole numbers, so {str(when)!r} must be one too.")
        bounds = np.array([int(when), int(when) + 1])
        both = Moments(bounds, bounds, kind)
    else:
        both = in_zone(_date_bounds(when), zone)
    return both.take(slice(0, 1)), both.take(slice(1, 2))


def _date_bounds(when: Any) -> Moments:
    text = str(when).strip()
    try:
        if quarter := re.fullmatch(r"(\d{4})[- ]?[Qq]([1-4])", text):
            quarters = int(quarter[2]) + np.array([-1, 0])
            bounds = np.datetime64(quarter[1], "M") + MONTHS_IN_QUARTER * quarters
        elif re.fullmatch(r"\d{4}(-\d\d){0,2}", text):
            bounds = np.datetime64(text) + np.arange(2)
        elif month := re.fullmatch(r"([A-Za-z]{3})[a-z]*[- ](\d{4})", text):
            first = datetime.strptime(f"{month[1]} {month[2]}", "%b %Y")
            bounds = np.datetime64(first, "M") + np.arange(2)
        else:
            moment = datetime.fromisoformat(text)
            bounds = np.datetime64(moment.replace(tzinfo=None), "us") + np.arange(2)
            if (offset := moment.utcoffset()) is not None:
                wall = bounds.view(np.int64)
                return Moments(
                    wall, (bounds - np.timedelta64(offset)).view(np.int64), "datetime", ""
                )
    except ValueError:
        raise InputError(
            f"{text!r} is not a date; write it as 2020, 2020Q1, 2020-03, 2020-03-15 or "
            "2020-03-15T09:00."
        ) from None
    return moments_of(pl.Series(bounds.astype("M8[us]")))
