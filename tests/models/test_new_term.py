"""A new term is one module: the command line and saved files find it."""

import sys

import numpy as np
import pytest

import steadycast as sc
from steadycast.cli import specs
from steadycast.models import terms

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


def test_a_term_in_a_module_of_its_own_is_read_fitted_and_saved(tmp_path, monkeypatch, request):
    (tmp_path / "square.py").write_text(MODULE)
    monkeypatch.setattr(terms, "__path__", [*terms.__path__, str(tmp_path)])
    request.addfinalizer(lambda: sys.modules.pop(f"{terms.__name__}.square", None))

    model = sc.ARIMA(terms=[specs.term("square")])
    sc.fit(5 + 2 * np.arange(30.0) ** 2, model).save(tmp_path / "square.model")

    assert sc.load(tmp_path / "square.model").forecast(1)["forecast"][0] == pytest.approx(1805)
