"""Per-series jobs on a Spark frame."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

from steadycast.distributed import engine_of
from steadycast.errors import InputError
from steadycast.integrations.partition import ERROR, IS_FUTURE, Task

_PARTITIONS = "spark.sql.shuffle.partitions"
_PARTITIONS_PER_CORE = 2
_ROWS_PER_BATCH = 100_000


def run(job: str, data: Any, arguments: Mapping[str, Any]) -> DataFrame:
    """Return the job's main table, with the failed series as its `failures`. Both are lazy."""
    session = _checked(data, "data").sparkSession
    # Days and months are counted on the session's clock, which Arrow's batches do not carry.
    zone = session.conf.get("spark.sql.session.timeZone")
    task = Task.plan(job, _in_zone(to_arrow_schema(data.schema), zone), arguments)
    ids, rows = task.roles.ids, data.select(*map(_column, task.roles.columns))
    if engine_of(future := arguments.get("future")):
        rows = _with_future(rows, _checked(future, "future"), task)
    # Left without a number, Spark would merge small partitions, however long they take.
    rows = rows.repartition(_partitions(session) if ids else 1, *map(_column, ids))
    schema = from_arrow_schema(task.schema, prefer_timestamp_ntz=True)
    both = rows.mapInArrow(partial(_apply, task, zone, to_arrow_schema(schema)), schema)

    failed = _column(ERROR).isNotNull()
    table = both.where(~failed).drop(ERROR)
    table.failures = both.where(failed).select(*map(_column, [*ids, ERROR]))  # type: ignore[attr-defined, unused-ignore]
    return table


def _checked(frame: Any, name: str) -> DataFrame:
    if not isinstance(frame, DataFrame):
        raise InputError(
            f"{name} is not a Spark SQL DataFrame; convert pandas-on-Spark with to_spark()."
        )
    return frame


def _column(name: str) -> Column:
    """Refer to a column whose name may hold a dot."""
    return sql.col("`" + name.replace("`", "``") + "`")


def _in_zone(schema: pa.Schema, zone: str | None) -> pa.Schema:
    return pa.schema(
        field.with_type(pa.timestamp("us", zone)) if getattr(field.type, "tz", None) else field
        for field in schema
    )


def _with_future(rows: DataFrame, future: DataFrame, task: Task) -> DataFrame:
    types = {name: rows.schema[name].dataType for name in [*task.roles.ids, task.roles.time]}
    columns = [
        _column(found).cast(types.get(name, future.schema[found].dataType)).alias(name)
        for found, name in task.future_columns(future.columns).items()
    ]
    ahead = future.select(*columns).withColumn(IS_FUTURE, sql.lit(True))
    return rows.withColumn(IS_FUTURE, sql.lit(False)).unionByName(ahead, allowMissingColumns=True)


def _partitions(session: SparkSession) -> int:
    """Return the number that the session was given, or else a few for each core."""
    if session.conf.get(_PARTITIONS, None) is None:
        with suppress(AttributeError):  # Spark Connect does not tell its cores.
            return _PARTITIONS_PER_CORE * session.sparkContext.defaultParallelism
    return int(str(session.conf.get(_PARTITIONS)))


def _apply(
    task: Task, zone: str | None, schema: pa.Schema, batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    # Spark cuts a partition into batches without regard to series.
    if parts := list(batches):
        rows = pa.Table.from_batches(parts)
        result = task(rows.cast(_in_zone(rows.schema, zone)))
        yield from result.cast(schema).to_batches(_ROWS_PER_BATCH)
