"""Imports point one way, and a job loads only what it needs."""

import ast
import subprocess
import sys
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1] / "src" / "steadycast"
LAYERS = [
    {"errors", "arrays"},
    {"settings", "wording", "parallel", "distributed"},
    {"kernels", "data", "charts"},
    {"result", "models"},
    {"forecasting"},
    {"checks", "explanation"},
    {"report"},
    {"integrations", "cli"},
    {"__init__", "__main__"},
]
RANK = {name: rank for rank, layer in enumerate(LAYERS) for name in layer}


def test_a_package_imports_only_from_the_layers_below_it():
    upward = set()
    for path in SOURCE.rglob("*.py"):
        home = path.relative_to(SOURCE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("steadycast."):
                other = node.module.split(".")[1]
                if other != home and RANK[other] >= RANK[home]:
                    upward.add((path.relative_to(SOURCE).as_posix(), other))

    assert upward == set()


def test_a_forecast_loads_no_heavy_library(examples):
    script = (
        "import sys, steadycast as sc; sc.forecast(sys.argv[1], 1);"
        "print(*{'pandas', 'matplotlib', 'scipy.linalg', 'scipy.special'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, examples / "co2.csv"]
    subprocess.run(command, check=True, capture_output=True)  # Compiling loads more.

    assert subprocess.check_output(command, text=True).split() == []
