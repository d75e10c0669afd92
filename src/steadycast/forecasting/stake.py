"""What puts one series ahead of another: a gross fault, and then the error to expect."""

import numpy as np

from steadycast.arrays import Bools, Floats, Ints, places, run_rms, run_sums
from steadycast.core.distribution import Distribution
from steadycast.core.marginals import NODE_WEIGHTS
from steadycast.core.panel import Panel
from steadycast.evaluation.rules import is_sparse, lagged
from steadycast.evaluation.significance import FEWEST_ORIGINS
from steadycast.models.inputs import seasons_of

HALF_OF_95 = 1.96  # the width of half a 95% interval, in standard deviations

_SLIP = 10  # the factor by which a digit too many or too few changes a value
_FAR = 4  # times the expected value
_UNUSUAL = 3  # times the series' usual change, on the log scale
_MANY, _FEWEST_ALIKE = 0.25, 5  # the share and number of series that make a surge a common one


def expected_errors(forecast: Distribution) -> Floats:
    """Return the (windows, horizon) absolute errors that a forecast expects of itself."""
    errors = np.abs(forecast.marginals.table() - forecast.point()[:, :, None])
    return (errors * NODE_WEIGHTS).sum(axis=2)


def out_of_scale(panel: Panel, positions: Ints, expected: Floats) -> Bools:
    """Tell where a series' value is many times, or a small part of, both its forecast and the last.

    A slip in keying or a change of unit does that. So does a real order in a series whose values
    often multiply, or the second period of a surge, and those are not marked.
    """
    position, rows = places(panel.lengths), panel.offsets[:-1] + positions
    earlier = position < np.repeat(positions, panel.lengths)

    def jumps(values: Floats, others: Floats) -> Floats:
        """Return the sizes of the log ratios. A move to or from zero counts as a digit's."""
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            sizes = np.abs(np.log(values / others))
        crosses = (np.fmin(values, others) <= 0) & (np.fmax(values, others) > 0)
        return np.where(crosses, np.log(_SLIP), sizes)

    def usual(lags: Ints) -> Floats:
        back = np.repeat(lags, panel.lengths)
        changes = jumps(panel.values, lagged(panel, panel.values, back))
        known = earlier & (position >= back)
        size = run_rms(np.where(known, changes, np.nan), panel.offsets)
        return np.where(run_sums(known, panel.offsets) >= FEWEST_ORIGINS, size, np.nan)

    seasons = seasons_of([], panel)
    bar = np.maximum(np.log(_FAR), _UNUSUAL * np.fmin(usual(np.ones_like(seasons)), usual(seasons)))
    value, last = (panel.values.take(at, mode="clip") for at in (rows, rows - 1))
    step = np.where(np.maximum(last, value) <= 0, 0, jumps(value, last))
    amounts = run_sums(earlier & (panel.values < 0), panel.offsets) == 0
    return amounts & ~is_sparse(panel) & (np.fmin(jumps(value, expected), step) > bar)


def common(surging: Bools) -> Bools:
    """Keep the surges if many series share them, which makes them real, and else none."""
    return surging & (surging.sum() >= max(_MANY * len(surging), _FEWEST_ALIKE))
