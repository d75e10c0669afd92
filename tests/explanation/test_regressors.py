from datetime import date
from itertools import pairwise, permutations

import numpy as np
import polars as pl
import pytest
from explaining import arma_series, assert_adds_up, values
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import steadycast as sc
from steadycast.explanation import shapley
from steadycast.explanation.shapley import shapley_weights

NAMES = ["a", "b", "c"]
AR1 = sc.ARIMA((1, 0, 0))


def players(count):
    return list(np.arange(count)[:, None])


@pytest.fixture(scope="module")
def frame():
    generator = np.random.default_rng(0)
    x = generator.normal(size=(206, 3)) @ [[1, 0.8, 0.3], [0, 0.6, 0], [0, 0, 2]] + [5, -1, 20]
    y = 50 + x @ [2, 0, -1] + arma_series([1, -0.6], n=206, seed=1)
    return pl.DataFrame({"ds": range(206), "y": y, **dict(zip(NAMES, x.T, strict=True))})


def explained(frame, model=AR1, **settings):
    settings.setdefault("regressors", NAMES)
    return sc.explain(frame[:-6], 6, model, frame[-6:], **settings)


def credited(result, names=NAMES):
    wide = result.contributions.pivot("regressor", index="ds", values="value")
    return wide.select(names).to_numpy()


def test_a_worked_example_credits_a_correlated_regressor_without_a_coefficient():
    covariance = np.array([[[1, 0.8, 0.3], [0.8, 1, 0.2], [0.3, 0.2, 1]]])

    weights = shapley_weights(np.array([[2.0, 0, -1]]), covariance, players(3))

    assert_allclose(weights[0] @ [1, 0.5, -1], [1.66806, 0.40764, 0.92431], atol=1e-5)


@pytest.mark.parametrize("own_background", [False, True])
@pytest.mark.parametrize("correlated", [False, True])
def test_contributions_agree_with_the_shap_package(frame, correlated, own_background):
    shap = pytest.importorskip("shap")
    rows = frame[150:190] if own_background else frame[:-6]
    coef = AR1.fit(frame["y"][:-6], frame[:-6].select(NAMES)).coef
    x = rows.select(NAMES).to_numpy()
    masker, sampling = shap.maskers.Independent(x, max_samples=len(x)), {}
    if correlated:
        masker = shap.maskers.Impute({"mean": x.mean(axis=0), "cov": np.cov(x.T)})
        sampling = {"nsamples": 6000}
    np.random.seed(0)  # noqa: NPY002  (shap draws its orderings from the global generator)
    oracle = shap.LinearExplainer((np.array([coef[n] for n in NAMES]), 0.0), masker, **sampling)

    result = explained(frame, correlated=correlated, background=rows if own_background else None)

    expected = oracle.shap_values(frame[-6:].select(NAMES).to_numpy())
    assert_allclose(credited(result), expected, atol=0.04 if correlated else 1e-9)
    assert_allclose(result.components["base"], oracle.expected_value)
    assert_allclose(result.components["regressors"], expected.sum(axis=1), atol=1e-6)


def test_sampled_orderings_come_close_to_all_coalitions(monkeypatch):
    generator = np.random.default_rng(0)
    x = generator.normal(size=(300, 13)) + generator.normal(size=(300, 1))
    arguments = generator.normal(size=(1, 13)), np.cov(x.T)[None], players(13)

    sampled = shapley_weights(*arguments)[0] @ x[0]
    monkeypatch.setattr(shapley, "MOST_ENUMERATED", 13)
    exact = shapley_weights(*arguments)[0] @ x[0]

    assert 0 < np.abs(sampled - exact).max() < 0.03 * np.abs(exact).max()


@given(st.lists(st.integers(1, 2), min_size=1, max_size=4), st.integers(1, 12), st.integers(0, 999))
def test_shapley_values_equal_their_definition_even_for_a_singular_background(widths, rows, seed):
    generator, edges = np.random.default_rng(seed), np.cumsum([0, *widths])
    groups = [np.arange(*pair) for pair in pairwise(edges)]
    x = generator.normal(size=(rows, edges[-1]))
    slopes, move = generator.normal(size=edges[-1]), x[0] - x.mean(axis=0)
    covariance = np.atleast_2d(np.cov(x.T, bias=True))

    def worth(members):
        known = np.r_[tuple(groups[i] for i in members)].astype(int)
        inverse = np.linalg.pinv(covariance[np.ix_(known, known)], 1e-10)
        return slopes @ covariance[:, known] @ inverse @ move[known]

    gains = [
        np.diff([0, *(worth(order[: i + 1]) for i in range(len(order)))])[np.argsort(order)]
        for order in permutations(range(len(groups)))
    ]

    weights = shapley_weights(slopes[None], covariance[None], groups)[0]

    assert_allclose(weights @ move, np.mean(gains, axis=0), atol=1e-6)
    assert_allclose(weights.sum(axis=0), slopes, atol=1e-9)


def test_top_k_keeps_the_sum_and_the_ranking_keeps_every_regressor(frame):
    whole, cut = explained(frame), explained(frame, top_k=1)

    by_date = cut.contributions.group_by("ds", maintain_order=True)
    sums = by_date.agg(pl.col("value", "share").sum())
    assert by_date.last()["regressor"].to_list() == ["other"] * 6
    assert_allclose(by_date.first()["value"].abs(), np.abs(credited(whole)).max(axis=1))
    assert_allclose(sums["value"], cut.components["regressors"])
    assert_allclose(sums["share"], 1)
    assert_allclose(cut.ranking.sort("regressor")["importance"], np.abs(credited(whole)).mean(0))
    assert cut.ranking["regressor"][-1] == "b"
    assert f"led by {cut.ranking['regressor'][0]}" in cut.verdict


def test_a_regressor_that_was_left_out_is_named_and_contributes_nothing(frame):
    result = explained(frame.with_columns(b=pl.lit(0.1)), correlated=True)

    assert set(result.contributions["regressor"]) == {"a", "c"}
    assert result.notes[0].endswith(": b.")


def test_the_columns_of_a_term_count_as_one_and_fourier_terms_as_season():
    generator, t = np.random.default_rng(0), np.arange(306)
    fx = generator.normal(size=306).cumsum()
    rise, wave = np.diff(fx, prepend=fx[0]).clip(0), 4 * np.sin(2 * np.pi * t / 30.5)
    y = 0.1 * t + 3 * rise + wave + 5 * (t >= 200) + 0.05 * generator.normal(size=306)
    terms = [sc.Hinge("fx"), sc.Fourier(30.5, 2), sc.Trend(), sc.Event(200)]
    frame = pl.DataFrame({"ds": t, "y": y, "fx": fx})

    for correlated in (True, False):
        result = explained(frame, sc.ARIMA(terms=terms), regressors=None, correlated=correlated)
        assert set(result.contributions["regressor"]) == {"fx_hinge", "event_200"}

    hinge, event = credited(result, ["fx_hinge", "event_200"]).T
    assert_allclose(hinge, 3 * (rise[-6:] - rise[1:-6].mean()), atol=0.05)
    assert_allclose(event, 5 * 2 / 3, atol=0.05)
    assert_allclose(result.components["seasonal"], wave[-6:], atol=0.05)
    assert_allclose(result.components["trend"], 0.1 * t[-6:], atol=0.05)
    assert_adds_up(result.history)


def test_one_row_of_background_is_a_point_of_comparison_for_terms_too(frame):
    model = sc.ARIMA(terms=[sc.Lag("a", 2), sc.Event(100)])
    coef = sc.fit(frame[:-6], model, regressors=["c"]).coefficients
    slope = dict(coef.select("term", "estimate").rows())

    background = pl.DataFrame({"A": [1.0], "c": [2.0]})
    result = explained(frame, model, regressors=["c"], background=background, correlated=True)

    c, lag, event = credited(result, ["c", "a_lag2", "event_100"]).T
    assert_allclose(c, slope["c"] * (frame["c"][-6:] - 2))
    assert_allclose(lag, slope["a_lag2"] * (frame["a"][-8:-2] - 1))
    assert_allclose(event, slope["event_100"] * 98 / 198)


def test_a_background_is_matched_by_id_or_serves_every_series(frame):
    panel = pl.concat([frame.with_columns(unique_id=pl.lit(name)) for name in "pq"]).sort("ds")
    background = pl.DataFrame({"unique_id": ["q", "p", "z", "q"], "a": [1.0, 7.0, 9.0, 3.0]})

    def bases(rows):
        result = sc.explain(panel[:-12], 1, AR1, panel[-12:], rows, regressors=["a"])
        return result.components["base"].to_numpy()

    assert_allclose(bases(background), bases(np.ones(1)) * [7, 2])
    assert_allclose(bases(background.drop("unique_id")), bases(np.ones(1)) * 5)
    with pytest.raises(sc.InputError, match="in series 'p'"):
        bases(background[:1])


@pytest.mark.parametrize(
    ("background", "message"),
    [
        (pl.DataFrame({"a": [1.0]}), "no regressor column 'b'"),
        (np.ones((4, 2)), "one column for each of the 3"),
        (np.full((4, 3), np.nan), "No row holds"),
        (50, "give a table"),
    ],
)
def test_a_bad_background_is_refused(frame, background, message):
    with pytest.raises(sc.InputError, match=message):
        explained(frame, background=background)


def equation_frame(n, d, sar1, seed=0):
    """Simulate (1 - 0.6 B)(1 - sar1 B^4) y = (1 + 0.3 B) e + 2 x, with both differenced d times."""
    generator = np.random.default_rng(seed)
    e, y = generator.normal(size=n + 100), np.zeros(n + 100)
    x = arma_series([1, -0.5], n=n + 100, seed=seed + 1) + 3 * (d == 0)
    for t in range(5, n + 100):
        carried = 0.6 * y[t - 1] + sar1 * y[t - 4] - 0.6 * sar1 * y[t - 5]
        y[t] = carried + 2 * x[t] + e[t] + 0.3 * e[t - 1]
    if d:
        x, y = x.cumsum(), y.cumsum()
    return pl.DataFrame({"ds": range(n), "y": y[100:], "x": x[100:]})


@pytest.mark.parametrize(("d", "sar1"), [(0, 0.0), (1, 0.0), (0, 0.4), (1, 0.4)])
def test_the_equation_form_recovers_beta_and_its_carry_over(d, sar1):
    frame = equation_frame(3000, d, sar1)
    model = sc.ARIMA((1, d, 1), (int(sar1 > 0), 0, 0), season_length=4, regression="equation")
    plan = pl.DataFrame({"ds": range(3000, 3010), "x": [frame["x"][-1]] * 10})
    bumped = plan.with_columns(pl.col("x") + (pl.col("ds") == 3001))

    coef = model.fit(frame["y"], frame.select("x")).coef
    calm, moved = (sc.explain(frame, 10, model, each, regressors="x") for each in (plan, bumped))

    assert_allclose([coef["x"], coef["ar1"], coef["ma1"]], [2, 0.6, 0.3], atol=0.06)
    response = [0.0] + [
        2 * sum(sar1**k * 0.6 ** (lag - 4 * k) for k in range(lag // 4 + 1)) for lag in range(9)
    ]
    change = moved.contributions["value"] - calm.contributions["value"]
    assert_allclose(change, response, atol=0.08)
    assert_allclose(moved.components["forecast"] - calm.components["forecast"], change, atol=1e-8)
    assert_adds_up(moved.components)
    assert_adds_up(moved.history)


def test_a_regressor_held_at_its_background_contributes_nothing_once_the_past_has_faded():
    model = sc.ARIMA((1, 0, 1), regression="equation")
    plan = pl.DataFrame({"ds": range(500, 560), "x": [4.0] * 60})

    parts = sc.explain(equation_frame(500, 0, 0), 60, model, plan, [4.0], regressors="x").components

    assert abs(values(parts, "regressors")[-1]) < 1e-9
    assert parts["base"][0] == pytest.approx(2 * 4 / (1 - 0.6), rel=0.05)


def test_a_pandas_series_is_a_row_of_named_means_or_one_regressors_values(frame):
    rows = frame.select("c", "a").to_pandas()[:40]

    def base(background, regressors):
        return explained(frame, regressors=regressors, background=background).components["base"]

    assert_allclose(base(rows.mean(), ["a", "c"]), base(rows, ["a", "c"]))
    assert_allclose(base(rows["a"], ["a"]), base(rows, ["a"]))


@pytest.mark.parametrize("model", [sc.Blend(), sc.ARIMA((1, 0, 0), terms=[sc.Hinge("c")])])
def test_forecast_regressors_are_explained_and_sum_to_that_forecast(frame, model):
    options = {"future": "forecast", "regressors": ["a"]}

    result = sc.explain(frame, 6, model, **options)

    assert_allclose(
        result.components["forecast"], sc.forecast(frame, 6, model, **options)["forecast"]
    )
    assert_adds_up(result.components)
    # White noise is forecast at about its mean, where it contributes nothing.
    assert result.contributions.filter(regressor="a")["value"].abs().max() < 0.3


DAYS = pl.date_range(date(2020, 1, 1), date(2023, 11, 20), eager=True)
THANKSGIVING = (DAYS.dt.month() == 11) & (DAYS.dt.weekday() == 4) & DAYS.dt.day().is_between(22, 28)


def shop(name, days, effect):
    y = 100 + np.random.default_rng(0).normal(size=len(DAYS))
    return pl.DataFrame({"unique_id": name, "ds": DAYS, "y": np.where(days, y + effect, y)})


@pytest.mark.parametrize("correlated", [False, True])
def test_each_holiday_is_named_and_contributes_only_on_its_days(correlated):
    model = sc.Blend(terms=[sc.Holidays("US")], transform=None)

    result = sc.explain(shop("a", THANKSGIVING, -40), 14, model, correlated=correlated)

    largest = result.contributions.sort("value").row(0, named=True)
    assert largest["ds"] == date(2023, 11, 23) and "Thanksgiving" in largest["regressor"]
    assert largest["value"] == pytest.approx(-40, abs=3)
    assert result.components["regressors"][-1] == 0
    assert np.ptp(values(result.components, "trend")) < 2
    assert_adds_up(result.components)
    assert_adds_up(result.history)


def test_a_calendar_effect_that_was_found_belongs_only_to_the_series_that_has_it():
    frames = [shop("plain", False, 0), shop("payday", DAYS.dt.day() == 1, 40)]

    together = sc.explain(pl.concat(frames), 14)

    assert set(together.ranking["unique_id"]) == {"payday"}
    assert "1 of the month" in together.ranking["regressor"][0]
    for name in ("components", "contributions", "ranking"):
        alone = pl.concat(sc.explain(each, 14, id="unique_id").table(name) for each in frames)
        assert_frame_equal(together.table(name), alone, check_exact=True, check_row_order=False)


@pytest.mark.parametrize("correlated", [False, True])
def test_a_text_regressor_counts_as_one_and_its_background_is_a_label(correlated):
    generator, effects = np.random.default_rng(0), {"rain": -10.0, "snow": -30.0, "sun": 20.0}
    weather = [*generator.choice(list(effects), 200), *effects, *effects]
    y = 100 + np.array([effects[label] for label in weather]) + generator.normal(size=206)
    frame = pl.DataFrame({"ds": range(206), "y": y, "weather": weather})
    background = pl.DataFrame({"weather": ["sun"]})

    result = explained(
        frame, None, regressors="weather", background=background, correlated=correlated
    )

    assert result.ranking["regressor"].to_list() == ["weather"]
    assert_allclose(result.components["regressors"], [-30, -50, 0] * 2, atol=1)
    assert_adds_up(result.components)


@pytest.mark.parametrize("correlated", [False, True])
@pytest.mark.parametrize("slope", [0, 1])
def test_a_curve_is_credited_to_its_own_regressor(correlated, slope):
    generator = np.random.default_rng(0)
    heat, price = generator.uniform(-10, 10, size=(2, 306))
    pull = slope * heat + 0.2 * heat**2
    y = 100 + pull - price + generator.normal(size=306) / 2
    rows = pl.DataFrame({"ds": range(306), "y": y, "heat": heat, "price": price})

    model = sc.Blend(transform=None)
    result = explained(rows, model, regressors=["heat", "price"], correlated=correlated)

    assert sorted(result.ranking["regressor"]) == ["heat", "price"]
    expected = pull[-6:] - pull[:-6].mean()
    assert_allclose(credited(result, ["heat"])[:, 0], expected, atol=1 if correlated else 0.3)
    assert not result.notes
