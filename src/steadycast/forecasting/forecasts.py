"""The forecasts of a panel, put together from its pieces."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from steadycast.arrays import Floats, Ints
from steadycast.core.panel import TIME, Panel
from steadycast.forecasting.notes import Remarks, bound_notes, total_notes
from steadycast.forecasting.predictor import Part, Predictor
from steadycast.forecasting.request import Request
from steadycast.forecasting.spans import PERIODS
from steadycast.io.future import SCENARIO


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
        request, series = predictor.request, np.concatenate([part.series for part in parts])
        # After an update, the pieces' series may interleave.
        order = np.argsort(series, kind="stable") if (np.diff(series) < 0).any() else slice(None)
        remarks, period = [part.remarks for part in parts], PERIODS.get(request.total_by)
        return cls(
            panel=panel,
            request=request,
            scenarios=list(predictor.futures),
            series=series[order],
            positions=np.concatenate([part.positions for part in parts])[order],
            values=np.concatenate([part.values for part in parts], axis=2)[:, :, order],
            failures={key: why for part in parts for key, why in part.failures.items()},
            remarks=remarks,
            notes=total_notes(remarks, period.noun, request.horizon, len(panel)) if period else [],
        )

    @property
    def named(self) -> bool:
        """Whether the table has a column of scenarios."""
        return self.scenarios != [None]

    @cached_property
    def failed(self) -> pl.DataFrame:
        """The id and `error` of each series that has no forecast."""
        return self.panel.failure_table(self.failures)

    @property
    def cautions(self) -> list[str]:
        """What was assumed in making these forecasts."""
        return bound_notes(self.remarks) + self.notes

    def table_order(self) -> tuple[Ints, Ints]:
        """Return the scenario and the row behind each row of the table."""
        order = np.argsort(np.tile(self.series, len(self.scenarios)), kind="stable")
        return np.divmod(order, len(self.series))

    def table(self) -> pl.DataFrame:
        """Return the forecasts by series, scenario and time."""
        scenario, rows = self.table_order() if self.named else (0, slice(None))
        columns: dict[str, Any] = {}
        if self.named:
            columns[SCENARIO] = pl.Series(self.scenarios).gather(scenario)
        columns[TIME] = self.positions[rows]
        for place, name in enumerate(self.request.readout.names):
            columns[name] = self.values[scenario, place, rows]
        return self.panel.table(self.series[rows], columns)
