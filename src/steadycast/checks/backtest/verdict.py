"""A backtest in plain words."""

from collections import Counter
from collections.abc import Mapping
from math import isnan

import numpy as np

from steadycast.arrays import ROUNDING
from steadycast.checks.backtest.trial import Trial
from steadycast.checks.gain import gap
from steadycast.core.forecaster import Can
from steadycast.evaluation.comparison import Comparison, best_of, compare
from steadycast.evaluation.recording import with_realised
from steadycast.evaluation.rules import NAIVE, RULES, SEASONAL_NAIVE, is_sparse
from steadycast.evaluation.scores import Scores, pool, tally
from steadycast.evaluation.significance import FEWEST_ORIGINS
from steadycast.evaluation.thresholds import SIGNIFICANCE
from steadycast.io.labels import source_names
from steadycast.models.inputs import realised_columns
from steadycast.wording import Row, amount, count, listing, number, p_value, percent

# Below this many calls, the large-sample test of direction is no ground for a verdict.
_FEWEST_CALLS = 15


def verdict(trial: Trial, scores: Mapping[str, Scores]) -> list[str]:
    """Return a paragraph on each forecaster, then one on what was tried."""
    lines = [_paragraph(trial, scores[name], name) for name in trial.contenders]
    if not lines:
        name = trial.baseline or NAIVE
        mae = number(pool(scores[name])["mae"])
        lines = [f"Only {name} was run, with an MAE of {mae}; add a model to compare with it."]
    return [*lines, setting(trial), *conditions(trial)]


def _paragraph(trial: Trial, own: Scores, name: str) -> str:
    alone, row = len(trial.series) == 1, pool(own)
    direction = _direction(trial, own, row)
    if trial[name].direction_only:
        model = trial.models.get(name)
        by_lot = model is not None and not model.columns and Can.SEARCH not in model.can
        if alone and by_lot and own["direction_p"][0] < SIGNIFICANCE:
            direction += " For a coin that is luck, as one test in twenty is."
        return f"{name} calls only up or down. {direction}"
    accuracy = f"{name} has no baseline to beat, as no actual value precedes a cutoff."
    if trial.comparable.any():
        found = compare(trial, name, trial.rivals_of(name))
        rule = f"the best {'other ' if name in RULES else ''}simple rule"
        accuracy = f"{name} {_on_series(trial, found, rule) if alone else _on_panel(found, rule)}"
    # After a zero or within a season, anyone can tell which way the series will go.
    seasonal = best_of(trial, trial.rules).names == SEASONAL_NAIVE
    if (seasonal | is_sparse(trial.panel)[trial.series]).mean() >= 0.5:
        direction = ""
    return " ".join(filter(None, [accuracy, _size(trial, row), direction, _coverage(trial, row)]))


def _on_series(trial: Trial, found: Comparison, rule: str) -> str:
    rival, rmse, theirs, ratio, p = (column[0] for column in found)
    if trial.baseline is None:
        rival += f" ({rule})"
    if theirs == 0:
        return f"does not beat {rival}, which made no error."
    if abs(ratio - 1) < ROUNDING:
        return f"does not beat {rival}: its errors are the same."
    test = "" if isnan(p) else f", {p_value(p if ratio < 1 else 1 - p)}"
    figures = f"its RMSE is {gap(ratio, 1)} ({amount(rmse)} against {amount(theirs)}{test})."
    if not ratio < 1:
        worse = ", and is worse beyond chance" if p > 1 - SIGNIFICANCE else ""
        return f"does not beat {rival}{worse}: {figures}"
    if p < SIGNIFICANCE:
        return f"beats {rival}: {figures}"
    if not isnan(p):
        return f"does not beat {rival} by more than chance could explain: {figures}"
    return (
        f"is ahead of {rival}: {figures} That is untested, as a test needs {FEWEST_ORIGINS} "
        "origins at which the gain varies."
    )


def _on_panel(found: Comparison, rule: str) -> str:
    row, n, rules = tally(found.ratio, found.p), len(found.p), Counter(found.baseline).most_common()
    finding = "does not beat"
    if row["n_lower"] > n / 2:
        finding = "beats" if row["n_better"] > n / 2 else "is ahead of"
    ratio = row["rmse_ratio"]  # There is none if the rules made no error.
    median = "" if isnan(ratio) else f", and at the median it is {gap(ratio, 1)}"
    text = (
        f"{finding} {rule if len(rules) > 1 else rules[0][0]} in most series: its RMSE is lower in "
        f"{of_series(row['n_lower'], n)}{median}."
    )
    if len(rules) > 1:
        text += f" That rule is {listing([f'{name} in {times:,}' for name, times in rules])}."
    if not (tested := int(row["n_tested"])):
        return f"{text} No series has enough origins with differing errors for a test."
    return (
        f"{text} It is better beyond chance in {of_series(row['n_better'], tested)} tested and "
        f"worse in {row['n_worse']:,.0f}; luck alone gives about {percent(SIGNIFICANCE)} each way."
    )


def _size(trial: Trial, row: Row) -> str:
    """Give the errors as shares of the actual values, if those are amounts."""
    if isnan(row["wape"]) or (trial.scored & (trial.actual < 0)).any():
        return ""
    lean = f"{percent(abs(row['bias']), 1)} too {'high' if row['bias'] > 0 else 'low'}"
    return (
        f"Its errors come to {percent(row['wape'], 1)} of the actual values (WAPE), and its total "
        f"is {lean if abs(row['bias']) > ROUNDING else 'right'}."
    )


def _direction(trial: Trial, scores: Scores, row: Row) -> str:
    if not row["n_calls"]:
        return "It made no up/down calls that could be scored."
    calls = count(int(row["n_calls"]), "call")
    text = f"Its up/down accuracy is {percent(row['direction'])} with {calls}"
    if not len(p := scores["direction_p"][scores["n_tested"] >= _FEWEST_CALLS]):
        return f"{text}, too few independent ones to test."
    if not len(p := p[~np.isnan(p)]):
        return f"{text}, but the calls or the moves all go one way, which shows no skill."
    if len(trial.series) > 1:
        return f"{text}, beyond chance in {of_series((p < SIGNIFICANCE).sum(), len(p))} tested."
    step = f" at step {trial.horizon}" if trial.horizon > 1 else ""
    finding = "more than" if p[0] < SIGNIFICANCE else "no more than"
    return f"{text}, {finding} chance and drift would give ({p_value(p[0])}{step})."


def _coverage(trial: Trial, row: Row) -> str:
    levels = [level for level in trial.levels if not isnan(row[f"coverage_{level}"])]
    names = listing([f"{level}%" for level in levels], len(levels))
    held = listing([percent(row[f"coverage_{level}"]) for level in levels], len(levels))
    return f"Its {names} intervals held {held} of the actual values." if levels else ""


def of_series(part: float, whole: int) -> str:
    return f"{part:,.0f} of {count(whole, 'series')}"


def setting(trial: Trial) -> str:
    windows, used = trial.windows, np.flatnonzero(trial.scored.any(axis=1))
    nearest, farthest = np.flatnonzero(trial.scored.any(axis=0))[[0, -1]] + 1
    ahead = count(farthest, "step")
    if nearest < farthest:
        ahead = f"{nearest:,} to {ahead}"
    where = f"in {count(len(trial.series), 'series')}"
    if len(trial.series) == 1:
        first, last = (
            trial.panel.calendar.text(trial.series[0], stop - 1)
            for stop in windows.stops[used[[0, -1]]]
        )
        where = f"({first} to {last})"
        if trial.panel.ids:
            where += f" in the series {trial.panel.label(trial.series[0])}"
    made = f"Forecasts were made {ahead} ahead from {count(len(used), 'origin')} {where}"
    if not trial.models:
        return f"{made}."
    rows = "all earlier rows"
    if windows.starts.any():
        rows = f"the last {(windows.stops - windows.starts).max():,} rows"
    if trial.most_fits == 1:
        return f"{made}, with the first fit frozen and run on {rows}."
    some = " at some of them, and run on in between" if trial.most_fits else ""
    return f"{made}, refitted on {rows}{some}."


def conditions(trial: Trial) -> list[str]:
    lines = []
    for name, model in trial.models.items():
        realised = realised_columns(model, trial.panel, trial.horizon)
        if not (columns := listing(source_names(realised, trial.panel.labels))):
            continue
        if trial.predict is with_realised:
            lines.append(
                f"The results of {name} are conditional: it was given the realised future values "
                f"of {columns}, which a real forecast may lack."
            )
        else:
            lines.append(f"At each origin, {name} was given forecasts of {columns}.")
    return lines
