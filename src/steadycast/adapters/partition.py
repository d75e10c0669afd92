"""The one function that runs a job on a partition, for Dask and Spark alike."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

import steadycast
from steadycast.adapters.columns import Roles, find_roles, header, listed_columns, main_schema
from steadycast.core.limits import check_horizon
from steadycast.distributed import Columns, engine_of
from steadycast.errors import InputError, NoSeriesLeft
from steadycast.forecasting.jobs import forecast_panel
from steadycast.forecasting.notes import warn_left_out
from steadycast.io.source import files_in, is_path
from steadycast.io.table import quoted, quoted_list
from steadycast.models.choice import chosen
from steadycast.models.inputs import load_for

ERROR = "error"
IS_FUTURE = "__is_future__"  # marks future regressors' rows, which travel with their series


@dataclass(frozen=True)
class Task:
    """A job with its arguments. Call it with all the rows of some series."""

    job: Any
    arguments: dict[str, Any]
    roles: Roles
    main: pa.Schema

    @classmethod
    def plan(
        cls, job: Any, columns: Columns | None, schema: pa.Schema, arguments: Mapping[str, Any]
    ) -> Task:
        """Check what can be checked without reading a row."""
        if "horizon" in arguments:
            check_horizon(arguments["horizon"])
        roles = find_roles(schema, arguments)
        own = {**arguments, "id": roles.ids, "time": roles.time, "target": roles.target}
        if own["threads"] is None:
            own["threads"] = 1  # The cluster gives each task one core.
        for name in ("future", "background"):
            if is_path(own.get(name)):
                own[name] = files_in(own[name])[0]
        if engine_of(own.get("future")):
            own["future"] = None
        if engine_of(own.get("background")):
            raise InputError("background serves every series, so give it as a local frame.")
        columns = columns or listed_columns(job, arguments.get("level"))
        return cls(job, own, roles, main_schema(columns, schema, roles))

    @property
    def schema(self) -> pa.Schema:
        """The main table's columns, then `error`, which is null except in a failed series' row."""
        fields = [field.with_nullable(True) for field in self.main]
        return pa.schema([*fields, pa.field(ERROR, pa.string())])

    def future_columns(self, names: list[str]) -> dict[str, str]:
        """Map the columns of a distributed `future` that are needed to the data's names."""
        roles, table = self.roles, header(names)
        keys = [*roles.ids, roles.time]
        if not all(map(table.find, keys)):
            raise InputError(
                f"A distributed future needs the columns {quoted_list(keys)}; give one that serves "
                "every series as a local frame."
            )
        return {found: name for name in keys + roles.others if (found := table.find(name))}

    def __call__(self, rows: pa.Table) -> pa.Table:
        arguments = dict(self.arguments)
        if IS_FUTURE in rows.column_names:
            ahead, rows = rows[IS_FUTURE], rows.drop_columns(IS_FUTURE)
            arguments["future"] = rows.filter(ahead).drop_columns(self.roles.target)
            rows = rows.filter(pc.invert(ahead))
        if not rows.num_rows:
            return self.schema.empty_table()
        try:
            tables = _run(self.job, rows, arguments)
        except NoSeriesLeft as error:
            # That every series here failed says nothing about the other partitions.
            if not self.roles.ids:
                raise
            tables = (error.failed,)
        return pa.concat_tables(map(self._conformed, tables))

    def _conformed(self, table: pl.DataFrame) -> pa.Table:
        time, schema = self.roles.time, self.schema
        arrow = table.to_arrow(compat_level=pl.CompatLevel.oldest())
        if time in table.columns and _kind(arrow[time].type) != _kind(schema.field(time).type):
            raise InputError(
                f"Column {quoted(time)} reads as {table[time].dtype}; on a cluster, convert it to "
                "that type first."
            )
        columns = [
            arrow[field.name].cast(field.type)
            if field.name in table.columns
            else pa.nulls(table.height, field.type)
            for field in schema
        ]
        return pa.table(columns, schema=schema)


def _kind(time: pa.DataType) -> tuple[bool, bool]:
    """Tell dates from numbers, and instants from times on the wall."""
    return pa.types.is_temporal(time), getattr(time, "tz", None) is not None


def _run(job: Any, rows: pa.Table, arguments: dict[str, Any]) -> tuple[pl.DataFrame, ...]:
    """Return the job's main table and its failures."""
    if job != "forecast":
        result = (getattr(steadycast, job) if isinstance(job, str) else job)(rows, **arguments)
        return result.table(), result.failed
    # The public function returns no failures.
    model = chosen(arguments.pop("model"))
    asked = [arguments.pop(name) for name in ("horizon", "level", "future", "threads")]
    panel = load_for([model], rows, **arguments)
    forecasts, remarks = forecast_panel(model, panel, *asked)
    failed = panel.report_failures(forecasts.failures)
    warn_left_out(remarks, len(panel))
    return forecasts.table(), failed
