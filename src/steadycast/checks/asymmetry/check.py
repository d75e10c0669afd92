"""Do a driver's rises and falls have equal effects?"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import polars as pl

from steadycast.arrays import Floats, Ints
from steadycast.checks.asymmetry.lagged import LONG_RUN
from steadycast.checks.asymmetry.measures import DEFAULT_LAGS, TERMS, Measures, Study
from steadycast.checks.asymmetry.sample import Sample
from steadycast.checks.asymmetry.verdict import caveats, panel_verdict, series_verdict
from steadycast.checks.regression import inference
from steadycast.core.limits import check_size
from steadycast.core.panel import Panel
from steadycast.distributed import distribute, engine_of
from steadycast.errors import InputError
from steadycast.evaluation.stacking import stacked
from steadycast.io.options import DataOptions, as_names
from steadycast.io.reader import load_panel
from steadycast.result import Result, Table, times_of
from steadycast.settings import check_choice, check_column, check_count
from steadycast.wording import Reason, count

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_LAGS = 100
MAX_CONTROLS = 50
EFFECT_COLUMNS = {"term": str} | dict.fromkeys(["estimate", "se", "lo", "hi", "p"], float)
# Fewer moves one way leave nothing from which to judge that hinge's error.
_FEWEST_MOVES = 3
_SUMMARY = ("asymmetric", "persistence", "lags", "mean_after_rise", "mean_after_fall", *LONG_RUN)
_SAMPLE = ("n_rows", "n_rises", "n_falls", "mean_rise", "mean_fall", "season_length", "errors")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Asymmetry(Result):
    """The result of `asymmetry`.

    Attributes
    ----------
    effects
        The trend, the effects on impact of a unit rise and fall, their difference, and the one
        effect that a symmetric model finds.
    summary
        The finding, the naive means of the changes in y, and the long-run effects.
    response
        The effect of a lasting unit move, period by period.
    by_lags
        The effects on impact, and their test, under other numbers of lags.
    controls
        The effect of each further regressor.
    sample
        The rows and moves behind the test, and the season and errors allowed for.
    """

    title = "Asymmetry"
    effects = Table()
    summary = Table()
    response = Table()
    by_lags = Table()
    controls = Table()
    sample = Table()

    study: Study
    reasons: dict[int, str]  # why each series that failed did so, by its index

    def describe(self) -> str:
        if len(self.panel) == 1:
            return self.describe_series(0)
        return panel_verdict(self.table("effects"), self.panel.id_names, self.study.driver)

    def describe_series(self, series: int) -> str:
        """Give the verdict on the series at this index of the panel."""
        return series_verdict(
            partial(self.rows, series=series), self.panel.target_name, self.study.driver
        )

    def draw(self, series: int) -> Figure:
        from steadycast.checks.asymmetry.chart import asymmetry_chart

        rows = partial(self.rows, series=series)
        sample, effect = self.study.partial_effects(series, rows("sample")["season_length"].item())
        moves = {"dy": sample.dy, "dx": sample.moves.sum(axis=0), "effect": effect}
        points = pl.DataFrame({"y": sample.y, "baseline": _baseline(sample, rows), **moves})
        times = times_of(self.panel, series, sample.positions)
        names = self.panel.label(series), self.panel.target_name, self.study.driver
        return asymmetry_chart(times, points, rows, *names)


def _baseline(sample: Sample, rows: Callable[[str], pl.DataFrame]) -> Floats:
    """Return the path that y returns to after a move, the season aside; NaN if it does not."""
    if rows("summary")["persistence"].item() == "permanent":
        return np.full(len(sample.y), np.nan)
    intercept, trend = rows("effects")["estimate"].to_numpy()[:2]
    slopes = rows("controls")["estimate"].fill_null(0).to_numpy()
    path = trend * sample.positions + sum(map(np.multiply, slopes, sample.controls))
    if np.isnan(intercept):  # A random walk has none, so the line starts at its first value.
        intercept = next(iter((sample.y - path)[~np.isnan(sample.y - path)]), np.nan)
    return intercept + path


def asymmetry(
    data: Any,
    driver: str,
    lags: int = DEFAULT_LAGS,
    driver_is: str = "level",
    *,
    threads: int | None = None,
    **options: Unpack[DataOptions],
) -> Asymmetry:
    """Test whether the rises and the falls of a driver move a series equally.

    Parameters
    ----------
    data
        A path or a long frame; or a loaded `Panel` that holds the driver as a regressor.
    driver
        The column whose moves are studied. Any other `regressors` are held constant.
    lags
        Lags of the driver in the model whose effects on impact decide. With 0, the effects come
        from the regression without lags.
    driver_is
        "level", or "change" if the column already holds the moves.
    threads, **options
        As for every job.

    Notes
    -----
    The regressors are the two hinges max(Δx, 0) and min(Δx, 0), in the NARDL model of Shin, Yu
    and Greenwood-Nimmo (2014), with HC3 standard errors.

    Examples
    --------
    >>> import numpy as np, polars as pl, steadycast as sc
    >>> moves, noise = np.random.default_rng(0).normal(size=(2, 500))
    >>> y = 100 + 20 * np.maximum(moves, 0) + noise
    >>> frame = pl.DataFrame({"ds": range(500), "y": y, "fx": moves.cumsum()})
    >>> sc.asymmetry(frame, "fx").summary.select("asymmetric", "persistence").row(0)
    (True, 'temporary')
    """
    if engine_of(data):
        return distribute(asymmetry, locals(), EFFECT_COLUMNS)
    check_count("lags", lags, 0, MAX_LAGS)
    check_choice("driver_is", driver_is, ("level", "change"))
    check_column("driver", driver)
    panel = load_panel(data, **with_driver(options, driver))
    study = Study(panel, _as_spelled(panel, driver), driver_is == "level", int(lags))
    check_size(len(study.controls), MAX_CONTROLS, "controls")
    measures = study.measure(threads)
    reasons = _failures(study, measures) | panel.problems
    failed = panel.report_failures(reasons)
    tables = _tables(study, np.delete(np.arange(len(panel)), list(reasons)), measures)
    notes = caveats(tables["sample"], _has_gaps(study))
    return Asymmetry(
        tables=tables,
        notes=notes,
        panel=panel,
        failed=failed,
        study=study,
        reasons=reasons,
    )


def with_driver(options: DataOptions, driver: str) -> DataOptions:
    """Return options that read the driver along with the controls."""
    others = as_names(options.get("regressors"))
    return options | {"regressors": [driver, *(name for name in others if name != driver)]}


def _as_spelled(panel: Panel, driver: str) -> str:
    """Return the driver's name as the data has it. The reader matches names in any letter case."""
    if driver in panel.regressor_names:
        return driver
    for name in panel.regressor_names:
        if name.strip().casefold() == driver.strip().casefold():
            return name
    raise InputError(f"The data has no column {driver!r}; give a table with y and the driver.")


def _has_gaps(study: Study) -> bool:
    panel = study.panel
    read = np.isin(panel.regressor_names, [study.driver, *study.controls])
    return bool(np.isnan(panel.values).any() or np.isnan(panel.regressors[:, read]).any())


def _failures(study: Study, found: Measures) -> dict[int, str]:
    driver, reasons = study.driver, dict[int, str]()
    few = np.minimum(found["n_rises"], found["n_falls"]) < _FEWEST_MOVES
    for series in np.flatnonzero(np.isnan(found["p"]) | few).tolist():
        rows, rises, falls = (found[name][series] for name in ("n_rows", "n_rises", "n_falls"))
        values = study.panel.values[slice(*study.panel.offsets[series : series + 2])]
        if np.isnan(found["freedom"][series]):
            reason = Reason(
                f"{count(rows, 'row')} with all values and their lags known, too few to test",
                "use a longer series, or fewer lags or regressors",
            )
        elif few[series]:
            reason = Reason(
                f"{driver!r} has {count(rises, 'rise')} and {count(falls, 'fall')}, and "
                f"the test needs {_FEWEST_MOVES} of each"
            )
        elif np.nanmin(values) == np.nanmax(values):
            reason = Reason("its values never change, so there is no effect to measure")
        else:
            reason = Reason(
                f"the rises and falls of {driver!r} cannot be told apart from the trend and the "
                "other regressors",
                "use a driver whose moves vary, or fewer regressors",
            )
        reasons[series] = reason
    return reasons


def _tables(study: Study, series: Ints, found: Measures) -> dict[str, Any]:
    def wide(names: tuple[str, ...]) -> pl.DataFrame:
        return stacked(study.panel, [(series, {name: found[name][series] for name in names})])

    def long(key: str, labels: pl.Series, columns: dict[str, Any]) -> pl.DataFrame:
        keys = labels.gather(np.tile(np.arange(len(labels)), len(series)))
        return study.panel.table(np.repeat(series, len(labels)), {key: keys, **columns})

    def compared(name: str, key: str, labels: Sequence[int]) -> pl.DataFrame:
        values = found[name][series]
        test = inference(values[:, :, 2:])
        columns = {
            "up": values[:, :, 0].ravel(),
            "down": values[:, :, 1].ravel(),
            "difference": test.pop("estimate"),
        }
        return long(key, pl.Series(labels), columns | test).drop("se")

    controls = pl.Series(study.controls, dtype=pl.String)
    return {
        "effects": long("term", pl.Series(TERMS), inference(found["effects"][series])),
        "summary": wide(_SUMMARY),
        "response": partial(compared, "response", "lag", range(found["response"].shape[1])),
        "by_lags": partial(compared, "by_lags", "lags", study.lag_counts),
        "controls": long("term", controls, inference(found["controls"][series])),
        "sample": wide(_SAMPLE),
    }
