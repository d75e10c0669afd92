"""A backtest in plain words."""

from collections.abc import Mapping
from math import isnan

import numpy as np

from steadycast.arrays import Bools
from steadycast.checks.backtest.trial import Trial
from steadycast.core.forecaster import Can
from steadycast.evaluation.comparison import Comparison, compare
from steadycast.evaluation.recording import with_realised
from steadycast.evaluation.rules import NAIVE, RULES, SEASONAL_NAIVE, is_sparse
from steadycast.evaluation.scores import Scores, pool, tally
from steadycast.evaluation.significance import FEWEST_ORIGINS, SIGNIFICANCE
from steadycast.io.labels import source_names
from steadycast.models.inputs import realised_columns
from steadycast.wording import count, listing, number, p_value, percent

# Below this many calls, the large-sample test of direction is no ground for a verdict.
_FEWEST_CALLS = 15
# A ratio this close to 1 is the same forecast but for rounding.
_SAME = 1e-9

Row = Mapping[str, float]


def verdict(trial: Trial, scores: Mapping[str, Scores]) -> list[str]:
    """Return a paragraph on each forecaster, then one on what was tried."""
    lines = [_paragraph(trial, scores, name) for name in contenders(trial)]
    if not lines:
        name = trial.baseline or NAIVE
        mae = number(pool(scores[name])["mae"])
        lines = [f"Only {name} was run, with an MAE of {mae}; add a model to compare with it."]
    return [*lines, setting(trial), *conditions(trial)]


def contenders(trial: Trial) -> list[str]:
    """Name the forecasters to be judged."""
    return [name for name in trial.forecasts if name not in (NAIVE, trial.baseline)]


def _paragraph(trial: Trial, scores: Mapping[str, Scores], name: str) -> str:
    own, alone = scores[name], len(trial.series) == 1
    direction = _direction(trial, own) if alone else _mean_direction(own)
    if trial[name].direction_only:
        sentences = [f"{name} calls only up or down.", direction]
        model = trial.models.get(name)
        by_lot = model is not None and not model.columns and Can.SEARCH not in model.can
        if alone and by_lot and own["direction_p"][0] < SIGNIFICANCE:
            sentences.append("For a coin that is luck, as one test in twenty is.")
        return " ".join(sentences)
    found = compare(trial, name, [rival for rival in trial.rivals if rival != name])
    row, sparse = pool(own), is_sparse(trial.panel)[trial.series]
    accuracy = f"{name} has no baseline to beat, as no actual value precedes a cutoff."
    if trial.comparable.any():
        accuracy = _on_series(trial, name, found) if alone else _on_panel(trial, name, found)
    sentences = [accuracy, _size(trial, row)]
    # After a zero or within a season, anyone can tell which way the series will go.
    if not _mostly(sparse | (trial.best_rule.names == SEASONAL_NAIVE)):
        sentences.append(direction)
    return " ".join(filter(None, [*sentences, _coverage(trial, row)]))


def _mostly(series: Bools) -> bool:
    return bool(series.mean() >= 0.5)


def _on_series(trial: Trial, name: str, found: Comparison) -> str:
    rival, rmse, theirs, ratio, p = (column[0] for column in found)
    if trial.baseline is None:
        rival += f" (the best {'other ' if name in RULES else ''}simple rule)"
    if theirs == 0:
        return f"{name} does not beat {rival}, which made no error."
    if abs(ratio - 1) < _SAME:
        return f"{name} does not beat {rival}: its errors are the same."
    figures = f"its RMSE is {relative(ratio)} ({number(rmse, 4)} against {number(theirs, 4)}"
    figures += ")" if isnan(p) else f", {p_value(p if ratio < 1 else 1 - p)})"
    if ratio < 1 and p < SIGNIFICANCE:
        return f"{name} beats {rival}: {figures}."
    if ratio > 1 and p > 1 - SIGNIFICANCE:
        return f"{name} does not beat {rival}, and is worse beyond chance: {figures}."
    if not ratio < 1:
        return f"{name} does not beat {rival}: {figures}."
    if not isnan(p):
        return f"{name} does not beat {rival} by more than chance could explain: {figures}."
    return f"{name} is ahead of {rival}: {figures}. {_untested(trial)}"


def _untested(trial: Trial) -> str:
    if trial.scored.any(axis=1).sum() >= FEWEST_ORIGINS:
        return "The gain is the same at every origin, so there is no chance to test for."
    return f"That is untested, as a test needs {FEWEST_ORIGINS} origins."


def _on_panel(trial: Trial, name: str, found: Comparison) -> str:
    row, n = tally(found.ratio, found.p), len(found.p)
    rules, times = np.unique(found.baseline.astype(str), return_counts=True)
    rival = rules[0]
    if len(rules) > 1:
        rival = f"the best {'other ' if name in RULES else ''}simple rule"
    finding = "does not beat"
    if row["n_lower"] > n / 2:
        finding = "beats" if row["n_better"] > n / 2 else "is ahead of"
    lower = of_series(row["n_lower"], n)
    text = f"{name} {finding} {rival} in most series: its RMSE is lower in {lower}"
    if not isnan(row["rmse_ratio"]):
        text += f", and at the median it is {relative(row['rmse_ratio'])}"
    if len(rules) > 1:
        order = np.argsort(-times, kind="stable")
        text += f". That rule is {listing([f'{rules[i]} in {times[i]:,}' for i in order])}"
    if not (tested := int(row["n_tested"])):
        return f"{text}. No series has enough origins with differing errors for a test."
    return (
        f"{text}. It is better beyond chance in {of_series(row['n_better'], tested)} tested and "
        f"worse in {row['n_worse']:,.0f}; luck alone gives about {percent(SIGNIFICANCE)} each way."
    )


def _size(trial: Trial, row: Row) -> str:
    """Give the errors as shares of the actual values, if those are amounts."""
    if isnan(row["wape"]) or (trial.scored & (trial.actual < 0)).any():
        return ""
    lean = f"{percent(abs(row['bias']), 1)} too {'high' if row['bias'] > 0 else 'low'}"
    return (
        f"Its errors come to {percent(row['wape'], 1)} of the actual values (WAPE), and its total "
        f"is {lean if abs(row['bias']) > _SAME else 'right'}."
    )


def _direction(trial: Trial, scores: Scores) -> str:
    own = {key: float(values[0]) for key, values in scores.items()}
    if not own["n_calls"]:
        return "It made no up/down calls that could be scored."
    calls, p = count(int(own["n_calls"]), "call"), own["direction_p"]
    text = f"Its up/down accuracy is {percent(own['direction'])} with {calls}"
    if own["n_tested"] < _FEWEST_CALLS:
        return f"{text}, too few independent ones to test."
    if isnan(p):
        return f"{text}, but the calls or the moves all go one way, which shows no skill."
    test = f"{p_value(p)} at step {trial.horizon}" if trial.horizon > 1 else p_value(p)
    finding = "more than" if p < SIGNIFICANCE else "no more than"
    return f"{text}, {finding} chance and drift would give ({test})."


def _mean_direction(scores: Scores) -> str:
    if not scores["n_calls"].any():
        return "It made no up/down calls that could be scored."
    p = scores["direction_p"]
    p = p[~np.isnan(p) & (scores["n_tested"] >= _FEWEST_CALLS)]
    text = f"Its mean up/down accuracy is {percent(float(np.nanmean(scores['direction'])))}"
    if len(p):
        text += f", beyond chance in {of_series((p < SIGNIFICANCE).sum(), len(p))} tested"
    return f"{text}."


def _coverage(trial: Trial, row: Row) -> str:
    held = {level: row[f"coverage_{level}"] for level in trial.levels}
    held = {level: share for level, share in held.items() if not isnan(share)}
    if not held:
        return ""
    levels = listing([f"{level}%" for level in held], len(held))
    shares = listing([percent(share) for share in held.values()], len(held))
    return f"Its {levels} intervals held {shares} of the actual values."


def of_series(part: float, whole: int) -> str:
    return f"{part:,.0f} of {count(whole, 'series')}"


def relative(ratio: float) -> str:
    if abs(ratio - 1) < _SAME:
        return "the same"
    if ratio > 2:
        return f"{number(ratio)} times as high"
    return f"{percent(abs(ratio - 1), 1)} {'lower' if ratio < 1 else 'higher'}"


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
    how = f"refitted on {rows}" if trial.refit else f"with the first fit frozen and run on {rows}"
    if trial.most_fits:
        how += f" at up to {trial.most_fits} of a series' origins, and run on in between"
    return f"{made}, {how}."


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
