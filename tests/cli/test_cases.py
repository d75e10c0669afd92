"""Inputs of the kinds that break forecasting tools, from the file to the printed forecast."""

import io
import json

import numpy as np
import polars as pl
import pytest

from steadycast.cli.main import run


@pytest.fixture
def forecast(capsys):
    def call(*arguments):
        code = run(["forecast", *arguments])
        out, errors = capsys.readouterr()
        if code not in (0, 1):
            return code, None, errors
        table = pl.read_csv(io.StringIO(out), infer_schema=False)
        return code, table.with_columns(pl.col("forecast").cast(float)), errors

    return call


def time_column(table):
    return table[:, table.get_column_index("forecast") - 1]


def faults(expect, code, table, errors):
    if words := expect.get("error_mentions"):
        return [] if code == 2 and any(word in errors.lower() for word in words) else [errors]
    if table is None:
        return [errors]
    times, values = time_column(table), table["forecast"].to_numpy()
    low, high = expect.get("forecast_between", (-np.inf, np.inf))
    close = expect.get("forecast_close", {"values": values, "tol": 0})
    met = {
        "exit code": code == 0 or "series_ok" in expect,
        "rows": table.height == expect.get("rows", table.height),
        "first_ds": times[0].startswith(expect.get("first_ds", "")),
        "last_ds": times[-1].startswith(expect.get("last_ds", "")),
        "finite": np.isfinite(table[:, -5:].cast(pl.Float64).to_numpy()).all(),
        "forecast_between": ((low <= values) & (values <= high)).all(),
        "forecast_close": np.allclose(values, close["values"], rtol=0, atol=close["tol"]),
        "series_ok": set(expect.get("series_ok", [])) <= set(table[:, 0]),
    }
    return [f"{name}: {values[:40].round(1).tolist()}" for name in met if not met[name]]


@pytest.mark.parametrize("listing", ["cases.json", "business.json", "reports.json"])
def test_hard_cases(shared, forecast, monkeypatch, listing):
    monkeypatch.chdir(shared / "cases")

    found = {
        case["name"]: faults(case["expect"], *forecast(case["file"], *case["args"]))
        for case in json.loads((shared / "cases" / listing).read_text())
    }

    failed = {name: said for name, said in found.items() if said}
    assert not failed, "\n".join(f"{k}: {v}" for k, v in failed.items())


def test_publishers_exports_go_on_from_their_last_period(shared, forecast, monkeypatch):
    monkeypatch.chdir(shared / "data" / "raw")
    exports = json.loads((shared / "data" / "raw" / "EXPECTED.json").read_text())
    del exports["_conventions"]
    for name, expected in exports.items():
        _, table, errors = forecast(name, "--horizon", "1", *expected["args"])

        assert table is not None, errors
        too_short = errors.count("fewer than 2 values")
        assert table.height + too_short == expected.get("series", 1), errors
        if "check_series" in expected:
            table = table.filter(table[:, 0] == expected["check_series"])
        assert time_column(table).item() == expected["next_ds"], name
        # A misread decimal or thousands mark would be out by ten times or more.
        assert 0.5 < table["forecast"].item() / expected["last_y"] < 2, name
