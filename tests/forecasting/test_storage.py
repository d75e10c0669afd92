import hashlib
import inspect
import json
import os
import pickle
import runpy
import struct
import zlib
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import steadycast as sc
import steadycast.models
from steadycast.forecasting.storage import file as storage
from steadycast.forecasting.storage import migrations
from steadycast.forecasting.storage.classes import key_of, stored_class
from steadycast.forecasting.storage.codec import Encoder
from steadycast.models.blend.combiner import fitted_combiner
from steadycast.models.dynamics import Dynamics
from steadycast.models.model import Model
from steadycast.models.terms import Term

pytestmark = pytest.mark.filterwarnings(
    "ignore::steadycast.SeriesWarning", "ignore::steadycast.LeftOutWarning"
)

SAVED = Path(__file__).parent / "saved"
MAKE = runpy.run_path(str(SAVED / "make.py"))
PAST, LATER = MAKE["stores"]()
FIXTURES = sorted(SAVED.glob("v*/*.model"))
FAMILIES = [*MAKE["MODELS"]["families"].models, *MAKE["MODELS"].values(), sc.Blend()]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "sales.model"


def reloaded(fits, path):
    fits.save(path)
    return sc.load(path)


@pytest.mark.parametrize("model", FAMILIES, ids=lambda model: model.name)
def test_a_loaded_model_gives_the_same_bits(model, path):
    regressors = "price" if model.uses_exog else None
    future = LATER if regressors else None
    fits = sc.fit(PAST, model, id="store", regressors=regressors)

    loaded = reloaded(fits, path)

    assert loaded.model == model
    assert loaded.forecast(4, future=future).equals(fits.forecast(4, future=future))
    for name in ("summary", "coefficients", "residuals", "shocks", "failures"):
        assert getattr(loaded, name).equals(getattr(fits, name))


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame.to_pandas().astype({"store": "category"}),
        lambda frame: frame.to_pandas().assign(month=lambda f: f["month"].dt.to_period("M")),
        lambda frame: frame.to_pandas().assign(month=lambda f: f["month"].dt.tz_localize("CET")),
        lambda frame: frame.with_columns(pl.col("store").rank("dense").cast(pl.UInt8)).to_arrow(),
        lambda frame: frame.with_columns(pl.col("store").rank("dense").cast(pl.Date)),
        lambda frame: frame.with_columns(pl.col("store") + '\U0001f600\n"é'),
    ],
)
def test_the_frame_type_and_the_column_types_come_back(convert, path):
    fits = sc.fit(convert(PAST), sc.Drift(), id="store")

    expected, found = fits.forecast(3), reloaded(fits, path).forecast(3)

    assert type(found) is type(expected)
    assert found.equals(expected)


@pytest.mark.parametrize(
    "start",
    [datetime(2021, 3, 1), pd.Timestamp("2021-03"), np.datetime64("2021-03"), pd.Period("2021-03")],
)
def test_an_event_is_kept_however_its_date_was_given(start, path):
    fits = sc.fit(PAST, sc.ARIMA((np.int64(1), 0, 0), terms=[sc.Event(start)]), id="store")

    again = reloaded(fits, path).update(LATER, refit="structure")

    assert again.coefficients.equals(fits.update(LATER, refit="structure").coefficients)


@given(st.lists(st.floats(-1e9, 1e9) | st.just(np.nan), max_size=40))
def test_any_series_survives(tmp_path_factory, values):
    fits = sc.fit([1.0, *values, 2.0, 3.0], sc.Blend())

    loaded = reloaded(fits, tmp_path_factory.mktemp("any") / "model")

    assert loaded.forecast(3).equals(fits.forecast(3))


@pytest.mark.parametrize("saved", FIXTURES, ids=lambda saved: f"{saved.parent.name}-{saved.stem}")
def test_files_of_every_released_version_still_work(saved):
    fits, later = sc.load(saved), saved.with_name(f"{saved.stem}-later.csv")
    later = later if later.exists() else saved.parent / "later.csv"

    assert len(fits.update(later, refit="coefficients")) == len(fits.panel)
    if (expected := saved.with_suffix(".csv")).exists():
        table = pl.read_csv(expected, try_parse_dates=True)
        found = fits.forecast(4, future=later)
        # Format 1 held no distribution, so only its points are promised.
        columns = table.columns[:3] if saved.parent.name == "v1" else table.columns
        # Other processors round differently in the last digits. Earlier formats promise 1%.
        today = saved.parent.name == f"v{storage.VERSION}"
        assert_frame_equal(found[columns], table[columns], rel_tol=1e-9 if today else 0.01)


def test_recurring_days_of_format_2_keep_their_effect_when_saved_again(path):
    fits = reloaded(sc.load(SAVED / "v2" / "default.model"), path)

    days = fits.residuals.filter(name="days").drop_nulls("residual")

    assert b"term.recurring" not in storage._unpack(path.read_bytes())[0]
    assert days.filter(pl.col("time").dt.day() == 1)["residual"].abs().mean() < 10  # of 40


def test_the_fixtures_hold_every_stored_class():
    held = "".join(storage._unpack(saved.read_bytes())[0].decode() for saved in FIXTURES)

    assert [key for key in MAKE["layout"]() if f'"class":"{key}"' not in held] == []


def test_stored_fields_change_only_with_the_version():
    """If this fails, raise `storage.VERSION`, keep the old files loading, and run saved/make.py."""
    recorded = json.loads((SAVED / f"v{storage.VERSION}" / "fields.json").read_text())

    assert MAKE["layout"]() == recorded


def test_every_model_term_and_dynamics_can_be_stored_unless_it_holds_code():
    concrete = {
        kind
        for kind in MAKE["classes"]()
        if issubclass(kind, Model | Term | Dynamics) and not inspect.isabstract(kind)
    }
    with_code = (sc.Learner.__module__, "steadycast.models.outside")
    stored = {kind for kind in concrete if not kind.__module__.startswith(with_code)}

    assert {stored_class(key_of(kind)) for kind in stored} == stored


def test_a_learner_is_refused_and_no_file_is_left(path):
    from sklearn.linear_model import Ridge

    fits = sc.fit(PAST, sc.Learner(Ridge()), id="store")

    with pytest.raises(sc.InputError, match=r"Learner cannot be saved.*pickle"):
        fits.save(path)
    assert not list(path.parent.iterdir())


def test_a_failed_write_leaves_the_earlier_model(path, monkeypatch):
    sc.fit([1.0, 2.0], sc.Naive()).save(path)
    before = path.read_bytes()

    def disk_full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(sc.InputError, match="No space"):
        sc.fit([5.0, 6.0], sc.Naive()).save(path)

    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_the_data_is_never_overwritten(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, frame in (("past.dat", PAST), ("later.dat", LATER), ("other.csv", PAST)):
        frame.write_csv(name)
    Path("link").symlink_to("past.dat")
    fits = sc.fit("past.dat", sc.Naive(), id="store").update("later.dat")

    for name in ("past.dat", "link", "later.dat", "other.csv"):
        with pytest.raises(sc.InputError, match="would be overwritten"):
            fits.save(name)
        assert Path(name).read_text().startswith("store,month")


def test_every_cut_and_every_changed_byte_is_noticed(path):
    sc.fit([1.0, 2.0, 4.0], sc.Naive()).save(path)
    raw = path.read_bytes()

    for place in range(len(raw)):
        for spoiled in (raw[:place], raw[:place] + bytes([raw[place] ^ 1]) + raw[place + 1 :]):
            path.write_bytes(spoiled)
            with pytest.raises(sc.InputError, match=r"sales\.model: .*damaged"):
                sc.load(path)


def test_other_files_are_told_apart(path):
    for content, words in [
        (b"ds,y\n1,2\n", "not a saved steadycast model"),
        (pickle.dumps({"a": 1}), "not a saved steadycast model"),
        (b"steadycast model 999\nanything", "version 999, newer .* upgrade"),
    ]:
        path.write_bytes(content)
        with pytest.raises(sc.InputError, match=words):
            sc.load(path)
    with pytest.raises(sc.InputError, match="no such file"):
        sc.load(path.with_name("absent"))
    with pytest.raises(sc.InputError, match="Cannot read"):
        sc.load(path.parent)


def write_as_documented(path, description, arrays):
    content = b"steadycast model 1\n" + struct.pack("<QQ", len(description), len(arrays))
    content += zlib.compress(description + arrays)
    path.write_bytes(content + hashlib.sha256(content).digest())


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b'"model.blend"', b'"pathlib.Path"'),
        (b'"array":"<f8"', b'"array":"|O"'),
        (b'"array":"<i8"', b'"array":"<f8"'),
        (b'"stage.widening"', b'"stage.transform"'),
        (b'"at":0', b'"at":99999999'),
        (b'"pieces"', b'"peaces"'),
        (b'"blocks":{"tuple":[0,', b'"blocks":{"tuple":[-9,'),
        (b"{", b"[" * 100_000),
    ],
    ids=lambda text: text[:20],
)
def test_a_right_checksum_does_not_excuse_a_wrong_description(old, new, path):
    description, arrays, _ = storage._unpack((SAVED / "v1" / "families.model").read_bytes())
    write_as_documented(path, description, bytes(arrays))
    assert len(sc.load(path)) == 3

    write_as_documented(path, description.replace(old, new, 1), bytes(arrays))

    with pytest.raises(sc.InputError, match="damaged"):
        sc.load(path)


@pytest.mark.parametrize(
    ("model", "field", "spoil"),
    [
        (sc.AutoARIMA(), "orders", lambda x: x + 6),
        (sc.AutoARIMA(), "orders", lambda x: x - 6),
        (sc.AutoARIMA(), "forms", lambda x: x * 0),
        (sc.AutoARIMA(), "forms", lambda x: x + 4),
        (sc.AutoARIMA(), "coef", lambda x: x[:, :-1]),
        (sc.AutoARIMA(), "estimated", lambda x: x[:, :1]),
        (sc.AutoETS(), "periods", lambda x: x + 30),
        (sc.AutoETS(), "leads", lambda x: x - 1),
        (sc.AutoETS(), "noise", lambda x: x[:1]),
        (sc.Naive(), "lags", lambda x: x * 0),
    ],
)
def test_what_a_kernel_would_index_with_is_checked(model, field, spoil, path):
    fits = sc.fit(PAST, model, id="store")
    ((series, fitted),) = fits.pieces
    dynamics = replace(fitted.dynamics, **{field: spoil(getattr(fitted.dynamics, field))})
    replace(fits, pieces=((series, replace(fitted, dynamics=dynamics)),)).save(path)

    with pytest.raises(sc.InputError, match=f"damaged.*'{field}'"):
        sc.load(path)


@settings(max_examples=150)
@given(st.data())
def test_any_wrong_whole_number_is_refused_or_harmless(tmp_path_factory, data):
    fits, encoder = sc.load(SAVED / "v1" / "families.model"), Encoder()
    encoder.encode((fits.panel.offsets, fits.learned_from, fits.pieces))
    # The encoder's arrays are views of the fits' own.
    whole = [part.base for part in encoder.arrays if part.base.dtype == np.int64 and part.size]
    array = data.draw(st.sampled_from(whole)).reshape(-1)
    place = data.draw(st.integers(0, len(array) - 1))
    array[place] = data.draw(st.sampled_from([-1, 0, 1, 3, 59, 61, 2**62, -(2**63)]))
    path = tmp_path_factory.mktemp("wrong") / "model"

    try:
        table = reloaded(fits, path).forecast(2, future=LATER)
    except sc.InputError as error:
        assert "damaged" in str(error)
    else:
        assert table["forecast"].is_finite().all()


@pytest.mark.parametrize("fault", [TypeError, AttributeError, KeyError])
def test_a_fault_of_ours_is_not_blamed_on_the_file(fault, path, monkeypatch):
    def fail(*_):
        raise fault("ours")

    sc.fit([1.0, 2.0], sc.Naive()).save(path)
    monkeypatch.setattr("steadycast.forecasting.storage.checks._check_panel", fail)

    with pytest.raises(sc.InputError, match=r"ours.*report this fault") as caught:
        sc.load(path)
    assert "damaged" not in str(caught.value)


def test_the_naive_member_of_format_2_is_not_weighed_as_a_guest():
    first = sc.Naive().fit([1.0, 2.0]).fitted
    stored = {"key": "blend.model", "name": "naive", "ok": first.ok, "fitted": first}

    assert migrations._member(stored, first).role in fitted_combiner().members
