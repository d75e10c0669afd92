"""What `effect` returns, and its verdict in words."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from steadycast.arrays import Bools
from steadycast.checks.effect.significance import FEWEST_PLACEBOS
from steadycast.checks.effect.spans import Totals
from steadycast.result import Result, Table
from steadycast.wording import Row, amount, count, moment, number, p_value

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Effect(Result):
    """The result of `effect`.

    Attributes
    ----------
    summary
        For the sum over each series' span: `actual`, `expected`, the `effect` from `lo` to `hi`,
        the same in `percent`, and `p`.
    path
        Each period's `actual` and `expected` value, with the model's interval for it.
    placebos
        The same comparison over earlier spans, and whether each strayed `as_large` a distance.
    """

    title = "Effect"
    summary = Table()
    path = Table()
    placebos = Table()

    level: float
    spans: Totals
    by_placebos: Bools  # for each span: whether placebos, and not the model, set its interval

    def describe(self) -> str:
        if len(self.spans.series) == 1:
            return self.describe_series(int(self.spans.series[0]))
        summary, chance = self.table("summary"), 1 - self.level / 100
        clear = summary.filter(pl.col("p") < chance)["effect"]
        text = (
            f"Of {count(summary.height, 'series')}, {(clear > 0).sum():,} ran clearly above what "
            f"was expected and {(clear < 0).sum():,} clearly below; chance alone would mark up to "
            f"about {number(chance * summary.height, 2)}."
        )
        if summary["percent"].count():
            text += f" The median effect is {_percent(summary['percent'].median())}."
        return text

    def describe_series(self, series: int) -> str:
        """Give the verdict on the series at this index of the panel."""
        row = self.rows("summary", series).row(0, named=True)
        times = self.rows("path", series)[self.panel.time_name]
        when = f"From {moment(times[0])} to {moment(times[-1])}"
        if len(times) == 1:
            when = f"At {moment(times[0])}"

        by_placebos = self.by_placebos[np.searchsorted(self.spans.series, series)]
        sentences = [
            _finding(row, self.level),
            f"{when} {_size(row, self.level)}.",
            _placebo_check(self.rows("placebos", series)["as_large"], row, bool(by_placebos)),
        ]
        return " ".join(sentences)

    def draw(self, series: int) -> Figure:
        from steadycast.checks.effect.chart import effect_chart

        return effect_chart(self, series)


def _percent(value: Any) -> str:
    return f"{value:+z,.1f}%"


def _finding(row: Row, level: float) -> str:
    if row["p"] is None:
        return "The effect cannot be tested."
    if row["p"] >= 1 - level / 100:
        return f"There is no clear effect ({p_value(row['p'])})."
    side = "above" if row["effect"] > 0 else "below"
    return f"The series ran clearly {side} what was expected ({p_value(row['p'])})."


def _size(row: Row, level: float) -> str:
    text = f"an effect of {amount(row['effect'])}"
    if row["lo"] is not None:
        text += f" ({level:g}% interval {amount(row['lo'])} to {amount(row['hi'])})"
    if row["percent"] is not None:
        text += f", or {_percent(row['percent'])}"
    if row["percent_lo"] is not None and row["percent_hi"] is not None:
        text += f" ({_percent(row['percent_lo'])} to {_percent(row['percent_hi'])})"
    actual, expected = amount(row["actual"]), amount(row["expected"])
    return f"the sum was {actual}, where {expected} was expected: {text}"


def _placebo_check(as_large: pl.Series, row: Row, by_placebos: bool) -> str:
    if len(as_large) < FEWEST_PLACEBOS:
        basis = (
            "the model has no intervals" if row["p"] is None else "this rests on the model alone"
        )
        return (
            f"The earlier data is too short for placebo spans, and {basis}; an earlier end would "
            "leave room for them."
        )
    strayed = as_large.sum() or "none"
    text = f"Of {len(as_large)} earlier spans of that length, {strayed} strayed as far"
    return f"{text}; their errors set the interval." if by_placebos else f"{text}."
