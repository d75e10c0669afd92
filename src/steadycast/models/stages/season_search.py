"""Find the season of undated data."""

import numpy as np

from steadycast.arrays import Floats, Ints
from steadycast.core.batch import Batch
from steadycast.kernels.periods import WORK_ROWS, score_periods
from steadycast.models.stages.gaps import without_gaps

_FEWEST_ROWS, _MOST_ROWS = 10, 4_000  # the latest rows of a longer window are enough
_LONGEST = 1_000
_SEASON_PRICE = 8.0  # in -2 log L, beyond the price of the pattern's coefficients
# A wandering level can pass for a few long cycles, so these also pay for each row.
_WANDER_PRICE, _MANY_CYCLES = 0.03, 20
# A divisor that holds this share of a season's evidence is the season itself.
_SAME_SEASON = 0.9
# A week or a day with this share is a season of its own, inside the longer one.
_INNER_SEASONS, _INNER_SHARE = (7, 24), 0.15
_FEWEST_INNER_CYCLES = 4
# A few cycles cannot fix a long period exactly. A calendar's length this near the best one wins.
_CALENDAR_LENGTHS, _NEARLY_BEST = (12, 24, 48, 52, 96, 144, 168, 288, 336, 365), 8.0


def find_seasons(batch: Batch) -> Floats:
    """Return up to two whole season lengths for each window, shortest first, with 0 for none."""
    seasons = np.zeros((len(batch), 2))
    windows = np.flatnonzero(batch.observed >= _FEWEST_ROWS)
    if not len(windows):
        return seasons
    y = without_gaps(batch.but(seasons=seasons)).y
    stops = batch.offsets[windows + 1]
    starts = np.maximum(batch.offsets[windows], stops - _MOST_ROWS)
    first = _best_season(y, starts, stops, np.ones_like(windows))
    second = _best_season(y, starts, stops, np.maximum(first, 1))
    low, high = np.minimum(first, second), np.maximum(first, second)
    # Only the cycles of the clock and the calendar come in pairs; any other second find is an echo.
    pair = np.isin(low, _INNER_SEASONS) & (high >= _FEWEST_INNER_CYCLES * low)
    seasons[windows] = np.column_stack([np.where(pair, low, first), high * pair])
    return seasons


def _best_season(y: Floats, starts: Ints, stops: Ints, known: Ints) -> Ints:
    """Return the length that explains most of what the `known` one leaves, or 0."""
    rows = int((stops - starts).max())
    scores = np.full((len(starts), min(rows, _LONGEST + 1)), -np.inf)
    score_periods(y, starts, stops, known, np.empty((WORK_ROWS, rows)), scores)
    lengths, n = np.arange(scores.shape[1]), (stops - starts)[:, None]
    scores -= _WANDER_PRICE * n * (lengths > np.maximum(n / _MANY_CYCLES, _INNER_SEASONS[-1]))
    top = scores.max(axis=1, keepdims=True)
    best = scores.argmax(axis=1, keepdims=True)
    usual = np.isin(lengths, _CALENDAR_LENGTHS) & (np.abs(lengths - best) <= 0.05 * lengths)
    best = (scores + _NEARLY_BEST * usual).argmax(axis=1, keepdims=True)

    inner = np.isin(lengths, _INNER_SEASONS) & (best >= _FEWEST_INNER_CYCLES * lengths)
    enough = scores >= np.where(inner, _INNER_SHARE, _SAME_SEASON) * top
    stands = (best % np.maximum(lengths, 1) == 0) & enough | (lengths == best)
    return stands.argmax(axis=1) * (top[:, 0] > _SEASON_PRICE)
