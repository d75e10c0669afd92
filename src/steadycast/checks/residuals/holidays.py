"""Whose public holidays, if anyone's, a daily series' errors point to."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from steadycast.arrays import Floats, run_means, run_rms, run_sums
from steadycast.checks.advice import Candidate
from steadycast.checks.case import Case
from steadycast.checks.finding import Change
from steadycast.core.batch import Batch
from steadycast.core.forecaster import Can
from steadycast.core.time.calendar import STEP, UNIT
from steadycast.core.time.units import DAY, DAYS
from steadycast.models.fitted import Fitted
from steadycast.models.terms.holiday_dates import holidays_in
from steadycast.models.terms.holidays import Holidays

# The data does not name its country, so those of the largest economies are tried.
_COUNTRIES = (  # noqa: SIM905
    "US GB-ENG GB-SCT DE FR ES IT NL BE CH AT SE NO DK PL PT IE CA MX BR AU NZ JP KR CN ZA"
).split()
_FEWEST_ROWS, _MOST_ROWS = 400, 1_460  # over a year, and the latest four
_LARGEST = 4.0  # standard deviations that one day may count for, so that one storm is no evidence
_TELLING = 5.0  # standard errors by which the errors on a country's holidays must be larger


def holiday_candidates(case: Case) -> Iterator[Candidate]:
    """Yield the holidays that fit each series' errors, whether or not it has a fault."""
    model, grids = case.model, case.panel.calendar.grids
    daily = (grids[:, UNIT] == DAYS) & (grids[:, STEP] == 1) & (case.observed >= _FEWEST_ROWS)
    able = Can.RESIDUALS in model.can and daily.any()
    if not able or any(isinstance(term, Holidays) for term in model.terms):
        return
    series = np.flatnonzero(daily)
    part, scores = case.take(series), np.zeros((len(series), len(_COUNTRIES)))
    for (held, _), found in zip(part.fits.pieces, part.fits.map(_scores), strict=True):
        scores[held] = found
    best = np.where(scores.max(axis=1) > _TELLING, scores.argmax(axis=1), -1)
    for place in np.unique(best[best >= 0]).tolist():
        country = _COUNTRIES[place]
        change = Change(
            f"allowing for the public holidays of {country}, which fit its errors best,",
            f"--term holidays:{country}",
            f'terms=[sc.Holidays("{country}")]',
        )
        changed = model.with_terms(Holidays(country))
        yield Candidate(series[best == place], change, changed, rare=True)


def _scores(fitted: Fitted, batch: Batch) -> Floats:
    """Return (windows, countries): how much larger the errors are on each one's holidays."""
    errors = np.abs(fitted.run(batch).residuals + fitted.shocks.pulses.effect(batch))
    errors[batch.spread(batch.stops) - batch.positions > _MOST_ROWS] = np.nan
    days = batch.calendar.stamps(batch.spread(batch.series), batch.positions) // DAY
    known = ~np.isnan(errors)
    years = pl.Series(days[known]).cast(pl.Date).dt.year().unique()
    scores = np.zeros((len(batch), len(_COUNTRIES)))
    with np.errstate(divide="ignore", invalid="ignore"):
        sizes = np.minimum(errors / batch.spread(run_rms(errors, batch.offsets)), _LARGEST)
        sizes -= batch.spread(run_means(sizes, batch.offsets))
        sizes /= batch.spread(run_rms(sizes, batch.offsets))
        for place, country in enumerate(_COUNTRIES):
            code, _, part = country.partition("-")
            listed = (holidays_in(code, part or None, year, year) for year in years)
            dates = [day for year in listed for each in year.values() for day in each]
            on = known & np.isin(days, dates)
            total = run_sums(np.where(on, sizes, 0.0), batch.offsets)
            scores[:, place] = total / np.sqrt(run_sums(on, batch.offsets))
    return np.nan_to_num(scores)
