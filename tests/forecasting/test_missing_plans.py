"""A future value that one series lacks fails that series alone."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import steadycast as sc

PRICES = np.random.default_rng(0).uniform(1, 2, 3 * 32)
ROWS = pl.DataFrame({"unique_id": np.repeat([*"abc"], 32), "ds": [*range(32)] * 3, "price": PRICES})
PAST = ROWS.filter(pl.col("ds") < 30).with_columns(y=50 - 9 * pl.col("price") + pl.col("ds") % 3)
PLAN = ROWS.filter(pl.col("ds") >= 30)
SHORT = PLAN.filter((pl.col("unique_id") != "b") | (pl.col("ds") == 30))


@pytest.mark.parametrize("asked", [{}, {"total_by": "horizon"}])
def test_the_other_series_are_forecast_as_ever(asked):
    fits = sc.fit(PAST, regressors="price")

    with pytest.warns(sc.SeriesWarning, match=r"1 of 3.*'b'.*future value of 'price' for 31"):
        table = fits.forecast(2, future=SHORT, **asked)

    whole = fits.forecast(2, future=PLAN, **asked)
    assert_frame_equal(table, whole.filter(pl.col("unique_id") != "b"))


@pytest.mark.filterwarnings("ignore")
def test_the_series_is_in_no_scenario_and_no_sum():
    table = sc.forecast(PAST, 2, regressors="price", future={"x": PLAN, "y": SHORT}, hierarchy=[])

    assert table["unique_id"].to_list() == ["a"] * 4 + ["c"] * 4 + [None] * 4
    a, c, total = table["forecast"].to_numpy().reshape(3, 4)
    assert total == pytest.approx(a + c)


def test_a_plan_that_serves_no_series_is_an_error():
    with pytest.raises(sc.InputError, match="no finite future value of 'price' for 32"):
        sc.forecast(PAST, 3, regressors="price", future=PLAN)
