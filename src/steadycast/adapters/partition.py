"""The one task that runs a job on a partition, for Dask and Spark alike.

An engine stacks the job's distributed frames, with `PART` telling them apart, and shuffles them by
id. For each of the task's `passes` it calls `look` on every partition and `settle` on what those
return. Then it calls the task on every partition, with what was settled.
"""

from __future__ import annotations

import pickle
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from steadycast.adapters import columns, pooling
from steadycast.adapters.agreement import Spellings, evidence_in
from steadycast.adapters.columns import Roles
from steadycast.core.limits import check_horizon
from steadycast.core.time.intake import Survey
from steadycast.distributed import Columns, engine_of
from steadycast.errors import InputError, NoSeriesLeft
from steadycast.io.future import is_unknown
from steadycast.io.options import DataOptions, needs_survey
from steadycast.io.reader import survey_of
from steadycast.io.source import BLANK_ID, check_options, files_in, is_path
from steadycast.io.table import quoted, quoted_list
from steadycast.models.choice import named
from steadycast.models.pool.gathering import added, pools

ERROR = "error"
PART = "__part__"  # 0 in the data's rows, and n in those of the n-th companion


class Companion(NamedTuple):
    """Another distributed frame, such as future regressors, whose rows go with their series."""

    argument: str
    scenario: Any  # its key, if the argument is a dict of frames
    names: dict[str, str]  # its columns, and what they are called on the way


@dataclass(frozen=True)
class Task:
    """A job with its arguments. Call it with all the rows of some series."""

    job: Callable[..., Any]
    subject: str  # the argument that holds the series
    arguments: dict[str, Any]  # the others, with None for a distributed frame
    roles: Roles
    companions: tuple[Companion, ...]
    texts: list[str]  # the columns of text that could be read in more than one way
    main: pa.Schema

    @classmethod
    def plan(
        cls,
        job: Callable[..., Any],
        arguments: Mapping[str, Any],
        output: Columns,
        schema_of: Callable[[Any, str], pa.Schema],
    ) -> tuple[Task, list[Any]]:
        """Check all that needs no row. Return the task, the data and each companion's frame."""
        own = dict(arguments)
        check_options(_data_options(own))
        if own.get("horizon") is not None:
            check_horizon(own["horizon"])
        subject = next(key for key in ("data", "actuals", "forecasts") if own.get(key) is not None)
        data = own.pop(subject)
        schema = schema_of(data, subject)
        if subject == "forecasts":
            roles, texts = columns.roles_among_forecasts(schema, own), []
        else:
            roles = columns.find_roles(schema, own)
            texts = _doubtful_texts(schema, roles, own)
        own |= {"id": roles.ids, "time": roles.time, "target": roles.target}
        if own["threads"] is None:
            own["threads"] = 1  # The cluster gives each task one core.
        if engine_of(own.get("background")):
            raise InputError("background serves every series, so give it as a local frame.")

        frames, companions = [data], []
        for argument in sorted(own.keys() & {"future", "forecasts", "background"}):
            given = own[argument]
            several = dict(given) if isinstance(given, Mapping) else {None: given}
            for key, each in several.items():
                if engine_of(each):
                    names = _travelling(schema_of(each, argument), argument, roles, len(frames))
                    companions.append(Companion(argument, key, names))
                    frames.append(each)
                    several[key] = None
                elif is_path(each) and not is_unknown(each):
                    several[key] = files_in(each)[0]  # A worker has another current folder.
            own[argument] = several if isinstance(given, Mapping) else several[None]
        main = columns.main_schema(output, schema, roles)
        return cls(job, subject, own, roles, tuple(companions), texts, main), frames

    @property
    def schema(self) -> pa.Schema:
        """The main table's columns, then `error`, which is null except in a failed series' row."""
        fields = [field.with_nullable(True) for field in self.main]
        return pa.schema([*fields, pa.field(ERROR, pa.string())])

    @property
    def joins_series(self) -> bool:
        """Whether one call must see every series."""
        return self.arguments.get("hierarchy") is not None

    @property
    def passes(self) -> list[str]:
        """What has to be found over all partitions, in order, before any of them can be read."""
        surveyed = self.subject != "forecasts" and needs_survey(_data_options(self.arguments))
        several = len(self.roles.ids) > 1
        needed = {
            "spellings": bool(self.texts),
            "survey": surveyed,
            "groupings": self._pools and several,
            "totals": self._pools,
        }
        return [name for name in needed if needed[name] and self.roles.ids]

    @property
    def _pools(self) -> bool:
        given = [self.arguments[key] for key in ("model", "models") if key in self.arguments]
        if "forecasts" in self.arguments or self.subject == "forecasts":
            given = [each for each in given if each is not None]  # There None is not the default.
        return any(pools([*named(each).values()]) for each in given)

    def look(self, step: str, rows: pa.Table, settled: bytes | None) -> bytes:
        known = pickle.loads(settled) if settled else {}
        data = self._data(rows, known)
        seen: Any = None
        if step == "spellings":
            seen = evidence_in(pl.DataFrame(data.select(self.texts)), self.roles)
        elif step == "groupings":
            seen = pooling.census(data, self.roles.ids)
        elif data.num_rows:
            options = _data_options(self.arguments) | _imposed(known)
            if step == "survey":
                seen = survey_of(data, **options)
            else:
                seen = pooling.totals_of(data, known.get("groupings", []), options)
        return pickle.dumps((known, seen))

    def settle(self, step: str, looks: list[bytes]) -> bytes:
        known, seen = zip(*map(pickle.loads, looks), strict=True)
        if step == "spellings":
            found: Any = Spellings.of(seen, self.roles, _data_options(self.arguments))
        else:
            merge: Any = {"survey": Survey.merged, "groupings": pooling.groupings, "totals": added}
            found = merge[step](seen)
        return pickle.dumps(known[0] | {step: found})

    def __call__(self, rows: pa.Table, settled: bytes | None = None, **more: Any) -> pa.Table:
        known = pickle.loads(settled) if settled else {}
        arguments = self.arguments | more | _imposed(known)
        arguments[self.subject] = self._data(rows, known)
        for part, (argument, key, names) in enumerate(self.companions, start=1):
            table = _part(rows, part).select([*names.values()]).rename_columns([*names])
            arguments[argument] = table if key is None else {**arguments[argument], key: table}
        if any(not arguments[key].num_rows for key in {self.subject, "forecasts"} & {*arguments}):
            return self.schema.empty_table()
        try:
            result = self.job(**arguments)
            tables = [result.table(), result.failed]
        except NoSeriesLeft as error:
            # That every series here failed says nothing about the other partitions.
            if not self.roles.ids:
                raise
            tables = [error.failed]
        return pa.concat_tables(map(self._conformed, tables))

    def _data(self, rows: pa.Table, known: dict[str, Any]) -> pa.Table:
        data = (_part(rows, 0) if self.companions else rows).select(self.roles.columns)
        if "spellings" in known:
            texts = known["spellings"].applied(pl.DataFrame(data.select(self.texts)), self.roles)
            for column in texts:
                place = data.column_names.index(column.name)
                data = data.set_column(place, column.name, column.to_arrow())
        return data

    def _conformed(self, table: pl.DataFrame) -> pa.Table:
        time, schema = self.roles.time, self.schema
        arrow = table.to_arrow(compat_level=pl.CompatLevel.oldest())
        if time in table.columns and _kind(arrow[time].type) != _kind(schema.field(time).type):
            raise InputError(
                f"Column {quoted(time)} reads as {table[time].dtype}; on a cluster, convert it to "
                "that type first."
            )
        for name in self.roles.ids:
            blank = table[name].dtype == pl.String and BLANK_ID in table[name]
            if blank and not columns.is_text(schema.field(name).type):
                raise InputError(
                    f"Column {quoted(name)} has blank ids; on a cluster, fill them or convert it "
                    "to text first."
                )
        arrays = [
            _cast(arrow[field.name], field.type)
            if field.name in table.columns
            else pa.nulls(table.height, field.type)
            for field in schema
        ]
        return pa.table(arrays, schema=schema)


def _data_options(arguments: Mapping[str, Any]) -> Any:
    return {key: value for key, value in arguments.items() if key in DataOptions.__annotations__}


def _imposed(known: Mapping[str, Any]) -> dict[str, Any]:
    """Return the reader's options that stand for what was settled."""
    options = {name: known[name] for name in ("survey", "totals") if name in known}
    return options | {"labels": known["spellings"].labels} if "spellings" in known else options


def _doubtful_texts(schema: pa.Schema, roles: Roles, arguments: Mapping[str, Any]) -> list[str]:
    settings = {roles.time: "date_format", roles.target: "decimal"}
    names = [name for name, setting in settings.items() if not arguments.get(setting)]
    names += roles.others
    return [name for name in dict.fromkeys(names) if columns.is_text(schema.field(name).type)]


def _travelling(schema: pa.Schema, argument: str, roles: Roles, part: int) -> dict[str, str]:
    """Give a companion's ids the data's names, and its other columns names that no frame has."""
    table = columns.header(schema.names)
    if not all(map(table.find, roles.ids)):
        raise InputError(
            f"To reach its series, a distributed {argument} needs {quoted_list(roles.ids)}. Give "
            "future values that serve every series as a local frame."
        )
    names = {
        field.name: f"{PART}{part}{field.name}" for field in schema if columns.is_plain(field.type)
    }
    return names | {table.require(name, "id"): name for name in roles.ids}


def _part(rows: pa.Table, part: int) -> pa.Table:
    return rows.filter(pc.equal(rows[PART], part))


def _cast(column: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    # Arrow casts a whole number only to a decimal that has room for any.
    return (column.cast(pa.string()) if pa.types.is_decimal(kind) else column).cast(kind)


def _kind(time: pa.DataType) -> tuple[bool, bool]:
    """Tell dates from numbers, and instants from times on the wall."""
    return pa.types.is_temporal(time), getattr(time, "tz", None) is not None
