import gzip
import io
import json
import re
import subprocess
import sys
from datetime import date

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

import steadycast as sc
from steadycast.core import limits
from steadycast.io.reader import load_panel


def continental(text):
    text = text.replace(",", ";").replace(".", ",")
    return re.sub(r"(\d{4})-(\d\d)-(\d\d)", r"\3.\2.\1", text)


def each_row(text, change):
    return "".join(change(line.split(",")) + "\n" for line in text.splitlines())


def newest_first(text):
    header, *rows = text.splitlines()
    return "\n".join([header, *reversed(rows)])


SAVED_AS = {
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "unicode text": lambda text: text.replace(",", "\t").encode("utf-16"),
    "continental": lambda text: ("Umsätze für Köln;;\n\n" + continental(text)).encode("cp1252"),
    "american": lambda text: re.sub(r"(\d{4})-0?(\d+)-0?(\d+)", r"\2/\3/\1", text),
    "gzip": lambda text: gzip.compress(text.encode()),
    "pipes": lambda text: text.replace(",", "|"),
    "spaces": lambda text: text.replace(",", "  "),
    "sep line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "padded quotes": lambda text: each_row(text, lambda row: " , ".join(f'"{c}"' for c in row)),
    "empty columns": lambda text: each_row(text, lambda row: f",{','.join(row)},,"),
    "empty rows": lambda text: text.replace("\n", "\n,,\n\n"),
    "titles": lambda text: "Report for 2024,,\n# exported 2025-01-03, 10:00\nRows,336\n\n" + text,
    "footers": lambda text: text + "Total,,123456.7\n\nSource: ledger, 2024\n",
    "units": lambda text: text.replace("\n", "\n,,EUR\n", 1),
    "pasted twice": lambda text: text.replace("\n", "\n" + text.partition("\n")[0] + "\n", 1),
    "newest first": newest_first,
    "shouted header": lambda text: text[: text.index("\n")].upper() + text[text.index("\n") :],
}


@pytest.mark.parametrize("how", SAVED_AS)
@pytest.mark.parametrize(
    ("name", "options"),
    [("stores", {}), ("sales", {"target": "sales", "regressors": ["price", "promo"]})],
)
def test_examples_saved_again_read_the_same(examples, file, how, name, options):
    original = examples / f"{name}.csv"

    table = sc.read(file(SAVED_AS[how](original.read_text())), **options)

    expected = pl.read_csv(original, try_parse_dates=True)
    assert table["ds"].to_list() == expected["month"].to_list()
    assert table["y"].to_list() == expected["sales"].to_list()
    assert table["unique_id"].n_unique() == (4 if name == "stores" else 1)


def test_parquet_and_standard_input(examples, tmp_path, monkeypatch):
    path = examples / "stores.csv"
    pl.read_csv(path, try_parse_dates=True).write_parquet(tmp_path / "stores[1]")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(path.read_bytes())))

    assert_frame_equal(sc.read(tmp_path / "stores[1]"), sc.read(path))
    assert_frame_equal(sc.read("-"), sc.read(path))


def workbook(path, sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number + 2, 1, row)
    return path


ROWS = [["sku", "month", "units"]] + [
    [sku, date(2020, month, 1), month * 1.234567e-10] for sku in ("007", "7") for month in (1, 2, 3)
]


def test_excel_keeps_tiny_numbers_and_text_ids(tmp_path):
    table = sc.read(workbook(tmp_path / "a.xlsx", {"Notes": [["Read me"]], "Data": ROWS}))

    assert table["unique_id"].to_list() == [row[0] for row in ROWS[1:]]
    assert table["ds"].to_list() == [row[1] for row in ROWS[1:]]
    assert table["y"].to_list() == pytest.approx([row[2] for row in ROWS[1:]], rel=1e-14, abs=0)


def test_rival_sheets_need_a_choice(tmp_path):
    path = workbook(tmp_path / "a.xlsx", {"Old": ROWS, "New": ROWS[:4]})

    with pytest.raises(sc.InputError, match=r"'Old' and 'New'.*--sheet"):
        sc.read(path)
    assert sc.read(path, sheet="new").height == sc.read(path, sheet=2).height == 3


def test_excel_rows_are_numbered_as_on_screen(tmp_path):
    path = workbook(tmp_path / "a.xlsx", {"Data": [*ROWS, ["7", date(2020, 4, 1), "lots"]]})

    with pytest.raises(sc.InputError, match="line 10: 'lots'"):
        sc.read(path)


@pytest.mark.parametrize(
    "text",
    [
        "shop,2018,2019,2020\na,1,2,3\nb,,5,\nc,,,",
        "Sales by shop\n\nshop;Jan 2018;Jan 2019;Jan 2020;Total\na;1;2;3;6\nb;;5;;5",
        "shop,2020-01-01,2019-01-01,2018-01-01\nb,,5,\na,3,2,1",
    ],
)
def test_a_column_per_period(file, text):
    years = [date(year, 1, 1) for year in (2018, 2019, 2020, 2019)]

    assert sc.read(file(text)).rows() == list(zip("aaab", years, [1, 2, 3, 5], strict=True))


def test_a_row_per_year_and_a_column_per_quarter(file):
    table = sc.read(file("Year,Q1,Q2,Q3,Q4,Annual\n2019,1,2,3,4,10\n2020,5,6,,,11"))

    assert table["y"].to_list() == [1, 2, 3, 4, 5, 6]
    assert table["ds"][-1] == date(2020, 4, 1)


def test_series_that_do_not_overlap_stay_apart(file):
    path = file("store,month,n\na,2020-01,5\na,2020-02,6\nb,2020-03,50\nb,2020-04,60")

    assert sc.read(path)["unique_id"].to_list() == list("aabb")


def test_a_column_per_series(file):
    rows = "\n2020-01,1,,5\n2020-02,2,3,6\n2020-03,4,7,8\nTotal,7,10,19"
    named = file("month,north,south,west" + rows)

    with pytest.raises(sc.InputError, match=r"'north', 'south' or 'west'.*--target.*'\*'"):
        sc.read(named)
    assert sc.read(named, target="*")["y"].to_list() == [1, 2, 4, 3, 7, 5, 6, 8]
    assert sc.read(named, target=["west", "north"])["y"].to_list() == [1, 2, 4, 5, 6, 8]
    assert sc.read(file("month,shop 1,shop 2,shop 3" + rows))["unique_id"].n_unique() == 3


@pytest.mark.parametrize(
    "text",
    [
        "2020-01,5\n2020-02,7\n2020-03,6",
        "5\n7\n6",
        "x,y\n30,6\n20,7\n10,5",
        "updated,year,v\n2024-01-05,2001,5\n2024-01-05,2002,7\n2024-01-05,2003,6",
        "year,label,v\n2020,2020 Jan,5\n2020,2020 Feb,7\n2020,2020 Mar,6",
        "*,^sales$\n2020-01,5\n2020-02,7\n2020-03,6",
        "sales\n5\n7\n6\n",
        ",date,sales\n0,2020-01,5\n1,2020-02,7\n2,2020-03,6",
        "Periode,Wert\n2003,6\n2002,7\n2001,5",
        'date,sales,item\n2020-01,5,12" pizza\n2020-02,7,12" pizza\n2020-03,6,12" pizza',
        "date;sales\n2020-01;5,0\n2020-02;7,0\n2020-03;6,0",
        "2020-01;5,0\n2020-02;7,0\n2020-03;6,0",
    ],
)
def test_plain_choices_need_no_options(file, text):
    assert sc.read(file(text))["y"].to_list() == [5, 7, 6]


def test_several_columns_can_make_the_id(file):
    rows = [f"{a},{b},2020-0{m},{m}.5" for a in "xy" for b in ("01", "02") for m in (1, 2, 3)]

    panel = load_panel(file("\n".join(["state,shop,month,sales", *rows]).replace("x", "n")))

    assert panel.id_names == ("state", "shop")
    assert panel.index(("y", "01")) == panel.index("y/01") == 2


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "empty"),
        ("ds,y\n", "no rows"),
        ("ds,y\n2020-01,1\n2020-02,1,234\n2020-03,3", "Line 3 has more fields"),
        ('ds,y\n2020-01,"1\n2020-02,2\n2020-03,3', "quotation marks"),
        ("ds,y\n2020-01,1\n2020-02,2\n2020-02,3", "2020-02-01 appears more than once.*--aggregate"),
        ("ds,y,y\n2020-01,1,4\n2020-02,2,3", "--target"),
        ("sold,sent,n\n2020-01,2020-02,1\n2020-02,2020-03,5", "'sold' or 'sent'.*--time"),
        ("when,n\nfirst,1.5\nsecond,2.5", "'when'.*--time"),
        ("a,b,ds,y\np,P,1,1\np,P,2,1\nq,Q,1,1\nq,Q,2,1", "'a' or 'b'.*--id"),
        (b"\x1f\x8b\x08 cut short", "gzip"),
        (b"PAR1 cut short", "Parquet"),
        (b"PK\x03\x04 cut short", "Excel"),
    ],
)
def test_refusals_name_the_file_and_the_cause(file, text, words):
    with pytest.raises(sc.InputError, match=f"data.csv: .*{words}"):
        sc.read(file(text))


@pytest.mark.parametrize(
    ("how", "value"),
    [("sum", 12), ("mean", 4), ("median", 3), ("min", 2), ("max", 7), ("first", 3), ("last", 2)],
)
def test_aggregate_combines_repeated_times(file, how, value):
    path = file("ds,y,price\n2,3,10\n1,1,10\n2,7,10\n2,2,10\n3,,10\n3,,10")

    table = sc.read(path, aggregate=how, regressors="price")

    assert table["y"].to_list() == [1, value, None]
    assert table["price"].to_list() == [10, 10, 10]


def test_whatever_is_left_out_is_reported(file):
    text = "Title\nshop,month,n,memo\na,2020-01,,x1\na,2020-02,1,\na,2020-03,n/a,\n"
    text += "A,2020-02,2,\nA,2020-03,2,\nTotal,,5,"

    notes = " ".join(load_panel(file(text), id="shop").notes)

    for words in ("line 1,", "line 8,", "'n/a'", "'memo'", "1 blank row", "'A' and 'a' look alike"):
        assert words in notes


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("ids", [["Año", "Kraków"], ["é"], ["«x»", "™"], ["Zürich", "€7"], ["×"]])
@pytest.mark.parametrize("rows", [1, 300])
def test_accented_ids_among_digits_are_read_in_each_usual_encoding(file, encoding, ids, rows):
    lines = [f"{name},{t},{t * 7 % 13}.25" for name in ids for t in range(rows)]

    table = sc.read(file("\n".join(["unique_id,ds,y", *lines]), encoding=encoding))

    assert table["unique_id"].unique(maintain_order=True).to_list() == ids


def test_encoding_covers_other_code_pages(file):
    path = file("unique_id,ds,y\nМосква,1,5\nМосква,2,6", encoding="cp1251")

    assert "Windows-1252" in load_panel(path).notes[0]
    assert sc.read(path, encoding="cp1251")["unique_id"][0] == "Москва"


def test_the_size_limit_counts_unpacked_bytes(file, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 10_000)

    with pytest.raises(sc.InputError, match="limit of 10,000"):
        sc.read(file(gzip.compress(b"1\n" * 10_000)))


def test_a_clean_file_loads_no_heavy_library(examples):
    code = "import sys, steadycast as sc; sc.read(sys.argv[1]); print(*sys.modules)"
    run = subprocess.run(
        [sys.executable, "-c", code, examples / "stores.csv"],
        capture_output=True,
        text=True,
        check=True,
    )

    heavy = {"pandas", "pyarrow", "numba", "scipy", "clevercsv", "fastexcel"}
    assert not heavy & set(run.stdout.split())


def test_publishers_exports(shared):
    folder = shared / "data" / "raw"
    exports = json.loads((folder / "EXPECTED.json").read_text())
    del exports["_conventions"]
    for name, expected in exports.items():
        flags = expected["args"]
        panel = load_panel(
            folder / name,
            **{flag[2:]: value for flag, value in zip(flags[::2], flags[1::2], strict=True)},
        )
        series = panel.index(expected["check_series"]) if "check_series" in expected else 0
        values = panel.take(np.array([series])).values
        times = [panel.calendar.text(series, n) for n in (0, len(values) - 1, len(values))]

        assert sc.read(panel)["y"].count() == expected["rows"], name
        assert len(panel) == expected.get("series", 1), name
        assert times == [expected[key] for key in ("first_ds", "last_ds", "next_ds")], name
        assert values[-1] == expected["last_y"], name
        assert np.isnan(values).sum() == expected["missing_periods"], name


def test_a_wide_series_that_is_blank_within_the_bounds_is_skipped(file):
    path = file("shop,2018,2019,2020,2021\na,1,2,3,4\nb,5,,,7")

    panel = load_panel(path, since="2019", as_of="2020")

    assert (len(panel), panel.problems) == (1, {})
    assert "Skipped series without values: 'b'." in panel.notes


def test_a_row_of_units_does_not_join_series_that_do_not_overlap(file):
    path = file("store,month,sales\n,,kg\na,2020-01,1\na,2020-02,2\nb,2020-03,3\nb,2020-04,4")

    with pytest.warns(sc.LeftOutWarning, match="end early"):
        assert sc.read(path)["unique_id"].to_list() == list("aabb")
