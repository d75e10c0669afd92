"""What the reader of a backtest should know besides its verdict."""

import numpy as np

from steadycast.checks.backtest.trial import Trial
from steadycast.core.forecaster import Can
from steadycast.wording import count


def caveats(trial: Trial, shortened: int) -> tuple[str, ...]:
    """Word what was left out of the scores, and anything else that bears on reading them."""
    kinds = [model.name for model in trial.models.values()]
    notes = [f"{n} is {m!r}." for n, m in trial.models.items() if kinds.count(m.name) > 1]
    if shortened:
        notes.append(
            f"To bound the time, some origins of {count(shortened, 'series')} were left out; with "
            "start or window, none is."
        )
    lost = np.zeros(len(trial.windows), dtype=bool)
    for name, forecasts in trial.forecasts.items():
        if (failed := (forecasts.failure != "") & ~lost).any():
            lost |= failed
            notes.append(
                f"{failed.sum():,} of {count(len(lost), 'origin')} left out for every model, as "
                f"{name} could not be fitted there: {forecasts.failure[failed][0].rstrip('.')}."
            )
    said = np.logical_or.reduce([np.isfinite(each.point) for each in trial.forecasts.values()])
    if unmade := int((said & ~trial.made)[~lost].sum()):
        notes.append(
            f"{count(unmade, 'forecast')} left out for every model, as one gave no finite "
            "number or lacked a regressor's value."
        )
    if blank := int((trial.made & ~trial.scored).sum()):
        notes.append(f"{count(blank, 'forecast')} of each model had no actual value to score.")
    if (trial.scored & (trial.actual == 0)).any():
        notes.append("MAPE is null where an actual value is zero; use WAPE, MASE or RMSE.")
    if blind := int((trial.scored & ~trial.comparable).sum()):
        notes.append(
            f"The simple rules and MASE leave out {count(blind, 'forecast')} with no actual value "
            "before the cutoff; give the earlier history."
        )
    if (trial.scored.any(axis=1) & (trial.scale == 0)).any():
        notes.append("MASE is null where a training window shows no change to scale errors by.")
    for name, model in trial.models.items():
        notes += model.notes
        if trial.most_fits == 1 and Can.FREEZING not in model.can:
            notes.append(f"{name} cannot be frozen, so it was refitted at every origin.")
    return tuple(notes)
