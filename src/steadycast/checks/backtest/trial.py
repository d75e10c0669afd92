"""A record of past forecasts, with the models that made it and can be replayed again."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import polars as pl

from steadycast.arrays import Ints
from steadycast.checks.members import frozen
from steadycast.core.batch import Batch
from steadycast.core.distribution import Distribution
from steadycast.core.readout import Readout
from steadycast.core.windows import Windows
from steadycast.evaluation.comparison import Baseline, best_of
from steadycast.evaluation.record import Forecasts, Record
from steadycast.evaluation.recording import Predict, play, record_of, with_realised
from steadycast.evaluation.rules import RULES, SEASONAL_NAIVE, simple_rules
from steadycast.models.families.seasonal_naive import SeasonalNaive
from steadycast.models.inputs import seasons_of
from steadycast.models.model import Model
from steadycast.models.outlook import outlook


@dataclass(frozen=True, kw_only=True, eq=False)
class Trial(Record):
    """`models` lacks any forecaster whose forecasts were handed in."""

    models: Mapping[str, Model]
    refit: bool = True
    most_fits: int | None = None  # for each series, if not one at every origin
    threads: int | None = None
    predict: Predict = with_realised
    baseline: str | None = None  # the forecaster to beat; by default each series' best simple rule
    shown: tuple[str, ...] = ()  # the reserves that get rows in the tables

    @classmethod
    def blank(
        cls, windows: Windows, horizon: int, readout: Readout, seasons: Ints, **settings: Any
    ) -> Self:
        """Start a trial that has only the simple rules, in reserve."""
        record = record_of({}, windows, horizon, readout, seasons)
        facts = {field.name: getattr(record, field.name) for field in fields(record)}
        rules = simple_rules(windows, horizon, seasons)
        facts["reserves"] = {name: Forecasts.of_points(rules[name], readout) for name in rules}
        return cls(**facts, models={}, **settings)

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

    @cached_property
    def best_rule(self) -> Baseline:
        return self.best if self.baseline is None else best_of(self, self.rules)

    def play(self, model: Model, windows: Windows | None = None) -> Forecasts:
        """Forecast with another model from the same origins, or from these in other data."""
        windows = windows or self.windows
        settings = self.threads, self.refit, self.predict, self.most_fits, frozen
        return play(model, windows, self.horizon, self.readout, *settings)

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
    refit: bool = True,
    threads: int | None = None,
    kind: type[Trial] = Trial,
    **settings: Any,
) -> Trial:
    """Forecast with each model, as `line_up` names them, from every window."""
    seasons = seasons_of(list(models.values()), windows.panel)
    blank = kind.blank(windows, horizon, readout, seasons, refit=refit, threads=threads, **settings)
    trial = blank.joined_by(models)
    if SEASONAL_NAIVE in models or all(m.season_length != "auto" for m in models.values()):
        return trial
    seasonal = trial.play(SeasonalNaive(season_length="auto"))
    return replace(trial, reserves={**trial.reserves, SEASONAL_NAIVE: seasonal})
