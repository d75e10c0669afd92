"""The audit's finding on the intervals: how often they held what followed."""

from functools import partial

import numpy as np
from scipy.special import betainc

from steadycast.arrays import Floats, run_means, run_sums
from steadycast.checks.case import LEVELS, Case, origins_of, reach_of
from steadycast.checks.finding import FAIL, OK, UNCLEAR, WARN, Finding, Findings, skipped
from steadycast.checks.registry import Check
from steadycast.evaluation.rules import is_sparse
from steadycast.evaluation.scores import covered
from steadycast.evaluation.significance import SIGNIFICANCE, diebold_mariano
from steadycast.page.dates import noun
from steadycast.page.parts import Evidence
from steadycast.page.plot import Colour, Plot, Trace
from steadycast.probability import normal_quantile
from steadycast.wording import number, p_value, percent

_SHORTFALL = 0.05  # of an interval's coverage, below which it does not matter
_FAR_TOO_NARROW, _CERTAIN_P = 0.7, 0.001  # the 95% interval's coverage, and its test
_FAR_TOO_WIDE = 2.0  # times the width that the errors called for


def too_few(share: Floats, trials: Floats, level: float) -> Floats:
    """Return the binomial chance of so low a share of hits, for trials that need not be whole."""
    misses = (1 - share) * trials
    return np.where(misses == 0, 1.0, betainc(misses, trials - misses + 1, 1 - level / 100))


def judge(case: Case) -> Findings:
    found = {series: skipped(reason) for series, reason in case.untried.items()}
    if (trial := case.trial) is None:
        return found
    origins, reach, figures = origins_of(trial), reach_of(trial), []
    # Over the whole horizon, the forecasts of nearby origins miss together.
    overlap = np.minimum(trial.overlap(case.horizon), np.maximum(reach, 1))
    trials = 2 * origins / (overlap + 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        for level in LEVELS:
            held = covered(trial, case.model.name, level)
            hits, cases = (run_sums(each, trial.offsets) for each in (held == 1, ~np.isnan(held)))
            share, near = hits.sum(axis=1) / cases.sum(axis=1), hits[:, 0] / cases[:, 0]
            tests = too_few(share, trials, level), too_few(near, cases[:, 0], level)
            figures.append([share, tests[0], near, tests[1]])
    rows = zip(trial.series.tolist(), np.transpose(figures), _excess(case), reach, strict=True)
    return {series: _finding(case, series, *row) for series, *row in rows} | found


def _excess(case: Case) -> Floats:
    """Return how many times wider the first interval was than it needed to be, if surely wider.

    It is set against normal errors of the same mean size, which those of sparse series are not.
    """
    assert case.trial is not None
    trial, name = case.trial, case.model.name
    low, high = (trial.column(name, f"{end}_{LEVELS[0]}") for end in ("lo", "hi"))
    promised = (high - low) / (np.sqrt(2 * np.pi) * normal_quantile((100 + LEVELS[0]) / 200))
    promised, sizes = (
        np.where(trial.scored.any(axis=1), np.where(trial.scored, x, 0).cumsum(1)[:, -1], np.nan)
        for x in (promised, np.abs(case.errors))
    )
    sure = diebold_mariano(sizes - promised, trial.offsets, trial.overlap(case.horizon))
    needed = run_means(sizes, trial.offsets)
    judged = (sure < SIGNIFICANCE) & (needed > 0) & ~is_sparse(case.panel)[trial.series]
    return run_means(promised, trial.offsets) / np.where(judged, needed, np.nan)


def _finding(case: Case, series: int, figures: Floats, excess: float, reach: int) -> Finding:
    """Judge the shares held and their p-values, over the horizon and one step ahead."""
    held, held_p, near, near_p = figures
    if np.isnan(held).any():
        return skipped("this model gives no intervals", "Choose another model if you need them.")
    fact = (
        f"In past forecasts, the 80% interval held {percent(held[0])} of the actual values and the "
        f"95% interval held {percent(held[1])}"
    )
    short = held < np.array(LEVELS) / 100 - _SHORTFALL
    worst = int(np.argmin(np.where(short, held_p, 2.0))) if short.any() else -1
    brief = f"Its {LEVELS[worst]}% range held only {percent(held[worst])} of past values."
    finding = partial(Finding, value=held[-1], brief=brief if short.any() else "")
    wider = "Plan for a wider range than the intervals show."
    if short.any() and (p := len(LEVELS) * held_p[worst]) < SIGNIFICANCE:
        status = FAIL if held[-1] < _FAR_TOO_NARROW and p < _CERTAIN_P else WARN
        return finding(status, f"{fact}, fewer than they promise ({p_value(p)}).", wider)
    place = int(np.argmin(near_p))
    if short.any() and (p := len(LEVELS) * near_p[place]) < SIGNIFICANCE / 4:
        return finding(
            WARN,
            f"{fact}. Just {case.periods(series, 1)} ahead, the {LEVELS[place]}% interval held "
            f"{percent(near[place])}, fewer than it promises ({p_value(p)}).",
            wider,
        )
    margin = "Leave some margin, and check again as data arrives."
    if short.any():
        return finding(
            UNCLEAR,
            f"{fact}, a shortfall that chance could explain.",
            margin,
            brief=f"{brief[:-1]}, so leave some margin.",
        )
    if excess > _FAR_TOO_WIDE and held[0] > held[1] - _SHORTFALL:
        wide = f"about {number(excess, 2)} times as wide as its errors called for"
        advice = "Plan for a narrower range, unless you expect a rougher spell."
        brief = f"Its ranges were {wide}."
        return finding(WARN, f"{fact}: they were {wide}.", advice, brief=brief)
    if reach < case.horizon:
        limit = f"those reach only {case.periods(series, reach)} ahead"
        brief = "There is too little data to test its ranges."
        return finding(UNCLEAR, f"{fact}, but {limit}.", margin, brief=brief)
    return finding(OK, f"{fact}.")


def evidence(case: Case) -> Evidence:
    trial, traces = case.trial, []
    assert trial is not None
    colours: tuple[Colour, ...] = ("blue", "red")
    for level, colour in zip(LEVELS, colours, strict=True):
        held = 100 * run_means(covered(trial, case.model.name, level), trial.offsets)[0]
        traces.append(Trace(f"{level}% interval", held, colour))
        traces.append(Trace("Promised", np.full(len(held), float(level)), colour, "dashes"))
    text = (
        "These are the same past forecasts as under accuracy. Nearby forecasts miss together, so "
        "the shares wander a good deal by chance; the test allows for that."
    )
    ahead = f"{noun(case.panel.calendar.frequency(0)).capitalize()}s ahead"
    steps = np.arange(1, trial.horizon + 1)
    return Evidence(
        [text, *case.model.notes], [Plot("Actual values inside, in %", steps, traces, x_name=ahead)]
    )


CHECK = Check(
    name="intervals",
    question="Do the intervals hold?",
    place=2,
    judge=judge,
    evidence=evidence,
    essential=True,
)
