"""The bounds stage: find each window's floor and ceiling, and keep a distribution within them."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from steadycast.arrays import Bools, Floats, run_means, run_sums
from steadycast.core.batch import Batch
from steadycast.core.marginals import NODE_WEIGHTS, NODES, Altered, Mapped, Marginals
from steadycast.core.rows import Rows
from steadycast.models.recipe import Recipe

# The floor lies at most this many standard deviations above the centre, so that an interval keeps
# some width when a trend runs into it.
_DEEPEST = int(np.searchsorted(NODES, 1.5))
_MIDDLE = len(NODES) // 2
_OFTEN, _MOST_TRIMMED = 0.1, 0.5  # shares: of the rows at the floor, and of the upper tail
# A series is close to zero when its least value is within this many of its mean changes.
_CLOSE = 2.0
# Changes that grow with less than this power of the level do not shrink towards zero.
_STEADY_SPREAD = 0.4
_NEARLY_ZERO, _FEWEST_TO_LINGER = 0.05, 3  # so many values under this share of the mean hug zero
_FEWEST_TO_LIFT = 12  # with fewer values the spread says nothing, and the floor stays
_WHOLE = 100.0  # percent


@dataclass(frozen=True, kw_only=True)
class Bounds(Rows):
    """The least and the greatest value that each window's forecasts may take."""

    stored_as: ClassVar = "stage.bounds"

    lower: Floats  # -inf for none
    upper: Floats
    automatic: bool = False  # the floor is a guess from the values, which a negative one refutes
    share: bool = False  # so is the ceiling, which a value above it refutes
    soft: bool = False  # a series that has kept away from its floor nears it ever more slowly

    def floor(self, batch: Batch) -> Floats:
        """Return the floor that holds for each window of this batch, or -inf."""
        if not self.automatic:
            return self.lower
        return np.where(_was_negative(batch), -np.inf, self.lower)

    def ceiling(self, batch: Batch) -> Floats:
        """Return the ceiling that holds for each window of this batch, or inf."""
        return np.where(_is_share(batch), self.upper, np.inf) if self.share else self.upper

    def clip(self, values: Floats, batch: Batch) -> Floats:
        """Move (windows, ...) values that lie beyond a bound onto it."""
        shape = (-1,) + (1,) * (values.ndim - 1)
        return np.clip(values, self.floor(batch).reshape(shape), self.ceiling(batch).reshape(shape))

    def in_doubt(self, lowest: Floats, highest: Floats, batch: Batch) -> tuple[Bools, Bools]:
        """Tell where forecasts with these extremes meet a guessed floor, and a guessed ceiling.

        A series that keeps coming back to zero has shown that zero is its limit.
        """
        floored = self.automatic & (lowest <= self.floor(batch)) & ~_rests_at_zero(batch)
        return floored, self.share & (highest >= self.ceiling(batch))

    def apply(self, marginals: Marginals, batch: Batch) -> Marginals:
        """Return the distributions within the bounds. One that already is stays as it is.

        Cutting off a lower tail raises the mean, and that is made good. A series that is often at
        its floor is moved down. Any other first gives up some upper tail, which keeps its median.
        """
        if np.isinf(self.lower).all() and np.isinf(self.upper).all():
            return marginals
        floor, ceiling = self.floor(batch)[:, None], self.ceiling(batch)[:, None]
        ends = marginals.at(NODES[[0, -1]])
        lowered, cut = marginals, ends[:, :, 0] <= floor
        clearance = _clearance(batch) if self.soft and cut.any() else np.zeros(len(batch))
        cut &= (ends[:, :, 0] < floor) | (clearance > 0)[:, None]
        if cut.any():
            windows, values = np.nonzero(cut)[0], marginals.at(NODES)
            centre = values[:, :, _MIDDLE]
            often = (
                run_sums(batch.y <= batch.spread(floor[:, 0]), batch.offsets)
                > _OFTEN * batch.observed
            )
            most = np.where(often[windows], 0.0, _MOST_TRIMMED)
            trim, shift, knee = np.zeros((3, *cut.shape))
            knee[cut] = np.fmin(clearance[windows], centre[cut] / 2).clip(min=0)
            trim[cut], shift[cut] = _corrections(values[cut] - floor[windows], knee[cut], most)
            lowered = Lowered(marginals, centre, trim, shift)
            if knee.any():
                lowered = Mapped(lowered, lambda values: _cushioned(values, knee[:, :, None]))
        # Where the spread is unknown, the centre may still lie beyond a bound.
        inside = ~cut & (ends[:, :, 0] >= floor) & (ends[:, :, 1] <= ceiling)
        return Altered(marginals, Mapped(lowered, lambda values: self.clip(values, batch)), ~inside)


@dataclass(frozen=True)
class Lowered(Marginals):
    """Another distribution less `shift`, and less the share `trim` of its excess over `centre`."""

    inner: Marginals
    centre: Floats
    trim: Floats
    shift: Floats

    def at(self, scores: Floats) -> Floats:
        values = self.inner.at(scores)
        excess = np.fmax(values - self.centre[:, :, None], 0.0)
        return values - self.trim[:, :, None] * excess - self.shift[:, :, None]


def _cushioned(values: Floats, knee: Floats) -> Floats:
    """Bend the values under a positive `knee` into a hyperbola, which never reaches zero."""
    bent = (values < knee) & (knee > 0)
    return np.divide(knee**2, 2 * knee - values, out=values.copy(), where=bent)


def _corrections(heights: Floats, knee: Floats, most: Floats) -> tuple[Floats, Floats]:
    """Return the trim, up to `most`, and the shift that give X its mean back once it is floored.

    Each row of `heights` is an X at `NODES`.
    """
    mean = (heights * NODE_WEIGHTS).sum(axis=1)
    floored = np.maximum(_cushioned(heights, knee[:, None]), 0)
    bias = ((floored - heights) * NODE_WEIGHTS).sum(axis=1)
    excess = np.maximum(heights - heights[:, _MIDDLE, None], 0)
    room = (excess * NODE_WEIGHTS).sum(axis=1)
    trim = np.minimum(np.divide(bias, room, out=np.zeros_like(room), where=room > 0), most)
    heights = heights - trim[:, None] * excess
    # The mean of max(X - c, 0) is the largest sum of weight * (X - c) over an upper tail, and each
    # such sum is a straight line in c.
    sums = np.cumsum((heights * NODE_WEIGHTS)[:, ::-1], axis=1)
    shift = ((sums - mean[:, None]) / np.cumsum(NODE_WEIGHTS[::-1])).max(axis=1)
    return trim, np.minimum(np.where(trim < most, 0.0, shift.clip(min=0)), heights[:, _DEEPEST])


def given_bounds(model: Recipe, windows: int) -> Bounds:
    """Return the bounds that the settings give as numbers."""
    lower = -np.inf if model.lower in (None, "auto") else model.lower
    upper = np.inf if model.upper in (None, "auto") else model.upper
    return Bounds(
        lower=np.full(windows, lower, dtype=float),
        upper=np.full(windows, upper, dtype=float),
    )


def learn_bounds(model: Recipe, batch: Batch) -> Bounds:
    """Return the model's bounds. Under "auto", an amount stays an amount, and a share a share."""
    bounds = given_bounds(model, len(batch))
    if model.upper == "auto" and batch.percent:
        capped = _is_share(batch) & (bounds.lower < _WHOLE)
        bounds = replace(bounds, upper=np.where(capped, _WHOLE, np.inf), share=True)
    if model.lower != "auto":
        return bounds
    free = _was_negative(batch) | _ignores_zero(batch) | (bounds.upper <= 0)
    return replace(bounds, lower=np.where(free, -np.inf, 0.0), automatic=True, soft=True)


def _was_negative(batch: Batch) -> Bools:
    """Tell which windows hold a negative value that is more than a day of returns."""
    return (run_sums(batch.y < 0, batch.offsets) > 0) & (not batch.transactions)


def _is_share(batch: Batch) -> Bools:
    return run_sums((batch.y < 0) | (batch.y > _WHOLE), batch.offsets) == 0


def _rests_at_zero(batch: Batch) -> Bools:
    return (run_sums(batch.y == 0, batch.offsets) >= _FEWEST_TO_LINGER) | batch.transactions


def _clearance(batch: Batch) -> Floats:
    """Return each window's least value, or 0 if a usual change or two would take that to zero."""
    least = np.fmin.reduceat(batch.y, batch.offsets[:-1])
    return np.where(least > _reach(batch), least, 0.0)


def _reach(batch: Batch) -> Floats:
    return _CLOSE * run_means(np.abs(batch.y - batch.earlier(batch.y, 1)), batch.offsets)


def _may_cross_zero(batch: Batch) -> Bools:
    """Tell which windows come close to zero without the whole numbers or zeros of an amount."""
    y, offsets = batch.y, batch.offsets
    smooth = ~_rests_at_zero(batch) & (2 * run_sums(y == np.rint(y), offsets) < batch.observed)
    if not smooth.any():
        return smooth
    # A lone zero far below all else is a closed day, and no sign that values drift that low.
    return smooth & (run_sums((y > 0) & (y < batch.spread(_reach(batch))), offsets) > 0)


def _ignores_zero(batch: Batch) -> Bools:
    """Tell which of those are like a rate or a temperature: their changes do not shrink near it."""
    close = _may_cross_zero(batch) & ~_was_negative(batch) & (batch.observed >= _FEWEST_TO_LIFT)
    if not close.any():
        return close
    offsets, before = batch.offsets, batch.earlier(batch.y, 1)
    changes, levels = np.abs(batch.y - before), (batch.y + before) / 2
    nearly_zero = levels < _NEARLY_ZERO * batch.spread(run_means(levels, offsets))
    close &= run_sums(nearly_zero, offsets) < _FEWEST_TO_LINGER
    low = levels < batch.spread(run_means(levels, offsets))

    def log_ratio(values: Floats) -> Floats:
        below, above = (run_means(np.where(half, values, np.nan), offsets) for half in (low, ~low))
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.log(above / below)

    return close & (log_ratio(changes) < _STEADY_SPREAD * log_ratio(levels))
