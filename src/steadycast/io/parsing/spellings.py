"""The ways people spell a date, and what each spelling could mean."""

import re
import unicodedata
from calendar import MONDAY, SUNDAY
from collections.abc import Callable, Collection
from contextlib import suppress
from datetime import MAXYEAR, date, timedelta
from functools import lru_cache, partial
from itertools import pairwise
from typing import NamedTuple

from steadycast.core.time.days import DAYS_IN_WEEK, MONTHS_IN_YEAR
from steadycast.core.time.fiscal import MOST_PERIODS, MOST_WEEKS, YEAR

DAY_FIRST, MONTH_FIRST, YEAR_FIRST = ORDERS = ("day first", "month first", "year first")
# Bare numbers are years only in this range.
FIRST_YEAR, LAST_YEAR = 1500, 2100
# CST and IST are left out: each is the name of several zones.
ZONE_HOURS = {"Z": 0, "UTC": 0, "GMT": 0, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3}
ZONE_HOURS |= {"EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
CLOCK = (
    r"(?P<hour>\d\d?)(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r"\s*(?P<half>[AaPp]\.?[Mm]\.?)?|\s*(?P<bare_half>[AaPp][Mm]))"
    rf"\s*(?P<zone>{'|'.join(ZONE_HOURS)})?"
    r"\s*(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?"
)
DATE_AND_CLOCK = rf"^(?P<date>.*?)(?:(?:,?\s+|T){CLOCK})?$"

# English, German, French, Spanish, Italian, Portuguese and Dutch, without accents.
_MONTH_NAMES = (
    "january januar janner janvier enero gennaio janeiro januari",
    "february februar fevrier febrero febbraio fevereiro februari",
    "march marz maerz mrz mars marzo marco maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august aout agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember decembre diciembre dicembre dezembro",
)
_MONTHS = {
    name[:length]: month
    for month, names in enumerate(_MONTH_NAMES, start=1)
    for name in names.split()
    for length in range(3, len(name) + 1)
    if name[:length] != "jui"  # juin or juillet
}
_FILLERS = re.compile(
    r"st|nd|rd|th|of|de|yr|year|annual|fy|年|月|日|년|월|일|mon(day)?|tue(s|sday)?|wed(nesday)?|thu(rs?|rsday)?"
    r"|fri(day)?|sat(urday)?|sun(day)?"
)
_MARKERS = {
    **dict.fromkeys(["q", "qtr", "quarter", "quartal", "t"], "Q"),
    **dict.fromkeys(["w", "wk", "week", "kw"], "W"),
    **dict.fromkeys(["h", "s"], "H"),
    **dict.fromkeys(["p", "per", "period", "periode"], "P"),
    "m": "M",
}
# A shape has Y for four digits, n for one or two, and N for a month's name. Its fields are
# y(ear), m(onth), d(ay), q(uarter), h(alf-year), w(eek) and p(eriod), for all orders or for each.
_FIELDS: dict[str, str | tuple[str, ...]] = {
    "Ynn": "ymd",
    "nnY": ("dmy", "mdy", ""),
    "nnn": ("dmy", "mdy", "ymd"),
    "nNY": "dmy",
    "NnY": "mdy",
    "YNn": "ymd",
    "nNn": ("dmy", "", "ymd"),
    "Nnn": "mdy",
    "Yn": "ym",
    "nY": "my",
    "YMn": "ym",
    "NY": "my",
    "YN": "ym",
    "Nn": "my",
    "nN": "ym",
    "YQn": "yq",
    "YnQ": "yq",
    "nQY": "qy",
    "QnY": "qy",
    "Qnn": "qy",
    "YHn": "yh",
    "HnY": "hy",
    "YWn": "yw",
    "WnY": "wy",
    "YPn": "yp",
    "PnY": "py",
    "nPn": "yp",
    "Y": "y",
}
_MONTHS_IN = {"y": MONTHS_IN_YEAR, "h": 6, "q": 3, "m": 1}
LONGEST = 64  # characters of a date or a number


class Spelling(NamedTuple):
    shape: str
    numbers: tuple[int, ...]

    def fields(self, order: str = DAY_FIRST) -> dict[str, int]:
        """Name the numbers. There are no fields if this shape is never written in this order."""
        names = _FIELDS[self.shape]
        chosen = names if isinstance(names, str) else names[ORDERS.index(order)]
        return dict(zip(chosen, self.numbers, strict=False))

    @property
    def months_long(self) -> int:
        """How many months the period lasts; 0 for days and weeks."""
        return min(_MONTHS_IN.get(name, 0) for name in self.fields())

    @property
    def whole(self) -> "Spelling":
        """The year itself, for the 2020 M13 that statistics offices write for its average."""
        is_year = self.shape == "YMn" and self.numbers[1] == MOST_PERIODS
        return Spelling("Y", self.numbers[:1]) if is_year else self


@lru_cache
def _words(text: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFD", text) if not "\u0300" <= c <= "\u036f")


def month_number(name: str) -> int | None:
    return _MONTHS.get(_words(name.strip(" .").lower()))


def part_name(text: str) -> str | None:
    """Name the part of a year that a label without a year is, as Jan, Qtr1 and Week 5 are."""
    found = re.fullmatch(r"(?i)(q|m|[a-z]{2,})\.? ?\d\d?", text.strip())
    marker = _MARKERS.get(found[1].lower()) if found else month_number(text) and "M"
    return {"M": "month", "Q": "quarter", "W": "week", "P": "period"}.get(marker or "")


def spell(text: str) -> Spelling | None:
    """Split a date without a clock into its numbers, or return None if it is not like one."""
    if len(text) > LONGEST:
        return None
    text = unicodedata.normalize("NFKC", text).lower()
    text = re.sub(r"^x(?=\d{4}$)| \[yr\d{4}\]$|\.0$", "", text)  # R, the World Bank, floats
    text = re.sub(r"(?<=\d{4})\W*(q05|s03|a01)$", "", text)  # US labour statistics' years
    if re.search(r"[^\w\s/.,'\-–]|^-", text):
        return None
    if packed := re.fullmatch(r"(1[89]\d\d|20\d\d)(\d\d)(\d\d)?", text):
        text = "-".join(filter(None, packed.groups()))
    text = re.sub(r"^0(\d\d\W\d{4})$", r"p\1", text)  # SAP's periods have three digits.
    text = re.sub(r"^((?:19|20)\d\d)\W?0(\d\d)$", r"\1p\2", text)
    shape, numbers = "", []
    for token in re.findall(r"[0-9]+|[^\W0-9_]+", text):
        if token.isascii() and token.isdigit():
            shape += {1: "n", 2: "n", 4: "Y"}.get(len(token), "?")
            numbers.append(int(token))
        elif token in _MARKERS:
            shape += _MARKERS[token]
        elif month := month_number(token):
            shape += "N"
            numbers.append(month)
        elif not _FILLERS.fullmatch(token):
            return None
    if shape == "nQn":  # 1Q20 or 20Q1
        shape, numbers = "Qnn", numbers if len(text.partition("q")[0]) == 1 else numbers[::-1]
    if shape not in _FIELDS or (shape == "Y" and not FIRST_YEAR <= numbers[0] <= LAST_YEAR):
        return None
    return Spelling(shape, tuple(numbers)).whole


def lack_years(spelt: list[Spelling]) -> bool:
    """Tell 05-Jan, 06-Jan (days) from Jan-05, Feb-05 (months): which part changes faster."""
    if any(spelling.shape not in ("Nn", "nN", "Y") for spelling in spelt):
        return False
    every = [spelling.fields() for spelling in spelt if spelling.shape != "Y"]
    same_month = sum(a["m"] == b["m"] for a, b in pairwise(every))
    return all(1 <= fields["y"] <= 31 for fields in every) and same_month > len(every) / 3


def week_numbering(long_years: Collection[int]) -> Callable[[int], date]:
    """Return how to find a year's first week, such that the years with a week 53 have one.

    ISO weeks are tried first, then the Sunday weeks of US health statistics. Where years in a row
    have one, weeks are counted from 1 January, and the last is short.
    Otherwise the weeks simply run on.
    """

    def week_of(weekday: int, year: int) -> date:
        day = date(year, 1, 4)
        return day - timedelta((day.weekday() - weekday) % DAYS_IN_WEEK)

    iso = partial(week_of, MONDAY)
    for start in (iso, partial(week_of, SUNDAY)):
        if all(0 < y < MAXYEAR and (start(y + 1) - start(y)).days > YEAR for y in long_years):
            return start
    if any(year + 1 in long_years for year in long_years):
        return lambda year: date(year, 1, 1)
    first = min(long_years)
    return lambda year: (
        iso(first) + timedelta(YEAR * (year - first), weeks=sum(long < year for long in long_years))
    )


def first_day(fields: dict[str, int], first_week: Callable[[int], date]) -> date | None:
    """Return the day that a period starts on, or None if there is no such period."""
    with suppress(KeyError, ValueError, OverflowError):  # KeyError: no fields, or week 0 or 54
        year = fields["y"]
        if fields.get("p"):  # of thirteen, each four weeks long
            return date(year, 1, 1) + timedelta(weeks=4 * (fields["p"] - 1))
        if 0 < fields.get("w", 0) <= MOST_WEEKS:
            return first_week(year) + timedelta(weeks=fields["w"] - 1)
        before = sum(_MONTHS_IN[part] * (fields[part] - 1) for part in fields if part not in "yd")
        return date(year, before + 1, fields.get("d", 1))
    return None


def full_years(short_years: set[int]) -> dict[int, int]:
    """Give two-digit years the centuries that keep them together and start them in the past."""
    years = sorted(short_years)
    if not years:
        return {}
    _, first = max(((year - years[n - 1]) % 100, year) for n, year in enumerate(years))
    latest_start = date.today().year + 10  # plans lie a little ahead
    start = latest_start - (latest_start - first) % 100
    return {year: start + (year - first) % 100 for year in years}
