import os
import shutil
import sys

import pandas as pd
import pytest
from cluster_worlds import (
    HORIZON,
    JOBS,
    NAMES,
    as_text,
    assert_same,
    local,
    past_forecasts,
    sales_export,
    stores,
)

import steadycast as sc

spark_sql = pytest.importorskip("pyspark.sql")

pytestmark = pytest.mark.skipif(
    not (shutil.which("java") or os.environ.get("JAVA_HOME")), reason="Spark needs Java"
)

PAST, FUTURE = stores()


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        # West of Greenwich, and with batches far smaller than a series.
        "spark.sql.session.timeZone": "America/New_York",
        "spark.sql.execution.arrow.maxRecordsPerBatch": "7",
        "spark.sql.execution.arrow.pyspark.enabled": "true",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        with (
            spark_sql.SparkSession.builder.master("local[2]")
            .config(map=settings)
            .getOrCreate() as session
        ):
            yield session


def scattered(spark, frame):
    return spark.createDataFrame(frame).repartition(5)


@pytest.mark.parametrize("job", JOBS)
def test_each_job_gives_the_local_table_from_scattered_rows(spark, job):
    lazy = getattr(sc, job)(scattered(spark, PAST), **JOBS[job], **NAMES)

    assert isinstance(lazy, spark_sql.DataFrame)
    assert_same(lazy.toPandas(), local(job, PAST, **JOBS[job], **NAMES))


@pytest.mark.parametrize("distributed", [False, True])
def test_future_regressors_reach_their_series(spark, distributed):
    future = scattered(spark, FUTURE) if distributed else FUTURE
    asked = {"horizon": HORIZON, "regressors": "price"}

    lazy = sc.forecast(scattered(spark, PAST), future=future, **asked)

    assert_same(lazy.toPandas(), local("forecast", PAST, future=FUTURE, **asked))


def test_partitions_that_are_empty_or_all_fail_stop_nothing(spark):
    past, _ = stores(3, short=("s1", "s2"))
    spark.conf.set("spark.sql.shuffle.partitions", "7")
    try:
        lazy = sc.forecast(scattered(spark, past), 2, freq="M", **NAMES)
    finally:
        spark.conf.unset("spark.sql.shuffle.partitions")

    assert lazy.rdd.getNumPartitions() == 7
    assert_same(lazy.toPandas(), local("forecast", past, horizon=2, **NAMES))
    with pytest.warns(sc.SeriesWarning):
        assert_same(lazy.failures.toPandas(), sc.fit(past, **NAMES).failures)


@pytest.mark.parametrize("time", ["date", "timestamp_ntz"])
def test_column_types_and_odd_names_are_kept(spark, time):
    data = scattered(spark, PAST).selectExpr(
        "cast(substr(store, 2) as smallint) as `store.id`",
        f"cast(month as {time}) as month",
        "cast(sales as decimal(10, 2)) as y",
    )

    lazy = sc.forecast(data, 2, sc.Drift(), id="store.id")

    assert lazy.dtypes[:2] == data.dtypes[:2]
    expected = local("forecast", data.toPandas(), horizon=2, model=sc.Drift(), id="store.id")
    assert_same(lazy.toPandas(), expected, ids=["store.id"])


def test_nothing_is_read_until_it_is_asked_for(spark):
    data = spark.range(5).selectExpr("id as ds", "cast(raise_error('read') as double) as y")

    lazy = sc.forecast(data, 2)

    with pytest.raises(Exception, match="USER_RAISED_EXCEPTION"):
        lazy.collect()


@pytest.mark.parametrize("zone", ["GMT+8", "PST", "Z", "-03:30"])
def test_months_are_counted_in_a_zone_as_java_names_it(spark, zone):
    usual = spark.conf.get("spark.sql.session.timeZone")
    spark.conf.set("spark.sql.session.timeZone", zone)
    try:
        data = spark.range(1, 10).selectExpr("make_timestamp(2024, id, 1, 0, 0, 0) ds", "id y")
        found = sc.forecast(data, 3, sc.Drift()).selectExpr("cast(ds as string)").collect()
    finally:
        spark.conf.set("spark.sql.session.timeZone", usual)

    assert [row[0] for row in found] == [f"2024-{month}-01 00:00:00" for month in (10, 11, 12)]


def test_decimal_ids_and_times_beside_unused_columns_of_odd_types(spark):
    data = spark.range(10).selectExpr(
        "cast(id % 2 as decimal(10, 0)) unique_id",
        "cast(id div 2 as decimal(10, 0)) ds",
        "cast(id as double) y",
        "interval 1 month span",
        "map(1, array(id)) tags",
        "null nothing",
    )

    lazy = sc.forecast(data, 1, sc.Drift(), level=None)

    assert sorted(map(tuple, lazy.collect())) == [(0, 5, 10.0), (1, 5, 11.0)]
    assert lazy.dtypes[:2] == data.dtypes[:2]


def test_text_and_the_end_of_an_export_are_judged_over_all_partitions(spark):
    export = sales_export()
    written = export.assign(day=export["day"].dt.strftime("%d/%m/%Y"))
    names = {"horizon": 2, "id": "store", "time": "day", "target": "units"}

    for frame, asked in ((as_text(), names), (written, names | {"freq": "W", "aggregate": "sum"})):
        found = sc.forecast(scattered(spark, frame), **asked).toPandas()

        expected = local("forecast", frame, **asked)
        assert_same(found, expected.assign(day=pd.to_datetime(expected["day"])))


def test_a_hierarchy_with_scenarios_is_the_local_one(spark):
    past, future = (f.assign(region=f["store"].str[1:].astype(int) % 2) for f in (PAST, FUTURE))
    asked = {**NAMES, "id": ["region", "store"], "hierarchy": [["region"]], "regressors": "price"}

    lazy = sc.forecast(scattered(spark, past), 2, future={"a": scattered(spark, future)}, **asked)

    expected = local("forecast", past, horizon=2, future={"a": future}, **asked)
    assert_same(lazy.toPandas(), expected, ids=["region", "store"])


def test_past_forecasts_are_scored_beside_their_series(spark):
    table = past_forecasts(PAST).drop(columns="sales")

    lazy = sc.evaluate(scattered(spark, table), scattered(spark, PAST), **NAMES)

    assert_same(lazy.toPandas(), local("evaluate", table, actuals=PAST, **NAMES))
