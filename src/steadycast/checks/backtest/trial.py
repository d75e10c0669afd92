"""A record of past forecasts, with the models that made it and can be replayed again."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace

from steadycast.core.readout import Readout
from steadycast.core.windows import Windows
from steadycast.evaluation.record import Forecasts, Record
from steadycast.evaluation.recording import play, record_of
from steadycast.models.inputs import seasons_of
from steadycast.models.model import Model


@dataclass(frozen=True, kw_only=True, eq=False)
class Trial(Record):
    """`models` lacks any forecaster whose forecasts were handed in."""

    models: Mapping[str, Model]
    refit: bool
    threads: int | None

    def play(self, model: Model) -> Forecasts:
        """Forecast with another model from the same origins."""
        return play(model, self.windows, self.horizon, self.readout, self.threads, self.refit)

    def joined_by(self, models: Mapping[str, Model]) -> Trial:
        """Return the trial with these models added, or in place of those of the same names."""
        played = {name: self.play(model) for name, model in models.items()}
        return replace(
            self, models={**self.models, **models}, forecasts={**self.forecasts, **played}
        )


def run_trial(
    models: Mapping[str, Model],
    windows: Windows,
    horizon: int,
    readout: Readout,
    refit: bool = True,
    threads: int | None = None,
) -> Trial:
    """Forecast with each model, as `line_up` names them, from every window."""
    seasons = seasons_of(list(models.values()), windows.panel)
    record = record_of({}, windows, horizon, readout, seasons, threads)
    facts = {field.name: getattr(record, field.name) for field in fields(record)}
    return Trial(**facts, models={}, refit=refit, threads=threads).joined_by(models)
