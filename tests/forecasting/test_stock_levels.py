"""The 95% quantile of a total sets stock, so it must hold about that often."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import steadycast as sc

pytestmark = pytest.mark.filterwarnings("ignore::steadycast.LeftOutWarning")
SERIES = 120
DEMAND = {
    "steady": lambda rng, shape: rng.poisson(20, shape),
    "slow": lambda rng, shape: rng.poisson(0.5, shape),
}


@pytest.mark.parametrize("kind", DEMAND)
@pytest.mark.parametrize(("days", "rows", "spans"), [(7, 104, [13]), (1, 365, [28, 90])])
def test_the_quantile_of_a_total_holds(kind, days, rows, spans):
    check_totals(DEMAND[kind], days, rows, spans)


def check_totals(demand, days, rows, spans):
    rng = np.random.default_rng(1)
    y = demand(rng, (SERIES, rows))
    futures = demand(rng, (4000, spans[-1])).cumsum(axis=1)
    times = pl.Series([date(2021, 1, 4) + timedelta(days * n) for n in range(rows)])
    series, row = np.indices(y.shape).reshape(2, -1)
    data = pl.DataFrame({"unique_id": series, "ds": times.gather(row), "y": y.ravel()})

    table = sc.forecast(data, spans[-1], quantiles=0.95, total_by="cumulative")

    mean, top = (table[name].to_numpy().reshape(SERIES, -1) for name in ("forecast", "q_0.95"))
    for last in np.subtract(spans, 1):
        assert 0.91 <= np.mean(futures[:, last] <= top[:, [last]]) <= 0.98
        assert mean[:, last].mean() == pytest.approx(futures[:, last].mean(), rel=0.08)


def test_the_quantile_of_a_total_allows_for_bulk_orders():
    def demand(rng, shape):
        return rng.poisson(3 + 50 * (rng.random(shape) < 0.03))

    check_totals(demand, 1, 365, [28, 90])
