"""What every check returns: named tables, a verdict in plain words and a chart."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from steadycast.arrays import Ints
from steadycast.errors import InputError
from steadycast.wording import column_cells, count

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure

    from steadycast.core.panel import Panel

_ROWS_DISPLAYED = 20


class Table:
    """Declare a table as an attribute of a result: `scores = Table()`."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, result: Answer | None, owner: type | None = None) -> Any:
        return self if result is None else result.export(result.table(self.name))


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Answer(ABC):
    """Tables and a verdict. Checks of a panel derive from `Result` instead.

    Attributes
    ----------
    tables
        Polars tables by name, the main one first. A function in place of a table is called when
        the table is first asked for.
    notes
        What a reader should know besides the verdict: assumptions, and anything left out.
    """

    title: ClassVar[str]
    null: ClassVar[str] = ""  # how a null is shown to people

    tables: dict[str, pl.DataFrame | Callable[[], pl.DataFrame]]
    notes: tuple[str, ...] = ()

    @abstractmethod
    def describe(self) -> str:
        """Put the verdict into words."""

    @abstractmethod
    def plot(self) -> Figure:
        """Draw the result."""

    @cached_property
    def verdict(self) -> str:
        """What the check found, in plain words."""
        return self.describe()

    def table(self, name: str | None = None) -> pl.DataFrame:
        """Return a table as Polars, whatever the caller's frame type; by default the main one."""
        name = name or next(iter(self.tables))
        table = self.tables[name]
        if callable(table):
            table = self.tables[name] = table()
        return table

    def export(self, table: pl.DataFrame) -> Any:
        """Return a Polars table in the caller's frame type."""
        return table

    def __getstate__(self) -> dict[str, Any]:
        # The functions behind lazy tables may be closures, which cannot be pickled.
        return {**self.__dict__, "tables": {name: self.table(name) for name in self.tables}}

    def _remarks(self) -> list[str]:
        return [*self.notes, f"Tables: {', '.join(self.tables)}."]

    def __repr__(self) -> str:
        return "\n".join([f"{self.title}: {self.verdict}", str(self.table()), *self._remarks()])

    def _repr_html_(self) -> str:
        table = self.table()
        shown = table.head(_ROWS_DISPLAYED)
        remarks = self._remarks()
        if shown.height < table.height:
            remarks.insert(0, f"The first {shown.height} of {count(table.height, 'row')}.")
        columns = [column_cells(column.to_list(), self.null) for column in shown]
        rows = "".join(f"<tr>{_tagged('td', row)}</tr>" for row in zip(*columns, strict=True))
        # The two classes stop notebooks from typesetting text between dollar signs.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"{_tagged('h4', [self.title])}{_tagged('p', self.verdict.splitlines())}"
            f"<table><thead><tr>{_tagged('th', shown.columns)}</tr></thead>"
            f"<tbody>{rows}</tbody></table>{_tagged('p', remarks)}</div>"
        )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result(Answer):
    """The answer of a check on one series or a panel.

    A subclass sets `title`, declares each table with `Table()`, and writes `describe` and `draw`.
    To add fields, repeat this class's `dataclass` line.

    Attributes
    ----------
    panel
        The data that was checked.
    failed
        The Polars table from `Panel.report_failures`; `failures` is the same in the caller's
        frame type.
    """

    panel: Panel
    failed: pl.DataFrame

    @abstractmethod
    def draw(self, series: int) -> Figure:
        """Draw the series at this index of the panel."""

    @property
    def failures(self) -> Any:
        """The series that could not be checked, each with its `error`."""
        return self.export(self.failed)

    def export(self, table: pl.DataFrame) -> Any:
        return self.panel.export(table)

    def rows(self, name: str, series: int) -> pl.DataFrame:
        """Return the rows of a table that belong to the series at this index of the panel."""
        return rows_of(self.panel, self.table(name), series)

    def plot(self, series: Any = None) -> Figure:
        """Draw one series: the one with this id, or else the first that did not fail."""
        return self.draw(series_to_draw(self.panel, self.failed, series))

    def _remarks(self) -> list[str]:
        remarks = super()._remarks()
        if self.failed.height:
            remarks.insert(0, f"{count(self.failed.height, 'series')} failed; see `failures`.")
        return remarks


def rows_of(panel: Panel, table: pl.DataFrame, series: int) -> pl.DataFrame:
    """Return the rows of a table that belong to the series at this index of the panel."""
    if not panel.id_names:
        return table
    key = panel.table(np.array([series]), {})
    return table.join(key, on=key.columns, how="semi", nulls_equal=True, maintain_order="left")


def series_to_draw(panel: Panel, failed: pl.DataFrame, key: Any = None) -> int:
    """Return the index of the series with this id, or of the first that did not fail."""
    if key is None:
        return next(i for i in range(len(panel)) if rows_of(panel, failed, i).is_empty())
    series = panel.index(key)
    if errors := rows_of(panel, failed, series)["error"].to_list():
        raise InputError(f"Series {panel.label(series)} failed, so it has no chart: {errors[0]}")
    return series


def _tagged(tag: str, texts: list[str] | tuple[str, ...]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)


def times_of(panel: Panel, series: int, positions: Ints) -> pl.Series:
    """Return the times of these positions in the series at this index of the panel."""
    return panel.calendar.times(np.full(len(positions), series), positions)
