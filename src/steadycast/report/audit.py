"""Forecast, run every check, and say whether to trust the result."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np

from steadycast.checks.backtest.trial import with_forecast_regressors
from steadycast.checks.case import LEVELS, Case
from steadycast.checks.latest.overdue import overdue
from steadycast.core.batch import Batch
from steadycast.core.panel import Panel
from steadycast.core.windows import Windows, replay
from steadycast.distributed import distribute, engine_of
from steadycast.errors import InputError
from steadycast.evaluation.recording import with_realised
from steadycast.forecasting.fits import Fits
from steadycast.forecasting.forecasts import Forecasts
from steadycast.forecasting.notes import left_out_notes
from steadycast.forecasting.predictor import Predictor
from steadycast.forecasting.request import Request
from steadycast.forecasting.tables import join_rows
from steadycast.io.future import is_unknown
from steadycast.io.options import DataOptions
from steadycast.io.source import files_in
from steadycast.models.choice import chosen
from steadycast.models.fitted import Fitted
from steadycast.models.inputs import load_for, require_use
from steadycast.models.model import Model
from steadycast.report import verdict
from steadycast.report.audited import audit_series
from steadycast.report.recipe import Recipe, call_recipe
from steadycast.report.result import Audit
from steadycast.settings import check_column
from steadycast.wording import count


def audit(
    data: Any,
    horizon: int,
    model: Model | None = None,
    future: Any = None,
    driver: str | None = None,
    *,
    threads: int | None = None,
    **options: Unpack[DataOptions],
) -> Audit:
    """Forecast every series, and check whether the forecast deserves trust.

    Parameters
    ----------
    data, horizon, model, future, threads, **options
        As for `forecast`.
    driver
        A column whose rises and falls are tested for unequal effects. The model uses it only if it
        is also named among the `regressors`.

    Notes
    -----
    Accuracy is tested as by Diebold and Mariano (1995), and residuals as by Ljung and Box (1978).
    The other checks are those of `stability`, `complexity` and `asymmetry`. A `fix` is offered only
    if it lowered the error of past forecasts.

    Examples
    --------
    >>> import numpy as np, steadycast as sc
    >>> y = 100 + np.random.default_rng(1).normal(size=120)
    >>> y[-1] += 8
    >>> result = sc.audit(y, horizon=6)
    >>> result.findings.filter(check="latest")["status"].item(), len(result.forecast)
    ('warn', 6)
    >>> result.to_html().startswith("<!DOCTYPE html>")
    True
    """
    if engine_of(data):
        return distribute(audit, locals(), verdict.FINDING_COLUMNS)
    settings = {"horizon": horizon, "future": future, "driver": driver, **options}
    recipe = call_recipe(data, model, settings)
    model = chosen(model)
    source = load_for(
        [model], data, () if driver is None else [check_column("driver", driver)], **options
    )
    files = files_in(data) or ("-",)
    if not is_unknown(future):
        files += files_in(future)
    return audit_panel(model, source, horizon, future, driver, threads, recipe, files)


def audit_panel(
    model: Model,
    source: Panel,
    horizon: int,
    future: Any,
    driver: str | None,
    threads: int | None,
    recipe: Recipe,
    inputs: tuple[str, ...],
) -> Audit:
    """Audit a panel that was loaded for the model, with the driver as an auxiliary column."""
    panel = _as_model_reads(source, model)
    require_use(model, panel)
    predictor = Predictor.of(model, panel, Request.of(horizon, LEVELS, future))
    if None not in predictor.futures:
        raise InputError("An audit judges one forecast; give the future of one scenario.")
    horizon, ahead = predictor.request.horizon, predictor.futures[None]

    def forecast(fitted: Fitted, batch: Batch, _: slice) -> tuple[Any, ...]:
        return (batch.series, fitted), predictor(fitted, batch)

    outcomes = replay(model, Windows.whole(panel), forecast, threads, horizon)
    pieces, parts = zip(*outcomes, strict=True)
    forecasts = Forecasts.of(panel, predictor, parts)
    failed = panel.report_failures(forecasts.failures)
    kept, columns = forecasts.series[::horizon], forecasts.values[0].T
    values = np.full((len(panel), horizon, columns.shape[1]), np.nan)
    values[kept] = columns.reshape(len(kept), horizon, -1)
    case = Case(
        fits=Fits(
            model=model,
            panel=panel,
            pieces=pieces,
            learned_from=panel.lengths,
            inputs=inputs,
            threads=threads,
        ),
        source=source,
        horizon=horizon,
        point=values[:, :, 0],
        driver=driver,
        predict=with_forecast_regressors if ahead is None else with_realised,
        overdue=overdue(panel),
    )
    audited = audit_series(case, kept, values)
    return Audit(
        tables={
            "findings": verdict.findings_table(panel, audited.cards),
            "forecast": forecasts.table(),
            "overview": partial(verdict.overview_table, panel, audited.cards, audited.order),
            "residuals": partial(join_rows, panel, audited.residuals),
            "shocks": partial(join_rows, panel, audited.shocks),
        },
        notes=(*left_out_notes(forecasts.remarks, len(panel)), *model.notes, *_unseen_notes(case)),
        panel=panel,
        failed=failed,
        audited=audited,
        future=ahead,
        recipe=recipe,
        inputs=inputs,
    )


def _unseen_notes(case: Case) -> list[str]:
    """Say what of the data the model or the replays did not see."""
    notes = []
    if len(case.panel.regressor_names) < len(case.source.regressor_names):
        notes.append(f"{case.driver} is only the driver; the model does not use it.")
    if (cut := case.unseen > 0).any():
        which = f" of {count(int(cut.sum()), 'long series')}" if len(case) > 1 else ""
        notes.append(
            "To bound the time, accuracy, intervals, stability and complexity were checked on the "
            f"latest {(case.ends - case.unseen)[cut].max():,} rows{which}."
        )
    return notes


def _as_model_reads(panel: Panel, model: Model) -> Panel:
    """Drop a column that is there only as the driver, so that it cannot touch the forecast."""
    read = {name.strip().casefold() for name in model.columns}
    idle = [name for name in panel.auxiliary if name.strip().casefold() not in read]
    if not idle:
        return panel
    return replace(
        panel,
        regressors=np.ascontiguousarray(panel.regressors[:, ~np.isin(panel.regressor_names, idle)]),
        regressor_names=tuple(name for name in panel.regressor_names if name not in idle),
        auxiliary=tuple(name for name in panel.auxiliary if name not in idle),
    )
