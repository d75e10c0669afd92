"""What puts one series ahead of another: a gross fault, and then the error to expect."""

import numpy as np

from steadycast.arrays import Bools, Floats, Ints, places, run_rms, run_sums
from steadycast.core.distribution import Distribution
from steadycast.core.panel import Panel
from steadycast.evaluation.rules import is_sparse
from steadycast.evaluation.significance import FEWEST_ORIGINS

_SLICES = 20  # of equal chance, over which a distribution's error is averaged
_SLIP = 10  # the factor by which a digit too many or too few changes a value
_FAR = 4  # times the expected value, and times the series' usual change on the log scale
_MANY, _FEWEST_ALIKE = 0.25, 5  # the share and number of series that make a surge a common one


def expected_errors(forecast: Distribution) -> Floats:
    """Return the (windows, horizon) absolute errors that a forecast expects of itself."""
    values = forecast.quantiles(((np.arange(_SLICES) + 0.5) / _SLICES).tolist())
    return np.abs(values - forecast.point()[:, :, None]).mean(axis=2)


def out_of_scale(panel: Panel, positions: Ints, expected: Floats) -> Bools:
    """Tell where a series' value is many times, or a small part of, both its forecast and the last.

    A slip in keying or a change of unit does that. So does a real order in a series whose values
    often multiply, or the second period of a surge, and those are not marked.
    """
    position, rows = places(panel.lengths), panel.offsets[:-1] + positions
    earlier = (position > 0) & (position < np.repeat(positions, panel.lengths))
    with np.errstate(divide="ignore", invalid="ignore"):
        changes = np.diff(np.log(panel.values), prepend=np.nan)
        known = earlier & np.isfinite(changes)
        usual = run_rms(np.where(known, changes, np.nan), panel.offsets)
        value, last = (panel.values.take(at, mode="clip") for at in (rows, rows - 1))
        ratios = np.where(value <= 0, 1 / _SLIP, value / np.array([expected, last]))
        jump = np.fmin.reduce(np.abs(np.log(ratios)))
    amounts = run_sums(earlier & (panel.values < 0), panel.offsets) == 0
    judged = amounts & ~is_sparse(panel) & (run_sums(known, panel.offsets) >= FEWEST_ORIGINS)
    return judged & (last != 0) & (jump > np.maximum(np.log(_FAR), _FAR * usual))


def common(surging: Bools) -> Bools:
    """Keep the surges if many series share them, which makes them real, and else none."""
    return surging & (surging.sum() >= max(_MANY * len(surging), _FEWEST_ALIKE))
