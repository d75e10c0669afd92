"""Pivot tables, totals and headers of several rows give the result of the plain table."""

import csv
import io
from datetime import date
from itertools import groupby, product

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

import steadycast as sc
from steadycast.io.columns.totals import total_series
from steadycast.io.reader import load_panel

pytestmark = pytest.mark.filterwarnings("ignore::steadycast.LeftOutWarning")
MONTHS = [date(year, month, 1) for year in (2022, 2023) for month in range(1, 13)]
KEYS = [*product(["North", "South"], ["Cocoa", "Coffee", "Tea"])]
Y = np.random.default_rng(0).integers(50, 150, (len(KEYS), len(MONTHS)))
HEADER = [f"{month:%Y-%m}" for month in MONTHS]
LEFT, UP = "<", "^"  # a cell that is merged with its neighbour, and so is blank in CSV


def expected(names, y=Y):
    return [
        (n, m, v)
        for n, own in zip(names, y.tolist(), strict=False)
        for m, v in zip(MONTHS, own, strict=True)
    ]


PANEL = expected(map("/".join, KEYS))


@pytest.fixture(params=[",", "xlsx"])
def saved(request, file):
    """Save rows as a spreadsheet would."""

    def write(rows):
        rows = [[c.item() if isinstance(c, np.generic) else c for c in row] for row in rows]
        plain = [[None if cell in (LEFT, UP) else cell for cell in row] for row in rows]
        if request.param != "xlsx":
            csv.writer(text := io.StringIO(), delimiter=request.param).writerows(plain)
            return file(text.getvalue())
        with xlsxwriter.Workbook(content := io.BytesIO()) as book:
            sheet = book.add_worksheet()
            for r, row in enumerate(rows):
                for c in range(len(row)):
                    wide = next(n for n, x in enumerate([*row[c + 1 :], 0]) if x != LEFT)
                    below = [*(other[c] if other[c:] else 0 for other in rows[r + 1 :]), 0]
                    tall = next(n for n, x in enumerate(below) if x != UP)
                    if plain[r][c] is not None and (wide or tall):
                        sheet.merge_range(r, c, r + tall, c + wide, "")
                    if plain[r][c] is not None:
                        sheet.write(r, c, row[c])
        return file(content.getvalue(), "data.xlsx")

    return write


def summed(*labels, rows):
    values = Y[rows].reshape(-1, len(MONTHS)).sum(axis=0)
    return [*labels, *values, values.sum()]


def pivot(subtotal="{} Total", total="Grand Total", form="tabular"):
    rows = [["Region", "Product", *HEADER, total or "Total"]]
    for region, members in groupby(range(len(KEYS)), lambda n: KEYS[n][0]):
        members = list(members)
        if form == "outline":
            rows.append(summed(region, None, rows=members))
        for n in members:
            is_named = form == "repeated" or (form != "outline" and n == members[0])
            rows.append(summed(region if is_named else UP, KEYS[n][1], rows=n))
        if form == "inner":
            rows.append(summed(UP, subtotal, rows=members))
        elif subtotal:
            rows.append(summed(subtotal.format(region), None, rows=members))
    return rows + [summed(total, None, rows=slice(None))] * bool(total)


@pytest.mark.parametrize(
    "rows",
    [
        pivot(),
        pivot(None, None),
        pivot(form="repeated"),
        pivot(None, form="outline"),
        pivot("Subtotal", form="inner"),
        pivot("Subtotal", "TOTAL"),
        pivot(None, "All"),
        pivot("{} Ergebnis", "Gesamtergebnis"),
        pivot("Total {}", "Total général"),
        pivot("{} Totale", "Totale complessivo"),
        pivot("Totaal {}", "Eindtotaal"),
        pivot("{} Summa", "Totalsumma"),
        pivot("{} Итог", "Общий итог"),
        pivot("{} 集計", "総計"),
        pivot("Result", "Overall Result", "inner"),
        [["Year", "(All)"], [], ["Sum of Sales", None, "Month"], *pivot()],
    ],
)
@pytest.mark.parametrize("ids", [None, ["Region", "Product"]])
def test_a_pivot_table_is_its_innermost_rows(saved, rows, ids):
    assert sc.read(saved(rows), id=ids).rows() == PANEL


@pytest.mark.parametrize("on_top", [True, False])
def test_groups_and_members_in_one_column(saved, on_top):
    rows = [["Sum of Sales", "Column Labels"], ["Row Labels", *HEADER, "Grand Total"]]
    for first in (0, 3):
        region, members = KEYS[first][0], [first, first + 1, first + 2]
        rows.append(summed(region, rows=members) if on_top else [region])
        rows += [summed(KEYS[n][1], rows=n) for n in members]
        rows += [] if on_top else [summed(f"{region} Total", rows=members)]

    assert sc.read(saved([*rows, summed("Grand Total", rows=slice(None))])).rows() == PANEL


def test_a_total_column_is_never_the_id(saved):
    with pytest.raises(sc.InputError, match="No column tells the rows' series apart"):
        sc.read(saved([row[::-1] for row in pivot()]))


def test_members_may_be_numbers(saved):
    rows = [[r if n % 3 == 0 else UP, n % 3, *Y[n]] for n, (r, _) in enumerate(KEYS)]

    table = sc.read(saved([["Region", "Store", *HEADER], *rows]))

    assert table.rows() == expected(f"{r}/{n % 3}" for n, (r, _) in enumerate(KEYS))


def test_ids_that_look_like_years_and_months_are_no_headings(file):
    rows = "".join(f"{name},{t},1.5\n" for t in range(4) for name in ("2020", "April", "May"))

    assert sc.read(file("unique_id,t,y\n" + rows)).height == 12


@pytest.mark.parametrize("label", ["{}", "Total {}"])
def test_the_year_may_follow_its_months(saved, label):
    rows = [["", "Sales"]]
    for year, values in zip((2022, 2023), Y[0].reshape(2, 12), strict=True):
        rows += [[f"{month:%b}", value] for month, value in zip(MONTHS, values, strict=False)]
        rows.append([label.format(year), values.sum()])

    assert sc.read(saved(rows)).rows() == expected(["Sales"])


def test_a_name_with_total_in_it_is_a_series_unless_it_adds_up(saved):
    names = ["Shell", "Total", "Total Care"]
    rows = [["Brand", *HEADER, "Sum"], *(summed(name, rows=n) for n, name in enumerate(names))]

    assert sc.read(saved(rows)).rows() == expected(names)
    del rows[2]
    path = saved([*rows, summed("Total", rows=[0, 2])])
    assert sc.read(path).rows() == expected(["Shell", "Total Care"], Y[[0, 2]])
    assert "Skipped 'Total', as totals" in " ".join(load_panel(path).notes)


@settings(max_examples=15)
@given(st.permutations(range(12)), st.integers(0, 10**6))
def test_crossed_totals_are_found_in_any_order_despite_rounding(order, seed):
    cells = np.random.default_rng(seed).uniform(100, 900, (2, 3, 8))
    cells = np.concatenate([cells, cells.sum(axis=0, keepdims=True)])
    cells = np.concatenate([cells, cells.sum(axis=1, keepdims=True)], axis=1)
    keys = [*product(["a", "b", "Total"], ["x", "y", "z", "All"])]
    labels = pl.DataFrame([keys[n] for n in order], orient="row")

    found = total_series(labels, cells.reshape(12, -1).round()[order])

    assert found.tolist() == [keys[n][0] == "Total" or keys[n][1] == "All" for n in order]


@pytest.mark.parametrize("target", [None, "*"])
def test_a_total_column_shows_that_the_others_are_series(saved, target):
    rows = [[month, *y, y.sum()] for month, y in zip(HEADER, Y[:3].T, strict=True)]
    path = saved([["Row Labels", "a", "b", "c", "Grand Total"], *rows, ["Grand Total", 1, 2, 3, 6]])

    assert sc.read(path, target=target).rows() == expected("abc")
    assert sc.read(path, target="Grand Total")["y"].to_list() == Y[:3].sum(axis=0).tolist()


def test_a_total_is_not_summed_with_its_parts(saved):
    values = [*Y[:2], Y[:2].sum(axis=0)]
    rows = [
        [m, n, y[t]]
        for t, m in enumerate(HEADER)
        for n, y in zip(["a", "b", "Total"], values, strict=True)
    ]
    path = saved([["month", "shop", "sales"], *rows])

    assert sc.read(path, aggregate="sum")["y"].to_list() == values[-1].tolist()
    assert sc.read(path)["unique_id"].unique().sort().to_list() == ["Total", "a", "b"]


def test_a_sale_that_equals_its_neighbours_by_chance_is_kept():
    rng = np.random.default_rng(0)
    lines = pl.DataFrame(
        {
            "order": [f"A{n // 2}" for n in range(12_000)],
            "ds": np.arange(12_000) // 2,
            "item": ["Soap", "Total Care"] * 6_000,
            "y": rng.integers(1, 4, 12_000),
        }
    )
    totals = lines.group_by("order", "ds").agg(item=pl.lit("Subtotal"), y=pl.col("y").sum())

    for rows in (
        lines,
        lines.head(200),
        pl.concat([lines[0], lines[0].with_columns(item=pl.lit("Total Care")), lines[2:20:2]]),
    ):
        assert sc.read(rows, aggregate="sum")["y"].sum() == rows["y"].sum()
    assert sc.read(pl.concat([lines, totals]), aggregate="sum")["y"].sum() == lines["y"].sum()


def under_years(y=Y[0], month="{0:%b}", quarters=False, on_top=True):
    for year, values in zip((2022, 2023), y.reshape(2, 12), strict=True):
        yield [year, values.sum() if on_top else None]
        for n, value in enumerate(values):
            if quarters and n % 3 == 0:
                yield [f"Qtr{n // 3 + 1}", values[n : n + 3].sum()]
            yield [month.format(MONTHS[n], n + 1), value]
        if not on_top:
            yield [f"{year} Total", values.sum()]


@pytest.mark.parametrize(
    "how", [{}, {"month": "  {0:%B}"}, {"month": "{1}"}, {"quarters": True}, {"on_top": False}]
)
@pytest.mark.parametrize("time", [None, "Row Labels"])
def test_months_under_years_in_one_column(saved, how, time):
    rows = [["Row Labels", "Sum of Sales"], *under_years(**how), ["Grand Total", Y[0].sum()]]

    assert sc.read(saved(rows), time=time).rows() == expected(["Sum of Sales"])


def test_years_under_groups_in_one_column(saved):
    rows = [["Row Labels", "Sales"]]
    for name, y in zip("ab", Y, strict=False):
        rows += [[name, y.sum()], *under_years(y)]

    assert sc.read(saved(rows)).rows() == expected("ab")


def test_a_mistyped_month_under_a_year_is_refused(saved):
    rows = [["Row Labels", "Sales"], *under_years()]
    rows[5][0] = "Aprl"

    with pytest.raises(sc.InputError, match=r"line 6.*Aprl"):
        sc.read(saved(rows))


@pytest.mark.parametrize(
    "names", [["Years", "Date"], ["Years (Date)", "Months (Date)"], ["Year", "Month"]]
)
@pytest.mark.parametrize("on_top", [True, False])
def test_months_beside_years(saved, names, on_top):
    rows = [[*names, "Sales"]]
    for year, values in zip((2022, 2023), Y[0].reshape(2, 12), strict=True):
        rows += [[year, None, values.sum()]] * on_top
        rows += [[UP if n or on_top else year, f"{MONTHS[n]:%b}", values[n]] for n in range(12)]
        rows += [[f"{year} Total", None, values.sum()]] * (not on_top)

    assert sc.read(saved([*rows, ["Grand Total", None, 1]])).rows() == expected(["Sales"])


@pytest.mark.parametrize("month", ["{0:%b}", "{1}"])
@pytest.mark.parametrize("subtotals", [True, False])
def test_years_over_months_in_the_header(saved, month, subtotals):
    rows = [
        ["Sum of Sales", "Column Labels"],
        [None],
        ["Row Labels"],
        ["a"],
        ["b"],
        ["Grand Total"],
    ]
    for year, values in zip((2022, 2023), np.split(Y[:2], 2, axis=1), strict=True):
        rows[1] += [year, *[LEFT] * 11] + [f"{year} Total"] * subtotals
        rows[2] += [month.format(MONTHS[n], n + 1) for n in range(12)] + [None] * subtotals
        for row, y in zip(rows[3:], [*values, values.sum(axis=0)], strict=True):
            row += [*y] + [y.sum()] * subtotals

    assert sc.read(saved(rows)).rows() == expected("ab")


def test_labels_named_once_in_a_row_per_observation(saved):
    rows = [
        [UP if t or n % 3 else region, UP if t else name, month, Y[n, t]]
        for n, (region, name) in enumerate(KEYS)
        for t, month in enumerate(HEADER)
    ]

    assert sc.read(saved([["Region", "Product", "Month", "Sales"], *rows])).rows() == PANEL


PRICES = pd.DataFrame(
    Y[:4].T,
    pd.DatetimeIndex(MONTHS, name="Date"),
    pd.MultiIndex.from_product([["Close", "Volume"], ["AAA", "BBB"]], names=["Price", "Ticker"]),
)


@pytest.mark.parametrize(
    "header",
    [
        [
            ["Price", "Close", "Close", "Volume", "Volume"],
            ["Ticker", *["AAA", "BBB"] * 2],
            ["Date"],
        ],
        [[None, "Close", LEFT, "Volume", LEFT], ["Date", *["AAA", "BBB"] * 2]],
        [["Prices"], [], ["Date", *["AAA", "BBB"] * 2], [UP, "Close", "Close", "Volume", "Volume"]],
        [
            [None, "Close", LEFT, "Volume", LEFT],
            [None, *["AAA", "BBB"] * 2],
            [None, "$", "$", "n", "n"],
        ],
    ],
)
def test_fields_and_tickers(saved, header):
    path = saved(header + [[month, *y] for month, y in zip(HEADER, Y[:4].T, strict=True)])

    table = sc.read(path, target="close", regressors="Volume")

    assert table.drop("Volume").rows() == expected(["AAA", "BBB"])
    assert table["Volume"].to_list() == Y[2:4].ravel().tolist()
    assert sc.read(path)["unique_id"].n_unique() == 4


@pytest.mark.parametrize(
    "frame", [PRICES, PRICES.reset_index(), PRICES.swaplevel(axis=1), PRICES[["Close"]]]
)
def test_a_pandas_header_of_two_levels(frame, file):
    assert sc.read(frame, target="Close")["y"].tolist() == Y[:2].ravel().tolist()
    text = frame.to_csv(index=frame.index.name is not None)
    assert sc.read(file(text), target="Close").rows() == expected(["AAA", "BBB"])


def test_one_ticker_is_one_series(file):
    text = PRICES.loc[:, (slice(None), "AAA")].to_csv()

    assert sc.read(file(text), target="Close").rows() == expected(["Close"])


def test_fields_under_periods(saved):
    rows = [
        [None, *(c for month in HEADER for c in (month, LEFT))],
        ["Shop", *["Units", "Price"] * 24],
    ]
    rows += [[name, *np.column_stack([Y[n], Y[n + 2]]).ravel()] for n, name in enumerate("ab")]

    assert sc.read(saved(rows), target="Units").rows() == expected("ab")


@pytest.mark.parametrize("blank", [0, 1, 2])
def test_rows_without_an_id_are_a_series_of_their_own(saved, blank):
    names = [None if n == blank else name for n, name in enumerate("abc")]
    long = [[name, m, Y[n, t]] for t, m in enumerate(HEADER) for n, name in enumerate(names)]
    wide = [[name, *Y[n]] for n, name in enumerate(names)]
    wanted = sorted(expected([name or "(blank)" for name in names]))

    assert sc.read(saved([["shop", *HEADER], *wide])).rows() == wanted
    with pytest.warns(sc.LeftOutWarning, match="Rows without 'shop'"):
        assert sc.read(saved([["shop", "month", "sales"], *long])).rows() == wanted


@pytest.mark.parametrize("dtype", ["float64", "Int64", "category"])
def test_a_blank_id_in_a_frame_is_no_sum(dtype):
    frame = pd.DataFrame({"shop": [7, None] * 3, "ds": [1, 1, 2, 2, 3, 3], "y": [1.0, 2.0] * 3})

    table = sc.forecast(frame.astype({"shop": dtype}), 1, "naive", id="shop", hierarchy=[])

    assert table["shop"].fillna("sum").tolist() == ["(blank)", "7", "sum"]
    assert table["forecast"].tolist() == [2, 1, 3]


@pytest.mark.parametrize("column", ["{}", "P{}", "M{}"])
def test_the_numbers_of_named_rows_are_not_taken_for_years(saved, column):
    names = ["Ayr", "Bath", "Cork", "Deal"]
    rows = [[n + 1, name, *Y[n, :12]] for n, name in enumerate(names)]

    found = sc.read(saved([["No", "Shop", *map(column.format, range(1, 13))], *rows]))

    assert found["unique_id"].unique(maintain_order=True).to_list() == names
    assert found["y"].to_list() == Y[:4, :12].ravel().tolist()


@pytest.mark.parametrize(
    ("groups", "members"), [(["North", "South"], ["1", "2"]), (["2018", "2019"], ["A", "B"])]
)
def test_headings_beside_columns_of_periods_are_no_times(saved, groups, members):
    rows, values = [["Label", *HEADER]], iter(Y)
    for group in groups:
        rows += [[group], *([member, *next(values)] for member in members)]

    assert sc.read(saved(rows)).rows() == expected(map("/".join, product(groups, members)))
