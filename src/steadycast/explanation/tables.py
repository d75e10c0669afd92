"""The rows of an explanation's tables, for one piece of a panel."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from steadycast.arrays import ROUNDING, Floats, Ints, run_means
from steadycast.core.batch import Batch
from steadycast.core.marginals import NODES, Tabulated
from steadycast.core.panel import TIME, Panel
from steadycast.core.rows import Rows
from steadycast.core.windows import Windows
from steadycast.explanation.parts import COMPONENTS, sum_known
from steadycast.explanation.regressors import calendar_effects
from steadycast.explanation.split import Splitter
from steadycast.forecasting.tables import TableRows
from steadycast.io.table import free_name
from steadycast.models.blend.blended_run import BlendedRun
from steadycast.models.fitted import Fitted
from steadycast.models.run import Run

COLUMNS = ("forecast", *COMPONENTS, "other")

# A part is lost in the noise below this share of the series' mean change from row to row.
_FAINT = 0.2
_NO_HISTORY = {
    "unsplit": "some point of its season was never observed",
    "imprecise": (
        "rounding would swamp its decomposition, as its model has too many roots near the unit "
        "circle; try a smaller model, or a Fourier term for a long season"
    ),
    "partless": "its model has no trend or season of its own",
}


@dataclass(frozen=True, kw_only=True)
class Piece(Rows):
    """Some explained series: their fits, and the parts of their forecasts."""

    panel: Panel
    splitter: Splitter
    series: Ints
    fitted: Fitted
    flags: np.ndarray
    components: Floats  # (windows, horizon, COLUMNS)
    regressors: list[str]
    contributions: Floats  # (windows, horizon, regressors): NaN for other series' calendar effects
    weights: Floats  # (windows, horizon, members)
    forecasts: Floats

    @classmethod
    def of(cls, panel: Panel, run: Run, point: Floats, splitter: Splitter) -> Piece:
        """Explain the forecasts of a run of whole series, leaving out those that have none."""
        parts, flags = splitter.forecast(run, point.ravel())
        columns = np.broadcast_arrays(point.ravel(), *(parts[name] for name in COLUMNS[1:]))
        forecasts, weights = point[None], np.ones((1, *point.shape))
        if isinstance(run, BlendedRun):
            forecasts = np.array([Tabulated(NODES, table).mean() for table in run.tables()])
            weights = run.step_weights * ~np.isnan(forecasts)

        def by_step(rows: list[Floats] | Floats) -> Floats:
            return np.moveaxis(np.reshape(rows, (len(rows), *point.shape)), 0, -1)

        piece = cls(
            panel=panel,
            splitter=splitter,
            series=run.batch.series,
            fitted=run.fitted,
            flags=flags,
            components=by_step([*columns]),
            regressors=[*parts.contributions],
            contributions=by_step([*parts.contributions.values()]),
            weights=_shares(by_step(weights)),
            forecasts=by_step(forecasts),
        )
        kept = np.isfinite(point).all(axis=1)
        return piece if kept.all() else piece.take(np.flatnonzero(kept))

    def batch(self) -> Batch:
        return Windows.from_start(self.panel, self.series, self.panel.lengths[self.series]).batch()

    def _dated(self, cells: tuple[Ints, ...], **columns: np.ndarray) -> TableRows:
        """Return a row for each cell, whose first indexes are its window and its step."""
        series = self.series[cells[0]]
        return TableRows(series, {TIME: self.panel.lengths[series] + cells[1], **columns})

    def component_rows(self) -> TableRows:
        cells = np.nonzero(np.isfinite(self.components[..., 0]))
        return self._dated(cells, **dict(zip(COLUMNS, self.components[cells].T, strict=True)))

    def member_rows(self) -> TableRows:
        """Each member that has a say in each forecast."""
        names = np.array([name for name, _, _ in self.fitted.weighted_members()], dtype=object)
        cells = np.nonzero(self.weights > 0)
        return self._dated(
            cells,
            member=names[cells[2]],
            weight=self.weights[cells],
            forecast=self.forecasts[cells],
        )

    def _ranked(self, values: Floats) -> tuple[np.ndarray, Floats, Floats]:
        """Sort the regressors by size, and return their names, values and shares."""
        order = np.argsort(-abs(values), kind="stable")
        values = np.take_along_axis(values, order, axis=-1)
        return np.array(self.regressors, object)[order], values, _shares(np.nan_to_num(abs(values)))

    def contribution_rows(self, top_k: int) -> TableRows:
        """The largest contributions to each forecast, then the sum of the rest. No zeros."""
        names, values, shares = self._ranked(np.nan_to_num(self.contributions))
        if len(self.regressors) > top_k:
            names[..., top_k] = free_name("other", self.regressors)
            for each in (values, shares):
                each[..., top_k] = each[..., top_k:].sum(axis=-1)
        cells = np.nonzero(shares[..., : top_k + 1] > 0)
        return self._dated(cells, regressor=names[cells], value=values[cells], share=shares[cells])

    def ranking_rows(self) -> TableRows:
        """Each series' regressors, by their mean absolute contribution over the horizon."""
        steps = abs(self.contributions)
        names, sizes, shares = self._ranked(steps.cumsum(axis=1)[:, -1] / steps.shape[1])
        windows, places = cells = np.nonzero(~np.isnan(sizes))
        columns = {"regressor": names[cells], "importance": sizes[cells], "share": shares[cells]}
        return TableRows(self.series[windows], {"rank": places + 1, **columns})

    def sizes(self) -> dict[str, np.ndarray]:
        """How far each part moves each forecast from its first level, and the largest's name."""
        moves = dict(zip(COLUMNS, np.moveaxis(self.components, -1, 0).copy(), strict=True))
        moves["trend"] -= moves["trend"][:, :1]
        # Regressors that pull against each other drive a forecast no less for that.
        moves["regressors"][:] = sum_known(np.moveaxis(abs(self.contributions), -1, 0))
        drivers = ("trend", "seasonal", "transitory", "regressors", "other")
        sizes = {name: abs(moves[name]).mean(axis=1) for name in drivers}
        batch = self.batch()
        change = run_means(abs(batch.y - batch.earlier(batch.y, 1)), batch.offsets)
        floor = np.fmax(ROUNDING * abs(moves["forecast"]).max(axis=1), _FAINT * change)
        largest = np.nan_to_num([floor, *sizes.values()]).argmax(axis=0)
        return {"driver": np.array(["level", *drivers])[largest], **sizes}

    def summary_rows(self) -> TableRows:
        """Each series' model, what drives its forecast, and the kind of its history."""
        flags = self.splitter.history_flags(self.fitted.run(self.batch()))
        kinds = [_reasons(flags) != "", flags["approximate"]]
        columns = {
            "structure": np.array(self.fitted.structure()),
            "transform": np.array(self.fitted.transform.labels()),
            **self.sizes(),
            "regrouped": self.flags["regrouped"],
            "history": np.select(kinds, ["", "approximate"], "exact"),
        }
        return TableRows(self.series, columns)

    def history_rows(self, *more: str) -> tuple[TableRows, TableRows]:
        """The rows of `history`, with any `more` parts, and those of `missing_history`."""
        batch = self.batch()
        run = self.fitted.run(batch)
        parts, flags = self.splitter.history(run)
        recurring = [parts[key] for key in ("seasonal", *calendar_effects(self.fitted.design))]
        columns = {TIME: batch.positions, "actual": batch.y}
        columns |= {name: parts[name] for name in (*COMPONENTS, "shocks", *more)}
        columns["adjusted"] = run.batch.y - sum_known([0.0, *recurring])
        reasons = _reasons(flags)
        kept, missing = batch.spread(reasons == ""), reasons != ""
        found = {name: np.broadcast_to(each, len(kept))[kept] for name, each in columns.items()}
        return (
            TableRows(batch.spread(self.series)[kept], found),
            TableRows(self.series[missing], {"reason": reasons[missing]}),
        )


def _reasons(flags: np.ndarray) -> np.ndarray:
    """Return why each window has no history, or ""."""
    return np.select([flags[kind] for kind in _NO_HISTORY], [*_NO_HISTORY.values()], "")


def _shares(sizes: Floats) -> Floats:
    """Divide the last axis by its sum; NaN if that is zero."""
    totals = sizes.cumsum(axis=-1)[..., -1:]  # In order, so that trailing zeros change no bit.
    return sizes / np.where(totals > 0, totals, np.nan)
