"""Time columns as people write them. A column may have several readings; one is chosen later."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime
from itertools import permutations, product
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from steadycast.arrays import Ints
from steadycast.core.time.days import MONTHS_IN_YEAR
from steadycast.core.time.fiscal import MOST_PERIODS, MOST_WEEKS
from steadycast.core.time.frequency import Frequency
from steadycast.core.time.moments import moments_of, offset_of, zone_at_offset
from steadycast.core.time.units import DAY, HOUR, MINUTE, SECOND, Moments, naive
from steadycast.errors import InputError
from steadycast.io.parsing import spellings
from steadycast.io.parsing.numbers import parse_numbers
from steadycast.io.parsing.periods import in_context, sums_up_its_year
from steadycast.io.parsing.spellings import DAY_FIRST, MONTH_FIRST, ORDERS, YEAR_FIRST, Spelling
from steadycast.io.table import Table, matches, option, quoted, quoted_list
from steadycast.io.time.inference import IRREGULAR, even_calendar
from steadycast.io.time.runs import Runs

_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d(:\d\d(?:\.\d+)?)?(Z|[+-]\d\d(?::?\d\d)?)?)?")
_RANGE = r"^(\d+[-./]\d+[-./]\d+( [\d:]+)?) (-|–|to) \d+[-./]\d+[-./]\d.*"  # stamped with its start
_YEAR_1000 = np.datetime64("1000", "us").astype(np.int64)
# A reading wins if it fills this many times more of its calendar than the next best.
_CLEARLY_BETTER = 1.25
_NOON = 12

_SPECIAL_PERIOD = (
    "is past the twelfth period, but the years do not all have thirteen; add special periods to "
    "the twelfth, or delete them"
)

Refusal = Callable[[ArrayLike, str], InputError]  # from the wrong distinct cells and the reason


class Reading(NamedTuple):
    moments: Moments
    how: str = ""  # for the description, when there was a choice
    months_long: Ints | None = None  # of each row's period, when they differ
    long_years: tuple[int, ...] | None = None  # those with a week 53, if the cells number weeks


def parse_dates(
    table: Table, column: pl.Series, date_format: str | None, values: list[str], continued: bool
) -> list[Reading]:
    """Return each way to read a column of text in which every cell is a date.

    If the rows are `continued` from a calendar, the less likely kinds of period are offered too.
    """
    if date_format is None and (moments := parse_iso(column)):
        return [Reading(moments)]
    cells, rows = _distinct(column)

    def refuse(wrong: ArrayLike, reason: str) -> InputError:
        row = int(np.isin(rows, np.flatnonzero(wrong)).argmax())
        return table.fault(column.name, row, f"{quoted(column[row])} {reason}")

    def is_summary(years: Ints, parts: Ints) -> bool:
        if re.search(r"(?i)month|yyyymm", column.name):
            return len(set(years[parts == MOST_PERIODS])) > 1
        numbers = (parse_numbers(table, name, None)[0] for name in values[:1])
        return any(sums_up_its_year(years[rows], parts[rows], each) for each in numbers)

    text = cells.str.strip_chars()
    if date_format:
        readings = _by_format(text, date_format, refuse)
    else:
        readings = _by_spelling(text, refuse, is_summary, continued)
    return [
        Reading(moments.take(rows), how, None if spans is None else spans[rows], long_years)
        for moments, how, spans, long_years in readings
    ]


def _distinct(column: pl.Series) -> tuple[pl.Series, Ints]:
    """Return the distinct cells, and each row's place among them."""
    cells = column.unique(maintain_order=True)
    return cells, column.cast(pl.Enum(cells)).to_physical().to_numpy()


def parse_iso(column: pl.Series) -> Moments | None:
    """Read text that is ISO 8601 throughout, in one layout, at Polars' speed."""
    layout = _ISO.fullmatch(column[0] or "")
    if not layout or column.null_count():
        return None
    between, seconds, zone = layout.groups()
    pattern = f"%Y-%m-%d{between}%H:%M" if between else "%Y-%m-%d"
    if seconds:
        pattern += ":%S%.f"
    clock = column.str.head(-len(zone)) if zone else column
    parsed = clock.str.to_datetime(pattern, time_unit="us", strict=False, cache=False)
    # Polars takes "20" for a year.
    if parsed.null_count() or (wall := moments_of(parsed).wall).min() < _YEAR_1000:
        return None
    if not zone:
        return naive(wall)
    tails = column.str.tail(len(zone))
    distinct = tails.unique()
    if not distinct.str.contains(r"^(Z|[+-][01]\d(:?\d\d)?)$").all():
        return None
    return _stamped(wall, tails.replace_strict(distinct, list(map(offset_of, distinct))).to_numpy())


def _stamped(wall: Ints, offsets: Ints | None) -> Moments:
    """Offsets name no zone, so the future keeps the last one."""
    if offsets is None:
        return naive(wall)
    instant = wall - offsets
    last = int(offsets[instant.argmax()])
    zone = zone_at_offset(last)
    return Moments(instant if zone == "UTC" and last else wall, instant, "datetime", zone)


def packed_width(date_format: str) -> int:
    """Return how many digits a format such as %d%m%Y writes, or 0 if it writes anything else."""
    packed = re.fullmatch(r"(%[YymdjHMS])+", date_format)
    return len(datetime.max.strftime(date_format)) if packed else 0


def _by_format(text: pl.Series, date_format: str, refuse: Refusal) -> list[Reading]:
    if text.str.contains(r"^\d+$").all():
        text = text.str.zfill(packed_width(date_format))  # 01022020, stored as a number
    parsed = []
    for value in text:
        try:
            parsed.append(datetime.strptime(value, date_format))
        except (ValueError, re.error):
            reason = f"does not match {option('date_format')} {date_format!r}"
            raise refuse(text == value, reason) from None
    wall = np.array([moment.replace(tzinfo=None) for moment in parsed], "M8[us]").view(np.int64)
    offsets = np.array([moment.utcoffset() for moment in parsed], "m8[us]").view(np.int64)
    return [Reading(_stamped(wall, offsets if parsed[0].tzinfo else None))]


def _by_spelling(
    text: pl.Series, refuse: Refusal, is_summary: Callable[[Ints, Ints], bool], continued: bool
) -> list[Reading]:
    not_a_date = f"is not a date; correct it, or give {option('date_format')}"
    text = text.str.replace(_RANGE, "${1}")
    parts = _spelt_out(text).str.extract_groups(spellings.DATE_AND_CLOCK).struct.unnest()
    clock, offsets = _clocks(parts, refuse)
    distinct, cells = _distinct(parts["date"].fill_null(""))
    spelt = []
    for place, value in enumerate(distinct):
        if (spelling := spellings.spell(value)) is None:
            raise refuse(cells == place, not_a_date)
        spelt.append(spelling)
    if spellings.lack_years(spelt):
        reason = f"seems to have no year; add it, or give {option('date_format')}"
        raise refuse(matches(text, r"\D"), reason)
    meanings = in_context(spelt, lambda years, parts: is_summary(years[cells], parts[cells]))
    if not meanings:
        periods = np.array([spelling.fields().get("p", 0) for spelling in spelt])
        raise refuse(periods[cells] > MONTHS_IN_YEAR, _SPECIAL_PERIOD)
    spelt = meanings[0]

    has_choice = any(s.fields() != s.fields(YEAR_FIRST) for s in spelt)
    options = {order: _days(spelt, order) for order in (ORDERS if has_choice else ORDERS[:1])}
    valid = {order: days for order, days in options.items() if None not in days}
    if not valid:
        closest = min(options.values(), key=lambda days: days.count(None))
        raise refuse(cells == closest.index(None), not_a_date)
    if has_choice and len(valid) == 1 and (swapped := _first_swapped(*valid.values())) is not None:
        reason = "has its day and month the other way round from other rows; write all alike"
        raise refuse(cells == swapped, reason)
    # Nobody writes 02.01.2020 for 1 February, and 20/02/01 for 2020 is a last resort.
    if DAY_FIRST in valid and distinct.str.contains(r"^\d+\.\d+\.").all():
        valid.pop(MONTH_FIRST, None)
    if len(valid) > 1 and not distinct.str.contains(r"^\d\d-\d\d-\d\d$").all():
        valid.pop(YEAR_FIRST, None)

    if continued and not has_choice:
        others = [_days(other, DAY_FIRST) for other in meanings[1:]]
        valid |= {str(n): days for n, days in enumerate(others) if None not in days}

    spans = np.array([spelling.months_long for spelling in spelt])
    mixed = spans[cells] if np.ptp(spans) else None
    readings: dict[tuple[date | None, ...], Reading] = {}  # Orders may agree, as on 01/01/2020.
    for order, days in valid.items():
        wall = np.array(days, "M8[D]").view(np.int64)[cells] * DAY + clock
        how = order if has_choice else ""
        reading = Reading(_stamped(wall, offsets), how, mixed, _long_years(spelt))
        readings.setdefault(tuple(days), reading)
    return list(readings.values())


def _spelt_out(text: pl.Series) -> pl.Series:
    """Settle what 2020.1 means by its column: a quarter, or a date that lost a 0."""
    is_short = text.str.contains(r"^\d{4}[-./:]?[1-4]$").all()
    if is_short and text.str.head(-1).n_unique() > 1 and text.str.ends_with("4").any():
        return text.str.replace(r"\W?(\d)$", "Q${1}")
    if text.str.contains(r"^\d\d?\.\d{1,4}$").all() and text.str.contains(r"\.\d{4}").any():
        return text.str.replace(r"\.\d+", ".") + text.str.extract(r"\.(\d+)").str.pad_end(4, "0")
    if text.str.contains(r"^\d{4}\.\d\d?$").all() and text.str.contains(r"\.0\d").any():
        return text.str.replace(r"(\.\d)$", "${1}0")
    return text


def _first_swapped(days: list[Any]) -> int | None:
    """Spot what a spreadsheet does to foreign dates: swap day and month wherever it can."""
    swapped = [date(d.year, d.day, d.month) if d.day <= MONTHS_IN_YEAR else d for d in days]
    if sorted(swapped) not in (swapped, swapped[::-1]) or sorted(days) in (days, days[::-1]):
        return None
    return next(place for place, day in enumerate(days) if day != swapped[place])


def _long_years(spelt: list[Spelling]) -> tuple[int, ...] | None:
    weeks = [fields for s in spelt if "w" in (fields := s.fields())]
    return (
        tuple(sorted({week["y"] for week in weeks if week["w"] == MOST_WEEKS})) if weeks else None
    )


def _days(spelt: list[Spelling], order: str) -> list[date | None]:
    every = [spelling.fields(order) for spelling in spelt]
    short = [f for f, s in zip(every, spelt, strict=True) if f and "Y" not in s.shape]
    years = spellings.full_years({fields["y"] for fields in short})
    for fields in short:
        fields["y"] = years[fields["y"]]
    first_week = spellings.week_numbering(_long_years(spelt) or ())
    return [spellings.first_day(fields, first_week) for fields in every]


def _clocks(parts: pl.DataFrame, refuse: Refusal) -> tuple[Ints, Ints | None]:
    """Return each cell's time of day, and its offset from UTC if the column has offsets."""

    def number(digits: pl.Series) -> Ints:
        return digits.cast(pl.Int64, strict=False).fill_null(0).to_numpy()

    hour, minute, second = (number(parts[name]) for name in ("hour", "minute", "second"))
    half = parts["half"].fill_null(parts["bare_half"])
    twelve_hour = half.is_not_null().to_numpy()
    wrong = (hour > np.where(twelve_hour, _NOON, 24)) | (minute > 59) | (second > 60)
    if wrong.any():
        raise refuse(wrong, "has no such time of day; correct it")
    hour = np.where(twelve_hour, hour % _NOON + _NOON * matches(half, "[Pp]"), hour)
    fraction = number((("0." + parts["fraction"]).cast(pl.Float64) * SECOND).round())
    # 23:59:59.9999999 is not the next day.
    clock = hour * HOUR + minute * MINUTE + second * SECOND + fraction.clip(max=SECOND - 1)
    is_written = matches(parts["sign"], ".")
    zoned = is_written | matches(parts["zone"], ".")
    if not zoned.any():
        return clock, None
    if not zoned.all():
        raise refuse(~zoned, "has no UTC offset, but other times do; give all one")
    signs = 1 - 2 * matches(parts["sign"], "-")
    named = number(parts["zone"].replace_strict(spellings.ZONE_HOURS, default=0)) * HOUR
    written = signs * (number(parts["hours"]) * HOUR + number(parts["minutes"]) * MINUTE)
    return clock, np.where(is_written, written, named)


def regularity(moments: Moments, given: Frequency | None) -> float:
    """Return the share of its calendar that the distinct times fill; 0 if they have none."""
    times = Runs.of_times(moments)
    calendar, fit = even_calendar(times, given)
    if fit[0] == IRREGULAR:
        return 0.0
    return len(times) / (calendar.nearest(times.starts, times.moments.take(times.lasts))[0] + 1)


def choose_reading(
    readings: list[Reading], score: Callable[[Moments], float], column: pl.Series
) -> Reading:
    """Return the reading that scores clearly best, or ask for the format."""
    if len(readings) == 1:
        return readings[0]
    scores = [score(reading.moments) for reading in readings]
    if not readings[0].how:  # kinds of period, of which the likeliest comes first
        return readings[int(np.argmax(scores))]
    second, best = np.argsort(scores)[-2:]
    if scores[best] > _CLEARLY_BETTER * scores[second]:
        return readings[best]
    row = int(np.argmax(readings[0].moments.wall != readings[1].moments.wall))
    example = str(column[row])
    formats = [_format_of(example, reading.moments.wall[row]) for reading in readings]
    such_as = f", such as {quoted_list(formats, 'or')}" if all(formats) else ""
    raise InputError(
        f"Column {quoted(column.name)}: dates such as {quoted(example)} are ambiguous, "
        f"{' or '.join(reading.how for reading in readings)}; give {option('date_format')}"
        f"{such_as}."
    )


def _format_of(text: str, wall: int) -> str | None:
    """Return a format that was tried on this cell, and reads it as this time."""
    text = re.sub(r"(?i)[ap]m$", "%p", cell := text.strip())
    clock = ["%I" if "%p" in text else "%H", "%M", "%S", "%f"]
    for month, year in product(["%m", "%b"], ["%Y", "%y"]):
        for fields in permutations(["%d", month, year]):
            pattern = text
            for field in (*fields, *clock):
                pattern = re.sub(r"\d+|[^\W\d]{3}", field, pattern, count=1)
            with suppress(ValueError, re.error):
                if np.datetime64(datetime.strptime(cell, pattern), "us").astype(int) == wall:
                    return pattern
    return None
