"""Exponential smoothing with the form chosen by AICc."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np

from steadycast.arrays import Bools, Ints
from steadycast.core.batch import Batch
from steadycast.core.forecaster import Can
from steadycast.kernels.ets_filter import ALPHA, BETA, GAMMA, PHI
from steadycast.models.dynamics import Dynamics
from steadycast.models.model import Model
from steadycast.models.smoothing.dynamics import ETSDynamics
from steadycast.models.smoothing.fitting import (
    ADDITIVE,
    DAMPED,
    LETTERS,
    MULTIPLICATIVE,
    NONE,
    Candidates,
    Sample,
    Seasons,
    first_points,
    fit_forms,
)
from steadycast.settings import check_choice

_CHOICES = {
    "error": (ADDITIVE, MULTIPLICATIVE),
    "trend": (NONE, ADDITIVE, DAMPED),
    "season": (NONE, ADDITIVE, MULTIPLICATIVE),
}
# Simplest first, which is how ties are settled.
_FORMS = np.array(
    [(e, t, s) for s in _CHOICES["season"] for t in _CHOICES["trend"] for e in _CHOICES["error"]]
)
_BETA, _GAIN, _PHI = 0.01, 0.1, 0.95  # where the search starts
_SIMPLEST_SIZE = 2  # alpha and the level


@dataclass(frozen=True, kw_only=True)
class AutoETS(Model):
    """Exponential smoothing, with error, trend and season chosen by AICc.

    Parameters
    ----------
    error : {"A", "M"}, optional
        Additive or multiplicative errors. Each part that is left out is chosen from the data.
    trend : {"N", "A", "Ad"}, optional
        No trend, a linear one or a damped one.
    season : {"N", "A", "M"}, optional
        No season, an additive one or a multiplicative one.
    quick : bool
        Take the first seasonal states from a classical decomposition, and give a season errors of
        its own kind. That is several times as fast, and about as accurate.

    Notes
    -----
    The models are those of Hyndman, Koehler, Ord and Snyder (2008), *Forecasting with
    Exponential Smoothing*, fitted by likelihood with a mild penalty on beta / alpha.
    Multiplicative forms are tried only when every value is positive.

    Examples
    --------
    >>> import steadycast as sc
    >>> sc.AutoETS(trend="A").fit([3.0, 5, 7, 9, 11, 13, 15, 17]).forecast(2).point.round(2)
    array([19., 21.])
    """

    name: ClassVar[str] = "auto-ets"
    can: ClassVar = Model.can | Can.SEARCH
    longest_season: ClassVar[float] = 24

    lower: float | Literal["auto"] | None = "auto"
    upper: float | Literal["auto"] | None = "auto"
    error: str | None = None
    trend: str | None = None
    season: str | None = None
    quick: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("quick", self.quick, (False, True))
        for part, codes in _CHOICES.items():
            check_choice(part, getattr(self, part), [None, *(LETTERS[code] for code in codes)])

    def estimate(self, batch: Batch, like: Dynamics | None = None) -> ETSDynamics:
        sample, forms = Sample.of(batch), self._forms
        sizes = _sizes(forms[:, 1], forms[:, 2], batch.season[:, None])
        needed = np.where(sizes > _SIMPLEST_SIZE, sizes + 1, sizes)
        seasonal = forms[:, 2] != NONE
        needed = np.maximum(needed, 2 * batch.season[:, None] * seasonal)
        possible = (
            (sample.counts[:, None] >= needed)
            & (~seasonal | (batch.season[:, None] > 1))
            & (sample.positive[:, None] | (forms != MULTIPLICATIVE).all(axis=1))
        )
        # Where AICc is undefined for every form, the simplest one stands in.
        tried = possible & (sample.counts[:, None] > sizes + 2)
        tried[:, 0] |= possible[:, 0]
        if isinstance(like, ETSDynamics):
            kept = possible & (like.forms[:, None] == forms).all(axis=2)
            tried = np.where(kept.any(axis=1, keepdims=True), kept, tried)

        windows, which = np.nonzero(tried)
        fits = _fit(sample, windows, forms[which], self.quick)
        k, n = sizes[windows, which] + 1, sample.counts[windows]
        best = fits.best(fits.deviance + 2 * k * n / np.maximum(n - k - 1, 1))
        failure = np.full(len(batch), "", dtype=object)
        for window in {*range(len(batch))} - {*best.windows.tolist()}:
            failure[window] = self._word_failure(sample, window, needed[window, 0])
        n_params = _sizes(best.forms[:, 1], best.forms[:, 2], best.periods)
        return ETSDynamics.gather(sample, best, n_params, failure)

    @cached_property
    def _forms(self) -> Ints:
        """The forms that the settings allow, simplest first."""
        allowed: Bools = np.ones(len(_FORMS), dtype=bool)
        for column, part in enumerate(_CHOICES):
            if (letter := getattr(self, part)) is not None:
                allowed &= _FORMS[:, column] == LETTERS.index(letter)
        if (self.error, self.season) != ("A", "M"):
            # Dividing additive errors by the states makes the forecast variance unbounded.
            allowed &= (_FORMS[:, 0] != ADDITIVE) | (_FORMS[:, 2] != MULTIPLICATIVE)
        if self.quick and not self.error:
            allowed &= (_FORMS[:, 2] == NONE) | (_FORMS[:, 0] == _FORMS[:, 2])
        return _FORMS[allowed]

    def _word_failure(self, sample: Sample, window: int, needed: int) -> str:
        if self.season in ("A", "M") and sample.batch.season[window] < 2:
            return (
                f"season={self.season!r} needs a season length from 2 to {self.longest_season}; "
                "give season_length, or leave season out"
            )
        if sample.counts[window] < needed:
            return f"ETS needs at least {needed} values here, and found {sample.counts[window]}"
        return "a multiplicative ETS form needs values well above zero; use 'A' in place of 'M'"


def _sizes(trend: Ints, season: Ints, period: Ints) -> Ints:
    """Count the smoothing coefficients and the free initial states."""
    return _SIMPLEST_SIZE + 2 * (trend != NONE) + (trend == DAMPED) + (season != NONE) * period


def _fit(sample: Sample, windows: Ints, forms: Ints, quick: bool) -> Candidates:
    """Fit each form to its window. Rows that share a window and a season are consecutive."""
    trended, damped, seasonal = forms[:, 1] != NONE, forms[:, 1] == DAMPED, forms[:, 2] != NONE
    leading = np.diff(windows * len(LETTERS) + forms[:, 2], prepend=-1) != 0
    seasons = Seasons.of(sample, windows[leading], forms[leading, 2])
    group = np.cumsum(leading) - 1
    mean, time, slope = (values[group] for values in seasons.opening(sample))
    slope *= trended
    points = first_points(seasons.indices[group], mean - slope * time, slope)
    points[trended, BETA], points[seasonal, GAMMA], points[damped, PHI] = _BETA, _GAIN, _PHI
    always = np.ones(len(forms), dtype=bool)
    is_free = np.column_stack(
        [always, trended, seasonal, damped, always, trended, seasonal & (not quick)]
    )
    fits = fit_forms(sample, windows, forms, points, is_free)

    # Where that start predicts a negative value, go again from one that only follows the level.
    again = np.flatnonzero(np.isinf(fits.deviance))
    if len(again):
        ratios = forms[again, 2, None] == MULTIPLICATIVE
        neutral = np.zeros_like(seasons.indices[group[again]]) + ratios
        level = sample.y[sample.begins[windows[again]]]
        points = first_points(neutral, level, np.zeros(len(again)))
        points[:, ALPHA], points[damped[again], PHI] = _GAIN, _PHI
        refits = fit_forms(sample, windows[again], forms[again], points, is_free[again])
        fits = fits.put(again, refits)
    return fits
