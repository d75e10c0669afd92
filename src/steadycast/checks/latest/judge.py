"""The audit's finding on the newest values: missing, stale, or far from what was expected."""

import numpy as np

from steadycast.arrays import Bools, Floats, Ints, places, run_means, run_rms, run_sums
from steadycast.checks.case import Case
from steadycast.checks.finding import FAIL, OK, UNCLEAR, WARN, Finding, Findings, skipped
from steadycast.checks.registry import Check
from steadycast.checks.shocks.episodes import shocked
from steadycast.evaluation.rules import is_sparse
from steadycast.forecasting.stake import common, out_of_scale
from steadycast.wording import against_expected, number

# Distances from the forecast, in standard deviations of its error.
_SURPRISING, _ABSURD = 4.0, 12.0
_HALF_WIDTH = 1.96  # of the 95% interval
_EXACT = 1e-6  # of the value: a smaller error is no surprise, however small the earlier ones
_FRESH_ROWS = 12  # or two seasons: after that, the model has learned that the series stands still
_NEXT_TO_NOTHING = 0.05  # of a series' mean size
_STUCK_ROWS, _STUCK_CHANCE = 4, 1e-4


def _surprises(case: Case) -> tuple[Floats, Floats]:
    """Return the forecast of each last value from the rows before, and its distance from that.

    The unit is the larger of what the interval promised and what earlier errors were, since either
    alone can be far too small.
    """
    expected, distance = np.full((2, len(case)), np.nan)
    if (trial := case.trial) is None:
        return expected, distance
    name, last, errors = case.model.name, trial.offsets[1:] - 1, case.errors[:, 0].copy()
    point, error = trial[name].point[last, 0], errors[last]
    errors[last] = np.nan
    low, high = (trial.column(name, end)[last, 0] for end in ("lo_95", "hi_95"))
    promised = np.where(error > 0, high - point, point - low) / _HALF_WIDTH
    unit = np.fmax(np.fmax(promised, run_rms(errors, trial.offsets)), _EXACT * np.abs(point))
    # A slow mover's rare sale is out of line with its recent errors, but not with its history.
    history = case.panel.values.copy()
    history[case.panel.offsets[:-1] + case.ends - 1] = np.nan
    sparse = 2 * run_sums(history == 0, case.panel.offsets) > case.observed
    largest = np.fmax.reduceat(np.abs(history), case.panel.offsets[:-1])
    unit = np.fmax(unit, np.where(sparse, largest / 2, 0.0)[trial.series])
    expected[trial.series] = point
    distance[trial.series] = error / np.maximum(unit, np.abs(error) / 1e6 + 1e-300)
    return expected, distance


def _still(case: Case) -> tuple[Ints, Floats]:
    """Return where each series' last run of equal values starts, and the repeats before it."""
    panel, position = case.panel, places(case.panel.lengths)
    moved = (panel.values != np.roll(panel.values, 1)) | (position == 0)
    known = position < np.repeat(case.ends, panel.lengths)
    start = np.maximum.reduceat(np.where(moved & known, position, 0), panel.offsets[:-1])
    return start, run_sums(~moved & (position < np.repeat(start, panel.lengths)), panel.offsets)


def _written_off(case: Case) -> Bools:
    """Tell which series end in zero, and are forecast at next to nothing."""
    values, offsets = case.panel.values, case.panel.offsets
    least = _NEXT_TO_NOTHING * run_means(np.abs(values), offsets)
    least = np.maximum(least, (run_sums(values % 1 > 0, offsets) == 0) / 2)  # It rounds to zero.
    return (case.last_values == 0) & (np.abs(case.point).mean(axis=1) <= least)


def dormant(case: Case) -> dict[int, int]:
    """Return the series that have long been zero and are forecast to stay so, with that span."""
    rows = case.ends - case.once(_still)[0]
    series = np.flatnonzero(_written_off(case) & (rows >= _FRESH_ROWS))
    return dict(zip(series.tolist(), rows[series].tolist(), strict=True))


def _gross(case: Case, expected: Floats, distance: Floats) -> Bools:
    """Tell which last values look like mistakes. Without a natural zero, the distance tells."""
    signed = run_sums(case.panel.values < 0, case.panel.offsets) > 0
    signed &= ~is_sparse(case.panel) & (not case.panel.transactions)
    gross = out_of_scale(case.panel, case.ends - 1, expected) | (signed & (abs(distance) > _ABSURD))
    return gross & ~common(distance > _SURPRISING)


def _stuck(case: Case) -> Floats:
    """Return how many last values are the same, where earlier ones seldom repeated; else 0."""
    ends, (start, repeats) = case.ends, case.once(_still)
    chance = ((repeats + 1) / (start + 2)) ** (ends - start - 1)
    # Runs as long as this, such as a closed season, are no news if there were some before.
    unheard_of = (chance < _STUCK_CHANCE) & (repeats < ends - start - 1)
    return np.where((ends - start >= _STUCK_ROWS) & unheard_of, ends - start, 0)


def judge(case: Case) -> Findings:
    (expected, distance), stuck = _surprises(case), _stuck(case)
    episodes, every = case.once(shocked).episodes, np.arange(len(case))
    values, dates, gross = case.last_values, case.ends - 1, _gross(case, expected, distance)
    # Among transactions, a product that no longer sells is no sign of a broken source.
    ended = _written_off(case) & case.panel.transactions
    found = {}
    for series, when in enumerate(case.dates(every, dates)):
        value, away, late = values[series], distance[series], int(case.overdue[series])
        opening, forecast = f"The last value, {number(value, 4)} for {when},", expected[series]
        jumped = series in episodes and episodes[series][-1].undecided
        if jumped and (np.isnan(away) or episodes[series][-1].first == dates[series]):
            # The same figure as in the finding on shocks.
            forecast = value - episodes[series][-1].actual + episodes[series][-1].expected
        if gross[series] or abs(away) > _SURPRISING or (np.isnan(away) and jumped):
            if np.isnan(forecast):
                forecast = case.panel.values[case.panel.offsets[series] + dates[series] - 1]
            fact = f"{opening} is {against_expected(value, forecast)}."
            if late:
                fact += f" It has no value for the {case.periods(series, late)} since."
            status, advice = WARN, "Find out whether that will last, and forecast again if so."
            if gross[series]:
                status, advice = FAIL, "Check that value before you use the forecast."
            found[series] = Finding(status, fact, advice, away, stake=abs(value - forecast))
        elif late:
            fact = f"Its values stop at {when}, {case.periods(series, late)} before the data ends."
            advice = "Supply the missing values, or check whether the series has ended."
            found[series] = Finding(WARN, fact, advice, late)
        elif rows := int(stuck[series]):
            fact = f"Its value has stood at {number(value, 4)} for {case.periods(series, rows)}."
            advice = "Check whether the series has stopped, or its source has."
            fresh = rows <= max(2 * case.seasons[series], _FRESH_ROWS) and not ended[series]
            found[series] = Finding(WARN if fresh else OK, fact, advice, rows)
        elif jumped:
            fact = f"{opening} stands out, though past forecasts have missed by nearly as much."
            found[series] = Finding(UNCLEAR, fact, "Check that value.", away)
        elif np.isnan(away):
            found[series] = skipped("no forecast of its last value could be made from those before")
        else:
            fact = f"{opening} is no great surprise: {number(forecast, 4)} was expected."
            found[series] = Finding(OK, fact, value=away)
    return found


CHECK = Check(
    name="latest", question="Are the newest values in order?", place=8, judge=judge, urgent=True
)
