"""A table's time column, whatever it holds: dates, text, years or whole numbers."""

from datetime import datetime

import numpy as np
import polars as pl

from steadycast.arrays import Bools, Floats
from steadycast.core.time.days import FOUR_WEEKS, MONTHS_IN_YEAR, first_day_of
from steadycast.core.time.fiscal import MOST_WEEKS
from steadycast.core.time.moments import moments_of
from steadycast.core.time.units import DAY, SECOND, naive
from steadycast.errors import InputError
from steadycast.io.columns.time_finder import COUNTER_NAMES
from steadycast.io.parsing import cells
from steadycast.io.parsing.dates import Reading, packed_width, parse_dates, parse_iso, regularity
from steadycast.io.parsing.numbers import MISSING_WORDS, has_number
from steadycast.io.parsing.spellings import FIRST_YEAR, LAST_YEAR
from steadycast.io.table import GLANCE, TEXT_TYPES, Table, matches, name_key, option, quoted
from steadycast.io.time.runs import ROWS_TO_SHOW_A_STEP

_MOST_WORDED_DATES = 200_000  # such as "Monday January 6, 2020"; five centuries of days
_LONGEST_FOOTER = 100  # rows
_LABEL = r"(?i)^(week|day|month|period|step|[wdpt])[ _]?"  # as in "Week 12"
_LARGEST_TIME = 2**61  # so that differences fit in 64 bits
_DATE_RANGE = np.array(["0001-01-01", "9999-12-31"], "M8[us]").view(np.int64)
# Spreadsheets count days from this one. These are the years 1927 to 2091.
_SERIAL_0, _SERIALS = np.datetime64("1899-12-30", "us").astype(np.int64), (10_000, 70_000)
_UNIX_SECONDS = (3e8, 4e9)  # the years 1979 to 2096
# Dates without separators that are too much like counts, or like each other, to be guessed.
_RARELY_PACKED = ("%y%m%d", "%d%m%Y", "%m%d%Y", "%Y%m%d%H", "%Y%m%d%H%M", "%Y%m%d%H%M%S", "%Y%j")
_PACKED_YEARS, _MOST_SAP_PERIODS = range(1800, LAST_YEAR), 16


def read_times(
    table: Table, name: str, values: list[str], date_format: str | None, dated: bool | None = None
) -> tuple[Table, list[Reading]]:
    """Drop the rows that are not observations, and return each way to read the others' times.

    `dated` says whether numbers stand for dates, when a calendar already settles that.
    """
    column = table[name]
    is_text = column.dtype in (*TEXT_TYPES, pl.Null)
    if not (is_text or column.dtype.is_numeric() or column.dtype in (pl.Date, pl.Datetime)):
        raise InputError(f"Column {quoted(name)} holds {column.dtype}, not dates or whole numbers.")
    if is_text and date_format is None:
        if moments := parse_iso(column := column.cast(pl.String)):
            return table, [Reading(moments)]
        numbers = column.cast(pl.Int64, strict=False)
        if not numbers.null_count() and (reading := _from_numbers(table, numbers, True, dated)):
            return table, [reading]
    table = drop_untimed(table, name, values)
    column = table[name].cast(pl.String) if is_text else table[name]
    if column.dtype.is_temporal():
        moments = moments_of(column)
        if moments.wall.min() < _DATE_RANGE[0] or moments.wall.max() > _DATE_RANGE[1]:
            raise InputError(f"Column {quoted(name)} has dates outside the years 1 to 9999.")
        return table, [Reading(moments)]
    if date_format is None:
        numbers = column
        if is_text:
            numbers = (
                column.str.strip_chars().str.replace(_LABEL, "").cast(pl.Float64, strict=False)
            )
        if not numbers.null_count() and (reading := _from_numbers(table, numbers, is_text, dated)):
            return table, [reading]
    return table, parse_dates(table, column.cast(pl.String), date_format, values, bool(dated))


def drop_untimed(table: Table, time: str, values: list[str]) -> Table:
    """Drop units, totals, footers and empty rows. Any other value without a time is an error."""
    column = table[time]
    if not (column.dtype in TEXT_TYPES or column.dtype.is_float() or column.has_nulls()):
        return table
    text = column.cast(pl.String)
    timed = _looks_timed(text)
    for row in np.flatnonzero(timed)[::-1][:_LONGEST_FOOTER].tolist():
        is_words = cells.cell_kind(text[row]) == cells.TEXT and any(map(str.isalpha, text[row]))
        if not is_words or any(has_number(table[name][row : row + 1])[0] for name in values):
            break
        timed[row] = False
    if not timed.any():
        raise InputError(
            f"Column {quoted(time)} holds no dates or whole numbers; name the right one "
            f"with {option('time')}."
        )
    others = np.flatnonzero(~timed)
    if not len(others):
        return table
    rows = table.frame[others]
    words = rows.select(pl.selectors.string())
    is_total = np.any([matches(each, cells.TOTAL) for each in words], axis=0)
    has_value = np.any([has_number(rows[name]) for name in values], axis=0)
    label = text.gather(others).fill_null("").str.strip_chars().str.to_lowercase()
    labelled = ~label.is_in(list(MISSING_WORDS)).to_numpy()
    first, last = np.flatnonzero(timed)[[0, -1]]
    outside = (others < first) | (others > last)
    if (lost := has_value & ~is_total & ~(outside & labelled)).any():
        row = int(others[lost.argmax()])
        found = f"{quoted(text[row])} is not a date" if text[row] else "the time is blank"
        reason = f"{found}, but the row has a value; correct the time or delete the row"
        raise table.fault(time, row, reason)
    return table.skipping(~timed, "without a time")


def _looks_timed(text: pl.Series) -> Bools:
    """Mark the cells that are meant as times, be they right or mistyped."""
    timed = matches(text, r"\d")
    wordy = timed & matches(text, r"^\s*[#©*(]|\p{L}{3}\s*:\s|\p{L}{3}\s+\p{L}{3}|" + cells.TOTAL)
    worded = text.filter(wordy).unique().head(_MOST_WORDED_DATES)
    dates = [cell for cell in worded if cells.cell_kind(cell) == cells.DATE]
    return timed & (~wordy | text.is_in(dates).fill_null(False).to_numpy())


def _from_numbers(
    table: Table, column: pl.Series, is_text: bool, dated: bool | None
) -> Reading | None:
    """Read numeric times, or return None if they are dates such as 202001 or 01.2020."""
    numbers = (column if column.dtype == pl.Int64 else column.cast(pl.Float64)).to_numpy()
    low, high = float(numbers.min()), float(numbers.max())
    if not -_LARGEST_TIME < low <= high < _LARGEST_TIME:
        raise InputError(f"Column {quoted(column.name)} has times too large to count with.")
    whole = numbers.dtype.kind == "i" or not (numbers % 1).any()
    if dated is not False:
        # A frame's integers stay integers, so that results join back onto it.
        counts = name_key(column.name) in COUNTER_NAMES
        written = dated or (is_text and not counts)
        if low >= FIRST_YEAR and high < LAST_YEAR + 1 and (written or not whole):
            return _from_years(numbers)
        if whole and _is_packed(numbers, low, high):
            # 200131 is no 31st week.
            if high // 100 < LAST_YEAR and FOUR_WEEKS <= (numbers % 100).max() <= 31:
                _refuse_rarely_packed(column.name, numbers)
            return None
        if whole and high > _SERIALS[1] and not counts:
            _refuse_rarely_packed(column.name, numbers)
        if written and low >= _SERIALS[0] and high <= _SERIALS[1]:
            seconds = np.rint(numbers * (DAY / SECOND)).astype(np.int64)
            return Reading(naive(_SERIAL_0 + seconds * SECOND), "as spreadsheet day numbers")
        for scale in (1, 1000) if written and whole else ():
            if low >= _UNIX_SECONDS[0] * scale and high <= _UNIX_SECONDS[1] * scale:
                return Reading(naive(numbers.astype(np.int64) * (SECOND // scale)), "as Unix time")
    if whole:
        return Reading(moments_of(column if column.dtype.is_integer() else pl.Series(numbers)))
    if is_text and high < _MOST_SAP_PERIODS + 1:
        return None
    row = int(np.argmax(numbers % 1 != 0))
    raise table.fault(
        column.name,
        row,
        f"{numbers[row]} is neither a date nor a whole number; correct it, or name another "
        f"column with {option('time')}",
    )


def _is_packed(numbers: np.ndarray, low: float, high: float) -> bool:
    """Tell 202001 and 20200131 from counts, which would pass through a 13th month."""

    def follows_a_year(scale: int) -> bool:
        return int(low // scale) in _PACKED_YEARS and int(high // scale) in _PACKED_YEARS

    if follows_a_year(10):
        return np.array_equal(np.unique(numbers % 10), [1, 2, 3, 4])  # quarters
    if follows_a_year(1000):  # SAP's periods, or else days of the year
        return bool((numbers % 1000).max() <= _MOST_SAP_PERIODS)
    if follows_a_year(10_000):
        numbers = numbers // 100
    elif not follows_a_year(100):
        return False
    elif (numbers % 100).max() <= MOST_WEEKS and high // 100 > low // 100:
        return True  # weeks or a slip, which the date parser points out
    return bool(((numbers - 1) % 100 < MONTHS_IN_YEAR).all())


def _refuse_rarely_packed(name: str, numbers: np.ndarray) -> None:
    """Stop at the likes of 240131, 240201: valid dates all, which jump where a count would not."""
    distinct = np.unique(numbers[:GLANCE]).astype(np.int64)
    if len(distinct) < ROWS_TO_SHOW_A_STEP or distinct[-1] - distinct[0] < len(distinct):
        return
    fits = {pattern: _regularity_as(distinct, pattern) for pattern in _RARELY_PACKED}
    pattern = max(fits, key=fits.__getitem__)
    if fits[pattern] >= 0:
        raise InputError(
            f"Column {quoted(name)}: numbers such as {distinct[-1]} look like dates; give "
            f"{option('date_format')}, such as {pattern!r}, or {option('freq')} 1 for counts."
        )


def _regularity_as(numbers: np.ndarray, pattern: str) -> float:
    """Try a format before it is suggested. Return -1 if some number is no date in it."""
    times = []
    for number in numbers:
        text = str(number).zfill(packed_width(pattern))
        try:
            times.append(time := datetime.strptime(text, pattern))
        except ValueError:
            return -1
        if time.year not in _PACKED_YEARS or time.strftime(pattern) != text:
            return -1
    return regularity(moments_of(pl.Series(times)), None)


def _from_years(years: Floats) -> Reading | None:
    """Read 1990, and R's 1990.25 and 1990.083. Return None for the likes of 1990.01."""
    months = (years - 1970.0) * MONTHS_IN_YEAR
    if np.abs(months - np.rint(months)).max() > 0.05:  # two decimals are off by 0.04 at most
        return None
    return Reading(naive(first_day_of(np.rint(months).astype(np.int64)) * DAY), "as years")


def drop_summaries(table: Table, reading: Reading, ids: list[str]) -> tuple[Table, Reading]:
    """Where a series has years or quarters stacked with its months, keep the shortest periods."""
    if reading.months_long is None:
        return table, reading
    spans = pl.lit(pl.Series(np.maximum(reading.months_long, 1)))
    finest = table.frame.select(spans == (spans.min().over(ids) if ids else spans.min()))
    keep = finest.to_series().to_numpy()
    table = table.skipping(~keep, "for longer periods than the rest")
    return table, reading._replace(moments=reading.moments.take(keep))
