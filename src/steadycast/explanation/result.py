"""What `explain` returns."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from steadycast.core.panel import Panel
from steadycast.errors import InputError, LeftOutWarning
from steadycast.explanation.history import history_kinds
from steadycast.explanation.pipeline import Settings
from steadycast.explanation.tables import HistoryRows, Piece
from steadycast.explanation.verdict import panel_verdict, remark_notes, series_verdict
from steadycast.forecasting.tables import TableRows, join_rows
from steadycast.parallel import run_pieces
from steadycast.result import Result, Table, series_to_draw
from steadycast.wording import count

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Explanation(Result):
    """The result of `explain`. A part that the model lacks is null.

    Attributes
    ----------
    components
        Each forecast, and the parts that sum to it.
    contributions
        The `regressors` part of each forecast, by regressor.
    members
        Each member's `weight` in each forecast, and its own `forecast`.
    history
        Each value of the data, the parts that sum to it, and the seasonally `adjusted` value. It
        is computed when first used.
    ranking
        Each series' regressors, by their mean absolute contribution.
    summary
        Each series' model, its `driver`, the mean size of each part, and whether its `history` is
        exact or approximate.
    missing_history
        The series that are not in `history`, each with its `reason`.
    """

    title = "Explanation"
    null = "?"
    components = Table()
    contributions = Table()
    members = Table()
    history = Table()
    ranking = Table()
    summary = Table()
    missing_history = Table()

    pieces: tuple[Piece, ...]
    settings: Settings

    def describe(self) -> str:
        if len(self.pieces) == 1 and len(self.pieces[0].windows) == 1:
            return self.describe_series(int(self.pieces[0].windows.series[0]))
        first = self.table("ranking").filter(pl.col("rank") == 1, pl.col("importance") > 0)
        drivers = [driver for piece in self.pieces for driver in piece.sizes()["driver"]]
        return panel_verdict(pl.Series("driver", drivers), first["regressor"])

    def describe_series(self, series: int) -> str:
        """Give the verdict on the series at this index of the panel."""
        piece = self._piece(series)
        _, missing = history_kinds(piece.run(), self.settings)
        return series_verdict(
            join_rows(self.panel, [piece.summary_rows(self.settings)]),
            self.rows("components", series),
            self.rows("ranking", series),
            missing.get(0),
            unsplit=bool(piece.remarked("unsplit")[0] or piece.remarked("partless")[0]),
            members=self.rows("members", series),
        )

    def draw(self, series: int) -> Figure:
        return self._chart(series, None)

    def plot(self, series: Any = None, date: Any = None) -> Figure:
        """Draw one series' parts over time, and a waterfall for one date, by default the first."""
        return self._chart(series_to_draw(self.panel, self.failed, series), date)

    def waterfall(self, date: Any = None, series: Any = None) -> Figure:
        """Draw how the parts add up to the forecast for one date, by default the first."""
        from steadycast.explanation.chart import waterfall_chart

        index = series_to_draw(self.panel, self.failed, series)
        return waterfall_chart(self._on_date(index, date))

    def _chart(self, series: int, date: Any) -> Figure:
        from steadycast.explanation.chart import explanation_chart

        # Drawing one series must not cost the history of the whole panel.
        history = self._piece(series).history_rows(self.settings, ("shifts",)).found
        rows = slice(*self.panel.offsets[series : series + 2])
        actual = self.panel.values[rows]
        times = self.panel.calendar.times(np.full(len(actual), series), np.arange(len(actual)))
        return explanation_chart(
            self.panel.label(series),
            times.alias(self.panel.time_name),
            actual,
            join_rows(self.panel, [history]),
            self.rows("components", series),
            self.rows("contributions", series),
            self._on_date(series, date),
        )

    def _on_date(self, series: int, date: Any) -> tuple[str, dict[str, Any], dict[str, float]]:
        """Return the name of one forecast's date, its components and its contributions."""
        calendar, time = self.panel.calendar, self.panel.time_name
        components, first = self.rows("components", series), self._piece(series).windows.stops[0]
        position = first
        if date is not None:
            position = calendar.locate(np.array([series]), date)[0]
            after = calendar.locate(np.array([series]), date, side="right")[0]
            if not first <= position < first + components.height or after <= position:
                ends = (calendar.text(series, first + n) for n in (0, components.height - 1))
                raise InputError(
                    f"There is no forecast for {date}; choose a time from {' to '.join(ends)}."
                )
        row = components.slice(int(position - first), 1)
        listed = self.rows("contributions", series).join(
            row, on=time, how="semi", maintain_order="left"
        )
        contributions = dict(listed.select("regressor", "value").rows())
        return calendar.text(series, position), row.row(0, named=True), contributions

    def _piece(self, series: int) -> Piece:
        """Return the piece of this series alone."""
        piece = next(piece for piece in self.pieces if series in piece.windows.series)
        return piece.only(piece.windows.series == series)


def gather(
    panel: Panel,
    pieces: Sequence[Piece],
    failed: pl.DataFrame,
    settings: Settings,
    top_k: int,
    threads: int | None,
    notes: Sequence[str] = (),
) -> Explanation:
    """Make the result. Only the main table is built now."""
    pieces = tuple(piece for piece in pieces if len(piece.windows))

    def table(rows: Callable[[Piece], TableRows]) -> Callable[[], pl.DataFrame]:
        return lambda: join_rows(panel, map(rows, pieces))

    @cache
    def histories() -> list[HistoryRows]:
        return run_pieces(lambda piece: piece.history_rows(settings), pieces, threads)

    def missing_history() -> pl.DataFrame:
        return join_rows(panel, [rows.missing for rows in histories()])

    def history() -> pl.DataFrame:
        if len(reasons := missing_history()["reason"]):
            message = (
                f"The history leaves out {count(len(reasons), 'series')}; the table "
                f"missing_history says why. The first: {reasons[0]}."
            )
            warnings.warn(message, LeftOutWarning, stacklevel=4)
        return join_rows(panel, [rows.found for rows in histories()])

    remarks: Counter[str] = Counter()
    for piece in pieces:
        remarks.update({kind: int(where.sum()) for kind, where in piece.remarks.items()})
    return Explanation(
        tables={
            "components": table(Piece.component_rows)(),
            "contributions": table(lambda piece: piece.contribution_rows(top_k)),
            "members": table(Piece.member_rows),
            "history": history,
            "ranking": table(Piece.ranking_rows),
            "summary": table(lambda piece: piece.summary_rows(settings)),
            "missing_history": missing_history,
        },
        notes=(*notes, *remark_notes(remarks, len(panel))),
        panel=panel,
        failed=failed,
        pieces=pieces,
        settings=settings,
    )
