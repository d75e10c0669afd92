"""A class with nothing but the `Forecaster` protocol goes wherever a model does."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

import steadycast as sc
from steadycast.core.distribution import Dependence, Distribution
from steadycast.core.forecaster import Can
from steadycast.core.marginals import Normal

RNG = np.random.default_rng(0)
WALKS = pl.DataFrame(
    {
        "unique_id": np.repeat(["a", "b"], 60),
        "ds": np.tile(np.arange(60), 2),
        "y": 50 + RNG.normal(size=120).cumsum(),
    }
)


@dataclass
class Learned:
    failure: np.ndarray

    @property
    def ok(self):
        return self.failure == ""

    def take(self, windows):
        return Learned(self.failure[windows])

    def forecast(self, batch, horizon, future=None):
        centre = batch.y[batch.offsets[1:] - 1, None] + np.zeros(horizon)
        for place, name in enumerate(batch.names):
            latest = batch.x[batch.offsets[1:] - 1, place, None]
            centre += future[:, :, place] if name in batch.regressors else latest
        ones = np.ones_like(centre)
        return Distribution(
            marginals=Normal(centre, np.sqrt(ones.cumsum(axis=1))),
            usual_point="mean",
            dependence=lambda: Dependence(ones, np.zeros(len(batch))),
            keys=batch.keys,
        )


@dataclass
class Walk:
    """The last value, plus the regressors and the last of any other column. Steps have sd 1."""

    name: str = "walk"
    can: Can = Can.VALUES | Can.INTERVALS
    columns: tuple = ()
    notes: tuple = ()
    fewest: int = 0

    def learn(self, batch):
        return Learned(np.where(batch.lengths < self.fewest, "too few rows", "").astype(object))

    def effort(self, seasons):
        return 1.0


def test_it_gives_its_own_forecasts_and_intervals():
    table = sc.forecast(WALKS, 3, Walk(), level=[70, 95])

    assert_allclose(table["forecast"], np.repeat(WALKS["y"][[59, 119]], 3))
    for level in (70, 95):
        margin = norm.ppf(0.5 + level / 200) * np.sqrt([1, 2, 3] * 2)
        assert_allclose(table[f"hi_{level}"] - table["forecast"], margin)


def test_its_backtest_is_that_of_the_same_rule_built_in():
    result = sc.backtest(WALKS, 4, models=[Walk(notes=("Mind the step.",))])

    own, naive = (result.forecasts.filter(model=name) for name in ("walk", "naive"))
    assert_allclose(own["forecast"], naive["forecast"])
    assert "Mind the step." in result.notes


def test_it_is_audited():
    findings = sc.audit(WALKS, 4, Walk()).findings

    assert "skipped" not in findings.filter(pl.col("check").is_in(["accuracy"]))["status"]
    assert findings["unique_id"].n_unique() == 2


def test_it_gets_the_columns_that_it_reads():
    past = WALKS.filter(unique_id="a").with_columns(lift=RNG.normal(size=60), news=pl.col("ds"))
    future = pl.DataFrame({"unique_id": "a", "ds": [60, 61], "lift": [5.0, -2.0]})

    table = sc.forecast(past, 2, Walk(columns=("news",)), future=future, regressors="lift")

    assert_allclose(table["forecast"], past["y"][-1] + future["lift"] + 59)


def test_without_intervals_it_gets_those_of_its_past_errors():
    table = sc.forecast(np.arange(60.0) * 10, 1, Walk(can=Can.VALUES), level=95)

    assert (table["hi_95"] - table["forecast"]).item() == pytest.approx(20, rel=0.1)


def test_its_failure_costs_one_series():
    with pytest.warns(UserWarning, match="too few rows"):
        table = sc.forecast(WALKS[:-30], 1, Walk(fewest=40))

    assert table.drop_nulls("forecast")["unique_id"].to_list() == ["a"]


@pytest.mark.parametrize(
    ("model", "cause"), [(Walk, "give a model"), (Walk(can=Can(0)), "no values")]
)
def test_what_cannot_forecast_is_refused(model, cause):
    with pytest.raises(sc.InputError, match=cause):
        sc.forecast(WALKS, 1, model)
