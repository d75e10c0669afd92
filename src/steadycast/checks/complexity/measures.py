"""What the growth of a fit's errors says about it."""

import numpy as np

from steadycast.arrays import Bools, Floats, Ints
from steadycast.checks.complexity.split import Split, regressor_gain
from steadycast.checks.implied_count import growth_p, implied_count
from steadycast.checks.members import predicts_rows
from steadycast.core.panel import Panel
from steadycast.core.windows import Windows
from steadycast.evaluation.thresholds import SIGNIFICANCE, STRICT
from steadycast.models.model import Model

_FEWEST_REGRESSORS = 3  # below which there are never too many
# Rows for each regressor. With 5, estimating them makes errors half as large again in square.
_FEWEST_ROWS, _AMPLE_ROWS = 5, 10


def judge(split: Split, has_regressors: bool, most_searched: Floats) -> dict[str, np.ndarray]:
    """Count the implied parameters, and tell whether a search is to blame for any excess.

    Real series often get harder to forecast, so the test divides out any growth of naive's errors.
    A regression's errors have little in common with naive's, and the division would mostly add
    noise: there the growth must first be beyond chance.

    Without regressors the model's own search is the only one, and `most_searched` bounds its
    degrees of freedom, or is NaN. Growth far beyond that comes from a change in the series.
    """
    errors, naive, reported = split.errors, split.naive, split.k_reported
    ratio = np.where(split.exact, np.nan, errors.ratio)
    count = implied_count(split.n_train, ratio, errors.n_out, reported, errors.tails)
    harder = naive.ratio > 1
    if has_regressors:
        harder &= growth_p(naive.n_in, naive.ratio, naive.n_out, 0, naive.tails) < STRICT
    own = ratio / np.where(harder, naive.ratio, 1.0)
    raw, p, searched_p = (
        growth_p(errors.n_in, each, errors.n_out, k, errors.tails)
        for each, k in ((ratio, reported), (own, reported), (own, most_searched))
    )
    grew = raw < SIGNIFICANCE
    p = np.where(grew, p, raw)
    # Regressors may have been picked from many before the model ever saw them.
    beyond = (p < SIGNIFICANCE) & (searched_p < STRICT) & (not has_regressors)
    blamed = (p < SIGNIFICANCE) & (split.searched | has_regressors) & ~beyond
    unclear = grew | np.isnan(p) | (count.hi >= split.n_train / 2)
    return {
        "k_implied": count.k,
        "k_lo": count.lo,
        "k_hi": count.hi,
        "p": p,
        "dredged": np.select([blamed, unclear], ["yes", "inconclusive"], "no"),
        "errors_grew": grew,
        "naive_errors_grew": grew & harder,
        "beyond_search": beyond,
    }


def crowded(
    model: Model, windows: Windows, rows: Ints, threads: int | None
) -> tuple[Bools, Floats]:
    """Tell where a fit to so many rows has too many regressors, and what they gain if many.

    Under 5 rows for each are too few, and so are under 10 if there is no gain from them.
    """
    regressors, gain = n_regressors(windows.panel), np.full(len(windows), np.nan)
    many = (regressors >= _FEWEST_REGRESSORS) & (rows < _AMPLE_ROWS * regressors)
    if many.any() and predicts_rows(model):
        gain[many] = regressor_gain(model, windows[many], threads)
    return many & ((rows < _FEWEST_ROWS * regressors) | (gain <= 0)), gain


def n_regressors(panel: Panel) -> int:
    """Count the columns that are regressors, and not only read by a term."""
    return len(panel.regressor_names) - len(panel.auxiliary)
