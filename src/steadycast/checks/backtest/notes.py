"""What the reader of a backtest should know besides its verdict."""

import numpy as np

from steadycast.arrays import run_sums
from steadycast.checks.backtest.trial import Trial
from steadycast.models.families.seasonal_naive import SeasonalNaive
from steadycast.models.inputs import seasons_of
from steadycast.wording import count


def caveats(trial: Trial, shortened: int) -> tuple[str, ...]:
    """Word what was left out of the scores, and anything else that bears on reading them."""
    notes = [f"{n} is {m!r}." for n, m in trial.models.items() if _has_namesake(trial, m.name)]
    if shortened:
        notes.append(
            f"To bound the time, the default start keeps only the latest origins of "
            f"{count(shortened, 'long series')}. A larger step spreads them; start or window "
            "adds more."
        )
    lost = np.zeros(len(trial.windows), dtype=bool)
    for name, forecasts in trial.forecasts.items():
        if (failed := (forecasts.failure != "") & ~lost).any():
            lost |= failed
            notes.append(
                f"{failed.sum():,} of {count(len(lost), 'origin')} left out for every model, as "
                f"{name} could not be fitted there: {forecasts.failure[failed][0].rstrip('.')}."
            )
    if unmade := int((~trial.made[~lost]).sum()):
        notes.append(
            f"{count(unmade, 'forecast')} left out for every model, as one lacked a regressor's "
            "value or gave no finite number."
        )
    if blank := int((trial.made & ~trial.scored).sum()):
        notes.append(f"{count(blank, 'forecast')} of each model had no actual value to score.")
    if (trial.scored & (trial.actual == 0)).any():
        notes.append("MAPE is null where an actual value is zero; use MASE or sMAPE.")
    if (trial.scored.any(axis=1) & ~(trial.scale > 0)).any():
        notes.append("MASE is null where a training window shows no change to scale errors by.")
    return tuple(notes + _easy_baseline(trial))


def _has_namesake(trial: Trial, name: str) -> bool:
    return sum(model.name == name for model in trial.models.values()) > 1


def _easy_baseline(trial: Trial) -> list[str]:
    """Point to seasonal naive if it was not run and would have been the harder baseline."""
    models = list(trial.models.values())
    seasons = seasons_of(models, trial.panel)[trial.windows.series, None]
    if seasons.max() == 1 or any(isinstance(model, SeasonalNaive) for model in models):
        return []
    windows = trial.windows
    earlier = windows.stops[:, None] - seasons + np.arange(trial.horizon) % seasons
    rows = trial.panel.offsets[windows.series, None] + np.maximum(earlier, 0)
    gain = (trial.actual - trial.last) ** 2 - (trial.actual - trial.panel.values[rows]) ** 2
    if np.mean(run_sums(np.nansum(gain, axis=1), trial.offsets) > 0) <= 0.5:
        return []
    return ["Naive is easy to beat on data this seasonal; add the model seasonal-naive."]
