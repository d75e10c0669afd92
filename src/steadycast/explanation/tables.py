"""The rows of an explanation's tables, for one piece of a panel."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from steadycast.arrays import Bools, Floats, Ints, ranges, run_means
from steadycast.core.marginals import NODES, Tabulated
from steadycast.core.panel import TIME, Panel
from steadycast.core.windows import Windows
from steadycast.explanation.forecast import Flags, forecast_parts
from steadycast.explanation.history import Missing, history_kinds, history_parts
from steadycast.explanation.parts import COMPONENTS, Parts
from steadycast.explanation.pipeline import Settings, calendar_effects
from steadycast.forecasting.tables import TableRows
from steadycast.io.table import free_name
from steadycast.models.blend.blended_run import BlendedRun
from steadycast.models.fitted import Fitted
from steadycast.models.run import Run

COMPONENT_COLUMNS = {
    TIME: object,
    "forecast": float,
    **dict.fromkeys((*COMPONENTS, "other"), float),
}

# A part drives nothing if it moves a forecast by less than these shares: of the forecast, which is
# rounding error, or of the series' mean change from row to row, which is lost in its noise.
_STILL, _FAINT = 1e-9, 0.2


class HistoryRows(NamedTuple):
    """Some rows of `history`, and of the table that says why other series have none."""

    found: TableRows
    missing: TableRows


@dataclass(frozen=True)
class Piece:
    """Some explained series: their fits, and the parts of their forecasts."""

    windows: Windows
    fitted: Fitted
    point: Floats  # (windows, horizon)
    parts: Parts
    remarks: Flags
    members: Floats  # (windows, horizon, members, 2): each one's weight and forecast

    @classmethod
    def of(cls, panel: Panel, run: Run, point: Floats, settings: Settings) -> Piece:
        """Explain the forecasts of a run, leaving out the windows that have none."""
        batch = run.batch
        windows = Windows(panel, batch.series, batch.starts, batch.stops)
        piece = cls(
            windows, run.fitted, point, *forecast_parts(run, point, settings), _members(run, point)
        )
        return piece.only(np.isfinite(point.sum(axis=1)))

    def only(self, kept: Bools) -> Piece:
        """Return the piece of these windows."""
        if kept.all():
            return self
        return Piece(
            self.windows[kept],
            self.fitted.take(np.flatnonzero(kept)),
            self.point[kept],
            self.parts.only(kept),
            {kind: where[kept] for kind, where in self.remarks.items()},
            self.members[kept],
        )

    def run(self) -> Run:
        """Apply the fits to their data again, which is cheaper than keeping a copy of it."""
        return self.fitted.run(self.windows.batch())

    def _dates(self) -> tuple[Ints, Ints]:
        """Return the series and the position of each forecast."""
        horizon, windows = self.point.shape[1], self.windows
        positions = ranges(windows.stops, np.full(len(windows), horizon))
        return np.repeat(windows.series, horizon), positions

    def component_rows(self) -> TableRows:
        series, positions = self._dates()
        columns = {name: self.parts[name] for name in (*COMPONENTS, "other")}
        return TableRows(series, {TIME: positions, "forecast": self.point.ravel(), **columns})

    def member_rows(self) -> TableRows:
        """Each member that has a say in each forecast."""
        series, positions = self._dates()
        names = np.array([name for name, _, _ in self.fitted.weighted_members()], dtype=object)
        weights, forecasts = self.members.reshape(len(series), len(names), 2).transpose(2, 0, 1)
        rows, members = listed = np.nonzero(weights > 0)
        columns = {
            "member": names[members],
            "weight": weights[listed],
            "forecast": forecasts[listed],
        }
        return TableRows(series[rows], {TIME: positions[rows], **columns})

    def _contributions(self) -> tuple[list[str], Floats]:
        """Return the regressors' names, and their (forecasts, regressors) contributions.

        They are NaN for a calendar effect that only other series have.
        """
        named = self.parts.contributions
        values = np.reshape(list(named.values()), (len(named), self.point.size))
        return list(named), np.ascontiguousarray(values.T)

    def contribution_rows(self, top_k: int) -> TableRows:
        """The largest contributions to each forecast, then the sum of the rest. No zeros."""
        names, values = self._contributions()
        values = np.nan_to_num(values)
        order = np.argsort(-np.abs(values), axis=1, kind="stable")
        values = np.take_along_axis(values, order, axis=1)
        shares = _shares(np.abs(values))
        if len(names) > top_k:
            values, shares = (
                np.column_stack([each[:, :top_k], each[:, top_k:].sum(axis=1)])
                for each in (values, shares)
            )
            order[:, top_k] = len(names)
        rows, _ = listed = np.nonzero(shares > 0)
        series, positions = self._dates()
        labels = np.array([*names, free_name("other", names)], dtype=object)
        columns = {"regressor": labels[order[listed]], "value": values[listed]}
        return TableRows(series[rows], {TIME: positions[rows], **columns, "share": shares[listed]})

    def ranking_rows(self) -> TableRows:
        """Each series' regressors, by their mean absolute contribution over the horizon."""
        names, values = self._contributions()
        steps = np.abs(values).reshape(*self.point.shape, len(names))
        sizes = steps.cumsum(axis=1)[:, -1] / steps.shape[1]
        order = np.argsort(-sizes, axis=1, kind="stable")
        sizes = np.take_along_axis(sizes, order, axis=1)
        windows, places = listed = np.nonzero(~np.isnan(sizes))
        columns = {
            "rank": places + 1,
            "regressor": np.array(names, dtype=object)[order[listed]],
            "importance": sizes[listed],
            "share": _shares(np.nan_to_num(sizes))[listed],
        }
        return TableRows(self.windows.series[windows], columns)

    def sizes(self) -> dict[str, np.ndarray]:
        """How far each part moves each forecast from its first level, and the largest's name."""
        shape = self.point.shape
        trend = self.parts["trend"].reshape(shape)
        # Regressors that pull against each other drive a forecast no less for that.
        pulls = {name: np.abs(values) for name, values in self.parts.contributions.items()}
        moves = {
            "trend": trend - trend[:, :1],
            "seasonal": self.parts["seasonal"],
            "transitory": self.parts["transitory"],
            "regressors": replace(self.parts, contributions=pulls)["regressors"],
            "other": self.parts["other"],
        }
        sizes = {name: np.abs(each).reshape(shape).mean(axis=1) for name, each in moves.items()}
        batch = self.windows.batch()
        change = run_means(np.abs(batch.y - batch.earlier(batch.y, 1)), batch.offsets)
        floor = np.fmax(_STILL * np.abs(self.point).max(axis=1), _FAINT * change)
        largest = np.nan_to_num([floor, *sizes.values()]).argmax(axis=0)
        return {"driver": np.array(["level", *sizes], dtype=object)[largest], **sizes}

    def summary_rows(self, settings: Settings) -> TableRows:
        """Each series' model, what drives its forecast, and the kind of its history."""
        columns = {
            "structure": np.array(self.fitted.structure(), dtype=object),
            "transform": np.array(self.fitted.transform.labels(), dtype=object),
            **self.sizes(),
            "regrouped": self.remarked("regrouped"),
            "history": history_kinds(self.run(), settings)[0],
        }
        return TableRows(self.windows.series, columns)

    def remarked(self, kind: str) -> Bools:
        """Tell which windows have this kind of remark."""
        return self.remarks.get(kind, np.zeros(len(self.windows), dtype=bool))

    def history_rows(self, settings: Settings, more: tuple[str, ...] = ()) -> HistoryRows:
        """The rows of `history`, with columns for any `more` parts."""
        run = self.run()
        batch, (parts, missing) = run.batch, history_parts(run, settings)
        columns = {TIME: batch.positions, "actual": self.windows.batch().y}
        columns |= {name: parts[name] for name in (*COMPONENTS, "shocks", *more)}
        calendar = {name: parts.contributions[name] for name in calendar_effects(run.fitted.design)}
        recurring = Parts(parts.windows, {"seasonal": parts["seasonal"]}, calendar)
        columns["adjusted"] = batch.y - recurring.total()
        kept = ~np.isin(parts.windows, list(missing))
        found = {name: values[kept] for name, values in columns.items()}
        return HistoryRows(
            TableRows(batch.series[parts.windows[kept]], found), self._missing_rows(missing)
        )

    def _missing_rows(self, missing: Missing) -> TableRows:
        windows = np.array(sorted(missing), dtype=np.int64)
        reasons = np.array([missing[window] for window in sorted(missing)], dtype=object)
        return TableRows(self.windows.series[windows], {"reason": reasons})


def _members(run: Run, point: Floats) -> Floats:
    if not isinstance(run, BlendedRun):
        return np.stack([np.ones_like(point), point], axis=2)[:, :, None]
    means = np.array([Tabulated(NODES, table).mean() for table in run.tables()])
    weights = np.moveaxis(run.step_weights * ~np.isnan(means), 0, 2)
    return np.stack([_shares(weights), np.moveaxis(means, 0, 2)], axis=3)


def _shares(sizes: Floats) -> Floats:
    """Divide the last axis by its sum; NaN if that is zero."""
    totals = sizes.cumsum(axis=-1)[..., -1:]  # In order, so that trailing zeros change no bit.
    return sizes / np.where(totals > 0, totals, np.nan)
