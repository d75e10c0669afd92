"""Per-series jobs on a Spark frame."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial, reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyspark import cloudpickle
from pyspark.sql import Column, DataFrame, SparkSession, types
from pyspark.sql import functions as sql

from steadycast.adapters.partition import ERROR, PART, Task
from steadycast.adapters.spreading import fit_parcel, replay_on
from steadycast.adapters.zones import standard_zone
from steadycast.distributed import Columns
from steadycast.errors import InputError

Batches = Iterator[pa.RecordBatch]

_PARTITIONS = "spark.sql.shuffle.partitions"
_PARTITIONS_PER_CORE = 2
_ROWS_PER_BATCH = 100_000
_ROW_NUMBERS = 2**33  # `monotonically_increasing_id` gives each partition a stretch of so many.
_NOTE = "note binary"  # what a pass has seen or settled
_PLAIN = (
    types.NumericType,
    types.StringType,
    types.BooleanType,
    types.DateType,
    types.TimestampType,
    types.TimestampNTZType,
)
_SPARK_TYPES = {
    pa.float64(): types.DoubleType(),
    pa.int64(): types.LongType(),
    pa.bool_(): types.BooleanType(),
    pa.string(): types.StringType(),
    pa.timestamp("us"): types.TimestampNTZType(),
}


def run(job: Callable[..., Any], arguments: Mapping[str, Any], columns: Columns) -> DataFrame:
    """Return the job's main table, with the failed series as its `failures`."""
    task, (data, *companions) = Task.plan(job, arguments, columns, _schema_of)
    rows = data.select(*map(_column, task.roles.columns))
    if companions:
        rows = _stacked(rows, companions, task)
    both = (_joined if task.joins_series else _apart)(task, rows, _result_schema(task, data))

    failed = _column(ERROR).isNotNull()
    table = both.where(~failed).drop(ERROR)
    table.failures = both.where(failed).select(*map(_column, [*task.roles.ids, ERROR]))  # type: ignore[attr-defined, unused-ignore]
    return table


def _apart(task: Task, rows: DataFrame, schema: types.StructType) -> DataFrame:
    """Run the task on each partition of whole series, lazily."""
    ids, read = task.roles.ids, partial(_read, _zone(rows), rows.columns)
    # Left without a number, Spark would merge small partitions, however long they take.
    rows = rows.repartition(_partitions(rows.sparkSession) if ids else 1, *map(_column, ids))
    numbered = rows.toDF(*map(str, range(len(rows.columns))))  # mapInArrow trips over dots.
    informed = numbered.withColumn("settled", sql.lit(None).cast("binary"))
    for step in task.passes:
        looks = informed.mapInArrow(partial(_look, task, step, read), _NOTE)
        settled = looks.repartition(1).mapInArrow(partial(_settle, task, step), _NOTE).scalar()
        is_first = sql.monotonically_increasing_id() % _ROW_NUMBERS == 0
        informed = numbered.withColumn("settled", sql.when(is_first, settled))
    return informed.mapInArrow(partial(_apply, task, read), schema)


def _joined(task: Task, rows: DataFrame, schema: types.StructType) -> DataFrame:
    """Run the task here and now on all the rows, with its fits on the cluster."""
    session = rows.sparkSession

    def run_all(parcels: list[bytes]) -> list[bytes]:
        frame = session.createDataFrame(list(enumerate(parcels)), "place int, parcel binary")
        done = frame.repartitionByRange(len(parcels), "place").mapInArrow(_fit, frame.schema)
        return [row["parcel"] for row in sorted(done.collect())]

    fit_all = replay_on(run_all, _partitions(session), cloudpickle.dumps)
    table = task(_in_zone(rows.toArrow(), _zone(rows)), fit_all=fit_all)
    return session.createDataFrame(_in_zone(table, "UTC"), schema)


def _schema_of(frame: Any, argument: str) -> pa.Schema:
    """Return the columns' types in Arrow, with null for those that no job could read."""
    if not isinstance(frame, DataFrame):
        raise InputError(
            f"{argument} is not a Spark SQL DataFrame; convert pandas-on-Spark with to_spark()."
        )
    plain = [_column(field.name) for field in frame.schema if isinstance(field.dataType, _PLAIN)]
    schema = _in_zone(frame.select(*plain).limit(0).toArrow(), _zone(frame)).schema
    kinds = dict(zip(schema.names, schema.types, strict=True))
    return pa.schema((name, kinds.get(name, pa.null())) for name in frame.columns)


def _column(name: str) -> Column:
    """Refer to a column whose name may hold a dot."""
    return sql.col("`" + name.replace("`", "``") + "`")


def _zone(frame: DataFrame) -> str:
    """Days and months are counted on the session's clock, which Arrow's batches do not carry."""
    return standard_zone(str(frame.sparkSession.conf.get("spark.sql.session.timeZone")))


def _in_zone(table: pa.Table, zone: str) -> pa.Table:
    fields = (
        field.with_type(pa.timestamp("us", zone)) if getattr(field.type, "tz", None) else field
        for field in table.schema
    )
    return table.cast(pa.schema(fields))


def _result_schema(task: Task, data: DataFrame) -> types.StructType:
    """Return the task's schema in Spark's types, which are the data's own for ids and times."""
    own = {name: data.schema[name].dataType for name in [*task.roles.ids, task.roles.time]}
    if isinstance(own[task.roles.time], types.StringType):
        del own[task.roles.time]
    kinds = {field.name: own.get(field.name) or _SPARK_TYPES[field.type] for field in task.schema}
    return types.StructType([types.StructField(*pair) for pair in kinds.items()])


def _stacked(rows: DataFrame, frames: list[DataFrame], task: Task) -> DataFrame:
    ids, parts = {name: rows.schema[name].dataType for name in task.roles.ids}, [rows]
    for frame, companion in zip(frames, task.companions, strict=True):
        columns = [
            _column(own).cast(ids.get(name, frame.schema[own].dataType)).alias(name)
            for own, name in companion.names.items()
        ]
        parts.append(frame.select(*columns))
    marked = [part.withColumn(PART, sql.lit(place)) for place, part in enumerate(parts)]
    return reduce(lambda top, part: top.unionByName(part, allowMissingColumns=True), marked)


def _partitions(session: SparkSession) -> int:
    """Return the number that the session was given, or else a few for each core."""
    if session.conf.get(_PARTITIONS, None) is None:
        with suppress(AttributeError):  # Spark Connect does not tell its cores.
            return _PARTITIONS_PER_CORE * session.sparkContext.defaultParallelism
    return int(str(session.conf.get(_PARTITIONS)))


def _read(zone: str, names: list[str], batches: Batches) -> Iterator[tuple[pa.Table, bytes | None]]:
    """Yield a partition's rows and what has been settled, unless it is empty."""
    # Spark cuts a partition into batches without regard to series.
    if parts := list(batches):
        table = pa.Table.from_batches(parts)
        rows = _in_zone(table.drop_columns("settled").rename_columns(names), zone)
        yield rows, next(iter(pc.drop_null(table["settled"]).to_pylist()), None)


def _look(task: Task, step: str, read: Any, batches: Batches) -> Batches:
    for rows, settled in read(batches):
        yield pa.record_batch({"note": [task.look(step, rows, settled)]})


def _settle(task: Task, step: str, batches: Batches) -> Batches:
    if looks := [note for batch in batches for note in batch["note"].to_pylist()]:
        yield pa.record_batch({"note": [task.settle(step, looks)]})


def _apply(task: Task, read: Any, batches: Batches) -> Batches:
    for rows, settled in read(batches):
        yield from _in_zone(task(rows, settled), "UTC").to_batches(_ROWS_PER_BATCH)


def _fit(batches: Batches) -> Batches:
    for batch in batches:
        done = [fit_parcel(parcel) for parcel in batch["parcel"].to_pylist()]
        yield pa.record_batch([batch["place"], done], schema=batch.schema)
