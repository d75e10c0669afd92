from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# No deadline: an example may be the one that compiles a kernel.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

# With the examples in the source's docstrings, these reach every package.
QUICK = {
    "test_layers", "test_distribution", "test_new_family", "test_files", "test_dates",
    "test_blend", "test_stages", "test_events", "test_totals", "test_hierarchy", "test_update",
    "test_backtest", "test_blend_checks", "test_blend_parts", "test_advice", "test_frames",
}  # fmt: skip


def pytest_collection_modifyitems(items):
    for item in items:
        if isinstance(item, pytest.DoctestItem) or item.path.stem in QUICK:
            item.add_marker(pytest.mark.quick)


@pytest.fixture(scope="session")
def shared():
    """The folder of reference data beside the checkout, which is not redistributable."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("no reference data beside the checkout")
    return folder


@pytest.fixture(scope="session")
def examples():
    return Path(__file__).resolve().parents[1] / "examples"
