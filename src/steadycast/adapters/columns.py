"""What goes into a job on a cluster and what comes out, told from the schema alone."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import polars as pl
import pyarrow as pa

from steadycast.core.panel import TIME
from steadycast.distributed import Columns
from steadycast.errors import InputError
from steadycast.io.options import as_names
from steadycast.io.table import Table, quoted, quoted_list
from steadycast.models.choice import named
from steadycast.settings import check_levels, first_repeated

_TYPES: dict[Any, pa.Field] = {
    float: pa.field("", pa.float64()),
    str: pa.field("", pa.string()),
    bool: pa.field("", pa.bool_(), nullable=False),
    int: pa.field("", pa.int64(), nullable=False),
    int | None: pa.field("", pa.int64()),
}
# Each job's main table after the ids, as name:type. A name with {} stands once for each level.
MAIN_TABLES = {
    "forecast": "<time> forecast lo_{},hi_{}",
    "fit": "model:text structure:text transform:text p:count? d:count? q:count? P:count? D:count? "
    "Q:count? season_length n:count sigma2 loglik aic aicc bic n_shocks:count dropped:text",
    "backtest": "model:text n_forecasts:count mae rmse mape smape mase direction n_calls:count "
    "direction_p vs_naive_p coverage_{}",
    "stability": "model:text settled_at:count? structure_changes:count? selection_consistency "
    "rank_consistency revision rmse",
    "stress": "model:text robust:flag coef_shift structure_kept spurious_terms error_ratio",
    "asymmetry": "term:text estimate se lo hi p",
    "complexity": "n_train:count n_out:count k_reported:count? mse_in mse_out k_implied k_lo k_hi "
    "k_effective p dredged:text",
    "explain": "<time> forecast trend seasonal transitory irregular base regressors",
    "audit": "check:text status:text message:text",
}


class Roles(NamedTuple):
    """The columns that a job reads, as the frame spells them."""

    ids: list[str]
    time: str
    target: str
    others: list[str]  # regressors, a driver, and what terms and signals read

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([*self.ids, self.time, self.target, *self.others]))


def header(names: list[str]) -> Table:
    """Return a table without rows, to look up names in as the reader does."""
    return Table(frame=pl.DataFrame(schema=names))


def find_roles(schema: pa.Schema, arguments: Mapping[str, Any]) -> Roles:
    """Take the roles that are named, and those that the columns' names and types make plain."""
    table = header(schema.names)
    models = named(arguments.get("models", arguments.get("model"))).values()
    read = as_names(arguments.get("regressors")) + as_names(arguments.get("driver"))
    read += [name for model in models for name in model.columns]
    others = [table.require(name, "regressor") for name in read]
    found = {}
    for role, usual in (("id", "unique_id"), ("time", "ds"), ("target", "y")):
        given = as_names(arguments.get(role))
        if role != "id" and (len(given) > 1 or given == ["*"]):
            raise InputError(f"On a cluster there is one {role} column; use a long frame with ids.")
        found[role] = [table.require(name, role) for name in given]
        if not given and (name := table.find(usual)) and name not in others:
            found[role] = [name]

    for role, suits in (("time", _is_time), ("target", _is_number), ("id", _is_text)):
        taken = [*others, *found["id"], *found["time"], *found["target"]]
        left = [field for field in schema if field.name not in taken]
        # As in the reader, `aggregate` combines rows that only an unnamed column tells apart.
        if found[role] or (role == "id" and (not left or arguments.get("aggregate"))):
            continue
        found[role] = [field.name for field in left if suits(field.type)]
        if len(found[role]) != 1:
            raise InputError(
                f"On a cluster only the columns' names and types are seen, and they do not show "
                f"the {role}; name one of {quoted_list(schema.names, 'or')} with {role}=."
            )
    return Roles(found["id"], found["time"][0], found["target"][0], others)


def _is_time(kind: pa.DataType) -> bool:
    return pa.types.is_timestamp(kind) or pa.types.is_date(kind)


def _is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def _is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string()) or pa.types.is_dictionary(kind)


def listed_columns(job: str, level: Any) -> Columns:
    kinds = {"": float, "text": str, "flag": bool, "count": int, "count?": int | None}
    columns: dict[str, Any] = {}
    for column in MAIN_TABLES[job].split():
        name, _, kind = column.partition(":")
        names = [TIME if name == "<time>" else name]
        if "{}" in name:
            names = [each.format(x) for x in check_levels(level) for each in name.split(",")]
        columns |= dict.fromkeys(names, kinds[kind])
    return columns


def main_schema(columns: Columns, schema: pa.Schema, roles: Roles) -> pa.Schema:
    """Return the schema of a job's main table, given that of its data."""
    fields = [pa.field(name, _without_codes(schema.field(name).type)) for name in roles.ids]
    time = pa.field(roles.time, _time_type(schema.field(roles.time)))
    fields += [time if name == TIME else _TYPES[columns[name]].with_name(name) for name in columns]
    names = [field.name for field in fields] + ["error"]
    if clash := first_repeated(names):
        raise InputError(
            f"The column {clash!r} has the name of a column in the results; rename it."
        )
    return pa.schema(fields)


def _without_codes(kind: pa.DataType) -> pa.DataType:
    return kind.value_type if pa.types.is_dictionary(kind) else kind


def _time_type(time: pa.Field) -> pa.DataType:
    if _is_text(time.type):
        return pa.timestamp("us")
    if not (_is_time(time.type) or _is_number(time.type)):
        raise InputError(
            f"Column {quoted(time.name)} holds {time.type}; on a cluster, convert it to dates or "
            "whole numbers."
        )
    return time.type
