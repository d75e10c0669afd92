"""A backtest in plain words."""

from collections.abc import Mapping
from math import isnan

import numpy as np

from steadycast.checks.backtest.plan import NAIVE
from steadycast.checks.backtest.trial import Trial
from steadycast.checks.backtest.variants import spans
from steadycast.evaluation.scores import Scores, pool, versus
from steadycast.evaluation.significance import FEWEST_ORIGINS, SIGNIFICANCE
from steadycast.models.families.coin import Coin
from steadycast.models.families.drift import Drift
from steadycast.models.families.seasonal_naive import SeasonalNaive
from steadycast.models.inputs import realised_columns
from steadycast.wording import count, listing, number, p_value, percent

# Below this many calls, the large-sample test of direction is no ground for a verdict.
_FEWEST_CALLS = 15
# A ratio this close to 1 is the same forecast but for rounding.
_SAME = 1e-9

Row = Mapping[str, float]


def verdict(trial: Trial, scores: Mapping[str, Scores]) -> list[str]:
    """Return a paragraph on each model, then one on what was tried."""
    judge = _on_series if len(trial.series) == 1 else _on_panel
    lines = [judge(trial, scores, name) for name in scores if name != NAIVE]
    if not lines:
        mae = number(pool(scores[NAIVE], scores[NAIVE])["mae"])
        lines = [f"Only naive was run, with an MAE of {mae}; add a model to compare with it."]
    return [*lines, setting(trial), *conditions(trial)]


def _on_series(trial: Trial, scores: Mapping[str, Scores], name: str) -> str:
    row, naive = (pool(scores[each], scores[NAIVE]) for each in (name, NAIVE))
    own = {key: float(values[0]) for key, values in scores[name].items()}
    if trial.forecasts[name].direction_only:
        text = f"{name} calls only up or down. {_direction(trial, own)}"
        lucky = isinstance(trial.models[name], Coin) and own["direction_p"] < SIGNIFICANCE
        return text + " For a coin that is luck, as one test in twenty is." * lucky
    sentences = [_accuracy(trial, name, own, naive["rmse"]), _rivals(trial, scores, name)]
    return " ".join(filter(None, [*sentences, _direction(trial, own), _coverage(trial, row)]))


def _accuracy(trial: Trial, name: str, own: Row, naive_rmse: float) -> str:
    rmse, p = own["rmse"], own["vs_naive_p"]
    if naive_rmse == 0:
        return f"{name} does not beat naive, which made no error."
    ratio = rmse / naive_rmse
    if abs(ratio - 1) < _SAME:
        return f"{name} does not beat naive: its errors are the same."
    figures = f"its RMSE is {relative(ratio)} ({number(rmse, 4)} against {number(naive_rmse, 4)}"
    figures += ")" if isnan(p) else f", {p_value(p if p <= 1 - SIGNIFICANCE else 1 - p)})"
    if p < SIGNIFICANCE:
        return f"{name} beats naive: {figures}."
    if p > 1 - SIGNIFICANCE:
        return f"{name} does not beat naive, and is worse beyond chance: {figures}."
    if not ratio < 1:
        return f"{name} does not beat naive: {figures}."
    if not isnan(p):
        return f"{name} does not beat naive by more than chance could explain: {figures}."
    return f"{name} is ahead of naive: {figures}. {_untested(trial, name)}"


def _untested(trial: Trial, name: str) -> str:
    """Say why a gain has no test, and what the test says one step ahead."""
    needed = FEWEST_ORIGINS * int(trial.overlap(trial.horizon)[0])
    if trial.scored.any(axis=1).sum() >= needed:
        return "The gain is the same at every origin, so there is no chance to test for."
    text = f"That is untested, as a test at this horizon needs {needed:,} origins."
    if isnan(p := float(versus(trial, name, NAIVE, slice(0, 1))[0])):
        return text
    finding = "beats naive" if p < SIGNIFICANCE else "shows no gain beyond chance"
    return f"{text} One step ahead it {finding} ({p_value(p)})."


def _rivals(trial: Trial, scores: Mapping[str, Scores], name: str) -> str:
    """Name the other simple baselines that did better, in the series or in most of them."""
    ahead = [
        other
        for other, model in trial.models.items()
        if isinstance(model, SeasonalNaive | Drift)
        and np.mean(scores[other]["rmse"] < (1 - _SAME) * scores[name]["rmse"]) > 0.5
    ]
    if not ahead or isinstance(trial.models[name], SeasonalNaive | Drift):
        return ""
    where = " in most series" * (len(trial.series) > 1)
    return f"Its RMSE is higher than that of {listing(ahead)}{where}."


def _direction(trial: Trial, own: Row) -> str:
    if not own["n_calls"]:
        return "It made no up/down calls that could be scored."
    calls = count(int(own["n_calls"]), "call")
    text, p = (
        f"Its up/down accuracy is {percent(own['direction'])} with {calls}",
        own["direction_p"],
    )
    if own["n_tested"] < _FEWEST_CALLS:
        return f"{text}, too few independent ones to test."
    if isnan(p):
        return f"{text}, but the calls or the moves all go one way, which shows no skill."
    test = p_value(p) + f" at step {trial.horizon}" * (trial.horizon > 1)
    finding = "more than" if p < SIGNIFICANCE else "no more than"
    return f"{text}, {finding} chance and drift would give ({test})."


def _coverage(trial: Trial, row: Row) -> str:
    held = {level: row[f"coverage_{level}"] for level in trial.levels}
    if not held or any(map(isnan, held.values())):
        return ""
    levels = listing([f"{level}%" for level in held], len(held))
    shares = listing([percent(share) for share in held.values()], len(held))
    return f"Its {levels} intervals held {shares} of the actual values."


def _on_panel(trial: Trial, scores: Mapping[str, Scores], name: str) -> str:
    row, p = pool(scores[name], scores[NAIVE]), scores[name]["direction_p"]
    p = p[~np.isnan(p) & (scores[name]["n_tested"] >= _FEWEST_CALLS)]
    direction = f"Its mean up/down accuracy is {percent(row['direction'])}"
    if len(p):
        direction += f", beyond chance in {_of((p < SIGNIFICANCE).sum(), len(p))} tested"
    if trial.forecasts[name].direction_only:
        return f"{name} calls only up or down. {direction}."
    n, tested = int(row["n_series"]), int(row["n_tested"])
    if row["n_better"] > n / 2:
        finding = "beats naive in most series"
    elif row["n_lower"] > n / 2:
        finding = "is ahead of naive in most series"
    else:
        finding = "does not beat naive in most series"
    accuracy = f"{name} {finding}: its RMSE is lower in {_of(row['n_lower'], n)}"
    if not isnan(row["rmse_ratio"]):
        accuracy += f", and at the median it is {relative(row['rmse_ratio'])}"
    tests = "No series has enough origins with differing errors for a test."
    if tested:
        tests = (
            f"It is better beyond chance in {_of(row['n_better'], tested)} tested and worse in "
            f"{row['n_worse']:,.0f}; luck alone gives about {percent(SIGNIFICANCE)} each way."
        )
    sentences = [f"{accuracy}.", tests, _rivals(trial, scores, name), f"{direction}."]
    return " ".join(filter(None, [*sentences, _coverage(trial, row)]))


def _of(part: float, whole: int) -> str:
    return f"{part:,.0f} of {count(whole, 'series')}"


def relative(ratio: float) -> str:
    if abs(ratio - 1) < _SAME:
        return "the same"
    if ratio > 2:
        return f"{number(ratio)} times as high"
    return f"{percent(abs(ratio - 1), 1)} {'lower' if ratio < 1 else 'higher'}"


def setting(trial: Trial) -> str:
    windows, used = trial.windows, np.flatnonzero(trial.scored.any(axis=1))
    ahead = "1 step" if trial.horizon == 1 else f"1 to {trial.horizon:,} steps"
    where = f"in {count(len(trial.series), 'series')}"
    if len(trial.series) == 1:
        first, last = (
            trial.panel.calendar.text(trial.series[0], stop - 1)
            for stop in windows.stops[used[[0, -1]]]
        )
        where = f"({first} to {last})"
        if trial.panel.ids:
            where += f" in the series {trial.panel.label(trial.series[0])}"
    rows = "all earlier rows"
    if windows.starts.any():
        rows = f"the last {(windows.stops - windows.starts).max():,} rows"
    how = f"refitted on {rows}" if trial.refit else f"with the first fit frozen and run on {rows}"
    return f"Forecasts were made {ahead} ahead from {count(len(used), 'origin')} {where}, {how}."


def conditions(trial: Trial) -> list[str]:
    return [
        f"The results of {name} are conditional: it was given the realised future values of "
        f"{listing(columns)}, which a real forecast may lack."
        for name, model in trial.models.items()
        if (columns := realised_columns(model, trial.panel, trial.horizon))
    ]


def other_task(
    trial: Trial, name: str, rolling: Mapping[str, Scores], once: Mapping[str, Scores]
) -> list[str]:
    """Set a model's one long forecast beside its rolling ones, unless they are the same task."""
    reach = int(spans(trial).max())
    rows = [pool(each[model], each[NAIVE]) for model in (name, NAIVE) for each in (once, rolling)]
    key = "mae" if any(isnan(row["mape"]) for row in rows) else "mape"
    if reach <= trial.horizon or any(isnan(row[key]) for row in rows):
        return []
    long, short, naive_long, naive_short = (
        number(row[key]) + "%" * (key == "mape") for row in rows
    )
    return [
        f"Fitted once and run up to {reach:,} steps ahead, the {key.upper()} of {name} is {long}, "
        f"against {short} when rolling. That is a different task, and no measure of skill: naive "
        f"goes from {naive_long} to {naive_short}."
    ]
