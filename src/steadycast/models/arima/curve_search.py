"""Find the regressors whose effect clearly bends, or changes with the season, unasked."""

from dataclasses import replace

import numpy as np

from steadycast.arrays import Floats, run_means, zeroed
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
    tried = []
    for term in (kind(name) for name in batch.regressors for kind in (Curve, Interaction)):
        if not (settings := term.learn(batch))[:, USED].any():
            continue
        column = zeroed(term.build(batch, settings, 1))[:, 0]
        squares = column * column
        square, fourth = run_means(squares, batch.offsets), run_means(squares**2, batch.offsets)
        bends = (square > _FLAT) & (fourth < _MOST_LEVERAGE * square**2)
        possible = bends if isinstance(term, Curve) else square > 0
        possible &= regressed.observed >= _FEWEST_VALUES + len(regressed.names)
        if possible.any():
            tried.append((term, settings, column * batch.spread(possible)))
    if not tried:
        return []

    terms, settings, columns = zip(*tried, strict=True)
    names = (*regressed.names, *(term.label for term in terms))
    both = batch.with_values(regressed.y).with_columns(
        np.column_stack([regressed.x, *columns]), names
    )
    priors = flat_priors(both)
    slopes, variances = usual_regression(both, priors)
    # Errors of the usual kind are cheaper than fitted ones, and tell which come anywhere near.
    if not (clear := (slopes**2 > (_CLEAR / 2) ** 2 * variances).T[-len(terms) :]).any():
        return []
    slopes, variances = filtered_regression(both, replace(priors, guesses=slopes))
    clear &= (slopes**2 > _CLEAR**2 * variances).T[-len(terms) :]
    for own, used in zip(settings, clear, strict=True):
        own[:, USED] = used
    return [(term, own) for term, own in zip(terms, settings, strict=True) if own[:, USED].any()]
