import os
import signal
import time
from decimal import Decimal

import pandas as pd
import pyarrow as pa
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

dask = pytest.importorskip("dask")
dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")

pytestmark = pytest.mark.filterwarnings("ignore::steadycast.SeriesWarning")

PAST, FUTURE = stores()


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",  # Even without a dashboard, its HTTP server listens.
            scheduler_kwargs={"dashboard": False},
            local_directory=tmp_path_factory.mktemp("dask"),
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def on_cluster(client):
    with client.as_current(), dask.config.set(scheduler=client):
        yield


@pytest.fixture
def in_process():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.mark.parametrize("job", JOBS)
def test_each_job_gives_the_local_table_from_scattered_rows(on_cluster, job):
    lazy = getattr(sc, job)(dd.from_pandas(PAST, npartitions=5), **JOBS[job], **NAMES)

    assert isinstance(lazy, dd.DataFrame)
    table, failures = dask.compute(lazy, lazy.failures)
    assert_same(table, local(job, PAST, **JOBS[job], **NAMES))
    assert table.dtypes.to_dict() == lazy.dtypes.to_dict()
    assert failures["store"].tolist() == ["s2"]
    assert list(failures.columns) == ["store", "error"]


@pytest.mark.parametrize("kind", ["local", "file", "dask"])
def test_future_regressors_reach_their_series(on_cluster, kind, tmp_path):
    FUTURE.to_csv(tmp_path / "plan.csv", index=False)
    futures = {"local": FUTURE, "file": tmp_path / "plan.csv", "dask": dd.from_pandas(FUTURE, 3)}
    asked = {"horizon": HORIZON, "regressors": "price"}

    lazy = sc.forecast(dd.from_pandas(PAST, 4), future=futures[kind], **asked)

    assert_same(lazy.compute(), local("forecast", PAST, future=FUTURE, **asked))


def test_a_killed_worker_changes_nothing(on_cluster, client):
    past, _ = stores(1500)
    lazy = sc.forecast(dd.from_pandas(past, 24), HORIZON, **NAMES)
    workers = client.run(os.getpid)

    def busy(dask_scheduler):
        """Find a worker that holds a finished forecast and has been given more."""
        for address, worker in dask_scheduler.workers.items():
            if worker.has_what and any("pick" in str(task.key) for task in worker.has_what):
                return address if worker.processing else None

    running = client.compute(lazy)
    while not (victim := client.run_on_scheduler(busy)):
        assert not running.done()
        time.sleep(0.005)
    os.kill(workers[victim], signal.SIGTERM if os.name == "nt" else signal.SIGKILL)
    assert not running.done()

    assert_same(running.result(timeout=300), local("forecast", past, horizon=HORIZON, **NAMES))
    assert workers[victim] not in client.run(os.getpid, on_error="ignore").values()


def test_nothing_is_read_until_it_is_asked_for(in_process):
    def unreadable(_):
        raise OSError("read")

    lazy = sc.backtest(dd.from_map(unreadable, [1, 2], meta=PAST.head(0)), **NAMES)

    with pytest.raises(OSError, match="read"):
        lazy.compute()


def test_partitions_that_are_empty_or_all_fail_stop_nothing(in_process):
    past, _ = stores(4, short=("s1", "s2"))
    past.loc[past["store"] == "s3", "sales"] = None

    lazy = sc.forecast(dd.from_pandas(past, 40), 2, freq="M", **NAMES)

    assert_same(lazy.compute(), local("forecast", past, horizon=2, **NAMES))
    assert_same(lazy.failures.compute(), sc.fit(past, **NAMES).failures)


@pytest.mark.parametrize(
    "change",
    [
        lambda f: f.astype({"store": "category"}),
        lambda f: f.assign(store=f["store"].str[1:].astype("int32")),
        lambda f: f.assign(month=f["month"].dt.tz_localize("Europe/Madrid")),
        lambda f: f.assign(month=f["month"].dt.as_unit("ns")),
        lambda f: f.assign(month=f["month"].dt.strftime("%Y-%m")),
        lambda f: f.assign(month=f["month"].dt.date),
        lambda f: f.assign(month=(f["month"].dt.year * 12 + f["month"].dt.month).astype("int32")),
        lambda f: f.set_index("store"),
    ],
)
def test_ids_and_times_of_any_type_also_in_a_distributed_future(in_process, change):
    past, future = map(change, stores(short=()))
    asked = {"horizon": 2, "model": sc.ARIMA((1, 0, 0)), "regressors": "price", **NAMES}

    found = sc.forecast(dd.from_pandas(past, 3), future=dd.from_pandas(future, 2), **asked)

    expected = local("forecast", past, future=future, **asked)
    if expected["month"].dtype == object:  # Dask turns Python's dates into text.
        expected["month"] = pd.to_datetime(expected["month"])
    assert_same(found.compute(), expected)


def test_several_ids_and_none(in_process):
    past = PAST.assign(region=PAST["store"].str[1:].astype(int) % 2)
    several = {**NAMES, "id": ["region", "store"], "horizon": 2}
    one = PAST.loc[PAST["store"] == "s0", ["month", "sales"]]

    found = sc.forecast(dd.from_pandas(past, 3), **several).compute()
    assert_same(found, local("forecast", past, **several))
    found = sc.forecast(dd.from_pandas(one, 3), 2).compute()
    assert_same(found, local("forecast", one, horizon=2), ids=["month"])


def test_aggregate_sums_over_an_unnamed_id_as_it_does_locally(in_process):
    past, options = PAST[["store", "month", "sales"]], {"horizon": 2, "aggregate": "sum"}

    found = sc.forecast(dd.from_pandas(past, 3), **options).compute()
    assert_same(found, local("forecast", past, **options), ids=["month"])
    assert len(found) == 2


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({}, "do not show the target"),
        ({"target": "sails"}, "no target column 'sails'"),
        ({"target": "*"}, "one target column"),
        ({"target": "sales", "level": 100}, "level is 100"),
        ({"target": "sales", "model": "arema"}, "no model 'arema'"),
    ],
)
def test_slips_are_told_at_the_call(arguments, words):
    with pytest.raises(sc.InputError, match=words):
        sc.forecast(dd.from_pandas(PAST, 2), 2, **arguments)


def test_dates_written_as_numbers_are_not_returned_as_other_numbers(in_process):
    past = PAST.assign(month=PAST["month"].dt.strftime("%Y%m").astype(int))

    with pytest.raises(sc.InputError, match="'month' reads as Date"):
        sc.forecast(dd.from_pandas(past, 2), 2, **NAMES).compute()


@pytest.mark.parametrize(
    "asked",
    [
        {"quantiles": [0.5, 0.95], "point": "median", "level": None},
        {"total_by": "cumulative"},
        {"total_by": "Q"},
        {"regressors": "price", "future": "forecast"},
        {"regressors": "price", "future": {"plan": FUTURE, "unknown": "forecast"}},
        {"model": lambda y, horizon: [y[-3:].mean()] * horizon},
        {"as_of": "2024-02", "missing": "zero"},
    ],
    ids=" ".join,
)
def test_each_kind_of_forecast_is_the_local_one(in_process, asked):
    found = sc.forecast(dd.from_pandas(PAST, 3), HORIZON, **asked, **NAMES).compute()

    assert_same(found, local("forecast", PAST, horizon=HORIZON, **asked, **NAMES))


@pytest.mark.parametrize("by_column", [False, True])
def test_distributed_scenarios(in_process, by_column):
    plans = {"high": FUTURE.assign(price=FUTURE["price"] + 1), "low": FUTURE}
    asked = {"horizon": HORIZON, "regressors": "price", **NAMES}
    if by_column:
        stacked = pd.concat([plan.assign(scenario=name) for name, plan in plans.items()])
        future = dd.from_pandas(stacked.reset_index(drop=True), 3)
    else:
        future = {name: dd.from_pandas(plan, 2) for name, plan in plans.items()}

    found = sc.forecast(dd.from_pandas(PAST, 3), future=future, **asked).compute()

    assert_same(found, local("forecast", PAST, future=plans, **asked), ids=["store", "scenario"])


@pytest.mark.parametrize("as_of", [None, "2024-05-15"])
def test_an_export_ends_on_one_day_in_every_partition(in_process, as_of):
    export = sales_export()
    late = export[export["day"] > "2024-06-01"]
    export = pd.concat([export, late.assign(store="late" + late["store"])], ignore_index=True)
    asked = {"horizon": 2, "id": "store", "freq": "W", "aggregate": "sum", "as_of": as_of}

    found = sc.forecast(dd.from_pandas(export, 12), **asked).compute()

    assert_same(found, local("forecast", export, **asked))
    assert found["day"].nunique() == 2


def test_dates_and_numbers_in_text_are_judged_over_all_partitions(in_process):
    asked = {"horizon": 1, "model": sc.Drift(), "id": "store", "time": "day", "target": "units"}

    found = sc.forecast(dd.from_pandas(as_text(), 8), **asked).compute()

    first = found[found["store"] == "s0"].iloc[0]
    assert first["day"] == pd.Timestamp("2024-03-13") and first["forecast"] == pytest.approx(13571)
    expected = local("forecast", as_text(), **asked)
    assert_same(found, expected.assign(day=pd.to_datetime(expected["day"])))


@pytest.mark.parametrize("usual", ["none", None])
def test_every_partition_knows_every_label(in_process, usual):
    past, future = (
        frame.assign(deal=frame["store"].where(frame["month"].dt.month % 3 == 0, usual))
        for frame in (PAST, FUTURE)
    )
    past["sales"] += 20 * (past["deal"] == past["store"])
    future["deal"] = future["deal"].replace("s0", "s5")
    asked = {"horizon": HORIZON, "model": sc.ARIMA((1, 0, 0)), "regressors": "deal", **NAMES}

    found = sc.forecast(dd.from_pandas(past, 8), future=future, **asked).compute()

    assert_same(found, local("forecast", past, future=future, **asked))


@pytest.mark.parametrize("number", [str, int])
def test_a_hierarchy_is_the_local_one_and_is_fitted_by_the_workers(on_cluster, client, number):
    past = PAST.assign(region=(PAST["store"].str[1:].astype(int) % 2).map(number))
    asked = {**NAMES, "id": ["region", "store"], "horizon": 2, "hierarchy": [["region"]]}
    frame = dd.from_pandas(past, 3)

    found = sc.forecast(frame, **asked)
    pids = sc.forecast(frame, model=lambda y, h: [os.getpid()] * h, level=None, **asked)

    assert_same(found.compute(), local("forecast", past, **asked), ids=["region", "store"])
    assert found.failures.compute()["store"].tolist() == ["s2"]
    ours = local("forecast", past, model=lambda y, h: [os.getpid()] * h, level=None, **asked)
    assert pids["forecast"].sum().compute() != pytest.approx(ours["forecast"].sum(), rel=1e-9)


@pytest.mark.parametrize("apart", [False, True])
def test_past_forecasts_are_scored_beside_their_series(in_process, apart):
    table = past_forecasts(PAST)
    table, actuals = (table.drop(columns="sales"), PAST) if apart else (table, None)
    asked = {"models": sc.Drift(), **NAMES}

    spread = [None if each is None else dd.from_pandas(each, 3) for each in (table, actuals)]
    found = sc.evaluate(*spread, **asked).compute()

    assert_same(found, local("evaluate", table, actuals=actuals, **asked))


def test_a_column_as_the_baseline(in_process):
    past = PAST.assign(plan=PAST["sales"] + 1)
    asked = {"models": sc.Drift(), "baseline": "plan", "step": 5, **NAMES}

    found = sc.backtest(dd.from_pandas(past, 3), **asked).compute()

    assert_same(found, local("backtest", past, **asked))


def test_decimal_ids_and_times_keep_their_type(in_process):
    kind = pd.ArrowDtype(pa.decimal128(10, 0))
    cells = [(Decimal(i), Decimal(t), float(i * t)) for i in (1, 2) for t in range(5)]
    frame = pd.DataFrame(cells, columns=["unique_id", "ds", "y"])
    frame = frame.astype({"unique_id": kind, "ds": kind})

    found = sc.forecast(dd.from_pandas(frame, 2), 1, sc.Drift(), level=None).compute()

    assert sorted(found.to_numpy().tolist()) == [[1, 5, 5.0], [2, 5, 10.0]]
    assert found.dtypes.tolist()[:2] == [kind, kind]


def test_columns_named_by_numbers(in_process):
    past = PAST.set_axis(range(4), axis="columns")
    asked = {"horizon": 2, "model": sc.Drift(), "id": 0, "time": 1, "target": 2}

    found = sc.forecast(dd.from_pandas(past, 3), **asked).compute()

    assert_same(found, local("forecast", past, **asked), ids=["0"])


def test_columns_of_odd_types_matter_only_if_they_are_used(in_process):
    one = pd.DataFrame({"ds": range(5), "y": range(5)})
    odd = one.assign(
        z=1j,
        span=pd.interval_range(0, 5),
        wait=pd.Timedelta(1),
        tags=pd.array([[1]] * 5, pd.ArrowDtype(pa.list_(pa.int64()))),
    )
    frame = dd.from_pandas(odd, 2)

    assert sc.forecast(frame, 1, sc.Drift()).compute()["forecast"].tolist() == [5]
    with pytest.raises(sc.InputError, match="'tags' holds no numbers, text or dates"):
        sc.forecast(frame, 1, id="tags")
