"""What the growth of a fit's errors says about it."""

from typing import NamedTuple

import numpy as np

from steadycast.arrays import Bools, Floats
from steadycast.checks.complexity.split import Split
from steadycast.checks.implied_count import growth_p, implied_count
from steadycast.evaluation.significance import SIGNIFICANCE

# Strict, since naive's errors are correlated, which the test of their growth does not allow for.
_BEYOND_CHANCE = 0.005
_FEWEST_REGRESSORS = 3  # below which there are never too many
# Rows for each regressor. With 5, estimating them makes errors half as large again in square.
_FEWEST_ROWS, _AMPLE_ROWS = 5, 10


class Judgement(NamedTuple):
    """One entry for each series."""

    k_implied: Floats
    k_lo: Floats
    k_hi: Floats
    p: Floats
    dredged: np.ndarray  # of str
    errors_grew: Bools  # more than the reported parameters explain, for whatever reason
    harder: Bools  # naive's errors grew too
    beyond_search: Bools  # they grew far more than the model's own search could make them


def judge(split: Split, has_regressors: bool, most_searched: Floats) -> Judgement:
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
        harder &= growth_p(naive.n_in, naive.ratio, naive.n_out, 0, naive.tails) < _BEYOND_CHANCE
    own = ratio / np.where(harder, naive.ratio, 1.0)
    raw, p, searched_p = (
        growth_p(errors.n_in, each, errors.n_out, k, errors.tails)
        for each, k in ((ratio, reported), (own, reported), (own, most_searched))
    )
    grew = raw < SIGNIFICANCE
    p = np.where(grew, p, raw)
    # Regressors may have been picked from many before the model ever saw them.
    beyond = (p < SIGNIFICANCE) & (searched_p < _BEYOND_CHANCE) & (not has_regressors)
    blamed = (p < SIGNIFICANCE) & (split.searched | has_regressors) & ~beyond
    unclear = grew | np.isnan(p) | (count.hi >= split.n_train / 2)
    dredged = np.select([blamed, unclear], ["yes", "inconclusive"], "no")
    return Judgement(count.k, count.lo, count.hi, p, dredged, grew, grew & harder, beyond)


def may_be_crowded(split: Split, regressors: int) -> Bools:
    """Tell where the regressors are many enough to be worth a fit without them."""
    return (regressors >= _FEWEST_REGRESSORS) & (split.n_train < _AMPLE_ROWS * regressors)


def too_many(split: Split, regressors: int, gain: Floats) -> Bools:
    """Tell where there are under 5 rows for each regressor, or under 10 and no `gain` from them."""
    few = split.n_train < _FEWEST_ROWS * regressors
    return may_be_crowded(split, regressors) & (few | (gain <= 0))
