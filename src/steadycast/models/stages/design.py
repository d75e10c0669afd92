"""The terms stage: the regression columns of each window."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import ClassVar, NamedTuple

import numpy as np

from steadycast.arrays import Bools, Floats, offsets_of, ranges, zeroed
from steadycast.core.batch import Batch
from steadycast.core.rows import Rows
from steadycast.errors import InputError
from steadycast.models.arima.calendar_search import find_calendar
from steadycast.models.arima.curve_search import find_curves
from steadycast.models.arima.held import (
    Designed,
    Priors,
    effect,
    filtered_regression,
    usual_regression,
)
from steadycast.models.arima.selection import regressor_places
from steadycast.models.stages.gaps import without_gaps
from steadycast.models.terms import Fourier, Term, Trend
from steadycast.models.terms.cycle import learn_cycles
from steadycast.models.terms.dated import Dated
from steadycast.models.terms.fourier import enough_values
from steadycast.models.terms.harmonics import repeating_share, worth_keeping
from steadycast.models.terms.holidays import Holidays
from steadycast.settings import first_repeated

# Of the rows: an effect that begins less often than monthly, and lasts less than a season
_RARE, _BRIEF = 0.03, 0.2


class Group(NamedTuple):
    """Columns that count as one: a regressor, a term, or one of a term's effects."""

    label: str
    part: str  # "regressors", "seasonal" or "trend"
    columns: slice


@dataclass(frozen=True, kw_only=True)
class Design(Rows):
    """The named regressors, then the columns of each term."""

    stored_as: ClassVar = "stage.design"

    regressors: tuple[str, ...]
    terms: tuple[Term, ...]
    settings: tuple[Floats, ...]  # one (windows, ...) array for each term
    term_names: tuple[tuple[str, ...], ...]
    priors: Priors | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return sum(self.term_names, self.regressors)

    @cached_property
    def places(self) -> list[slice]:
        """Each term's columns."""
        return _slices(len(self.regressors), [len(names) for names in self.term_names])

    @property
    def groups(self) -> list[Group]:
        """Each regressor, and each effect of each term."""
        groups = self.asked(0)
        for term, names, place in zip(self.terms, self.term_names, self.places, strict=True):
            effects = term.effects(names)
            parts = _slices(place.start, [size for _, size in effects])
            pairs = zip(effects, parts, strict=True)
            groups += [Group(label, term.part, columns) for (label, _), columns in pairs]
        return groups

    def asked(self, terms: int) -> list[Group]:
        """Return a group for each regressor, and for the whole of each of the first terms."""
        named = [Group(label, "regressors", at) for label, at in regressor_places(self.regressors)]
        pairs = zip(self.terms[:terms], self.places, strict=False)
        return named + [Group(term.label, term.part, place) for term, place in pairs]

    @property
    def has_trend(self) -> bool:
        return Trend() in self.terms

    @property
    def held(self) -> Bools:
        """Which columns have their slopes fitted ahead of the dynamics."""
        return np.zeros(len(self.names), dtype=bool) if self.priors is None else self.priors.held

    def special_days(self, regressed: Batch) -> Bools:
        """Mark the rows of effects that come about once a year, and the edges of any stretch."""
        special = np.zeros(len(regressed.y), dtype=bool)
        for term, place in zip(self.terms, self.places, strict=True):
            if isinstance(term, Dated) and place.stop > place.start:
                x = regressed.x[:, place] != 0
                rows, columns = np.divmod(np.flatnonzero(x), x.shape[1])
                windows = np.searchsorted(regressed.offsets, rows, side="right") - 1
                cells = windows * len(self.names) + columns
                begins = ~x[rows - 1, columns] | (rows == regressed.offsets[windows])
                rare = np.bincount(cells, begins)[cells] <= _RARE * regressed.lengths[windows]
                rare &= np.bincount(cells)[cells] <= _BRIEF * regressed.lengths[windows]
                special[rows[rare]] = True
                ends = ~x[np.minimum(rows + 1, len(x) - 1), columns]
                ends &= rows + 1 < regressed.offsets[windows + 1]
                last = rows + 1 == regressed.offsets[windows + 1]
                special[rows[begins & ~ends & ~last]] = special[rows[ends & ~begins] + 1] = True
        return special

    def columns(self, batch: Batch) -> Floats:
        """Return (rows, names), with NaN where a regressor is unknown."""
        return self._joined(batch, lambda term, *settings: term.build(batch, *settings))

    def ahead(self, batch: Batch, future: Floats) -> Floats:
        """Return the (windows, horizon, names) columns, given the regressors' future values."""
        steps = batch.following(future)

        def build(term: Term, settings: Floats, width: int) -> Floats:
            if not term.columns:  # It is made from time alone.
                return term.build(steps, settings, width)
            longer, past = batch.extended(future)
            return term.build(longer, settings, width)[~past]

        return self._joined(steps, build).reshape(*future.shape[:2], -1)

    def _joined(self, batch: Batch, build: Callable[[Term, Floats, int], Floats]) -> Floats:
        x = np.empty((len(batch.y), len(self.names)))
        for column, name in enumerate(self.regressors):
            x[:, column] = batch.column(name)
        for term, settings, place in zip(self.terms, self.settings, self.places, strict=True):
            if width := place.stop - place.start:
                x[:, place] = build(term, settings, width)
        return x

    def apply(self, batch: Batch) -> Batch:
        """Return the batch with these columns. A row that lacks any of them becomes a gap."""
        if not self.names:
            return batch.with_values(batch.y) if batch.names else batch
        x, y = self.columns(batch), batch.y
        if batch.names and np.isnan(x).any():
            y, x = np.where(np.isnan(x).any(axis=1), np.nan, y), hold_known(batch, x)
        made = self.names[len(self.regressors) :]
        batch = batch.but(y=y, x=x, names=self.names, auxiliary=made)
        if self.priors is None:
            return batch
        return Designed(
            **{f.name: getattr(batch, f.name) for f in fields(Batch)}, priors=self.priors
        )


def _slices(start: int, sizes: list[int]) -> list[slice]:
    edges = (start + offsets_of(np.array(sizes, dtype=np.int64))).tolist()
    return [slice(*pair) for pair in pairwise(edges)]


def hold_known(batch: Batch, x: Floats) -> Floats:
    """Fill unknown entries with the window's last known one, or else its first, or else zero."""
    unknown = np.isnan(x)
    if not unknown.any():
        return x
    rows = np.arange(len(x))[:, None]
    before = np.maximum.accumulate(np.where(unknown, -1, rows))
    after = np.minimum.accumulate(np.where(unknown, len(x), rows)[::-1])[::-1]
    first, stop = (batch.spread(edge)[:, None] for edge in (batch.offsets[:-1], batch.offsets[1:]))
    source = np.where(before >= first, before, after)
    return np.where(source < stop, np.take_along_axis(x, source.clip(max=len(x) - 1), axis=0), 0.0)


def learn_design(
    batch: Batch,
    regressors: tuple[str, ...],
    terms: Sequence[Term],
    others: Floats,
    calendar: bool = False,
    mended: Floats | None = None,
    curves: bool = False,
    powers: Floats | float = np.nan,
) -> Design:
    """Learn the terms, and add one for each season in `others`, which the dynamics leave.

    With `calendar`, also add the effects of recurring days that the terms do not explain.
    `powers` are those of the Box-Cox transform that the values have had, or NaN.
    With `curves`, add a bend to each regressor that clearly has one.
    Harmonics are chosen on the `mended` values, but for the days that a term explains.
    """
    if not (regressors or terms or calendar or others.any()):
        return _assemble((), [])
    places = [term for term in terms if isinstance(term, Holidays)]
    plain = {i: term.learned(batch) for i, term in enumerate(terms) if term not in places}
    asked = [*plain.values()]
    bent = (
        find_curves(_assemble(regressors, asked).apply(batch), batch)
        if curves and regressors
        else []
    )
    found, ordinary = [], batch
    if calendar:
        given = _assemble(regressors, asked + bent)
        rest = partial(_unexplained, given, batch)
        found = find_calendar(batch, rest, places, powers, given.names)
    if found and places:
        # A holiday that fell on a pay day, or inside a festival, must not be credited with it.
        ordinary = batch.but(y=batch.y - found[0][0].expected(batch, found[0][1]))
    learned = [plain.get(i) or term.learned(ordinary) for i, term in enumerate(terms)]
    learned += [*bent, *learn_cycles(batch, terms, others), *found]
    design = _assemble(regressors, learned)
    if repeated := first_repeated(design.names):
        raise InputError(f"Two regression columns are called {repeated!r}; rename the column.")
    if not design.names:
        return design
    priors = _priors(design, batch)
    automatic = [isinstance(term, Fourier) and not term.harmonics for term in design.terms]
    if not (priors.held.any() or any(automatic)):
        return design

    regressed = design.apply(batch.latest(priors.values))
    if mended is not None and not np.array_equal(mended, batch.y, equal_nan=True):
        kept = design.special_days(regressed) | np.isnan(regressed.y)
        mended = mended[ranges(batch.offsets[1:] - regressed.lengths, regressed.lengths)]
        regressed = regressed.but(y=np.where(kept, regressed.y, mended))
    priors = replace(priors, guesses=usual_regression(regressed, priors).slopes)
    if found and priors.held.sum() == len(design.term_names[-1]):
        return replace(design, priors=priors)  # The search has measured all that is held.
    slopes, variances = filtered_regression(regressed, priors)
    squares = zeroed(slopes**2 / np.where(variances > 0, variances, np.nan))
    for i in np.flatnonzero(automatic).tolist():
        place, settings = design.places[i], design.settings[i]
        gains, unasked = squares[:, place][:, ::2] + squares[:, place][:, 1::2], i >= len(terms)
        if unasked:
            filled = without_gaps(regressed.with_values(regressed.y))
            gains *= repeating_share(filled, regressed.x, place, settings[:, 0])
        flags = settings[:, 1 : 1 + gains.shape[1]]
        flags *= worth_keeping(gains, flags, optional=unasked)
        slopes[:, place][flags.repeat(2, axis=1) == 0] = np.nan

    chosen = _assemble(regressors, learned)
    kept = np.isin(design.names, chosen.names)
    means, spreads = priors.means[:, kept], priors.spreads[:, kept]
    priors = replace(priors, means=means, spreads=spreads, guesses=slopes[:, kept])
    return replace(chosen, priors=priors)


def _unexplained(asked: Design, batch: Batch) -> Floats:
    if not asked.names:
        return batch.y
    regressed = asked.apply(batch)
    slopes = usual_regression(regressed, _priors(asked, batch)).slopes
    return regressed.y - effect(regressed.x, slopes, batch.lengths)


def _priors(design: Design, batch: Batch) -> Priors:
    """Gather the terms' priors."""
    means = np.zeros((len(batch), len(design.names)))
    spreads, longest, seasons = np.full_like(means, np.nan), np.zeros(len(batch)), batch.season
    for term, settings, place in zip(design.terms, design.settings, design.places, strict=True):
        means[:, place], spreads[:, place] = term.priors(settings)
        if isinstance(term, Fourier):
            longest = np.maximum(longest, settings[:, 0])
            seasons = np.where(settings[:, 0] == seasons, 1, seasons)
    values = enough_values(longest)
    return Priors(means=means, spreads=spreads, guesses=means, values=values, seasons=seasons)


def _assemble(regressors: tuple[str, ...], learned: list[tuple[Term, Floats]]) -> Design:
    return Design(
        regressors=regressors,
        terms=tuple(term for term, _ in learned),
        settings=tuple(settings for _, settings in learned),
        term_names=tuple(tuple(term.names(settings)) for term, settings in learned),
    )
