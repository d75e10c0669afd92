"""Public holidays, and the days around them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import ClassVar, Self

import numpy as np

from steadycast.arrays import Floats
from steadycast.core.batch import Batch
from steadycast.core.time.days import DAYS_IN_WEEK
from steadycast.errors import InputError
from steadycast.models.terms import holiday_effects
from steadycast.models.terms.almanac import away
from steadycast.models.terms.dated import Dated, sums_by
from steadycast.models.terms.holiday_dates import (
    IN_LIEU,
    WORKING,
    Festival,
    check_place,
    festivals_of,
    place_name,
    weekend_of,
)
from steadycast.models.terms.holiday_effects import (
    HOURS_IN_WEEK,
    OFFSETS,
    Marks,
    hour_of_week,
    shares_at,
)
from steadycast.models.terms.spans import WEEKLY, Spans, falling_in, grains_of, spans_of, years_of
from steadycast.models.terms.term import Term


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
        return f"holidays_{place_name(self.country, self.subdivision)}"

    def learned(self, batch: Batch) -> tuple[Term, Floats]:
        if batch.calendar.kind == "number":
            raise InputError("Holidays need dates, and these times are numbers; add a date column.")
        spans = spans_of(batch)
        festivals = festivals_of(self.country, self.subdivision, *years_of(spans))
        titles = [festival.title for festival in festivals]
        dates = tuple(festival.dates for festival in festivals)
        marks = _marks(batch, spans, dates, titles)
        weekend = weekend_of(self.country, self.subdivision)
        means, spreads, shapes = holiday_effects.learn(batch, spans, marks, dates, weekend)
        moves = np.isin(titles, [IN_LIEU, WORKING]).repeat(len(OFFSETS))  # only a day off, nearby
        spreads[np.outer(grains_of(batch) >= WEEKLY, moves)] = np.inf
        kept = np.flatnonzero(np.isfinite(spreads).any(axis=0))
        place = place_name(self.country, self.subdivision)
        names = [
            f"{titles[holiday]} ({place}){away(*OFFSETS[offset])}"
            for holiday, offset in zip(*np.divmod(kept, len(OFFSETS)), strict=True)
        ]
        term = KnownHolidays(
            column_names=tuple(names),
            country=self.country,
            subdivision=self.subdivision,
            years=festivals[0].years if festivals else years_of(spans),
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
        return f"holidays_{place_name(self.country, self.subdivision)}"

    def effects(self, names: tuple[str, ...]) -> list[tuple[str, int]]:
        place = place_name(self.country, self.subdivision)
        holidays = groupby(self.titles[column // len(OFFSETS)] for column in self.kept)
        return [(f"{title} ({place})", len(list(columns))) for title, columns in holidays]

    def build(self, batch: Batch, settings: Floats, width: int) -> Floats:
        spans, place = spans_of(batch), (self.country, self.subdivision)
        years, known = years_of(spans), zip(self.titles, self.dates, strict=True)
        dates = [Festival(*place, title, self.years, days).days(*years) for title, days in known]
        marks = _marks(batch, spans, dates, self.titles)
        wanted = np.isin(marks.columns, self.kept)
        rows, columns = marks.rows[wanted], np.searchsorted(self.kept, marks.columns[wanted])
        windows = batch.spread(np.arange(len(batch)))[rows]
        slots = windows * HOURS_IN_WEEK + hour_of_week(spans.stamps[rows])
        shares = shares_at(settings[:, -HOURS_IN_WEEK:], slots, marks.working[wanted])
        shares *= np.isfinite(self.priors(settings)[1])[windows, columns]
        return sums_by(rows * width + columns, shares, len(batch.y) * width).reshape(-1, width)


def _marks(
    batch: Batch, spans: Spans, dates: Sequence[Sequence[int]], titles: Sequence[str]
) -> Marks:
    """Find the rows on and around each holiday. A holiday is not also the day after another."""
    days = np.array([day for each in dates for day in each], dtype=np.int64)
    holidays = np.repeat(np.arange(len(dates)), [len(each) for each in dates])
    working = np.array([title == WORKING for title in titles], dtype=bool)
    applying, found = batch.spread(holiday_effects.applies(grains_of(batch))), []
    for offset, (distance, unit) in enumerate(OFFSETS):
        rows = np.flatnonzero(applying[:, offset])
        moved = days + distance * (DAYS_IN_WEEK if unit == "week" else 1)
        alone = (~np.isin(moved, days) | (unit == "week")) & ~working[holidays]
        free = np.flatnonzero(alone | (distance == 0))
        order = free[np.argsort(moved[free], kind="stable")]
        which, entries = falling_in(spans.first[rows], spans.after[rows], moved[order])
        found.append(
            (holidays[order][entries] * len(OFFSETS) + offset) * len(batch.y) + rows[which]
        )
    # A holiday of several days counts once in a week or a month.
    columns, rows = np.divmod(np.unique(np.concatenate(found)), len(batch.y))
    return Marks(rows, columns, working[columns // len(OFFSETS)])
