"""Forecast, run every check, and say whether to trust the result."""

from __future__ import annotations

import warnings
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np

from steadycast.checks.case import Case
from steadycast.checks.latest.overdue import overdue
from steadycast.core.panel import Panel
from steadycast.core.readout import LEVELS
from steadycast.distributed import distribute, engine_of
from steadycast.errors import InputError, LeftOutWarning, SeriesWarning
from steadycast.evaluation.stacking import stacked
from steadycast.forecasting.fits import Fits
from steadycast.forecasting.forecasts import Forecasts
from steadycast.forecasting.jobs import fit
from steadycast.forecasting.movement import Plan
from steadycast.forecasting.notes import left_out_notes
from steadycast.forecasting.predictor import Predictor
from steadycast.forecasting.request import Request
from steadycast.forecasting.storage.file import is_saved_model, load
from steadycast.io.columns.roles import EVERY_COLUMN
from steadycast.io.future import is_unknown
from steadycast.io.options import DataOptions, as_names
from steadycast.io.source import files_in, is_path
from steadycast.io.table import name_key
from steadycast.models.choice import chosen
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
    data
        As for `forecast`; or fits, or the path of a saved model, which fix the model and its data.
    horizon, model, future, threads, **options
        As for `forecast`.
    driver
        A column whose rises and falls are tested for unequal effects. The model uses it only if it
        is also named among the `regressors`.

    Notes
    -----
    Accuracy is tested as by Diebold and Mariano (1995), and residuals as by Ljung and Box (1978).
    A `fix` is offered only if it lowered the error of past forecasts.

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
    files = files_in(data) or ("-",)
    if not is_unknown(future):
        files += files_in(future)
    also = () if driver is None else [check_column("driver", driver)]
    if is_path(data) and is_saved_model(data):
        data = load(data)
    if isinstance(data, Fits):
        files += data.inputs
    else:
        model = chosen(model)
        data = load_for([model], data, also, **options)
    return audit_loaded(data, horizon, model, future, driver, threads, options, recipe, files)


def audit_loaded(
    data: Panel | Fits,
    horizon: int,
    model: Model | None,
    future: Any,
    driver: str | None,
    threads: int | None,
    options: DataOptions,
    recipe: Recipe,
    inputs: tuple[str, ...],
) -> Audit:
    """Audit fits, or a panel that was loaded for the model with the driver as a further column."""
    if isinstance(data, Fits):
        _check_fixed(data, model, driver, options)
        model, source, panel = data.model, data.panel, data.panel
    else:
        model = chosen(model)
        source, panel = data, _as_model_reads(data, model)
    require_use(model, panel)
    predictor = Predictor.of(model, panel, Request.of(horizon, LEVELS, future))
    if None not in predictor.futures:
        raise InputError("An audit judges one forecast; give the future of one scenario.")
    if isinstance(data, Fits):
        fits = replace(data, threads=threads or data.threads)
    else:
        with warnings.catch_warnings():  # The audit tells of both, in its own way.
            warnings.simplefilter("ignore", SeriesWarning)
            warnings.simplefilter("ignore", LeftOutWarning)
            fits = replace(fit(panel, model, threads=threads), inputs=inputs)
        panel = fits.panel
    forecasts = Forecasts.of(panel, predictor, fits.map(predictor))
    failed, horizon = panel.report_failures(forecasts.failures), predictor.request.horizon
    kept, columns = forecasts.series[::horizon], forecasts.values[0].T
    values = np.full((len(panel), horizon, columns.shape[1]), np.nan)
    values[kept] = columns.reshape(len(kept), horizon, -1)
    ahead = predictor.futures[None]
    case = Case(
        fits=fits,
        source=source,
        horizon=horizon,
        point=values[:, :, 0],
        doubt=Plan.of(fits, horizon, ahead).error,
        driver=driver,
        future=ahead,
        overdue=overdue(panel),
    )
    audited = audit_series(case, values, forecasts.failures | panel.problems)
    cards = {series: audited.cards[series] for series in kept.tolist()}
    targets = as_names(options.get("target"))
    return Audit(
        tables={
            "findings": verdict.findings_table(panel, cards),
            "forecast": forecasts.table(),
            "overview": partial(
                verdict.overview_table, panel, audited.cards, audited.order, audited.stakes
            ),
            "residuals": partial(stacked, panel, audited.residuals),
            "shocks": partial(stacked, panel, audited.shocks),
        },
        notes=(*left_out_notes(forecasts.remarks, len(panel)), *model.notes, *_unseen_notes(case)),
        panel=panel,
        failed=failed,
        audited=audited,
        forecasts=forecasts,
        several_targets=len(targets) > 1 or EVERY_COLUMN in targets,
        recipe=recipe,
        inputs=inputs,
    )


def _check_fixed(fits: Fits, model: Model | None, driver: str | None, options: DataOptions) -> None:
    if model is not None or any(value is not None for value in options.values()):
        raise InputError("Fits fix the model and its data; leave those options out, or fit again.")
    held = map(name_key, fits.panel.regressor_names)
    if driver is not None and name_key(driver) not in held:
        raise InputError(f"The fits do not hold the driver {driver!r}; audit the data instead.")


def _unseen_notes(case: Case) -> list[str]:
    """Say what of the data the model or the replays did not see."""
    notes = []
    if len(case.panel.regressor_names) < len(case.source.regressor_names):
        notes.append(f"{case.driver} is only the driver; the model does not use it.")
    if (cut := case.unseen > 0).any():
        which = f" of {count(int(cut.sum()), 'long series')}" if len(case) > 1 else ""
        notes.append(
            "To bound the time, accuracy, intervals, stability and complexity were checked on the "
            f"latest {case.recent_ends[cut].max():,} rows{which}."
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
