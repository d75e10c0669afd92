from datetime import date, datetime, timedelta
from xml.etree import ElementTree

import matplotlib
import numpy as np
import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from steadycast.charts.figure import new_chart, render
from steadycast.charts.forecast import forecast_chart
from steadycast.charts.marks import band, dots, line
from steadycast.charts.ticks import ShortNumbers

pytestmark = pytest.mark.filterwarnings("error")


def texts(chart):
    nodes = ElementTree.fromstring(render(chart, "svg")).iter("{http://www.w3.org/2000/svg}text")
    return [node.text for node in nodes]


def forecast_of(times, horizon=3, scale=1.0, title="Sales"):
    values = pl.Series(scale * (5 + np.sin(np.arange(len(times)))))
    table = pl.DataFrame({"t": times.tail(horizon), "forecast": values.tail(horizon)})
    table = table.with_columns(lo_90=pl.col("forecast") - scale, hi_90=pl.col("forecast") + scale)
    return forecast_chart(times.head(-horizon).alias("t"), values.head(-horizon), table, title)


@pytest.mark.parametrize(
    "name", ["$x^$", "<script>alert(1)</script>", "_hidden", "東京", r"a\b & c"]
)
def test_users_text_stays_text(name):
    with new_chart() as chart:
        (axes,) = chart.axes
        axes.set_title(name)
        axes.barh([name], [1.0], label=name)

    assert texts(chart).count(name) == 3
    assert render(chart, "png").startswith(b"\x89PNG")
    assert render(chart, "pdf").startswith(b"%PDF")


def test_control_codes_cannot_break_the_svg():
    assert "a [2J b" in texts(forecast_of(pl.Series(range(20)), title="a\x1b[2J\nb"))


def test_charts_neither_change_nor_heed_the_global_settings():
    plain = render(forecast_of(pl.Series(range(20))), "svg")
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30, "svg.fonttype": "path"}):
        before = dict(matplotlib.rcParams.copy())
        styled = render(forecast_of(pl.Series(range(20))), "svg")
        assert dict(matplotlib.rcParams.copy()) == before

    assert styled == plain


def test_a_long_series_gives_a_small_file_that_keeps_its_extremes():
    x, y = np.arange(200_000), np.random.default_rng(0).normal(size=200_000)
    y[[777, 150_001]], y[50_000:60_000] = [40, -30], np.nan
    with new_chart() as chart:
        (axes,) = chart.axes
        line(axes, x, y)
        band(axes, x, y - 1, y + 1)
        dots(axes, x, y)

    assert len(render(chart, "svg")) < 150_000
    for drawn in axes.lines:
        assert (np.nanmin(drawn.get_ydata()), np.nanmax(drawn.get_ydata())) == (-30, 40)
    assert np.isnan(axes.lines[0].get_ydata()).any()


def test_a_forecast_of_one_step_is_visible():
    (axes,) = forecast_of(pl.Series(range(20)), horizon=1).axes

    assert axes.lines[1].get_marker() == "o"
    assert np.ptp(axes.collections[0].get_segments()[0][:, 1]) == pytest.approx(2)


@settings(max_examples=12, phases=[Phase.generate])
@given(
    step=st.sampled_from([1, 60, 3600, 86400, 7 * 86400, 30 * 86400, 365 * 86400]),
    n=st.integers(5, 70),
    power=st.integers(-9, 15),
)
def test_every_label_lies_inside_the_chart(step, n, power):
    times = [datetime(1950, 3, 1) + timedelta(seconds=step * i) for i in range(n)]
    chart = forecast_of(
        pl.Series(times).dt.replace_time_zone("UTC"), scale=10.0**power, title="W " * 80
    )

    chart.draw_without_rendering()

    used, page = chart.get_tightbbox(), chart.bbox_inches
    assert used.x0 >= 0 and used.y0 >= 0 and used.x1 <= page.x1 and used.y1 <= page.y1


def test_ticks_are_short_and_years_stay_whole():
    write = ShortNumbers().format_ticks

    assert write([0, 5e5, 1.5e6]) == ["0", "0.5M", "1.5M"]
    assert write([1e-17, 0.1 + 0.2]) == ["0", "0.3"]
    assert "1880" in texts(forecast_of(pl.Series(range(1871, 1921))))


def test_a_chart_shows_itself_in_a_notebook():
    days = pl.date_range(date(2020, 1, 1), date(2020, 3, 1), eager=True)

    assert forecast_of(days)._repr_png_()[0].startswith(b"\x89PNG")
