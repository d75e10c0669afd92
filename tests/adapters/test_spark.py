import os
import shutil
import sys

import pytest
from cluster_worlds import HORIZON, JOBS, NAMES, assert_same, local, stores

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
