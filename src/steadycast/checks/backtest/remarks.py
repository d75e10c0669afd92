"""What a verdict adds from the other tables of a backtest."""

from collections.abc import Mapping
from math import isnan

import numpy as np
import polars as pl

from steadycast.checks.backtest.trial import Trial
from steadycast.checks.backtest.variants import fitted_once, spans
from steadycast.checks.backtest.verdict import of_series
from steadycast.checks.gain import gap, total_gain
from steadycast.evaluation.comparison import best_of
from steadycast.evaluation.rules import NAIVE
from steadycast.evaluation.scores import Scores, pool, tally
from steadycast.evaluation.thresholds import TIE
from steadycast.wording import listing, number, p_value, percent


def on_levels(table: pl.DataFrame, names: list[str]) -> list[str]:
    """Give each forecaster's WAPE at each level of a hierarchy."""
    lines = []
    for own in table.filter(pl.col("model").is_in(names)).drop_nulls("wape").partition_by("model"):
        shares = [f"{percent(wape, 1)} for {level}" for level, wape in own["level", "wape"].rows()]
        lines.append(f"The WAPE of {own['model'][0]} is {listing(shares, len(shares))}.")
    return lines


def on_regressors(table: pl.DataFrame) -> list[str]:
    """Say whether each regressor helped."""
    lines = []
    for own in table.partition_by("model", "regressor", maintain_order=True):
        row = tally(own["rmse_ratio"].to_numpy(), own["p"].to_numpy())
        if isnan(ratio := row["rmse_ratio"]):
            continue
        text = f"With {own['regressor'][0]}, the RMSE of {own['model'][0]} is {gap(ratio, 1)}"
        text += " than without" if text.endswith("er") else " as without"
        if own.height > 1:
            text += f" at the median, and lower in {of_series(row['n_lower'], own.height)}"
        elif (p := own["p"][0]) is not None:
            text += f" ({p_value(p)} for a gain)"
        lines.append(f"{text}.")
    return lines


def on_best(trial: Trial) -> tuple[str, str] | None:
    """Set the forecaster with the lowest total error against the next: a headline and its figures.

    A lone forecaster is set against its baseline.
    """
    if not (names := trial.valued) or not trial.comparable.any():
        return None
    errors = {name: np.abs(trial.actual - trial[name].point)[trial.scored].sum() for name in names}
    first, *others = sorted(names, key=lambda name: errors[name])
    if others:
        rival, theirs = others[0], trial[others[0]].point
    else:
        best = best_of(trial, trial.rivals_of(first))
        rules, theirs = set(best.names), best.point
        rival = rules.pop() if len(rules) == 1 else "the best simple rule"
    gain = total_gain(trial, trial[first].point, theirs)
    figures = f"The total error of {first} is {gain.words(rival)}"
    if gain.ratio == 1:
        return f"{first} and {rival} are tied", f"{figures}."
    if gain.high < 1 or gain.low > 1:
        finding = "more" if gain.ratio < 1 else "less"
        return f"{first} is {finding} accurate than {rival}", f"{figures}."
    doubt = "Chance could explain that"
    if isnan(gain.p):
        doubt = "There are too few cutoffs and series to rule out chance"
    way = "ahead of" if gain.ratio < 1 else "behind"
    if max(gain.ratio, 1 / gain.ratio) < TIE:
        return f"There is no clear winner between {first} and {rival}", f"{figures}. {doubt}."
    return f"{first} is {way} {rival}, but that is not proven", f"{figures}. {doubt}."


def on_revisions(table: pl.DataFrame, names: list[str]) -> list[str]:
    """Say how far the forecast of a date moved between cutoffs, and whether that helped."""
    lines = []
    for name in names:
        own = table.filter(pl.col("model") == name).drop_nulls("revision")
        if own.height:
            size, closer = own.select(pl.median("revision"), pl.mean("improved")).row(0)
            text = (
                f"From one cutoff to the next, {name} moved a date's forecast by {percent(size)} "
                "of its RMSE"
            )
            if closer is not None:
                text += f", and {percent(closer)} of those moves were towards the actual value"
            lines.append(f"{text}.")
    return lines


def other_task(trial: Trial, name: str, rolling: Mapping[str, Scores]) -> list[str]:
    """Set a model's one long forecast beside its rolling ones, unless they are the same task."""
    reach, once = int(spans(trial).max()), fitted_once(trial, {name: trial.models[name]})
    rows = [pool(each[model]) for model in (name, NAIVE) for each in (once, rolling)]
    in_percent = not (trial.actual <= 0).any()
    key, unit = ("mape", "%") if in_percent else ("rmse", "")
    if reach <= trial.horizon or any(isnan(row[key]) for row in rows):
        return []
    long, short, naive_long, naive_short = (number(row[key]) + unit for row in rows)
    return [
        f"Fitted once and run up to {reach:,} steps ahead, the {key.upper()} of {name} is {long}, "
        f"against {short} when rolling. That is a different task, and no measure of skill: naive "
        f"goes from {naive_long} to {naive_short}."
    ]
