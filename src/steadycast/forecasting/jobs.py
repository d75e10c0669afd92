"""`fit` and `forecast`."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, Unpack

import polars as pl

from steadycast.core.panel import TIME
from steadycast.core.readout import LEVELS
from steadycast.core.windows import Windows, replay
from steadycast.distributed import Columns, distribute, engine_of
from steadycast.forecasting.fits import Fits
from steadycast.forecasting.forecasts import Forecasts
from steadycast.forecasting.notes import left_out_notes, warn_of
from steadycast.forecasting.predict import predict
from steadycast.forecasting.request import Request
from steadycast.forecasting.tables import SUMMARY_COLUMNS
from steadycast.forecasting.update import fit_pieces
from steadycast.io.future import SCENARIO, split_scenarios
from steadycast.io.options import DataOptions, as_names
from steadycast.io.source import files_in
from steadycast.models.choice import chosen
from steadycast.models.inputs import load_for, require_use
from steadycast.models.model import Model

_ASKED = ("horizon", "level", "future", "quantiles", "point", "total_by", "hierarchy")


def fit(
    data: Any,
    model: Model | str | None = None,
    *,
    threads: int | None = None,
    **options: Unpack[DataOptions],
) -> Fits:
    """Fit a model to every series.

    Parameters
    ----------
    data : path, long frame (pandas, Polars, PyArrow), pandas Series or 1-D array
    model : model or name, optional
        Such as `sc.AutoARIMA()` or "auto-arima". `Blend()` by default.
    threads : int, optional
        By default every core. The result does not depend on it.
    **options
        `time`, `target`, `id`, `regressors`, `freq` and the others of `steadycast.read`.

    Returns
    -------
    Fits
        Series that fail are listed in its `failures`, and counted in one warning.

    Examples
    --------
    >>> import steadycast as sc
    >>> sc.fit([1.0, 2.0, 3.0, 5.0], sc.Drift()).coefficients["term"].to_list()
    ['drift']
    """
    if engine_of(data):
        return distribute(fit, locals(), SUMMARY_COLUMNS)
    model = chosen(model)
    panel = load_for([model], data, **options)
    require_use(model, panel)
    fits = Fits(
        model=model,
        panel=panel,
        pieces=fit_pieces(model, Windows.whole(panel), threads),
        learned_from=panel.lengths,
        inputs=files_in(data),
        threads=threads,
    )
    if fits.reasons or panel.problems:
        panel.report_failures(fits.reasons)
    warn_of(fits.left_out())
    return fits


def forecast(
    data: Any,
    horizon: int,
    model: Model | str | None = None,
    level: Any = LEVELS,
    future: Any = None,
    quantiles: Any = None,
    point: Literal["mean", "median"] | None = None,
    total_by: str | None = None,
    hierarchy: Any = None,
    *,
    threads: int | None = None,
    **options: Unpack[DataOptions],
) -> Any:
    """Fit a model to every series and forecast it.

    Parameters
    ----------
    data, model, threads, **options
        As for `fit`.
    horizon : int
        Periods ahead.
    level : number, numbers or None
        The intervals' levels in percent.
    future : path, frame, "forecast", or a dict of those, optional
        The regressors' values over the horizon, matched by id, date and name. "forecast" forecasts
        them too, and widens the intervals by their doubt. A dict, or a table with a `scenario`
        column, gives a forecast for each scenario from one fit.
    quantiles : number or numbers, optional
        Shares between 0 and 1. Each adds a column such as `q_0.95`.
    point : "mean" or "median", optional
        What `forecast` is. By default the mean for `Blend` and `Intermittent`, else the median.
    total_by : "horizon", "cumulative", "W", "M", "Q" or "Y", optional
        Make each row a sum, with the intervals of that sum. A calendar period includes the actual
        values that it already has, and is left out if the horizon does not finish it.
    hierarchy : lists of id columns, optional
        Add the sums of each grouping and the grand total, with means that add up. An id column
        that a row sums over is null.

    Returns
    -------
    frame
        Id, any `scenario`, time, `forecast`, and `lo_` and `hi_` for each level; of the same type
        as `data`, or Polars. Series that fail are left out and named in one warning; `fit` lists
        them all.

    Examples
    --------
    >>> import steadycast as sc
    >>> sc.forecast([10.0, 12.0, 14.0, 16.0, 18.0], horizon=2)["forecast"].round(6).to_list()
    [20.0, 22.0]
    """
    if engine_of(data):
        return distribute(run_forecast, locals(), _columns(locals()))
    request = Request.of(horizon, level, future, quantiles, point, total_by, hierarchy)
    model = chosen(model)
    panel = load_for([model], data, **options)
    forecasts = predict(model, panel, request, threads)
    if forecasts.failures or panel.problems:
        panel.report_failures(forecasts.failures)
    warn_of(left_out_notes(forecasts.remarks, len(panel)) + forecasts.cautions)
    return forecasts.panel.export(forecasts.table())


def run_forecast(
    data: Any, model: Any, threads: int | None, fit_all: Callable[..., Any] = replay, **others: Any
) -> Forecasts:
    """Do the work of `forecast` for a cluster, which needs the failures too."""
    request, model = Request.of(**{name: others.pop(name) for name in _ASKED}), chosen(model)
    panel = load_for([model], data, **others)
    forecasts = predict(model, panel, request, threads, fit_all=fit_all)
    panel.report_failures(forecasts.failures)
    warn_of(left_out_notes(forecasts.remarks, len(panel)) + forecasts.cautions)
    return forecasts


def _columns(arguments: Mapping[str, Any]) -> Columns:
    """Return the columns of `forecast` after the ids, told without reading the data."""
    request = Request.of(**{name: arguments[name] for name in _ASKED})
    future, options = request.future, arguments["options"]
    own = [name for role in ("id", "time", "regressors") for name in as_names(options.get(role))]
    own += chosen(arguments["model"]).columns
    if engine_of(future):
        future = pl.DataFrame({str(name): ["none"] for name in future.columns})
    columns: dict[str, Any] = {}
    if None not in split_scenarios(future, own, options):
        columns[SCENARIO] = str
    return columns | {TIME: object} | dict.fromkeys(request.readout.names, float)
