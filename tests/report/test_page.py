import html
import json
import re
import shlex
import shutil

import numpy as np
import polars as pl
import pytest
from steadiness_worlds import frame, walk

import steadycast as sc
from steadycast.cli.main import run

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

HOSTILE = ["<script>alert(1)</script>", "$x^$", '" id="a" url(#b) 1.2345']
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


@pytest.mark.parametrize(("name", "texts"), [("panel", HOSTILE), ("one", HOSTILE[:1])])
def test_a_browser_shows_the_page_offline_and_names_as_text(browser, pages, name, texts):
    page, events, requests = browser.new_page(viewport={"width": 360, "height": 740}), [], []
    for kind in ("console", "pageerror", "dialog"):
        page.on(kind, lambda event: events.append(event))
    page.on("request", lambda request: requests.append(request.url))
    address = (pages / f"{name}.html").as_uri()

    page.goto(address)

    assert events == [] and requests == [address]
    assert page.locator("script").count() == 0
    drawn = page.locator("svg text").all_text_contents()
    for text in texts:
        assert text in page.locator("h1, h2").all_text_contents() and text in drawn
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.locator("svg").count() == page.locator("svg[role=img][aria-label]").count() > 3


@pytest.mark.parametrize("name", ["panel", "one"])
def test_the_page_is_small_and_refers_only_to_itself(pages, name):
    page = (pages / f"{name}.html").read_text(encoding="utf-8")
    tags = "".join(re.findall(r"<[^>]*>", page))
    ids = re.findall(r' id="([^"]*)"', tags)

    assert len(page.encode()) < 1_000_000
    assert "<script" not in page and "://" not in page
    assert len(ids) == len(set(ids))
    assert set(re.findall(r'(?:href="|url\()#([^")]*)', tags)) <= set(ids)


def test_a_large_panel_has_a_small_page_with_the_worst_first():
    series = [*np.random.default_rng(1).normal(size=(2000, 5))]
    series[1234] = 100 + np.arange(60.0) ** 1.5
    result = sc.audit(frame(series), 2, sc.Naive())

    page = result.to_html()

    assert result.overview.row(0)[:2] == (1234, "fail")
    assert re.search(r'<th scope="row"><a href="#s1">(\d+)', page)[1] == "1234"
    assert page.count('<th scope="row">') == 50 and len(page) < 300_000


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

        assert run(arguments + ["--fail-on", level] * bool(level)) == code

        tables = json.loads(capsys.readouterr().out)
        assert len(tables["findings"]) == 7 and len(tables["forecast"]) == 2
