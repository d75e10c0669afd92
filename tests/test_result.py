import pickle
from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
import pytest

import steadycast as sc
from steadycast.io.reader import load_panel
from steadycast.result import Result, Table

HOSTILE = "<script>alert(1)</script>"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Sizes(Result):
    title = "Sizes"
    sizes = Table()
    doubled = Table()

    def describe(self):
        return f"{HOSTILE} is the longest."

    def draw(self, series):
        return series


def make(convert=pl.DataFrame, calls=None):
    data = {"unique_id": ["a"] * 3 + ["b"] * 3 + [HOSTILE] * 4, "ds": [0, 1, 2] * 3 + [3]}
    panel = load_panel(convert({**data, "y": np.arange(10.0)}))
    series = np.array([1, 2])
    with pytest.warns(sc.SeriesWarning):
        failed = panel.report_failures({0: "it is <b>odd</b>"})

    def doubled():
        if calls is not None:
            calls.append("doubled")
        return panel.table(series, {"n": 2 * panel.lengths[series]})

    tables = {"sizes": panel.table(series, {"n": panel.lengths[series]}), "doubled": doubled}
    return Sizes(tables=tables, panel=panel, failed=failed, notes=("<i>A note.</i>",))


def test_tables_come_in_the_callers_frame_type_and_stay_reachable_as_polars():
    result = make(pd.DataFrame)

    assert isinstance(result.sizes, pd.DataFrame) and isinstance(result.failures, pd.DataFrame)
    assert result.table().rows() == [("a", 3), ("b", 3)]
    assert result.rows("doubled", 2).rows() == [("b", 6)]


def test_a_lazy_table_is_made_once_and_only_when_asked_for():
    calls = []
    result = make(calls=calls)

    repr(result), result._repr_html_(), result.sizes
    assert calls == []
    assert result.doubled.equals(result.doubled)
    assert calls == ["doubled"]


def test_a_result_with_a_lazy_table_can_be_pickled():
    assert pickle.loads(pickle.dumps(make())).doubled["n"].to_list() == [6, 6]


def test_plot_takes_an_id_and_by_default_skips_failed_series():
    result = make()

    assert (result.plot(), result.plot("b")) == (1, 2)
    with pytest.raises(sc.InputError, match="odd"):
        result.plot(HOSTILE)
    with pytest.raises(sc.InputError, match="no series 'c'"):
        result.plot("c")


def test_the_notebook_display_escapes_text_and_mentions_failures():
    page = make()._repr_html_()

    assert "<script>" not in page and "<i>" not in page
    assert "&lt;script&gt;" in page and "1 series failed" in page
