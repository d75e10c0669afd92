"""By how much one set of past forecasts beat another, with the doubt about it."""

from typing import NamedTuple

import numpy as np
from scipy.special import exprel

from steadycast.arrays import Floats, Ints, run_means, run_rms
from steadycast.evaluation.record import Record
from steadycast.evaluation.scores import extra_loss
from steadycast.evaluation.significance import mean_of

_ROUNDING = 1e-12  # of the values' size: errors and differences below it count as none
_TRIVIAL = 1e-3  # of the series' usual change: so do these, as after a series has stopped


class Gain(NamedTuple):
    """One entry for each series."""

    ratio: Floats  # of the RMSE to the rival's; 1 if neither erred
    p: Floats  # that the squared errors are smaller; one minus it, that they are larger
    # The ratio's 90% interval, which leaves out 1 just when the test passes either way.
    low: Floats
    high: Floats


def gain_over(record: Record, ours: Floats, theirs: Floats, overlap: Ints) -> Gain:
    """Compare (origins, horizon) forecasts, where both have a value and so has the series."""
    actual, offsets = record.actual[:, : ours.shape[1]], record.offsets
    actual = np.where(np.isfinite(ours + theirs), actual, np.nan)
    cells = offsets * actual.shape[1]
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        least = np.fmax(_ROUNDING * run_rms(actual.ravel(), cells), 1e-150)
        least = np.fmax(least, _TRIVIAL * run_means(record.scale, offsets))
        own, rival = (
            np.maximum(run_rms((actual - point).ravel(), cells), least) for point in (ours, theirs)
        )
        extra = mean_of(extra_loss(actual, ours, theirs), offsets, overlap)
        # A gap between two mean squares, over their logarithmic mean, is the log of their ratio.
        ratio = own / rival
        scored = (~np.isnan(actual)).sum(axis=1)
        steps = run_means(np.where(scored > 0, scored, np.nan), offsets)
        margin = extra.margin / (2 * steps * rival**2 * exprel(2 * np.log(ratio)))
        # A gain that is the same at every origin leaves no doubt.
        sure = (ratio == 1) | (np.isnan(extra.error) & ~np.isnan(extra.value))
        factor = np.exp(np.where(sure, 0.0, margin))
        p = np.where(sure, (1 + np.sign(ratio - 1)) / 2, extra.p)
        return Gain(ratio, p, ratio / factor, ratio * factor)
