"""Calendar effects that were found in the data."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from steadycast.arrays import Floats, Ints
from steadycast.core.batch import Batch
from steadycast.core.time.days import weekday_of
from steadycast.models.terms.almanac import comes_monthly, occurrences
from steadycast.models.terms.dated import Dated
from steadycast.models.terms.spans import (
    DAILY,
    MONTHLY,
    WEEKLY,
    Spans,
    falling_in,
    grains_of,
    spans_of,
    years_of,
)


@dataclass(frozen=True, kw_only=True)
class Recurring(Dated):
    """A column for each of the almanac's days that stands out in any window.

    The settings end with the share of an effect that each day of the week has.
    """

    stored_as: ClassVar = "term.recurring"

    codes: tuple[int, ...]  # in order

    @property
    def label(self) -> str:
        return "calendar"

    def effects(self, names: tuple[str, ...]) -> list[tuple[str, int]]:
        return [(name, 1) for name in names]

    def monthly_effect(self, batch: Batch, settings: Floats) -> Floats:
        """Return what the days that come every month are expected to add to each row."""
        means = self.priors(settings)[0] * comes_monthly(np.array(self.codes))
        if not means.any():
            return np.zeros(len(batch.y))
        columns = self.build(batch, settings, len(self.codes)) * batch.spread(means)
        return columns.cumsum(axis=1)[:, -1]  # in order, for the same bits in any batch

    def build(self, batch: Batch, settings: Floats, width: int) -> Floats:
        used = np.flatnonzero(np.isfinite(self.priors(settings)[1]).any(axis=1))
        if not len(used):
            return np.zeros((len(batch.y), width))
        part = batch.with_values(batch.y).take(used)
        spans = spans_of(part)
        rows, codes, weights = days_covered(part, spans, self.codes)
        windows = part.spread(used)[rows]
        weights = weights * settings[:, -7:][windows, weekday_of(spans.first[rows])]
        columns = np.searchsorted(self.codes, codes)
        return self.tally(batch, settings, batch.rows(used)[rows], columns, weights)


def days_covered(
    batch: Batch, spans: Spans, only: tuple[int, ...] | None = None
) -> tuple[Ints, Ints, Floats]:
    """Return a row, a code and a weight for each of the almanac's days that a row covers."""
    grains, found = grains_of(batch), []
    for grain in (DAILY, WEEKLY, MONTHLY):
        if len(rows := batch.rows(np.flatnonzero(grains == grain))):
            listed = occurrences(grain, *years_of(spans), only)
            which, entries = falling_in(spans.first[rows], spans.after[rows], listed.days)
            found.append((rows[which], listed.codes[entries], listed.weights[entries]))
    covering, codes, weights = zip(*found, strict=True)
    return np.concatenate(covering), np.concatenate(codes), np.concatenate(weights)
