import json
import os
import subprocess
import sys
import textwrap

import numpy as np
import polars as pl
import pytest

import steadycast as sc
from steadycast.cli.main import run
from steadycast.kernels import ahead, compiler
from steadycast.kernels.signatures import all_kernels, signature

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX limits and signals")

# Prints a small kernel's result, and how often it was compiled.
SMALL = """
    import json, numpy as np
    from steadycast.kernels.fading import fading_means
    out = np.empty(3)
    fading_means(np.array([2.0, 4.0, 9.0]), np.array([0, 3]), np.ones(1), out)
    print(json.dumps([out[1:].tolist(), len(fading_means.stats.cache_misses)]))
"""
COMPILED, LOADED = [[2, 3], 1], [[2, 3], 0]
UNTESTED_NUMBA = "import numba; numba.__version__ = '9.0.0'"


def python(cache, *parts):
    """Run a script that has no main guard, and return the JSON that it prints and its errors."""
    script = cache.with_suffix(".py")
    script.write_text("\n".join(map(textwrap.dedent, parts)))
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    done = subprocess.run([sys.executable, script], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), done.stderr


@pytest.mark.parametrize(
    ("numba", "ending", "kept"), [("", "nbi", 0), ("", "nbc", 0.5), (UNTESTED_NUMBA, "nbi", 0.5)]
)
def test_a_damaged_cache_file_is_compiled_again_and_mended(tmp_path, numba, ending, kept):
    cache = tmp_path / "cache"
    assert python(cache, numba, SMALL) == (COMPILED, "")
    (file,) = cache.rglob(f"*.{ending}")
    os.truncate(file, int(kept * file.stat().st_size))

    assert python(cache, numba, SMALL) == (COMPILED, "")
    assert python(cache, numba, SMALL) == (LOADED, "")


@posix
def test_a_full_disk_gives_a_warning_and_the_result(tmp_path):
    no_room = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))"

    result, errors = python(tmp_path / "cache", no_room, SMALL)

    assert result == COMPILED and "NUMBA_CACHE_DIR" in errors
    assert python(tmp_path / "cache", SMALL) == (COMPILED, "")


@pytest.mark.skipif(not compiler.HAS_FAST_PATH, reason="Numba itself needs to write")
def test_a_filled_cache_is_read_where_nothing_can_be_written(tmp_path):
    read_only = """
        import tempfile
        def refuse(**_):  # Numba's test of a folder; permissions would not stop root.
            raise PermissionError
        tempfile.TemporaryFile = refuse
    """
    assert python(tmp_path / "cache", SMALL) == (COMPILED, "")

    assert python(tmp_path / "cache", read_only, SMALL) == (LOADED, "")


def test_plain_njit_gives_the_bits_of_the_fast_path(tmp_path):
    script = """
        import json, numpy as np
        from steadycast.kernels import compiler
        from steadycast.kernels.regression import Regression, regress, regression_space
        rng = np.random.default_rng(0)
        x = rng.normal(size=(200, 2))
        y = x @ [3.0, -2.0] + 0.1 * rng.normal(size=200).cumsum()
        means, weights, slopes, variances = np.zeros((4, 1, 2))
        starts, stops, seasons = np.array([[0], [200], [0]])
        errors = np.array([[0.1, 0.1, 0.0, 0.0]])
        task = Regression(y, x, starts, stops, seasons, errors, means, weights, slopes, variances)
        regress(task, regression_space(200, 2))
        print(json.dumps([compiler.HAS_FAST_PATH, slopes[0].tolist(), variances[0].tolist()]))
    """

    (_, *usual), _ = python(tmp_path / "usual", script)
    (is_fast, *plain), _ = python(tmp_path / "plain", UNTESTED_NUMBA, script)

    assert not is_fast and plain == usual
    assert plain[0] == pytest.approx([3, -2], abs=0.05)


SMALL_HALVES = """
    from steadycast.kernels import ahead, fading
    ahead._OWN_HALF, ahead._OTHER_HALF = ["hinges.split_moves"], ["fading.fading_means"]
    ahead.thread_count = lambda _: 2
    fading.fading_means._cache.leads_default = True
"""


@posix
def test_a_first_run_shares_its_compiling_and_leaves_no_process(tmp_path):
    childless = """
        import os, pytest
        with pytest.raises(ChildProcessError):
            os.waitpid(-1, os.WNOHANG)
    """

    assert python(tmp_path / "cache", SMALL_HALVES, SMALL, childless) == (LOADED, "")


def test_a_first_run_goes_on_alone_if_no_process_can_start(tmp_path):
    missing = f"import sys; sys.executable = {str(tmp_path / 'python')!r}"

    assert python(tmp_path / "cache", SMALL_HALVES, missing, SMALL) == (COMPILED, "")


def test_a_helper_ends_with_its_input_though_it_has_work(tmp_path):
    command = [sys.executable, "-m", "steadycast.kernels.helper"]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}

    subprocess.run(command, input=b"search.search\n", env=environment, check=True)

    assert not list(tmp_path.rglob("*.nbc"))


def test_compile_leaves_nothing_for_any_job_to_compile(examples, capsys):
    kernels = all_kernels()
    sources = [path.read_text("utf-8") for path in examples.parent.glob("src/*/kernels/*.py")]
    assert len(kernels) == sum(text.count("\n@kernel") for text in sources)
    assert set(kernels) >= {*ahead._OWN_HALF, *ahead._OTHER_HALF}

    assert run(["compile"]) == 0

    assert f"All {len(kernels)} kernels" in capsys.readouterr().err
    compiled = sum(each.stats.cache_misses.total() for each in kernels.values())
    call_every_kernel(examples)
    unused = [name for name, each in kernels.items() if not each.signatures]
    assert not unused, f"call_every_kernel misses {' '.join(unused)}"
    assert [name for name, each in kernels.items() if each.signatures != [signature(each)]] == []
    assert sum(each.stats.cache_misses.total() for each in kernels.values()) == compiled


def call_every_kernel(examples):
    rng = np.random.default_rng(0)
    hours = np.arange(24 * 50)
    hourly = 50 + 9 * np.sin(hours * np.pi / 12) + 5 * (hours % 168 > 120) + rng.normal(size=1200)
    hourly[100] = np.nan
    sales = {"target": "sales", "regressors": ["price", "promo"]}
    stores = sc.read(examples / "stores.csv").with_columns(
        region=pl.col("unique_id").is_in(["east", "west"]).cast(pl.String)
    )

    sc.forecast(hourly, 24, freq="h")
    sc.forecast(hourly, 24, sc.SeasonalNaive(season_length="auto"))
    sc.forecast(rng.poisson(0.3, 100), 3)
    sc.forecast(stores, 3, id=["region", "unique_id"], hierarchy=[["region"]])
    assert len(sc.explain(examples / "co2.csv", 3).history)
    assert sc.fit(examples / "sales.csv", **sales)[0].se
    sc.backtest(examples / "co2.csv", 3)
    sc.asymmetry(examples / "sales.csv", target="sales", driver="price")
