import csv
import io
import json
import os
import zipfile
from datetime import date, datetime

import polars as pl
import pytest

import steadycast as sc
from steadycast.core import limits
from steadycast.io.formats.output import atomic_path, csv_text, json_text, safe_text, write_table

FORMULAS = ["=1+1", "+SUM(A1)", "-A1", "@A1", "\t=1", " =1", "{=1}"]


@pytest.mark.parametrize("suffix", ["csv", "tsv", "csv.gz", "parquet", "xlsx"])
def test_tables_read_back(tmp_path, suffix):
    table = pl.DataFrame(
        {"unique_id": "007", "ds": [date(2020, 1, 1), date(2020, 2, 1)], "y": [-1.5e-12, 2.0]}
    )

    write_table(table, tmp_path / f"out.{suffix}")

    assert sc.read(tmp_path / f"out.{suffix}").equals(table)
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_text_cannot_become_a_formula_in_csv(dtype):
    table = pl.DataFrame(
        {"=name": pl.Series([*FORMULAS[:-1], "-7", "a=b", None], dtype=dtype), "y": -1.5}
    )

    rows = list(csv.reader(io.StringIO(csv_text(table))))

    assert [row[0] for row in rows] == [
        "'=name",
        *("'" + text for text in FORMULAS[:-1]),
        "-7",
        "a=b",
        "",
    ]
    assert rows[1][1] == "-1.5"


def test_text_cannot_become_a_formula_in_excel(tmp_path):
    write_table(pl.DataFrame({"=name": [*FORMULAS, "https://example.org"]}), tmp_path / "out.xlsx")

    sheet = zipfile.ZipFile(tmp_path / "out.xlsx").read("xl/worksheets/sheet1.xml")
    assert b"<f" not in sheet and b"hyperlink" not in sheet
    assert sheet.count(b't="s"') == len(FORMULAS) + 2


def test_json_is_valid_and_inert():
    table = pl.DataFrame({"id": ["\x9b\x1b"], "ds": [datetime(2020, 1, 1, 9)], "y": [float("nan")]})

    text = json_text({"t": table})

    assert json.loads(text) == {"t": [{"id": "\x9b\x1b", "ds": "2020-01-01T09:00:00", "y": None}]}
    assert text.strip().isprintable()


def test_escape_codes_are_spelt_out():
    assert safe_text("é\x1b[2J\n\u202e") == "é\\x1b[2J\\n\\u202e"


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_an_input_is_never_overwritten(file, link):
    source = file("ds,y")
    link(source, source.with_name("alias.csv"))

    with pytest.raises(sc.InputError, match="is an input"):
        write_table(pl.DataFrame({"a": [1]}), source.with_name("alias.csv"), inputs=[None, source])
    assert source.read_text() == "ds,y"


def test_an_interrupted_write_leaves_the_old_file(file):
    path = file("old")

    with pytest.raises(KeyboardInterrupt), atomic_path(path) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt

    assert [entry.read_text() for entry in path.parent.iterdir()] == ["old"]


@pytest.mark.parametrize("value", [0, -1, True, "3", float("nan"), 10**9])
def test_horizon_and_season_limits(value):
    for check in (limits.check_horizon, limits.check_season_length):
        with pytest.raises(sc.InputError):
            check(value)
