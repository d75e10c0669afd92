"""Imports point one way, and a job loads only what it needs."""

import ast
import subprocess
import sys
from pathlib import Path

import numpy as np
from scipy.sparse.csgraph import connected_components

SOURCE = Path(__file__).resolve().parents[1] / "src" / "steadycast"
LAYERS = [
    {"errors", "arrays"},
    {"settings", "wording", "parallel", "distributed", "probability"},
    {"kernels", "core", "charts"},
    {"result", "io"},
    {"evaluation", "page"},
    {"models"},
    {"forecasting"},
    {"checks", "explanation"},
    {"report"},
    {"adapters", "integrations", "cli"},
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


def imports_of(path):
    """Yield every module of the package that a file imports, inside functions too."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_no_more_than_three_files_import_each_other_in_a_circle():
    paths = {
        ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts).removesuffix(
            ".__init__"
        ): path
        for path in SOURCE.rglob("*.py")
    }
    imported = [set(imports_of(path)) for path in paths.values()]
    edges = np.array([[name in each for name in paths] for each in imported])

    _, circle = connected_components(edges, connection="strong")

    sizes = np.bincount(circle)[circle]
    assert [name for name, size in zip(paths, sizes, strict=True) if size > 3] == []


def test_a_forecast_loads_no_heavy_library(examples):
    script = (
        "import sys, steadycast as sc; sc.forecast(sys.argv[1], 1);"
        "print(*{'pandas', 'matplotlib', 'scipy.linalg', 'scipy.special'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, examples / "co2.csv"]
    subprocess.run(command, check=True, capture_output=True)  # Compiling loads more.

    assert subprocess.check_output(command, text=True).split() == []
