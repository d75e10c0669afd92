"""The sections of one series' page that belong to no check."""

import numpy as np
import polars as pl

from steadycast.checks.case import Case
from steadycast.core.forecaster import Can
from steadycast.explanation.result import Explanation
from steadycast.forecasting.tables import coefficient_rows
from steadycast.page.parts import Evidence, grid
from steadycast.wording import listing, number, percent

_PARTS = {"seasonal": "Season", "transitory": "Recent swings, fading"}
_WEIGHTLESS = 0.005


def contributions(case: Case, explanation: Explanation) -> Evidence:
    """Split the total over the horizon into a named baseline and what each part adds to it."""
    parts = explanation.table("components").fill_null(0.0)
    baseline = (parts["trend"] + parts["base"]).sum()
    name = "Baseline: the trend"
    by_name = explanation.table("contributions").group_by("regressor", maintain_order=True)
    added = [(word, float(parts[part].sum())) for part, word in _PARTS.items() if any(parts[part])]
    drivers = by_name.agg(pl.col("value").sum()).select("regressor", "value").rows()
    if drivers:
        name += ", with each regressor at its average in the data"
    if not added and not drivers:
        return Evidence()
    total = float(parts["forecast"].sum())
    rows = [(name, float(baseline)), *added, *drivers]
    if abs(rest := total - sum(value for _, value in rows)) > 1e-6 * abs(total):
        rows.append(("All else", rest))
    table = pl.DataFrame([*rows, ("Forecast", total)], ["Part", "Total"], orient="row")
    table = table.with_columns(Average=pl.col("Total") / case.horizon)
    caption = f"What each part adds to the baseline over the next {case.periods(0, case.horizon)}"
    return Evidence(grids=[grid(caption, table)])


def model(case: Case) -> Evidence:
    """Describe the fit: a blend's members, and the coefficients."""
    if Can.COEFFICIENTS not in case.model.can:
        return Evidence()
    ((fitted, columns),) = case.fits.map(lambda f, batch: (f, coefficient_rows(f, batch).columns))
    scale = fitted.transform.labels()[0]
    form = fitted.parametric.structure()[0] + (f" on the {scale} scale" if scale else "")
    weights = sorted(((w[0], name) for name, w, _ in fitted.weighted_members()), reverse=True)
    text, caption = f"The fit is {form}.", "Coefficients"
    if len(weights) > 1:
        members = [f"{name} {percent(weight)}" for weight, name in weights if weight > 0]
        name, weight, _ = fitted.weighted_members()[0]
        text = f"The forecast blends {listing(members, len(members))}. The checks judge the blend."
        if not weight[0] > _WEIGHTLESS:
            return Evidence([text])
        text += f" The figures that follow are those of one member, {name}, which is {form}."
        caption += f" of {name}"
    criteria = fitted.parametric.criteria()
    names = {"sigma2": "Error variance", "loglik": "log likelihood", "aicc": "AICc", "bic": "BIC"}
    known = [name for name in names if not np.isnan(criteria[name][0])]
    if known:
        text += f" {', '.join(f'{names[name]} {number(criteria[name][0], 4)}' for name in known)}."
    table = pl.DataFrame(
        {
            "Term": columns["term"].tolist(),
            "Estimate": columns["estimate"],
            "Standard error": columns["se"],
            "Left out": [reason or None for reason in columns["left_out"]],
        }
    ).fill_nan(None)
    return Evidence([text], grids=[grid(caption, table)] if table.height else [])
