"""Real Chronos models, which `.ci/run` gives an environment of their own."""

import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import steadycast as sc

BOLT = "amazon/chronos-bolt-small"
needs_chronos = pytest.mark.skipif(not find_spec("chronos"), reason="needs the extra chronos")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

RNG = np.random.default_rng(0)
SERIES = [50 + 9 * np.sin(np.arange(n) * np.pi / 6) + RNG.normal(size=n) for n in (90, 30, 60)]
SERIES[2][40] = np.nan
FRAME = pl.concat(
    pl.DataFrame({"unique_id": i, "ds": range(len(y)), "y": y}) for i, y in enumerate(SERIES)
)


def test_without_the_extra_the_message_says_what_to_install():
    script = "import sys, steadycast as sc; sys.modules['torch'] = None; sc.Chronos()"

    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)

    assert "InputError" in done.stderr and "pip install chronos-forecasting" in done.stderr


@needs_chronos
def test_without_the_weights_the_message_says_how_to_get_them(tmp_path):
    with pytest.raises(sc.InputError, match=r"could not be loaded.*hf download"):
        sc.Chronos(tmp_path)


@needs_chronos
@pytest.mark.parametrize("source", ["amazon/chronos-2", BOLT])
def test_it_gives_the_quantiles_of_the_network_for_each_series(source):
    import torch
    from chronos import BaseChronosPipeline

    ours = sc.forecast(FRAME, 5, sc.Chronos(source), level=80)

    pipeline = BaseChronosPipeline.from_pretrained(source)
    theirs = [
        pipeline.predict_quantiles([torch.tensor(y)], 5, [0.5, 0.1, 0.9])[0][0].reshape(5, 3)
        for y in SERIES
    ]
    assert_allclose(ours["forecast", "lo_80", "hi_80"], np.vstack(theirs), rtol=1e-4)


@needs_chronos
def test_the_deciles_of_bolt_are_not_passed_off_as_a_95_percent_interval():
    model = sc.Chronos(BOLT)

    table = sc.forecast(FRAME, 5, model)

    assert (table["lo_95"] < table["lo_80"]).all() and (table["hi_95"] > table["hi_80"]).all()
    assert "from 0.1 to 0.9 only" in model.notes[0]


@needs_chronos
def test_large_values_keep_their_detail():
    plain, raised = (sc.Chronos(BOLT).fit(SERIES[0] + by).forecast(5).point for by in (0, 1e10))

    assert_allclose(raised - 1e10, plain, atol=0.01)


@needs_chronos
def test_chronos_2_uses_regressors_and_bolt_refuses_them():
    x = np.random.default_rng(1).normal(size=110)
    y = 20 + 5 * x + np.random.default_rng(2).normal(size=110) / 2

    forecast = sc.Chronos().fit(y[:100], x[:100]).forecast(10, x[100:])

    assert np.abs(forecast.point - y[100:]).mean() < 0.3 * y.std()
    with pytest.raises(sc.InputError, match="does not use regressors"):
        sc.Chronos(BOLT).fit(y, x)


@needs_chronos
def test_by_name_it_beats_naive_in_a_backtest_and_cannot_be_saved(tmp_path):
    scores = sc.backtest(SERIES[0], 6, models=[f"chronos:{BOLT}"], step=7).scores

    assert scores.filter(model="chronos")["mae"][0] < scores.filter(model="naive")["mae"][0] / 2
    with pytest.raises(sc.InputError, match="Chronos cannot be saved"):
        sc.fit(SERIES[0], sc.Chronos(BOLT)).save(tmp_path / "model")


@pytest.fixture(scope="module")
def chronos_3(tmp_path_factory):
    """The real pipeline around a tiny network with random weights."""
    import torch
    from chronos import Chronos3Config, Chronos3Model

    torch.manual_seed(0)
    patches = dict.fromkeys(["input_patch_size", "input_patch_stride", "output_patch_size"], 8)
    shape = {
        "context_length": 2048,
        "quantiles": [n / 10 for n in range(1, 10)],
        "max_output_patches": 4,
    }
    config = Chronos3Config(32, 8, 32, 2, 2, chronos_config=shape | patches)
    network, folder = Chronos3Model(config), tmp_path_factory.mktemp("chronos-3")
    for weights in network.parameters():
        torch.nn.init.normal_(weights, std=0.3)
    network.save_pretrained(folder)
    return folder


@needs_chronos
@pytest.mark.parametrize("regressors", [[], ["x"]])
def test_a_backtest_of_chronos_3_does_not_look_ahead(chronos_3, regressors):
    past = FRAME.filter(unique_id=0).with_columns(x=np.random.default_rng(1).normal(size=90))
    models, options = [sc.Chronos(chronos_3)], {"regressors": regressors, "level": None}

    replayed = sc.backtest(past, 4, models=models, start=60, step=3, **options).forecasts

    future = past[60:64].drop("y") if regressors else None
    alone = sc.forecast(past[:60], 4, models[0], future=future, **options)
    assert_allclose(replayed.filter(model="chronos")["forecast"][:4], alone["forecast"], rtol=1e-4)


@needs_chronos
@pytest.mark.parametrize("y", [np.tile([0.0, 1.0], 20), np.arange(40.0) % 7, SERIES[0]])
def test_chronos_3_gets_the_values_and_regressors_and_is_not_rounded_or_floored(chronos_3, y):
    from chronos import BaseChronosPipeline

    x = np.random.default_rng(1).normal(size=len(y) + 4)

    ours = sc.Chronos(chronos_3).fit(y, x[:-4]).forecast(4, x[-4:], level=80)

    given = {"target": y, "past_covariates": {"x": x[:-4]}, "future_covariates": {"x": x[-4:]}}
    (theirs,) = BaseChronosPipeline.from_pretrained(chronos_3).predict(
        [given], 4, snap_integers=False, clip_nonnegative=False
    )
    rows = [ours.lo[80], ours.point, ours.hi[80]]
    assert_allclose(rows, np.sort(theirs[0], axis=0)[::4], rtol=1e-4, atol=1e-4)
