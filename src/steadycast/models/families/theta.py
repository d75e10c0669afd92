"""The Theta method: simple exponential smoothing with a drift and a fixed season."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import ClassVar, Literal

import numpy as np

from steadycast.arrays import Bools, Floats, Ints
from steadycast.core.batch import Batch
from steadycast.core.forecaster import Can
from steadycast.errors import InputError
from steadycast.kernels.ets_filter import ALPHA, LEVEL, SEASONS, SLOPE
from steadycast.kernels.ets_likelihood import EXACT
from steadycast.models.dynamics import Dynamics
from steadycast.models.model import Model
from steadycast.models.smoothing.dynamics import ETSDynamics
from steadycast.models.smoothing.fitting import (
    ADDITIVE,
    LETTERS,
    MULTIPLICATIVE,
    NONE,
    Candidates,
    Line,
    Sample,
    Seasons,
    first_points,
    fit_forms,
    slope_doubt,
)

_CLASSICAL_THETA = 2.0
_FEWEST_VALUES = 2
# With fewer values, a line fits so well by chance that nothing is left to judge it by.
_FEWEST_FOR_DRIFT = 5
# The normal quantile for 1%: strict, since taking out a moving average inflates the F ratio.
_SEASON_QUANTILE = 2.326
_FAINTEST = 0.05  # dividing by a smaller seasonal index would turn noise into a vast level


@dataclass(frozen=True, kw_only=True)
class ThetaDynamics(ETSDynamics):
    """Exponential smoothing whose slope and seasonal states never move."""

    stored_as: ClassVar = "theta"

    def coefficients(self) -> dict[str, Floats]:
        drift = np.where(self.forms[:, 1] != NONE, self.initial[:, SLOPE] * self.scale, np.nan)
        return {"alpha": self.initial[:, ALPHA], "drift": drift}

    def structure(self) -> list[str]:
        return [
            "" if error == NONE else "Theta" if kind == NONE else f"Theta({LETTERS[kind]})[{m}]"
            for (error, _, kind), m in zip(self.forms.tolist(), self.periods.tolist(), strict=True)
        ]


@dataclass(frozen=True, kw_only=True)
class Theta(Model):
    """Smooth the seasonally adjusted series, and add a share of its long-run slope.

    Parameters
    ----------
    theta : float, optional
        The drift is `1 - 1 / theta` of the slope of a line through the series. The classical
        method has 2. By default it is the squared t-ratio of that slope, and at least 2, so that
        a clear trend is followed more fully than a doubtful one.

    Notes
    -----
    The method is from Assimakopoulos and Nikolopoulos (2000), in the state-space form of Hyndman
    and Billah (2003).

    Examples
    --------
    >>> import steadycast as sc
    >>> sc.Theta(theta=2).fit([3.0, 5, 7, 9, 11, 13, 15, 17]).forecast(2).point.round(2)
    array([18., 19.])
    """

    name: ClassVar[str] = "theta"
    can: ClassVar = Model.can | Can.SEARCH
    longest_season: ClassVar[float] = 24

    lower: float | Literal["auto"] | None = "auto"
    upper: float | Literal["auto"] | None = "auto"
    theta: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.theta is not None and not (isinstance(self.theta, Real) and self.theta >= 1):
            raise InputError(
                f"theta is {self.theta!r}; it must be a number, 1 or more. "
                "Use 2 for the classical method, or leave it out to choose it from the data."
            )

    def estimate(self, batch: Batch, like: Dynamics | None = None) -> ThetaDynamics:
        sample = Sample.of(batch)
        windows = np.flatnonzero(sample.counts >= _FEWEST_VALUES)
        counts = sample.counts[windows]
        earlier = like.forms[windows] if isinstance(like, ThetaDynamics) else None
        seasons, kinds = _find_seasons(sample, windows, earlier)
        drifts = counts >= _FEWEST_FOR_DRIFT
        slope = seasons.line(sample, counts).slope * drifts
        forms = np.column_stack([np.full(len(windows), ADDITIVE), drifts * ADDITIVE, kinds])
        opening = seasons.opening(sample)

        theta: float | Floats | None = self.theta
        if theta is None:
            pilot = _smooth(sample, seasons, forms, opening, slope * (1.0 - 1.0 / _CLASSICAL_THETA))
            variance = pilot.mse * slope_doubt(pilot.coefficients[:, ALPHA], counts)
            theta = np.maximum(slope * slope / (variance + EXACT), _CLASSICAL_THETA)
        drift = slope * (1.0 - 1.0 / theta)

        rows = np.concatenate([np.arange(len(windows)), np.flatnonzero(sample.positive[windows])])
        forms = forms[rows]
        forms[len(windows) :, 0] = MULTIPLICATIVE
        opening = Line(*(values[rows] for values in opening))
        fits = _smooth(sample, seasons.take(rows), forms, opening, drift[rows])
        best = fits.best(fits.deviance)

        failure = np.full(len(batch), "", dtype=object)
        for window in np.flatnonzero(sample.counts < _FEWEST_VALUES):
            failure[window] = (
                f"Theta needs at least {_FEWEST_VALUES} values, and found {sample.counts[window]}"
            )
        n_params = 1 + drifts + best.periods  # alpha, the drift, the level and the indices
        return ThetaDynamics.gather(sample, best, n_params, failure)


def _find_seasons(sample: Sample, windows: Ints, earlier: Ints | None) -> tuple[Seasons, Ints]:
    """Decompose each window, and shrink its indices by the share of them that is noise.

    A window has a season if an F test finds one or, given `earlier` forms, if it had one.
    """
    periods = sample.batch.season[windows]
    kinds = np.where(sample.positive[windows], MULTIPLICATIVE, ADDITIVE)
    if earlier is not None:
        kinds[earlier[:, 2] == ADDITIVE] = ADDITIVE
    kinds[(periods < 2) | (sample.counts[windows] < 2 * periods)] = NONE
    seasons = Seasons.of(sample, windows, kinds)
    inside = np.arange(seasons.indices.shape[1]) < seasons.periods[:, None]
    if (faint := seasons.ratios & (inside & (seasons.indices < _FAINTEST)).any(axis=1)).any():
        kinds[faint] = ADDITIVE
        seasons = Seasons.of(sample, windows, kinds)

    effects = seasons.indices - seasons.ratios[:, None]
    between, within = np.maximum(seasons.periods - 1, 1), np.maximum(seasons.freedom, 1)
    # In order, so that the padding for other windows' periods cannot change the rounding.
    signal = np.cumsum(effects * effects, axis=1)[:, -1] * (within / seasons.periods + 1) / between
    ratio = signal / (np.maximum(seasons.within, 0.0) / within + EXACT)
    found = _is_significant(ratio, between, within) & (seasons.freedom > 0)
    if earlier is not None:
        found = np.where(earlier[:, 0] == NONE, found, earlier[:, 2] != NONE)
    kinds[~found] = NONE
    ratios = kinds == MULTIPLICATIVE
    kept = np.where(kinds == NONE, 0.0, 1.0 - 1.0 / np.maximum(ratio, 1.0))
    indices = effects * kept[:, None] + ratios[:, None]
    periods = np.where(kinds == NONE, 1, periods)
    return replace(seasons, periods=periods, ratios=ratios, indices=indices), kinds


def _is_significant(ratio: Floats, between: Ints, within: Floats) -> Bools:
    """Test an F ratio by Paulson's normal approximation to its cube root."""
    a, b, root = 2.0 / (9.0 * between), 2.0 / (9.0 * within), np.cbrt(ratio)
    return (1.0 - b) * root - (1.0 - a) > _SEASON_QUANTILE * np.sqrt(b * root * root + a)


def _smooth(
    sample: Sample, seasons: Seasons, forms: Ints, opening: Line, drift: Floats
) -> Candidates:
    """Estimate alpha and the first level, given the drift and the season."""
    points = first_points(seasons.indices, opening.mean - drift * opening.time, drift)
    is_free = np.zeros((len(points), SEASONS + 1), dtype=bool)
    is_free[:, [ALPHA, LEVEL]] = True
    return fit_forms(sample, seasons.windows, forms, points, is_free)
