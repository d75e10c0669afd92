"""What a hierarchy's sums count, and how they follow a scenario."""

from datetime import date

import numpy as np
import polars as pl
import pytest

import steadycast as sc

pytestmark = pytest.mark.filterwarnings("ignore::steadycast.LeftOutWarning")
MONTHS = pl.date_range(date(2021, 1, 1), date(2023, 12, 1), "1mo", eager=True)
IDS = {"id": ["region", "store"], "hierarchy": "region"}


def stores(*spans):
    """Stores that sell about 100 in the months that each is given."""
    rng = np.random.default_rng(0)
    rows = [(r, s, m, rng.normal(100, 2)) for r, s, months in spans for m in MONTHS[months]]
    return pl.DataFrame(rows, ["region", "store", "ds", "y"], orient="row")


def by_node(table, column="forecast"):
    return {f"{r}/{s}": value for r, s, value in table["region", "store", column].rows()}


STEADY = ("N", "a", slice(None)), ("S", "c", slice(None))


@pytest.mark.parametrize("month", [12, 26, 33])
def test_a_store_that_moved_is_counted_once(month):
    data = stores(*STEADY, ("N", "b", slice(month)), ("S", "b", slice(month, None)))

    with pytest.warns(sc.LeftOutWarning, match="'N/b' to have ended or moved"):
        table = sc.forecast(data, 1, **IDS)

    found = by_node(table)
    assert found["N/b"] == by_node(table, "hi_95")["N/b"] == 0
    assert [found["N/None"], found["S/None"], found["None/None"]] == pytest.approx(
        [100, 200, 300], rel=0.05
    )


@pytest.mark.parametrize(
    ("months", "total"),
    [
        (slice(12), 200),
        (slice(30), 200),
        (slice(34), 300),
        ([*range(6), *range(12, 18), *range(24, 30)], 300),
    ],
    ids=["long ago", "half a year ago", "late", "paused as before"],
)
def test_a_store_has_ended_once_it_is_silent_for_long(months, total):
    data = stores(*STEADY, ("N", "b", months))

    for source in (
        sc.forecast(data, 1, **IDS),
        sc.fit(data, id=IDS["id"]).forecast(1, hierarchy="region"),
    ):
        assert by_node(source)["None/None"] == pytest.approx(total, rel=0.05)


def test_a_years_total_keeps_what_a_closed_store_sold_in_it():
    data = stores(*STEADY, ("W", "b", slice(27))).filter(pl.col("ds") < MONTHS[-2])

    found = by_node(sc.forecast(data, 2, total_by="Y", **IDS))

    assert found["W/None"] == pytest.approx(data["y"][-3:].sum())
    assert found["None/None"] == pytest.approx(2700, rel=0.02)


def test_a_backtest_stops_counting_a_store_that_moved():
    data = stores(*STEADY, ("N", "b", slice(12)), ("S", "b", slice(12, None)))

    rows = sc.backtest(data, 1, "theta", start=30, **IDS).forecasts

    total = rows.filter(pl.col("region").is_null())
    assert total["forecast"].to_list() == pytest.approx([300] * total.height, rel=0.05)


def test_the_datas_own_totals_are_not_added_to_their_parts():
    data = stores(*STEADY, ("N", "b", slice(None)))
    regions = data.group_by("region", "ds").agg(pl.col("y").sum(), store=pl.lit("Total"))
    total = data.group_by("ds").agg(pl.col("y").sum(), region=pl.lit("Gesamt"))

    with pytest.warns(sc.LeftOutWarning, match="as totals of other series"):
        table = sc.forecast(pl.concat([data, regions, total], how="diagonal"), 1, "theta", **IDS)

    assert table.equals(sc.forecast(data, 1, "theta", **IDS))


@pytest.mark.parametrize(
    ("sizes", "lifts"), [([1000] + [100] * 9, [1000] + [30] * 9), ([200] * 10, [1000] + [20] * 9)]
)
def test_a_totals_interval_follows_the_scenario(sizes, lifts):
    rng, sizes, lifts = np.random.default_rng(0), np.array(sizes), np.array(lifts)
    promo = (rng.random((104, 10)) < 0.15) * 1.0
    y = sizes + lifts * promo + rng.normal(0, 0.04 * sizes, promo.shape)
    times, products = np.indices(y.shape).reshape(2, -1)
    data = pl.DataFrame({"unique_id": products, "ds": times, "y": y.ravel(), "x": promo.ravel()})
    plans = {"none": np.zeros(10), "large": np.eye(10)[0], "small": 1 - np.eye(10)[0]}
    future = {
        n: pl.DataFrame({"unique_id": range(10), "ds": 104, "x": x}) for n, x in plans.items()
    }

    table = sc.forecast(data, 1, regressors="x", future=future, hierarchy=[]).tail(3)

    truth = np.array([sizes.sum() + lifts @ plan for plan in plans.values()])
    reach = 1.96 * np.linalg.norm(0.04 * sizes)
    assert table["lo_95"].to_numpy() == pytest.approx(truth - reach, abs=reach)
    assert table["hi_95"].to_numpy() == pytest.approx(truth + reach, abs=reach)
