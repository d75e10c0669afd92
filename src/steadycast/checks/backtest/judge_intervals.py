"""The audit's finding on the intervals: how often they held what followed."""

from functools import partial

import numpy as np
from scipy.special import betainc

from steadycast.arrays import Floats, Ints, run_means, run_sums
from steadycast.checks.backtest.trial import Trial
from steadycast.checks.case import Case, origins_of, reach_of
from steadycast.checks.finding import FAIL, OK, UNCLEAR, WARN, Finding, Findings, skipped
from steadycast.checks.registry import Check
from steadycast.core.readout import LEVELS
from steadycast.evaluation.rules import is_sparse
from steadycast.evaluation.scores import covered
from steadycast.evaluation.significance import diebold_mariano
from steadycast.evaluation.thresholds import CERTAIN, MATERIAL, SIGNIFICANCE
from steadycast.page.parts import Evidence
from steadycast.page.plot import PALETTE, Plot, Trace
from steadycast.probability import normal_quantile
from steadycast.wording import number, p_value, percent

_NEAR_PRICE = 4  # times its p-value, for the test one step ahead
_FAR_TOO_NARROW = 0.7  # the 95% interval's coverage
_FAR_TOO_WIDE = 2.0  # times the width that the errors called for


def too_few(share: Floats, trials: Floats, level: Ints | float) -> Floats:
    """Return the binomial chance of so low a share of hits, for trials that need not be whole."""
    misses = (1 - share) * trials
    return np.where(misses == 0, 1.0, betainc(misses, trials - misses + 1, 1 - level / 100))


def judge(case: Case) -> Findings:
    if (trial := case.trial) is None:
        return case.skipped
    # Over the whole horizon, the forecasts of nearby origins miss together.
    reach = reach_of(trial)
    overlap = np.minimum(trial.overlap(case.horizon), np.maximum(reach, 1))
    trials = 2 * origins_of(trial) / (overlap + 1)
    hits = [covered(trial, case.model.name, level) for level in LEVELS]
    held, firsts = np.column_stack(list(map(trial.means, hits))), np.array(hits)[:, :, 0].T
    # One step ahead they do not, which makes a second test, with a stricter bar.
    near, cases = run_means(firsts, trial.offsets), run_sums(~np.isnan(firsts), trial.offsets)
    near_p = too_few(near, cases, np.array(LEVELS)).min(axis=1, keepdims=True)
    p = len(LEVELS) * np.fmin(
        too_few(held, trials[:, None], np.array(LEVELS)), _NEAR_PRICE * near_p
    )
    rows = zip(trial.series.tolist(), held, p, _excess(case, trial), reach, strict=True)
    return {series: _finding(case, series, *row) for series, *row in rows} | case.skipped


def _excess(case: Case, trial: Trial) -> Floats:
    """Return how many times wider the first interval was than it needed to be, if surely wider.

    It is set against normal errors of the same mean size, which those of sparse series are not.
    """
    low, high = (trial.column(case.model.name, f"{end}_{LEVELS[0]}") for end in ("lo", "hi"))
    promised = (high - low) / (np.sqrt(2 * np.pi) * normal_quantile((1 + LEVELS[0] / 100) / 2))
    promised, sizes = np.where(trial.scored, promised, np.nan), np.abs(case.errors)
    spare = np.where(
        trial.scored.any(axis=1), np.nancumsum(sizes - promised, axis=1)[:, -1], np.nan
    )
    sure, needed = (
        diebold_mariano(spare, trial.offsets, trial.overlap(case.horizon)),
        trial.means(sizes),
    )
    judged = (sure < SIGNIFICANCE) & (needed > 0) & ~is_sparse(case.panel)[trial.series]
    return trial.means(promised) / np.where(judged, needed, np.nan)


def _finding(
    case: Case, series: int, held: Floats, p: Floats, excess: float, reach: int
) -> Finding:
    """Judge the share that each interval held, and the p-value of so low a share."""
    if np.isnan(held).any():
        return skipped("this model gives no intervals", "Choose another model if you need them.")
    fact = (
        f"In past forecasts, the 80% interval held {percent(held[0])} of the actual values and the "
        f"95% interval held {percent(held[1])}"
    )
    finding, margin = (
        partial(Finding, value=held[-1]),
        "Leave some margin, and check again as data arrives.",
    )
    if (short := held < np.array(LEVELS) / 100 - MATERIAL).any():
        worst = int(np.argmin(np.where(short, p, np.inf)))
        brief = f"Its {LEVELS[worst]}% range held only {percent(held[worst])} of past values"
        if p[worst] >= SIGNIFICANCE:
            fact += ", a shortfall that chance could explain."
            return finding(UNCLEAR, fact, margin, brief=f"{brief}, so leave some margin.")
        return finding(
            FAIL if held[-1] < _FAR_TOO_NARROW and p[worst] < CERTAIN else WARN,
            f"{fact}, fewer than they promise ({p_value(p[worst])}).",
            "Plan for a wider range than the intervals show.",
            brief=f"{brief}.",
        )
    if excess > _FAR_TOO_WIDE and held[0] > held[1] - MATERIAL:
        wide = f"about {number(excess, 2)} times as wide as its errors called for"
        advice = "Plan for a narrower range, unless you expect a rougher spell."
        return finding(WARN, f"{fact}: they were {wide}.", advice, brief=f"Its ranges were {wide}.")
    if reach < case.horizon:
        fact += f", but those reach only {case.periods(series, reach)} ahead."
        return finding(UNCLEAR, fact, margin, brief="There is too little data to test its ranges.")
    return finding(OK, f"{fact}.")


def evidence(case: Case) -> Evidence:
    trial, traces = case.trial, []
    assert trial is not None
    for level, colour in zip(LEVELS, PALETTE, strict=False):
        held = 100 * run_means(covered(trial, case.model.name, level), trial.offsets)[0]
        traces.append(Trace(f"{level}% interval", held, colour))
        traces.append(Trace("Promised", np.full(len(held), float(level)), colour, "dashes"))
    text = (
        "These are the same past forecasts as under accuracy. Nearby forecasts miss together, so "
        "the shares wander a good deal by chance; the test allows for that."
    )

    steps = np.arange(1, trial.horizon + 1)
    return Evidence(
        [text, *case.model.notes],
        [Plot("Actual values inside, in %", steps, traces, x_name=case.axis_name("ahead"))],
    )


CHECK = Check(
    name="intervals",
    question="Do the intervals hold?",
    place=2,
    judge=judge,
    evidence=evidence,
    essential=True,
)
