"""By how much one set of past forecasts beat another, with the doubt about it."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import exprel

from steadycast.arrays import PRECISION, ROUNDING, Floats, Ints, run_means
from steadycast.evaluation.record import Record
from steadycast.evaluation.scores import extra_loss
from steadycast.evaluation.significance import FEWEST_ORIGINS, Mean, mean_of
from steadycast.evaluation.thresholds import TINY
from steadycast.wording import COUNTLESS, number, percent

# Errors below this share of a series' usual change count as none, as when it has stopped.
_TRIVIAL = 1e-3


class Gain(NamedTuple):
    """One entry for each series, or the figures of one."""

    ratio: Any  # of the error to the rival's; 1 if neither erred
    p: Any  # that the errors are smaller; one minus it, that they are larger
    # The ratio's 90% interval, which leaves out 1 just when the test passes either way.
    low: Any
    high: Any

    @classmethod
    def of(cls, ratio: Floats, extra: Mean, rival: Floats, power: int = 1) -> "Gain":
        """Take the ratio, the extra loss and the rival's mean loss: of errors to this power."""
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            # A gap between two means, over their logarithmic mean, is the log of their ratio.
            margin = extra.margin / (power * rival * exprel(power * np.log(ratio)))
            # A gain that is the same at every origin leaves no doubt.
            sure = (ratio == 1) | (np.isnan(extra.error) & ~np.isnan(extra.value))
            factor = np.exp(np.where(sure, 0.0, margin))
            p = np.where(sure, (1 + np.sign(ratio - 1)) / 2, extra.p)
            return cls(ratio, p, ratio / factor, ratio * factor)

    def each(self) -> list["Gain"]:
        return [Gain(*row) for row in np.transpose(self).tolist()]

    def words(self, rival: str = "") -> str:
        """Write one series' gap, from any rival that is named, with its interval.

        >>> Gain(0.83, 0.2, 0.7, 1.04).words("naive")
        '17% lower than that of naive (likely 30% lower to 4% higher)'
        """
        text, low, high = map(gap, (self.ratio, self.low, self.high))
        if rival:
            text += f" {'than' if text.endswith('er') else 'as'} that of {rival}"
        if not self.low < self.high or low == high:
            return text
        if low.split()[1:] == high.split()[1:]:
            low, high = (high, low) if self.high < 1 else (low, high)
            low = low.split()[0]
        return f"{text} (likely {low} to {high})"


def gap(ratio: float, decimals: int = 0) -> str:
    """Word a ratio of errors: "17% lower"."""
    if not abs(ratio - 1) >= ROUNDING:
        return "the same"
    if ratio >= 2:
        return f"{number(ratio, 2) if ratio < COUNTLESS else 'countless'} times as high"
    return f"{percent(abs(ratio - 1), decimals)} {'lower' if ratio < 1 else 'higher'}"


def gain_over(record: Record, ours: Floats, theirs: Floats, overlap: Ints) -> Gain:
    """Compare the RMSE of forecasts of the first steps, where both and the series have a value."""
    actual = np.where(np.isfinite(ours + theirs), record.actual[:, : ours.shape[1]], np.nan)
    scored, offsets = (~np.isnan(actual)).sum(axis=1), record.offsets
    with np.errstate(over="ignore", invalid="ignore"):
        size, own, rival = (np.sqrt(record.means((actual - x) ** 2)) for x in (0, ours, theirs))
        least = np.fmax(PRECISION * size + TINY, _TRIVIAL * run_means(record.scale, offsets))
        own, rival = np.maximum([own, rival], least)
        extra = mean_of(extra_loss(actual, ours, theirs), offsets, overlap)
        steps = run_means(np.where(scored > 0, scored, np.nan), offsets)
        return Gain.of(own / rival, extra, steps * rival**2, power=2)


def total_gain(record: Record, ours: Floats, theirs: Floats) -> Gain:
    """Compare the absolute errors of all the series together.

    The doubt comes from the cutoffs, with the series added up at each. Where those are too few, it
    comes from the series, which may share their luck.
    """
    known = record.scored & np.isfinite(ours + theirs)
    own, rival = (np.where(known, abs(record.actual - f), 0.0).sum(axis=1) for f in (ours, theirs))
    windows, used = record.windows, known.any(axis=1)
    cutoffs = record.panel.calendar.stamps(windows.series, windows.stops)[used]
    groups, overlap = np.unique(cutoffs, return_inverse=True)[1], record.overlap()
    if groups.max(initial=0) + 1 < FEWEST_ORIGINS:
        groups, overlap = (
            np.unique(windows.series[used], return_inverse=True)[1],
            np.ones_like(overlap),
        )
    own, rival = (np.bincount(groups, errors[used], 1).astype(float) for errors in (own, rival))
    least = PRECISION * np.abs(record.actual[known]).sum() + TINY
    tied = abs(own.sum() - rival.sum()) <= least
    ratio = np.array([1.0 if tied else max(own.sum(), least) / max(rival.sum(), least)])
    extra = mean_of(own - rival, np.array([0, len(own)]), overlap.max(keepdims=True))
    return Gain.of(ratio, extra, rival.mean(keepdims=True)).each()[0]
