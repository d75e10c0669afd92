"""Between Polars time columns and stamps, time zones included."""

import numpy as np
import polars as pl

from steadycast.arrays import Bools, Ints
from steadycast.core.time.units import DAY, HOUR, MINUTE, Moments

# Polars knows only named zones. These have kept one offset, in minutes, for decades.
_ODD_OFFSETS = {
    -570: "Pacific/Marquesas",
    270: "Asia/Kabul",
    330: "Asia/Kolkata",
    345: "Asia/Kathmandu",
    390: "Asia/Yangon",
    525: "Australia/Eucla",
    570: "Australia/Darwin",
}


def offset_of(text: str) -> int:
    """Return the microseconds in Z, +01, +0530 or -03:30."""
    digits = text[1:].replace(":", "").ljust(4, "0")
    return (-1 if text[0] == "-" else 1) * (int(digits[:2]) * HOUR + int(digits[2:]) * MINUTE)


def zone_at_offset(offset: int) -> str:
    """Name a zone that stays at this many microseconds from UTC, or UTC if there is none."""
    hours, rest = divmod(offset, HOUR)
    if rest == 0 and hours and -12 <= hours <= 14:
        return f"Etc/GMT{-hours:+d}"
    return _ODD_OFFSETS.get(offset // MINUTE, "UTC")


def _is_offset(zone: str) -> bool:
    return zone in ("", "UTC", *_ODD_OFFSETS.values()) or zone.startswith("Etc/GMT")


def moments_of(column: pl.Series) -> Moments:
    """Return the stamps of a date, date-time or integer column that has no nulls."""
    values, zone = column.to_numpy(), getattr(column.dtype, "time_zone", None)
    if values.dtype.kind != "M":
        numbers = values.astype(np.int64, copy=False)
        return Moments(numbers, numbers, "number")
    wall = instant = values.astype("M8[us]", copy=False).view(np.int64)
    if zone not in (None, "UTC"):
        wall = moments_of(column.dt.replace_time_zone(None)).wall
    return Moments(wall, instant, "date" if column.dtype == pl.Date else "datetime", zone)


def instants_of(wall: Ints, zone: str) -> Ints:
    """Return when a zone's clocks first show these times. A skipped hour moves forward."""

    def localise(stamps: Ints) -> pl.Series:
        naive = pl.Series(stamps).cast(pl.Datetime("us"))
        aware = naive.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
        return aware.to_physical()

    instants = localise(wall)
    if instants.null_count():
        instants = instants.fill_null(localise(wall - 2 * DAY) + 2 * DAY)
    return instants.to_numpy()


def time_column(stamps: Ints, kind: str, zone: str | None, on_wall: Bools | None) -> pl.Series:
    """Turn stamps into a column. With a zone, `on_wall` marks those that are not instants."""
    if kind == "number":
        return pl.Series(stamps)
    if kind == "date":
        return pl.Series(stamps // DAY).cast(pl.Date)
    if zone and on_wall is not None:
        stamps = np.where(on_wall, instants_of(stamps, zone), stamps)
    return pl.Series(stamps).cast(pl.Datetime("us", zone))


def in_zone(moments: Moments, zone: str | None) -> Moments:
    """See moments from a calendar's zone. Times without a zone are read on its wall clock."""
    if moments.zone == zone or moments.kind == "number":
        return moments
    if zone is None:
        return Moments(moments.wall, moments.wall, moments.kind)
    if moments.zone is None:
        return Moments(moments.wall, instants_of(moments.wall, zone), "datetime", zone)
    seen = moments_of(time_column(moments.instant, "datetime", zone, None))
    if _is_offset(zone) and _is_offset(moments.zone):
        # Offsets an hour apart are one place's summer and winter: midnight stays midnight.
        return seen._replace(
            wall=np.where(abs(seen.wall - moments.wall) <= HOUR, moments.wall, seen.wall)
        )
    return seen


def stamp_text(stamp: int, kind: str) -> str:
    """Show a wall-clock stamp in a message."""
    if kind == "number":
        return str(stamp)
    text = str(np.datetime64(int(stamp), "us")).replace("T", " ")
    return text.removesuffix(".000000").removesuffix(" 00:00:00")
