"""Which column of a table of past forecasts holds what."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from steadycast.arrays import Ints
from steadycast.core.panel import Panel
from steadycast.core.readout import LEVELS, Readout
from steadycast.errors import InputError
from steadycast.io.matching import series_of
from steadycast.io.options import DataOptions, as_names
from steadycast.io.parsing.cells import BLANK, DATE, NUMBER, TEXT, column_kind
from steadycast.io.parsing.times import read_times
from steadycast.io.source import read_ids
from steadycast.io.table import Table, is_unnamed, name_key, option, quoted, quoted_list

ByForecaster = dict[str, dict[str, str]]  # each one's columns, by what we would call them

POINT, CALL = "forecast", "call"
_NAMES = {
    "cutoff": ("cutoff", "cutoff date", "origin", "forecast origin", "as of", "made on", "issued"),
    "time": ("ds", "date", "time", "timestamp", "target date", "period", "month", "week", "year"),
    "step": ("step", "horizon", "h", "lag", "lead"),
    "model": ("model", "method", "forecaster"),
    "actual": ("y", "actual", "actuals", "observed"),
}
# Numbers that other tools write beside their forecasts, and ends of intervals without a level.
_NO_FORECAST = re.compile(
    r"(?i)index|fold|window|split|(.*[-_ ])?(lo|hi|low|high|lower|upper|error|residual|se|sd)"
)
_OWNER = r"(?:(?P<owner>.+)[-_ ])?"
_END = re.compile(
    _OWNER + r"(?P<side>lo|hi|low|high|lower|upper)[-_ ]?(?P<level>\d\d?(\.\d+)?)%?", re.IGNORECASE
)
_SHARE = re.compile(_OWNER + r"(?:ql?[-_]?|(?<![-_ ]))(?P<share>0\.\d+)", re.IGNORECASE)
_PERCENTILE = re.compile(_OWNER + r"[qp][-_]?(?P<percent>\d\d?(\.\d+)?)", re.IGNORECASE)


class Keys(NamedTuple):
    """The columns that place a forecast, and the one with its actual value."""

    ids: list[str]
    time: str
    cutoff: str | None
    step: str | None
    model: str | None
    actual: str | None

    @property
    def columns(self) -> list[str]:
        return [*self.ids, *filter(None, self[1:])]


def find_keys(table: Table, panel: Panel | None, cutoff: str | None, options: DataOptions) -> Keys:
    """Find the keys by their names, or else by what they hold. `panel` has the actual values."""
    ours = {
        "time": options.get("time"),
        "actual": next(iter(as_names(options.get("target"))), None),
    }
    if panel is not None:
        ours = {"time": panel.time_name, "actual": panel.target_name}
    found: dict[str, str | None] = {}
    for role, usual in _NAMES.items():
        names = filter(None, map(table.find, filter(None, [ours.get(role), *usual])))
        found[role] = next((name for name in names if name not in found.values()), None)
        if role == "cutoff" and cutoff is not None:
            found[role] = table.require(cutoff, "cutoff")
    dated = [n for n in table.others(found.values()) if column_kind(table.frame[n]) == DATE]
    if len(dated) == 2 and found["time"] is found["cutoff"] is None:
        ends = [read_times(table, name, [], options.get("date_format"))[1][0] for name in dated]
        found["cutoff"] = dated.pop(int(np.argmin([end.moments.wall.max() for end in ends])))
    if found["time"] is None and len(dated) == 1:
        found["time"] = dated.pop()
    if found["cutoff"] is None and len(dated) == 1:
        found["cutoff"] = dated.pop()
    if (time := found.pop("time")) is None or (found["cutoff"] is None and dated):
        raise InputError(
            f"It is not plain which of {quoted_list(table.frame.columns)} holds the time that is "
            f"forecast and which the cutoff; call the first ds, and name the other with "
            f"{option('cutoff')}."
        )
    return Keys(_find_ids(table, panel, [time, *found.values()], options), time, **found)


def _find_ids(
    table: Table, panel: Panel | None, taken: list[str | None], options: DataOptions
) -> list[str]:
    names = as_names(options.get("id")) if panel is None else panel.id_names
    if names and (panel is None or all(map(table.find, names))):
        return [table.require(name, "id") for name in names]
    if usual := table.find("unique_id"):
        return [usual]
    texts = [name for name in table.others(taken) if column_kind(table.frame[name]) == TEXT]
    if panel is None:
        return texts
    if len(panel) == 1:
        return []
    for name in [*texts, *table.others([*taken, *texts])[:1]]:
        if not table.frame[name].null_count():
            keys = [key.unique() for key in read_ids(table, [name])]
            if (owners_of(panel, keys) >= 0).any():
                return [name]
    raise InputError(
        f"No column tells which series a forecast is for; add {quoted_list(panel.id_names)}."
    )


def owners_of(panel: Panel, keys: list[pl.Series]) -> Ints:
    """Return the panel's series for each id, or -1. One column may join several ids with "/"."""
    if not panel.ids:
        return np.full(len(keys[0]), 0 if keys[0].n_unique() == 1 else -1)
    if len(keys) < len(panel.ids):
        labels = np.array([panel.label(series) for series in range(len(panel))])
        panel = replace(panel, ids=(labels,), id_names=("label",))
    return series_of(panel, keys)


def find_values(table: Table, keys: Keys, unwanted: Sequence[str]) -> list[str]:
    """Return the columns of numbers that are no key, and may hold forecasts."""
    skipped = set(map(name_key, unwanted))
    return [
        name
        for name in table.others(keys.columns)
        if column_kind(table.frame[name]) in (NUMBER, BLANK)
        and not (is_unnamed(name) or name_key(name) in skipped or _NO_FORECAST.fullmatch(name))
    ]


def by_forecaster(names: Sequence[str]) -> ByForecaster:
    """Sort columns by forecaster, and under each by what we would call them.

    >>> by_forecaster(["ETS", "ETS-lo-80", "ETS-hi-80"])
    {'ETS': {'forecast': 'ETS', 'lo_80': 'ETS-lo-80', 'hi_80': 'ETS-hi-80'}}
    """
    parts = {name: part_of(name) for name in names if name != CALL}
    points = [name for name, (_, key) in parts.items() if key == POINT]
    found: ByForecaster = {}
    for name, (owner, key) in parts.items():
        if owner is None:
            if len(points) > 1:
                raise InputError(
                    f"{quoted(name)} could belong to {quoted_list(points, 'or')}; put the model's "
                    f"name in front of it, or choose the forecasts with columns= (--column)."
                )
            owner = points[0] if points else POINT
        found.setdefault(owner, {})[key] = name
    for owner, own in found.items():
        if POINT not in own and "q_0.5" not in own:
            # Names such as "plan Q1" only look like those of quantiles.
            return {name: {POINT: name} for name in own.values()} | by_forecaster(
                [name for name in names if name not in own.values()]
            )
        own.setdefault(POINT, own.get("q_0.5", owner))
    return {owner: _with_intervals(own) for owner, own in found.items()}


def part_of(name: str) -> tuple[str | None, str]:
    """Return the forecaster that a column names, if it does, and our name for what it holds."""
    if end := _END.fullmatch(name):
        side = "lo" if end["side"].lower().startswith("lo") else "hi"
        if float(end["level"]) > 1:
            return end["owner"], f"{side}_{float(end['level']):.10g}"
    if name.endswith("-median"):
        return name.removesuffix("-median"), "q_0.5"
    if (share := _SHARE.fullmatch(name)) and float(share["share"]):
        return share["owner"], f"q_{float(share['share'])}"
    if (share := _PERCENTILE.fullmatch(name)) and float(share["percent"]):
        return share["owner"], f"q_{float(share['percent']) / 100:.10g}"
    return name, POINT


def _with_intervals(own: dict[str, str]) -> dict[str, str]:
    """Where there are only quantiles, read each pair about the median as an interval."""
    if any(key.startswith(("lo_", "hi_")) for key in own):
        return own
    for share in _figures(own, "q"):
        if share < 0.495 and (upper := f"q_{1 - share:.10g}") in own:
            level = f"{100 * (1 - 2 * share):.10g}"
            own[f"lo_{level}"], own[f"hi_{level}"] = own.pop(f"q_{share}"), own.pop(upper)
    return own


def readout_of(forecasters: ByForecaster) -> Readout:
    """Return every interval and quantile that some forecaster has, or else the usual levels."""
    keys = {key for own in forecasters.values() for key in own}
    levels, shares = _figures(keys, "lo", "hi"), _figures(keys, "q")
    return Readout.of(levels if levels or shares else LEVELS, shares)


def levels_in(names: Sequence[str]) -> tuple[float, ...]:
    """Return the levels that `readout_of` will find, from the names of a table's columns alone."""
    found: ByForecaster = {}
    for name in map(str, names):
        owner, key = part_of(name)
        found.setdefault(owner or POINT, {})[key] = name
    return readout_of({owner: _with_intervals(own) for owner, own in found.items()}).levels


def _figures(keys: Iterable[str], *kinds: str) -> list[float]:
    """Return the numbers in such names as "lo_80" and "q_0.9"."""
    return [float(key.partition("_")[2]) for key in keys if key.startswith(kinds)]
