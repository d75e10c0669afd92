"""Zips, JSON and what only Excel stores."""

import gzip
import io
import json
import zipfile
from datetime import date, timedelta

import pandas as pd
import polars as pl
import pytest
import xlsxwriter

import steadycast as sc
from steadycast.core import limits

DAYS, VALUES = [date(2024, month, 1) for month in (1, 2, 3)], [1.234, 987, 5.5]
EXPECTED = list(zip(DAYS, VALUES, strict=True))
RECORDS = [{"date": str(day), "sales": value} for day, value in EXPECTED]
FRAME = pd.DataFrame({"date": pd.to_datetime(DAYS), "sales": VALUES})
CSV = FRAME.to_csv(index=False)


def zipped(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def workbook(rows, number_format="General", stored=""):
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        sheet, style = book.add_worksheet(), book.add_format({"num_format": number_format})
        for r, row in enumerate(rows):
            for c, cell in enumerate(row):
                sheet.write(r, c, cell, style, *[stored] * str(cell).startswith("="))
    return content.getvalue()


def sheet_of(*columns):
    return [
        ["date", "sales", "other"][: 1 + len(columns)],
        *zip(map(str, DAYS), *columns, strict=True),
    ]


@pytest.mark.parametrize(
    "members",
    [
        {"a.csv": CSV},
        {"a": CSV.encode("utf-16")},
        {"x/": "", "x/a.csv": CSV, "x/.DS_Store": "\0", "__MACOSX/x/._a.csv": "\0\5"},
        {"README.txt": "Sales, 2024", "terms.pdf": "%PDF", "a.txt": CSV, "Thumbs.db": "\0"},
        {"Metadata_a.csv": "code,n\nx,1", "a.csv": CSV, "about.txt": "Sales"},
        {"a.csv.gz": gzip.compress(CSV.encode())},
        {"a.json": json.dumps(RECORDS)},
        {"a.parquet": FRAME.assign(date=DAYS).to_parquet()},
        {"a.xlsx": workbook(sheet_of(VALUES)), "~$a.xlsx": "\0"},
    ],
    ids=" ".join,
)
def test_a_zip_that_holds_one_table(file, members):
    assert sc.read(file(zipped(members), "a.zip"))["ds", "y"].rows() == EXPECTED


def test_of_several_tables_one_must_be_named(file):
    both = {"a": RECORDS, "b": [{"day": n, "visits": 7} for n in range(4)]}
    for content in (json.dumps(both), zipped({f"{n}.json": json.dumps(both[n]) for n in both})):
        with pytest.raises(sc.InputError, match=r"'a.* and 'b.* all hold data.*--sheet"):
            sc.read(file(content))
        assert sc.read(file(content), sheet=2)["y"].to_list() == [7] * 4


def test_a_zip_past_the_limit_is_not_unpacked(file, monkeypatch):
    path = file(zipped({"a.csv": "1\n" * 10_000}))
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 10_000)
    monkeypatch.delattr(zipfile.ZipFile, "open")

    with pytest.raises(sc.InputError, match=r"20,000 unpacked bytes.*limit"):
        sc.read(path)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "write",
    [
        lambda: json.dumps(RECORDS, indent=1),
        lambda: "\ufeff" + "\r\n".join(map(json.dumps, RECORDS)) + "\r\n\r\n",
        lambda: json.dumps(RECORDS).encode("utf-16"),
        lambda: json.dumps({"data": RECORDS}),
        lambda: json.dumps(
            {"made": "2024-05-01", "meta": {"n": 3}, "a": {"rows": RECORDS}, "b": []}
        ),
        lambda: json.dumps([{"page": 1, "pages": 1}, RECORDS]),
        lambda: json.dumps({"series": [{"id": "a", "data": RECORDS}]}),
        lambda: json.dumps(
            [{"date": str(d), "n": {"v": str(v)}, "tags": ["x"]} for d, v in EXPECTED]
        ),
        lambda: json.dumps({str(day): value for day, value in EXPECTED}),
        lambda: json.dumps({"meta": {"by": "x"}, "days": {str(d): {"v": v} for d, v in EXPECTED}}),
        lambda: json.dumps({"date": [*map(str, DAYS)], "sales": VALUES}),
        lambda: json.dumps(sheet_of(VALUES)),
        lambda: FRAME.to_json(),
        lambda: FRAME.to_json(orient="records"),
        lambda: FRAME.to_json(orient="records", lines=True, date_format="iso"),
        lambda: FRAME.to_json(orient="split"),
        lambda: FRAME.to_json(orient="index"),
        lambda: FRAME.to_json(orient="table"),
        lambda: FRAME.to_json(orient="values", date_format="iso"),
        lambda: FRAME.set_index("date").to_json(),
        lambda: FRAME.set_index("date").to_json(orient="split"),
    ],
)
def test_json_reads_alike_however_it_is_laid_out(file, write):
    assert sc.read(file(write(), "a.json"))["ds", "y"].rows() == EXPECTED


@pytest.mark.parametrize(
    "content",
    [
        {"a": RECORDS, "b": RECORDS},
        [{"shop": shop, "rows": RECORDS} for shop in "ab"],
        [record | {"shop": {"id": shop}} for shop in "ab" for record in RECORDS],
    ],
)
def test_json_with_several_series(file, content):
    assert sc.read(file(json.dumps(content))).rows() == [(n, *r) for n in "ab" for r in EXPECTED]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ('{"ds": 1, "y": 2}\n{"ds": 2, "y": }', "Line 2 is not valid JSON"),
        ('[{"ds": 1, "y": 2}, {"ds": 2, "y": "two"}]', "record 2: 'two' is not a number"),
        ("[]", "no records"),
        ('{"error": "no such series"}', "no records"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
        pytest.param(zipped({}), "No file", id="empty"),
        pytest.param(zipped({"a.csv": CSV})[:-30], "not a readable zip", id="cut"),
    ],
)
def test_refusals_name_the_cause(file, content, words):
    with pytest.raises(sc.InputError, match=words):
        sc.read(file(content))


@pytest.mark.parametrize("stored", ["", 0])
@pytest.mark.parametrize("sales", [["=1+1"] * 3, [1, "=1+1", 3]])
def test_formulas_that_were_never_calculated_are_refused(file, sales, stored):
    path = file(workbook(sheet_of(sales, VALUES), stored=stored))

    for target in (None, "sales"):
        with pytest.raises(sc.InputError, match=r"'sales', line.*never calculated"):
            sc.read(path, target=target)
    assert sc.read(path, target="other")["ds", "y"].rows() == EXPECTED


def test_formulas_with_values_or_in_totals_do_no_harm(file):
    total = workbook([*sheet_of(VALUES), ["Total", "=SUM(B2:B4)"]])

    assert sc.read(file(total))["ds", "y"].rows() == EXPECTED
    assert sc.read(file(workbook(sheet_of([1, "=1+1", 3]), stored=2)))["y"].to_list() == [1, 2, 3]


@pytest.mark.parametrize("hours", [[0, 7.5, 8.25], [23.5, 24, 37.2], [-1.5, 1700.25, 9000]])
def test_durations_are_hours(file, hours):
    spans = [timedelta(hours=each) for each in hours]
    text = [f"{'-' * (h < 0)}{int(abs(h))}:{round(abs(h) % 1 * 60):02}" for h in hours]
    titled = [["Hours worked"], [], *sheet_of([h / 24 for h in hours])]

    for data in (
        file(workbook(titled, "[h]:mm:ss"), "a.xlsx"),
        file(FRAME.assign(sales=text).to_csv(index=False)),
        pl.DataFrame({"date": DAYS, "worked": spans}),
        FRAME.assign(sales=spans),
    ):
        assert list(sc.read(data, threads=1)["y"]) == pytest.approx(hours)


def test_the_dates_of_1900_are_no_durations(file):
    days = [date(1900, month, 1) for month in (4, 5, 6)]
    rows = [["date", "rain"], *([day, "5"] for day in days)]

    assert sc.read(file(workbook(rows, "yyyy-mm-dd")))["ds"].to_list() == days
