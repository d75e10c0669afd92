"""A fix is offered only if it helped, and works as it is written."""

import json
import shlex
from datetime import date, timedelta

import holidays
import numpy as np
import polars as pl
import pytest
from steadiness_worlds import autoregression, frame

import steadycast as sc
from steadycast.checks.advice import best_fixes
from steadycast.checks.shocks import judge as shocks
from steadycast.cli.main import run

HORIZON = 6


def growth(rng):
    y = np.exp(0.03 * np.arange(126) + 0.01 * rng.normal(size=126))
    return frame([y]), ["--order", "0,1,0", "--constant"], "--transform log"


def new_level(rng):
    y = autoregression(rng, 126, (0.2,)) + np.where(np.arange(126) < 50, 100, 120)
    return frame([y]), ["--order", "0,0,0"], "--since 50"


def slump(rng):
    y = 100 + rng.normal(size=126) - np.where(np.isin(np.arange(126), range(40, 48)), 60, 0)
    return frame([y]), ["--order", "0,0,0"], "--robust"


def days_off(rng):
    days = [date(2021, 1, 1) + timedelta(n) for n in range(1092)]  # The last six hold Christmas.
    off = np.array([day in holidays.country_holidays("FR", years=day.year) for day in days])
    y = 100 + rng.normal(size=len(days)) - 50 * off
    return pl.DataFrame({"ds": days, "y": y}), ["--order", "0,0,0"], "--term holidays:FR"


@pytest.mark.parametrize("world", [growth, new_level, slump, days_off])
def test_a_fix_can_be_pasted_and_lowers_the_held_out_error(world, tmp_path, capsys):
    data, model, fix = world(np.random.default_rng(0))
    data.head(-HORIZON).write_csv(tmp_path / "data.csv")

    def table(job, name, *options):
        arguments = [str(tmp_path / "data.csv"), "--horizon", str(HORIZON), "--format", "json"]
        assert run([job, *arguments, *model, *options]) == 0
        return pl.DataFrame(json.loads(capsys.readouterr().out)[name])

    def error(*options):
        return (
            (table("forecast", "forecast", *options)["forecast"] - data["y"].tail(HORIZON))
            .abs()
            .mean()
        )

    assert fix in table("audit", "findings")["fix"].to_list()
    assert error(*shlex.split(fix)) < 0.7 * error()


def test_an_event_is_replayed_as_the_term_that_is_offered():
    data, model = slump(np.random.default_rng(0))[0], sc.ARIMA((0, 0, 0))
    case = sc.audit(data, HORIZON, model).audited.case
    *_, event = shocks.candidates(case, np.array([True]))

    (fix,) = best_fixes(case, [event]).values()

    assert fix.change.options == "--term event:40..47"
    marked = model.with_terms(sc.Event(40, 47))
    plain, better = (sc.audit(data, HORIZON, each).findings["value"][0] for each in (model, marked))
    assert fix.gain == pytest.approx(1 - better / plain, abs=0.05)


def test_a_one_sided_driver_gets_a_hinge():
    rng = np.random.default_rng(1)
    moves = rng.normal(size=144)
    data = frame([100 + 3 * np.maximum(moves, 0) + rng.normal(size=144)], [moves.cumsum()[:, None]])

    found = sc.audit(data, 3, driver="x0").findings.filter(check="asymmetry")

    assert found["fix"].item() == "--term hinge:x0"
    assert "terms=[sc.Hinge('x0')]" in found["message"].item()


def test_a_sound_model_is_seldom_offered_a_fix():
    rng = np.random.default_rng(2)
    data = frame([100 + autoregression(rng, 100) for _ in range(40)])

    assert sc.audit(data, 6, sc.ARIMA((1, 0, 0))).findings["fix"].count() <= 2
