"""How far do a few shocks throw a model?"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import polars as pl

from steadycast.arrays import Bools, Ints, run_means, run_sums
from steadycast.checks.members import member_of
from steadycast.checks.needs import is_quick, require_values
from steadycast.checks.stress import verdict as words
from steadycast.checks.stress.cleaning import cleaning_table, ways_of
from steadycast.checks.stress.paths import paths_of, paths_table, shocked_panel
from steadycast.checks.stress.shaking import Repeats, Shocking, shake
from steadycast.checks.terms import checked_truth, is_constant
from steadycast.core.forecaster import Can
from steadycast.core.panel import Panel
from steadycast.core.windows import Windows
from steadycast.distributed import distribute, engine_of
from steadycast.evaluation.origins import ends_of, long_enough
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
_SLOW_REPEATS = 3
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
        windows, reasons = long_enough(panel, FEWEST_VALUES, "a stress test")
        ways = [shake(way, windows, shocking, threads) for way in ways_of(model).values()]
        for way in ways:
            broken = way.failure != ""
            reasons |= dict(zip(way.series[broken].tolist(), way.failure[broken], strict=True))
        failed = panel.report_failures(reasons)
        ways = [way.take(np.flatnonzero(~np.isin(way.series, list(reasons)))) for way in ways]
        offsets = np.arange(0, len(ways[0].series) + 1, shocking.repeats)
        series, n_shocks = ways[-1].series[offsets[:-1]], ways[-1].n_shocks[offsets[:-1]]
        labels: dict[str, list[Any]] = {
            "model": [model.name] * len(ways),
            "robust": [*ways_of(model)],
        }

        def table(rows: Any) -> pl.DataFrame:
            owners, parts = zip(*(rows(way, offsets) for way in ways), strict=True)
            return stacked(panel, owners, labels, parts)

        lost = sum(int((~way.fitted).sum()) for way in ways)
        return cls(
            tables={
                "summary": table(_summary_rows),
                "repeats": partial(table, _repeat_rows),
                "terms": partial(table, _term_rows),
                "cleaning": partial(cleaning_table, model, panel, series, n_shocks, threads),
                "path": partial(
                    paths_table, model, windows[np.isin(windows.series, series)], shocking, threads
                ),
            },
            notes=words.caveats(model, lost, int(_constant(panel)[series].sum()), len(panel)),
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
        summary, terms = self.rows("summary", series), self.rows("terms", series)
        lines = words.series_verdict(self.model, summary, terms)
        if Can.VARIANTS in self.model.can:
            lines.append(words.series_cleaning(self.rows("cleaning", series)))
        return "\n".join([words.opening(self.shocking), *lines])

    def draw(self, series: int) -> Figure:
        from steadycast.checks.stress.chart import stress_chart

        panel = self.panel.take(np.array([series]))
        windows = Windows.from_start(panel, np.zeros(1, dtype=np.int64), ends_of(panel))
        return stress_chart(
            panel,
            shocked_panel(self.model, windows, self.shocking).values,
            paths_of(self.model, windows, self.shocking, self.threads),
            self.truth,
            self.rows("terms", series),
            self.rows("repeats", series),
            member_of(self.model),
        )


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
    model = chosen(model)
    require_values([model])
    if repeats is None:
        repeats = Shocking.repeats if Can.SPEED in model.can else _SLOW_REPEATS
    shocking, known = Shocking(shock_share, shock_sd, repeats, seed), checked_truth(truth)
    panel = load_for([model], data, **options)
    require_use(model, panel)
    return replace(Stress.of(model, panel, shocking, threads), truth=known)
