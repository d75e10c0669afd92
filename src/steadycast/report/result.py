"""What `audit` returns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

import polars as pl

from steadycast.checks.asymmetry import judge as asymmetry_judge
from steadycast.checks.case import Case
from steadycast.errors import NoSeriesLeft
from steadycast.forecasting.fits import Fits
from steadycast.forecasting.forecasts import Forecasts
from steadycast.io.formats.output import PathLike, write_text
from steadycast.io.table import texts
from steadycast.report import results, verdict
from steadycast.report.audited import Audited
from steadycast.report.recipe import Recipe
from steadycast.result import Result, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from steadycast.checks.asymmetry.check import Asymmetry
    from steadycast.checks.backtest.check import Backtest
    from steadycast.checks.complexity.check import Complexity
    from steadycast.checks.stability.check import Stability
    from steadycast.checks.stress.check import Stress
    from steadycast.explanation.result import Explanation
    from steadycast.io.formats.workbook import Sheet

Checked = TypeVar("Checked")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Audit(Result):
    """The result of `audit`. `plot()` draws the forecast.

    Attributes
    ----------
    findings
        For each series and check, a `status`, a `message`, the `value` judged, and any `fix`.
    forecast
        The forecast with its 80% and 95% intervals.
    overview
        Each series' statuses side by side and the error `at_stake`, the most pressing first.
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

    audited: Audited
    forecasts: Forecasts
    several_targets: bool  # whether the series are columns, which may be of unlike things
    recipe: Recipe
    inputs: tuple[str, ...]  # the files that were read, the data first; "-" for one that is no file

    @property
    def fits(self) -> Fits:
        return self.audited.case.fits

    @property
    def backtest(self) -> Backtest | None:
        return self._ran(results.backtest)

    @property
    def stability(self) -> Stability | None:
        return self._ran(results.stability)

    @property
    def stress(self) -> Stress | None:
        return self._ran(results.stress)

    @property
    def complexity(self) -> Complexity | None:
        return self._ran(results.counts)

    @property
    def asymmetry(self) -> Asymmetry | None:
        return None if self.audited.case.driver is None else self._ran(asymmetry_judge.measure)

    def _ran(self, job: Callable[[Case], Checked]) -> Checked | None:
        result = self.audited.case.attempt(job)
        return None if isinstance(result, NoSeriesLeft) else result

    @cached_property
    def explanation(self) -> Explanation:
        from steadycast.explanation.explain import explain_runs

        runs = self.fits.map(lambda fitted, batch: self.audited.case.forecast(fitted, batch).run)
        return explain_runs(self.panel, runs, self.failed)

    def headline(self) -> tuple[str, str]:
        """Return the verdict in a line, and the reasons for it."""
        audited = self.audited
        if len(self.panel) > 1:
            return verdict.panel_verdict(audited.cards, audited.missing, audited.dormant)
        return verdict.series_verdict(audited.cards[0])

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

        page = render_page(self)
        if path is not None:
            write_text(page, path, self.inputs)
        return page

    def sheets(self) -> dict[str, Sheet]:
        """Return the findings, and the sheets of a plan with each series' status beside it."""
        from steadycast.forecasting.sheets import plan_sheets
        from steadycast.io.formats.workbook import Sheet

        cards = [self.audited.cards[series] for series in range(len(self.panel))]
        audited = {
            "status": texts(list(map(verdict.overall, cards))),
            "at_stake": pl.Series(self.audited.stakes, nan_to_null=True),
            "what to do": texts(list(map(verdict.attention, cards))),
        }
        notes = [self.verdict, self.panel.description, *self.panel.notes, *self.notes]
        plan = plan_sheets(self.forecasts, self.table("forecast"), notes, audited)
        return {"findings": Sheet(self.table("findings"))} | plan

    def __repr__(self) -> str:
        if len(self.panel) > 1:
            return "\n".join(
                [f"Audit: {self.verdict}", str(self.table("overview")), *self._remarks()]
            )
        rows = self.table().select("check", "status", "message").rows()
        lines = [f"{check:<10}  {status:<7}  {message}" for check, status, message in rows]
        return "\n".join([f"Audit: {self.verdict}", *lines, *self._remarks()])
