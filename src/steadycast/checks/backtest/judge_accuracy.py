"""The audit's finding on accuracy: past forecasts against the best simple rule."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from steadycast.arrays import Bools, Floats, run_means, run_rms
from steadycast.checks.advice import Candidate
from steadycast.checks.case import Case, origins_of, reach_of
from steadycast.checks.finding import FAIL, OK, UNCLEAR, WARN, Change, Finding, Findings, skipped
from steadycast.checks.gain import gain_over
from steadycast.checks.registry import Check
from steadycast.core.windows import Windows
from steadycast.evaluation.recording import with_realised
from steadycast.evaluation.rules import MEAN, NAIVE, SEASONAL_NAIVE, simple_rules
from steadycast.evaluation.significance import SIGNIFICANCE
from steadycast.models.choice import DEFAULT, from_name
from steadycast.models.inputs import realised_columns
from steadycast.page.dates import noun
from steadycast.page.parts import Evidence, grid
from steadycast.page.plot import Colour, Plot, Trace
from steadycast.wording import count, p_value, percent

# Ratios of the RMSE to the rule's. Between the first two it is a tie, whatever the test says.
_BETTER, _WORSE, _FAR_WORSE = 0.98, 1.05, 1.5
_NEXT_STEP_P, _CERTAIN_P = 0.005, 0.001
# A pass needs a decisive record; or a good one, and a forecast that departs from last season by
# enough to gain from it. On held-out data that foretells a lower error, and the record alone not.
_DECISIVE_P, _GOOD_P, _DEPARTURE = 0.005, 0.2, 0.9
_RULE_WORDS = {
    "naive": "repeating the last value",
    "seasonal-naive": "repeating the last season",
    "drift": "extending a straight line",
    "mean": "using the average so far",
}


class Standing(NamedTuple):
    """A series' past forecasts against its best rule's: over the horizon, and one step ahead."""

    rule: str
    origins: int
    reach: int
    ratio: float
    p: float  # that the model is better
    next_ratio: float
    next_p: float
    departure: float  # of the forecast being judged from last season's values, in typical errors


def standings(case: Case) -> dict[int, Standing]:
    if (trial := case.trial) is None:
        return {}
    ours, theirs, names = trial[case.model.name].point, trial.best.point, trial.best.names
    whole = gain_over(trial, ours, theirs, trial.overlap(case.horizon))
    near = gain_over(trial, ours[:, :1], theirs[:, :1], trial.overlap(1))
    now = Windows.from_start(case.recent, trial.series, case.recent.lengths[trial.series])
    rules = simple_rules(now, case.horizon, case.seasons)
    ruled = rules.get(SEASONAL_NAIVE, rules[NAIVE])
    gaps = np.abs(case.point[trial.series] - ruled).mean(axis=1)
    departure = gaps / np.fmax(case.typical_errors[trial.series], gaps / 1e6 + 1e-300)
    columns = names, origins_of(trial), reach_of(trial), *whole[:2], *near[:2], departure
    rows = zip(trial.series.tolist(), *(column.tolist() for column in columns), strict=True)
    return {series: Standing(*row) for series, *row in rows if series not in case.untried}


def judge(case: Case) -> Findings:
    known = case.predict is with_realised and realised_columns(case.model, case.panel, case.horizon)
    given = " with the regressors known" if known else ""
    found = {s: _finding(case, s, standing, given) for s, standing in case.once(standings).items()}
    return found | {series: skipped(reason) for series, reason in case.untried.items()}


def _finding(case: Case, series: int, standing: Standing, given: str) -> Finding:
    rule, origins, reach, ratio, p, next_ratio, next_p, departure = standing
    gap = f"{_against(ratio)} {_rule_words(case, series, rule)}"
    fact = f"Over {count(origins, 'past forecast')}{given}, its error (RMSE) was {gap}"
    fact += ", the best simple rule"
    brief = f"Tried on the past, its error was {gap}"
    finding = partial(Finding, value=ratio, brief=f"{brief}.")
    trailing = "Do not count on it to beat that rule."
    if ratio > _WORSE and 1 - p < SIGNIFICANCE:
        status = FAIL if ratio > _FAR_WORSE and 1 - p < _CERTAIN_P else WARN
        return finding(status, f"{fact} ({p_value(1 - p)}).", trailing)
    if min(ratio, next_ratio) > _WORSE and 1 - next_p < _NEXT_STEP_P:
        near = f"Just {case.periods(series, 1)} ahead it was {_against(next_ratio)} that rule"
        return finding(WARN, f"{fact}. {near} ({p_value(1 - next_p)}).", trailing)
    if _BETTER <= ratio <= 1 / _BETTER:
        return finding(UNCLEAR, f"{fact}: a tie.", trailing, brief=f"{brief}: a tie.")
    if reach < case.horizon:
        limit = f"only {reach:,} of the {case.periods(series, case.horizon)} ahead"
        return finding(
            UNCLEAR,
            f"{fact}, but the data lets them reach {limit}.",
            f"Use a horizon of {reach:,} or less, or treat the later forecasts as untested.",
            brief=f"{brief}, but that covers {limit}.",
        )
    proven = p < _DECISIVE_P or (p < _GOOD_P and departure > _DEPARTURE)
    if p < SIGNIFICANCE and not proven:
        usual = _rule_words(case, series, SEASONAL_NAIVE if case.seasons[series] > 1 else NAIVE)
        close = f"but this time it forecasts much the same as {usual}"
        advice = "Expect little gain over that."
        return finding(
            UNCLEAR, f"{fact} ({p_value(p)}), {close}.", advice, brief=f"{brief}, {close}."
        )
    if not proven:
        doubt = f"a gap that chance could explain ({p_value(p if ratio < 1 else 1 - p)})"
        if ratio > 1 and 1 - p < SIGNIFICANCE:
            doubt = "a steady gap, but a slight one"
        else:
            brief += ", which could be chance"
        return finding(UNCLEAR, f"{fact}, {doubt}.", trailing, brief=f"{brief}.")
    if p >= SIGNIFICANCE:
        likely = f"a gap that is likely but not sure to be real ({p_value(p)})"
        return finding(OK, f"{fact}, {likely}.", "Compare the two again as data arrives.")
    return finding(OK, f"{fact} ({p_value(p)}).")


def _rule_words(case: Case, series: int, rule: str) -> str:
    if rule == "seasonal-naive" and case.seasons[series] > 1:
        return f"repeating the last {case.periods(series, int(case.seasons[series]))}"
    return _RULE_WORDS[rule]


def _against(ratio: float) -> str:
    """Word a ratio of errors, up to the name of the rival."""
    if abs(ratio - 1) < 0.0005:
        return "the same as that of"
    if ratio >= 1000:
        return "over 1,000 times that of"
    if ratio >= 2:
        return f"{ratio:.1f} times that of"
    share = percent(abs(ratio - 1), 1 if abs(ratio - 1) < 0.1 else 0)
    return f"{share} {'lower' if ratio < 1 else 'higher'} than that of"


def candidates(case: Case, wanting: Bools) -> Iterator[Candidate]:
    """The default model, and a simple rule that did far better.

    A rule's smaller lead does not hold on held-out data, and nor does any lead over the default,
    which has weighed its members by their own errors.
    """
    model, panel = case.model, case.recent
    if model.name == DEFAULT:
        return
    rivals = {DEFAULT: wanting}
    if len(panel.regressor_names) == len(panel.auxiliary):
        for series, standing in case.once(standings).items():
            if standing.ratio > _FAR_WORSE and standing.rule != MEAN:
                rivals.setdefault(standing.rule, np.zeros(len(case), dtype=bool))[series] = True
    for name in sorted(rivals.keys() - {model.name}):
        rival = from_name(name, season_length=model.season_length)
        words = _RULE_WORDS.get(name, "using the default model")
        change = Change(words, f"--model {name}", f"model=sc.{rival!r}")
        yield Candidate(np.flatnonzero(rivals[name]), change, rival)


def evidence(case: Case) -> Evidence:
    trial, standing = case.trial, case.once(standings)[0]
    assert trial is not None
    points = {
        "This model": trial[case.model.name].point,
        _rule_words(case, 0, standing.rule).capitalize(): trial.best.point,
    }
    colours: tuple[Colour, ...] = ("blue", "red")
    by_step = [
        Trace(label, run_rms(trial.actual - point, trial.offsets)[0], colour)
        for (label, point), colour in zip(points.items(), colours, strict=True)
    ]
    ahead = f"{noun(case.panel.calendar.frequency(0)).capitalize()}s ahead"
    plots = [_past_forecasts(case, points["This model"])]
    if trial.horizon > 1:
        steps = np.arange(1, trial.horizon + 1)
        plots.append(Plot("Error (RMSE) by how far ahead", steps, by_step, x_name=ahead))

    points |= {_rule_words(case, 0, rule).capitalize(): trial[rule].point for rule in trial.rivals}
    errors = np.where(trial.scored, trial.actual - np.array(list(points.values())), np.nan).ravel()
    offsets = np.arange(len(points) + 1) * trial.actual.size
    scores = {"RMSE": run_rms(errors, offsets), "Mean error size": run_means(abs(errors), offsets)}
    table = pl.DataFrame({"Forecast": list(points), **scores}).drop_nans().sort("RMSE")
    first, last = case.dates([0, 0], case.unseen + trial.windows.stops[[0, -1]] - 1)
    text = (
        f"The model was fitted afresh at {standing.origins} dates from {first} to {last}, each "
        "time to the data known by then. The p-value is that of a Diebold-Mariano test on the same "
        "errors as the figure."
    )
    return Evidence([text], plots, [grid("Errors of past forecasts, lowest first", table)])


def _past_forecasts(case: Case, point: Floats) -> Plot:
    """Draw whole forecasts end to end over what followed."""
    assert case.trial is not None
    stops, end = case.trial.windows.stops + case.unseen[0], int(case.ends[0])
    drawn = np.full(end - stops[0] + point.shape[1], np.nan)
    for start, values in zip((stops - stops[0]).tolist(), point, strict=True):
        if np.isnan(drawn[max(start - 1, 0)]) or len(values) == 1:
            drawn[start : start + len(values)] = values
    actual = Trace("Actual", case.panel.values[stops[0] : end])
    traces = [actual, Trace("Past forecasts", drawn[: len(actual.values)], "blue")]
    return Plot("Past forecasts and what followed", case.times(np.arange(stops[0], end)), traces)


CHECK = Check(
    name="accuracy",
    question="Does it beat simple rules?",
    place=1,
    judge=judge,
    evidence=evidence,
    candidates=candidates,
    essential=True,
)
