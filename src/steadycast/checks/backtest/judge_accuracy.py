"""The audit's finding on accuracy: past forecasts against the best simple rule."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from steadycast.arrays import Bools
from steadycast.checks.advice import Candidate
from steadycast.checks.backtest.plots import errors_by_step, past_forecasts
from steadycast.checks.case import Case, origins_of, reach_of
from steadycast.checks.finding import FAIL, OK, UNCLEAR, WARN, Change, Finding, Findings
from steadycast.checks.gain import Gain, gain_over
from steadycast.checks.registry import Check
from steadycast.evaluation.recording import with_realised
from steadycast.evaluation.rules import DRIFT, MEAN, NAIVE, SEASONAL_NAIVE
from steadycast.evaluation.scores import rmse_of
from steadycast.evaluation.thresholds import CERTAIN, FIRM, GROSS, MATERIAL, SIGNIFICANCE, TIE
from steadycast.models.choice import DEFAULT, from_name
from steadycast.models.inputs import realised_columns
from steadycast.page.parts import Evidence, grid
from steadycast.wording import amount, count

_RULE_WORDS = {
    "naive": "repeating the last value",
    "seasonal-naive": "repeating the last season",
    "drift": "extending a straight line",
    "mean": "using the average so far",
}


class Standing(NamedTuple):
    """A series' past forecasts against its best rule's."""

    rule: str
    origins: int
    reach: int
    whole: Gain
    near: Gain  # one step ahead
    far: Gain  # in the later half of the horizon
    naive: Gain  # over the whole horizon, against the last value


def standings(case: Case) -> dict[int, Standing]:
    if (trial := case.trial) is None:
        return {}
    ours, theirs, overlap = trial[case.model.name].point, trial.best.point, trial.overlap
    later = np.where(np.arange(trial.horizon) < case.horizon // 2, np.nan, ours)
    gains = (
        gain_over(trial, ours, theirs, overlap(case.horizon)),
        gain_over(trial, ours[:, :1], theirs[:, :1], overlap(1)),
        gain_over(trial, later, theirs, overlap(case.horizon)),
        gain_over(trial, ours, trial[NAIVE].point, overlap(case.horizon)),
    )
    columns = trial.series, trial.best.names, origins_of(trial), reach_of(trial)
    rows = zip(*(column.tolist() for column in columns), *map(Gain.each, gains), strict=True)
    return {series: Standing(*row) for series, *row in rows if series not in case.untried}


def judge(case: Case) -> Findings:
    known = case.predict is with_realised and realised_columns(case.model, case.panel, case.horizon)
    given = " with the regressors known" if known else ""
    found = {s: _finding(case, s, standing, given) for s, standing in case.once(standings).items()}
    return found | case.skipped


def _finding(case: Case, series: int, standing: Standing, given: str) -> Finding:
    """Pass a model whose error is lower than the best rule's, by more than chance."""
    rule, origins, reach, whole, near, far, naive = standing
    rival, horizon = _rule_words(case, series, rule), case.horizon
    fact = f"Over {count(origins, 'past forecast')}{given}, its error (RMSE) was "
    fact += f"{whole.words(f'{rival}, the best simple rule')}."
    if horizon > 1 and not np.isnan(near.ratio):
        fact += f" {case.periods(series, 1)} ahead it was {near.words()}"
        if not np.isnan(far.p):
            start = f"{horizon // 2 + 1:,} to " if horizon // 2 + 1 < reach else ""
            fact += f", and {start}{case.periods(series, reach)} ahead {far.words()}"
        fact += "."
    brief = f"Tried on the past, its error was {whole.words(rival)}."
    finding = partial(Finding, fact=fact, value=whole.ratio, brief=brief)
    trailing = f"Compare it with {rival} before you use it."
    # The rule was picked with hindsight, so a small loss to it needs stronger evidence.
    level = SIGNIFICANCE if whole.ratio > TIE**2 else FIRM
    if whole.ratio > 1 + MATERIAL and 1 - whole.p < level:
        gross = whole.ratio > GROSS and 1 - whole.p < CERTAIN
        return finding(FAIL if gross else WARN, advice=trailing)
    if reach < horizon:
        limit = f"That covers only {reach:,} of the {case.periods(series, horizon)} ahead."
        return finding(
            UNCLEAR,
            fact=f"{fact} {limit}",
            advice=f"Use a horizon of {reach:,} or less, or treat the later forecasts as untested.",
            brief=f"{brief} {limit}",
            headline="The data is too short to test this forecast to its end",
        )
    if whole.high < 1:
        return finding(OK)
    # Of rules that it cannot be told from, the last value is the one that people compare with.
    if rule == DRIFT and not naive.high < 1:
        rule, rival, whole = NAIVE, _RULE_WORDS[NAIVE], naive
    brief = f"Tried on the past, its error was {whole.words(rival)}."
    if rule == NAIVE:
        rival += f", {amount(case.last_values[series])}"
    headline = f"A tie: this forecast is as good as {rival}"
    advice = "Use it for its ranges, which that rule does not give."
    if not 1 / TIE < whole.ratio < TIE:
        headline = f"This forecast {'leads' if whole.ratio < 1 else 'trails'} {rival}"
        headline += ", but that may be luck"
        advice = "Use it, and compare again as data arrives." if whole.ratio < 1 else trailing

    return finding(UNCLEAR, advice=advice, brief=brief, headline=headline)


def _rule_words(case: Case, series: int, rule: str) -> str:
    if rule == SEASONAL_NAIVE and case.seasons[series] > 1:
        return f"repeating the last {case.periods(series, int(case.seasons[series]))}"
    return _RULE_WORDS[rule]


def candidates(case: Case, wanting: Bools) -> Iterator[Candidate]:
    """The default model, and a simple rule that did far better.

    A rule's smaller lead does not hold on held-out data, and nor does any lead over the default,
    which has weighed its members by their own errors.
    """
    model = case.model
    if model.name == DEFAULT:
        return
    rivals = {DEFAULT: wanting}
    if len(case.panel.regressor_names) == len(case.panel.auxiliary):
        for series, standing in case.once(standings).items():
            if standing.whole.ratio > GROSS and standing.rule != MEAN:
                rivals.setdefault(standing.rule, np.zeros(len(case), dtype=bool))[series] = True
    for name in sorted(rivals.keys() - {model.name}):
        rival = from_name(name, season_length=model.season_length)
        words = _RULE_WORDS.get(name, "using the default model")
        change = Change(words, f"--model {name}", f"model=sc.{rival!r}")
        yield Candidate(np.flatnonzero(rivals[name]), change, rival)


def evidence(case: Case) -> Evidence:
    trial, standing = case.trial, case.once(standings)[0]
    assert trial is not None
    ours = {"This model": trial[case.model.name].point}
    rules = {_rule_words(case, 0, rule).capitalize(): trial[rule].point for rule in trial.rivals}
    rows = []
    for name, point in (ours | rules).items():
        errors = np.where(trial.scored, trial.actual - point, np.nan)
        rows.append((name, rmse_of(trial, point)[0], trial.means(abs(errors))[0]))
    table = pl.DataFrame(rows, ["Forecast", "RMSE", "Mean error size"], orient="row")
    best = {_rule_words(case, 0, standing.rule).capitalize(): trial.best.point}
    first, last = case.dates([0, 0], case.unseen + trial.windows.stops[[0, -1]] - 1)
    text = (
        f"Forecasts were made at {standing.origins} dates from {first} to {last}, each from the "
        "data known by then. A likely range is a 90% interval, and the model passes if all of that "
        "range is lower than the rule's error."
    )
    return Evidence(
        [text],
        [
            past_forecasts("Past forecasts and what followed", trial, ours),
            *errors_by_step(trial, ours | best),
        ],
        [grid("Errors of past forecasts, lowest first", table.drop_nans().sort("RMSE"))],
    )


CHECK = Check(
    name="accuracy",
    question="Does it beat simple rules?",
    place=1,
    judge=judge,
    evidence=evidence,
    candidates=candidates,
    essential=True,
)
