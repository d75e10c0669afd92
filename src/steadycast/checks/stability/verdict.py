"""The stability check in words."""

from collections.abc import Callable, Mapping
from typing import Any

import polars as pl

from steadycast.checks.stability.drift import FEWEST_VALUES
from steadycast.checks.stability.plan import Plan
from steadycast.wording import count, listing, number, p_value, percent

Row = Mapping[str, Any]
Tables = Callable[[str], pl.DataFrame]

# The verdict on a larger panel does not wait for a table that costs more than the check itself.
MOST_SERIES_TESTED = 50


def series_verdict(rows: Tables, time_name: str) -> str:
    """Word the result for one series, given its rows of each table."""
    summary, lines = rows("summary"), []
    for row, drift in zip(summary.to_dicts(), rows("drift").to_dicts(), strict=True):
        origins = rows("origins").filter(pl.col("model") == row["model"])
        lines.append(f"{course(row, origins)} {drift_sentence(drift, time_name)}")
    if summary.height > 1:
        lines.append(_steadiest(rows("ranking")))
    return "\n".join(lines)


def course(row: Row, origins: pl.DataFrame) -> str:
    settling = "does not settle: its late fits still differ from the final one."
    if row["settled_at"] is not None:
        settling = f"settles after {count(row['settled_at'], 'row')}."
    structure = f"It keeps {origins['structure'][-1]} over all {count(origins.height, 'fit')}."
    if row["structure_changes"]:
        structure = (
            f"It changes structure {count(row['structure_changes'], 'time')} in "
            f"{count(origins.height, 'fit')} (selection consistency "
            f"{row['selection_consistency']:.2f}) and ends as {origins['structure'][-1]}."
        )
    sentences = [f"{row['model']} {settling}", structure]
    if row["revision"] is not None:
        sentences.append(
            f"A refit moves the next forecast by {percent(row['revision'])} of the one-step RMSE, "
            f"which is {number(row['rmse'])}."
        )
    return " ".join(sentences)


def drift_sentence(row: Row, time_name: str) -> str:
    """Word one row of the drift table."""
    if row["drifts"] is None:
        return f"Drift was not tested: that needs {FEWEST_VALUES} values and a model to simulate."
    figures = f"{row['drift']:.1f} against {row['usual']:.1f}, {p_value(row['p'])}"
    if row["drifts"]:
        return (
            f"The series changed, perhaps near {row[time_name]}: it drifts more than 95% of series "
            f"simulated from the fit ({figures}). Mark the change with an event, or fit the rows "
            "after it."
        )
    return f"Drift is within what series simulated from the fit show ({figures})."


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


def panel_verdict(table: Tables) -> str:
    """Word the result for many series."""
    lines = []
    for across in table("across").to_dicts():
        name, total = across["model"], across["n_series"]
        mine = pl.col("model") == name
        own = table("summary").filter(mine)
        median = own.select("settled_at", "structure_changes", "revision").median().row(0)
        when = "" if median[0] is None else f", typically after {median[0]:,.0f} rows"
        line = (
            f"{name} settles in {own['settled_at'].count():,} of {count(total, 'series')}{when}. "
            f"The median series has {number(median[1])} changes of structure"
        )
        if median[2] is not None:
            line += f", and a refit moves its forecast by {percent(median[2])} of the RMSE"
        line += (
            f". Across series, the commonest structure is {across['structure']} "
            f"({percent(across['structure_share'])}), selection consistency is "
            f"{number(across['selection_consistency'], 2)} and rank consistency "
            f"{number(across['rank_consistency'], 2)}."
        )
        if total <= MOST_SERIES_TESTED:
            drifts = table("drift").filter(mine)["drifts"]
            line += (
                f" Drift exceeds that of simulated series in {drifts.sum():,} of "
                f"{drifts.count():,} tested; chance alone gives 1 in 20."
            )
        lines.append(line)
    if len(lines) > 1:
        wins = table("ranking").group_by("model", maintain_order=True).agg(pl.sum("steadiest"))
        counted = [f"{name} in {count(times, 'series')}" for name, times in wins.rows()]
        lines.append(f"The steadiest of the equally accurate models is {listing(counted, 20)}.")
    if total > MOST_SERIES_TESTED:
        lines.append("Ask for the table `drift` to test each series for a change.")
    return "\n".join(lines)


def caveats(plan: Plan, skipped: int, conditional: bool) -> tuple[str, ...]:
    """Say what was left out or assumed."""
    notes = []
    if len(plan.thinned):
        notes.append(
            f"To bound the work, {count(len(plan.thinned), 'long series')} had origins up to "
            f"{plan.thinned.max():,} rows apart; set step to choose that yourself."
        )
    if skipped:
        notes.append(f"Skipped {count(skipped, 'origin')} at which a model could not be fitted.")
    if conditional:
        notes.append("Forecasts are conditional: they were given the regressors' realised values.")
    return tuple(notes)
