"""Does a model hold as data arrives?"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import polars as pl

from steadycast.checks.members import member_of
from steadycast.checks.needs import is_quick, require_values
from steadycast.checks.stability import tables
from steadycast.checks.stability.measures import COUNTS
from steadycast.checks.stability.path import Path, comparable, trace
from steadycast.checks.stability.plan import Plan, affordable, lay_out
from steadycast.checks.stability.verdict import caveats, panel_verdict, series_verdict
from steadycast.checks.terms import checked_truth
from steadycast.core.forecaster import Can
from steadycast.distributed import distribute, engine_of
from steadycast.errors import InputError
from steadycast.evaluation.stacking import Part, labelled, stacked
from steadycast.io.options import DataOptions
from steadycast.models.choice import named
from steadycast.models.inputs import load_for, require_use, seasons_of
from steadycast.models.model import Model
from steadycast.result import Result, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Stability(Result):
    """The result of `stability`.

    Attributes
    ----------
    summary
        When each model settles, how consistently it chooses and ranks its terms, how far its
        forecasts get revised, and its accuracy.
    path
        The structure and coefficients at each origin.
    origins
        Each origin's distance from the final fit, forecast, revision and error.
    weights
        Each member's weight at each origin. A model that is no blend is its own only member.
    terms
        How often each term was chosen, and its importance in the final fit.
    ranking
        Which models are as accurate as the best, and the steadiest of those.
    across
        How alike the final fits of a panel's series are.
    drift
        Whether a series changes more than series simulated from its fit do. The simulation runs
        when this table is first asked for.
    """

    title = "Stability"
    summary = Table()
    path = Table()
    origins = Table()
    weights = Table()
    terms = Table()
    ranking = Table()
    across = Table()
    drift = Table()

    models: Mapping[str, Model]
    paths: Mapping[str, Path]
    truth: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, models: Mapping[str, Model], plan: Plan, threads: int | None) -> Stability:
        """Replay the models over a schedule."""
        panel = plan.windows.panel
        panel.require_survivor(plan.too_short | panel.problems)
        freeze = all(Can.FREEZING in model.can for model in models.values())
        traced = {
            name: trace(model, plan.windows, threads, freeze) for name, model in models.items()
        }
        paths, reasons = comparable(traced)
        failed = panel.report_failures(plan.too_short | reasons)
        attempted = np.isin(plan.windows.series, list(reasons), invert=True).sum()
        skipped = int(attempted) - len(next(iter(paths.values())).series)

        def table(part: Callable[[Path], Part]) -> pl.DataFrame:
            return stacked(
                panel, [labelled(part(path), model=name) for name, path in paths.items()]
            )

        return cls(
            tables={
                "summary": table(tables.summary_rows).with_columns(COUNTS),
                "path": partial(table, tables.path_rows),
                "origins": partial(table, tables.origin_rows),
                "weights": partial(table, tables.weight_rows),
                "terms": partial(table, tables.term_rows),
                "ranking": partial(tables.ranking_table, panel, paths),
                "across": partial(tables.across_table, paths),
                "drift": partial(tables.drift_table, panel, models, paths, threads),
            },
            notes=caveats(plan, models, skipped),
            panel=panel,
            failed=failed,
            models=models,
            paths=paths,
        )

    @property
    def members(self) -> dict[str, str]:
        """The member whose coefficients are shown, for each blend."""
        members = {name: member_of(model) for name, model in self.models.items()}
        return {name: member for name, member in members.items() if member}

    def describe(self) -> str:
        return (
            self.describe_series(0)
            if len(self.panel) == 1
            else panel_verdict(self.table, self.members, is_quick(self.panel))
        )

    def describe_series(self, series: int) -> str:
        """Give the verdict on the series at this index of the panel."""
        tested = is_quick(self.panel) or not callable(self.tables["drift"])
        rows = partial(self.rows, series=series)
        return series_verdict(rows, self.members, self.panel.time_name, tested)

    def draw(self, series: int) -> Figure:
        from steadycast.checks.stability.chart import stability_chart

        return stability_chart(self, series)


def stability(
    data: Any,
    models: Model | Sequence[Model] | None = None,
    start: Any = None,
    window: int | None = None,
    step: int | None = None,
    *,
    truth: Mapping[str, float] | None = None,
    threads: int | None = None,
    **options: Unpack[DataOptions],
) -> Stability:
    """Refit models as the data arrive, and measure how much they change their minds.

    Parameters
    ----------
    data
        A path, a long frame, a pandas Series or a 1-D array.
    models
        One model or several, of any family. `Blend()` by default.
    start
        The number of rows behind the first origin, or the date of the last of them. By default it
        is the first full window, or else 20 rows or three seasons, but at most half of the series.
    window
        Fit on only this many of the latest rows. By default the window expands.
    step
        Rows from one origin to the next. By default the fewest that make at most about 100
        origins, or 24 for a slow model. The last origin is always the whole series.
    truth
        The true coefficients of a simulated series, such as `{"ar1": 0.7}`, for the chart.
    threads, **options
        As for every job.

    Notes
    -----
    `selection_consistency` is the index of Nogueira, Sechidis and Brown (2018). Accuracy is
    compared by the test of Diebold and Mariano (1995).

    Examples
    --------
    >>> import numpy as np, steadycast as sc
    >>> walk = np.random.default_rng(0).normal(size=200).cumsum()
    >>> result = sc.stability(walk, models=[sc.Naive()], start=50)
    >>> result.summary.select("settled_at", "structure_changes", "revision").row(0)
    (50, 0, 0.0)
    """
    if engine_of(data):
        return distribute(stability, locals(), tables.SUMMARY)
    entrants, known = named(models), checked_truth(truth)
    listed = list(entrants.values())
    if not listed:
        raise InputError("models is empty; give at least one, such as [sc.AutoARIMA()].")
    require_values(listed)
    panel = load_for(listed, data, **options)
    if all(model.regressors_by == "none" for model in listed):
        require_use(listed[0], panel)
    plan = lay_out(panel, seasons_of(listed, panel), start, window, step, affordable(listed))
    return replace(Stability.of(entrants, plan, threads), truth=known)
