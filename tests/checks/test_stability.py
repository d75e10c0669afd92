import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from steadiness_worlds import AR4, autoregression, frame, regressions, shocked, walk, wave

import steadycast as sc
from steadycast import parallel
from steadycast.checks.stability.drift import drift_test
from steadycast.core.windows import Windows
from steadycast.io.reader import load_panel


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_the_tables_have_the_promised_columns(examples):
    result = sc.stability(examples / "stores.csv", step=12)

    assert result.summary.columns == [
        *("store", "model", "settled_at", "structure_changes", "selection_consistency"),
        *("rank_consistency", "revision", "rmse"),
    ]
    assert result.path.columns == [
        "store",
        "model",
        "n_train",
        "month",
        "structure",
        "term",
        "value",
    ]
    assert result.summary["model"].to_list() == ["blend"] * 4


@pytest.mark.parametrize(("window", "step"), [(None, 1), (None, 7), (40, 3)])
def test_a_regression_path_matches_least_squares(rng, window, step, monkeypatch):
    monkeypatch.setattr(parallel, "PIECE_ROWS", 2_000)
    data, names = regressions(rng, 1, 300, 1)
    y, x = data["y"].to_numpy(), np.column_stack([np.ones(300), data["x0"]])
    stops = np.array([*range(40, 300, step), 300])
    spans = [slice(stop - window if window else 0, stop) for stop in stops]
    betas = np.array([np.linalg.lstsq(x[span], y[span])[0] for span in spans])
    sd = np.sqrt(np.mean((y - x @ betas[-1])[spans[-1]] ** 2))
    apart = [
        np.sqrt(np.mean((x[s] @ (b - betas[-1])) ** 2)) / sd
        for s, b in zip(spans, betas, strict=True)
    ]
    errors = y[stops[:-1]] - (x[stops[:-1]] * betas[:-1]).sum(axis=1)
    revisions = (x[stops[1:-1]] * np.diff(betas[:-1], axis=0)).sum(axis=1)
    settled = stops[np.flatnonzero(np.array(apart) > 0.1)[-1] + 1]

    result = sc.stability(data, sc.ARIMA(), 40, window, step, regressors=names)

    slopes, summary = result.path.filter(term="x0"), result.summary.row(0, named=True)
    assert_allclose(slopes["value"], betas[:, 1], rtol=1e-6)
    assert slopes["ds"].to_list() == (stops - 1).tolist()
    assert_allclose(result.origins["distance"], apart, atol=1e-6)
    assert summary["settled_at"] == (settled if settled <= 240 else None)
    assert summary["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert summary["revision"] == pytest.approx(np.sqrt(np.mean(revisions**2) / np.mean(errors**2)))
    assert (summary["structure_changes"], summary["selection_consistency"]) == (0, 1)
    assert "conditional" in result.notes[0]


def test_each_origin_is_the_fit_of_its_own_rows(rng):
    y, model = autoregression(rng, 60, AR4), sc.AutoARIMA()
    result = sc.stability(y, model)
    fits = [model.fit(y[:n]) for n in range(20, 61)]

    for n, fit in enumerate(fits, 20):
        rows = result.path.filter(n_train=n).drop_nulls("term")
        assert dict(rows.select("term", "value").rows()) == pytest.approx(fit.coef)
    forms = [(fit.order, *fit.coef) for fit in fits]
    changes = sum(forms[i] != forms[i - 1] for i in range(1, len(forms)))
    assert result.summary["structure_changes"][0] == changes > 0


def test_steady_arima_is_steadier_than_auto_arima_under_shocks(rng):
    series = [shocked(rng, autoregression(rng, 1000, AR4)) for _ in range(3)]
    result = sc.stability(frame(series), [sc.AutoARIMA(), sc.SteadyARIMA()], step=10)
    plain, steady = (
        result.summary.filter(model=name).median().row(0, named=True)
        for name in ("auto-arima", "steady-arima")
    )

    assert steady["structure_changes"] < plain["structure_changes"] / 2
    assert steady["selection_consistency"] > plain["selection_consistency"] + 0.1
    assert steady["rmse"] < plain["rmse"]


def test_a_shock_is_no_revision_for_a_robust_model(rng):
    y = autoregression(rng, 300)
    y[200] += 30
    origins = sc.stability(y, sc.ARIMA((1, 0, 0), robust=True), start=190, step=1).origins

    assert origins["revision"].abs().max() < 0.2


def test_the_steadiest_is_named_among_the_equally_accurate(rng):
    models = [sc.ARIMA((3, 0, 0)), sc.ARIMA((1, 0, 0)), sc.Naive()]
    result = sc.stability(autoregression(rng, 300, (0.3,)), models, start=100)

    assert result.ranking.select("model", "equally_accurate", "steadiest").rows() == [
        ("arima", True, False),
        ("arima-2", True, True),
        ("naive", False, False),
    ]
    assert "arima-2 is the steadiest" in result.verdict


def test_consistency_across_series_tells_like_from_unlike(rng):
    alike = [autoregression(rng, 300, AR4) for _ in range(8)]
    kinds = [AR4, (0.7,), (0.0,), (0.1, 0.7)]
    unlike = [autoregression(rng, 300, kinds[i % 4]) for i in range(8)]
    model = sc.AutoARIMA(ic="bic", search="grid", d=0, max_q=0)
    same, mixed = (sc.stability(frame(s), model, step=100).across for s in (alike, unlike))

    assert same["selection_consistency"][0] > 0.9 > 0.5 > mixed["selection_consistency"][0]
    assert same["rank_consistency"][0] > 0.95 > mixed["rank_consistency"][0]


def test_a_sine_and_its_cosine_are_one_term_of_their_joint_size(rng):
    y = np.roll(wave(240), 1) + rng.normal(size=240)
    terms = sc.stability(y, sc.ARIMA(terms=[sc.Fourier(12, 1)]), step=50).terms

    assert terms["term"].to_list() == ["fourier_12_1", "intercept"]
    assert terms["importance"][0] == pytest.approx(wave(240).std() / y.std(), rel=0.05)


@pytest.mark.parametrize("y", [np.full(60, 3.3), np.arange(-30, 30) / 10], ids=["constant", "line"])
def test_rounding_in_an_exact_fit_is_no_error_and_no_revision(y):
    result = sc.stability(y)

    assert result.summary["revision", "rmse"].row(0) == (None, 0)
    assert result.origins["distance", "revision", "error"].drop_nulls().unique().rows() == [
        (0, 0, 0)
    ]
    assert "make no error" in result.verdict and "A refit moves" not in result.verdict


def drifting(model, series, copies=19):
    return drift_test(model, Windows.whole(load_panel(frame(series))), None, [copies])


@pytest.mark.parametrize("world", [autoregression, walk])
def test_drift_is_rarely_found_in_an_unchanged_series(rng, world):
    found = drifting(sc.SteadyARIMA(), [world(rng, 60) for _ in range(100)])

    assert (found.p <= 0.05).mean() <= 0.1
    assert 0.35 < found.p.mean() < 0.7


@pytest.mark.parametrize(
    ("model", "change"),
    [
        (sc.SteadyARIMA(), lambda rng: 3 * autoregression(rng, 160, (-0.8,))),
        (sc.AutoETS(), lambda _: 6),
        (sc.ARIMA(terms=[sc.Fourier(12)]), lambda _: wave(160)),
        (sc.ARIMA(terms=[sc.RadialBasis()]), lambda _: 7),
    ],
    ids=["dynamics", "ets", "fourier", "radial"],
)
def test_a_planted_change_is_found(rng, model, change):
    late = np.arange(160) >= 85
    series = [50 + rng.normal(size=160) + late * change(rng) for _ in range(10)]
    found = drifting(model, series)

    assert (found.p <= 0.05).sum() >= 9
    assert abs(np.median(found.split) - 85) <= 10


def test_the_verdict_dates_the_fall_of_the_nile(examples):
    result = sc.stability(examples / "nile.csv", sc.ARIMA())

    assert result.drift["drifts"].to_list() == [True]
    assert "The series changed, perhaps near 1" in result.verdict
    assert 1897 <= int(str(result.drift["year"][0])[:4]) <= 1903


def test_long_series_are_thinned_unless_a_step_is_given(rng):
    y = walk(rng, 1_000)
    thinned, short = sc.stability(y, sc.Naive()), sc.stability(y[:100], sc.Naive())

    assert short.origins["n_train"].to_list() == [*range(20, 101)]
    assert thinned.origins["n_train"].sum() < 15 * short.origins["n_train"].sum()
    assert thinned.origins["n_train"][-1] == 1_000
    assert "set step" in thinned.notes[0]
    asked = sc.stability(y, sc.Naive(), start=800, step=1)
    assert (asked.origins.height, asked.notes) == (201, ())


def test_origins_that_cannot_be_fitted_are_skipped_and_counted(rng):
    result = sc.stability(walk(rng, 60), sc.ARIMA((0, 1, 0), (0, 1, 0), season_length=12), start=5)

    skipped = result.origins["n_train"][0] - 5
    assert skipped >= 8
    assert result.notes == (f"Skipped {skipped} origins at which a model could not be fitted.",)


def test_a_series_gives_the_same_tables_alone_and_in_a_panel(rng):
    series = [wave(n) + autoregression(rng, n) for n in (150, 40, 70)]
    models = [sc.SteadyARIMA(), sc.ARIMA(terms=[sc.Fourier(12)])]
    together = sc.stability(frame(series), models, step=5, threads=2)
    alone = sc.stability(series[2], models, step=5, threads=1)

    for name in ("summary", "path", "origins", "terms", "ranking", "drift"):
        own = together.table(name).filter(pl.col("unique_id") == 2).drop("unique_id")
        assert_frame_equal(own, alone.table(name), rel_tol=1e-9)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"start": 50}, "use a smaller start"),
        ({"window": 80}, "use a smaller window"),
        ({"step": 0}, "step is 0"),
        ({"truth": [0.7]}, "give coefficients by name"),
        ({"models": []}, "models is empty"),
        ({"models": [sc.Coin()]}, "only up or down"),
    ],
)
def test_bad_settings_are_refused(rng, settings, words):
    with pytest.raises(sc.InputError, match=words):
        sc.stability(walk(rng, 50), **settings)


def test_a_change_in_variance_alone_is_seldom_drift(rng):
    spread = np.where(np.arange(160) < 80, 1, 2)
    found = drifting(sc.ARIMA((1, 0, 0)), [spread * rng.normal(size=160) for _ in range(100)])

    assert (found.p <= 0.05).mean() <= 0.25


def test_a_step_that_the_fit_absorbs_is_drift_and_an_unsuitable_model_is_not():
    noise = np.random.default_rng(21).normal(size=(20, 144))

    stepped = sc.stability(frame(100 + noise + 2.5 * (np.arange(144) >= 60)), step=150).drift
    unsuitable = sc.stability(frame(100 + noise), sc.Naive(), step=50).drift

    assert stepped["drifts"].mean() >= 0.85 and abs(stepped["ds"].median() - 60) <= 2
    assert unsuitable["drifts"].mean() <= 0.15


def test_a_sliding_window_that_opens_on_a_gap_is_fitted_as_a_series_would_be():
    y = np.random.default_rng(0).normal(size=100).cumsum()
    y[58:63] = np.nan

    origins = sc.stability(y, sc.Drift(), window=40).origins

    assert origins["n_train"][-1] == 37
    assert origins["forecast"][-1] == sc.Drift().fit(y[60:]).forecast(1).point[0]


def test_stopping_early_finds_the_same_series_drifting_with_far_fewer_copies():
    noise = np.random.default_rng(0).normal(size=(60, 50))
    noise[:10, 25:] += 4
    windows = Windows.whole(load_panel(frame(list(noise))))

    early, full = (
        drift_test(sc.ARIMA((1, 0, 0)), windows, None, rounds) for rounds in ([3, 6, 19, 39], [39])
    )

    assert (early.p <= 0.05).tolist() == (full.p <= 0.05).tolist()
    assert (early.p[:10] <= 0.05).all() and early.n_copies[10:].mean() < 15


def test_the_chart_draws_the_true_coefficients_even_those_never_chosen(rng):
    truth = {"ar1": 0.7, "ma2": -0.3, "intercept": 40.0}
    chart = sc.stability(40 + autoregression(rng, 80), sc.ARIMA((1, 0, 0)), truth=truth).plot()

    levels = [
        [each.get_ydata()[0] for each in axes.lines if each.get_alpha() == 0.25]
        for axes in chart.axes[:2]
    ]

    assert levels == [[0.7, -0.3], [40.0]]


def test_without_copies_drift_is_scored_and_not_tested(rng):
    series = [walk(rng, 60)]

    scored, tested = (drifting(sc.ARIMA(), series, copies) for copies in (0, 19))

    assert (scored.drift, scored.n_copies) == (tested.drift, 0)
