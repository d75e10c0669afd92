import io
import json
import os
import signal
import subprocess
import sys
import textwrap
import time

import polars as pl
import pytest
from asymmetry_reference import world

import steadycast as sc
from steadycast.cli.main import JOBS, run
from steadycast.cli.terminal import render

HOSTILE = "[red]=1+1\x1b[2J"
COMMAND = [sys.executable, "-m", "steadycast"]
FIGURES = ["implied-parameters", "--n", "30", "--mse-in", "1", "--mse-out", "9"]


@pytest.fixture
def command(capsys):
    def call(*arguments):
        code = run([str(argument) for argument in arguments])
        return code, *capsys.readouterr()

    return call


@pytest.fixture
def prices(tmp_path):
    path = tmp_path / "prices.csv"
    world(0, up=20, down=0).drop("unique_id").write_csv(path)
    return path


def test_help_lists_every_job_and_version_is_the_packages(command):
    code, out, _ = command()

    assert code == 0 and all(job in out for job in JOBS)
    assert command("--version")[:2] == (0, f"steadycast {sc.__version__}\n")


def test_a_pipe_gets_the_main_table_and_the_verdict_goes_to_standard_error(command, prices):
    code, out, err = command("asymmetry", prices, "--driver", "x")

    expected = sc.asymmetry(prices, "x")
    assert code == 0
    assert pl.read_csv(io.StringIO(out)).equals(expected.effects)
    assert err.splitlines()[0] == expected.panel.description
    assert err.splitlines()[-1] == expected.verdict


def test_json_holds_every_table_and_table_picks_one(command, prices):
    arguments = ["asymmetry", prices, "--driver", "x", "--lags", 2]

    tables = json.loads(command(*arguments, "--format", "json")[1])

    assert list(tables)[:3] == ["effects", "summary", "response"]
    assert tables["summary"][0]["lags"] == 2
    assert command(*arguments, "--table", "response")[1].startswith("lag,up,down")


def test_files_are_written_in_the_format_that_their_name_says(command, prices, tmp_path):
    table, chart = tmp_path / "out.parquet", tmp_path / "chart.svg"

    code, out, _ = command("asymmetry", prices, "--driver", "x", "-o", table, "--plot", chart)
    command(*FIGURES, "--output", tmp_path / "out.json")

    assert (code, out) == (0, "")
    assert pl.read_parquet(table).height == 6
    assert "<svg" in chart.read_text()
    assert json.loads((tmp_path / "out.json").read_text())["summary"][0]["k_implied"] == 24


def test_an_input_is_never_overwritten_and_no_work_starts(command, prices, tmp_path):
    before = prices.read_bytes()
    os.link(prices, tmp_path / "alias.svg")

    for option, path in [("--output", prices), ("--plot", tmp_path / "alias.svg")]:
        code, _, err = command("asymmetry", prices, "--driver", "x", option, path)
        assert code == 2 and len(err.splitlines()) == 1 and "is an input" in err

    assert prices.read_bytes() == before


@pytest.mark.parametrize(
    ("extra", "words"),
    [
        (["--plot", "chart.gif"], ".png, .svg or .pdf"),
        (["--output", "no/such/folder.csv"], "folder does not exist"),
        (["--output", "out.xlsx", "--format", "json"], "does not fit"),
        (["--series", "a"], "add --plot"),
        (["--table", "nope"], "effects, summary"),
        (["--lags", "-1"], "prices.csv: lags is -1"),
        (["--lags", "many"], "--lags"),
        (["--threads", "0"], "--threads"),
        (["--colour"], "steadycast asymmetry --help"),
    ],
)
def test_bad_input_is_one_line_and_exit_2(command, prices, monkeypatch, extra, words):
    monkeypatch.chdir(prices.parent)

    code, out, err = command("asymmetry", prices, "--driver", "x", *extra)

    assert (code, out) == (2, "")
    assert err.splitlines()[-1].startswith("Error: ") and words in err.splitlines()[-1]
    assert os.listdir() == ["prices.csv"]


def test_failed_series_are_named_and_the_others_written_with_exit_1(command, tmp_path):
    good = world(0).with_columns(unique_id=pl.lit("good"))
    pl.concat([good, good.head(9).with_columns(unique_id=pl.lit(HOSTILE))]).write_csv(
        tmp_path / "panel.csv"
    )
    arguments = ["asymmetry", tmp_path / "panel.csv", "--driver", "x"]

    code, out, err = command(*arguments)

    assert code == 1 and out.count("good,") == 6
    assert r"[red]=1+1\x1b[2J: " in err and "\x1b" not in err
    assert (
        json.loads(command(*arguments, "--format", "json")[1])["failures"][0]["unique_id"]
        == HOSTILE
    )


def test_read_shows_the_table_that_the_library_reads(command, examples):
    code, out, _ = command("read", examples / "nile.csv")

    assert code == 0
    assert out == sc.read(examples / "nile.csv").write_csv()


def test_a_terminal_table_keeps_text_as_text_and_marks_nulls():
    table = pl.DataFrame({"[b]id": [HOSTILE, "b"], "trend": [1.5, None]})

    text = render(table, f"Verdict on {HOSTILE}", "?", on_terminal=False, whole=False)

    assert "\x1b" not in text and "[b]id" in text
    assert text.count(r"[red]=1+1\x1b[2J") == 2
    assert ["b", "?"] in [line.split() for line in text.splitlines()]


def test_a_wide_table_is_split_with_no_digit_lost(monkeypatch):
    monkeypatch.setenv("COLUMNS", "50")
    table = pl.DataFrame({"model": ["naive"], **{f"score_{i}": [1000.5 + i] for i in range(12)}})

    text = render(table, "", "", on_terminal=True, whole=False)

    assert max(map(len, text.splitlines())) <= 50
    assert all(f"1,{i:03}.5" in text for i in range(12))
    assert text.count("naive") == text.count("model") > 1


def test_a_long_table_shows_its_ends_unless_asked_for_whole():
    table = pl.DataFrame({"ds": range(1000, 1200)})

    ends, whole = (render(table, "", "", on_terminal=False, whole=w) for w in (False, True))

    assert "1199" in ends and "1100" not in ends and "200 rows" in ends
    assert "1100" in whole


def test_a_pipe_loads_neither_rich_nor_matplotlib_nor_numba(examples):
    script = (
        "import sys; from steadycast.cli.main import run; run(sys.argv[1:]); print(*sys.modules)"
    )

    done = subprocess.run(
        [sys.executable, "-c", script, "read", examples / "nile.csv"],
        capture_output=True,
        text=True,
    )

    loaded = set(done.stdout.splitlines()[-1].split())
    assert "polars" in loaded and not loaded & {"rich", "matplotlib", "numba", "pandas", "scipy"}


def test_a_reader_that_stops_early_causes_no_error(tmp_path):
    world(0, n=50_000).write_csv(tmp_path / "long.csv")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}

    with subprocess.Popen([*COMMAND, "read", tmp_path / "long.csv"], **pipes) as process:
        process.stdout.readline()
        process.stdout.close()

        assert b"Error" not in process.stderr.read()
        assert process.wait() == 0


# Runs a job whose first piece of work is slow and whose last never ends.
ENDLESS = textwrap.dedent("""
    import threading, time, numba
    from steadycast.checks import implied
    from steadycast.cli.main import main
    from steadycast.cli.status import announcing_compilation
    from steadycast.parallel import run_pieces

    def endless(**_):
        with announcing_compilation():
            numba.njit(lambda: 1)(), numba.njit(lambda: 2)()
        run_pieces(lambda work: work(), [lambda: time.sleep(1.1), threading.Event().wait], 1)

    implied.implied_parameters = endless
    main()
""")


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal and SIGINT")
def test_a_terminal_hears_of_compiling_and_progress_and_ctrl_c_ends_running_work():
    screen, terminal = os.openpty()
    process = subprocess.Popen([sys.executable, "-c", ENDLESS, *FIGURES], stderr=terminal)
    os.close(terminal)
    try:
        shown = b""
        while b"50%" not in shown:
            shown += os.read(screen, 1000)
        time.sleep(0.3)  # Let it settle into waiting.
        process.send_signal(signal.SIGINT)

        assert process.wait(timeout=30) == 130
        assert shown.count(b"Compiling") == 1
    finally:
        process.kill()
        os.close(screen)


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGINT")
def test_ctrl_c_ends_a_wait_for_standard_input():
    with subprocess.Popen([*COMMAND, "read", "-"], stdin=subprocess.PIPE) as process:
        process.stdin.write(b"1\n" * 200_000)  # More than a pipe holds, so reading has begun.
        process.stdin.flush()
        time.sleep(0.3)
        process.send_signal(signal.SIGINT)

        assert process.wait(timeout=30) == 130


def test_jobs_and_options_may_be_spelled_as_in_the_library(command):
    spelled = command("implied_parameters", "--n", "30", "--mse_in", "1", "--mse_out=9")

    assert spelled == command(*FIGURES)
    assert spelled[0] == 0


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
@pytest.mark.parametrize("format", ["table", "csv"])
def test_a_latin_1_terminal_gets_what_it_can_show(tmp_path, format):
    (tmp_path / "a.csv").write_text(
        "unique_id,ds,y\nKöln,1,5\n東京,1,6\nKöln,2,7\n東京,2,8", "utf-8"
    )
    screen, terminal = os.openpty()
    try:
        done = subprocess.run(
            [*COMMAND, "read", tmp_path / "a.csv", "--format", format],
            stdout=terminal,
            env=os.environ | {"PYTHONIOENCODING": "latin-1"},
        )
        assert done.returncode == 0
        shown = os.read(screen, 10_000).decode("latin-1")
    finally:
        os.close(screen)
        os.close(terminal)

    assert "Köln" in shown and r"\u6771\u4eac" in shown and r"\u2500" not in shown
    if format == "table":
        assert len(set(map(len, shown.strip().splitlines()))) == 1
