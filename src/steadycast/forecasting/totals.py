"""The distribution of a forecast's sum over spans of steps.

Fixed paths are summed and sorted. So are the Gaussian errors that drive them, whose sum has a known
variance. Pairing the two by rank tells the normal score of each total, which takes out most of the
sampling error, and all of it for a Gaussian forecast (a control variate for quantiles).
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from steadycast.arrays import Floats, offsets_of, ranges, run_sums
from steadycast.core.distribution import Distribution, respond
from steadycast.core.marginals import FARTHEST, Marginals
from steadycast.forecasting.spans import Spans
from steadycast.models.draws import even_normals
from steadycast.models.fitted import Run

_PER_SCORE = 16  # each step's values are tabulated at this many points for each unit of score
_GRID = np.linspace(-FARTHEST, FARTHEST, int(2 * FARTHEST * _PER_SCORE) + 1)
_MOST_PAIRS, _FEWEST_PAIRS = 512, 32  # of opposite paths
_STEPS_OF_A_SERIES = 2**20  # over its pairs: a long horizon gets fewer of them
_STEPS_AT_ONCE = 2**16


@dataclass(frozen=True)
class Summed(Marginals):
    """The sum of a forecast over each span, plus the amounts that are already known."""

    forecast: Distribution
    spans: Spans
    known: Floats  # (windows, spans)

    def mean(self) -> Floats:
        return self.spans.add_up(self.forecast.mean) + self.known

    def at(self, scores: Floats) -> Floats:
        totals = np.empty((*self.known.shape, len(scores)))
        if not len(scores):
            return totals
        table, (psi, drift) = self.forecast.marginals.at(_GRID), self.forecast.dependence()
        windows, horizon = psi.shape
        psi, drift = np.nan_to_num(psi), np.nan_to_num(drift)
        psi[:, 0] = 1.0
        pairs = int(np.clip(_STEPS_OF_A_SERIES // horizon, _FEWEST_PAIRS, _MOST_PAIRS))
        noise = even_normals(pairs, 1 + horizon)
        size = max(_STEPS_AT_ONCE // (pairs * horizon), 1)
        for start in range(0, windows, size):
            part = slice(start, start + size)
            own = table[part], psi[part], drift[part], self.spans.take(part)
            totals[part] = _totals_at(scores, noise, *own)
        return totals + self.known[:, :, None]

    def median(self) -> Floats:
        median = super().median()
        return np.where(np.isnan(median), self.mean(), median)


def actual_part(run: Run, spans: Spans, stand_in: Floats) -> tuple[Floats, int]:
    """Return what each span holds of the window's own rows, and the number of gaps among those.

    A gap counts as the fit's prediction of it, or else as the window's `stand_in`.
    """
    batch, known = run.batch, np.zeros(spans.starts.shape)
    counts = np.minimum(-spans.starts[:, 0], batch.lengths)
    rows = ranges(batch.offsets[1:] - counts, counts)
    values = batch.y[rows]
    if (gaps := np.isnan(values)).any():
        predicted = np.maximum(run.predicted[rows], run.fitted.bounds.floor(batch).repeat(counts))
        values = np.where(gaps, predicted, values)
        values = np.where(np.isnan(values), stand_in.repeat(counts), values)
    known[:, 0] = run_sums(values, offsets_of(counts))
    return known, int(gaps.sum())


def _totals_at(
    scores: Floats, noise: Floats, table: Floats, psi: Floats, drift: Floats, spans: Spans
) -> Floats:
    """Return (windows, spans, scores) totals of steps whose values at `_GRID` are in `table`."""
    bias = np.sqrt(drift)[:, None] * psi.cumsum(axis=1)
    errors = respond(psi[:, None], noise[:, 1:]).transpose(0, 2, 1).copy()
    errors += bias[:, :, None] * noise[:, 0]
    spread = np.sqrt((psi**2).cumsum(axis=1) + bias**2)
    whole = (table == np.rint(table)).all(axis=(1, 2))

    paths = _looked_up(table, _with_opposites(errors / spread[:, :, None]))
    paths[whole] = np.rint(paths[whole])
    totals = np.sort(spans.add_up(paths))
    deviation = np.sqrt(_variance_of_sums(psi, spans) + spans.add_up(bias) ** 2)
    control = spans.add_up(errors) / np.where(spans.real, deviation, np.nan)[:, :, None]
    found = _paired(scores, np.sort(_with_opposites(control)), totals)
    found = found.clip(spans.add_up(table[:, :, :1]), spans.add_up(table[:, :, -1:]))
    return np.where(whole[:, None, None], np.rint(found), found)


def _with_opposites(draws: Floats) -> Floats:
    return np.concatenate([draws, -draws], axis=2)


def _looked_up(table: Floats, scores: Floats) -> Floats:
    """Interpolate each (window, step) row of the table at its own scores."""
    where = ((scores + FARTHEST) * _PER_SCORE).clip(0, len(_GRID) - 1)
    left = where.astype(np.int64)
    where -= left
    left += np.arange(0, table.size, len(_GRID)).reshape(*table.shape[:2], 1)
    return table.take(left) + where * np.diff(table, append=table[:, :, -1:]).take(left)


def _variance_of_sums(psi: Floats, spans: Spans) -> Floats:
    """Return the variance of the summed responses to unit innovations over each span."""
    piled, variance = psi.cumsum(axis=1), np.zeros(spans.stops.shape)
    widths = np.where(spans.starts > 0, spans.stops - spans.starts, psi.shape[1])
    for width in np.unique(widths).tolist():
        loadings = piled.copy()
        loadings[:, width:] -= piled[:, :-width]
        so_far = np.take_along_axis(np.cumsum(loadings**2, axis=1), spans.stops - 1, axis=1)
        variance = np.where(widths == width, so_far, variance)
    return variance


def _paired(scores: Floats, control: Floats, totals: Floats) -> Floats:
    """Read sorted totals at the scores; beyond the last, follow a line from the middle one."""
    paths = control.shape[2]
    below = (control[:, :, None] < scores[:, None]).sum(axis=-1)
    left = np.where(below == paths, paths // 2, (below - 1).clip(min=0))
    right = np.where(below == 0, paths // 2, below.clip(max=paths - 1))
    x0, x1, y0, y1 = (np.take_along_axis(a, i, 2) for a in (control, totals) for i in (left, right))
    return y0 + (scores - x0) / (x1 - x0) * (y1 - y0)
