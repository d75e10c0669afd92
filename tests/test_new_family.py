"""A new model family is one module: nothing else has to be told of it."""

import importlib
import sys

import numpy as np
import polars as pl
import pytest

import steadycast as sc
from steadycast.cli.main import run
from steadycast.models import families

MODULE = """
from dataclasses import dataclass

import numpy as np

from steadycast.arrays import Floats, run_means
from steadycast.models.dynamics import Dynamics, Projection
from steadycast.models.model import Model


@dataclass(frozen=True, kw_only=True)
class Level(Dynamics):
    stored_as = "level"

    mean: Floats

    def project(self, batch, horizon):
        mean, sd = np.array([self.mean, self.sigma2**0.5])[:, :, None].repeat(horizon, axis=2)
        return Projection(batch.spread(self.mean), mean, sd)

    def psi(self, lags):
        return np.eye(1, lags).repeat(len(self.mean), axis=0)

    def coefficients(self):
        return {"intercept": self.mean}

    def structure(self):
        return ["Mean"] * len(self.mean)


@dataclass(frozen=True, kw_only=True)
class PlainMean(Model):
    name = "plain-mean"

    def estimate(self, batch, like=None):
        mean = run_means(batch.y, batch.offsets)
        return Level(
            failure=np.full(len(batch), "", dtype=object),
            sigma2=run_means((batch.y - batch.spread(mean)) ** 2, batch.offsets),
            loglik=np.full(len(batch), np.nan),
            n_used=batch.observed,
            n_params=np.ones_like(batch.observed),
            mean=mean,
        )
"""
Y = np.random.default_rng(0).normal(50, 2, 80)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("family")
    (folder / "plain_mean.py").write_text(MODULE)
    pl.DataFrame({"ds": range(len(Y)), "y": Y}).write_csv(folder / "data.csv")
    families.__path__.append(str(folder))
    importlib.invalidate_caches()
    yield folder
    families.__path__.pop()
    sys.modules.pop(f"{families.__name__}.plain_mean", None)


@pytest.mark.parametrize(
    "job", ["backtest", "stability", "stress", "complexity", "explain -h", "audit -h"]
)
def test_every_job_of_the_command_line_takes_it(folder, capsys, job):
    arguments = job.replace("-h", "--horizon 2").split()

    assert run([*arguments, str(folder / "data.csv"), "--model", "plain-mean"]) == 0
    assert len(capsys.readouterr().out.splitlines()) > 1


def test_it_gets_the_stages_and_can_be_saved(folder):
    saved = str(folder / "mean.model")
    options = ["--model", "plain-mean", "--transform", "log", "--output", saved]

    assert run(["fit", str(folder / "data.csv"), *options]) == 0
    assert sc.load(saved).forecast(1)["forecast"].item() == pytest.approx(np.exp(np.log(Y).mean()))
