"""`hierarchy=`: forecasts that add up."""

from datetime import date, datetime, timedelta
from itertools import product

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from scipy.optimize import lsq_linear

import steadycast as sc
from steadycast.cli.main import run
from steadycast.forecasting.hierarchy.reconcile import Limits, follow, reconcile
from steadycast.forecasting.hierarchy.tree import Tree
from steadycast.io.reader import load_panel

pytestmark = pytest.mark.filterwarnings("ignore::steadycast.LeftOutWarning")
IDS = ["state", "region", "purpose"]
GROUPINGS = [["state"], ["state", "region"], ["purpose"]]
ASKED = {"id": IDS, "hierarchy": GROUPINGS}
KEYS = list(product("AB", [1, 2, 3], "xy"))


def trips(y=None):
    """Twelve monthly series, nested by state and region and crossed with purpose."""
    if y is None:
        rng = np.random.default_rng(0)
        y = 60 + rng.normal(size=(12, 30)).cumsum(axis=1) + rng.normal(0, 3, (12, 30))
    months = [date(2020 + i // 12, 1 + i % 12, 1) for i in range(y.shape[1])]
    rows = [(*key, month) for key in KEYS for month in months]
    return pl.DataFrame(rows, [*IDS, "ds"], orient="row").with_columns(y=y.ravel())


def with_sums(bottom, column, by=("ds",)):
    """Every node's rows, in the order of a forecast, by plain group sums."""
    sums = [
        bottom.group_by(*names, *by).agg(pl.col(column).sum()).sort(*names, *by)
        for names in [IDS, *GROUPINGS, []]
    ]
    return pl.concat(sums, how="diagonal")


def assert_adds_up(table, by=("ds",)):
    keys = [*IDS, *by]
    expected = with_sums(table.drop_nulls(IDS), "forecast", by)
    assert_frame_equal(
        table.select(*keys, "forecast").sort(keys), expected.sort(keys), rel_tol=1e-9
    )


def tree_of(data):
    return Tree.of(load_panel(data, id=IDS), tuple(map(tuple, GROUPINGS)))


def test_means_agree_with_hierarchicalforecast_from_the_same_base_forecasts():
    methods = pytest.importorskip("hierarchicalforecast.methods")
    data, model = trips(), sc.AutoETS(season_length=1)
    nodes = with_sums(data, "y").select("ds", "y", unique_id=pl.struct(IDS).rle_id())
    base = sc.forecast(nodes, 3, model, point="mean")
    # The peer wants the sums first, and takes each weight from a row of residuals.
    mean, width = (
        np.roll(column.to_numpy().reshape(-1, 3), -12, axis=0)
        for column in (base["forecast"], base["hi_95"] - base["lo_95"])
    )
    summing = np.vstack([tree_of(data).summing.toarray(), np.eye(12)])

    table = sc.forecast(data, 3, model, **ASKED)

    assert_adds_up(table)
    ours = np.roll(table["forecast"].to_numpy().reshape(-1, 3), -12, axis=0)
    for step in range(3):
        residuals = width[:, [step]] * [1.0, 1.0]
        peer = methods.MinTrace("wls_var").fit_predict(
            S=summing, y_hat=mean[:, [step]], y_insample=residuals, y_hat_insample=0 * residuals
        )
        assert_allclose(ours[:, [step]], peer["mean"], rtol=1e-7)


@given(st.integers(0, 10**6))
def test_with_a_floor_the_result_is_the_constrained_optimum(seed):
    rng, tree = np.random.default_rng(seed), tree_of(trips(np.ones((12, 2))))
    summing = tree.add_up(np.eye(12))
    mean = (summing @ rng.exponential(size=(12, 2)) ** 3) * rng.exponential(size=(len(summing), 2))
    width = rng.lognormal(size=mean.shape)
    limits = Limits(np.where(rng.random(12) < 0.8, 0, -np.inf), np.full(12, np.inf))

    found = reconcile(tree, mean, width, limits)

    for own, base, sd in zip(found.T, mean.T, width.T, strict=True):
        best = lsq_linear(summing / sd[:, None], base / sd, limits, method="bvls", tol=1e-14).x
        assert_allclose(own, summing @ best, atol=1e-8)


def test_slow_movers_are_never_negative():
    y = np.random.default_rng(1).poisson(np.linspace(3, 0, 30) ** 2 * np.arange(1, 13)[:, None] / 9)

    table = sc.forecast(trips(y * 1.0), 6, sc.Drift(), **ASKED)

    assert_adds_up(table)
    assert sc.forecast(trips(y * 1.0), 6, sc.Drift(), id=IDS)["forecast"].min() < 0
    assert table["forecast"].min() == 0 and table["lo_95"].min() == 0


@pytest.mark.parametrize(("shared_noise", "expected"), [(0, np.sqrt(12)), (1, 12)])
def test_the_totals_interval_allows_for_series_moving_together(shared_noise, expected):
    noise = np.random.default_rng(2).normal(size=(12, 600))
    y = 50 + (noise[[0] * 12] if shared_noise else noise)

    table = sc.forecast(trips(y), 1, sc.ARIMA((0, 0, 0)), **ASKED)

    widths = table["hi_95"] - table["lo_95"]
    assert widths[-1] / widths[:12].mean() == pytest.approx(expected, rel=0.08)


def test_quantiles_follow_their_means_and_keep_their_floor():
    tree = tree_of(trips())
    base = tree.add_up(np.full((12, 1), 0.5))
    quantiles = tree.add_up(np.tile([0.0, 2.0], (12, 1, 1)))
    quantiles[-1] = -93.5, 106.5  # far wider than its series moving as one
    width, floors = np.ptp(quantiles, axis=2), Limits(np.zeros(12), np.full(12, np.inf))

    unmoved = follow(tree, quantiles, base, base, floors, width)
    raised = follow(tree, quantiles, base, base * 2.5, floors, width)

    assert_allclose(unmoved[:-1], quantiles[:-1])
    assert unmoved[-1, 0, 1] == pytest.approx(6 + 100.5 * 24 / 200)
    assert raised[0, 0].tolist() == [0, 3]


def test_ragged_series_share_one_future_and_a_failed_one_is_left_out_of_the_sums():
    series, month = pl.struct(IDS).rle_id(), pl.col("ds").rank("dense")
    starts_late, ends_early = (series == 0) & (month < 12), (series == 1) & (month > 27)
    gap, lone = (series == 2) & (month == 9), (series == 3) & (month > 1)
    data = trips().filter(~(starts_late | ends_early | gap | lone))

    with pytest.warns(UserWarning) as caught:
        table = sc.forecast(data, 2, "steady-arima", **ASKED)

    assert_adds_up(table)
    assert table["ds"].unique().to_list() == [date(2022, 7, 1), date(2022, 8, 1)]
    assert table.drop_nulls(IDS).height == 22
    assert table["forecast"][-1] == pytest.approx(11 * 60, rel=0.06)
    said = " ".join(str(each.message) for each in caught)
    assert "'A/2/y'" in said and "leave out the 1 series that failed" in said


@pytest.mark.parametrize("total_by", ["horizon", "cumulative", "Y"])
def test_totals_are_the_sums_of_the_reconciled_steps(total_by):
    data, keys = trips(), pl.struct(IDS).rle_id().alias("node")
    steps = sc.forecast(data, 6, "theta", **ASKED).group_by(keys, maintain_order=True)
    expected = steps.agg(pl.col("forecast").sum())["forecast"]
    if total_by == "Y":
        this_year = data.filter(pl.col("ds").dt.year() == 2022).with_columns(ds=0)
        expected += with_sums(this_year, "y")["y"]

    table = sc.forecast(data, 6, "theta", level=80, total_by=total_by, **ASKED)

    assert_adds_up(table)
    last = table.group_by(keys, maintain_order=True).last()
    assert_allclose(last["forecast"], expected)
    assert ((table["lo_80"] < table["forecast"]) & (table["forecast"] < table["hi_80"])).all()


def test_scenarios_reach_the_sums():
    rng = np.random.default_rng(3)
    x = rng.normal(size=(12, 30))
    data = trips(50 + 4 * x + rng.normal(0, 0.2, x.shape)).with_columns(x=x.ravel())
    plans = {name: pl.DataFrame({"ds": [date(2022, 7, 1)], "x": name}) for name in (0, 1)}

    table = sc.forecast(data, 1, regressors="x", future=plans | {"?": "forecast"}, **ASKED)

    assert_adds_up(table, by=("scenario", "ds"))
    assert_allclose(table["forecast"][-3:-1], [600, 648], atol=1.5)


def test_a_saved_model_and_the_command_line_give_the_same_rows(tmp_path):
    data = trips().with_columns(pl.col("region").cast(pl.String)).head(-1)
    sc.fit(data, "theta", id=IDS).save(tmp_path / "trips.model")
    options = "--horizon 2 --hierarchy state --hierarchy state,region --hierarchy purpose"

    run(
        f"forecast {tmp_path}/trips.model {options} -o {tmp_path}/out.parquet "
        f"--plot {tmp_path}/out.svg --series A/all/all".split()
    )

    expected = sc.forecast(data, 2, "theta", **ASKED)
    assert_frame_equal(pl.read_parquet(tmp_path / "out.parquet"), expected)
    assert ">A/all/all<" in (tmp_path / "out.svg").read_text()


def test_pandas_ids_are_null_in_the_sums():
    data = trips().to_pandas().astype({"state": "category"})

    table = sc.forecast(data, 1, sc.Naive(), **ASKED)

    assert table[IDS].isna().sum().tolist() == [3, 5, 9] and table["region"].dtype == "Int64"


def test_bounds_are_for_the_bottom_series():
    table = sc.forecast(trips(), 2, sc.Naive(upper=61), **ASKED)

    assert_adds_up(table)
    assert table.drop_nulls(IDS)["hi_95"].max() == 61 and table["forecast"][-1] > 650


def test_without_intervals_or_a_sums_forecast_the_rest_decide():
    tree = tree_of(trips())
    mean = tree.add_up(np.ones((12, 1)))
    mean[12:-1], mean[-1] = np.nan, 24
    free = Limits(np.full(12, -np.inf), np.full(12, np.inf))

    found = reconcile(tree, mean, np.full(mean.shape, np.nan), free)

    assert_allclose(found, tree.add_up(np.full((12, 1), 1.5)))


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"hierarchy": [["city"]]}, "groups by 'city', but the id columns are"),
        ({"hierarchy": [[1]]}, "list groupings"),
        ({"hierarchy": GROUPINGS, "point": "median"}, "Medians do not add up"),
    ],
)
def test_a_wrong_hierarchy_is_refused(asked, message):
    with pytest.raises(sc.InputError, match=message):
        sc.forecast(trips(), 1, id=IDS, **asked)


def test_series_in_opening_hours_add_up():
    days = [datetime(2024, 1, 8) + timedelta(day) for day in range(28)]
    hours = [day.replace(hour=hour) for day in days for hour in range(9, 17)]
    data = pl.DataFrame({"unique_id": [1] * 224 + [2] * 200, "ds": hours + hours[21:-3], "y": 1.0})

    table = sc.forecast(data, 1, sc.Naive(), hierarchy=[])

    assert table["ds", "forecast"].rows() == [(datetime(2024, 2, 5, 9), y) for y in (1, 1, 2)]


def test_series_on_different_calendars_are_refused():
    weeks = [date(2024, 1, day) + timedelta(7 * i) for day in (1, 3) for i in range(9)]
    data = pl.DataFrame({"unique_id": [1] * 9 + [2] * 9, "ds": weeks, "y": 1.0})

    with pytest.raises(sc.InputError, match="on one calendar"):
        sc.forecast(data, 1, hierarchy=[])


@pytest.mark.parametrize("early", [0, 1, 2])
def test_series_end_together_in_a_repeated_hour(early):
    start = datetime(2024, 10, 26, 12)
    hours = pl.datetime_range(
        start, start + timedelta(1), "1h", time_zone="Europe/Paris", eager=True
    )
    ends = {"a": 15 - early, "b": 10}
    data = pl.concat(
        pl.DataFrame({"unique_id": k, "ds": hours[:n], "y": 1.0}) for k, n in ends.items()
    )

    table = sc.forecast(data, 1, sc.Naive(), hierarchy=[])

    assert table["ds"].equals(hours.gather([ends["a"]] * 3).alias("ds"))
