"""Turn what formats 1 and 2 stored into today's objects. No other code knows of those formats."""

from __future__ import annotations

from dataclasses import fields, replace
from typing import Any

import numpy as np

from steadycast.arrays import Floats
from steadycast.forecasting.storage.classes import stored_class
from steadycast.kernels.evidence import SCALES
from steadycast.kernels.profiles import FEATURES, SEASON_NOW
from steadycast.models.blend.blended import LEAST_SPREAD, Blended, Weights
from steadycast.models.blend.combiner import KNOTS
from steadycast.models.blend.members import Member
from steadycast.models.blend.preparation import CLEANED, CORE, DATA, EVERYDAY
from steadycast.models.blend.rhythm import Rhythm
from steadycast.models.blend.shape import Shape
from steadycast.models.dynamics import Dynamics
from steadycast.models.families.autoregression import Autoregression, BurgDynamics
from steadycast.models.families.intermittent import Intermittent
from steadycast.models.families.median_regression import MedianDynamics, MedianRegression
from steadycast.models.families.theta import Theta
from steadycast.models.fitted import FamilyFit
from steadycast.models.model import Model
from steadycast.models.stages.bounds import given_bounds
from steadycast.models.stages.design import Design
from steadycast.models.stages.shocks import PULSE, SHIFT, UNDECIDED, Shocks, no_shocks
from steadycast.models.stages.transforms import Transform
from steadycast.models.stages.widening import no_widening
from steadycast.models.terms import usual
from steadycast.models.terms.almanac import DATE, EASTER, KINDS, MONTH_DAY
from steadycast.models.terms.cycle import Cycle
from steadycast.models.terms.patterns import STRETCH, Patterns
from steadycast.models.walk import WalkDynamics

Fields = dict[str, Any]

# These have no class of their own now. What holds them is given their fields, with the key.
_WITHOUT_CLASS = (
    "dynamics.blend", "blend.model", "blend.median-regression", "blend.autoregression",
    "blend.recent-values", "term.recurring",
)  # fmt: skip
# The combiner weighs a member that the default no longer has as it would the most similar one.
_ROLES = {"naive": "drift", "theta": "auto-ets", "recent-values": "intermittent"}
_KINDS_OF_WEEKS = {4: DATE, 5: MONTH_DAY, 6: EASTER}  # Weekly data had codes of its own for these.


def migrated(key: str, stored: Fields, version: int) -> Any:
    """Build today's object from the fields that an earlier format stored under this key."""
    if key in _WITHOUT_CLASS:
        return stored | {"key": key}
    if key == "stage.widening":
        return replace(no_widening(len(stored["scale"])), **stored)
    if key == "dynamics.arima":
        stored["trend"] = np.full(len(stored["failure"]), np.nan)
    if key == "term.cycle" and version == 1:
        return Cycle(**stored, on_clock=False)
    if key == "stage.design" and stored["terms"]:
        pairs = map(_with_patterns, stored["terms"], stored["settings"])
        stored["terms"], stored["settings"] = zip(*pairs, strict=True)
    if key == "blended":
        return _blend_of_format_2(stored)
    if key == "fitted" and stored.pop("format_1", True):
        return _fit_of_format_1(stored)
    return stored_class(key)(**stored)


def _with_patterns(term: Any, settings: Floats) -> tuple[Any, Floats]:
    """Format 2's recurring days had a share for each weekday: a usual value whose level is flat."""
    if not isinstance(term, dict):
        return term, settings
    codes = [divmod(code, KINDS) for code in term["codes"]]
    patterns = [(KINDS * _KINDS_OF_WEEKS.get(kind, kind) + n, 0, 0, STRETCH) for kind, n in codes]
    priors, shares = np.hsplit(settings, [2 * len(codes)])
    forms = np.full((len(settings), len(codes)), SCALES)
    flat = np.zeros((len(settings), usual.WIDTH - shares.shape[1]))
    flat[:, 1] = 1  # the days between its levels
    term = Patterns(column_names=term["column_names"], patterns=tuple(patterns))
    return term, np.hstack([priors, forms, flat, shares])


def _fit_of_format_1(stored: Fields) -> FamilyFit | Blended:
    dynamics = stored["dynamics"]
    stored.setdefault("bounds", given_bounds(stored["model"], len(stored["failure"])))
    if isinstance(dynamics, Dynamics):
        return _with_jump_settled(FamilyFit(**stored), _lasting(dynamics))

    # Every member saw only what the preparation left, so a weightless one stands in front.
    blend, fits, shares = stored["model"], dynamics["members"], dynamics["weights"]
    none = np.full(len(shares), np.nan)
    walk = WalkDynamics(
        **{f.name: dynamics[f.name] for f in fields(Dynamics)},
        lags=np.ones(len(shares), dtype=np.int64), drift=none, drift_variance=none, label="",
    )  # fmt: skip
    settings = {f.name: getattr(blend, f.name) for f in fields(Model)}
    stored |= {"model": Theta(**settings), "dynamics": walk}
    responses = np.nan_to_num([_lasting(fit.parametric.dynamics) for fit in fits])
    first = _with_jump_settled(FamilyFit(**stored), (responses * shares.T).sum(axis=0))
    widening = replace(first.widening, scale=first.widening.scale * dynamics["pooling"] ** 2)
    fits = [replace(fit, widening=widening) if isinstance(fit, FamilyFit) else fit for fit in fits]
    return Blended.around(
        first,
        model=blend,
        rhythm=Rhythm.of(first.cycles, dynamics["n_used"]),
        members=(
            Member(name="preparation", view=DATA, fitted=first),
            *(Member(name=fit.model.name, view=CORE, fitted=fit) for fit in fits),
        ),
        weights=Weights.given(np.pad(shares, ((0, 0), (1, 0)))),
        shape=Shape.gaussian(len(shares)),
        counts=np.zeros(len(shares), dtype=bool),
        point="median",
    )


def _lasting(dynamics: Dynamics) -> Floats:
    return dynamics.psi(24)[:, -1]


def _with_jump_settled(fit: FamilyFit, lasting: Floats) -> FamilyFit:
    """Format 1 took a last jump as news in so far as earlier ones, and its innovations, lasted."""
    shocks: Shocks = fit.shocks
    size = np.abs(shocks.sizes * (shocks.kinds == UNDECIDED)).sum(axis=1)
    if not size.any():
        return fit
    lasted, passed = ((shocks.kinds == kind).sum(axis=1) for kind in (SHIFT, PULSE))
    credible = (size < 40 * np.sqrt(fit.dynamics.sigma2)) & (lasting > 0.1)
    absorbed = np.where(size > 0, (lasted + credible) / (lasted + passed + 1), np.nan)
    widening = replace(fit.widening, least=size / 2)
    return replace(fit, shocks=replace(shocks, absorbed=absorbed), widening=widening)


def _blend_of_format_2(stored: Fields) -> Blended:
    first = FamilyFit(**{f.name: stored[f.name] for f in fields(FamilyFit) if f.name in stored})
    first = replace(first, failure=np.where(first.ok, first.dynamics.failure, first.failure))
    members = [Member(name=first.model.name, view=DATA, fitted=first)]
    members += [_member(each, first) for each in stored["members"]]

    # Weights went from the first step's to the usual horizon's. Beyond that, two members faded.
    near, far = stored["weights"].transpose(1, 0, 2)[:, :, None]
    shares = near + np.minimum(KNOTS, 1)[:, None] * (far - near)
    waves = np.zeros(len(first), dtype=bool)
    for term, place in zip(first.design.terms, first.design.places, strict=True):
        waves |= isinstance(term, Cycle) & (~np.isnan(first.slopes[:, place])).any(axis=1)
    reach = np.where(waves & (stored["rhythm"].year > 0), 0.6, 3.0)[:, None, None]
    fading = np.array([m.view == EVERYDAY and m.fitted.model.nests_cycles for m in members])
    shares /= 1 + fading * (np.maximum(2 ** (KNOTS - 1) - 1, 0)[:, None] / reach) ** 2
    total = shares.sum(axis=2, keepdims=True)
    return Blended.around(
        first,
        model=stored["blend"],
        members=tuple(members),
        weights=Weights(
            shares=shares / np.where(total > 0, total, 1),
            widening=np.ones(shares.shape[:2]),
            losses=stored["losses"],
            stops=stored["weighed_at"] if stored["priors"].shape[1] else None,
            least_spread=LEAST_SPREAD if stored["priors"].shape[1] else 0.0,
        ),
        **{name: stored[name] for name in ("failure", "rhythm", "shape", "counts")},
    )


def _member(stored: Fields, first: FamilyFit) -> Member:
    key, name, ok = stored["key"], stored["name"], stored["ok"]
    if key == "blend.model":
        return Member(name=name, view=CLEANED, fitted=stored["fitted"], role=_ROLES.get(name, ""))
    none, ones = np.full(len(ok), np.nan), np.ones(len(ok))
    failure = np.where(ok, "", "it was not tried").astype(object)
    model: Model = Intermittent(lower=None)
    dynamics = stored.get("demand")
    if dynamics is None:
        shared: Fields = {
            "failure": failure, "sigma2": none, "loglik": none, "n_used": first.dynamics.n_used,
            "n_params": np.zeros(len(ok), dtype=np.int64),
            "transform": Transform(power=np.where(stored["roots"], 0.5, np.nan), unit=ones),
        }  # fmt: skip
        if key == "blend.autoregression":
            model = Autoregression()
            dynamics = BurgDynamics(**shared, day=stored["day"], polynomials=stored["polynomials"])
        else:
            model = MedianRegression()
            dynamics = MedianDynamics(
                **shared, rhythm=stored["rhythm"], errors=stored["errors"],
                weights=np.pad(stored["slopes"], ((0, 0), (0, 0), (0, FEATURES - SEASON_NOW))),
                unit=stored["unit"] * (1 + stored["roots"]),  # Box-Cox doubles a square root.
            )  # fmt: skip
    fitted = FamilyFit(
        model=model,
        failure=failure,
        cycles=first.cycles,
        transform=Transform(power=none, unit=ones),
        design=Design(regressors=(), terms=(), settings=(), term_names=()),
        shocks=no_shocks(len(ok)),
        slopes=np.empty((len(ok), 0)),
        bounds=given_bounds(model, len(ok)),
        dynamics=dynamics,
        widening=no_widening(len(ok)),
    )
    return Member(name=name, view=EVERYDAY, fitted=fitted, role=_ROLES.get(name, ""))
