"""Forecast, run every check, and say whether to trust the result."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar, Unpack

import numpy as np

from steadycast.arrays import Floats
from steadycast.checks.residuals import residual_tests
from steadycast.core.batch import Batch
from steadycast.core.panel import Panel
from steadycast.core.windows import Windows, replay
from steadycast.distributed import distribute, engine_of
from steadycast.errors import NoSeriesLeft
from steadycast.forecasting.fits import Fits, empty_forecasts
from steadycast.forecasting.notes import Remarks, left_out_notes
from steadycast.forecasting.tables import TableRows, join_rows
from steadycast.io.formats.output import PathLike, check_destination, write_text
from steadycast.io.options import DataOptions
from steadycast.io.source import files_in
from steadycast.models.choice import chosen
from steadycast.models.fitted import Fitted, Run
from steadycast.models.inputs import load_for, require_use
from steadycast.models.model import Model
from steadycast.report import finding
from steadycast.report.finding import Card, Findings
from steadycast.report.judge_backtest import judge_accuracy, judge_intervals
from steadycast.report.judge_fit import find_shocks, judge_residuals, judge_shocks
from steadycast.report.judge_refits import judge_asymmetry, judge_complexity, judge_stability
from steadycast.report.recipe import Recipe, call_recipe
from steadycast.report.replays import LEVELS, MOST_ORIGINS, MOST_ROWS, Replays, latest
from steadycast.result import Result, Table
from steadycast.settings import check_column

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from steadycast.checks.asymmetry.check import Asymmetry
    from steadycast.checks.backtest.check import Backtest
    from steadycast.checks.complexity.check import Complexity
    from steadycast.checks.stability.check import Stability
    from steadycast.checks.stress.check import Stress
    from steadycast.explanation.result import Explanation

Checked = TypeVar("Checked")

# A panel is judged in groups that keep about this many past forecasts, which bounds the memory.
_FORECASTS_KEPT = 400_000
_REFITTING = {
    "accuracy": judge_accuracy,
    "intervals": judge_intervals,
    "stability": judge_stability,
    "asymmetry": judge_asymmetry,
    "complexity": judge_complexity,
}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Audit(Result):
    """The result of `audit`. `plot()` draws the forecast.

    Attributes
    ----------
    findings
        For each series and check, a `status` and a `message`.
    forecast
        The forecast with its 80% and 95% intervals.
    overview
        Each series' statuses side by side, the worst series first.
    residuals
        The tests of each series' one-step errors.
    shocks
        The shocks found in the data.
    fits, backtest, stability, stress, complexity, asymmetry, explanation
        The results behind the findings. A check is run when first asked for, unless the audit
        already has it; it is None if it can run on no series.
    """

    title = "Audit"
    findings = Table()
    forecast = Table()
    overview = Table()
    residuals = Table()
    shocks = Table()

    fits: Fits
    replays: Replays
    cards: dict[int, Card]  # by the series' index in the panel
    future: Floats  # (series, horizon, regressors)
    recipe: Recipe
    inputs: tuple[str, ...]  # the files that were read, the data first; "-" for one that is no file

    @property
    def backtest(self) -> Backtest | None:
        return _ran(self.replays.backtest)

    @property
    def stability(self) -> Stability | None:
        return _ran(self.replays.stability)

    @property
    def stress(self) -> Stress | None:
        return _ran(self.replays.stress)

    @property
    def complexity(self) -> Complexity | None:
        return _ran(self.replays.complexity)

    @property
    def asymmetry(self) -> Asymmetry | None:
        return _ran(self.replays.asymmetry)

    @property
    def explanation(self) -> Explanation:
        from steadycast.explanation.explain import explain_runs

        return explain_runs(self.panel, self.fits.map(self.run), self.failed)

    def run(self, fitted: Fitted, batch: Batch) -> Run:
        """Make the forecasts of some of the panel's series again, with their workings."""
        return fitted.run(batch, self.replays.horizon, self.future[batch.series])

    def headline(self) -> tuple[str, str]:
        """Return the verdict in a line, and the counts behind it."""
        cards = list(self.cards.values())
        if len(self.panel) > 1:
            return finding.panel_verdict(cards)
        return finding.series_verdict(cards[0], int(np.isfinite(self.panel.values).sum()))

    def describe(self) -> str:
        return "{}. {}".format(*self.headline()).strip()

    def draw(self, series: int) -> Figure:
        from steadycast.forecasting.plot import plot_forecast

        return plot_forecast(self.panel, self.table("forecast"), series)

    def to_html(self, path: PathLike | None = None) -> str:
        """Return the report as one self-contained page, and write it to `path` if one is given.

        The file is replaced only once the page is whole, and never if the audit read it.
        """
        from steadycast.report.page import render_page

        if path is not None:
            check_destination(path, self.inputs)
        page = render_page(self)
        if path is not None:
            write_text(page, path, self.inputs)
        return page

    def __repr__(self) -> str:
        if len(self.panel) > 1:
            return "\n".join(
                [f"Audit: {self.verdict}", str(self.table("overview")), *self._remarks()]
            )
        lines = [f"{c:<10}  {status:<7}  {text}" for *_, c, status, text in self.table().rows()]
        return "\n".join([f"Audit: {self.verdict}", *lines, *self._remarks()])


def _ran(result: Checked | NoSeriesLeft) -> Checked | None:
    return None if isinstance(result, NoSeriesLeft) else result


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
    The other checks are those of `stability`, `complexity` and `asymmetry`.

    Examples
    --------
    >>> import numpy as np, steadycast as sc
    >>> y = 100 + np.random.default_rng(1).normal(size=120)
    >>> y[70] += 12
    >>> result = sc.audit(y, horizon=6)
    >>> result.findings.filter(check="shocks")["status"].item(), len(result.forecast)
    ('warn', 6)
    >>> result.to_html().startswith("<!DOCTYPE html>")
    True
    """
    if engine_of(data):
        return distribute("audit", locals())
    settings = {"horizon": horizon, "future": future, "driver": driver, **options}
    recipe = call_recipe(data, model, settings)
    model = chosen(model)
    source = load_for(
        [model], data, () if driver is None else [check_column("driver", driver)], **options
    )
    files = (files_in(data) or ("-",)) + files_in(future)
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
    forecasts = empty_forecasts(model, panel, horizon, LEVELS, future)
    found: dict[str, Findings] = {check: {} for check in finding.CHECKS}

    def examine(fitted: Fitted, batch: Batch, _: slice) -> tuple[Any, ...]:
        forecasts.add(fitted, batch)
        tests, shocks = residual_tests(fitted.run(batch)), find_shocks(fitted, batch)
        found["residuals"].update(judge_residuals(tests, batch))
        found["shocks"].update(judge_shocks(shocks, batch, model.robust))
        tested = TableRows(batch.series[fitted.ok], asdict(tests.take(np.flatnonzero(fitted.ok))))
        return (batch.series, fitted), Remarks.of(fitted, batch), tested, shocks

    outcomes = replay(model, Windows.whole(panel), examine, threads, forecasts.horizon)
    pieces, remarks, tested, shocks = zip(*outcomes, strict=True)
    failed = panel.report_failures(forecasts.failures)
    kept = np.delete(np.arange(len(panel)), [*forecasts.failures, *panel.problems])

    recent = latest(panel, max(MOST_ROWS, 4 * forecasts.horizon))
    replays = Replays(model, source, recent, forecasts.horizon, driver, threads)
    size = max(_FORECASTS_KEPT // (MOST_ORIGINS * forecasts.horizon), 1)
    for series in np.split(kept, range(size, len(kept), size)):
        group = replays if len(series) == len(panel) else replays.take(series)
        for check, judge in _REFITTING.items():
            found[check].update({int(series[i]): each for i, each in judge(group).items()})
    cards: dict[int, Card] = {s: {c: found[c][s] for c in found} for s in kept.tolist()}

    return Audit(
        tables={
            "findings": finding.findings_table(panel, cards),
            "forecast": forecasts.table(),
            "overview": partial(finding.overview_table, panel, cards),
            "residuals": partial(join_rows, panel, tested),
            "shocks": partial(join_rows, panel, shocks),
        },
        notes=(*left_out_notes(list(remarks), len(panel)), *replays.notes()),
        panel=panel,
        failed=failed,
        fits=Fits(
            model=model,
            panel=panel,
            pieces=pieces,
            learned_from=panel.lengths,
            inputs=inputs,
            threads=threads,
        ),
        replays=replays,
        cards=cards,
        future=forecasts.future,
        recipe=recipe,
        inputs=inputs,
    )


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
