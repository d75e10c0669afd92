"""How many parameters did a model really use?"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import polars as pl

from steadycast.arrays import Floats
from steadycast.checks.complexity.effective import effective_count
from steadycast.checks.complexity.measures import crowded, judge, n_regressors
from steadycast.checks.complexity.split import Split, split_errors, training
from steadycast.checks.complexity.verdict import caveats, panel_verdict, series_verdict
from steadycast.checks.members import predicts_rows
from steadycast.checks.needs import load_for_values
from steadycast.core.windows import Windows
from steadycast.distributed import distribute, engine_of
from steadycast.evaluation.origins import long_enough
from steadycast.evaluation.stacking import stacked
from steadycast.io.options import DataOptions
from steadycast.models.copies import MAX_REPEATS, MAX_SEED
from steadycast.models.model import Model
from steadycast.result import Result, Table, times_of
from steadycast.settings import check_count
from steadycast.wording import Reason, count

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FEWEST_VALUES = 6
SUMMARY = {
    "n_train": int,
    "n_out": int,
    "k_reported": int | None,
    **dict.fromkeys(["mse_in", "mse_out", "k_implied", "k_lo", "k_hi", "k_effective", "p"], float),
    "dredged": str,
}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Complexity(Result):
    """The result of `complexity`.

    Attributes
    ----------
    summary
        The errors in and out of sample; the parameters reported, implied and in effect; the test.
    details
        The fit, why its errors may have grown, and whether it has too many regressors.
    """

    title = "Complexity"
    summary = Table()
    details = Table()

    model: Model
    errors: Floats  # for each row of the panel

    def describe(self) -> str:
        if len(self.panel) == 1:
            return self.describe_series(0)
        return panel_verdict(self.table("summary"), self.table("details"))

    def describe_series(self, series: int) -> str:
        """Give the verdict on the series at this index of the panel."""
        summary, details = (self.rows(n, series).row(0, named=True) for n in ("summary", "details"))
        return series_verdict(summary | details)

    def draw(self, series: int) -> Figure:
        from steadycast.checks.complexity.chart import complexity_chart

        errors = self.errors[slice(*self.panel.offsets[series : series + 2])]
        times = times_of(self.panel, series, np.arange(len(errors)))
        return complexity_chart(
            self.panel.label(series), times, errors, self.rows("summary", series)
        )


def complexity(
    data: Any,
    model: Model | None = None,
    *,
    repeats: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    **options: Unpack[DataOptions],
) -> Complexity:
    """Count the parameters that a model really used, from its errors and from its search.

    The model is fitted to two thirds of each series, and forecasts the rest one step at a time.
    It is refitted on the way, unless it has regressors.

    Parameters
    ----------
    data
        A path, a long frame, a pandas Series or a 1-D array.
    model
        `Blend()` by default. Plain regression is `ARIMA()` with `regressors`.
    repeats, seed
        How many series to simulate for `k_effective`, and which. By default 200, and fewer for a
        series beyond 3,000 rows. They take nearly all of the time; 0 leaves them out.
    threads, **options
        As for every job.

    Notes
    -----
    `k_implied` solves Akaike's final prediction error for the number of parameters.
    `k_effective` is the generalised degrees of freedom of Ye (1998).

    Examples
    --------
    >>> import numpy as np, steadycast as sc
    >>> noise = np.random.default_rng(1).normal(size=300)
    >>> result = sc.complexity(noise, sc.ARIMA((2, 0, 0)))
    >>> result.summary.select("n_train", "n_out", "k_reported", "dredged").row(0)
    (200, 100, 3, 'no')
    """
    if engine_of(data):
        return distribute(complexity, locals(), SUMMARY)

    if repeats is not None:
        check_count("repeats", repeats, 0, MAX_REPEATS)
    check_count("seed", seed, 0, MAX_SEED)
    model, panel = load_for_values(model, data, options)
    windows, reasons = long_enough(panel, FEWEST_VALUES, "this check")
    split, errors = split_errors(model, windows, threads)
    reasons |= _failures(windows, split, predicts_rows(model))
    failed = panel.report_failures(reasons)
    kept = np.flatnonzero(~np.isin(windows.series, list(reasons)))
    windows, split = windows[kept], split.take(kept)

    # Where nothing is searched, the degrees of freedom are the parameters.
    effective = np.where(split.searched, np.nan, split.k_reported)
    error, simulated = np.full(len(kept), np.nan), split.searched & ~split.exact
    effective[simulated], error[simulated] = effective_count(
        model, training(windows)[simulated], repeats, seed, threads
    )
    too_many, gain = crowded(model, windows, split.n_train, threads)
    columns: dict[str, Any] = {
        "n_train": split.n_train,
        "n_out": split.errors.n_out.astype(np.int64),
        "k_reported": pl.Series(split.k_reported, nan_to_null=True).cast(pl.Int64),
        "mse_in": split.errors.mse_in,
        "mse_out": split.errors.mse_out,
        "structure": split.structure,
        "transform": split.transform,
        "searched": split.searched,
        "k_effective": effective,
        "k_effective_se": error,
        **judge(split, bool(panel.regressor_names), effective + 2 * error),
        "n_regressors": n_regressors(panel),
        "regressor_gain": gain,
        "too_many_regressors": too_many,
    }
    table = stacked(panel, [(windows.series, columns)])
    return Complexity(
        tables={"summary": table[[*panel.id_names, *SUMMARY]], "details": table.drop(*SUMMARY)},
        notes=caveats(model, table),
        panel=panel,
        failed=failed,
        model=model,
        errors=errors,
    )


def _failures(windows: Windows, split: Split, in_sample: bool) -> dict[int, str]:
    reasons: dict[int, str] = {}
    bare = (split.errors.n_out == 0) | (in_sample & (split.errors.n_in == 0))
    for place in np.flatnonzero((split.failure != "") | bare).tolist():
        rows = count(int(split.n_train[place]), "value")
        reason = Reason(
            "it has no one-step errors in its first two thirds or the rest", "fill the gaps"
        )
        if split.failure[place]:
            reason = Reason(
                f"its first two thirds ({rows}) could not be fitted: {split.failure[place]}"
            )
        reasons[int(windows.series[place])] = reason
    return reasons
