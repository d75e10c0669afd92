from datetime import date

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from polars.testing import assert_frame_equal
from pool_worlds import IDS, shops

import steadycast as sc
from steadycast.core.pool import DATE_BITS, Sums, keys_of
from steadycast.io.reader import load_panel
from steadycast.models.pool import sample
from steadycast.models.pool.gathering import added, partition_totals
from steadycast.models.pool.index import index_of
from steadycast.models.pool.means import deviations
from steadycast.models.pool.terms import DECAY

pytestmark = pytest.mark.filterwarnings(
    "ignore::steadycast.LeftOutWarning", "ignore::steadycast.SeriesWarning"
)

NAMES = {"id": IDS, "target": "y", "regressors": "price"}
PAST, FUTURE = shops([48] * 16 + [5] * 4)
YOUNG = pl.col("item") >= "i16"


def forecast(past=PAST, future=FUTURE, model=None, **more):
    return sc.forecast(past, 6, model, future=future, **NAMES | more)


def error(table, future=FUTURE, rows=YOUNG):
    both = table.join(future, on=["item", "ds"]).filter(rows)
    return (both["forecast"] / both["truth"]).log().abs().mean()


def test_a_young_series_gets_the_season_of_its_kind():
    assert error(forecast()) < 0.06
    assert error(forecast(model=sc.Blend(pool=False))) > 0.2


@pytest.mark.parametrize("values", [1, 2, 3])
def test_a_product_with_very_few_values_gets_its_peers_season_and_an_honest_interval(values):
    past, future = shops([36] * 20 + [values] * 60, noise=0.1, seed=values)
    first = past.filter(pl.col("item") < "i20")

    fits = sc.fit(first, **NAMES).update(past.filter(pl.col("item") >= "i20").drop("truth"))
    table = fits.forecast(6, future=future).join(future, on=["item", "ds"])

    new = table.filter(pl.col("item") >= "i20")
    assert new.height == 360
    assert (new["forecast"] / new["truth"]).log().abs().mean() < 0.13
    assert new["y"].is_between(new["lo_95"], new["hi_95"]).mean() > 0.9


def test_a_price_that_never_moved_gets_the_elasticity_of_its_kind():
    past, future = shops([120] * 16 + [5] * 4)
    slope = pl.when(kind="hats").then(2).otherwise(1)
    steady = past.with_columns(
        y=pl.when(YOUNG).then(pl.col("y") * (pl.col("price") / 10) ** slope).otherwise("y"),
        price=pl.when(YOUNG).then(10.0).otherwise("price"),
    )
    fits = sc.fit(steady, **NAMES)

    lent = fits.coefficients.filter(YOUNG, member="peers", term="price")
    assert_allclose(lent["estimate"], np.where(lent["kind"] == "hats", -2, -1), atol=0.2)
    assert_allclose(lent["pooled"], 1)
    assert lent["p"].null_count() == 4
    assert fits.summary.filter(YOUNG)["dropped"].null_count() == 4
    cheap, dear = (fits.forecast(6, future=future.with_columns(price=p)) for p in (8.0, 10.0))
    lift = (
        cheap.filter(YOUNG, kind="hats")["forecast"] / dear.filter(YOUNG, kind="hats")["forecast"]
    )
    assert_allclose(lift, 0.8**-2, rtol=0.06)


def test_a_series_with_many_price_changes_borrows_less_of_its_slope():
    lent = sc.fit(PAST, **NAMES).coefficients.filter(member="peers")

    assert lent.filter(~YOUNG)["pooled"].mean() < 0.5 < lent.filter(YOUNG)["pooled"].min()


def test_a_slope_far_from_the_peers_is_not_taken_for_noise():
    rng = np.random.default_rng(0)
    x = 1.0 * (rng.random((10, 104)) < 0.15)
    y = 200 * np.exp(np.array([[1.8]] + [[0.1]] * 9) * x + rng.normal(0, 0.04, x.shape))

    lent = sc.fit(weekly(y, x=x), regressors="x").coefficients.filter(member="peers")

    assert_allclose(lent["estimate"], [1.8] + [0.1] * 9, atol=0.2)


def test_the_summary_names_the_peers():
    summary = sc.fit(PAST, **NAMES).summary

    assert summary.filter(item="i16")["peers"].item().startswith("kind=toys (9 series)")
    assert sc.fit(PAST, sc.Blend(pool=False), **NAMES).summary["peers"].null_count() == 20


def test_threads_and_the_order_of_rows_change_no_bit():
    past, future = shops([90] * 40 + [7, 13, 30] * 4)
    shuffled = past.sample(fraction=1, shuffle=True, seed=1)

    assert_frame_equal(
        forecast(past, future, threads=1), forecast(shuffled, future, threads=4), check_exact=True
    )


def test_a_backtest_gives_the_forecasts_that_were_possible_at_each_cutoff():
    past, _ = shops([48] * 8 + [20] * 4)
    table = sc.backtest(past, 3, **NAMES).forecasts.filter(model="blend")
    cutoff = table.filter(item="i11")["cutoff"].max()
    known, later = past.filter(pl.col("ds") <= cutoff), past.filter(pl.col("ds") > cutoff)

    then = sc.forecast(known, 3, future=later, **NAMES)

    both = table.filter(cutoff=cutoff).join(then, on=["item", "ds"])
    assert both.height == 36
    assert_array_equal(both["forecast"], both["forecast_right"])


def test_a_saved_model_forecasts_the_same_and_a_full_refit_equals_a_fresh_fit(tmp_path):
    early = PAST.filter(pl.col("ds") < PAST["ds"].max(), ~YOUNG)
    sc.fit(early, **NAMES).save(tmp_path / "early.model")
    rest = PAST.join(early, on=["item", "ds"], how="anti").drop("truth")

    updated = sc.load(tmp_path / "early.model").update(rest)
    updated.save(tmp_path / "later.model")

    assert error(updated.forecast(6, future=FUTURE)) < 0.06
    for fits, expected in (
        (sc.load(tmp_path / "later.model"), updated.forecast(6, future=FUTURE)),
        (updated.update(rest, refit="structure"), forecast()),
    ):
        assert_frame_equal(fits.forecast(6, future=FUTURE), expected, check_exact=True)


@pytest.mark.parametrize("garbage", ["wild", "spike", "constant", "negative"])
def test_one_series_of_garbage_hardly_moves_forty_others(garbage):
    past, future = shops([36] * 37 + [8] * 4)
    rng, bad = np.random.default_rng(0), pl.col("item") == "i00"
    values = {
        "wild": np.exp(rng.normal(10, 4, past.height)),
        "spike": np.where(np.arange(past.height) == 25, 1e9, past["y"]),
        "constant": np.full(past.height, 7.0),
        "negative": rng.normal(0, 1e6, past.height),
    }[garbage]
    spoiled = past.with_columns(y=pl.when(bad).then(pl.Series(values)).otherwise("y"))

    without, with_it = (forecast(p, future).filter(~bad) for p in (past.filter(~bad), spoiled))

    assert_allclose(with_it["forecast"], without["forecast"], rtol=0.02)


def test_a_long_series_keeps_a_season_of_its_own():
    past, future = shops([72] * 20)
    own, later = (t.with_columns(item=pl.lit("own")) for t in shops([72], seed=5))

    joined = forecast(pl.concat([past, own]), pl.concat([future, later])).filter(item="own")

    assert_allclose(joined["forecast"], forecast(own, later)["forecast"], rtol=0.05)


def test_unrelated_series_do_no_harm():
    past, future = shops([30] * 40, related=False)

    pooled, alone = (forecast(past, future, sc.Blend(pool=pool)) for pool in (True, False))

    assert error(pooled, future, True) < 1.02 * error(alone, future, True)


def test_the_sums_of_a_hierarchy_are_no_peers():
    table = forecast(hierarchy=[["kind"]]).filter(pl.col("item").is_not_null())

    assert error(table) < 0.08


def test_an_event_that_was_asked_for_is_not_diluted_by_the_peers():
    past, future = shops([20] * 8)
    days = [past["ds"][3], past["ds"][10], future["ds"][2]]
    lifted = pl.when(pl.col("ds").is_in(days), item="i00").then(3).otherwise(1)
    model = sc.Blend(terms=[sc.Event(days, name="fair")])

    table = forecast(past.with_columns(y=pl.col("y") * lifted), future, model)

    assert table.filter(item="i00")["forecast"][2] > 2 * future["truth"][2]


@given(st.lists(st.floats(-3, 3), min_size=2, max_size=40))
def test_the_index_is_the_path_whose_deviations_were_summed(path):
    path = np.array([[path]])

    assert_allclose(index_of(deviations(path, DECAY)), path - path[0, 0, 0], atol=1e-9)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 5), st.integers(-9, 9)), min_size=2))
def test_partitions_sums_add_up_to_those_of_the_whole(rows):
    groups, dates, values = np.array(rows).T
    keys, values = keys_of(groups, dates), values[None] * 1.0

    total = Sums.total([Sums.of(keys[i::2], values[:, i::2]) for i in (0, 1)])

    wanted = keys_of(np.arange(5)[:, None], np.arange(7))
    assert_array_equal(total.at(wanted)[0], (values[0] * (keys == wanted[..., None])).sum(axis=2))


@pytest.mark.parametrize("job", ["forecast", "backtest"])
def test_dask_makes_the_same_pool_from_sums(job):
    dask, dd = pytest.importorskip("dask"), pytest.importorskip("dask.dataframe")
    arguments = NAMES | {"horizon": 3, "time": "ds"}
    if job == "forecast":
        arguments["future"] = FUTURE
    rows = PAST.sample(fraction=1, shuffle=True, seed=0).to_pandas()

    with dask.config.set(scheduler="synchronous"):
        table = getattr(sc, job)(dd.from_pandas(rows, npartitions=4), **arguments).compute()

    local = getattr(sc, job)(rows, **arguments)
    local = local if job == "forecast" else local.table().to_pandas()
    keys = [name for name in ("item", "model", "cutoff", "ds") if name in table]
    found, expected = (t.sort_values(keys).select_dtypes(float) for t in (table, local))
    assert_allclose(found, expected[found.columns], rtol=1e-9)


def test_explain_credits_the_borrowed_season_and_slope():
    future = FUTURE.with_columns(price=pl.when(pl.col("ds").dt.month() == 3).then(8).otherwise(10))

    found = sc.explain(PAST, 6, future=future, **NAMES)

    parts = found.components.filter(YOUNG)
    assert (parts["other"].abs() / parts["forecast"]).max() < 0.05
    assert (parts["seasonal"].abs() / parts["forecast"]).mean() > 0.1
    assert (parts.filter(pl.col("ds").dt.month() == 3)["regressors"] > 0).all()
    history = found.history.fill_null(0)
    named = ["trend", "seasonal", "transitory", "irregular", "base", "regressors", "shocks"]
    assert_allclose(history.select(pl.sum_horizontal(named)).to_series(), history["actual"])


def test_stock_for_a_product_launched_within_its_first_period_holds():
    """Each is launched on some day of its first week, as earlier launches show."""
    rng, weeks = (
        np.random.default_rng(0),
        pl.date_range(date(2023, 1, 2), date(2024, 3, 1), "1w", eager=True),
    )
    firsts = [0] * 20 + [*rng.integers(1, 40, 80)] + [49] * 200
    frames = []
    for item, first in enumerate(firsts):
        mean = np.full(54 - first, rng.uniform(50, 200))
        mean[0] *= rng.integers(1, 8) / 7 if first else 1
        y = 1.0 * rng.poisson(mean * rng.gamma(20, 1 / 20, len(mean)))
        frames.append(pl.DataFrame({"unique_id": item, "ds": weeks[int(first) : 54], "y": y}))
    table, new = pl.concat(frames), pl.col("unique_id") >= 100
    past, future = (
        table.filter(pl.col("ds") < weeks[50]),
        table.filter(new, pl.col("ds") >= weeks[50]),
    )

    fits = sc.fit(past.filter(~new)).update(past.filter(new))
    stock = fits.forecast(4, quantiles=0.95, total_by="horizon").filter(new)

    demand = future.group_by("unique_id", maintain_order=True).agg(pl.sum("y"))["y"]
    assert 0.88 < (demand <= stock["q_0.95"]).mean() < 0.995


def test_a_single_year_of_growth_is_not_taken_for_a_season():
    rng = np.random.default_rng(0)
    past, _ = shops([12] * 20)
    grown = 100 * 1.1 ** (past["ds"].dt.month() - 12.0) * rng.lognormal(0, 0.03, past.height)

    table = sc.forecast(past.with_columns(y=grown), 1, id=IDS, target="y")

    assert table["forecast"].is_between(85, 125).all()


def test_the_means_of_noisy_young_series_add_up_to_their_demand():
    past, _ = shops([30] * 60 + [3] * 200)
    y = np.random.default_rng(0).gamma(0.8, 100 / 0.8, past.height)

    table = sc.forecast(past.with_columns(y=y), 2, id=IDS, target="y")

    assert table["forecast"].mean() == pytest.approx(100, rel=0.2)


def test_a_young_products_mean_does_not_grow_with_the_horizon():
    rng, weeks = (
        np.random.default_rng(0),
        pl.date_range(date(2023, 1, 2), date(2023, 10, 2), "1w", eager=True),
    )
    common = rng.normal(0, 0.5, len(weeks))
    frames = [
        pl.DataFrame({"unique_id": item, "ds": weeks, "y": np.exp(4 + common + noise)}).tail(rows)
        for item, rows in enumerate([40] * 30 + [3, 6, 9, 12, 16] * 2)
        for noise in [rng.normal(0, 0.5, len(weeks)).cumsum()]
    ]

    table = sc.forecast(pl.concat(frames), 26)

    means = table["forecast"].to_numpy().reshape(-1, 26)[30:]
    assert (means[:, -1] < 3 * np.array([frame["y"].max() for frame in frames[30:]])).all()


def test_five_values_give_an_interval_near_the_peers_two_years_ahead():
    past, _ = shops([48] * 20 + [5] * 20, noise=0.1)

    table = sc.forecast(past, 24, id=IDS, target="y").sort("item", "ds")

    widths = ((table["hi_95"] - table["lo_95"]) / table["forecast"]).to_numpy().reshape(2, 20, 24)
    grown, young = np.median(widths.mean(axis=2), axis=1)
    assert grown < young < 2.4 * grown


ONE_ID = {"id": "item", "target": "y", "regressors": "price"}


def test_with_one_id_column_a_young_series_finds_its_kind_by_likeness():
    past, future = shops([36] * 30 + [6] * 10)
    fits = sc.fit(past, **ONE_ID)

    assert error(fits.forecast(6, future=future), future, pl.col("item") >= "i30") < 0.09
    named = fits.summary["peers"][30:].str.extract(r"^like i(\d+) \(8 series\)").cast(int)
    assert_array_equal(named % 2, np.arange(30, 40) % 2)


def test_partitions_agree_on_the_sample_and_later_series_do_not_enter_it(monkeypatch):
    monkeypatch.setattr(sample, "_SIZE", 12)
    panel = load_panel(shops([30] * 20 + [5] * 20)[0], **ONE_ID)

    def sampled(*parts):
        totals = added([partition_totals(panel.take(part), []) for part in parts])
        return totals.names[totals.sample.keys >> DATE_BITS].tolist(), totals.sample.values

    whole = sampled(np.arange(40))
    assert len(set(whole[0])) == 12
    np.testing.assert_equal(sampled(np.arange(0, 40, 2), np.arange(1, 40, 2)), whole)
    np.testing.assert_equal(sampled(np.arange(20)), whole)


def test_one_value_is_a_new_product_at_the_latest_date_and_a_stray_row_before_it():
    past, future = shops([36] * 20 + [1])
    stray = past.head(1).with_columns(item=pl.lit("stray"))

    fits = sc.fit(pl.concat([past, stray]), **NAMES)

    assert fits.failures["item"].to_list() == ["stray"]
    assert fits.summary.filter("new")["item"].to_list() == ["i20"]
    assert error(forecast(past, future), future, pl.col("item") == "i20") < 0.13


def weekly(y, **regressors):
    weeks = pl.date_range(date(2020, 1, 6), date(2030, 1, 1), "1w", eager=True)[: y.shape[1]]
    columns = {name: x.ravel() for name, x in (regressors | {"y": y}).items()}
    ids = {"unique_id": np.arange(len(y)).repeat(y.shape[1]), "ds": pl.concat([weeks] * len(y))}
    return pl.DataFrame(ids | columns).drop_nans("y")


@pytest.mark.parametrize("unit", [1, 100])
@pytest.mark.parametrize(("weeks", "discount"), [(3, 0.2), (3, 0.0), (104, 0.0)])
def test_a_discount_that_never_moved_acts_as_it_does_for_the_peers(unit, weeks, discount):
    rng = np.random.default_rng(0)
    x = (rng.random((20, 108)) < 0.25) * rng.choice([0.1, 0.2, 0.3], (20, 108))
    x[0] = [discount] * 104 + [0, 0.1, 0.2, 0.3]
    y = 100 * np.exp(2.5 * x + rng.normal(0, 0.05, x.shape))
    y[0, : 104 - weeks] = np.nan
    table, ahead = weekly(y, x=x * unit), pl.col("ds") > date(2021, 12, 27)

    found = sc.explain(table.filter(~ahead), 4, future=table.filter(ahead), regressors="x")

    parts = found.components.filter(unique_id=0)
    assert_allclose(parts["forecast"], 100 * np.exp(2.5 * x[0, -4:]), rtol=0.15)
    assert (parts["other"].abs() < 0.1 * parts["forecast"]).all()


@pytest.mark.parametrize(
    ("months", "factor"), [(slice(39, 41), 0), (slice(39, 41), 3), (slice(40), 0.5)]
)
def test_what_the_whole_panel_did_in_one_year_only_is_not_lent_as_a_season(months, factor):
    past, future = shops([48] * 20 + [4], horizon=12)
    struck = pl.col("ds").is_in(past["ds"][months].implode())

    table = sc.forecast(
        past.with_columns(y=pl.when(struck).then(pl.col("y") * factor).otherwise("y")),
        12, future=future, **NAMES,
    )  # fmt: skip

    both = table.join(future, on=["item", "ds"]).filter(pl.col("item") >= "i20")
    assert_allclose(both["forecast"], both["truth"], rtol=0.2)


@pytest.mark.parametrize(
    ("mean", "first"), [(5, [4, 5, 6]), (5, [6, 5, 4]), (5, [4, 4, 4]), (0.5, [0, 2])]
)
def test_a_newcomers_first_counts_are_read_with_the_noise_of_its_peers(mean, first):
    y = np.random.default_rng(0).poisson(mean, (60, 40)).astype(float)
    y[0] = [np.nan] * (40 - len(first)) + first

    last = sc.forecast(weekly(y), 12).filter(unique_id=0).row(-1, named=True)

    assert abs(last["forecast"] - mean) < 2
    assert last["lo_95"] <= mean < last["hi_95"]


def test_a_young_series_trend_starts_at_its_level():
    first = (
        sc.explain(PAST, 1, future=FUTURE, **NAMES)
        .history.filter(YOUNG)
        .unique("item", keep="first")
    )

    assert (first["irregular"].abs() < 0.12 * first["actual"]).all()
    assert (first["trend"] / first["actual"]).is_between(0.5, 2).all()


def test_a_total_follows_the_slope_that_its_largest_product_borrows():
    size = pl.when(item="i16").then(30).otherwise(1)
    past, future = (
        PAST.with_columns(pl.col("y") * size),
        FUTURE.with_columns(pl.col("truth") * size),
    )

    total = forecast(past, future, hierarchy=[]).filter(pl.col("item").is_null())

    truth = future.group_by("ds", maintain_order=True).agg(pl.sum("truth"))["truth"]
    assert_allclose(total["forecast"], truth, rtol=0.1)
    assert truth.is_between(total["lo_95"], total["hi_95"]).all()
