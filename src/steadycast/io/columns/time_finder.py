"""Which column holds the time, or which columns do between them."""

import re
from collections.abc import Callable, Container
from dataclasses import replace
from itertools import product

import numpy as np
import polars as pl

from steadycast.core.time.days import MONTHS_IN_YEAR
from steadycast.core.time.fiscal import MOST_PERIODS
from steadycast.errors import InputError
from steadycast.io.parsing import cells
from steadycast.io.parsing.cells import BLANK, DATE, NUMBER, OTHER, TEXT, TIME_OF_DAY, column_kind
from steadycast.io.parsing.spellings import FIRST_YEAR, LAST_YEAR, month_number, part_name
from steadycast.io.table import Table, free_name, is_unnamed, name_key, option, quoted_list
from steadycast.io.time.runs import ROWS_TO_SHOW_A_STEP


def _keys(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _numbered(text: str) -> frozenset[str]:
    """Add the likes of month_num, fiscal_period and week_of_year."""
    kinds = ("", "fiscal", "calendar", "iso")
    endings = ("", "no", "no.", "nr", "nr.", "#", "num", "number", "name", "ofyear")
    return frozenset(map("".join, product(kinds, text.split(), endings)))


YEAR_NAMES = _numbered("year") | _keys(
    "years yr fy fiscalyr financialyear jahr jahre geschäftsjahr annee année "
    "années exercice año años ano anno jaar"
)
_MONTH_NAMES = _numbered("month") | _keys("months mon mo monat monate mois mes meses mese maand")
# The other parts of a year, each with the letter that marks it in a date.
_PART_LETTERS = {
    **dict.fromkeys(_numbered("quarter quarters qtr quartal trimestre"), "Q"),
    **dict.fromkeys(_numbered("week wk kw woche semaine semana"), "W"),
    **dict.fromkeys(_keys("half halfyear semester"), "H"),
    **dict.fromkeys(_numbered("period periode postingperiod accountingperiod payperiod"), "P"),
}
_OTHER_NAMES = _keys("ds date datetime timestamp time timeperiod fiscalyear/period day datum fecha")
_HOUR_NAMES = _keys("hour hr hourending hourofday stunde heure hora uhrzeit zeit")
PART_NAMES = _MONTH_NAMES.union(_PART_LETTERS)
DATE_NAMES = YEAR_NAMES.union(PART_NAMES, _HOUR_NAMES, _OTHER_NAMES)
_PERIOD = re.compile(r"(?i)(p[a-z]* ?)?0*[0-5]?\d")
COUNTER_NAMES = _keys("t step timestep tick")
TIME_NAMES = DATE_NAMES | COUNTER_NAMES


def is_time_name(name: str) -> bool:
    return name_key(name) in DATE_NAMES


def find_time(table: Table, asked: str | None, taken: list[str]) -> tuple[Table, str | None]:
    """Return the time column, or None if there is none. Parts of a time are joined first."""
    frame = table.frame
    time = table.find("ds") if asked is None else table.require(str(asked), "time")
    others = table.others([*taken, time])
    if time is not None and not any(map(is_time_name, others)):
        return table, time
    kinds = {n: kind for n in others if (kind := column_kind(frame[n])) != OTHER}
    if time is None:
        dates = [name for name, kind in kinds.items() if kind == DATE]
        # A date that never changes is the export's own, if anything else could be the time.
        if len(dates) > 1 or any(map(is_time_name, {*others} - {*dates})):
            dates = [n for n in dates if frame[n].n_unique() > 1 or is_time_name(n)]
        time = _only([name for name in dates if not is_unnamed(name)] or dates)
    # A year such as 2019/20, or a period such as 7, may be half of the time.
    is_part = name_key(time or "") in (PART_NAMES if asked else YEAR_NAMES)
    if time is not None and not (is_part and (not asked or _numbers_parts(frame[time]))):
        return _join_date_and_clock(table, time, kinds) or (table, time)
    if split := _join_year_and_month(table, ({time: TEXT} if time else {}) | kinds):
        return split
    if time is not None or (not taken and len(kinds) == 1):
        return table, time
    for names in (DATE_NAMES, COUNTER_NAMES):
        if time := _only(
            [n for n, kind in kinds.items() if name_key(n) in names and kind != BLANK]
        ):
            return table, time
    counts = [name for name, kind in kinds.items() if kind == NUMBER and counts_time(frame[name])]
    first = frame.columns[0]
    if first in counts or (
        taken and kinds.get(first) == NUMBER and counts_time(frame[first], any_step=True)
    ):
        return table, first
    return table, _only(counts)


def _text(column: pl.Series) -> pl.Series:
    return column.cast(pl.String).str.strip_chars().str.strip_suffix(".0")


def _mostly(column: pl.Series, test: Callable[[str], object]) -> bool:
    return bool(np.mean([bool(test(cell)) for cell in cells.sample(_text(column))] or 0) > 0.5)


def _numbers_parts(column: pl.Series) -> bool:
    """Tell 7, P07 or Jul, which come again each year, from dates and running counts."""
    is_short = _mostly(column, lambda cell: _PERIOD.fullmatch(cell) or part_name(cell))
    return is_short and column.n_unique() <= max(len(column.rle()) - 1, MOST_PERIODS)


def _only(candidates: list[str]) -> str | None:
    if len(candidates) > 1:
        raise InputError(
            f"The time could be {quoted_list(candidates, 'or')}; choose one with {option('time')}."
        )
    return candidates[0] if candidates else None


def _join_date_and_clock(
    table: Table, date: str, kinds: dict[str, str]
) -> tuple[Table, str] | None:
    """Add the time of day from a column of its own, if dates repeat without it."""
    frame = table.frame
    clocks = [
        name
        for name, kind in kinds.items()
        if kind == TIME_OF_DAY or (kind == NUMBER and name_key(name) in _HOUR_NAMES)
    ]
    if len(clocks) != 1 or column_kind(frame[date]) != DATE:
        return None
    if frame.n_unique([date, *clocks]) <= frame[date].n_unique():
        return None
    day = frame[date].cast(pl.String).str.replace(r"[ T]00:00:00(\.0+)?$", "")
    clock = _text(frame[clocks[0]]).str.replace(r"^(\d+)$", "${1}:00")
    return _joined(table, day + " " + clock, [date, *clocks], date)


def whole_numbers(column: pl.Series) -> np.ndarray | None:
    """Return a column's numbers if all are whole, leaving out any words."""
    if column.dtype != pl.String and not column.dtype.is_numeric():
        return None
    text = column.str.strip_chars() if column.dtype == pl.String else column
    numbers = text.cast(pl.Float64, strict=False).drop_nulls()
    is_whole = len(numbers) > len(column) / 2 and (numbers % 1 == 0).all()
    return numbers.to_numpy() if is_whole else None


def counts_time(column: pl.Series, any_step: bool = False) -> bool:
    """Tell whether numbers without a telling name run like years, or like 1, 2, 3."""
    numbers = whole_numbers(column)
    if numbers is None or len(distinct := np.unique(numbers)) < ROWS_TO_SHOW_A_STEP:
        return False
    steps = np.diff(distinct)
    is_years = distinct[0] >= FIRST_YEAR and distinct[-1] <= LAST_YEAR
    step = steps.min() if any_step or is_years or is_unnamed(column.name) else 1
    mostly_in_order = abs(np.sign(np.diff(numbers)).mean()) > 0.5
    return bool(mostly_in_order and np.mean(steps == step) > 0.7)


def _join_year_and_month(table: Table, kinds: dict[str, str]) -> tuple[Table, str] | None:
    frame = table.frame

    def named(names: Container[str]) -> str | None:
        return next((name for name in kinds if name_key(name) in names), None)

    def text(name: str) -> pl.Series:
        return _text(frame[name])

    worded = [n for n in kinds if kinds[n] == TEXT and _mostly(frame[n], part_name)]
    letters = {n: _PART_LETTERS[name_key(n)] for n in kinds if name_key(n) in _PART_LETTERS}
    parts = [name for name in letters if letters[name] != "P" or _numbers_parts(frame[name])]
    # The finest part: weeks come with their quarter, and quarters with their half.
    part = named(_MONTH_NAMES) or max(
        [*worded, *parts], key=lambda n: text(n).n_unique(), default=None
    )
    month = part in worded or part not in letters
    nameless = [n for n in kinds if is_unnamed(n) or name_key(n).partition("(")[0] in YEAR_NAMES]
    year = named(YEAR_NAMES) or next(
        (n for n in nameless if _mostly(frame[n], re.compile(r"\d{4}").fullmatch)), None
    )
    if not (year and part):
        return None
    # Reports print the year only where it changes.
    years, numbers = text(year).forward_fill(), text(part)
    if month:
        refuse_fiscal_years(years, numbers)
        if (numbers == "13").sum() > 1 and not named({"day"}):  # the years' averages
            numbers = numbers.replace("13", "M13")
    else:
        years = years.str.replace(r"^(\D*\d{4})[/-]\d+$", "${1}")
        numbers = numbers.str.replace(r"^\D*0*(\d+)$", letters[part] + "${1}")
    # Subtotals leave the finer parts blank.
    for name in sorted(worded, key=lambda name: -text(name).n_unique()):
        numbers = numbers.fill_null(text(name))
    heads = years.ne_missing(years.shift()) & years.eq_missing(years.shift(-1))
    is_subtotal = years.str.contains(cells.TOTAL).fill_null(False) | heads
    joined = (years + "-" + numbers).fill_null(years.set(~is_subtotal, None))
    used = [year, part]
    if month and (day := named({"day"})):
        joined, used = joined + "-" + text(day), [*used, day]
        if hour := named(_HOUR_NAMES):
            joined, used = joined + " " + text(hour) + ":00", [*used, hour]
    return _joined(table, joined, used, free_name("ds", frame.columns))


def refuse_fiscal_years(years: pl.Series, months: pl.Series) -> None:
    """Stop where April to March share one year, which would put January before its December."""
    named = {
        cell: number for cell in months.drop_nulls().unique() if (number := month_number(cell))
    }
    month = months.replace_strict(named, default=months.cast(pl.Int64, strict=False))
    year = years.str.extract(r"(\d+)").cast(pl.Float64, strict=False)
    steps = set(pl.DataFrame({"year": year.diff(), "month": month.diff()}).unique().rows())
    wrap = MONTHS_IN_YEAR - 1
    if steps >= {(0, -wrap), (1, 1)} or steps >= {(0, wrap), (-1, -1)}:
        raise InputError(
            "Its years do not change in January, so they seem to be financial years; give each "
            "month its calendar year."
        )


def _joined(table: Table, time: pl.Series, parts: list[str], name: str) -> tuple[Table, str]:
    frame = table.frame.drop(parts).with_columns(time.alias(name))
    types = {column: kind for column, kind in table.types.items() if column not in parts}
    table = replace(table, frame=frame, types=types)
    return table.noting(f"Made the time from {quoted_list(parts)}."), name
