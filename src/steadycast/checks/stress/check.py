"""How far do a few shocks throw a model?"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import polars as pl

from steadycast.arrays import Bools, Ints, equal_runs, run_means, run_sums
from steadycast.checks.needs import is_quick, load_for_values
from steadycast.checks.stress import verdict as words
from steadycast.checks.stress.cleaning import cleaning_table, ways_of
from steadycast.checks.stress.paths import paths_table
from steadycast.checks.stress.shaking import Repeats, Shocking, shake
from steadycast.checks.terms import checked_truth, is_constant
from steadycast.core.forecaster import Can
from steadycast.core.panel import Panel
from steadycast.distributed import distribute, engine_of
from steadycast.evaluation.origins import FEWEST_ROWS, long_enough
from steadycast.evaluation.stacking import Named, Part, labelled, stacked
from steadycast.io.options import DataOptions
from steadycast.io.table import texts
from steadycast.models.model import Model
from steadycast.result import Result, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FEW_REPEATS = 3  # for a slow model, and in an audit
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
        It is replayed when first asked for, and is empty if the model has no robust variant.
    path
        The coefficients as the rows arrive, on the clean series and on its first shocked copy. It
        too is replayed when first asked for.
    """

    title = "Stress"
    summary = Table()
    repeats = Table()
    terms = Table()
    cleaning = Table()
    path = Table()

    model: Model
    shocking: Shocking
    threads: int | None
    truth: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, model: Model, panel: Panel, shocking: Shocking, threads: int | None) -> Stress:
        """Test a panel that is already loaded."""
        windows, reasons = long_enough(panel, FEWEST_ROWS, "a stress test")
        shaken = {
            robust: shake(way, windows, shocking, threads) for robust, way in ways_of(model).items()
        }
        for way in shaken.values():
            broken = way.failure != ""
            reasons |= dict(zip(way.series[broken].tolist(), way.failure[broken], strict=True))
        failed = panel.report_failures(reasons)
        kept = ~np.isin(windows.series, list(reasons))
        rows, windows = np.flatnonzero(kept.repeat(shocking.repeats)), windows[kept]
        ways = {robust: way.take(rows) for robust, way in shaken.items()}
        n_shocks = ways[max(ways)].n_shocks[:: shocking.repeats]

        def table(part: Callable[[Repeats, Ints], Part]) -> pl.DataFrame:
            parts = {robust: part(way, equal_runs(way.series)) for robust, way in ways.items()}
            return stacked(
                panel, [labelled(parts[robust], model=model.name, robust=robust) for robust in ways]
            )

        lost = sum(int((~way.fitted).sum()) for way in ways.values())
        return cls(
            tables={
                "summary": table(_summary_rows),
                "repeats": partial(table, _repeat_rows),
                "terms": partial(table, _term_rows),
                "cleaning": partial(cleaning_table, model, windows, n_shocks, threads),
                "path": partial(paths_table, model, windows, shocking, threads),
            },
            notes=words.caveats(
                model, lost, int(_constant(panel)[windows.series].sum()), len(panel)
            ),
            panel=panel,
            failed=failed,
            model=model,
            shocking=shocking,
            threads=threads,
        )

    def describe(self) -> str:
        if len(self.panel) == 1:
            return self.describe_series(0)
        lines = words.panel_verdict(self.model, self.table("summary"))
        if Can.VARIANTS in self.model.can:
            quick = is_quick(self.panel)
            lines.append(words.panel_cleaning(self.table("cleaning")) if quick else words.ASK)
        return "\n".join([words.opening(self.shocking), *lines])

    def describe_series(self, series: int) -> str:
        """Give the verdict on the series at this index of the panel."""
        if _constant(self.panel.take(np.array([series])))[0]:
            return words.CONSTANT

        lines = words.series_verdict(self.model, self.rows("summary", series))
        if Can.VARIANTS in self.model.can:
            lines.append(words.series_cleaning(self.rows("cleaning", series)))
        return "\n".join([words.opening(self.shocking), *lines])

    def draw(self, series: int) -> Figure:
        from steadycast.checks.stress.chart import stress_chart

        return stress_chart(self, series)


def _constant(panel: Panel) -> Bools:
    """Tell which series hold only one value. Each starts with a known one."""
    firsts = panel.values[panel.offsets[:-1].repeat(panel.lengths)]
    return run_sums(np.abs(panel.values - firsts) > 0, panel.offsets) == 0


def _summary_rows(way: Repeats, offsets: Ints) -> Part:
    means = {name: run_means(getattr(way, name), offsets) for name in words.MEASURES}
    return way.series[offsets[:-1]], means


def _repeat_rows(way: Repeats, _: Ints) -> Part:
    measures = {name: getattr(way, name) for name in words.MEASURES}
    return way.series, {"repeat": way.numbers, "structure": way.structure, **measures}


def _term_rows(way: Repeats, offsets: Ints) -> Part:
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
    shock_share: float = Shocking.share,
    shock_sd: float = Shocking.sd,
    repeats: int | None = None,
    seed: int = 0,
    *,
    truth: Mapping[str, float] | None = None,
    threads: int | None = None,
    **options: Unpack[DataOptions],
) -> Stress:
    """Add shocks to copies of the data, and measure how far they throw plain and robust fitting.

    Parameters
    ----------
    data
        A path, a long frame, a pandas Series or a 1-D array. It is never altered.
    model
        `Blend()` by default. It is run with `robust=False` and with `robust=True`; an outside
        model is run as it is.
    shock_share
        The share of each series' values that get a shock. Unless it is 0, at least one does.
    shock_sd
        The size of a shock, in standard deviations of the series. Its sign is random.
    repeats, seed
        How many shocked copies to make of each series, and which. By default 20, or 3 for a slow
        model.
    truth
        The true coefficients of a simulated series, such as `{"ar1": 0.7}`, for the chart.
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
    model, panel = load_for_values(model, data, options)
    if repeats is None:
        repeats = Shocking.repeats if Can.SPEED in model.can else FEW_REPEATS
    shocking, known = Shocking(shock_share, shock_sd, repeats, seed), checked_truth(truth)

    return replace(Stress.of(model, panel, shocking, threads), truth=known)
