"""Explain forecasts: trend, season, transitory part and each regressor."""

from collections.abc import Sequence
from typing import Any, Unpack

import polars as pl

from steadycast.core.batch import Batch
from steadycast.core.forecaster import Can
from steadycast.core.limits import check_horizon
from steadycast.core.panel import TIME, Panel
from steadycast.core.windows import Windows, replay
from steadycast.distributed import distribute, engine_of
from steadycast.errors import InputError
from steadycast.explanation.background import load_background
from steadycast.explanation.regressors import Comparison
from steadycast.explanation.result import Explanation, gather
from steadycast.explanation.roots import Thresholds
from steadycast.explanation.split import Splitter
from steadycast.explanation.tables import COLUMNS, Piece
from steadycast.forecasting.notes import Remarks, left_out_notes
from steadycast.forecasting.predictor import check_forecast_size, forecast_failures
from steadycast.io.options import DataOptions
from steadycast.models.choice import chosen
from steadycast.models.fitted import Fitted
from steadycast.models.inputs import future_for, load_for, require_use
from steadycast.models.outlook import outlook
from steadycast.models.run import Run
from steadycast.settings import check_choice, check_count

_TOP_K = 10


def explain(
    data: Any,
    horizon: int,
    model: Any = None,
    future: Any = None,
    background: Any = None,
    correlated: bool = False,
    top_k: int = _TOP_K,
    trend_mod: float = Thresholds.trend_mod,
    trend_width: float = Thresholds.trend_width,
    seasonal_width: float = Thresholds.seasonal_width,
    *,
    threads: int | None = None,
    **options: Unpack[DataOptions],
) -> Explanation:
    """Split each forecast, and the history, into parts that come from the fitted model.

    Parameters
    ----------
    data, horizon, model, future, threads, **options
        As for `forecast`. With `future="forecast"`, contributions are those of the regressors'
        own forecasts.
    background : path, frame or array, optional
        Rows of the regressors' values, whose mean is the point of comparison. A table with the id
        columns gives each series its own. By default, each series' history.
    correlated : bool
        Share credit among correlated regressors, even with one whose coefficient is zero.
    top_k : int
        The most regressors listed for a date; the rest are summed as "other".
    trend_mod : float
        The least modulus of an inverse AR root that can count as trend or season.
    trend_width, seasonal_width : float
        How far, in radians, such a root's angle may lie from zero or from a seasonal frequency.

    Returns
    -------
    Explanation
        With the tables `components`, `contributions`, `members` and `history`, among others.

    Notes
    -----
    ARIMA models are split by their roots, as in SEATS: the history is the canonical decomposition
    of Hillmer and Tiao (1982). Contributions are the linear SHAP values of Lundberg and Lee (2017).

    Examples
    --------
    >>> import steadycast as sc
    >>> model = sc.SeasonalNaive(season_length=2)
    >>> parts = sc.explain([9.0, 11.0, 8.0, 12.0], horizon=2, model=model).components
    >>> parts.select("forecast", "trend", "seasonal", "transitory").rows()
    [(8.0, 10.0, -2.0, None), (12.0, 10.0, 2.0, None)]
    """
    if engine_of(data):
        return distribute(explain, locals(), {TIME: object, **dict.fromkeys(COLUMNS, float)})
    model, horizon = chosen(model), check_horizon(horizon)
    if Can.VALUES not in model.can:
        raise InputError(
            f"{model.name} only calls up or down, so it has no forecast to split; leave the model "
            "out, or choose one that forecasts values."
        )
    thresholds = Thresholds(trend_mod, trend_width, seasonal_width)
    check_choice("correlated", correlated, (False, True))
    check_count("top_k", top_k, 1)
    panel = load_for([model], data, **options)
    require_use(model, panel)
    check_forecast_size(panel, horizon)
    ahead = future_for(model, panel, future, horizon)
    rows = None if background is None else load_background(panel, background)
    splitter = Splitter(thresholds, Comparison(rows, bool(correlated)))
    failures: dict[int, str] = {}

    def split(fitted: Fitted, batch: Batch, _: slice) -> tuple[Piece, Remarks]:
        given = None if ahead is None else ahead[batch.series]
        _future, run, forecast = outlook(fitted, batch, horizon, given)
        point = forecast.point()
        failures.update(forecast_failures(run, point))
        return Piece.of(panel, run, point, splitter), Remarks.of(fitted, batch)

    pieces, remarks = zip(
        *replay(model, Windows.whole(panel), split, threads, horizon), strict=True
    )
    failed = panel.report_failures(failures)
    notes = [*model.notes, *left_out_notes(remarks, len(panel))]
    return gather(panel, pieces, failed, top_k, threads, notes)


def explain_runs(panel: Panel, runs: Sequence[Run], failed: pl.DataFrame) -> Explanation:
    """Explain forecasts that are made already, from whole series of `panel`, with the defaults."""
    splitter = Splitter(Thresholds(), Comparison())
    pieces = [Piece.of(panel, run, run.point, splitter) for run in runs]
    return gather(panel, pieces, failed, _TOP_K, threads=1)
