"""The terms stage: the regression columns of each window."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np

from steadycast.arrays import Floats, offsets_of, places, ranges, run_sums
from steadycast.core.batch import Batch
from steadycast.core.rows import Rows
from steadycast.errors import InputError
from steadycast.models.arima.screening import ENOUGH_ROWS
from steadycast.models.arima.search import ROUGH
from steadycast.models.stages.gaps import without_gaps
from steadycast.models.stages.regression import pilot_regression
from steadycast.models.stages.seasons import Cycle
from steadycast.models.terms import Fourier, Term, Trend
from steadycast.settings import first_repeated

# What a sine and cosine pair must add to twice the log likelihood to be kept.
_HARMONIC_PRICE = 5.0
_ENOUGH_CYCLES = 8  # the harmonics of a very long window are chosen on its latest rows


class Group(NamedTuple):
    """Columns that count as one: a regressor, or the columns of a term."""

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

    @property
    def names(self) -> tuple[str, ...]:
        return sum(self.term_names, self.regressors)

    @property
    def groups(self) -> list[Group]:
        groups = [Group(n, "regressors", slice(i, i + 1)) for i, n in enumerate(self.regressors)]
        start = len(groups)
        for term, names in zip(self.terms, self.term_names, strict=True):
            groups.append(Group(term.label, term.part, slice(start, start + len(names))))
            start += len(names)
        return groups

    @property
    def has_trend(self) -> bool:
        return Trend() in self.terms

    def columns(self, batch: Batch) -> Floats:
        """Return (rows, names), with NaN where a regressor is unknown."""
        out = np.empty((len(batch.y), len(self.names)))
        for i, name in enumerate(self.regressors):
            out[:, i] = batch.column(name)
        groups = self.groups[len(self.regressors) :]
        for term, settings, (_, _, place) in zip(self.terms, self.settings, groups, strict=True):
            out[:, place] = term.build(batch, settings, place.stop - place.start)
        return out

    def apply(self, batch: Batch) -> Batch:
        """Return the batch with these columns. A row that lacks any of them becomes a gap."""
        if not self.names:
            return batch.with_values(batch.y) if batch.names else batch
        x = self.columns(batch)
        y = np.where(np.isnan(x).any(axis=1), np.nan, batch.y)
        made = self.names[len(self.regressors) :]
        return replace(batch, y=y, x=hold_known(batch, x), names=self.names, auxiliary=made)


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
    batch: Batch, regressors: tuple[str, ...], terms: Sequence[Term], others: Floats
) -> Design:
    """Learn the terms, and add one for each season in `others`, which the dynamics leave."""
    if not terms and not others.any():
        return _assemble(regressors, [], [])
    every, settings = list(terms), [term.learn(batch) for term in terms]
    given = [term.period for term in terms if isinstance(term, Fourier)]
    for rank in np.flatnonzero(others.any(axis=0)).tolist():
        # A term of the user's own takes the place of a season of about its length.
        covered = np.isclose(others[:, rank, None], given, rtol=0.02).any(axis=1, keepdims=True)
        cycle = Cycle(rank=rank)
        learned = cycle.learn(replace(batch, seasons=others * ~covered))
        harmonics = np.arange(1, learned.shape[1])
        for shorter in (batch.seasons[:, :1], *others.T[:rank, :, None]):
            cycles = harmonics * shorter / np.maximum(learned[:, :1], 1)
            learned[:, 1:] *= (cycles % 1 > 0) | (cycles == 0)  # The shorter season has that wave.
        every.append(cycle)
        settings.append(learned)

    design = _assemble(regressors, every, settings)
    if repeated := first_repeated(design.names):
        raise InputError(f"Two regression columns are called {repeated!r}; rename the column.")
    automatic = [i for i, t in enumerate(every) if isinstance(t, Fourier) and not t.harmonics]
    if not any(design.term_names[i] for i in automatic):
        return design
    longest = np.max([settings[i][:, 0] for i in automatic], axis=0)
    enough = np.maximum(ENOUGH_ROWS, np.ceil(_ENOUGH_CYCLES * longest)).astype(np.int64)
    regressed = without_gaps(design.apply(batch.latest(enough)))
    squares = np.nan_to_num(pilot_regression(regressed, tolerance=ROUGH).t_squares())
    for i in automatic:
        columns = design.groups[len(regressors) + i].columns
        pairs = squares[:, columns]
        flags = settings[i][:, 1 : 1 + pairs.shape[1] // 2]
        gains, unasked = pairs[:, ::2] + pairs[:, 1::2], isinstance(every[i], Cycle)
        if unasked:
            gains *= _repeating(regressed, regressed.x[:, columns], settings[i][:, 0])
        flags *= _worth_keeping(gains, flags, optional=unasked)
    return _assemble(regressors, every, settings)


def _repeating(batch: Batch, waves: Floats, periods: Floats) -> Floats:
    """Return the share of each harmonic, in each cycle, that the other cycles predict.

    It is near 1 for a true season, and below 0 for a collapse that came only once.
    """
    counts = np.rint(batch.lengths / np.maximum(periods, 1) - 0.4).astype(np.int64) * (periods > 0)
    windows = np.repeat(np.arange(len(batch)), counts)
    back, stops = places(counts), batch.offsets[1:][windows]
    ends, starts = (
        stops - np.rint(periods[windows] * n).astype(np.int64) for n in (back, back + 1)
    )
    starts = np.maximum(starts, batch.offsets[windows] + 1)
    rows, y = ranges(starts, ends - starts), batch.y
    each = run_sums(waves[rows] * (y[rows] - y[rows - 1])[:, None], offsets_of(ends - starts))
    others = (run_sums(each, offsets_of(counts))[windows] - each) / (counts[windows, None] - 1)
    missed, total = (run_sums(a**2, offsets_of(counts)) for a in (each - others, each))
    missed, total = (a[:, ::2] + a[:, 1::2] for a in (missed, total))
    return 1 - missed / np.where(total > 0, total, 1)


def _worth_keeping(gains: Floats, candidates: Floats, optional: bool) -> Floats:
    """Keep the harmonics up to the one after which the rest do not pay their price."""
    worth = np.cumsum(np.pad((gains - _HARMONIC_PRICE) * candidates, ((0, 0), (1, 0))), axis=1)
    count = np.maximum(worth.argmax(axis=1), 0 if optional else 1)
    return np.arange(gains.shape[1]) < count[:, None]


def _assemble(regressors: tuple[str, ...], terms: list[Term], settings: list[Floats]) -> Design:
    names = tuple(tuple(term.names(each)) for term, each in zip(terms, settings, strict=True))
    return Design(
        regressors=regressors, terms=tuple(terms), settings=tuple(settings), term_names=names
    )
