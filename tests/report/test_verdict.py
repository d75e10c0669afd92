"""The verdict points at what is at stake, and claims only what was measured."""

import re
from datetime import date

import audit_worlds as worlds
import fastexcel
import numpy as np
import polars as pl
import pool_worlds
import pytest
from polars.testing import assert_frame_equal
from steadiness_worlds import autoregression, frame, walk

import steadycast as sc
from steadycast.cli.main import run

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def dated(series, every="mo"):
    first = pl.date(2015, 1, 5 if every == "w" else 1)
    return frame(series).with_columns(ds=first.dt.offset_by(pl.format(f"{{}}{every}", "ds")))


def finding(result, check):
    return result.table().filter(check=check).select("status", "message").row(0)


def tiles(result):
    return dict(re.findall("<dt>(.*?)<dd><b>(.*?)<", result.to_html()))


def test_at_stake_is_the_mean_absolute_error_of_the_forecasts_distribution():
    result = sc.audit(1000 + walk(np.random.default_rng(1), 80), 5, sc.Naive())

    sd = (result.forecast["hi_95"] - result.forecast["forecast"]) / 1.96
    assert result.overview["status"].item() == "unclear"
    assert result.overview["at_stake"].item() == pytest.approx(sd.sum() * 0.798, rel=0.03)


def test_keying_errors_come_first_however_small_their_series_but_a_promotion_does_not():
    rng = np.random.default_rng(1)
    series = [size * rng.lognormal(0, 0.15, 40) for size in np.geomspace(1, 1e4, 40)]
    for place, factor in ((0, 10), (1, 0.1), (2, 0), (3, 2.5)):
        series[place][-1] *= factor
    old = sc.fit(dated([y[:-1] for y in series]), sc.SteadyARIMA())
    new = old.update(dated(series))

    overview, changes = sc.audit(new, 3).overview, sc.changes(old, new, 3).changes

    assert set(overview["unique_id"][:3]) == set(changes["unique_id"][:3]) == {0, 1, 2}
    assert overview.filter(unique_id=3).select("status", "latest").row(0) == ("warn", "warn")
    assert changes["at_stake"][3:].is_sorted(descending=True)


def test_a_surge_in_every_series_is_no_mistake():
    series = 100 * np.random.default_rng(2).lognormal(0, 0.1, (6, 40))
    series[:, -1] *= 6

    assert set(sc.audit(dated(series), 3, sc.SteadyARIMA()).overview["latest"]) == {"warn"}


def test_a_product_that_is_dead_and_forecast_so_needs_nobody():
    sales = np.random.default_rng(3).poisson(20, (2, 60)).astype(float)
    sales[0, 25:] = 0

    result = sc.audit(dated(sales, "w"), 4)

    assert result.overview.select("unique_id", "status").row(-1) == (0, "skipped")
    assert "1 stopped long ago" in result.verdict
    alone = sc.audit(sales[0], 4)
    assert alone.verdict.startswith("This series has stopped") and alone.residuals.is_empty()
    assert "zero for 35 periods" in alone.to_html()


def test_random_walks_seldom_pass_and_a_tie_is_worded_as_advice():
    rng = np.random.default_rng(4)
    result = sc.audit(frame([500 + walk(rng, 100) for _ in range(100)]), 6, sc.SteadyARIMA())

    found = result.findings.filter(check="accuracy")
    assert (found["status"] == "ok").mean() <= 0.06
    assert found["message"].str.contains("Use it for its ranges").mean() > 0.7


def test_a_short_series_does_not_lose_to_a_rule_by_fits_that_have_gone_stale():
    rng = np.random.default_rng(1)
    walks = frame([100 + walk(rng, 60) for _ in range(100)])

    assert (sc.audit(walks, 1, sc.SteadyARIMA()).overview["accuracy"] == "warn").mean() <= 0.11


def test_the_gains_interval_holds_the_true_ratio_as_often_as_it_says():
    noise = 50 + np.random.default_rng(5).normal(size=(300, 200))
    model = sc.ARIMA((0, 0, 0))

    found = sc.audit(frame(noise), 1, model).findings.filter(check="accuracy")["message"]

    ends = found.str.extract_groups(r"likely (\d+)% to (\d+)% lower").struct.unnest().cast(int)
    least, most = ends.get_columns()
    assert 0.8 < ((least <= 29) & (most >= 29)).mean() < 0.99  # The true gain is 1 - 1 / sqrt(2).


def test_on_bitcoin_the_top_names_the_last_price_and_a_tie(shared):
    result = sc.audit(shared / "data/tidy/bitcoin_daily.csv", 14)

    assert result.verdict.startswith("A tie: this forecast is as good as repeating the last value")
    assert "28,308" in result.verdict and tiles(result)["Last value"] == "28,308"
    assert not any(what.startswith("Total") for what in tiles(result))


def test_on_gasoline_the_story_starts_with_2008_and_a_spike_is_not_lasting(shared):
    result = sc.audit(shared / "data/tidy/gasoline_weekly.csv", 4, sc.SteadyARIMA())

    first, *others = (f"{told.what} {told.response}" for told in result.audited.stories[0])
    assert "2008 it fell" in first
    assert any(re.search("September 2005.*back at its earlier level by.*2005", x) for x in others)


def test_a_run_of_zeros_that_bends_the_forecast_is_not_said_to_be_set_aside():
    series = np.random.default_rng(6).poisson(100, (10, 200)).astype(float)
    series[:, -28:] = 0

    result = sc.audit(dated(series, "d"), 14)

    assert result.forecast["forecast"].mean() < 30
    said = result.findings.filter(check="shocks")["message"]
    assert not said.str.contains("set that aside|less than the error").any()


def test_a_fall_in_level_is_not_called_no_change():
    y = 100 + autoregression(np.random.default_rng(7), 700)
    y *= np.interp(np.arange(700), [300, 314], [1, 0.1])

    assert re.search("changed|moved", finding(sc.audit(dated([y], "d"), 7), "stability")[1])


@pytest.mark.parametrize(("spread", "least", "most"), [(1, 0, 0.05), (3, 0.9, 1)])
def test_intervals_that_are_far_too_wide_are_told_of(spread, least, most):
    statuses = worlds.outside(np.random.default_rng(8), 20, "intervals", spread=spread)

    assert least <= (statuses == "warn").mean() <= most


def test_the_updated_plan_is_the_one_that_is_audited(examples, tmp_path, capsys):
    stores = pl.read_csv(examples / "stores.csv", try_parse_dates=True)
    fits = sc.fit(stores.filter(pl.col("month") < date(2023, 1, 1))).update(stores)
    fits.save(path := tmp_path / "plan.model")

    result = sc.audit(fits, 3)

    assert_frame_equal(result.forecast, fits.forecast(3))
    assert not result.forecast.equals(sc.forecast(stores, 3))
    assert_frame_equal(sc.audit(path, 3).findings, result.findings)
    assert run(["audit", str(path), "--horizon", "3", "--table", "overview"]) == 0
    assert "at_stake" in capsys.readouterr().out
    with pytest.raises(sc.InputError, match="fix the model"):
        sc.audit(fits, 3, sc.Naive())
    with pytest.raises(sc.InputError, match="is an input"):
        sc.audit(path, 3).to_html(path)


def test_a_panels_total_has_its_own_past_error_and_bias():
    lines = [size * (100.0 + np.arange(40)) for size in (1, 3)]

    page = sc.audit(dated(lines), 1, sc.Naive()).to_html()

    share = f"{1 / (100 + np.arange(20, 40)).mean():.1%}"
    assert f"<b>±{share}</b>per month; it ran {share} too low" in page


def test_unlike_targets_are_not_added_up_and_assumed_regressors_are_shown(examples):
    both = sc.audit(examples / "sales.csv", 2, sc.Naive(), target=["sales", "price"]).to_html()
    options = {"target": "sales", "regressors": "price", "future": np.array([7.0, 9.0])}
    one = sc.audit(examples / "sales.csv", 2, sc.ARIMA((1, 0, 0)), **options).to_html()

    assert "all series" not in both and both.count("<dt>Last value") == 1
    assert "price is 8 on average, from 7 to 9" in one and "price, assumed" in one


@pytest.mark.parametrize(("every", "options"), [("mo", []), ("d", ["--total-by", "M"])])
def test_the_workbook_has_last_years_values_beside_the_plan(every, options, tmp_path):
    data = dated([np.arange(1.0, 732 if every == "d" else 25)], every)
    data.write_csv(file := tmp_path / "data.csv")
    horizon, book = "59" if every == "d" else "2", tmp_path / "plan.xlsx"

    assert (
        run(
            [
                "forecast",
                str(file),
                "--horizon",
                horizon,
                "--model=naive",
                *options,
                "-o",
                str(book),
            ]
        )
        == 0
    )

    months = data.group_by_dynamic("ds", every="1mo").agg(pl.sum("y"))["y"][12:14].to_list()
    sheets = fastexcel.read_excel(book)
    assert list(sheets.load_sheet("last year").to_polars().row(0)[1:]) == months
    assert sheets.load_sheet("plan").to_polars()["last year"].item() == sum(months)


def test_a_panels_workbook_may_have_a_single_period(examples, tmp_path):
    options = ["--horizon=1", "--model=seasonal-naive", "-o", str(tmp_path / "plan.xlsx")]

    assert run(["forecast", str(examples / "stores.csv"), *options]) == 0

    plan = fastexcel.read_excel(tmp_path / "plan.xlsx").load_sheet("plan").to_polars()
    assert plan["total"].to_list() == pytest.approx(plan["last year"].to_list())


def test_the_audits_workbook_has_each_series_status_beside_the_plan(tmp_path):
    series = list(100 + np.random.default_rng(9).normal(size=(3, 30)))
    series[1][-1], series[2][:] = 1000, np.nan
    dated(series).write_csv(file := tmp_path / "data.csv")
    book = tmp_path / "plan.xlsx"

    assert run(["audit", str(file), "--horizon=2", "--fail-on=fail", "-o", str(book)]) == 3

    plan = fastexcel.read_excel(book).load_sheet("plan").to_polars()
    assert plan["status"][1:].to_list() == ["fail", "fail"]
    assert "Check that value" in plan["what to do"][1] and "no forecast" in plan["what to do"][2]


def test_a_pooled_panel_is_audited_as_it_is_forecast_and_its_page_names_the_peers():
    past, future = pool_worlds.shops([48] * 8 + [14] * 2)
    options = {"future": future, "id": ["kind", "item"], "target": "y", "regressors": "price"}

    result = sc.audit(past.with_columns(other=pl.col("price") ** 2), 6, driver="other", **options)

    assert_frame_equal(result.forecast, sc.forecast(past, 6, **options))
    assert all(text in result.to_html() for text in ("from whom it borrows", "From peers"))
