"""A new term is one module: the command line and saved files find it."""

import subprocess
import sys

import pytest

MODULE = '''
from dataclasses import dataclass
from typing import ClassVar

from steadycast.models.terms.term import Term


@dataclass(frozen=True)
class Square(Term):
    """A parabola in time."""

    stored_as: ClassVar = "term.square"
    spec: ClassVar = "square"

    @property
    def label(self):
        return "square"

    def build(self, batch, settings, width):
        return batch.positions[:, None] ** 2.0
'''
# In a process of its own, since a class stays among the stored ones once it is defined.
SCRIPT = """
import numpy as np, steadycast as sc
from steadycast.cli import specs
from steadycast.models import terms
terms.__path__.append(".")
model = sc.ARIMA(terms=[specs.term("square")])
sc.fit(5 + 2 * np.arange(30.0) ** 2, model).save("square.model")
print(sc.load("square.model").forecast(1)["forecast"][0])
"""


def test_a_term_in_a_module_of_its_own_is_read_fitted_and_saved(tmp_path):
    (tmp_path / "square.py").write_text(MODULE)

    forecast = subprocess.check_output([sys.executable, "-c", SCRIPT], cwd=tmp_path)

    assert float(forecast) == pytest.approx(5 + 2 * 30**2)
