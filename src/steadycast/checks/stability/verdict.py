"""The stability check in words."""

from collections.abc import Callable, Mapping

import polars as pl

from steadycast.checks.members import member_of
from steadycast.checks.stability.drift import FEWEST_VALUES
from steadycast.checks.stability.plan import Plan
from steadycast.core.forecaster import Can
from steadycast.models.inputs import realised_columns
from steadycast.models.model import Model
from steadycast.wording import Row, count, listing, number, p_value, percent, shares

Tables = Callable[[str], pl.DataFrame]

_ASK_FOR_DRIFT = "Ask for the table `drift` to test for a change; that takes longer."


def series_verdict(
    rows: Tables, members: Mapping[str, str], time_name: str, with_drift: bool
) -> str:
    """Word the result for one series, given its rows of each table and each blend's member."""
    lines = []
    for place, row in enumerate(rows("summary").to_dicts()):
        mine, member = pl.col("model") == row["model"], members.get(row["model"])
        line = f"{row['model']} {_course(row, rows('origins').filter(mine)['structure'], member)}"
        if row["rmse"] == 0:
            line += " Its one-step forecasts make no error."
        if row["revision"] is not None:
            line += (
                f" A refit moves the next forecast by {percent(row['revision'])} of the one-step "
                f"RMSE, which is {number(row['rmse'])}."
            )
        if member:
            final = dict(rows("weights").filter(mine)["member", "weight"].rows())
            line += f" Its final weights are {shares(final)}."
        if with_drift:
            line += f" {_drift(rows('drift').row(place, named=True), time_name, member)}"
        lines.append(line)
    if len(lines) > 1:
        lines.append(_steadiest(rows("ranking")))
    return "\n".join(lines if with_drift else [*lines, _ASK_FOR_DRIFT])


def _course(row: Row, structures: pl.Series, member: str | None) -> str:
    if row["structure_changes"] is None:
        return "shows no coefficients, so only its forecasts were compared."
    settling = "does not settle: its late fits still differ from the final one"
    if row["settled_at"] is not None:
        settling = f"settles after {count(row['settled_at'], 'row')}"
    owner, fits = f"Its {member} member" if member else "It", count(len(structures), "fit")
    if not row["structure_changes"]:
        return f"{settling}. {owner} keeps {structures[-1]} over all {fits}."
    return (
        f"{settling}. {owner} changes structure {count(row['structure_changes'], 'time')} in "
        f"{fits} and ends as {structures[-1]}."
    )


def _drift(row: Row, time_name: str, member: str | None) -> str:
    if row["drifts"] is None:
        return f"Drift was not tested: that needs {FEWEST_VALUES} values and a model to simulate."
    source = f"the {member} member" if member else "the fit"
    if row["drifts"]:
        return (
            f"The series changed, perhaps near {row[time_name]}: it drifts more than 95% of series "
            f"simulated from {source} ({p_value(row['p'])}). Mark the change with an event, or fit "
            "the rows after it."
        )
    return f"Drift is within what series simulated from {source} show ({p_value(row['p'])})."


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
    for (name,), own in table("summary").group_by("model", maintain_order=True):
        settled, changes, revision = (
            own["settled_at", "structure_changes", "revision"].median().row(0)
        )
        line = f"{name} shows no coefficients."
        if changes is not None:
            when = "" if settled is None else f", typically after {settled:,.0f} rows"
            whose = f" in its {members[name]} member" if name in members else ""
            line = (
                f"{name} settles in {own['settled_at'].count():,} of {count(own.height, 'series')}"
                f"{when}. The median series has {number(changes)} changes of structure{whose}."
            )
        if revision is not None:
            line += f" A refit typically moves its forecast by {percent(revision)} of the RMSE."
        if with_drift and (drifts := table("drift").filter(model=name)["drifts"]).count():
            line += (
                f" Drift exceeds that of simulated series in {drifts.sum():,} of "
                f"{drifts.count():,} tested; chance alone gives 1 in 20."
            )
        lines.append(line)
    if len(lines) > 1:
        wins = table("ranking").group_by("model", maintain_order=True).agg(pl.sum("steadiest"))
        counted = [f"{name} in {count(times, 'series')}" for name, times in wins.rows()]
        lines.append(
            f"The steadiest of the equally accurate models is {listing(counted, len(counted))}."
        )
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
