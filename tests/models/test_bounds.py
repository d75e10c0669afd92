"""Floors and ceilings, given or found."""

import numpy as np
import polars as pl
import pytest
from arima_worlds import arima, frame
from numpy.testing import assert_allclose

import steadycast as sc
from steadycast.cli.main import run

FLOORED = [sc.SteadyARIMA, sc.AutoETS, sc.Theta]


def rare_sales(rng, n=60):
    return (rng.random(n) < 0.25) * np.ceil(rng.gamma(2, 2, n))


def distribution(fit, horizon):
    return fit.fitted.forecast(fit.batch, horizon)


@pytest.mark.parametrize("family", [*FLOORED, sc.AutoARIMA, sc.Drift])
def test_forecasts_keep_to_their_bounds(family):
    y = np.linspace(40, 2, 40) + np.random.default_rng(10).normal(size=40) * 0.3

    free, bounded = family(lower=None).fit(y), family(lower=0, upper=1.5).fit(y)

    assert free.forecast(20).point.min() < 0
    assert_allclose(bounded.forecast(20).point, free.forecast(20).point.clip(0, 1.5), atol=0.2)
    assert bounded.forecast(20).lo[95].min() == 0 == bounded.simulate(20, paths=50).min()
    assert bounded.forecast(20).hi[95].min() > 0 and bounded.forecast(20).hi[95].max() <= 1.5


@pytest.mark.parametrize("family", FLOORED)
def test_the_floor_leaves_means_and_paths_unbiased(family):
    y = rare_sales(np.random.default_rng(0))

    free, floored = (distribution(family(lower=lower).fit(y), 3) for lower in (None, "auto"))

    assert free.interval(95)[0].max() < 0 == floored.interval(95)[0].min()
    assert_allclose(floored.mean, free.mean)
    assert floored.paths(20_000).mean() == pytest.approx(free.mean.mean(), rel=0.03)


def test_a_distribution_above_the_floor_is_left_alone():
    fit = sc.SteadyARIMA().fit(rare_sales(np.random.default_rng(1)))
    scores = np.linspace(-5, 5, 23)

    once = distribution(fit, 4).marginals

    assert np.array_equal(fit.fitted.bounds.apply(once, fit.batch).at(scores), once.at(scores))


def floors(series):
    fits = sc.fit(frame(series), sc.Theta())
    return np.concatenate(fits.map(lambda fitted, batch: fitted.lower(batch)))


def test_amounts_get_a_floor_and_rates_near_zero_do_not():
    rng = np.random.default_rng(2)
    amounts = [rng.gamma(2, 10, 60) for _ in range(40)] + [rare_sales(rng) for _ in range(10)]
    wave = 8 * np.sin(np.arange(60) * np.pi / 6)
    temperatures = [y - y.min() + 0.5 for y in wave + rng.normal(size=(50, 60))]

    assert np.mean(floors(amounts) == 0) >= 0.95
    assert np.isnan(floors(temperatures)).mean() >= 0.9
    assert np.isnan(floors([arima(rng, 60)])).all()


def test_a_negative_value_lifts_the_floor_of_a_frozen_fit():
    y = np.random.default_rng(3).poisson(1.0, 50).astype(float)
    later = pl.DataFrame({"ds": [50], "y": [-1.0]})

    for lower, lifted in (("auto", True), (0, False)):
        fits = sc.fit(pl.DataFrame({"ds": range(50), "y": y}), sc.SteadyARIMA(lower=lower))
        assert (fits.update(later).forecast(2)["lo_95"].min() < 0) == lifted


@pytest.mark.parametrize(
    ("y", "warns"),
    [
        (rare_sales(np.random.default_rng(4)), False),
        ([5.2, 3.1, 4.4, 1.9, 2.6, 0.8, 1.3, 0.4], True),
        ([7, 4, 5, 2, 3, 0, 2, 1, 4, 2, 3, 1, 2, 1], True),
    ],
)
def test_python_and_the_command_line_warn_of_a_floor_alike(y, warns, recwarn, capsys, tmp_path):
    pl.DataFrame({"ds": range(len(y)), "y": y}).write_csv(path := tmp_path / "y.csv")

    sc.forecast(path, 3)
    said = " ".join(str(each.message) for each in recwarn)
    run(["forecast", str(path), "--horizon", "3"])

    assert ("lower=None" in said) == ("lower=None" in capsys.readouterr().err) == warns


def test_one_zero_is_no_floor_for_a_temperature_but_stays_one_for_takings():
    rng = np.random.default_rng(5)
    wave = 8 * np.cos(np.arange(300) * np.pi / 340)
    days = [wave + 1.5 * arima(rng, 300, [0.7]) for _ in range(30)]
    takings = rng.normal(100, 10, (30, 300)) * (np.arange(300) != 100)

    assert np.isnan(floors([(y - y.min()).round(1) for y in days])).mean() >= 0.9
    assert (floors(list(takings)) == 0).all()


@pytest.mark.parametrize("model", [sc.Blend(), sc.SteadyARIMA(), sc.SteadyARIMA(transform=None)])
def test_a_rate_that_has_kept_away_from_zero_is_not_forecast_to_reach_it(model):
    rng = np.random.default_rng(6)
    changes = [0.15 * arima(rng, 240, [0.85, 0.13], [-0.3]) for _ in range(20)]
    rates = [3.5 + 1.5 * np.abs(y - y[-1]) for y in changes]

    table = sc.forecast(frame(rates), 60, model)

    assert table["lo_80"].min() > 0.5 and table["lo_95"].min() > 0


def shares(values):
    return pl.DataFrame({"ds": range(len(values)), "y": [f"{x:.1f}%" for x in values]})


@pytest.mark.parametrize("family", [*FLOORED, sc.Blend])
def test_a_share_stops_at_100_unless_told_otherwise(family):
    data = shares(np.linspace(40, 97, 40) + np.random.default_rng(7).normal(0, 0.3, 40))

    with pytest.warns(sc.LeftOutWarning, match="upper=None"):
        table = sc.forecast(data, 24, family())

    assert table["hi_95"].max() == 100 and 97 < table["forecast"][-1] <= 100
    assert sc.forecast(data, 24, family(upper=None))["forecast"][-1] > 105


def test_a_value_above_100_lifts_the_ceiling_of_a_frozen_fit():
    data = shares(np.linspace(40, 101, 41))

    fits = sc.fit(data[:40], sc.SteadyARIMA()).update(data[40:])

    assert fits.forecast(5)["forecast"][-1] > 105


@pytest.mark.parametrize("settings", [{"lower": "none"}, {"upper": "none"}, {"transform": -0.5}])
def test_a_bound_or_a_power_that_means_nothing_is_refused(settings):
    with pytest.raises(sc.InputError, match=next(iter(settings))):
        sc.Theta(**settings)


def test_a_number_is_a_box_cox_power_and_takes_zeros():
    y = (2.0 * np.arange(12)) ** (1 / 0.3)

    fit = sc.Drift(transform=0.3).fit(y[:10])

    assert_allclose(fit.forecast(2).point, y[10:])
    assert fit.transform == "Box-Cox(0.3)" and sc.Drift(transform=0) == sc.Drift(transform="log")
    with pytest.raises(sc.InputError, match="negative"):
        sc.Drift(transform=0.3).fit(y - 1)
