"""Public holidays, and the days around them."""

from dataclasses import dataclass
from itertools import groupby
from typing import ClassVar, Self

import numpy as np

from steadycast.arrays import Floats
from steadycast.core.batch import Batch
from steadycast.errors import InputError
from steadycast.models.terms import holiday_effects
from steadycast.models.terms.almanac import away
from steadycast.models.terms.dated import Dated
from steadycast.models.terms.holiday_dates import IN_LIEU, check_place, holidays_in, rest_day
from steadycast.models.terms.holiday_effects import HOURS_IN_WEEK, OFFSETS, Marks, hour_of_week
from steadycast.models.terms.spans import (
    DAILY,
    MONTHLY,
    UNDATED,
    WEEKLY,
    Spans,
    falling_in,
    grains_of,
    spans_of,
    years_of,
)
from steadycast.models.terms.term import Term

_YEARS_AHEAD = 10  # A fit keeps the dates this far past its data, and looks up any later ones.


@dataclass(frozen=True)
class Holidays(Term):
    """A country's public holidays and the days around them, for hourly to monthly data.

    Each holiday gets an effect of its own, shrunk towards that of the others as far as it has
    seldom been seen. The dates come from the `holidays` package.

    Parameters
    ----------
    country : str
        An ISO code, such as "US" or "GB".
    subdivision : str, optional
        A state or province, such as "VIC" in "AU".

    Examples
    --------
    >>> import steadycast as sc
    >>> sc.Holidays("AU", subdivision="VIC").label
    'holidays_AU-VIC'
    """

    stored_as: ClassVar = "term.holidays"
    spec: ClassVar = "holidays:COUNTRY[-SUBDIVISION]"

    country: str
    subdivision: str | None = None

    def __post_init__(self) -> None:
        country, subdivision = check_place(self.country, self.subdivision)
        object.__setattr__(self, "country", country)
        object.__setattr__(self, "subdivision", subdivision)

    @classmethod
    def from_text(cls, text: str) -> Self:
        return cls(text)

    @property
    def label(self) -> str:
        return f"holidays_{_place(self.country, self.subdivision)}"

    def learned(self, batch: Batch) -> tuple[Term, Floats]:
        if (grains_of(batch) == UNDATED).all():
            raise InputError("Holidays need dates, and these times are numbers; add a date column.")
        spans = spans_of(batch)
        first, last = years_of(spans)
        years = max(first - 1, 1), min(last + _YEARS_AHEAD, 9999)
        listed = holidays_in(self.country, self.subdivision, *years)
        titles = sorted(listed)
        dates = tuple(tuple(listed[title]) for title in titles)
        marks = _marks(batch, spans, dates)
        rest = rest_day(self.country, self.subdivision)
        means, spreads, shapes = holiday_effects.learn(batch, spans, marks, dates, rest)
        if IN_LIEU in titles:  # It shares its week with the holiday.
            start = titles.index(IN_LIEU) * len(OFFSETS)
            spreads[grains_of(batch) >= WEEKLY, start : start + len(OFFSETS)] = np.inf
        kept = np.flatnonzero(np.isfinite(spreads).any(axis=0))
        place = _place(self.country, self.subdivision)
        names = [
            f"{titles[holiday]} ({place}){away(*OFFSETS[offset])}"
            for holiday, offset in zip(*np.divmod(kept, len(OFFSETS)), strict=True)
        ]
        term = KnownHolidays(
            column_names=tuple(names),
            country=self.country,
            subdivision=self.subdivision,
            years=years,
            titles=tuple(titles),
            dates=dates,
            kept=tuple(kept.tolist()),
        )
        return term, np.column_stack([means[:, kept], spreads[:, kept], shapes])

    def build(self, batch: Batch, settings: Floats, width: int) -> Floats:
        raise TypeError("The term that `learned` returns builds the columns.")


@dataclass(frozen=True, kw_only=True)
class KnownHolidays(Dated):
    """Holidays as a fit keeps them: with their dates, whatever the package says later.

    The settings end with the share of a holiday's effect that falls on each hour of the week.
    """

    stored_as: ClassVar = "term.known-holidays"

    country: str
    subdivision: str | None
    years: tuple[int, int]  # the first and the last that `dates` covers
    titles: tuple[str, ...]
    dates: tuple[tuple[int, ...], ...]  # of each holiday, in days since 1970
    kept: tuple[int, ...]  # for each column, its holiday times len(OFFSETS) plus its offset

    @property
    def label(self) -> str:
        return f"holidays_{_place(self.country, self.subdivision)}"

    def effects(self, names: tuple[str, ...]) -> list[tuple[str, int]]:
        place = _place(self.country, self.subdivision)
        holidays = groupby(self.titles[column // len(OFFSETS)] for column in self.kept)
        return [(f"{title} ({place})", len(list(columns))) for title, columns in holidays]

    def build(self, batch: Batch, settings: Floats, width: int) -> Floats:
        spans = spans_of(batch)
        marks = _marks(batch, spans, self._dates_over(*years_of(spans)))
        wanted = np.isin(marks.columns, self.kept)
        rows, columns = marks.rows[wanted], np.searchsorted(self.kept, marks.columns[wanted])
        windows = np.searchsorted(batch.offsets, rows, side="right") - 1
        shares = settings[:, -HOURS_IN_WEEK:][windows, hour_of_week(spans.stamps[rows])]
        return self.tally(batch, settings, rows, columns, shares)

    def _dates_over(self, first: int, last: int) -> tuple[tuple[int, ...], ...]:
        dates = self.dates
        for years in ((first, self.years[0] - 1), (self.years[1] + 1, last)):
            if years[0] <= years[1]:
                more = holidays_in(self.country, self.subdivision, *years)
                pairs = zip(self.titles, dates, strict=True)
                dates = tuple((*days, *more.get(title, ())) for title, days in pairs)
        return dates


def _place(country: str, subdivision: str | None) -> str:
    return f"{country}-{subdivision}" if subdivision else country


def _marks(batch: Batch, spans: Spans, dates: tuple[tuple[int, ...], ...]) -> Marks:
    """Find the rows on and around each holiday. A holiday is not also the day after another."""
    days = np.array([day for each in dates for day in each], dtype=np.int64)
    holidays = np.repeat(np.arange(len(dates)), [len(each) for each in dates])
    grains, found = batch.spread(grains_of(batch)), []
    for offset, (distance, unit) in enumerate(OFFSETS):
        applies = {"day": grains <= DAILY, "week": grains == WEEKLY}[unit]
        rows = np.flatnonzero(applies if distance else grains <= MONTHLY)
        moved = days + distance * (7 if unit == "week" else 1)
        free = np.flatnonzero(~np.isin(moved, days) | (distance == 0) | (unit == "week"))
        order = free[np.argsort(moved[free], kind="stable")]
        which, entries = falling_in(spans.first[rows], spans.after[rows], moved[order])
        found.append(
            (holidays[order][entries] * len(OFFSETS) + offset) * len(batch.y) + rows[which]
        )
    # A holiday of several days counts once in a week or a month.
    columns, rows = np.divmod(np.unique(np.concatenate(found)), len(batch.y))
    return Marks(rows, columns)
