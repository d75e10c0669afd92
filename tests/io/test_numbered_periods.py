"""Periods that are numbered within their year: months, thirteenths, or the year's average."""

import re
from datetime import date, timedelta

import numpy as np
import pytest

import steadycast as sc
from steadycast.io.appending import append_rows
from steadycast.io.reader import load_panel

YEARS = (2019, 2020, 2021)
Y = np.random.default_rng(0).normal(400, 30, (3, 13)).round(1)
MONTHS = [date(year, month, 1) for year in YEARS for month in range(1, 13)]
THIRTEENTHS = [date(year, 1, 1) + timedelta(28 * n) for year in YEARS for n in range(13)]
SPELLINGS = [
    ("Fiscal year/period", "{p:03}.{y}"),
    ("Fiscal year/period", "{y}{p:03}"),
    ("when", "{y}{p:03}"),
    ("when", "{p:03}/{y}"),
    ("when", "{y}/{p:03}"),
    ("period", "{y}-{p:02}"),
    ("period", "{y}{p:02}"),
    ("when", "{y} P{p}"),
    ("when", "FY{short} P{p:02}"),
    ("when", "P{p:02}-{y}"),
    ("when", "Period {p} {y}"),
    ("fiscal_year;period", "{y};{p}"),
    ("FY;Period", "FY{short};P{p:02}"),
    ("Fiscal Year;Posting Period", "{y}/{next};{p:03}"),
]


def listed(header, spelling, y):
    cells = (
        f"{spelling.format(y=year, p=p, short=year % 100, next=year % 100 + 1)};{value}\n"
        for year, values in zip(YEARS, y, strict=True)
        for p, value in enumerate(values, start=1)
    )
    return f"{header};sales\n{''.join(cells)}"


def assert_reads(path, times, y):
    assert sc.read(path)["ds", "y"].rows() == list(zip(times, y.ravel(), strict=True))


@pytest.mark.parametrize(("header", "spelling"), SPELLINGS)
def test_twelve_periods_are_months_and_thirteen_are_four_weeks_each(file, header, spelling):
    assert_reads(file(listed(header, spelling, Y[:, :12])), MONTHS, Y[:, :12])
    assert_reads(file(listed(header, spelling, Y)), THIRTEENTHS, Y)


@pytest.mark.parametrize("summary", [np.mean, np.sum])
@pytest.mark.parametrize(
    ("header", "spelling"),
    [*SPELLINGS[::3], ("year;period", "{y};M{p:02}"), ("year;month", "{y};{p}"), ("t", "{y}M{p}")],
)
def test_a_thirteenth_period_that_sums_up_its_year_is_skipped(file, header, spelling, summary):
    y = np.column_stack([Y[:, :12], summary(Y[:, :12], axis=1).round(1)])

    assert_reads(file(listed(header, spelling, y)), MONTHS, Y[:, :12])


def test_the_finest_part_of_the_year_is_the_time(file):
    path = file(listed("FY;Quarter;Fiscal Period", "{y};Q1;P{p}", Y))

    assert_reads(path, THIRTEENTHS, Y)
    assert sc.read(path, time="fiscal period")["ds"].to_list() == THIRTEENTHS


@pytest.mark.parametrize("week", ["%U", "%W"])
@pytest.mark.parametrize("spelling", ["%Y;{}", "%Y-W{};", "%Y{};"])
def test_weeks_that_start_with_week_0(file, week, spelling):
    days = [date(2021, 3, 1) + timedelta(n) for n in range(1200)]
    cells = dict.fromkeys(day.strftime(spelling.format(week)) for day in days)
    header = "year;week" if ";{" in spelling else "week;"

    table = sc.read(file(f"{header};y\n" + "".join(f"{cell};1\n" for cell in cells)))

    assert table["y"].to_list() == [1] * len(cells)
    assert {date(year, 1, 1) for year in (2022, 2023, 2024)} <= set(table["ds"])


def test_a_fifth_quarter_is_the_year(file):
    quarters = [month for month in MONTHS if month.month % 3 == 1]

    assert_reads(file(listed("year;period", "{y};Q{p:02}", Y[:, :5])), quarters, Y[:, :4])


def test_periods_that_a_spreadsheet_took_for_numbers(file):
    text = listed("period", "{p}.{y}", Y[:, :12]).replace(".2020;", ".202;")

    assert_reads(file(text), MONTHS, Y[:, :12])


def test_special_periods_are_refused(file):
    text = listed("period", "{p:03}.{y}", Y[:, :12]) + "016.2021;5\n"

    with pytest.raises(sc.InputError, match=r"line 38: '016.2021' is past the twelfth"):
        sc.read(file(text))


@pytest.mark.parametrize("name", ["P{}", "Period {}", "{}"])
def test_periods_across_or_down_beside_years(file, name):
    grid = [["Year", *(name.format(p) for p in range(1, 14))]]
    grid += [[year, *values] for year, values in zip(YEARS, Y, strict=True)]
    turned = [["Period", *YEARS], *list(zip(*grid, strict=True))[1:]]

    for rows in (grid, turned):
        assert_reads(file("\n".join(";".join(map(str, row)) for row in rows)), THIRTEENTHS, Y)


@pytest.mark.parametrize("count", [12, 13])
def test_new_rows_are_periods_of_the_kind_that_was_fitted(file, count):
    panel = load_panel(file(listed("year;period", "{y};{p}", Y[:, :count])))

    grown = append_rows(panel, file("year;period;sales\n2022;1;1\n2022;2;2\n2022;3;3")).panel

    assert grown.values[3 * count :].tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    "cells",
    [
        ["2023364", "2023365", "2024001"],
        ["240130", "240131", "240201"],
        ["01/02/2020 9:00 AM", "02/01/2020 9:00 AM"],
        ["01-02-03", "03-02-01"],
    ],
)
def test_a_suggested_format_reads_the_column(file, cells):
    path = file("when,y\n" + "".join(f"{cell},1\n" for cell in cells))
    with pytest.raises(sc.InputError) as refusal:
        sc.read(path, time="when")

    formats = re.findall(r"'(%[^']+)'", str(refusal.value))

    assert formats
    for date_format in formats:
        table = sc.read(path, date_format=date_format, time="when")
        assert table.height == len(cells)
