"""Every example in the manual runs, and every link in it leads somewhere."""

import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = [
    pytest.param(language, code, id=f"{page.stem}-{number}")
    for page in PAGES
    for number, (language, code) in enumerate(
        re.findall(r"^```(python|bash)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S), 1
    )
]


@pytest.mark.parametrize(("language", "code"), EXAMPLES)
def test_example_runs(language, code, tmp_path):
    for extra in ("dask", "pyspark", "statsforecast", "sktime"):
        if re.search(rf"^(from|import) \S*{extra}", code, re.M) and not find_spec(extra):
            pytest.skip(f"needs {extra}")
    for words, extra in (("Chronos|model chronos", "chronos"), ("import Prophet", "prophet")):
        if re.search(words, code) and not find_spec(extra):
            pytest.skip(f"needs {extra}")
    program = "bash" if language == "bash" else "java" if "pyspark" in code else sys.executable
    if not shutil.which(program):
        pytest.skip(f"needs {program}")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    shell = ["bash", "-euo", "pipefail"] if language == "bash" else [sys.executable]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])

    done = subprocess.run(
        [*shell, "-c", code],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
        timeout=600,
    )

    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))

    assert [target for target in targets if not (page.parent / target).exists()] == []
