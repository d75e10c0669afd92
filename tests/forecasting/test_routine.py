"""The monthly routine: new products, corrections, keying errors, `changes`, and rival updates."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import steadycast as sc
from steadycast.cli.main import run

pytestmark = pytest.mark.filterwarnings("ignore::steadycast.LeftOutWarning")

MONTHS = pd.date_range("2019-01", periods=64, freq="MS")


def sales(names="bdf", noise=0.05):
    rng = np.random.default_rng(0)
    season = 1 + 0.2 * np.sin(np.arange(64) * np.pi / 6)
    return pd.concat(
        [
            pd.DataFrame(
                {"sku": name, "ds": MONTHS, "y": 200 * season * rng.lognormal(0, noise, 64)}
            )
            for name in names
        ],
        ignore_index=True,
    )


def months(rows, start, stop=None):
    return rows[rows.ds.isin(MONTHS[start : stop or start + 1])]


def scaled(rows, sku, factor):
    return rows.assign(y=rows.y.where(rows.sku != sku, rows.y * factor))


@pytest.fixture(scope="module")
def fits():
    return sc.fit(months(sales(), 0, 60), threads=1)


def test_new_products_are_fitted_in_their_places(tmp_path):
    fits = sc.fit(months(sales(), 0, 60), sc.Blend(pool=False))  # Else they would be peers.
    newcomers = pd.concat([months(sales("a"), 60), months(sales("e"), 30, 61)])

    with pytest.warns(sc.LeftOutWarning, match="2 new series: 'a' and 'e'"):
        fits.update(pd.concat([months(sales(), 60), newcomers])).save(tmp_path / "model")

    updated = sc.load(tmp_path / "model")
    assert updated.summary.set_index("sku")["new"].to_dict() == {n: n == "a" for n in "abdef"}
    found = updated.forecast(2).set_index("sku")
    assert set(found.ds) == set(MONTHS[61:63])
    assert found.loc[["b", "d", "f"]].equals(
        fits.update(months(sales(), 60)).forecast(2).set_index("sku")
    )
    assert_allclose(found.loc["e", "forecast"], sc.forecast(newcomers[1:], 2).forecast)
    assert_allclose(found.loc["a", "forecast"], newcomers.y.iloc[0], rtol=0.5)


@pytest.mark.parametrize("dtype", ["category", "int64"])
def test_a_new_id_from_a_file_takes_the_fitted_ids_type(dtype, tmp_path):
    rows = sales([2, 10]).astype({"sku": dtype})
    months(sales([3]), 0, 60).to_csv(tmp_path / "new.csv", index=False)

    found = sc.fit(rows, sc.Naive(), id="sku").update(tmp_path / "new.csv").forecast(1)

    assert sorted(found.sku) == [2, 3, 10]
    assert found.sku.dtype == dtype


@pytest.mark.parametrize("month", ["2024-01", "Jan 2024", "2024-01-01"])
def test_a_wide_sheet_is_updated_by_its_next_column(month, tmp_path):
    fits = sc.fit(months(sales(), 0, 60), sc.Naive())
    (tmp_path / "new.csv").write_text(f"sku,{month}\nb,1\nd,2\nf,3\n")

    found = fits.update(tmp_path / "new.csv").forecast(1)

    assert found.forecast.tolist() == [1, 2, 3]
    assert set(found.ds) == {MONTHS[61]}


@pytest.mark.parametrize("spelling", ["%d/%m/%Y", "%m/%d/%Y"])
@pytest.mark.parametrize(("start", "stop"), [(58, 61), (50, 51), (62, 63)])
def test_the_fitted_calendar_settles_ambiguous_dates(spelling, start, stop):
    fits, new = sc.fit(months(sales(), 0, 60), sc.Naive()), months(sales(), start, stop)
    new = new.assign(y=new.y + 1)

    found = fits.update(new.assign(ds=new.ds.dt.strftime(spelling)), revise=True)

    assert found.residuals.equals(fits.update(new, revise=True).residuals)


@pytest.mark.parametrize("factor", [10, 0.1])
@pytest.mark.parametrize("refit", ["none", "coefficients"])
def test_a_keying_error_is_kept_warned_of_and_undecided(fits, factor, refit):
    new = months(sales(), 60)

    with pytest.warns(sc.LeftOutWarning, match="keying errors: .* at 2024-01-01 in 'd'"):
        updated = fits.update(scaled(new, "d", factor), refit)

    assert updated.shocks[["sku", "kind"]].tail(1).values.tolist() == [["d", "undecided"]]
    assert updated.residuals.query("sku == 'd'").actual.iloc[-1] == new.y.iloc[1] * factor
    assert_allclose(updated.forecast(6).forecast, fits.update(new).forecast(6).forecast, rtol=0.3)


@pytest.mark.parametrize(("later", "kind"), [(1, "pulse"), (3, "level shift")])
@pytest.mark.parametrize("at_once", [False, True])
def test_later_rows_settle_a_jump(fits, later, kind, at_once):
    parts = [scaled(months(sales(), 60), "d", 3), scaled(months(sales(), 61, 64), "d", later)]

    updated = fits.update(pd.concat(parts)) if at_once else fits.update(parts[0]).update(parts[1])

    assert updated.shocks.query("sku == 'd' and ds == @MONTHS[60]").kind.tolist() == [kind]
    assert updated.forecast(12).query("sku == 'd'").forecast.mean() == pytest.approx(
        200 * later, rel=0.15
    )


@pytest.mark.parametrize("model", [sc.Blend(), sc.AutoARIMA()], ids=repr)
@pytest.mark.parametrize(
    ("mean", "last", "wild"),
    [(200, 215, False), (200, 400, True), (0.4, 3, False), (0.4, 30, True)],
)
def test_an_update_and_the_audit_doubt_the_same_last_values(model, mean, last, wild):
    fits = sc.fit(np.random.default_rng(0).poisson(mean, 60) * 1.0, model)

    with warnings.catch_warnings(record=True, action="always") as caught:
        updated = fits.update([last])
    status = sc.audit(updated, 3).overview["latest"].item()

    assert any("keying errors" in str(each.message) for each in caught) == wild
    assert (status != "ok") == wild


def test_ordinary_values_raise_few_alarms():
    rows = sales(range(150), noise=0.1)
    fits = sc.fit(months(rows, 0, 60), sc.SteadyARIMA(), id="sku", threads=1)

    shocks = fits.update(months(rows, 60, 64)).shocks

    assert (shocks.ds >= MONTHS[60]).sum() <= 3


def test_a_revision_leaves_no_trace_of_the_error(fits):
    new = months(sales(), 60)
    wrong = fits.update(scaled(new, "d", 10))

    with pytest.raises(sc.InputError, match="revise=True"):
        wrong.update(new)
    with warnings.catch_warnings(action="error"):
        revised = wrong.update(new, revise=True)

    assert revised.forecast(6).equals(fits.update(new).forecast(6))


def test_changes_ranks_what_moved_and_says_why(fits):
    new = pd.concat([scaled(months(sales(), 60), "d", 10), months(sales("a"), 60)])
    corrected = scaled(months(sales(), 59), "f", 1.02)
    updated = fits.update(pd.concat([corrected, new]), revise=True)

    result = sc.changes(fits, updated, 6)

    table = result.changes.set_index("sku")
    assert table.index[0] == "d" and table.at_stake[1:].is_monotonic_decreasing
    assert table.reason.to_dict() == {
        "d": "undecided jump",
        "f": "revised values",
        "b": "new values as expected",
        "a": "new series",
    }
    both = fits.forecast(6).merge(updated.forecast(6), on=["sku", "ds"]).groupby("sku")
    totals = both[["forecast_x", "forecast_y"]].sum()
    assert_allclose(table.loc[totals.index, ["old", "new"]], totals)
    assert "most of all d (undecided jump)" in result.verdict
    assert result.plot().axes[0].get_title("left") == "d: undecided jump"


def test_many_ordinary_new_values_are_no_more_surprising_than_one():
    rows = sales(range(200)).assign(y=np.random.default_rng(0).normal(100, 5, 200 * 64))
    old = sc.fit(months(rows, 0, 52), sc.ARIMA((0, 0, 0)), id="sku")

    surprise = sc.changes(old, old.update(months(rows, 52, 64)), 18).changes.surprise

    assert (surprise > 2).mean() < 0.1


def test_changes_compares_separate_fits_with_regressors():
    rows = sales().assign(price=np.random.default_rng(1).normal(size=192))
    settings = {"model": sc.ARIMA((1, 0, 0)), "regressors": "price"}
    old = sc.fit(months(rows, 0, 58), **settings)
    new = sc.fit(months(rows, 12, 60).query("sku != 'b'"), **settings)

    table = sc.changes(old, new, 4, future=months(rows, 60, 64)).changes.set_index("sku")

    assert table.reason["b"] == "no longer forecast"
    then = old.forecast(4, future=rows).query("sku == 'd'").forecast[2:]
    assert table.old["d"] == pytest.approx(then.sum())


def test_changes_refuses_another_frequency(fits):
    quarters = sc.fit(sales(), sc.Naive(), id="sku", freq="Q", aggregate="sum")

    with pytest.raises(sc.InputError, match="was monthly, and is now quarterly"):
        sc.changes(fits, quarters, 3)


def test_the_commands_revise_and_rank(fits, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    fits.save("old")
    scaled(months(sales(), 59, 61), "f", 4).to_csv("new.csv", index=False)

    assert run(["update", "old", "new.csv", "-o", "new"]) == 2
    assert run(["update", "old", "new.csv", "--revise", "-o", "new"]) == 0
    assert "keying errors" in capsys.readouterr().err
    assert run(["changes", "old", "new", "--horizon", "3", "-o", "out.csv"]) == 0
    assert run(["changes", "old", "new", "--horizon", "3", "-o", "old"]) == 2

    assert pl.read_csv("out.csv")["sku"][0] == "f"


def test_of_updates_of_one_file_at_once_one_lands_and_the_others_are_refused(tmp_path):
    path, together = tmp_path / "model", Barrier(3)
    sc.fit(months(sales(), 0, 60), sc.Naive()).save(path)

    def update(sku):
        updated = sc.load(path).update(months(sales(), 60).query(f"sku == '{sku}'"))
        together.wait()
        try:
            updated.save(path)
        except sc.InputError as error:
            assert "load it again" in str(error)
            return None
        return sku

    with ThreadPoolExecutor(3) as pool:
        landed = list(filter(None, pool.map(update, "bdf")))

    assert sc.load(path).residuals.query("ds == @MONTHS[60]").sku.tolist() == landed
    assert len(landed) == 1


def test_one_line_of_updates_saves_again_and_again(tmp_path):
    path = tmp_path / "model"
    sc.fit([1.0, 2.0], sc.Naive()).save(path)
    first = sc.load(path)
    second = first.update([3.0])
    third = second.update([4.0])

    for fits, last in ((second, 3), (third, 4), (third, 4)):
        fits.save(path)
        assert sc.load(path).forecast(1)["forecast"][0] == last


@pytest.mark.parametrize("loaded", [True, False])
def test_fits_from_before_an_update_do_not_erase_it(tmp_path, loaded):
    path, stale = tmp_path / "model", sc.fit([1.0, 2.0], sc.Naive())
    stale.save(path)
    stale = sc.load(path) if loaded else stale
    sc.load(path).update([3.0]).save(path)

    with pytest.raises(sc.InputError, match="was changed after"):
        stale.save(path)

    assert sc.load(path).forecast(1)["forecast"][0] == 3
    assert list(tmp_path.iterdir()) == [path]
