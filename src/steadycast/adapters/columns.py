"""What goes into a job on a cluster and what comes out, told from the schema alone."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import polars as pl
import pyarrow as pa

from steadycast.checks.backtest.plan import baseline_column
from steadycast.checks.evaluate.columns import find_keys
from steadycast.core.panel import TIME
from steadycast.distributed import Columns
from steadycast.errors import InputError
from steadycast.io.options import as_names
from steadycast.io.table import Table, quoted, quoted_list
from steadycast.models.choice import named
from steadycast.models.model import Model
from steadycast.settings import first_repeated

_TYPES: dict[Any, pa.Field] = {
    float: pa.field("", pa.float64()),
    str: pa.field("", pa.string()),
    bool: pa.field("", pa.bool_(), nullable=False),
    int: pa.field("", pa.int64(), nullable=False),
    int | None: pa.field("", pa.int64()),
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
    others = [table.require(name, "regressor") for name in _also_read(arguments)]
    found = {}
    for role, usual in (("id", "unique_id"), ("time", "ds"), ("target", "y")):
        given = as_names(arguments.get(role))
        if role != "id" and (len(given) > 1 or given == ["*"]):
            raise InputError(f"On a cluster there is one {role} column; use a long frame with ids.")
        found[role] = [table.require(name, role) for name in given]
        if not given and (name := table.find(usual)) and name not in others:
            found[role] = [name]

    for role, suits in (("time", _is_time), ("target", _is_number), ("id", is_text)):
        taken = [*others, *found["id"], *found["time"], *found["target"]]
        left = [field for field in schema if field.name not in taken and is_plain(field.type)]
        # As in the reader, `aggregate` combines rows that only an unnamed column tells apart.
        if found[role] or (role == "id" and (not left or arguments.get("aggregate"))):
            continue
        found[role] = [field.name for field in left if suits(field.type)]
        if len(found[role]) != 1:
            raise InputError(
                f"On a cluster only the columns' names and types are seen, and they do not show "
                f"the {role}; name one of {quoted_list(schema.names, 'or')} with {role}=."
            )
    roles = Roles(found["id"], found["time"][0], found["target"][0], others)
    if odd := [name for name in roles.columns if not is_plain(schema.field(name).type)]:
        raise InputError(f"Column {quoted(odd[0])} holds no numbers, text or dates; convert it.")
    return roles


def _also_read(arguments: Mapping[str, Any]) -> list[str]:
    """Name the columns that a job reads besides the ids, the time and the target."""
    asked, baseline = arguments.get("models", arguments.get("model")), arguments.get("baseline")
    names = as_names(arguments.get("regressors")) + as_names(arguments.get("driver"))
    if "forecasts" not in arguments:  # There, a baseline is a column of the forecasts.
        names += baseline_column(asked, baseline)
    models = [*named(asked).values(), *([baseline] if isinstance(baseline, Model) else [])]
    return names + [name for model in models for name in model.columns]


def roles_among_forecasts(schema: pa.Schema, arguments: Mapping[str, Any]) -> Roles:
    """Find the roles in a table of past forecasts that holds its own actual values."""
    options: Any = arguments
    keys = find_keys(header(schema.names), None, arguments["cutoff"], options)
    if keys.actual is None:
        raise InputError("Give the actual values as well, or name their column with target=.")
    texts = [f for f in schema if is_text(f.type) and f.name not in keys.columns]
    placing = [*map(schema.field, [*keys.ids, keys.time, keys.actual]), *texts]
    given = {"id": keys.ids, "time": keys.time, "target": keys.actual}
    roles = find_roles(pa.schema(placing), given)
    plain = [field.name for field in schema if is_plain(field.type)]
    return roles._replace(others=[name for name in plain if name not in roles.columns])


def is_plain(kind: pa.DataType) -> bool:
    """Tell whether a job could read a column of this type."""
    return _is_time(kind) or _is_number(kind) or is_text(kind) or pa.types.is_boolean(kind)


def _is_time(kind: pa.DataType) -> bool:
    return pa.types.is_timestamp(kind) or pa.types.is_date(kind)


def _is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string()) or pa.types.is_dictionary(kind)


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
    if is_text(time.type):
        return pa.timestamp("us")
    if not (_is_time(time.type) or _is_number(time.type)):
        raise InputError(
            f"Column {quoted(time.name)} holds {time.type}; on a cluster, convert it to dates or "
            "whole numbers."
        )
    return time.type
