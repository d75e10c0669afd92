"""The hinge regression without lags, y = c + b t + β₊ up + β₋ down + u.

Where the effect is permanent, the running totals of the hinges take their place. BIC chooses among
the models of u: AR(0) to AR(4), and a random walk.
"""

from dataclasses import dataclass

import numpy as np

from steadycast.arrays import Bools, Floats, Ints
from steadycast.checks.asymmetry.cochrane_orcutt import condense, filtered_triangles, fit_filter
from steadycast.checks.asymmetry.sample import Sample
from steadycast.checks.regression import Regression, regress

ERROR_MODELS = ("white noise", "AR(1)", "AR(2)", "AR(3)", "AR(4)", "random walk")
_RANDOM_WALK = len(ERROR_MODELS) - 1
_TAPS = 5  # of the longest filter


@dataclass(frozen=True)
class StaticModel:
    """Each series' hinges and chosen errors.

    Attributes
    ----------
    errors
        An index into `ERROR_MODELS`.
    filters
        (lag, series): 1, -a_1, ..., -a_4, which turns u into white noise.
    """

    sample: Sample
    hinges: Floats
    errors: Ints
    filters: Floats

    def fit(self, *, symmetric: bool = False) -> Regression:
        """Regress on the fixed terms, the controls, then both hinges or else their sum."""
        sample = self.sample
        hinges = self.hinges.sum(axis=0, keepdims=True) if symmetric else self.hinges
        taps = sample.spread(self.filters)
        filtered = [
            (taps * sample.stack([(variable, lag) for lag in range(_TAPS)])).sum(axis=0)
            for variable in [*sample.controls, *hinges, sample.y]
        ]
        variables = sample.stack([*sample.fixed, *((variable, 0) for variable in filtered)])
        # Differencing turns the trend into the constant.
        variables[len(sample.fixed) - 1, sample.spread(self.errors == _RANDOM_WALK)] = 0.0
        return regress(variables, sample.offsets)

    def intercept_and_trend(self, fit: Regression) -> tuple[Floats, Floats]:
        """Undo the filter on the constant and the trend, which were fitted unfiltered."""
        unit = np.eye(fit.coef.shape[1])
        constant, slope = unit[0], unit[len(self.sample.fixed) - 1]
        walk = (self.errors == _RANDOM_WALK)[:, None]
        gain = np.where(walk, np.nan, self.filters.sum(axis=0)[:, None])
        delay = -(np.arange(_TAPS)[:, None] * self.filters).sum(axis=0)[:, None]
        trend = np.where(walk, constant, slope / gain)
        return fit.combine((constant - trend * delay) / gain), fit.combine(trend)


def choose_static(sample: Sample, permanent: Bools) -> StaticModel:
    """Compare the models of the errors, all on the same observations."""
    totals = sample.totals + 0.0 * sample.moves  # known at the same times
    hinges = np.where(sample.spread(permanent), totals, sample.moves)
    variables = [*hinges, *sample.controls, sample.y]
    lagged = [(variable, lag) for lag in range(_TAPS) for variable in variables]
    # The trend keeps its row, the first, for the random walk; leaving it out removes the trend.
    columns, n = condense(
        sample.stack([*sample.fixed, *lagged]), sample.offsets, len(sample.fixed) - 1
    )
    with_trend = columns[1:].reshape(_TAPS, len(variables), len(sample), -1)
    detrended = np.ascontiguousarray(with_trend[..., 1:])

    scores = np.empty((len(ERROR_MODELS), len(sample)))
    filters = np.zeros((len(ERROR_MODELS), _TAPS, len(sample)))
    for errors in range(len(ERROR_MODELS)):
        if errors == _RANDOM_WALK:
            rows, taps, parameters = with_trend, np.outer([1, -1], np.ones(len(sample))), 0
        else:
            rows, taps, parameters = detrended, fit_filter(detrended, errors), errors + 1
        sse = filtered_triangles(rows, taps)[:, -1, -1] ** 2
        scores[errors] = n * np.log(sse) + parameters * np.log(n)
        filters[errors, : len(taps)] = taps
    best = scores.argmin(axis=0)
    return StaticModel(sample, hinges, best, filters[best, :, np.arange(len(sample))].T)
