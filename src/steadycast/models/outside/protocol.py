"""A class that has only the `Forecaster` protocol, as a model."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from steadycast.core.batch import Batch
from steadycast.core.forecaster import Can, Forecaster
from steadycast.errors import InputError
from steadycast.models.outside.exchange import ENDS, BadReply, Question, around_the_point
from steadycast.models.outside.model import Outside


@dataclass(frozen=True)
class Wrapped(Outside):
    """A `Forecaster`, which learns and forecasts many windows in each call."""

    forecaster: Forecaster

    def __post_init__(self) -> None:
        super().__post_init__()
        if Can.VALUES not in self.forecaster.can:
            raise InputError(f"{self.name} forecasts no values; add Can.VALUES to its `can`.")

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.forecaster.name

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.forecaster.columns, *super().columns]))

    @property
    def notes(self) -> tuple[str, ...]:
        return (*self.forecaster.notes, *super().notes)

    def reads(self, batch: Batch) -> tuple[str, ...]:
        return batch.names

    def groups(self, questions: Sequence[Question]) -> list[list[int]]:
        by_horizon = defaultdict(list)
        for place, question in enumerate(questions):
            by_horizon[question.horizon].append(place)
        return list(by_horizon.values())

    def predict(self, questions: Sequence[Question]) -> list[Any]:
        first = questions[0]
        windows = first.batch.take(np.array([each.window for each in questions]))
        batch = replace(
            windows.head(np.array([len(each.y) for each in questions])),
            x=np.concatenate([each.x[: len(each.y)] for each in questions]),
            names=first.names,
            auxiliary=first.auxiliary,
            seasons=windows.calendar.seasons[windows.series],
        )
        future = np.array([each.x[len(each.y) :] for each in questions]) if first.names else None
        learned = self.forecaster.learn(batch)
        forecast = learned.forecast(batch, first.horizon, future)
        replies: list[Any] = list(forecast.point())
        if Can.INTERVALS in self.forecaster.can:
            replies = list(map(around_the_point, replies, forecast.quantiles(ENDS).mT))
        return [
            BadReply(f"has no fit: {failure}") if failure else reply
            for failure, reply in zip(learned.failure, replies, strict=True)
        ]
