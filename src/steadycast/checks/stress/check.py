"""How far do a few shocks throw a model?"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import polars as pl

from steadycast.arrays import Bools, Ints, run_means, run_sums
from steadycast.checks.stability.verdict import MOST_SERIES_TESTED
from steadycast.checks.stress import verdict as words
from steadycast.checks.stress.cleaning import both_ways, cleaning_table
from steadycast.checks.stress.shaking import Repeats, Shocking, shake
from steadycast.checks.terms import is_constant
from steadycast.core.panel import Panel
from steadycast.distributed import distribute, engine_of
from steadycast.evaluation.origins import long_enough
from steadycast.evaluation.stacking import Named, stacked
from steadycast.io.options import DataOptions
from steadycast.io.table import texts
from steadycast.models.choice import chosen
from steadycast.models.inputs import load_for, require_use
from steadycast.models.model import Model
from steadycast.result import Result, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The robust stage looks for no shocks in fewer values than this.
FEWEST_VALUES = 10
SUMMARY = {"model": str, "robust": bool, **dict.fromkeys(words.MEASURES, float)}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Stress(Result):
    """The result of `stress`.

    Attributes
    ----------
    summary
        What the shocks do to plain and to robust fitting, on average over the repeats.
    repeats
        The same for each repeat, with the structure that was chosen.
    terms
        Each coefficient without the shocks, and its range with them.
    cleaning
        Stability and accuracy on the data as it is, raw and cleaned, and whether cleaning pays.
        It is replayed when first asked for.
    """

    title = "Stress"
    summary = Table()
    repeats = Table()
    terms = Table()
    cleaning = Table()

    model: Model
    shocking: Shocking

    @classmethod
    def of(cls, model: Model, panel: Panel, shocking: Shocking, threads: int | None) -> Stress:
        """Test a panel that is already loaded."""
        windows, reasons = long_enough(panel, FEWEST_VALUES, "a stress test")
        ways = [shake(way, windows, shocking, threads) for way in both_ways(model).values()]
        for way in ways:
            broken = way.failure != ""
            reasons |= dict(zip(way.series[broken].tolist(), way.failure[broken], strict=True))
        failed = panel.report_failures(reasons)
        ways = [way.take(np.flatnonzero(~np.isin(way.series, list(reasons)))) for way in ways]
        offsets = np.arange(0, len(ways[0].series) + 1, shocking.repeats)
        series, n_shocks = ways[1].series[offsets[:-1]], ways[1].n_shocks[offsets[:-1]]
        labels: dict[str, list[Any]] = {"model": [model.name] * 2, "robust": [False, True]}

        def table(rows: Any) -> pl.DataFrame:
            owners, parts = zip(*(rows(way, offsets) for way in ways), strict=True)
            return stacked(panel, owners, labels, parts)

        lost = sum(int(np.isnan(way.structure_kept).sum()) for way in ways)
        return cls(
            tables={
                "summary": table(_summary_rows),
                "repeats": partial(table, _repeat_rows),
                "terms": partial(table, _term_rows),
                "cleaning": partial(cleaning_table, model, panel, series, n_shocks, threads),
            },
            notes=words.caveats(lost, int(_constant(panel)[series].sum()), len(panel)),
            panel=panel,
            failed=failed,
            model=model,
            shocking=shocking,
        )

    def describe(self) -> str:
        if len(self.panel) == 1:
            return self.describe_series(0)
        few = len(self.panel) <= MOST_SERIES_TESTED
        lines = words.panel_verdict(self.table("summary"), self.table("cleaning") if few else None)
        return "\n".join([words.opening(self.shocking), *lines])

    def describe_series(self, series: int) -> str:
        """Give the verdict on the series at this index of the panel."""
        if _constant(self.panel.take(np.array([series])))[0]:
            return words.UNSHAKEN
        rows = (self.rows(name, series) for name in ("summary", "terms", "cleaning"))
        return "\n".join([words.opening(self.shocking), *words.series_verdict(*rows)])

    def draw(self, series: int) -> Figure:
        from steadycast.checks.stress.chart import stress_chart

        windows = long_enough(self.panel, FEWEST_VALUES, "a stress test")[0]
        clean = windows[windows.series == series].batch()
        shocked = self.shocking.apply(self.model, clean, np.array([1]))
        times = self.panel.calendar.times(clean.spread(clean.series), clean.positions)
        terms, repeats = self.rows("terms", series), self.rows("repeats", series)
        return stress_chart(self.panel.label(series), times, clean.y, shocked.y, terms, repeats)


def _constant(panel: Panel) -> Bools:
    """Tell which series hold only one value. Each starts with a known one."""
    values, filled = panel.values, panel.lengths > 0
    firsts = np.repeat(values[panel.offsets[:-1][filled]], panel.lengths[filled])
    return run_sums(np.abs(values - firsts) > 0, panel.offsets) == 0


def _summary_rows(way: Repeats, offsets: Ints) -> tuple[Ints, dict[str, Any]]:
    means = {name: run_means(getattr(way, name), offsets) for name in words.MEASURES}
    return way.series[offsets[:-1]], means


def _repeat_rows(way: Repeats, _: Ints) -> tuple[Ints, dict[str, Any]]:
    measures = {name: getattr(way, name) for name in words.MEASURES}
    return way.series, {"repeat": way.numbers, "structure": texts(way.structure), **measures}


def _term_rows(way: Repeats, offsets: Ints) -> tuple[Ints, dict[str, Any]]:
    firsts = offsets[:-1]
    both = Named.joined([way.unshocked.take(firsts), way.coefficients])
    before, after = np.split(both.values, [len(firsts)])
    times = run_sums(~np.isnan(after), offsets)
    places, terms = held = np.nonzero((times > 0) | ~np.isnan(before))
    constant = np.array([is_constant(name) for name in both.names], dtype=bool)
    return way.series[firsts][places], {
        "term": texts(both.names).gather(terms),
        "spurious": np.isnan(before[held]) & ~constant[terms],
        "share_chosen": times[held] / np.diff(offsets)[places],
        "unshocked": before[held],
        "shocked": run_means(after, offsets)[held],
        "lowest": np.fmin.reduceat(after, firsts)[held],
        "highest": np.fmax.reduceat(after, firsts)[held],
    }


def stress(
    data: Any,
    model: Model | None = None,
    shock_share: float = 0.01,
    shock_sd: float = 8.0,
    repeats: int = 20,
    seed: int = 0,
    *,
    threads: int | None = None,
    **options: Unpack[DataOptions],
) -> Stress:
    """Add shocks to copies of the data, and measure how far they throw plain and robust fitting.

    Parameters
    ----------
    data
        A path, a long frame, a pandas Series or a 1-D array. It is never altered.
    model
        `SteadyARIMA()` by default. It is run with `robust=False` and with `robust=True`.
    shock_share
        The share of each series' values that get a shock. Unless it is 0, at least one does.
    shock_sd
        The size of a shock, in standard deviations of the series. Its sign is random.
    repeats, seed
        How many shocked copies to make of each series, and which.
    threads, **options
        As for every job.

    Notes
    -----
    The shocks are the additive outliers of Fox (1972).

    Examples
    --------
    >>> import numpy as np, steadycast as sc
    >>> walk = np.random.default_rng(0).normal(size=300).cumsum()
    >>> plain, robust = sc.stress(walk, sc.ARIMA((0, 1, 1))).summary["coef_shift"]
    >>> plain > 0.5 > 0.05 > robust
    True
    """
    if engine_of(data):
        return distribute(stress, locals(), SUMMARY)
    model, shocking = chosen(model), Shocking(shock_share, shock_sd, repeats, seed)
    panel = load_for([model], data, **options)
    require_use(model, panel)
    return Stress.of(model, panel, shocking, threads)
