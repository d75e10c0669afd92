import base64
import hashlib
import html
import json
import re
import shlex
import shutil
from datetime import date

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from steadiness_worlds import frame, walk

import steadycast as sc
from steadycast.cli.main import run

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

HOSTILE = ["<script>alert(1)</script>", "$x^$", """'"></noscript><b id="a">""", "w" * 90, "=1+1"]
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def command_in(page):
    return html.unescape(re.search(r'<code id="command">(.*?)</code>', page, re.S)[1])


@pytest.fixture(scope="module")
def pages(tmp_path_factory, examples):
    """The report of a panel with hostile ids, and of a series with hostile column names."""
    folder, rng = tmp_path_factory.mktemp("pages"), np.random.default_rng(0)
    panel = frame([100 + walk(rng, 60) + 20 * (np.arange(60) == 30) for _ in HOSTILE])
    panel = panel.with_columns(pl.col("unique_id").replace_strict(dict(enumerate(HOSTILE))))
    sc.audit(panel, 3).to_html(folder / "panel.html")
    one = pl.read_csv(examples / "fuel.csv").rename({"petrol": HOSTILE[0], "crude": HOSTILE[1]})
    sc.audit(one, 8, driver=HOSTILE[1]).to_html(folder / "one.html")
    return folder


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    with api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        yield browser
        browser.close()


def opened(browser, path, width=360, **options):
    """Open a page, and collect whatever it logs, throws, pops up or requests."""
    page = browser.new_page(viewport={"width": width, "height": 740}, **options)
    events = []
    for kind in ("console", "pageerror", "dialog"):
        page.on(kind, lambda event: events.append(event))
    page.goto(path.as_uri())
    page.on("request", lambda request: events.append(request.url))
    return page, events


def assert_legible(page, width):
    sizes, outside = page.evaluate(
        """() => {
        const texts = [...document.querySelectorAll("svg text")].filter((t) => t.textContent);
        const cut = (t) => {
            const [own, frame] = [t, t.ownerSVGElement].map((e) => e.getBoundingClientRect());
            return own.left < frame.left - 1 || own.right > frame.right + 1 || own.top < frame.top;
        };
        return [texts.map((t) => parseFloat(getComputedStyle(t).fontSize) * t.getScreenCTM().a),
                texts.filter(cut).map((t) => t.textContent)];
        }"""
    )
    assert min(sizes) >= 11 and outside == []
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def saved(page, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button, exact=True).click()
    return pl.read_csv(download.value.path(), try_parse_dates=True)


def test_a_series_page_is_legible_on_a_phone_with_names_as_text(browser, pages):
    page, events = opened(browser, pages / "one.html", has_touch=True)

    page.locator("svg").first.tap(position={"x": 325, "y": 60})

    assert page.locator("h1").inner_text() == HOSTILE[0]
    assert "Forecast" in page.locator(".tip:visible").inner_text()
    assert page.locator("svg").count() == page.locator("svg[role=img][aria-label]").count() > 3
    assert_legible(page, 360)
    assert events == []


def test_a_panels_names_stay_text_in_the_page_and_its_csv(browser, pages):
    page, events = opened(browser, pages / "panel.html")

    names = set(saved(page, "Save all as CSV")["unique_id"])
    assert names == {*HOSTILE[:-1], f"'{HOSTILE[-1]}"}
    for name in HOSTILE:
        page.get_by_role("link", name=name, exact=True).click()
        page.get_by_role("heading", name=name, exact=True).wait_for()
        assert_legible(page, 360)
        page.go_back()
    assert events == []


@pytest.fixture(scope="module")
def tourism(shared, tmp_path_factory):
    path = tmp_path_factory.mktemp("tourism") / "tourism.html"
    result = sc.audit(shared / "data/tidy/aus_tourism_quarterly.csv.gz", 8, sc.SeasonalNaive())
    result.to_html(path)
    return result, path


@pytest.mark.parametrize("width", [360, 1280])
def test_any_series_of_a_panel_can_be_found_and_read(browser, tourism, width):
    (result, path), name = tourism, "Tasmania/Wilderness West/Holiday"
    expected = result.forecast.filter(unique_id=name)
    page, events = opened(browser, path, width)

    page.get_by_role("button", name="Total").click()
    totals = result.forecast.group_by("unique_id").agg(pl.col("forecast").sum()).sort("forecast")
    assert page.locator("#rows a").first.inner_text() == totals["unique_id"][-1]
    page.get_by_role("searchbox").fill("wilderness holi")
    page.locator("#rows a").click()
    page.get_by_role("heading", name=name).wait_for()

    shown = page.locator("#detail table").first.locator("td:nth-child(2)").all_inner_texts()
    np.testing.assert_allclose(list(map(float, shown)), expected["forecast"], atol=0.05)
    assert page.locator("#detail .findings li").count() == 8
    page.locator("#detail svg").first.hover()
    assert "Actual" in page.locator(".tip:visible").inner_text()
    assert_frame_equal(saved(page, "Save as CSV"), expected, rel_tol=1e-8)
    assert_legible(page, width)
    assert path.stat().st_size < 3_000_000 and events == []


def test_without_scripts_every_finding_can_be_read(browser, pages):
    page, _ = opened(browser, pages / "panel.html", java_script_enabled=False)

    assert page.locator(".findings li:visible").count() == 8 * len(HOSTILE)
    assert set(HOSTILE) <= set(page.locator("h2").all_inner_texts())


@pytest.mark.parametrize("name", ["panel", "one"])
def test_the_page_refers_only_to_itself(pages, name):
    page = (pages / f"{name}.html").read_text(encoding="utf-8")
    (script,) = re.findall(r"<script>(.*?)</script>", page, re.S)
    tags = "".join(re.findall(r"<[^>]*>", page.replace(script, "")))
    ids = re.findall(r' id="([^"]*)"', tags)

    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    assert "default-src 'none'" in page and f"script-src 'sha256-{digest}';" in page
    assert "://" not in page and len(ids) == len(set(ids))
    assert set(re.findall(r'href="#([^"]+)', tags)) <= set(ids)


def test_the_first_figures_are_those_of_the_forecast():
    months = pl.date_range(date(2020, 1, 1), date(2022, 12, 1), "1mo", eager=True)
    data = pl.DataFrame({"ds": months, "y": 100.0 + np.arange(36)})

    page = sc.audit(data, 100, sc.Drift()).to_html()

    tiles = re.findall(r"<dt>(.*?)<dd><b>(.*?)</b>(.*?)</div>", page)
    assert tiles[:3] == [
        ("Total, next 100 months", "18,550", "185.5 per month on average"),
        ("Change on the year before", "+9.3%", "in the first 12 months, from 1,554"),
        ("Peak", "235", "April 2031"),
    ]
    assert "<td>Apr 2031</td>" in page


def test_contributions_add_up_to_the_total_over_the_horizon():
    x = np.arange(40.0) % 5
    data = frame([10 + 3 * x + 1e-4 * np.random.default_rng(0).normal(size=40)], [x[:, None]])

    result = sc.audit(data, 4, sc.ARIMA((0, 0, 0)), np.full(4, 4.0), regressors="x0")

    rows = re.findall(
        r'<tr><td>(Baseline.*?|x0|Forecast)</td><td class="n">(.*?)<', result.to_html()
    )
    assert "each regressor at its average" in rows[0][0]
    assert [round(float(total)) for _, total in rows[:3]] == [64, 24, 88]


def test_the_command_in_the_page_reproduces_it(examples, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = pl.read_csv(examples / "nile.csv").rename({"volume": "the $flow; *"})
    data.write_csv("it's here.csv")
    options = ["--horizon", "3", "--target", "the $flow; *", "--order", "0,1,1", "-o", "a b.html"]
    assert run(["audit", "it's here.csv", *options]) == 0
    page = (tmp_path / "a b.html").read_text(encoding="utf-8")
    (tmp_path / "a b.html").unlink()

    program, *arguments = shlex.split(command_in(page))

    assert program == "steadycast" and run(arguments) == 0
    assert (tmp_path / "a b.html").read_text(encoding="utf-8") == page


def test_a_library_call_is_reproduced_too(examples, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    report = tmp_path / "report.html"
    page = sc.audit(examples / "nile.csv", 3, time="year").to_html()
    assert run(shlex.split(command_in(page))[1:]) == 0
    assert report.read_text(encoding="utf-8") == page

    data, model = np.arange(8.0) ** 2, sc.ARIMA((0, 1, 0), terms=[sc.Trend()])
    page = sc.audit(data, 2, model).to_html()
    exec(command_in(page), {"data": data})
    assert report.read_text(encoding="utf-8") == page


def test_the_page_never_replaces_an_input(examples, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = shutil.copy(examples / "nile.csv", tmp_path)
    (tmp_path / "link.html").symlink_to(source)
    result = sc.audit("nile.csv", 1, sc.Naive())
    monkeypatch.chdir(examples)

    for path in (source, tmp_path / "link.html"):
        with pytest.raises(sc.InputError, match="is an input"):
            result.to_html(path)
        assert run(["audit", source, "--horizon", "1", "-o", str(path)]) == 2
    assert (tmp_path / "nile.csv").read_bytes() == (examples / "nile.csv").read_bytes()


@pytest.mark.parametrize(
    ("file", "options", "codes"),
    [
        ("sales.csv", ["--target", "price"], {"fail": 0}),
        ("fuel.csv", ["--driver", "crude"], {None: 0, "warn": 3, "fail": 0}),
        ("co2.csv", ["--order", "0,0,0"], {None: 0, "warn": 3, "fail": 3}),
    ],
)
def test_fail_on_sets_the_exit_code_and_still_writes(examples, capsys, file, options, codes):
    for level, code in codes.items():
        arguments = ["audit", str(examples / file), "--horizon", "2", "--format", "json", *options]

        assert run([*arguments, "--fail-on", level] if level else arguments) == code

        tables = json.loads(capsys.readouterr().out)
        assert len(tables["findings"]) == 8 and len(tables["forecast"]) == 2


def test_a_series_without_a_forecast_is_in_the_banner_list_search_csv_and_print(browser, tmp_path):
    names = ["Café Zürich", "שלום 12!", *(f"shop {n}" for n in range(30))]
    series = [np.full(3, np.nan), *(np.append(100 + np.arange(19.0) % 3, 900) for _ in names[1:])]
    data = frame(series).with_columns(pl.col("unique_id").replace_strict(dict(enumerate(names))))
    with pytest.warns(sc.SeriesWarning):
        sc.audit(data, 2, sc.Naive()).to_html(tmp_path / "page.html")
    page, events = opened(browser, tmp_path / "page.html")

    assert "1 got no forecast" in page.locator(".verdict.fail").inner_text()
    assert page.get_by_text(names[1]).first.evaluate("e => getComputedStyle(e).direction") == "rtl"
    with page.expect_download() as download:
        page.get_by_role("button", name="Save all as CSV").click()
    assert download.value.path().read_bytes().startswith(b"\xef\xbb\xbf")
    first = pl.read_csv(download.value.path()).row(0, named=True)
    assert (first["unique_id"], first["forecast"], first["status"]) == (names[0], None, "fail")
    page.emulate_media(media="print")
    assert page.locator("#attention li:visible").count() == len(names)
    page.emulate_media(media="screen")
    page.get_by_role("searchbox").fill("cafe zuri")
    page.locator("#rows a").click()
    assert "What to do" in page.locator("#detail .action").inner_text() and events == []
