"""The part of a forecast that is done piece by piece, on any thread or worker."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from steadycast.arrays import Floats, Ints
from steadycast.core.batch import Batch
from steadycast.core.limits import check_size
from steadycast.core.panel import Panel
from steadycast.core.readout import Readout
from steadycast.core.windows import Expecting, failures_of
from steadycast.forecasting.notes import Remarks
from steadycast.forecasting.request import Request
from steadycast.forecasting.spans import PERIODS, check_period, spans_of
from steadycast.forecasting.totals import Summed, actual_part
from steadycast.io.future import is_unknown
from steadycast.models.fitted import Fitted, Run
from steadycast.models.inputs import futures_for
from steadycast.models.model import Model
from steadycast.models.outlook import outlook
from steadycast.wording import Reason

# With the ids and times, a table of this size takes about 6 GB to make.
_MOST_FORECASTS, _USUAL_COLUMNS = 40_000_000, 5
_COST_OF_PATHS = 3  # totals and unknown regressors draw them
# A hierarchy weighs each forecast by the width of its interval at this level.
WEIGHING_LEVEL = 95
_NO_FORECAST = Reason(
    "its forecast is not a finite number", "check its last rows and its future regressors"
)


class Part(NamedTuple):
    """The forecasts of some series, as plain data."""

    series: Ints  # (rows,)
    positions: Ints  # (rows,): of the time that each is stamped with
    values: Floats  # (scenarios, columns, rows)
    failures: dict[int, str]
    remarks: Remarks
    windows: Ints  # the series again, once each
    steps: Floats | None  # for a hierarchy, (scenarios, 2, windows, horizon): means and widths


@dataclass(frozen=True)
class Predictor:
    """A request with its future regressors read. Call it with a fit and its batch."""

    request: Request
    # By scenario, with None for the only one: (series, horizon, regressors), or None to forecast.
    futures: dict[str | None, Floats | None]
    unplanned: dict[int, str]  # why series fail that lack a future value

    @classmethod
    def of(cls, model: Model, panel: Panel, request: Request) -> Predictor:
        """Check the request against the data, before any work is done."""
        check_period(panel, request.total_by)
        cost = max(len(request.readout.names) / _USUAL_COLUMNS, 1)
        if request.total_by or is_unknown(request.future):
            cost = max(cost, _COST_OF_PATHS)
        check_forecast_size(panel, request.horizon, cost)
        unplanned: dict[int, str] = {}
        futures = futures_for(model, panel, request.future, request.horizon, unplanned)
        check_forecast_size(panel, request.horizon * len(futures), cost)
        return cls(replace(request, future=None), futures, unplanned)

    @property
    def readout(self) -> Readout:
        """The columns of a part: those asked for, and any that a hierarchy needs."""
        asked = self.request.readout
        if self.request.hierarchy is None:
            return asked
        return asked._replace(levels=tuple(sorted({*asked.levels, WEIGHING_LEVEL})))

    def expecting(self, model: Model) -> Model | Expecting:
        """Tell the model which forecast comes first, if its regressors are known."""
        future = next(iter(self.futures.values()))
        return model if future is None else Expecting(model, partial(_own_rows, future))

    def __call__(self, fitted: Fitted, batch: Batch, _: slice | None = None) -> Part:
        request, horizon, total_by = self.request, self.request.horizon, self.request.total_by
        spans = spans_of(batch.calendar, batch.series, batch.stops, horizon, total_by)
        failures: dict[int, str] = {}
        values, steps, gaps, reached = [], [], 0, spans.stops.max(axis=1)
        if period := PERIODS.get(total_by):
            cause = f"a horizon of {horizon} does not finish its {period.noun}"
            short = batch.series[reached == 0].tolist()
            failures = dict.fromkeys(short, Reason(cause, "use a longer one"))
        for future in self.futures.values():
            given = None if future is None else future[batch.series]
            _future, run, forecast = outlook(fitted, batch, horizon, given)
            if request.hierarchy is not None:
                low, high = forecast.interval(WEIGHING_LEVEL)
                steps.append([forecast.mean, high - low])
            if total_by:
                known, gaps = actual_part(run, spans, forecast.mean[:, 0])
                forecast = replace(forecast, marginals=Summed(forecast, spans, known))
            values.append([*self.readout.columns(forecast).values()])
            failures |= forecast_failures(run, values[-1][0])
        failures |= {s: self.unplanned[s] for s in self.unplanned.keys() & batch.series.tolist()}

        columns = np.array(values)
        kept = spans.real & ~np.isin(batch.series, list(failures))[:, None]
        stamped = spans.stops - 1 if total_by == "cumulative" else spans.starts
        remarks = Remarks.of(fitted, batch, None if total_by else columns)
        unfinished = int(((reached > 0) & (reached < horizon)).sum())
        return Part(
            series=batch.series.repeat(kept.sum(axis=1)),
            positions=(batch.stops[:, None] + stamped)[kept],
            values=columns.reshape(*columns.shape[:2], -1).compress(kept.ravel(), axis=2),
            failures=failures,
            remarks=remarks._replace(unfinished=unfinished, gaps=gaps),
            windows=batch.series,
            steps=np.array(steps) if steps else None,
        )


def _own_rows(future: Floats, batch: Batch) -> Floats:
    return future[batch.series]


def forecast_failures(run: Run, point: Floats) -> dict[int, str]:
    """Return the reason for each series that has no fit, or no finite forecast."""
    finite = np.isfinite(point).all(axis=1)
    broken = dict.fromkeys(run.batch.series[~finite].tolist(), _NO_FORECAST)
    return broken | failures_of(run.fitted, run.batch)


def check_forecast_size(panel: Panel, horizon: int, cost: float = 1) -> None:
    """Refuse too many forecasts, if each takes `cost` times the usual memory or time."""
    limit = int(_MOST_FORECASTS / cost)
    check_size(len(panel) * horizon, limit, "forecasts (series times horizon)")
