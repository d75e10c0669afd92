import csv
import io
import json
import os
import signal
import subprocess
import sys
import zipfile
from datetime import date, datetime

import fastexcel
import polars as pl
import pytest

import steadycast as sc
from steadycast.cli.main import run
from steadycast.cli.status import Exit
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


def sheet_of(path, name="Sheet1", **options):
    return pl.DataFrame(fastexcel.read_excel(path).load_sheet(name, **options))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (
            [1234567890123456789, 1234567890123456788],
            ["1234567890123456789", "1234567890123456788"],
        ),
        ([7, -999_999_999_999_999], [7, -999_999_999_999_999]),
        (
            [datetime(1850, 1, 1, 6), datetime(2000, 1, 1)],
            ["1850-01-01T06:00:00", "2000-01-01T00:00:00"],
        ),
        ([datetime(1900, 1, 1, 6), None], ["1900-01-01T06:00:00", None]),
        ([date(1900, 2, 28), date(1900, 3, 1)], ["1900-02-28", "1900-03-01"]),
        ([datetime(2020, 1, 1, 0, 0, 0, 1)], ["2020-01-01T00:00:00.000001"]),
        ([datetime(2020, 1, 1, 6, 30, 5)], [datetime(2020, 1, 1, 6, 30, 5)]),
        ([0.25, float("nan")], [0.25, None]),
    ],
)
def test_what_excel_would_change_is_written_as_text(tmp_path, values, expected):
    write_table(pl.DataFrame({"a": values, "b": 1}), tmp_path / "out.xlsx")

    assert sheet_of(tmp_path / "out.xlsx")["a"].to_list() == expected


def test_the_workbook_has_the_long_table_then_series_by_periods(tmp_path):
    months = [date(2024, month, 1) for month in range(1, 7)]
    rows = [("a", "=1+1", day, 10.5 + i) for i, day in enumerate(months)]
    rows += [("b", "tea", day, 20.0) for day in months] + [("b", "lone", months[-1], 3.0)]
    data, plan = tmp_path / "data.csv", tmp_path / "plan.xlsx"
    pl.DataFrame(rows, ["shop", "item", "month", "y"], orient="row").write_csv(data)

    code = run(
        f"forecast {data} --id shop --id item --horizon 2 --model drift --level 80 "
        f"--hierarchy shop -o {plan}".split()
    )

    sheets, files = fastexcel.read_excel(plan).sheet_names, zipfile.ZipFile(plan)
    assert code == Exit.SOME_FAILED
    assert sheets == ["forecast", "plan", "lo_80", "hi_80", "failures", "notes"]
    assert sheet_of(plan, "forecast").columns[:4] == ["shop", "item", "month", "forecast"]
    header, *grid = sheet_of(plan, "plan", header_row=None, dtypes="string").rows()
    assert header == (
        "shop",
        "item",
        "2024-07-01 00:00:00",
        "2024-08-01 00:00:00",
        "total",
        "last year",
        "status",
    )
    assert grid.pop() == ("b", "lone", None, None, None, None, "no forecast")
    assert [row[:2] for row in grid[::2]] == [("a", "=1+1"), ("a", "all"), ("all", "all")]
    assert [float(cell) for cell in grid[-1][2:5]] == pytest.approx([36.5, 37.5, 74])
    assert b"<f>" not in files.read("xl/worksheets/sheet2.xml")
    assert b'formatCode="yyyy-mm-dd"' in files.read("xl/styles.xml")
    assert sheet_of(plan, "failures").row(0)[:2] == ("b", "lone")


def test_a_plan_reads_back_as_its_long_table(tmp_path, examples):
    run(
        f"forecast {examples / 'stores.csv'} --horizon 3 --model naive -o {tmp_path}/p.xlsx".split()
    )

    assert sc.read(tmp_path / "p.xlsx", target="forecast").height == 12


def child(script, folder):
    prelude = "import os, signal, polars as pl; from steadycast.io.formats.output import *\n"
    command = [sys.executable, "-c", prelude + script]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


@pytest.mark.skipif(os.name == "nt", reason="needs a POSIX limit on files")
def test_a_full_disk_is_a_message_in_every_format(tmp_path):
    script = """
import resource
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
for suffix in "parquet csv json xlsx csv.gz".split():
    try:
        write_table(pl.select(y=pl.int_range(9000).sqrt()), "out." + suffix)
    except InputError as error:
        print(error)
"""
    done = child(script, tmp_path)

    assert done.stdout.count("File too large") == 5 and not done.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_a_terminated_write_leaves_the_old_file_and_no_draft(file):
    path = file("old")
    script = f"""
with atomic_path({path.name!r}) as draft:
    draft.write_text("half")
    signal.raise_signal(signal.SIGTERM)
"""
    assert child(script, path.parent).returncode == -signal.SIGTERM
    assert [entry.read_text() for entry in path.parent.iterdir()] == ["old"]
