"""Regression columns that are made from time, or from another column. One module for each term.

Every module here is imported, which is how the command line and saved files find a new term.
"""

from importlib import import_module
from pkgutil import iter_modules

from steadycast.models.terms.event import Event
from steadycast.models.terms.fourier import Fourier
from steadycast.models.terms.hinge import Hinge
from steadycast.models.terms.lag import Lag
from steadycast.models.terms.radial_basis import RadialBasis
from steadycast.models.terms.term import Term
from steadycast.models.terms.trend import Trend

__all__ = ["Event", "Fourier", "Hinge", "Lag", "RadialBasis", "Term", "Trend", "written_terms"]


def written_terms() -> dict[str, type[Term]]:
    """Return the terms that the command line takes, by the word that starts their `spec`."""
    modules = [import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__)]
    found = (x for module in modules for x in vars(module).values() if isinstance(x, type))
    kinds = [kind for kind in found if issubclass(kind, Term) and "spec" in vars(kind)]
    return dict(sorted({kind.spec.replace("[", "").split(":")[0]: kind for kind in kinds}.items()))


written_terms()  # so that a saved file can name any term
