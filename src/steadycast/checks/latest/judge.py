"""The audit's finding on the newest values: missing, stale, or far from what was expected."""

import numpy as np

from steadycast.arrays import Bools, Floats, Ints, places, run_means, run_rms, run_sums
from steadycast.checks.case import LEARNING_ROWS, Case
from steadycast.checks.finding import FAIL, OK, WARN, Finding, Findings, skipped
from steadycast.checks.registry import Check
from steadycast.checks.shocks.episodes import shocked
from steadycast.core.batch import Batch
from steadycast.evaluation.rules import is_sparse
from steadycast.evaluation.thresholds import NEGLIGIBLE
from steadycast.forecasting.stake import HALF_OF_95, common, out_of_scale
from steadycast.forecasting.surprises import surprises
from steadycast.models.fitted import Fitted
from steadycast.wording import against_expected, amount

_ABSURD = 12.0  # standard deviations from the forecast
_NEXT_TO_NOTHING = 0.05  # of a series' mean size
_STUCK_ROWS, _STUCK_CHANCE = 4, 1e-4


def _wild(case: Case) -> Bools:
    """Tell which last values are undecided events, or out of line as `update` would find them."""
    wild = np.zeros(len(case), dtype=bool)

    def mark(fitted: Fitted, batch: Batch) -> None:
        last = batch.positions == batch.spread(case.ends[batch.series] - 1)
        wild[batch.series] = surprises(fitted, batch, last)[last]

    case.fits.map(mark)
    for series, episodes in case.once(shocked).episodes.items():
        wild[series] |= episodes[-1].undecided
    return wild


def _last_forecasts(case: Case) -> tuple[Floats, Floats]:
    """Return the forecast of each last value from the rows before, and its distance from that.

    The unit is the larger of what the interval promised and what earlier errors were, since either
    alone can be far too small.
    """
    expected, distance = np.full((2, len(case)), np.nan)
    if (trial := case.trial) is not None:
        name, last, errors = case.model.name, trial.offsets[1:] - 1, case.errors[:, 0].copy()
        point, error = trial[name].point[last, 0], errors[last]
        errors[last] = np.nan
        low, high = (trial.column(name, end)[last, 0] for end in ("lo_95", "hi_95"))
        promised = np.where(error > 0, high - point, point - low) / HALF_OF_95
        # A smaller error is no surprise, however small the earlier ones.
        least = NEGLIGIBLE * (abs(point) + abs(error)) + np.finfo(float).tiny
        unit = np.fmax(np.fmax(promised, run_rms(errors, trial.offsets)), least)
        expected[trial.series], distance[trial.series] = point, error / unit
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
    series = np.flatnonzero(_written_off(case) & (rows >= LEARNING_ROWS))
    return dict(zip(series.tolist(), rows[series].tolist(), strict=True))


def _gross(case: Case, expected: Floats, distance: Floats, wild: Bools) -> Bools:
    """Tell which last values look like mistakes. Without a natural zero, the distance tells."""
    signed = run_sums(case.panel.values < 0, case.panel.offsets) > 0
    signed &= ~is_sparse(case.panel) & (not case.panel.transactions)
    gross = out_of_scale(case.panel, case.ends - 1, expected) | (signed & (abs(distance) > _ABSURD))
    return gross & ~common(wild & (distance > 0))


def _stuck(case: Case) -> Floats:
    """Return how many last values are the same, where earlier ones seldom repeated; else 0."""
    ends, (start, repeats) = case.ends, case.once(_still)
    chance = ((repeats + 1) / (start + 2)) ** (ends - start - 1)
    # Runs as long as this, such as a closed season, are no news if there were some before.
    unheard_of = (chance < _STUCK_CHANCE) & (repeats < ends - start - 1)
    return np.where((ends - start >= _STUCK_ROWS) & unheard_of, ends - start, 0)


def judge(case: Case) -> Findings:
    (expected, distance), wild, stuck = _last_forecasts(case), _wild(case), _stuck(case)
    episodes, dates = case.once(shocked).episodes, case.ends - 1
    gross = _gross(case, expected, distance, wild)
    # Among transactions, a product that no longer sells is no sign of a broken source.
    ended = _written_off(case) & case.panel.transactions
    found = {}
    for series, when in enumerate(case.dates(np.arange(len(case)), dates)):
        value, away, late = case.last_values[series], distance[series], int(case.overdue[series])
        shown, forecast = amount(value), expected[series]
        opening = f"The last value, {shown} for {when},"
        if gross[series] or wild[series]:
            event = episodes.get(series, [None])[-1]
            if event and event.undecided and (np.isnan(away) or event.first == dates[series]):
                # The same figure as in the finding on shocks.
                forecast = value - event.actual + event.expected
            elif np.isnan(forecast):
                earlier = case.panel.values[case.panel.offsets[series] :][: dates[series]]
                forecast = earlier[~np.isnan(earlier)][-1]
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
            fact = f"Its value has stood at {shown} for {case.periods(series, rows)}."
            advice = "Check whether the series has stopped, or its source has."
            fresh = rows <= max(2 * case.seasons[series], LEARNING_ROWS) and not ended[series]
            found[series] = Finding(WARN if fresh else OK, fact, advice, rows)
        elif np.isnan(away):
            found[series] = skipped("no forecast of its last value could be made from those before")
        else:
            fact = f"{opening} is no great surprise: {amount(forecast)} was expected."
            found[series] = Finding(OK, fact, value=away)
    return found


CHECK = Check(
    name="latest", question="Are the newest values in order?", place=8, judge=judge, urgent=True
)
