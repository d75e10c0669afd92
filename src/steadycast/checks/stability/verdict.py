"""The stability check in words."""

from collections.abc import Callable, Mapping
from typing import Any

import polars as pl

from steadycast.checks.members import member_of
from steadycast.checks.stability.drift import FEWEST_VALUES
from steadycast.checks.stability.plan import Plan
from steadycast.core.forecaster import Can
from steadycast.models.inputs import realised_columns
from steadycast.models.model import Model
from steadycast.wording import count, listing, number, p_value, percent

Row = Mapping[str, Any]
Tables = Callable[[str], pl.DataFrame]

_ASK_FOR_DRIFT = "Ask for the table `drift` to test for a change; that takes longer."


def series_verdict(
    rows: Tables, members: Mapping[str, str], time_name: str, with_drift: bool
) -> str:
    """Word the result for one series, given its rows of each table and each blend's member."""
    summary, lines = rows("summary"), []
    for place, row in enumerate(summary.to_dicts()):
        mine, member = pl.col("model") == row["model"], members.get(row["model"])
        weights = _final_weights(rows("weights").filter(mine), time_name) if member else ""
        line = course(row, rows("origins").filter(mine), member) + weights
        if with_drift:
            line += f" {drift_sentence(rows('drift').row(place, named=True), time_name, member)}"
        lines.append(line)
    if summary.height > 1:
        lines.append(_steadiest(rows("ranking")))
    return "\n".join(lines if with_drift else [*lines, _ASK_FOR_DRIFT])


def _final_weights(weights: pl.DataFrame, time_name: str) -> str:
    final = weights.filter(weights[time_name] == weights[time_name][-1], pl.col("weight") > 0)
    ranked = final.sort("weight", descending=True)["member", "weight"].rows()
    shares = [f"{name} {percent(share)}" for name, share in ranked]
    return f" Its final weights are {listing(shares, len(shares))}."


def course(row: Row, origins: pl.DataFrame, member: str | None) -> str:
    if row["structure_changes"] is None:
        return (
            f"{row['model']} shows no coefficients, so only its "
            f"{count(origins.height, 'forecast')} were compared. {_revised(row)}"
        ).rstrip()
    settling = "does not settle: its late fits still differ from the final one."
    if row["settled_at"] is not None:
        settling = f"settles after {count(row['settled_at'], 'row')}."
    owner, fits = f"Its {member} member" if member else "It", count(origins.height, "fit")
    structure = f"{owner} keeps {origins['structure'][-1]} over all {fits}."
    if row["structure_changes"]:
        structure = (
            f"{owner} changes structure {count(row['structure_changes'], 'time')} in "
            f"{fits} (selection consistency "
            f"{row['selection_consistency']:.2f}) and ends as {origins['structure'][-1]}."
        )
    return f"{row['model']} {settling} {structure} {_revised(row)}".rstrip()


def _revised(row: Row) -> str:
    if row["revision"] is None:
        return ""
    return (
        f"A refit moves the next forecast by {percent(row['revision'])} of the one-step RMSE, "
        f"which is {number(row['rmse'])}."
    )


def drift_sentence(row: Row, time_name: str, member: str | None) -> str:
    """Word one row of the drift table."""
    if row["drifts"] is None:
        return f"Drift was not tested: that needs {FEWEST_VALUES} values and a model to simulate."
    figures = f"{row['drift']:.1f} against {row['usual']:.1f}, {p_value(row['p'])}"
    source = f"the {member} member" if member else "the fit"
    if row["drifts"]:
        return (
            f"The series changed, perhaps near {row[time_name]}: it drifts more than 95% of series "
            f"simulated from {source} ({figures}). Mark the change with an event, or fit the rows "
            "after it."
        )
    return f"Drift is within what series simulated from {source} show ({figures})."


def _steadiest(ranking: pl.DataFrame) -> str:
    steadiest = ranking.filter("steadiest")["model"][0]
    peers = ranking.filter("equally_accurate")["model"].to_list()
    worse = [name for name in ranking["model"] if name not in peers]
    if ranking["vs_best_p"].is_null().all() and not worse:
        return f"{steadiest} is the steadiest; no difference in accuracy could be tested."
    if len(peers) == 1:
        return f"{steadiest} is clearly the most accurate, so steadiness need not decide."
    rest = f" Clearly less accurate: {listing(worse)}." if worse else ""
    return f"{listing(peers)} are about equally accurate, and {steadiest} is the steadiest.{rest}"


def panel_verdict(table: Tables, members: Mapping[str, str], with_drift: bool) -> str:
    """Word the result for many series."""
    lines = []
    for across in table("across").to_dicts():
        name, total = across["model"], across["n_series"]
        mine = pl.col("model") == name
        own = table("summary").filter(mine)
        median = own.select("settled_at", "structure_changes", "revision").median().row(0)
        if median[1] is None:
            lines.append(
                f"{name} shows no coefficients. In the median series, a refit moves its forecast "
                f"by {percent(median[2])} of the RMSE."
            )
            continue
        when = "" if median[0] is None else f", typically after {median[0]:,.0f} rows"
        whose = f" in its {members[name]} member" if name in members else ""
        line = (
            f"{name} settles in {own['settled_at'].count():,} of {count(total, 'series')}{when}. "
            f"The median series has {number(median[1])} changes of structure{whose}"
        )
        if median[2] is not None:
            line += f", and a refit moves its forecast by {percent(median[2])} of the RMSE"
        line += (
            f". Across series, the commonest structure is {across['structure']} "
            f"({percent(across['structure_share'])}), selection consistency is "
            f"{number(across['selection_consistency'], 2)} and rank consistency "
            f"{number(across['rank_consistency'], 2)}."
        )
        if with_drift and (drifts := table("drift").filter(mine)["drifts"]).count():
            line += (
                f" Drift exceeds that of simulated series in {drifts.sum():,} of "
                f"{drifts.count():,} tested; chance alone gives 1 in 20."
            )
        lines.append(line)
    if len(lines) > 1:
        wins = table("ranking").group_by("model", maintain_order=True).agg(pl.sum("steadiest"))
        counted = [f"{name} in {count(times, 'series')}" for name, times in wins.rows()]
        lines.append(f"The steadiest of the equally accurate models is {listing(counted, 20)}.")
    return "\n".join(lines if with_drift else [*lines, _ASK_FOR_DRIFT])


def caveats(plan: Plan, models: Mapping[str, Model], skipped: int) -> tuple[str, ...]:
    """Say what was left out or assumed."""
    notes = []
    if len(plan.thinned):
        notes.append(
            f"To bound the work, {count(len(plan.thinned), 'series')} had origins up to "
            f"{plan.thinned.max():,} rows apart; set step to choose that yourself."
        )
    if skipped:
        notes.append(f"Skipped {count(skipped, 'origin')} at which a model could not be fitted.")
    if any(realised_columns(model, plan.windows.panel, 1) for model in models.values()):
        notes.append("Forecasts are conditional: they were given the regressors' realised values.")
    notes += [
        f"The structure, terms and drift of {name} are those of its {member} member alone."
        for name, model in models.items()
        if (member := member_of(model))
    ]
    if thawed := [name for name, model in models.items() if Can.FREEZING not in model.can]:
        notes.append(
            f"As {listing(thawed)} cannot be frozen, every revision is from the forecast of the "
            "same date made a row earlier, and includes the response to that row."
        )
    return (*notes, *(note for model in models.values() for note in model.notes))
