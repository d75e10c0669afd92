"""The evidence behind each finding on one series: words, a chart and tables."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import polars as pl

from steadycast.arrays import run_means
from steadycast.charts.audit import coverage_chart, residuals_chart, shocks_chart
from steadycast.checks.backtest import verdict as backtest_verdict
from steadycast.checks.backtest.plan import NAIVE
from steadycast.checks.backtest.scores import covered
from steadycast.checks.residuals import autocorrelations
from steadycast.checks.stability import verdict as stability_verdict
from steadycast.checks.stress import verdict as stress_verdict
from steadycast.core.panel import Panel
from steadycast.errors import NoSeriesLeft
from steadycast.explanation.explain import explain_runs
from steadycast.forecasting.tables import coefficient_rows
from steadycast.models.fitted import Run
from steadycast.report.finding import SKIPPED
from steadycast.report.judge_backtest import compare
from steadycast.report.markup import Grid, grid
from steadycast.report.replays import LEVELS, Replays
from steadycast.wording import number, p_value, percent

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from steadycast.report.audit import Audit


class Evidence(NamedTuple):
    """What a section shows. `shows` describes the chart to those who cannot see it."""

    paragraphs: Sequence[str] = ()
    chart: Callable[[], Figure] | None = None
    shows: str = ""
    grids: Sequence[Grid] = ()


@dataclass(frozen=True)
class Subject:
    """One series of an audit. In `panel`, `replays` and `run` it is the only one."""

    audit: Audit
    series: int

    def _alone(self, panel: Panel) -> Panel:
        """Take the series, under column names that cannot clash with those of a check's tables."""
        one = panel.take(np.array([self.series]))
        label = np.array([panel.label(self.series)])
        return replace(one, ids=(label,), id_names=("<id>",), time_name="<when>")

    @cached_property
    def panel(self) -> Panel:
        return self._alone(self.audit.panel)

    @cached_property
    def replays(self) -> Replays:
        replays = self.audit.replays
        if len(replays.panel) == 1 and not replays.panel.ids:
            return replays
        return replace(
            replays, source=self._alone(replays.source), panel=self._alone(replays.panel)
        )

    @cached_property
    def run(self) -> Run:
        fit = self.audit.fits.at(self.series)
        batch = replace(fit.batch, series=np.array([0]), calendar=self.panel.calendar)
        return fit.fitted.run(batch, self.replays.horizon, self.audit.future[[self.series]])

    @cached_property
    def times(self) -> pl.Series:
        positions = np.arange(len(self.panel.values))
        return self.panel.calendar.times(np.zeros_like(positions), positions)

    def rows(self, name: str) -> pl.DataFrame:
        """Return the series' rows of one of the audit's tables."""
        return self.audit.rows(name, self.series).drop(self.audit.panel.id_names)

    def lacks(self, check: str) -> bool:
        return self.audit.cards[self.series][check].status == SKIPPED


def _shown(table: pl.DataFrame, **columns: str) -> pl.DataFrame:
    """Choose columns, and give them the headings that people read."""
    return table.select(pl.col(name).alias(heading) for name, heading in columns.items())


def forecast(subject: Subject) -> Evidence:
    table = subject.rows("forecast")
    time, first = table.columns[0], table.row(0, named=True)
    shows = (
        f"The recent history and the forecast, which goes from {number(first['forecast'], 4)} to "
        f"{number(table['forecast'][-1], 4)}, with its 80% and 95% intervals."
    )
    ends = {
        f"{end}_{level}": f"{level}% {word}"
        for level in LEVELS
        for end, word in (("lo", "low"), ("hi", "high"))
    }
    shown = _shown(table, **{time: "When"}, forecast="Forecast", **ends)
    return Evidence(
        (), lambda: subject.audit.draw(subject.series), shows, [grid("The forecast", shown, 60)]
    )


def accuracy(subject: Subject) -> Evidence:
    if subject.lacks("accuracy") or isinstance(result := subject.replays.backtest, NoSeriesLeft):
        return Evidence()
    trial, own = result.trial, subject.replays.trial
    assert own is not None
    name = next(iter(trial.models))
    drawn = dict.fromkeys([name, compare(own).baseline[0], NAIVE])
    few = replace(
        trial, forecasts={each: trial.forecasts[each] for each in drawn if each in trial.forecasts}
    )
    scores = _shown(
        result.table("scores").sort("rmse", maintain_order=True),
        model="Model",
        rmse="RMSE",
        mae="MAE",
        mape="MAPE, %",
        mase="MASE",
    )
    conditions = backtest_verdict.conditions(own)
    return Evidence(
        [
            backtest_verdict.setting(trial) + " The p-value is that of the Diebold-Mariano test.",
            *conditions,
        ],
        lambda: replace(result, trial=few).draw(0),
        "Past forecasts against the actual values, their errors, and the running lead over naive.",
        [grid("Errors of past forecasts, lowest first", scores)],
    )


def intervals(subject: Subject) -> Evidence:
    if subject.lacks("intervals") or (trial := subject.replays.trial) is None:
        return Evidence()
    name = next(iter(trial.models))
    held = {level: run_means(covered(trial, name, level), trial.offsets)[0] for level in LEVELS}
    text = (
        "These are the same past forecasts as under accuracy. Nearby forecasts miss together, so "
        "the shares wander a good deal by chance; the test allows for that."
    )
    shows = (
        f"Coverage by periods ahead. One period ahead, the 80% interval held "
        f"{percent(held[80][0])} and the 95% interval {percent(held[95][0])}."
    )
    return Evidence([text], lambda: coverage_chart(held), shows)


def residuals(subject: Subject) -> Evidence:
    row, run = subject.rows("residuals").row(0, named=True), subject.run
    if row["ljung_box"] is None:
        return Evidence()
    acf, pairs = (
        each[0] for each in autocorrelations(run.residuals, run.batch.offsets, row["lags"])
    )
    tests = [
        (
            "No pattern (Ljung-Box)",
            f"Q = {number(row['ljung_box'])} on {row['lags']} lags",
            "ljung_box_p",
        ),
        ("No bias", f"mean = {number(row['bias'], 2)} RMSE", "bias_p"),
        ("Steady size", f"correlation {number(row['volatility_acf'], 2)}", "volatility_p"),
        (
            "Normal shape (not judged)",
            f"skewness {row['skewness']:z.1f}, kurtosis {row['kurtosis']:.1f}",
            "normality_p",
        ),
    ]
    cells = [(test, figure, p_value(row[p])) for test, figure, p in tests]
    table = pl.DataFrame(cells, schema=["Hypothesis", "Figure", "Test"], orient="row")
    scale = run.fitted.transform.labels()[0]
    return Evidence(
        (),
        lambda: residuals_chart(subject.times, run.residuals, acf, pairs, scale),
        f"The one-step errors over time, and their autocorrelations; the largest is "
        f"{row['worst_acf']:.2f}, at lag {row['worst_lag']}.",
        [grid("Tests of the errors; a small p-value speaks against the hypothesis", table)],
    )


def stability(subject: Subject) -> Evidence:
    if subject.lacks("stability") or isinstance(result := subject.replays.stability, NoSeriesLeft):
        return Evidence()
    course = stability_verdict.course(
        result.table("summary").row(0, named=True), result.table("origins")
    )
    test = subject.replays.drift
    drift = (
        f"Fitting two stretches apart gains {number(test.drift[0])} in twice the log likelihood "
        f"(the drift score); {test.n_as_high[0]} of {test.n_copies[0]} series simulated from the "
        "fit gained as much. The simulation stops once a warning is ruled out. Only this decides "
        "the finding, as sound series also change their fit while they are short."
    )
    shows = "The coefficients as data arrive, and each fit's distance from the last."
    return Evidence(
        [drift, f"Refitted as the data arrive, {course}"], lambda: result.draw(0), shows
    )


def shocks(subject: Subject) -> Evidence:
    found, grids = subject.rows("shocks"), []
    time = found.columns[0]
    if found.height:
        largest = found.sort(pl.col("size").abs(), descending=True, maintain_order=True)
        table = _shown(largest, **{time: "When"}, kind="Kind", size="Size")
        grids.append(grid("Shocks in the data, largest first", table, 8))
    if not subject.lacks("shocks") and not isinstance(
        stress := subject.replays.stress, NoSeriesLeft
    ):
        summary = stress.table("summary").with_columns(
            robust=pl.when("robust").then(pl.lit("Around shocks")).otherwise(pl.lit("Plain")),
            error_ratio=pl.col("error_ratio").map_elements(number, pl.String),
            coef_shift=pl.col("coef_shift").map_elements(number, pl.String),
            structure_kept=pl.col("structure_kept").map_elements(percent, pl.String),
        )
        table = _shown(
            summary,
            robust="Fitting",
            error_ratio="Error ratio",
            coef_shift="Coefficient shift",
            structure_kept="Same model",
        )
        remark = (
            f"{stress_verdict.opening(stress.shocking)} Each figure compares with the fit to the "
            "data as it is. This test does not count towards the finding."
        )
        grids.append(
            grid("Stress test: what future shocks would do", table)._replace(remark=remark)
        )
    positions = np.flatnonzero(subject.times.is_in(found[time].implode()).to_numpy())
    kinds = found.unique(time, keep="last", maintain_order=True)["kind"].to_numpy()
    return Evidence(
        (),
        lambda: shocks_chart(subject.times, subject.panel.values, positions, kinds),
        f"The whole series, with {found.height} shocks marked.",
        grids,
    )


def asymmetry(subject: Subject) -> Evidence:
    if (result := subject.replays.asymmetry) is None or isinstance(result, NoSeriesLeft):
        return Evidence()
    effects = result.table("effects").with_columns(pl.col("p").map_elements(p_value, pl.String))
    table = _shown(effects, term="Term", estimate="Estimate", lo="95% low", hi="95% high", p="Test")
    shows = "The series, its changes against the driver's, and its responses to a rise and a fall."
    paragraphs = [result.describe_series(0), *result.notes]
    return Evidence(
        paragraphs, lambda: result.draw(0), shows, [grid("Effects in the same period", table)]
    )


def complexity(subject: Subject) -> Evidence:
    result = subject.replays.complexity
    if isinstance(result, NoSeriesLeft) or result.table()["k_implied"][0] is None:
        return Evidence()
    shows = "Errors in and out of the sample, and the parameters implied against those reported."
    return Evidence([result.describe_series(0), *result.notes], lambda: result.draw(0), shows)


def explanation(subject: Subject) -> Evidence:
    result = explain_runs(subject.panel, [subject.run], subject.panel.report_failures({}))
    shows = "How the trend and the other parts add up to the first forecast."
    # A forecast that is all trend has no steps to draw.
    has_steps = any(result.table().select("seasonal", "transitory", "regressors").row(0))
    words = result.describe_series(0).splitlines()[:1]
    return Evidence(words, result.waterfall if has_steps else None, shows)


def model(subject: Subject) -> Evidence:
    fitted = subject.run.fitted
    scale = fitted.transform.labels()[0]
    criteria = {name: values[0] for name, values in fitted.criteria().items()}
    names = {"sigma2": "Error variance", "loglik": "log likelihood", "aicc": "AICc", "bic": "BIC"}
    figures = [
        f"{word} {number(criteria[n], 4)}" for n, word in names.items() if not np.isnan(criteria[n])
    ]
    text = f"The fit is {fitted.structure()[0]}{f' on the {scale} scale' * bool(scale)}."
    columns = coefficient_rows(fitted, subject.run.batch).columns
    table = pl.DataFrame(
        {
            "Term": columns["term"].tolist(),
            "Estimate": columns["estimate"],
            "Standard error": columns["se"],
        }
    ).fill_nan(None)
    paragraph = text + f" {', '.join(figures)}." * bool(figures)
    return Evidence([paragraph], grids=[grid("Coefficients", table)] * (table.height > 0))
