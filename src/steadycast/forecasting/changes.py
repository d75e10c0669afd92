"""`changes`: what moved since the last plan, and why."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from steadycast.core.limits import check_horizon
from steadycast.core.panel import Panel
from steadycast.errors import InputError
from steadycast.forecasting.fits import Fits
from steadycast.forecasting.movement import Movement, Plan, compare
from steadycast.forecasting.notes import NAMED
from steadycast.forecasting.storage.file import load
from steadycast.io.source import is_path
from steadycast.result import Result, Table, times_of
from steadycast.wording import count, listing, number, percent

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Changes(Result):
    """What `changes` found.

    Attributes
    ----------
    changes
        A row for each series, the most pressing first: the `old` and the `new` forecast, summed
        over the dates that both cover, their `change`, the `reason`, and the error `at_stake`.
    """

    title = "Changes"
    changes = Table()

    movement: Movement
    ranked: np.ndarray  # the series of the table's first rows
    moved: np.ndarray  # of those, the rows of the series that need a look

    def describe(self) -> str:
        table = self.table()
        both = table.drop_nulls("change")
        sentences = ["The two forecasts share no date; give a longer horizon to compare them."]
        if both.height:
            old, new = both["old", "new"].sum().row(0)
            share = f" ({percent(new / old - 1, 1)})" if old else ""
            sentences = [
                f"Over the dates that both forecast, the total of {count(both.height, 'series')} "
                f"went from {number(old)} to {number(new)}{share}."
            ]
        named = [
            f"{self.panel.label(self.ranked[row])} ({table['reason'][row]})"
            for row in self.moved[:NAMED].tolist()
        ]
        sentences.append(
            f"{count(len(self.moved), 'series')} moved by more than the old intervals allowed for, "
            f"most of all {listing(named)}."
            if named
            else "No series moved by more than its old intervals allowed for."
        )
        for reason, words in (("new series", "New"), ("no longer forecast", "No longer forecast")):
            if found := (table["reason"] == reason).sum():
                sentences.append(f"{words}: {count(int(found), 'series')}.")
        return " ".join(sentences)

    def plot(self, series: Any = None) -> Figure:
        """Draw both forecasts of the series with this id, or else of the first that moved."""
        first = self.ranked[self.moved[0] if len(self.moved) else 0]
        return self.draw(int(first)) if series is None else super().plot(series)

    def draw(self, series: int) -> Figure:
        from steadycast.charts.changes import changes_chart
        from steadycast.forecasting.plot import history_of

        def rows(plan: Plan, start: int) -> pl.DataFrame:
            point, lo, hi, _ = (each[series] for each in plan)
            time = times_of(self.panel, series, start + np.arange(len(point)))
            return pl.DataFrame({"time": time, "forecast": point, "lo": lo, "hi": hi})

        times, actual = history_of(self.panel, series)
        sources, ends, before, after, columns, *_ = self.movement
        return changes_chart(
            pl.DataFrame({"time": times, "actual": actual}),
            rows(before, ends[series]) if sources[series] >= 0 else None,
            rows(after, len(times)),
            f"{self.panel.label(series)}: {columns['reason'][series]}",
        )


def changes(old_fits: Any, new_fits: Any, horizon: int, future: Any = None) -> Changes:
    """Say how far each series moved between two sets of fits and why, by what is at stake.

    A series' `surprise` is in standard deviations of its old forecast: the larger of the new
    values' worst miss and the move of the forecast itself.

    Parameters
    ----------
    old_fits, new_fits : Fits, or the path of a saved model
        Such as fits and their update. Series are matched by id.
    horizon : int
        Periods that each forecasts from its own end.
    future : path, frame or "forecast", optional
        The regressors' values over the new fits' horizon.

    Returns
    -------
    Changes
        With the table `changes`, a `verdict` and a `plot`.

    Examples
    --------
    >>> import steadycast as sc
    >>> fits = sc.fit([10.0, 12.0, 11.0], sc.Naive())
    >>> sc.changes(fits, fits.update([20.0]), 3).changes.drop("surprise", "at_stake").row(0)
    (22.0, 40.0, 18.0, 'new values above the forecast')
    """
    horizon = check_horizon(horizon)
    old, new = _as_fits("old_fits", old_fits), _as_fits("new_fits", new_fits)
    movement = compare(old, new, horizon, future)
    sources, _, before, after, columns, gross, moved = movement
    ranked = np.lexsort((-columns["at_stake"], ~gross, ~np.isnan(columns["at_stake"])))
    ranked = ranked[~np.isnan(np.fmax(before.point, after.point)[ranked, 0])]
    table = new.panel.table(ranked, {name: values[ranked] for name, values in columns.items()})
    dropped = _dropped(old.panel, np.setdiff1d(old.fitted_series, sources), table)
    return Changes(
        tables={"changes": pl.concat([table, dropped], how="diagonal")},
        panel=new.panel,
        failed=new.failed.clear(),
        movement=movement,
        ranked=ranked,
        moved=np.flatnonzero(moved[ranked]),
    )


def _as_fits(name: str, fits: Any) -> Fits:
    if is_path(fits):
        return load(fits)
    if not isinstance(fits, Fits):
        raise InputError(
            f"{name} is a {type(fits).__name__}; give what `fit` or `update` returned, or the "
            "path of a saved model."
        )
    return fits


def _dropped(old: Panel, series: np.ndarray, table: pl.DataFrame) -> pl.DataFrame:
    """Return the rows of series that only the old fits have, with the table's ids and types."""
    ids = zip(old.id_columns, table, strict=False)
    rows = {like.name: key.gather(series).cast(like.dtype, strict=False) for key, like in ids}
    return pl.DataFrame({**rows, "reason": np.full(len(series), "no longer forecast")})
