"""Per-series jobs on a Spark frame."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession, types
from pyspark.sql import functions as sql

from steadycast.adapters.partition import ERROR, IS_FUTURE, Task
from steadycast.distributed import Columns, engine_of
from steadycast.errors import InputError

_PARTITIONS = "spark.sql.shuffle.partitions"
_PARTITIONS_PER_CORE = 2
_ROWS_PER_BATCH = 100_000
_SPARK_TYPES = {
    pa.float64(): types.DoubleType(),
    pa.int64(): types.LongType(),
    pa.bool_(): types.BooleanType(),
    pa.string(): types.StringType(),
    pa.timestamp("us"): types.TimestampNTZType(),
}


def run(job: Any, columns: Columns | None, data: Any, arguments: Mapping[str, Any]) -> DataFrame:
    """Return the job's main table, with the failed series as its `failures`. Both are lazy."""
    session = _checked(data, "data").sparkSession
    # Days and months are counted on the session's clock, which Arrow's batches do not carry.
    zone = session.conf.get("spark.sql.session.timeZone")
    task = Task.plan(job, columns, _in_zone(data.limit(0).toArrow().schema, zone), arguments)
    ids, rows = task.roles.ids, data.select(*map(_column, task.roles.columns))
    if engine_of(future := arguments.get("future")):
        rows = _with_future(rows, _checked(future, "future"), task)
    # Left without a number, Spark would merge small partitions, however long they take.
    rows = rows.repartition(_partitions(session) if ids else 1, *map(_column, ids))
    numbered = rows.toDF(*map(str, range(len(rows.columns))))  # mapInArrow trips over dots.
    both = numbered.mapInArrow(partial(_apply, task, zone, rows.columns), _schema(task, data))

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


def _schema(task: Task, data: DataFrame) -> types.StructType:
    """Return the task's schema in Spark's types, which are the data's own for ids and times."""
    own = {name: data.schema[name].dataType for name in [*task.roles.ids, task.roles.time]}
    if isinstance(own[task.roles.time], types.StringType):
        del own[task.roles.time]
    kinds = {field.name: own.get(field.name) or _SPARK_TYPES[field.type] for field in task.schema}
    return types.StructType([types.StructField(*pair) for pair in kinds.items()])


def _with_future(rows: DataFrame, future: DataFrame, task: Task) -> DataFrame:
    kinds = {name: rows.schema[name].dataType for name in [*task.roles.ids, task.roles.time]}
    columns = [
        _column(found).cast(kinds.get(name, future.schema[found].dataType)).alias(name)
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
    task: Task, zone: str | None, names: list[str], batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    # Spark cuts a partition into batches without regard to series.
    if parts := list(batches):
        rows = pa.Table.from_batches(parts).rename_columns(names)
        result = task(rows.cast(_in_zone(rows.schema, zone)))
        yield from result.cast(_in_zone(result.schema, "UTC")).to_batches(_ROWS_PER_BATCH)
