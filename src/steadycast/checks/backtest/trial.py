"""A record of past forecasts, with the models that made it and can be replayed again."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from steadycast.arrays import Ints
from steadycast.checks.members import frozen
from steadycast.core.batch import Batch
from steadycast.core.distribution import Distribution
from steadycast.core.limits import MAX_ROWS, check_size
from steadycast.core.readout import Readout
from steadycast.core.windows import Windows
from steadycast.evaluation.comparison import Baseline, best_of
from steadycast.evaluation.record import Forecasts, Record
from steadycast.evaluation.recording import Predict, play, with_realised
from steadycast.evaluation.rules import (
    NAIVE,
    RULES,
    SEASONAL_NAIVE,
    last_values,
    mean_change,
    simple_rules,
)
from steadycast.evaluation.scores import EVERY_STEP, Scores, score
from steadycast.models.families.seasonal_naive import SeasonalNaive
from steadycast.models.inputs import seasons_of
from steadycast.models.model import Model
from steadycast.models.outlook import outlook


@dataclass(frozen=True, kw_only=True, eq=False)
class Trial(Record):
    """`models` lacks any forecaster whose forecasts were handed in."""

    models: Mapping[str, Model]
    most_fits: int | None = None  # for each series, if not one at every origin
    threads: int | None = None
    predict: Predict = with_realised
    baseline: str | None = None  # the forecaster to beat; by default each series' best simple rule
    shown: tuple[str, ...] = ()  # the reserves that get rows in the tables

    @classmethod
    def blank(
        cls, windows: Windows, horizon: int, readout: Readout, seasons: Ints, **settings: Any
    ) -> Self:
        """Start a trial that has only the simple rules, in reserve.

        `seasons` has an entry for each series of the panel, and also sets the scale of MASE.
        """
        check_size(2 * len(windows) * horizon, MAX_ROWS, "forecasts (origins times horizon)")
        rules = simple_rules(windows, horizon, seasons)
        return cls(
            windows=windows,
            readout=readout,
            actual=windows.after(horizon)[0],
            last=last_values(windows)[:, None],
            scale=mean_change(windows, seasons),
            forecasts={},
            reserves={name: Forecasts.of_points(rules[name], readout) for name in rules},
            models={},
            **settings,
        )

    @property
    def contenders(self) -> list[str]:
        """The forecasters to be judged."""
        return [name for name in self.forecasts if name not in (NAIVE, self.baseline)]

    @property
    def valued(self) -> list[str]:
        """Those of them that forecast values, and not only the direction."""
        return [name for name in self.contenders if not self[name].direction_only]

    def rivals_of(self, name: str) -> list[str]:
        """The rivals, less this forecaster itself."""
        return [rival for rival in self.rivals if rival != name]

    @property
    def names(self) -> list[str]:
        """The forecasters that the tables list."""
        return list(dict.fromkeys([*self.forecasts, *self.shown]))

    @property
    def rivals(self) -> list[str]:
        """The forecasters from which each series' baseline is chosen."""
        return self.rules if self.baseline is None else [self.baseline]

    @property
    def rules(self) -> list[str]:
        """The simple rules that suit some series."""
        return [rule for rule in RULES if rule in self.forecasts or rule in self.reserves]

    @property
    def groups(self) -> pl.Series | None:
        """Each series' level, if they are the nodes of a hierarchy."""
        return None

    @cached_property
    def best(self) -> Baseline:
        return best_of(self, self.rivals)

    def play(self, model: Model, windows: Windows | None = None) -> Forecasts:
        """Forecast with another model from the same origins, or from these in other data."""
        settings = self.threads, self.predict, self.most_fits, frozen
        return play(model, windows or self.windows, self.horizon, self.readout, *settings)

    def joined_by(self, models: Mapping[str, Model]) -> Trial:
        """Return the trial with these models added, or in place of those of the same names."""
        played = {name: self.play(model) for name, model in models.items()}
        return replace(
            self, models={**self.models, **models}, forecasts={**self.forecasts, **played}
        )


def with_forecast_regressors(fitted: Any, batch: Batch, _: Windows, horizon: int) -> Distribution:
    """Forecast the regressors too, from each window's own rows."""
    return outlook(fitted, batch, horizon).distribution


def run_trial(
    models: Mapping[str, Model],
    windows: Windows,
    horizon: int,
    readout: Readout,
    kind: type[Trial] = Trial,
    **settings: Any,
) -> Trial:
    """Forecast with each model, as `line_up` names them, from every window."""
    seasons = seasons_of(list(models.values()), windows.panel)
    blank = kind.blank(windows, horizon, readout, seasons, **settings)
    trial = blank.joined_by(models)
    if SEASONAL_NAIVE in models or all(m.season_length != "auto" for m in models.values()):
        return trial
    seasonal = trial.play(SeasonalNaive(season_length="auto"))
    return replace(trial, reserves={**trial.reserves, SEASONAL_NAIVE: seasonal})


def scored(trial: Trial, asked: Sequence[tuple[str, slice]]) -> list[Scores]:
    """Score each forecaster over the steps beside its name."""
    pieces = trial.map(
        lambda own: [score(own, name, own.best.point, steps) for name, steps in asked],
        trial.threads,
    )
    return [
        {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
        for parts in zip(*pieces, strict=True)
    ]


def scores_of(trial: Trial) -> dict[str, Scores]:
    """Score each forecaster over all steps."""
    rows = scored(trial, [(name, EVERY_STEP) for name in trial.names])
    return dict(zip(trial.names, rows, strict=True))
