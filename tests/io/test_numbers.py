import pytest

import steadycast as sc


@pytest.fixture
def read_values(file):
    def read(cells, separator=",", **options):
        rows = [f'2020-{n:02}{separator}"{cell}"' for n, cell in enumerate(cells, start=1)]
        path = file("\n".join([f"month{separator}value", *rows]))
        return sc.read(path, **options)["y"].to_list()

    return read


@pytest.mark.parametrize(
    ("cells", "separator", "values"),
    [
        (["1,234.5", "987"], ",", [1234.5, 987]),
        (["1,234", "2,345"], ",", [1234, 2345]),
        (["1,234", "2,345"], ";", [1.234, 2.345]),
        (["1,234", "987"], "\t", [1234, 987]),
        (["1.234,5", "1.234"], ";", [1234.5, 1234]),
        (["1.020", "987"], ";", [1020, 987]),
        (["1.234", "987"], ",", [1.234, 987]),
        (["1.234.567", "1.234"], ",", [1234567, 1234]),
        (["0,125", "1,234"], ",", [0.125, 1.234]),
        (["1\u00a0234,5", "1 000"], ";", [1234.5, 1000]),
        (["1'234.50", "12"], ";", [1234.5, 12]),
        (["12,34,567", "1"], ",", [1234567, 1]),
        (["(12.5)", "−3", "4-", "+5"], ",", [-12.5, -3, -4, 5]),
        (["$1,200", "-$3", "($4)", "0"], ",", [1200, -3, -4, 0]),
        (["4,5 €", "3,25 €"], ";", [4.5, 3.25]),
        (["4.26%", "-1%"], ",", [4.26, -1]),
        (["1.5K", "2M", "3"], ",", [1500, 2e6, 3]),
        (["12 kg", "13 kg"], ",", [12, 13]),
        (["0", "4%", "0", "0.0"], ",", [0, 4, 0, 0]),
        (["1,201E+03", "-2,500E+00"], ",", [1201, -2.5]),
        (["990", "1.000", "1.015"], ",", [990, 1000, 1015]),
        ([" $5.50 ", " $-   ", " $ (2.00)"], ",", [5.5, 0, -2]),
        (["1,5E-09", "2,0e3"], ";", [1.5e-9, 2000]),
        (["1", "N/A", "#DIV/0!", "..", " ", "NaN", "2"], ",", [1, None, None, None, None, None, 2]),
    ],
)
def test_written_numbers(read_values, cells, separator, values):
    assert read_values(cells, separator) == values


@pytest.mark.parametrize(
    "cells",
    [
        ["1", "about 2"],
        ["1.5", "2,5"],
        ["$1", "€2"],
        ["1", "2 kg", "3"],
        ["1", "<1"],
        ["1", "2-3"],
        ["1", "(2"],
        ["1", "1 2"],
    ],
)
def test_a_cell_that_is_no_number_is_named(read_values, cells):
    with pytest.raises(sc.InputError, match=r"Column 'value', line [23]: "):
        read_values(cells)


def test_an_ambiguous_mark_needs_an_option(read_values):
    cells = ["1,234", "2,345"]

    with pytest.raises(sc.InputError, match="--decimal"):
        read_values(cells, "\t")
    assert read_values(cells, "\t", decimal=",") == [1.234, 2.345]
    assert read_values(cells, "\t", decimal=".") == [1234, 2345]


def test_other_columns_settle_the_mark(file):
    path = file("month;units;price\n01.2020;1.234;2,5\n02.2020;2.345;2,75")

    assert sc.read(path, target="units")["y"].to_list() == [1234, 2345]


def test_flags_are_numbers(file):
    path = file("ds,y,promo\n1,5,TRUE\n2,6,false\n3,7,Yes")

    assert sc.read(path, regressors="promo")["promo"].to_list() == [1, 0, 1]


@pytest.mark.parametrize("cell", ["inf", "-Infinity", "1e999"])
def test_infinity_is_refused_with_its_date(read_values, cell):
    with pytest.raises(sc.InputError, match="infinite at 2020-02-01"):
        read_values(["1", cell, "3"])


def test_percentages_beside_bare_fractions_are_refused(read_values):
    with pytest.raises(sc.InputError, match=r"line 4: '0.06' .* same unit"):
        read_values(["4%", "5%", "0.06"])
