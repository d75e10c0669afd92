import pytest
from hypothesis import given
from hypothesis import strategies as st

from steadycast.wording import column_cells, count, listing, number, p_value, percent


@given(st.floats(-1e300, 1e300, allow_subnormal=False))
def test_a_written_number_reads_back_to_three_digits(value):
    assert float(number(value).replace(",", "")) == pytest.approx(value, rel=0.005, abs=0)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (number(999.7), "1,000"),
        (number(-0.0), "0"),
        (number(float("nan")), "undefined"),
        (p_value(0.0004), "p < 0.001"),
        (p_value(0.049), "p = 0.049"),
        (percent(0.998), ">99%"),
        (percent(1.0), "100%"),
        (count(2, "analysis", "analyses"), "2 analyses"),
        (listing([]), ""),
        (column_cells([1e-9, None], "?"), ["1.000e-09", "?"]),
        (column_cells([1234567.8, -0.21, -1e-9]), ["1,234,568", "-0.21", "0"]),
    ],
)
def test_edge_cases_are_written_as_a_reader_expects(written, expected):
    assert written == expected
