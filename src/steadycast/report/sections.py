"""The sections of one series' page that belong to no check."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from steadycast.arrays import Bools
from steadycast.checks.case import Case
from steadycast.checks.members import member_of
from steadycast.core.forecaster import Can
from steadycast.evaluation.thresholds import NEGLIGIBLE
from steadycast.explanation.result import Explanation
from steadycast.forecasting.tables import coefficient_rows
from steadycast.models.pool.member import NAME as PEERS
from steadycast.page.parts import Evidence, grid
from steadycast.wording import amount, percent, shares

_PARTS = {"seasonal": "Season", "transitory": "Recent swings, fading"}


def contributions(case: Case, explanation: Explanation) -> Evidence:
    """Split the total over the horizon into a named baseline and what each part adds to it."""
    parts = explanation.table("components").fill_null(0.0)
    added = [(word, parts[part].sum()) for part, word in _PARTS.items() if any(parts[part])]
    by_name = explanation.table("contributions").group_by("regressor", maintain_order=True)
    drivers = by_name.agg(pl.sum("value")).rows()
    if not added and not drivers:
        return Evidence()
    name = "Baseline: the trend"
    if drivers:
        name += ", with each regressor at its average in the data"
    total = float(parts["forecast"].sum())
    rows: list[Any] = [(name, (parts["trend"] + parts["base"]).sum()), *added, *drivers]
    if abs(rest := total - sum(value for _, value in rows)) > NEGLIGIBLE * abs(total):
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
    lent, grids = columns["member"] == PEERS, []
    if lent.any():
        pooled = np.array(list(map(percent, columns["pooled"])))
        shared = _coefficients(
            {**columns, "pooled": pooled}, lent, scale="Scale", pooled="From peers"
        )
        grids.append(grid("Slopes shared with the peers", shared))
    scale, members = fitted.transform.labels()[0], fitted.weighted_members()
    form = fitted.parametric.structure()[0] + (f" on the {scale} scale" if scale else "")
    text, caption = f"The fit is {form}.", "Coefficients"
    if name := member_of(case.model):
        weights = {member: weight[0] for member, weight, _ in members}
        text = f"The forecast blends {shares(weights)}. The checks judge the blend."
        if not members[0][1][0] > 0:
            return Evidence([text], grids=grids)
        text += f" The figures that follow are those of one member, {name}, which is {form}."
        caption += f" of {name}"
    criteria = fitted.parametric.criteria()
    names = {"sigma2": "Error variance", "loglik": "log likelihood", "aicc": "AICc", "bic": "BIC"}
    known = [name for name in names if not np.isnan(criteria[name][0])]
    if known:
        text += f" {', '.join(f'{names[name]} {amount(criteria[name][0])}' for name in known)}."
    if not lent.all():
        grids.append(grid(caption, _coefficients(columns, ~lent, left_out="Left out")))
    return Evidence([text], grids=grids)


def _coefficients(columns: Mapping[str, np.ndarray], rows: Bools, **others: str) -> pl.DataFrame:
    headings = {"term": "Term", "estimate": "Estimate", "se": "Standard error", **others}
    cells = {
        text: [None if x == "" else x for x in columns[name][rows].tolist()]
        for name, text in headings.items()
    }
    return pl.DataFrame(cells).fill_nan(None)
