"""What statistics offices and analytics tools put around and among their numbers."""

import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

import steadycast as sc
from steadycast.io.formats.delimited import read_grid
from steadycast.io.reader import load_panel


def rows(*values, first=1):
    return "".join(f"2020-{n:02},{value}\n" for n, value in enumerate(values, start=first))


VIEWS, CLICKS = "month,Views\n" + rows(1, 2, 3), "month,Clicks\n" + rows(70, 80, 90)


@pytest.mark.parametrize("between", ["", "\n", ",\n", "Clicks by month\n", "\n# From: 20200101\n"])
def test_stacked_tables_are_chosen_and_never_added(file, between):
    path = file("# Report\n" + VIEWS + between + CLICKS + "\nEvent,Count\nclick,4100\nscroll,22\n")

    with pytest.raises(sc.InputError, match=r"2 tables.*'Views'.*'Clicks'.*--target"):
        sc.read(path, aggregate="sum")
    assert sc.read(path, target="Views", aggregate="sum")["y"].to_list() == [1, 2, 3]
    assert sc.read(path, target="clicks")["y"].to_list() == [70, 80, 90]
    assert "other tables" in load_panel(path, target="Views").notes[0]


@pytest.mark.parametrize(
    "second",
    [
        "\nmonth,Users,Clicks\n" + rows("5,70", "5,80", "5,90"),
        "\nmonth,Clicks\n,count\n" + rows(70, 80, 90),
        "\nClicks,day\n70,1\n80,2\n90,3\n",
        "\n,Clicks\n" + rows(70, 80, 90),
    ],
)
def test_stacked_tables_may_differ_in_shape(file, second):
    path = file(VIEWS + second)

    assert sc.read(path, target="Clicks")["y"].to_list() == [70, 80, 90]
    assert sc.read(path, target="Views")["y"].to_list() == [1, 2, 3]


def test_columns_that_change_places_are_not_mixed(file):
    path = file("month,a,b\n" + rows(*["1,9"] * 3) + "month,b,a\n" + rows(*["9,1"] * 3, first=4))

    with pytest.raises(sc.InputError, match="2 tables"):
        sc.read(path, target="a")


@pytest.mark.parametrize(
    "rest",
    [
        "\nPage 2\nMonth,Views\n" + rows(4, first=4),
        "\n,provisional\n" + rows(4, first=4),
        "holiday,closed\n" + rows(4, first=4),
        rows(4, first=4) + "\nStatistic,Value,Share\nlow,1,10\nhigh,4,40\nmiddle,2,20\n",
    ],
)
def test_pages_remarks_and_summaries_lose_no_row(file, rest):
    assert sc.read(file(VIEWS + rest))["y"].to_list() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    "summary",
    [
        "Year,Total\n2020,78\n",
        "\nSummary\nYear,Views\n2020,78\n",
        "\nHalf,Sum\n2020H1,21\n2020H2,57\n",
    ],
)
def test_a_small_summary_over_time_is_skipped(file, summary):
    path = file("month,Views\n" + rows(*range(1, 13)) + summary)

    assert sc.read(path)["y"].to_list() == [*range(1, 13)]
    assert "other tables" in load_panel(path).notes[0]


@pytest.mark.parametrize("header", ["month,Total views", "date,Views"])
def test_the_last_rows_under_a_renamed_header_are_no_summary(file, header):
    path = file("month,Views\n" + rows(*range(1, 11)) + f"\n{header}\n" + rows(11, 12, first=11))

    with pytest.raises(sc.InputError, match="2 tables"):
        sc.read(path)


def test_rows_that_look_like_periods_are_no_headers(file):
    dates = "".join(f"{shop},2020-0{n}-01,2019-12-31,{n}\n" for shop in "ab" for n in (1, 2, 3))
    years = "".join(f"{shop},2001,2002,2003,2004\n" for shop in "abc")

    assert sc.read(file("unique_id,ds,made,y\n" + dates))["y"].to_list() == [1, 2, 3] * 2
    assert sc.read(file("shop,2017,2018,2019,2020\n" + years)).height == 12


@pytest.mark.parametrize("between", ["", "\n"])
def test_stacked_tables_with_a_column_per_period(file, between):
    first = "Revenue,2018,2019,2020\na,1,2,3\nb,4,5,6\n"
    other, same = "Cost,2018,2019,2020\na,7,7,7\nb,8,8,9", "Revenue,2018,2019,2020\nc,7,8,9"

    with pytest.raises(sc.InputError, match=r"2 tables.*--id"):
        sc.read(file(first + between + other), aggregate="sum")
    assert sc.read(file(first + between + other), id="Cost")["y"].to_list() == [7, 7, 7, 8, 8, 9]
    assert sc.read(file(first + between + same))["y"].to_list() == [*range(1, 10)]


@pytest.mark.parametrize("length", [3, 4000])
@pytest.mark.parametrize(
    "note",
    [
        '1,"See the <a href="notes.html" target="_blank">notes</a> for more."',
        '"Sales" means sales net of returns',
        '"Source: the "Ledger", and the "Daybook"."',
        'Note: pipes of 12" or more',
        '"Never closed',
        '"Two\nlines, with "quotes" in them"',
        "Sources: one, two, three, four",
    ],
)
def test_a_footnote_does_not_spoil_the_table(file, length, note):
    body = "".join(f'"a, b",{t},{t}.5\n' for t in range(length))

    table = sc.read(file(f"unique_id,ds,y\n{body}\n{note}\n"))

    assert table.rows() == [("a, b", t, t + 0.5) for t in range(length)]


@given(st.lists(st.text(' a,;"\n', max_size=6).filter(str.strip), min_size=1, max_size=5))
def test_sound_quoting_is_read_as_it_was_written(cells):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([n, cell] for n, cell in enumerate(cells))

    grid, _ = read_grid(b"sep=,\n" + text.getvalue().encode())

    assert grid["1"].to_list()[1:] == cells


@pytest.mark.parametrize(
    ("cells", "values", "marks"),
    [
        (["78115 b", "78116", "78117 ep"], [78115, 78116, 78117], "'b' and 'ep'"),
        (["79.5(P)", "79.6(P)", "79.7 (R)"], [79.5, 79.6, 79.7], "'(P)' and '(R)'"),
        (["1.5", ": c", "2.5 [p]"], [1.5, None, 2.5], "'[p]' and 'c'"),
        (['"1,234r"', '"1,240"', '"1,250E"'], [1234, 1240, 1250], "'E' and 'r'"),
        (["12.1A", "12.2B", "12.3"], [12.1, 12.2, 12.3], "'A' and 'B'"),
        (["$5", "$6*", "$7(P)"], [5, 6, 7], "'(P)' and '*'"),
        (["-4.1%", "4.2% p", "4.3%"], [-4.1, 4.2, 4.3], "'p'"),
    ],
)
def test_status_marks_are_read_and_noted(file, cells, values, marks):
    path = file("month,value\n" + rows(*cells))

    assert sc.read(path)["y"].to_list() == values
    assert any(f"{marks} as status marks" in note for note in load_panel(path).notes)


@pytest.mark.parametrize(
    "cells", [["£1.20", "£1.10", "95p"], ["900", "950", "1.2 bn"], ["9M", "1 b"]]
)
def test_pence_and_billions_are_not_taken_for_a_status(file, cells):
    with pytest.raises(sc.InputError, match="same unit"):
        sc.read(file("month,value\n" + rows(*cells)))


def test_padding_and_commas_in_names_do_not_pass_for_the_separator(file):
    text = "Updated\tMay\n \nunit,geo\t2018 \t2019 \t2020 \nNR,AA\t1 \t2 b\t3 \nNR,BB\t4 \t5 \t6 p"

    assert sc.read(file(text))["y"].to_list() == [1, 2, 3, 4, 5, 6]
