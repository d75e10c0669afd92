"""Fit exponential smoothing forms to a batch: the steps that AutoETS and Theta share."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from steadycast.arrays import Bools, Floats, Ints, equal_runs, run_sums
from steadycast.core.batch import Batch
from steadycast.core.rows import Rows
from steadycast.kernels.ets_filter import ALPHA, BETA, GAMMA, LEVEL, PHI, SEASONS, SLOPE
from steadycast.kernels.ets_likelihood import EXACT, workspace
from steadycast.kernels.ets_optimiser import minimise
from steadycast.kernels.ets_start import adjusted_lines, seasonal_indices

# The codes of a form's error, trend and season. Only a trend is damped.
NONE, ADDITIVE, MULTIPLICATIVE, DAMPED = range(4)
LETTERS = ("N", "A", "M", "Ad")
# The first states come from a line through this many values, or through two seasons if longer.
_OPENING_VALUES = 10
_WILDEST = 0.7  # the standard deviation of errors, relative to the prediction


def value_spans(batch: Batch) -> tuple[Ints, Ints, Ints]:
    """Return each window's row of its first value, the row after its last, and their number."""
    known = np.flatnonzero(~np.isnan(batch.y))
    cuts = np.searchsorted(known, batch.offsets)
    counts = cuts[1:] - cuts[:-1]
    known = np.append(known, 0)
    begins = np.where(counts > 0, known[cuts[:-1]], batch.offsets[:-1])
    return begins, np.where(counts > 0, known[cuts[1:] - 1] + 1, begins), counts


@dataclass(frozen=True)
class Sample:
    """A batch divided by each window's largest size, so that no tolerance depends on units."""

    batch: Batch
    y: Floats
    scale: Floats
    begins: Ints
    ends: Ints
    counts: Ints
    positive: Bools

    @classmethod
    def of(cls, batch: Batch) -> "Sample":
        begins, ends, counts = value_spans(batch)
        lowest, highest = np.zeros((2, len(batch)))
        lowest[counts > 0] = np.fmin.reduceat(batch.y, begins[counts > 0])
        highest[counts > 0] = np.fmax.reduceat(batch.y, begins[counts > 0])
        scale = np.maximum(highest, -lowest)
        scale[scale == 0] = 1.0
        # Ratios to a value that is lost in the rounding of the largest one mean nothing.
        positive = lowest > scale * np.finfo(float).eps * batch.lengths
        return cls(batch, batch.y / batch.spread(scale), scale, begins, ends, counts, positive)

    @property
    def longest(self) -> int:
        return int(self.batch.lengths.max(initial=0))

    def mean_squares(self) -> Floats:
        squares = np.fmax(self.y * self.y, 0.0)  # A gap counts as zero.
        return run_sums(squares, self.batch.offsets) / np.maximum(self.counts, 1)


class Line(NamedTuple):
    """A straight line through seasonally adjusted values, the first of which is at time 1."""

    mean: Floats
    time: Floats
    slope: Floats


@dataclass(frozen=True, kw_only=True)
class Seasons(Rows):
    """Seasonal indices of some windows, from a classical decomposition."""

    windows: Ints
    periods: Ints  # 1 without a season
    ratios: Bools
    indices: Floats  # (windows, longest period), from each window's first value on
    within: Floats  # the sum of squares around the indices
    freedom: Floats  # its degrees of freedom

    @classmethod
    def of(cls, sample: Sample, windows: Ints, kinds: Ints) -> "Seasons":
        periods = np.where(kinds == NONE, 1, sample.batch.season[windows])
        ratios = kinds == MULTIPLICATIVE
        indices = np.zeros((len(windows), periods.max(initial=1))) + ratios[:, None]
        scatter, running = np.zeros((len(windows), 2)), np.empty((2, sample.longest + 1))
        begins, ends = sample.begins[windows], sample.ends[windows]
        seasonal_indices(sample.y, begins, ends, periods, ratios, running, indices, scatter)
        return cls(
            windows=windows,
            periods=periods,
            ratios=ratios,
            indices=indices,
            within=scatter[:, 0],
            freedom=scatter[:, 1],
        )

    def line(self, sample: Sample, most: Ints) -> Line:
        """Fit a line to the first `most` values of each window."""
        out = np.empty((3, len(self.windows)))
        begins, ends = sample.begins[self.windows], sample.ends[self.windows]
        adjusted_lines(sample.y, begins, ends, self.periods, self.ratios, self.indices, most, out)
        return Line(*out)

    def opening(self, sample: Sample) -> Line:
        return self.line(sample, np.maximum(_OPENING_VALUES, 2 * self.periods))


@dataclass(frozen=True, kw_only=True)
class Candidates(Rows):
    """Forms fitted to windows, one pair in each row, in the sample's units."""

    windows: Ints
    forms: Ints  # (rows, 3): error, trend, season
    periods: Ints
    coefficients: Floats  # laid out as in `ets_filter`
    deviance: Floats  # -2 log L without its constant; infinite where the fit is invalid
    mse: Floats

    def best(self, scores: Floats) -> "Candidates":
        """Keep each window's valid row with the lowest score; the earlier one wins a tie.

        Multiplicative errors about as large as the values come last: Gaussian ones of that size
        would often make a value negative, so the form cannot be true, however well it scores.
        """
        wild = (self.forms[:, 0] == MULTIPLICATIVE) & (self.mse > _WILDEST**2)
        order = np.lexsort((scores, wild, self.windows))
        order = order[np.isfinite(self.deviance[order])]
        return self.take(order[equal_runs(self.windows[order])[:-1]])


def first_points(indices: Floats, level: Floats, slope: Floats) -> Floats:
    """Return the starting points of simple smoothing with these states."""
    points = np.zeros((len(indices), SEASONS + indices.shape[1]))
    points[:, ALPHA], points[:, PHI] = 0.5, 1.0
    points[:, LEVEL], points[:, SLOPE], points[:, SEASONS:] = level, slope, indices
    return points


def fit_forms(
    sample: Sample, windows: Ints, forms: Ints, points: Floats, is_free: Bools
) -> Candidates:
    """Estimate the free coefficients of each row of `points`, in place."""
    periods = np.where(forms[:, 2] == NONE, 1, sample.batch.season[windows])
    scores = np.empty((len(windows), 2))
    minimise(
        sample.y,
        sample.begins[windows],
        sample.ends[windows],
        sample.counts[windows],
        periods,
        forms[:, 0] == MULTIPLICATIVE,
        forms[:, 2] == MULTIPLICATIVE,
        is_free,
        workspace(sample.longest, points.shape[1] - SEASONS),
        points,
        scores,
    )
    points[:, BETA] *= points[:, ALPHA]
    points[:, GAMMA] *= 1.0 - points[:, ALPHA]
    return Candidates(
        windows=windows,
        forms=forms,
        periods=periods,
        coefficients=points,
        deviance=scores[:, 0],
        mse=np.where(scores[:, 1] > 2 * EXACT, scores[:, 1] - EXACT, 0.0),
    )


def slope_doubt(alpha: Floats, counts: Ints) -> Floats:
    """Return the variance of a fitted slope, for each unit of the errors' variance.

    Smoothing is a level that wanders with variance alpha^2, seen through noise of 1 - alpha.
    """
    n = counts.astype(float)
    return 1.2 * alpha * alpha / n + 12.0 * (1.0 - alpha) / n**3
