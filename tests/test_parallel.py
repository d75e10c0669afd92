import io
import signal
import subprocess
import sys
import threading
import time

import pytest

from steadycast import parallel
from steadycast.parallel import reporting_progress, run_pieces, stepwise


def test_a_slow_loop_reports_progress_before_its_piece_ends():
    reports, heard = [], threading.Event()

    def work(_):
        for step in stepwise(range(4)):
            assert step != 2 or heard.wait(60)

    def listen(done, total):
        reports.append(done / total)
        if reports[-1] > 0.5:
            heard.set()

    with reporting_progress(listen):
        run_pieces(work, [None], 1)

    assert reports[-2:] == [0.625, 1]


def test_on_a_terminal_a_slow_loop_draws_a_bar_and_clears_it(monkeypatch):
    drawn = threading.Event()

    class Terminal(io.StringIO):
        def isatty(self):
            return True

        def flush(self):
            drawn.set()

    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setattr(parallel, "_PATIENCE", 0)

    run_pieces(lambda _: [drawn.wait(60) for _ in stepwise([1])], [None], 1)

    *_, bar, blank, rest = sys.stderr.getvalue().split("\r")
    assert "50%" in bar and blank == " " * len(bar) and rest == ""


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_ctrl_c_ends_a_script_that_waits_for_a_slow_function():
    script = (
        "import time, numpy as np, steadycast as sc\n"
        "def slow(y, horizon): print(flush=True); time.sleep(0.2); return y[-1:]\n"
        "sc.backtest(np.arange(400.0), models=[slow], start=10, step=1, threads=1)"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        later_calls, error = process.communicate(timeout=200)

    assert "KeyboardInterrupt" in error and len(later_calls) < 20


def test_an_error_in_one_piece_ends_the_loops_of_the_others():
    started, ended, steps = threading.Event(), threading.Event(), []

    def work(fails):
        if fails:
            started.wait(60)
            raise KeyError
        try:
            for step in stepwise(range(6000)):
                steps.append(step)
                started.set()
                time.sleep(0.01)
        finally:
            ended.set()

    with pytest.raises(KeyError):
        run_pieces(work, [True, False], 2)

    assert ended.wait(200) and len(steps) < 6000


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_a_forked_pool_works_until_its_parent_has_used_polars_and_then_names_the_fix(examples):
    script = (
        "import multiprocessing, sys, steadycast as sc\n"
        "def job(_): return sc.backtest(sys.argv[1], models=[sc.Drift()]).scores.height\n"
        "def pooled():\n"
        "    with multiprocessing.get_context('fork').Pool(1) as pool:\n"
        "        return pool.apply_async(job, [0]).get(200)\n"
        "print(pooled() == job(0), flush=True)\n"
        "pooled()"
    )
    command = [sys.executable, "-c", script, examples / "stores.csv"]

    done = subprocess.run(command, capture_output=True, text=True)

    assert done.stdout == "True\n"
    assert "InputError" in done.stderr and 'get_context("spawn")' in done.stderr
