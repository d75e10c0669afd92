"""The forecasts of a panel, put together from its pieces."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from steadycast.arrays import Floats, Ints
from steadycast.core.panel import TIME, Panel
from steadycast.errors import LeftOutWarning
from steadycast.forecasting.notes import Remarks, bound_notes
from steadycast.forecasting.predictor import Part, Predictor
from steadycast.forecasting.request import Request
from steadycast.forecasting.spans import PERIODS
from steadycast.io.future import SCENARIO
from steadycast.wording import count


@dataclass(frozen=True, kw_only=True)
class Forecasts:
    """The rows of the forecast table, in order, for the series that did not fail."""

    panel: Panel
    request: Request
    scenarios: list[str | None]
    series: Ints
    positions: Ints
    values: Floats  # (scenarios, columns, rows)
    failures: dict[int, str]
    remarks: list[Remarks]
    notes: list[str]  # what was left out or assumed, beyond the remarks

    @classmethod
    def of(cls, panel: Panel, predictor: Predictor, parts: Sequence[Part]) -> Forecasts:
        """Join what the predictor made of each piece."""
        series = np.concatenate([part.series for part in parts])
        # After an update, the pieces' series may interleave.
        order = np.argsort(series, kind="stable") if (np.diff(series) < 0).any() else slice(None)
        counts = sum((part.counts for part in parts), Counter[str]())
        return cls(
            panel=panel,
            request=predictor.request,
            scenarios=list(predictor.futures),
            series=series[order],
            positions=np.concatenate([part.positions for part in parts])[order],
            values=np.concatenate([part.values for part in parts], axis=2)[:, :, order],
            failures={key: why for part in parts for key, why in part.failures.items()},
            remarks=[part.remarks for part in parts],
            notes=_total_notes(predictor.request, counts, len(panel)),
        )

    @property
    def named(self) -> bool:
        """Whether the table has a column of scenarios."""
        return self.scenarios != [None]

    @cached_property
    def failed(self) -> pl.DataFrame:
        """The id and `error` of each series that has no forecast."""
        return self.panel.failure_table(self.failures)

    def warn_of_notes(self, *others: str) -> None:
        """Tell the caller of a job, once, what was left out or assumed."""
        if notes := [*others, *bound_notes(self.remarks), *self.notes]:
            warnings.warn(" ".join(notes), LeftOutWarning, stacklevel=3)

    def table(self) -> pl.DataFrame:
        """Return the forecasts by series, scenario and time."""
        series, names = self.series, self.request.readout.names
        columns: dict[str, Any] = {TIME: self.positions}
        if not self.named:
            return self.panel.table(series, columns | dict(zip(names, self.values[0], strict=True)))
        order = np.argsort(np.tile(series, len(self.scenarios)), kind="stable")
        scenario, rows = np.divmod(order, len(series))
        columns = {SCENARIO: pl.Series(self.scenarios).gather(scenario), TIME: self.positions[rows]}
        columns |= {name: self.values[scenario, i, rows] for i, name in enumerate(names)}
        return self.panel.table(series[rows], columns)


def _total_notes(request: Request, counts: Counter[str], n_series: int) -> list[str]:
    if request.total_by not in PERIODS:
        return []
    noun, notes = PERIODS[request.total_by].noun, []
    if unfinished := counts["unfinished"]:
        some = f" of {count(unfinished, 'series')}" if n_series > 1 else ""
        notes.append(
            f"Left out the last {noun}{some}, which a horizon of {request.horizon} does not finish."
        )
    if gaps := counts["gaps"]:
        notes.append(
            f"The first {noun}'s totals count {count(gaps, 'missing value')} at what the model "
            "predicted, with no allowance in the intervals."
        )
    return notes
