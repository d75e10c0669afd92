"""Find the calendar effects that the data supports, without being asked.

In daily and weekly data, a recurring day stands out if the deviations on it agree in sign and size.
Their likelihood is Student's t with four degrees of freedom, so that one outlier is no evidence.
Monthly data has three candidates, which a regression tests.
"""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from steadycast.arrays import Bools, Floats, Ints, equal_runs, offsets_of, places, run_sums
from steadycast.core.batch import Batch
from steadycast.core.time.days import weekday_of
from steadycast.models.arima.held import flat_priors, usual_regression
from steadycast.models.terms import almanac
from steadycast.models.terms.almanac import CODES, KINDS
from steadycast.models.terms.dated import means_by, sums_by
from steadycast.models.terms.deviations import deviations, usual_size
from steadycast.models.terms.recurring import Recurring, days_covered
from steadycast.models.terms.spans import (
    DAILY,
    MONTHLY,
    WEEKLY,
    grains_of,
    row_days,
    rows_per_week,
    spans_of,
)

# What an effect must add to the log likelihood. Each is set by the number of such candidates, so
# that they give about one series in a hundred a false one.
_YEARLY_PRICE, _MONTHLY_PRICE, _LIKELY_PRICE = 9.5, 7.5, 6.0
_FEWEST_YEARS, _FEWEST_MONTHS = 2, 4  # but once is enough for a likely day
_SHORTEST, _SHORTEST_IN_MONTHS = 110, 3 * 365  # days of data
_MOST_ZEROS = 0.2
_FREEDOM = 4
_RIVAL = 0.75  # a deviation of this share of an effect, on another day, makes it less of a surprise
_OFTEN = 12  # So many days do not agree by chance, whatever the tails.
_MOST_ROUNDS = 6
# A weekday is quiet below this share of the third liveliest, with deviations capped at a multiple.
_QUIET, _QUIETEST, _OUTLYING = 0.8, 0.02, 6.0
_CLEAR = 3.2  # the t statistic of an effect on whole months


class Effects(NamedTuple):
    """An entry for each effect of each window."""

    windows: Ints
    codes: Ints
    means: Floats
    spreads: Floats


def searchable(batch: Batch) -> Bools:
    """Tell which windows have dates, a grain and a length that could show an effect."""
    grains, days = grains_of(batch), row_days(batch) * batch.observed
    fine = np.isin(grains, (DAILY, WEEKLY))
    # The test on months is Gaussian, which rare sales are far from.
    steady = run_sums(batch.y == 0, batch.offsets) <= _MOST_ZEROS * batch.observed
    months = (grains == MONTHLY) & (days >= _SHORTEST_IN_MONTHS) & steady
    return (fine & (days >= _SHORTEST)) | months


def find_calendar(batch: Batch, taken: tuple[str, ...]) -> list[tuple[Recurring, Floats]]:
    """Return a term and its settings, if any window has an effect whose name is not taken."""
    wanted, monthly, found = searchable(batch), grains_of(batch) == MONTHLY, []
    shares = np.ones((len(batch), 7))
    if len(windows := np.flatnonzero(wanted & monthly)):
        effects = _effects_on_months(batch.take(windows))
        found.append(effects._replace(windows=windows[effects.windows]))
    if len(windows := np.flatnonzero(wanted & ~monthly)):
        effects, shares[windows] = _days_that_stand_out(batch.take(windows))
        found.append(effects._replace(windows=windows[effects.windows]))
    if not found:
        return []
    windows, codes, means, spreads = map(np.concatenate, zip(*found, strict=True))
    names = {code: almanac.name_of(code) for code in np.unique(codes).tolist()}
    names = {code: name for code, name in names.items() if name not in taken}
    if not names:
        return []
    settings = np.zeros((len(batch), 2, len(names)))
    settings[:, 1], kept = np.inf, np.isin(codes, list(names))
    columns = np.searchsorted(list(names), codes[kept])
    settings[windows[kept], :, columns] = np.column_stack([means, spreads])[kept]
    term = Recurring(codes=tuple(names), column_names=tuple(names.values()))
    return [(term, np.column_stack([settings.reshape(len(batch), -1), shares]))]


def _effects_on_months(batch: Batch) -> Effects:
    rows, codes, weights = days_covered(batch, spans_of(batch))
    x = sums_by(3 * rows + codes % KINDS, weights, 3 * len(batch.y)).reshape(-1, 3)
    # The effects are the same in any season, and a yearly one would hide them.
    year = np.rint(365.25 / row_days(batch))[:, None]
    regressed = replace(batch.with_columns(x, ("", "", "")), seasons=year)
    slopes, variances = usual_regression(regressed, flat_priors(regressed))
    errors = np.sqrt(variances)
    evidence = np.abs(slopes)
    evidence[:, almanac.LEAP_DAY] = slopes[:, almanac.LEAP_DAY]  # A longer month holds more.
    windows, numbers = clear = np.nonzero(evidence > _CLEAR * errors)
    return Effects(windows, KINDS * almanac.WHOLE_MONTH + numbers, slopes[clear], errors[clear])


def _days_that_stand_out(batch: Batch) -> tuple[Effects, Floats]:
    """Return the effects, and the share of them that each day of the week has."""
    spans, window_of = spans_of(batch), batch.spread(np.arange(len(batch)))
    found = deviations(batch, batch.y, rows_per_week(batch))
    slots = 7 * window_of + weekday_of(spans.first)
    shares = _weekday_shares(batch, found, slots)
    found /= shares.ravel()[slots]
    unit = usual_size(batch, found)
    z = found / batch.spread(np.where(unit > 0, unit, np.nan))
    rows, codes, _ = days_covered(batch, spans)
    known = ~np.isnan(z[rows])
    rows, keys = rows[known], (window_of[rows] * CODES + codes)[known]

    # The gain of a normal likelihood is cheap, and is higher, so it can rule out most candidates.
    prices, fewest = _terms_of_entry()
    counts, sums = (np.bincount(keys, w, len(batch) * CODES) for w in (None, z[rows]))
    seen = np.flatnonzero(counts > 0)
    hopeful = np.zeros(len(counts), dtype=bool)
    hopeful[seen] = (counts[seen] >= fewest[seen % CODES]) & (
        sums[seen] ** 2 > 1.5 * counts[seen] * prices[seen % CODES]
    )
    rows, keys = rows[hopeful[keys]], keys[hopeful[keys]]
    keys, which = np.unique(keys, return_inverse=True)
    windows, codes = np.divmod(keys, CODES)

    raw, means = z[rows], _choose(z, rows, which, prices[codes], keys)
    kept = np.flatnonzero(means)
    reaching = raw / np.where(means, means, np.inf)[which] >= _RIVAL
    reached = np.bincount(which[reaching], minlength=len(keys))
    windows, codes, means, counts = windows[kept], codes[kept], means[kept], counts[keys[kept]]
    chance = _share_beyond(batch, z, windows, _RIVAL * means)
    surprise = counts * _divergence(reached[kept] / counts, chance)
    kept = np.flatnonzero((surprise > prices[codes]) | (counts >= _OFTEN))
    spreads = 1.25 * unit[windows] / np.sqrt(counts)
    effects = Effects(windows[kept], codes[kept], (means * unit[windows])[kept], spreads[kept])
    return effects, shares


def _weekday_shares(batch: Batch, found: Floats, slots: Ints) -> Floats:
    """Return (windows, 7): 1, but less for a day of the week that clearly moves less than others.

    A shop that does little on Sundays loses little when Christmas falls on one.
    """
    sizes = np.minimum(np.abs(found), _OUTLYING * batch.spread(usual_size(batch, found)))
    usual = means_by(slots, sizes, 7 * len(batch)).reshape(-1, 7)
    lively = _QUIET * np.sort(np.nan_to_num(usual), axis=1)[:, -3:-2]
    ratios = usual / np.where(lively > 0, lively, np.nan)
    return np.where(ratios < 1, np.maximum(ratios, _QUIETEST), 1.0)


@cache
def _terms_of_entry() -> tuple[Floats, Ints]:
    """Return each code's price, and how often it must have been seen."""
    monthly = almanac.comes_monthly(np.arange(CODES))
    prices = np.where(monthly, _MONTHLY_PRICE, _YEARLY_PRICE)
    fewest = np.where(monthly, _FEWEST_MONTHS, _FEWEST_YEARS)
    prices[almanac.likely_codes()], fewest[almanac.likely_codes()] = _LIKELY_PRICE, 1
    return prices, fewest


def _choose(z: Floats, rows: Ints, which: Ints, prices: Floats, keys: Ints) -> Floats:
    """Return each candidate's effect, or 0, and take the effects out of `z`.

    Each round accepts the candidates that pay their price and have no better one on any row.
    """
    size = len(prices)
    effects, counts = np.zeros(size), np.bincount(which, minlength=size)
    for _ in range(_MOST_ROUNDS if size else 0):
        values = z[rows]
        means = np.bincount(which, values) / counts
        for _ in range(2):
            weights = 1 / (_FREEDOM + (values - means[which]) ** 2)
            means = np.bincount(which, weights * values) / np.bincount(which, weights)
        ratios = (_FREEDOM + values**2) / (_FREEDOM + (values - means[which]) ** 2)
        gains = (_FREEDOM + 1) / 2 * np.bincount(which, np.log(ratios)) - prices
        gains[effects != 0] = 0.0
        # Several dates may pick the very same weeks. The middle one is the safest for later years.
        tied = (np.diff(gains) == 0) & (np.diff(keys) == 1)
        runs = equal_runs(np.cumsum(np.append(False, ~tied)))
        lengths = np.diff(runs)
        off_centre = np.abs(places(lengths) - (lengths.repeat(lengths) - 1) / 2)
        rank = np.argsort(np.lexsort((off_centre, -gains)))
        best = np.full(len(z), size)
        np.minimum.at(best, rows, rank[which])
        accepted = (gains > 0) & (np.bincount(which, best[rows] < rank[which]) == 0)
        if not accepted.any():
            break
        effects[accepted] = means[accepted]
        z[rows[accepted[which]]] -= means[which[accepted[which]]]
    return effects


def _share_beyond(batch: Batch, z: Floats, windows: Ints, sizes: Floats) -> Floats:
    """Return the share of each of these windows' deviations that pass a size, on its side of 0.

    Rare sales and other heavy tails make large deviations less telling than Student's t has it.
    """
    lengths = batch.lengths[windows]
    beyond = z[batch.rows(windows)] / sizes.repeat(lengths) >= 1
    return (run_sums(beyond, offsets_of(lengths)) + 0.5) / (batch.observed[windows] + 1)


def _divergence(share: Floats, chance: Floats) -> Floats:
    """Return the binomial log likelihood ratio of a share that is above chance, for each trial."""
    share = np.clip(share, chance, 1 - 1e-12)
    return share * np.log(share / chance) + (1 - share) * np.log((1 - share) / (1 - chance))
