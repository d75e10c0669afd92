"""Holiday dates, from the `holidays` package, which is imported only when they are needed."""

import re
import warnings
from dataclasses import dataclass
from datetime import MAXYEAR
from functools import cached_property, lru_cache
from threading import Lock
from typing import Any, ClassVar

import numpy as np

from steadycast.arrays import Ints
from steadycast.core.stored import Stored
from steadycast.errors import InputError
from steadycast.models.terms.holiday_rules import YEAR, beginnings, foretell
from steadycast.models.terms.spans import EPOCH
from steadycast.wording import listing

# A day off in place of a holiday that fell on a weekend shuts offices, and may leave shops open.
IN_LIEU = "Day in lieu"
WORKING = "Working weekend"  # a day worked in place of one between a holiday and a weekend
_MOVED = re.compile(r" \((observed|in lieu).*")
_EXTRA = re.compile(r"Monday following |(Substitute|Alternative) [Hh]ol|Day off \(substituted")
_FORETOLD = " (estimated)"  # from the moon
_MOST_DAYS_A_YEAR = 30  # Some countries list every Sunday, which is the weekly season.
_YEARS_OF_EVIDENCE = 12  # from which a holiday's rule is read
YEARS_AHEAD = 10  # A fit keeps the dates this far past its data, and looks up any later ones.
_quiet = Lock()  # Filters of warnings are shared by all threads.


@dataclass(frozen=True)
class Festival(Stored):
    """One holiday, with its dates as they were when it was fitted."""

    stored_as: ClassVar = "term.festival"

    country: str
    subdivision: str | None
    title: str
    years: tuple[int, int]  # the first and the last that `dates` covers
    dates: tuple[int, ...]

    @property
    def name(self) -> str:
        return f"{self.title} ({place_name(self.country, self.subdivision)})"

    @cached_property
    def swing(self) -> float:
        """The most days by which it comes earlier or later than the year before."""
        if self.title in (IN_LIEU, WORKING):
            return 0.0  # These are no one festival.
        steps = np.diff(self.starts(*self.years)) % YEAR
        return float(np.minimum(steps, YEAR - steps).max(initial=0))

    def days(self, first: int, last: int) -> list[int]:
        """Return its days, in these years at least."""
        before, after = (
            holidays_in(self.country, self.subdivision, *years).get(self.title, [])
            for years in ((first, self.years[0] - 1), (self.years[1] + 1, last))
        )
        return [*before, *self.dates, *after]

    def starts(self, first: int, last: int) -> Ints:
        """Return the day on which it begins each time."""
        return beginnings(self.days(first, last))


@lru_cache(maxsize=64)
def festivals_of(
    country: str, subdivision: str | None, first_year: int, last_year: int
) -> tuple[Festival, ...]:
    """Return the holidays that a fit of these years keeps, in the order of their names."""
    years = max(first_year - 1, 1), min(last_year + YEARS_AHEAD, MAXYEAR)
    listed = sorted(holidays_in(country, subdivision, *years).items())
    return tuple(Festival(country, subdivision, name, years, tuple(days)) for name, days in listed)


def place_name(country: str, subdivision: str | None) -> str:
    return f"{country}-{subdivision}" if subdivision else country


def check_place(country: Any, subdivision: Any) -> tuple[str, str | None]:
    """Return a country and its subdivision as the package spells them. "AU-VIC" gives both."""
    import holidays

    if not isinstance(country, str) or not isinstance(subdivision, str | None):
        raise InputError(f"country is {country!r}; give a code as text, such as 'US' or 'AU-VIC'.")
    code, _, part = country.strip().partition("-")
    part = subdivision or part
    try:
        known = holidays.country_holidays(code if len(code) > 3 else code.upper())
    except (NotImplementedError, AttributeError, TypeError):
        raise InputError(
            f"There are no holidays for the country {country!r}; give its ISO code, such as US, "
            "GB or DE."
        ) from None
    code = getattr(known, "country", None) or known.market
    spellings = {name: name for name in known.subdivisions} | known.subdivisions_aliases
    found = {name.casefold(): own for name, own in spellings.items()}.get(part.casefold())
    if part and not found:
        choices = f"use {listing(list(known.subdivisions), 60, last='or')}"
        advice = choices if known.subdivisions else "leave it out"
        raise InputError(f"{code} has no subdivision {part!r}; {advice}.")
    return code, found


def holidays_in(
    country: str, subdivision: str | None, first_year: int, last_year: int
) -> dict[str, list[int]]:
    """Return the days since 1970 of each holiday, by its name."""
    found: dict[str, list[int]] = {}
    for year in range(first_year, last_year + 1):
        for name, days in _of_year(country, subdivision, year).items():
            found.setdefault(name, []).extend(days)
    return found


def weekend_of(country: str, subdivision: str | None) -> list[int]:
    """Return the days of the weekend, from Monday as 0."""
    return sorted(_calendar(country, subdivision).weekend)


@lru_cache(maxsize=4096)
def _of_year(country: str, subdivision: str | None, year: int) -> dict[str, list[int]]:
    calendar = _calendar(country, subdivision, year)
    if year > (last := calendar.end_year):
        known = holidays_in(country, subdivision, last - _YEARS_OF_EVIDENCE + 1, last)
        current = _of_year(country, subdivision, last).keys() - {IN_LIEU, WORKING}
        return {title: foretell(known[title], year) for title in sorted(current)}
    listed = [
        (name.replace(_FORETOLD, ""), day)
        for day in sorted(calendar)
        for name in calendar.get_list(day)
    ]
    listed += [(WORKING, day) for day in sorted(calendar.weekend_workdays) if day.year == year]
    found: dict[str, list[int]] = {}
    names = {name for name, _ in listed}
    for name, day in listed:
        # A holiday that is listed only on the day that it moved to is still that holiday.
        title = _MOVED.sub("", name)
        extra = _EXTRA.match(name) or (title != name and title in names)
        found.setdefault(IN_LIEU if extra else title, []).append((day - EPOCH).days)
    return {name: days for name, days in found.items() if len(days) <= _MOST_DAYS_A_YEAR}


def _calendar(country: str, subdivision: str | None, year: int | None = None) -> Any:
    import holidays

    with _quiet, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="holidays")  # of years that it knows in part
        # Names must not follow the machine's language, since saved models hold them.
        plain = holidays.country_holidays(country)
        language = "en_US" if "en_US" in plain.supported_languages else plain.default_language
        return holidays.country_holidays(country, subdivision, year, language=language)
