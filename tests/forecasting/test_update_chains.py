"""An update is a fresh read of all the rows, however they were split."""

import warnings
from datetime import date, datetime, timedelta
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import steadycast as sc
from steadycast.cli.main import run

pytestmark = pytest.mark.filterwarnings(
    "ignore::steadycast.LeftOutWarning", "ignore::steadycast.SeriesWarning"
)

SUMS = {"id": "sku", "target": "y", "aggregate": "sum"}
MONDAY = datetime(2024, 1, 1)
when = pl.col("ds")


def orders(seed=0, timed=True):
    """Twenty weeks of steady sellers, a slow mover, one that stops and one that is launched."""
    rng = np.random.default_rng(seed)
    stop, launch = rng.integers(40, 139, 2)
    lives = [*[(0, 140, 300)] * 4, (0, 140, 9), (0, stop, 60), (launch, 140, 20)]
    days = np.concatenate([rng.integers(*life) for life in lives])
    minutes = days * 1440 + timed * rng.integers(480, 1080, len(days))
    table = {
        "sku": np.repeat(list("abcdefg"), [life[2] for life in lives]),
        "ds": np.datetime64(MONDAY, "us") + minutes.astype("m8[m]"),
        "y": rng.integers(1, 4, len(days)).astype(float),
    }
    return pl.DataFrame(table).sort("ds").with_row_index("order", 5000)


def readings(seed, freq, zone=None):
    """Series with gaps and blanks, of which one ends early and one starts late."""
    rng, times = (
        np.random.default_rng(seed),
        pd.date_range("2024-01-01", periods=140, freq=freq, tz=zone),
    )
    spans = {
        "a": times,
        "b": times,
        "c": times[: rng.integers(9, 140)],
        "d": times[rng.integers(139) :],
    }
    rows = pd.concat(pd.DataFrame({"sku": sku, "ds": ds}) for sku, ds in spans.items())
    rows["y"] = np.where(rng.random(len(rows)) < 0.02, np.nan, rng.normal(50, 3, len(rows)))
    return pl.from_pandas(rows[rng.random(len(rows)) > 0.02]).sort("ds")


KINDS = {
    "orders by week": (orders, SUMS | {"freq": "W"}),
    "orders by day": (orders, SUMS | {"freq": "D"}),
    "dated orders": (lambda seed: orders(seed, timed=False), SUMS),
    "dated orders by week": (lambda seed: orders(seed, timed=False), SUMS | {"freq": "W"}),
    "orders with gaps": (orders, SUMS | {"freq": "W", "missing": "gap"}),
    "months": (lambda seed: readings(seed, "ME"), {"id": "sku"}),
    "business days": (lambda seed: readings(seed, "B"), {"id": "sku"}),
    "days in a zone": (lambda seed: readings(seed, "D", "Europe/Paris"), {"id": "sku"}),
    "zeros": (lambda seed: readings(seed, "W"), {"id": "sku", "missing": "zero"}),
    "means": (lambda seed: readings(seed, "D"), SUMS | {"freq": "W", "aggregate": "mean"}),
    "sums of readings": (lambda seed: readings(seed, "D"), SUMS | {"freq": "W"}),
}


def chain(rows, cuts, overlap, model, refit, folder, **options):
    edges = sorted({int(cut * len(rows)) for cut in cuts})
    fits = sc.fit(rows[: edges[0]], model, **options)
    for start, stop in pairwise([*edges, len(rows)]):
        fits.save(folder / "model")
        fits = sc.load(folder / "model").update(rows[max(start - overlap, 0) : stop], refit)
    return fits


@settings(max_examples=40)
@given(
    kind=st.sampled_from(list(KINDS)),
    seed=st.integers(0, 999),
    cuts=st.lists(st.floats(0.3, 0.995), min_size=1, max_size=4),
    overlap=st.sampled_from([0, 1, 30]),
)
def test_any_chain_of_updates_equals_a_fresh_fit(kind, seed, cuts, overlap, tmp_path_factory):
    make, options = KINDS[kind]
    rows, folder = make(seed), tmp_path_factory.mktemp("chain")

    fits = chain(rows, cuts, overlap, sc.Theta(), "structure", folder, **options)

    fresh = sc.fit(rows, sc.Theta(), **options)
    assert_frame_equal(fits.forecast(3), fresh.forecast(3), check_exact=True)
    assert_frame_equal(fits.residuals, fresh.residuals, check_exact=True)
    assert_frame_equal(fits.failures, fresh.failures)


@settings(max_examples=12)
@given(
    seed=st.integers(0, 999),
    factor=st.sampled_from([0, 1.2, 2]),
    jump=st.tuples(st.integers(47, 57), st.sampled_from([1, 2, 99])),
    cuts=st.sets(st.integers(49, 57), min_size=1, max_size=4),
)
def test_kept_models_do_not_depend_on_the_split(seed, factor, jump, cuts, tmp_path_factory):
    y = np.random.default_rng(seed).normal(100, 4, 58)
    y[jump[0] : sum(jump)] *= factor
    old = pl.DataFrame({"unique_id": "old", "ds": range(58), "y": y})
    peers = (old.with_columns(unique_id=pl.lit(f"peer {n}"), y=np.roll(y, n)) for n in (-1, 9))
    rows = pl.concat([old, *peers, old[50:].with_columns(unique_id=pl.lit("new"))])
    fits = stepped = sc.fit(rows.filter(when < 48))
    path = tmp_path_factory.mktemp("split") / "model"

    for start, stop in pairwise([48, *sorted(cuts), 58]):
        stepped.update(rows.filter(when >= start, when < stop)).save(path)
        stepped = sc.load(path)

    assert stepped.forecast(3).equals(fits.update(rows.filter(when >= 48)).forecast(3))


@pytest.mark.parametrize("refit", ["none", "coefficients"])
def test_a_level_that_doubles_is_followed_one_row_at_a_time(refit):
    y = np.random.default_rng(0).normal(np.repeat([100, 200], [60, 10]), 5)
    fits = sc.fit(y[:60])

    for value in y[60:]:
        fits = fits.update([value], refit)

    assert fits.forecast(1)["forecast"][0] == pytest.approx(200, abs=10)


@pytest.fixture
def weekly():
    rows, cut = orders(3), when < MONDAY + timedelta(112)
    return sc.fit(rows.filter(cut), sc.Naive(), freq="W", **SUMS), rows.filter(~cut)


def starts(fits):
    return dict(fits.forecast(1).select("sku", when.dt.date()).rows())


def test_a_product_that_stops_selling_gets_zeros_and_is_counted(weekly):
    fits, new = weekly

    with pytest.warns(sc.LeftOutWarning, match=r"nothing for \d series \('a'.*partial=True"):
        updated = fits.update(new.filter(pl.col("sku") != "a"))

    assert set(starts(updated).values()) == {date(2024, 5, 20)}
    assert updated.forecast(1)["forecast"][0] == 0


@pytest.mark.parametrize("days", [4, 28])
def test_an_export_without_most_of_the_volume_is_refused(weekly, days):
    fits, new = weekly
    fits = fits.update(new.filter(when < MONDAY + timedelta(115)))
    own = new.filter(
        when.is_between(MONDAY + timedelta(115), MONDAY + timedelta(119 + days)), sku="a"
    )

    with pytest.raises(sc.InputError, match=r"usual volume.*partial=True"):
        fits.update(own)


def test_a_sliver_of_the_volume_is_refused_though_it_names_the_best_sellers(weekly):
    fits, new = weekly

    with pytest.raises(sc.InputError, match=r"lack 9\d% of the usual volume"):
        fits.update(new.filter(pl.col("sku") < "e").gather_every(13))


def test_one_day_of_a_long_range_is_not_taken_for_a_partial_export():
    rng = np.random.default_rng(0)
    days = np.datetime64("2024-01-01") + rng.integers(0, 60, 3000)
    rows = pl.DataFrame({"sku": rng.integers(0, 400, 3000), "ds": days, "y": 1.0})
    last = when.max() == when

    fits = sc.fit(rows.filter(~last), sc.Naive(), **SUMS).update(rows.filter(last))

    assert set(fits.forecast(1)["ds"]) == {date(2024, 3, 1)}


def test_partial_exports_move_only_their_own_series_and_only_as_far_as_they_go(weekly):
    fits, new = weekly

    first = fits.update(new.filter(sku="a"), partial=True, as_of="2024-05-19")
    second = first.update(new.filter(when < MONDAY + timedelta(129), sku="b"), partial=True)

    assert starts(first) == starts(fits) | {"a": date(2024, 5, 20)}
    assert starts(second) == starts(first) | {"b": date(2024, 5, 6)}
    assert second.update(new).forecast(2).equals(fits.update(new).forecast(2))


def test_the_as_of_of_a_partial_export_is_its_own(weekly):
    fits, new = weekly
    first = fits.update(new.filter(sku="a"), partial=True, as_of="2024-06-02")

    second = first.update(new.filter(sku="b"), partial=True, as_of="2024-05-05")

    assert starts(second) == starts(first) | {"b": date(2024, 5, 6)}
    assert second.residuals.filter(sku="a").equals(first.residuals.filter(sku="a"))


def test_the_command_takes_partial(weekly, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    weekly[0].save("model")
    weekly[1].filter(sku="a").write_csv("a.csv")

    assert run(["update", "model", "a.csv", "-o", "model"]) == 2
    assert "--partial" in capsys.readouterr().err
    assert run(["update", "model", "a.csv", "-o", "model", "--partial"]) == 0
    assert starts(sc.load("model"))["b"] == starts(weekly[0])["b"]


def total(fits):
    return fits.residuals["actual"].sum()


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize("row", [500, -1])
@pytest.mark.parametrize("prefix", ["", "SO-"])
def test_a_second_order_differs_from_a_repeat_by_its_number(timed, row, prefix, tmp_path):
    rows = orders(timed=timed).with_columns(order=prefix + pl.col("order").cast(pl.String))
    rows = rows if prefix else rows.cast({"order": pl.Int64})
    fits = sc.fit(rows.with_columns(status=pl.lit("open")), sc.Naive(), freq="W", **SUMS)
    again = rows[row].with_columns(status=pl.lit("paid"))
    again.write_csv(tmp_path / "again.csv")
    again.with_columns(order=pl.lit(f"{prefix}9999")).write_csv(tmp_path / "second.csv")

    assert total(fits.update(tmp_path / "again.csv")) == total(fits)
    twice = fits.update(tmp_path / "second.csv").update(tmp_path / "second.csv")
    assert total(twice) == total(fits) + again["y"][0]


def test_row_numbers_are_not_order_numbers():
    rows = orders().drop("order")
    fits = sc.fit(rows[:900].with_row_index("line"), sc.Naive(), freq="W", **SUMS)

    assert total(fits.update(rows[800:].with_row_index("line"))) == rows["y"].sum()


def test_as_of_holds_until_a_row_passes_it(weekly):
    fits, new = weekly
    dated = fits.update(new[1:], as_of="2024-06-02")

    assert set(starts(dated.update(new[0])).values()) == {date(2024, 6, 3)}


def test_as_of_takes_a_slip_out_of_a_saved_model():
    rows = orders()
    slipped = pl.concat([rows, rows[-1].with_columns(when.dt.offset_by("1y"))])
    fits = sc.fit(slipped, sc.Naive(), freq="W", as_of="2025-05-25", **SUMS)

    with pytest.warns(sc.LeftOutWarning, match="1 row after as_of"):
        mended = fits.update(rows[-5:], as_of="2024-05-19")

    assert mended.forecast(2).equals(sc.forecast(rows, 2, sc.Naive(), freq="W", **SUMS))


def test_earlier_rows_lengthen_the_past_and_a_failed_series_can_recover():
    months = pl.date_range(date(2020, 1, 1), date(2023, 12, 1), "1mo", eager=True)
    rows = pl.DataFrame({"unique_id": "a", "ds": months, "y": np.arange(48.0) ** 1.5})
    sparse = rows.with_columns(unique_id=pl.lit("b"), y=pl.when(when > months[40]).then("y"))
    fits = sc.fit(pl.concat([rows[12:], sparse[:30]]), sc.Drift())

    updated = fits.update(pl.concat([rows[:12], sparse[30:]]))

    assert updated.forecast(2).equals(sc.forecast(pl.concat([rows, sparse]), 2, sc.Drift()))


def test_any_day_of_a_month_stands_for_it():
    fits = sc.fit(pd.Series(1.0, pd.date_range("2020-01", periods=24, freq="MS")), sc.Naive())

    found = fits.update(pd.Series([2.0, 3.0], pd.date_range("2022-01", periods=2, freq="ME")))

    assert found.forecast(1)[["ds", "forecast"]].values.tolist() == [[pd.Timestamp("2022-03"), 3]]


@pytest.mark.parametrize("days", [45, 400])
def test_daily_rows_continue_a_history_of_monthly_totals(days):
    past = pd.Series(30.0, pd.date_range("2020-01", periods=24, freq="MS"))
    new = pd.Series(1.0, pd.date_range("2022-01-01", periods=days))

    with warnings.catch_warnings(action="ignore"):
        fits = sc.fit(past, sc.Naive()).update(new, freq="M", aggregate="sum")

    assert fits.residuals.actual.tolist() == [*past, *new.resample("MS").sum()[:-1]]
