"""`total_by=`: sums over steps, with the intervals of the sum."""

from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
from arima_worlds import frame, seasonal_sales
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from scipy import stats
from scipy.signal import lfilter

import steadycast as sc
from steadycast.core.distribution import Dependence, Distribution
from steadycast.core.marginals import Mapped, Normal
from steadycast.forecasting.spans import Spans
from steadycast.forecasting.totals import Summed

pytestmark = pytest.mark.filterwarnings("ignore::steadycast.LeftOutWarning")
SHARES = [0.05, 0.25, 0.5, 0.8, 0.95, 0.975]


def dated(y, start=date(2020, 1, 1), every="1mo"):
    times = pl.Series([start] * len(y))
    steps = pl.Series([f"{i * int(every[0])}{every[1:]}" for i in range(len(y))])
    return pl.DataFrame({"ds": times.dt.offset_by(steps), "y": y})


@pytest.mark.parametrize(
    ("total_by", "spans"),
    [
        ("horizon", [(0, 14)]),
        ("cumulative", [(0, stop) for stop in range(1, 15)]),
        ("Q", [(0, 3), (3, 6), (6, 9), (9, 12)]),
    ],
)
def test_gaussian_totals_match_the_covariance_matrix(total_by, spans):
    y = lfilter([1], [1, -0.7], np.random.default_rng(0).normal(size=120))
    model = sc.ARIMA((1, 0, 0), fixed={"ar1": 0.7})
    steps = sc.forecast(dated(y), 14, model)
    sd = (steps["hi_95"][0] - steps["forecast"][0]) / stats.norm.ppf(0.975)
    loadings = sd * np.tril(0.7 ** np.subtract.outer(np.arange(14.0), np.arange(14.0)))

    table = sc.forecast(dated(y), 14, model, quantiles=0.99999, total_by=total_by)

    means = [steps["forecast"][a:b].sum() for a, b in spans]
    sds = [np.linalg.norm(loadings[a:b].sum(axis=0)) for a, b in spans]
    assert_allclose(table["forecast"], means)
    for column, share in {"lo_80": 0.1, "hi_95": 0.975, "q_0.99999": 0.99999}.items():
        assert_allclose(table[column], stats.norm.ppf(share, means, sds), atol=1e-3)


def total_quantiles(marginals, psi):
    forecast = Distribution(
        marginals=marginals,
        usual_point="mean",
        dependence=lambda: Dependence(psi[None], np.zeros(1)),
        keys=lambda: np.zeros(1, dtype=int),
    )
    spans = Spans(np.array([[0]]), np.array([[len(psi)]]))
    return Summed(forecast, spans, np.zeros((1, 1))).at(stats.norm.ppf(SHARES))[0, 0]


def test_skewed_totals_match_a_large_simulation():
    sd = 0.3 * np.sqrt(np.arange(1, 13))
    paths = np.exp(np.random.default_rng(1).normal(0, 0.3, (400_000, 12)).cumsum(axis=1))

    found = total_quantiles(Mapped(Normal(np.zeros((1, 12)), sd[None]), np.exp), np.ones(12))

    assert_allclose(found, np.quantile(paths.sum(axis=1), SHARES), rtol=0.03)


@pytest.mark.parametrize("rate", [0.1, 0.7, 4])
def test_poisson_steps_give_poisson_totals(rate):
    standard = Normal(np.zeros((1, 6)), np.ones((1, 6)))
    counts = Mapped(standard, lambda z: stats.poisson.ppf(stats.norm.cdf(z), rate))

    found = total_quantiles(counts, np.eye(6)[0])

    exact = stats.poisson(6 * rate)
    assert (found == np.rint(found)).all()
    assert (exact.cdf(found) > np.subtract(SHARES, 0.02)).all()
    assert (exact.cdf(found - 1) < np.add(SHARES, 0.02)).all()


def test_this_year_includes_its_actual_values_and_an_unfinished_one_is_left_out():
    with pytest.warns(sc.LeftOutWarning, match="Left out the last year, which a horizon of 17"):
        table = sc.forecast(dated(np.arange(1.0, 22)), 17, sc.Drift(), total_by="Y")

    assert table["ds"].to_list() == [date(2021, 1, 1), date(2022, 1, 1)]
    assert_allclose(table["forecast"], [sum(range(13, 25)), sum(range(25, 37))])


def test_a_gap_in_this_year_counts_as_its_prediction():
    y = np.arange(1.0, 22)
    y[16] = np.nan

    with pytest.warns(sc.LeftOutWarning, match="1 missing value"):
        table = sc.forecast(dated(y), 3, sc.Drift(), total_by="Y")

    assert_allclose(table["forecast"], sum(range(13, 25)))


@given(
    st.dates(date(1960, 1, 1), date(2030, 1, 1)),
    st.sampled_from([("1d", "W"), ("1d", "M"), ("7d", "M"), ("7d", "Q"), ("7d", "Y")]),
    st.integers(3, 60),
)
def test_calendar_totals_are_the_groups_of_actuals_and_forecasts(start, form, n):
    (every, total_by), horizon = form, 60
    interval = {"W": "1w", "M": "1mo", "Q": "1q", "Y": "1y"}[total_by]
    whole = dated(np.arange(1.0, n + horizon + 2), start, every)
    groups = whole.group_by(pl.col("ds").dt.truncate(interval), maintain_order=True)
    sums = groups.agg(total=pl.col("y").sum(), last=pl.col("y").max())
    expected = sums.filter(pl.col("last").is_between(n + 1, n + horizon))

    table = sc.forecast(whole.head(n), horizon, sc.Drift(), total_by=total_by)

    assert table["ds"].dt.truncate(interval).equals(expected["ds"])
    assert_allclose(table["forecast"], expected["total"])


def test_weeks_follow_the_local_clock():
    hours = pl.datetime_range(
        datetime(2024, 3, 11), datetime(2024, 3, 26), "1h", time_zone="Europe/Paris", eager=True
    )

    table = sc.forecast(pl.DataFrame({"ds": hours, "y": 1.0}), 320, sc.Naive(), total_by="W")

    assert table["forecast"].to_list() == [167, 168] and table["ds"].dt.hour().max() == 0


def test_each_series_has_its_own_calendar_and_a_short_horizon_fails_it():
    ones = np.ones(24)
    data = pl.concat(dated(ones[:n]).with_columns(unique_id=n) for n in (13, 21, 23))

    with pytest.warns(sc.SeriesWarning, match="'13': a horizon of 3 does not finish its year"):
        table = sc.forecast(data, 3, sc.Naive(), total_by="Y")

    assert table.select("unique_id", "forecast").rows() == [(21, 12), (23, 12)]


def test_a_total_is_a_mean_unless_the_median_is_asked_for():
    y = np.exp(np.random.default_rng(2).normal(size=200))
    fits = sc.fit(y, sc.ARIMA((0, 0, 0), transform="log"))

    total = fits.forecast(4, total_by="horizon", quantiles=0.5)

    assert_allclose(total["forecast"], fits.forecast(4, point="mean")["forecast"].sum())
    assert_allclose(
        fits.forecast(4, total_by="horizon", point="median")["forecast"], total["q_0.5"]
    )


def test_company_changes_no_bit():
    rng = np.random.default_rng(3)
    data = frame([*(seasonal_sales(rng, 40) for _ in range(3)), rng.poisson(0.5, 50) * 1.0])

    alone = [sc.forecast(part, 5, total_by="cumulative") for part in data.partition_by("unique_id")]

    together = sc.forecast(data, 5, sc.Blend(pool=False), total_by="cumulative")
    assert_frame_equal(pl.concat(alone), together, check_exact=True)


@pytest.mark.parametrize(
    ("data", "total_by", "message"),
    [
        ([1.0, 2, 3], "Y", "need dates"),
        (dated([1.0, 2, 3]), "W", "is monthly"),
        ([1.0, 2, 3], "year", "choose from"),
    ],
)
def test_totals_that_cannot_be_made_are_refused(data, total_by, message):
    with pytest.raises(sc.InputError, match=message):
        sc.forecast(data, 12, total_by=total_by)


@pytest.mark.parametrize(("total_by", "periods"), [("M", 1), ("Q", 3), ("Y", 12)])
@pytest.mark.parametrize("stamped", [slice(None, -1), slice(1, None)], ids=["start", "end"])
def test_financial_periods_count_in_the_months_that_they_stand_for(total_by, periods, stamped):
    edges = np.datetime64("2018-12-30") + 7 * np.cumsum([0, *[4, 4, 5] * 8])
    days = edges[stamped] - (stamped.start or 0)

    totals = sc.forecast(pl.DataFrame({"ds": days, "y": 1.0}), 12, sc.Naive(), total_by=total_by)

    assert totals["forecast"].to_list() == [periods] * (12 // periods)
