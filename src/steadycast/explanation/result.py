"""What `explain` returns."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from steadycast.core.panel import Panel
from steadycast.errors import InputError, LeftOutWarning
from steadycast.explanation.tables import Piece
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

    def describe(self) -> str:
        if sum(len(piece.series) for piece in self.pieces) == 1:
            (flags,) = self.pieces[0].flags
            return series_verdict(self.table, unsplit=flags["unsplit"] or flags["partless"])
        first = self.table("ranking").filter(pl.col("rank") == 1, pl.col("importance") > 0)
        drivers = np.concatenate([piece.sizes()["driver"] for piece in self.pieces])
        return panel_verdict(drivers.tolist(), first["regressor"].to_list())

    def plot(self, series: Any = None, date: Any = None) -> Figure:
        """Draw one series' parts over time, and a waterfall for one date, by default the first."""
        return self.draw(series_to_draw(self.panel, self.failed, series), date)

    def waterfall(self, date: Any = None, series: Any = None) -> Figure:
        """Draw how the parts add up to the forecast for one date, by default the first."""
        from steadycast.explanation.chart import waterfall_chart

        return waterfall_chart(self._on_date(series_to_draw(self.panel, self.failed, series), date))

    def draw(self, series: int, date: Any = None) -> Figure:
        from steadycast.explanation.chart import explanation_chart
        from steadycast.forecasting.plot import history_of

        # Drawing one series must not cost the history of the whole panel.
        piece = next(piece for piece in self.pieces if series in piece.series)
        history, _ = piece.take(np.flatnonzero(piece.series == series)).history_rows("shifts")
        return explanation_chart(
            self.panel.label(series),
            *history_of(self.panel, series),
            join_rows(self.panel, [history]),
            self.rows("components", series),
            self.rows("contributions", series),
            self._on_date(series, date),
        )

    def _on_date(self, series: int, date: Any) -> tuple[str, dict[str, Any], dict[str, float]]:
        """Return the name of one forecast's date, its components and its contributions."""
        calendar, components = self.panel.calendar, self.rows("components", series)
        position = first = self.panel.lengths[series]
        if date is not None:
            (position,), (after,) = (
                calendar.locate(np.array([series]), date, side) for side in ("left", "right")
            )
            if not first <= position < min(first + components.height, after):
                ends = (calendar.text(series, first + n) for n in (0, components.height - 1))
                raise InputError(
                    f"There is no forecast for {date}; choose a time from {' to '.join(ends)}."
                )
        row, listed = components[int(position - first)], self.rows("contributions", series)
        listed = listed.filter(listed[self.panel.time_name] == row[self.panel.time_name])
        contributions = dict(listed["regressor", "value"].rows())
        return calendar.text(series, position), row.row(0, named=True), contributions


def gather(
    panel: Panel,
    pieces: Sequence[Piece],
    failed: pl.DataFrame,
    top_k: int,
    threads: int | None,
    notes: Sequence[str] = (),
) -> Explanation:
    """Make the result. Only the main table is built now."""
    pieces = tuple(piece for piece in pieces if len(piece.series))

    def table(rows: Callable[[Piece], TableRows]) -> Callable[[], pl.DataFrame]:
        return lambda: join_rows(panel, map(rows, pieces))

    @cache
    def histories() -> list[pl.DataFrame]:
        tables = zip(*run_pieces(Piece.history_rows, pieces, threads), strict=True)
        return [join_rows(panel, rows) for rows in tables]

    def history() -> pl.DataFrame:
        found, missing = histories()
        if missing.height:
            message = (
                f"The history leaves out {count(missing.height, 'series')}; the table "
                f"missing_history says why. The first: {missing['reason'][0]}."
            )
            warnings.warn(message, LeftOutWarning, stacklevel=4)
        return found

    flags = np.concatenate([piece.flags for piece in pieces])
    return Explanation(
        tables={
            "components": table(Piece.component_rows)(),
            "contributions": table(lambda piece: piece.contribution_rows(top_k)),
            "members": table(Piece.member_rows),
            "history": history,
            "ranking": table(Piece.ranking_rows),
            "summary": table(Piece.summary_rows),
            "missing_history": lambda: histories()[1],
        },
        notes=(*notes, *remark_notes(flags, len(panel))),
        panel=panel,
        failed=failed,
        pieces=pieces,
    )
