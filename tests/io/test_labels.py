"""Regressors that hold text."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import steadycast as sc

EFFECTS = {"cloud": 0.0, "rain": -30.0, "sun": 40.0}


def weather(n=90):
    rng = np.random.default_rng(0)
    labels = rng.choice(list(EFFECTS), n)
    y = 100 + np.array([EFFECTS[label] for label in labels]) + rng.normal(size=n)
    return pl.DataFrame({"ds": range(n), "y": y, "weather": labels})


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_labels_become_indicators_in_the_data_an_update_and_the_future(dtype, tmp_path):
    rows = weather().cast({"weather": dtype})
    sc.fit(rows[:80], sc.ARIMA((0, 0, 0)), regressors="weather").save(tmp_path / "model")
    future = pl.DataFrame({"ds": [90, 91, 92], "Weather": list(EFFECTS)})

    fits = sc.load(tmp_path / "model").update(rows[80:])

    effects = [fits["y"].coef[f"weather={label}"] for label in ("rain", "sun")]
    assert_allclose(effects, [-30, 40], atol=1)
    assert_allclose(fits.forecast(3, future=future)["forecast"], [100, 70, 140], atol=1)


def test_an_unseen_label_is_refused():
    fits = sc.fit(weather(), sc.ARIMA((0, 0, 0)), regressors="weather")
    later = pl.DataFrame({"ds": [90], "y": [1.0], "weather": ["hail"]})

    for use in (lambda: fits.forecast(1, future=later), lambda: fits.update(later)):
        with pytest.raises(sc.InputError, match=r"'hail' is not in.*'cloud', 'rain' or 'sun'"):
            use()


@pytest.mark.parametrize(
    ("cells", "columns"),
    [
        (["none", "tv", None, "tv"], {"x=tv": [0, 1, None, 1]}),
        ([None, "Easter", None, None], {"x=Easter": [0, 1, 0, 0]}),
        (["0", "a", "b", "0"], {"x=a": [0, 1, 0, 0], "x=b": [0, 0, 1, 0]}),
        (["yes", "no", "no", "yes"], {"x": [1, 0, 0, 1]}),
    ],
)
def test_what_counts_as_a_label(cells, columns):
    table = sc.read(pl.DataFrame({"ds": range(4), "y": 1.0, "x": cells}), regressors="x")

    assert table.drop("unique_id", "ds", "y").to_dict(as_series=False) == columns


def test_a_slip_among_numbers_is_still_an_error():
    with pytest.raises(sc.InputError, match="'oops' is not a number"):
        sc.read(pl.DataFrame({"ds": range(3), "y": 1.0, "x": ["1", "oops", "3"]}), regressors="x")
