"""The audit's finding on the one-step errors: a bias, a pattern, or a volatile spell."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from steadycast.arrays import ROUNDING, Bools, run_rms
from steadycast.charts.thinning import outline
from steadycast.checks.advice import Candidate
from steadycast.checks.case import Case
from steadycast.checks.finding import OK, UNCLEAR, WARN, Change, Finding, Findings, skipped
from steadycast.checks.members import predicts_rows
from steadycast.checks.registry import Check
from steadycast.checks.residuals.holidays import holiday_candidates
from steadycast.checks.residuals.measures import (
    FEWEST_ERRORS,
    autocorrelations,
    beyond,
    examine,
    residual_tests,
)
from steadycast.core.batch import Batch
from steadycast.core.forecaster import Can
from steadycast.evaluation.thresholds import GROSS, SIGNIFICANCE, STRICT
from steadycast.forecasting.tables import TableRows
from steadycast.models.fitted import Fitted
from steadycast.page.parts import Evidence, grid
from steadycast.page.plot import MOST_DRAWN, Plot, Trace
from steadycast.probability import normal_quantile
from steadycast.wording import Row, count, number, p_value

# Normality is reported but not judged: the check of the intervals tells whether it matters.
# A long series makes any flaw significant, so it must also be large enough to matter. A bias or a
# correlation of 0.3 is a tenth of the squared error.
_MATERIAL, _CLUSTERED = 0.3, 0.1


def tested_rows(case: Case) -> list[TableRows]:
    """Test the fit's errors, or those of the replay for a model that shows none of its own."""

    def of_fit(fitted: Fitted, batch: Batch) -> TableRows:
        return TableRows(batch.series, vars(residual_tests(fitted.run(batch))))

    if predicts_rows(case.model):
        return case.fits.map(of_fit)
    if (trial := case.trial) is None:
        tests = examine(np.full(len(case), np.nan), np.arange(len(case) + 1))
        return [TableRows(np.arange(len(case)), vars(tests))]
    least = ROUNDING * run_rms(trial.actual[:, 0], trial.offsets)
    tests = examine(beyond(least, case.errors[:, 0], trial.offsets), trial.offsets)
    steps = np.diff(trial.windows.stops)[trial.offsets[:-1]]
    return [TableRows(trial.series, vars(tests) | {"worst_lag": tests.worst_lag * steps})]


def _rows(case: Case) -> Iterator[tuple[int, Row]]:
    for series, columns in case.once(tested_rows):
        yield from zip(series.tolist(), pl.DataFrame(columns).to_dicts(), strict=True)


def judge(case: Case) -> Findings:
    found = dict.fromkeys(range(len(case)), skipped("it is too short to leave errors to test"))
    return found | {series: _finding(case, series, row) for series, row in _rows(case)}


def _finding(case: Case, series: int, row: Row) -> Finding:
    if row["n"] < FEWEST_ERRORS:
        return skipped(f"it leaves {count(row['n'], 'error')}, and the tests need {FEWEST_ERRORS}")
    if row["bias_p"] < STRICT and abs(row["bias"]) > _MATERIAL:
        way = "low" if row["bias"] > 0 else "high"
        return Finding(
            WARN,
            f"Its one-step forecasts run too {way}, on average by {abs(row['bias']):.2f} of their "
            f"RMSE ({p_value(row['bias_p'])}).",
            f"Expect this forecast to be too {way} as well.",
            abs(row["bias"]),
            f"Its forecasts have run too {way}.",
        )
    if np.isnan(row["ljung_box_p"]):
        return skipped(
            "the model fits exactly, so it leaves no errors to test",
            "Check that the data are real measurements.",
        )
    test, largest = f"Ljung-Box {p_value(row['ljung_box_p'])}", abs(row["worst_acf"])
    pattern = (
        f"they have a correlation of {row['worst_acf']:.2f} with those "
        f"{case.periods(series, row['worst_lag'])} before ({test})."
    )
    if row["ljung_box_p"] < STRICT and largest > _MATERIAL:
        advice = "Look for a season or a driver that the model lacks."
        brief = "Its errors follow a pattern, so the model has missed something."
        return Finding(WARN, f"Its errors follow a pattern: {pattern}", advice, largest, brief)
    clustered = row["volatility_p"] < STRICT and row["volatility_acf"] > _CLUSTERED
    if clustered and row["latest_size"] > GROSS:
        size = f"{row['latest_size']:.1f} times their usual size"
        return Finding(
            WARN,
            f"Its errors come in calm and volatile spells ({p_value(row['volatility_p'])}), and "
            f"the latest are {size}.",
            "Expect large errors while this spell lasts.",
            row["latest_size"],
            f"The series is in a volatile spell: its latest errors are {size}.",
        )
    spells = " They come in calm and volatile spells, and this is a calm one." if clustered else ""
    if row["ljung_box_p"] >= SIGNIFICANCE:
        fact = f"Its {row['n']:,} one-step errors show no clear pattern ({test})."
        return Finding(OK, fact + spells, value=largest)
    if largest > _MATERIAL:
        advice = "Check again as data arrives."
        return Finding(UNCLEAR, f"Its errors may follow a pattern: {pattern}", advice, largest)
    fact = f"The pattern in its errors is too slight to matter: at most, {pattern}"
    return Finding(OK, fact + spells, value=largest)


def candidates(case: Case, wanting: Bools) -> Iterator[Candidate]:
    """Another scale, and holidays."""
    model = case.model
    if Can.VARIANTS in model.can and Can.BASELINE not in model.can:
        logged = np.zeros(len(case), dtype=bool)
        for held, fitted in case.fits.pieces:
            logged[held] = fitted.transform.applied
        positive = np.fmin.reduceat(case.panel.values, case.panel.offsets[:-1]) > 0
        logs = Change("fitting on logs", "--transform log", 'transform="log"')
        plain = Change("fitting without a transform", "--transform none", "transform=None")
        free = wanting & (model.parametric.transform != "auto")  # Its own choice holds up better.
        unlogged = np.flatnonzero(free & positive & ~logged)
        yield Candidate(unlogged, logs, model.on_scale("log"))
        yield Candidate(np.flatnonzero(free & logged), plain, model.on_scale(None))
        yield from holiday_candidates(case)


def evidence(case: Case) -> Evidence:
    row = dict(_rows(case))[0]
    if np.isnan(row["ljung_box"]):
        return Evidence()
    shape = f"skewness {row['skewness']:z.1f}, kurtosis {row['kurtosis']:.1f}"
    tests = [
        ("No pattern (Ljung-Box)", f"Q = {number(row['ljung_box'])}", "ljung_box_p"),
        ("No bias", f"mean = {number(row['bias'], 2)} RMSE", "bias_p"),
        ("Steady size", f"correlation {number(row['volatility_acf'], 2)}", "volatility_p"),
        ("Normal shape (not judged)", shape, "normality_p"),
    ]
    cells = [(test, figure, p_value(row[p])) for test, figure, p in tests]
    table = pl.DataFrame(cells, schema=["Hypothesis", "Figure", "Test"], orient="row")
    caption = "Tests of the errors; a small p-value speaks against the hypothesis"
    return Evidence(plots=_plots(case, row["lags"]), grids=[grid(caption, table)])


def _plots(case: Case, lags: int) -> list[Plot]:
    title = "One-step errors: actual less forecast"
    if not predicts_rows(case.model):
        assert case.trial is not None
        times = case.times(case.unseen + case.trial.windows.stops)
        return [Plot(title, times, [Trace("Error", case.errors[:, 0], kind="bars")])]
    (run,) = case.fits.map(lambda fitted, batch: fitted.run(batch))
    if scale := run.fitted.transform.labels()[0]:
        title += f", on the {scale} scale"
    rows, n = outline(run.residuals, MOST_DRAWN), np.count_nonzero(~np.isnan(run.residuals))
    acf, pairs = (each[0] for each in autocorrelations(run.residuals, run.batch.offsets, lags))
    reach = normal_quantile(1 - SIGNIFICANCE / 2) * np.sqrt(pairs / (n * (n + 2)))
    pattern = [
        Trace("Correlation", acf, "blue", "bars"),
        Trace("Chance", -reach, "grey", upper=reach),
    ]
    before = case.axis_name("before")
    return [
        Plot(title, case.times(rows), [Trace("Error", run.residuals[rows])]),
        Plot("Correlation with earlier errors", np.arange(1, lags + 1), pattern, x_name=before),
    ]


CHECK = Check(
    name="residuals",
    question="Did it miss a pattern?",
    place=3,
    judge=judge,
    evidence=evidence,
    candidates=candidates,
)
