"""Find the regressors whose effect clearly bends, or changes with the season, unasked."""

from dataclasses import replace

import numpy as np

from steadycast.arrays import Floats, run_means
from steadycast.core.batch import Batch
from steadycast.models.arima.held import filtered_regression, flat_priors, usual_regression
from steadycast.models.terms.curve import USED, Curve
from steadycast.models.terms.interaction import Interaction
from steadycast.models.terms.term import Term

_FEWEST_VALUES = 60
_CLEAR = 7.0  # a t statistic; heavy tails and changing variance inflate it, so it is set high
# The mean fourth power of the curve over its squared mean square. Above this, a few rows decide.
_MOST_LEVERAGE = 25.0
_FLAT = 1e-6  # the mean square of the curve of a column that has only two values


def find_curves(regressed: Batch, batch: Batch) -> list[tuple[Term, Floats]]:
    """Return a term and its settings for each such regressor of `batch`, in any window.

    `regressed` is the same batch with the columns that were asked for.
    """
    found: list[tuple[Term, Floats]] = []
    for term in (kind(name) for name in batch.regressors for kind in (Curve, Interaction)):
        settings = term.learn(batch)
        column = np.nan_to_num(term.build(batch, settings, 1))
        square, fourth = (run_means(column[:, 0] ** power, batch.offsets) for power in (2, 4))
        bends = (square > _FLAT) & (fourth < _MOST_LEVERAGE * square**2)
        possible = bends if isinstance(term, Curve) else square > 0
        possible &= regressed.observed >= _FEWEST_VALUES + len(regressed.names)
        if possible.any():
            x = np.hstack([regressed.x, column])
            both = batch.with_values(regressed.y).with_columns(x, (*regressed.names, term.label))
            priors = flat_priors(both)
            priors = replace(priors, guesses=usual_regression(both, priors).slopes)
            slopes, variances = filtered_regression(both, priors)
            settings[:, USED] = possible & (slopes[:, -1] ** 2 > _CLEAR**2 * variances[:, -1])
            if settings[:, USED].any():
                found.append((term, settings))
    return found
