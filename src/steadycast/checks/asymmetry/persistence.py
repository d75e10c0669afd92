"""Whether the effect of a driver's move fades or stays.

A temporary effect is a regression on the hinges; a permanent one, on their running totals. BIC
chooses between the two and, at the same time, how many lags of each to use. Without those lags an
effect that merely comes late is mistaken for the other kind.
"""

import numpy as np

from steadycast.arrays import ROUNDING, Bools
from steadycast.checks.asymmetry.cochrane_orcutt import condense, filtered_triangles, fit_filter
from steadycast.checks.asymmetry.sample import Sample

# Periods over which an effect may arrive; fewer where the rows would not carry that many.
_PERIODS = 4
_ROWS_PER_PERIOD = 10
_AR_ORDER = 2
# Running totals fit wandering errors by chance, by more than BIC charges for them. So they pay
# this much more against any model that they contain. It keeps such mistakes near 1% in simulations.
_SPURIOUS_FIT = 12.0


def persistence(sample: Sample) -> tuple[Bools, Bools]:
    """Return whether each effect is permanent, and whether BIC prefers it to no effect at all."""
    taps = range(_AR_ORDER + 1)
    totals = [(v, lag) for lag in range(_PERIODS + len(taps)) for v in sample.totals]
    others = [(v, lag) for lag in taps for v in (*sample.controls, sample.y)]
    variables = sample.stack([*sample.fixed, *totals, *others])
    columns, n = condense(variables, sample.offsets, len(sample.fixed))
    levels = columns[: len(totals)]
    rest = columns[len(totals) :].reshape(len(taps), -1, *columns.shape[1:])
    periods = np.clip(n // _ROWS_PER_PERIOD, 1, _PERIODS)

    def rows(hinges: np.ndarray, extra: int) -> np.ndarray:
        """Order the variables so that each shorter model is the start of the longest."""
        width = 2 * (_PERIODS + extra)
        allowed = (np.arange(width)[:, None] < 2 * (periods + extra))[:, :, None]
        lags = np.stack([hinges[2 * lag : 2 * lag + width] * allowed for lag in taps])
        return np.concatenate([rest[:, :-1], lags, rest[:, -1:]], axis=1)

    # With one more lag the permanent form contains every candidate, so its errors suit them all.
    forms = rows(levels[:-2] - levels[2:], 0), rows(levels, 1)
    whitening = fit_filter(forms[1], _AR_ORDER)
    scores = []
    for form in forms:
        squares = filtered_triangles(form, whitening)[:, len(sample.controls) :, -1] ** 2
        sse = squares[:, ::-1].cumsum(axis=1)[:, ::-2]  # with 0, 2, 4, ... hinges
        # Exact fits tie, and the smallest wins.
        fit = n[:, None] * np.log(np.maximum(sse, ROUNDING**2 * sse[:, :1]))
        scores.append(fit + 2 * np.arange(sse.shape[1]) * np.log(n)[:, None])
    scores[1][:, 2:] += _SPURIOUS_FIT  # With lags, the permanent form contains a temporary one.
    temporary, permanent = (score[:, 1:].min(axis=1) for score in scores)
    return permanent < temporary, np.minimum(temporary, permanent + _SPURIOUS_FIT) < scores[0][:, 0]
